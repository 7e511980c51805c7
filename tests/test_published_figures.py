"""Figures that pROC, yardstick and scikit-learn give for real classifiers' outputs."""

import pytest
from pytest import approx

import gpueval as ge
from tests.reference import assert_close

pytestmark = pytest.mark.usefixtures("backend")


def test_proc_on_three_clinical_markers(dataset):
    data = dataset("asah")
    markers = dict(zip(data["models"].tolist(), data["scores"], strict=True))
    sweep = ge.sweep(data["y"], markers, task="binary")
    assert_close(sweep.roc_auc(), [0.823678861788618, 0.731368563685637, 0.611957994579946])
    assert_close(sweep["wfns"].roc_auc(max_fpr=0.1), 0.649693339038653)
    threshold = sweep["s100b"].best_threshold("youden").threshold
    point = ge.confusion(data["y"], markers["s100b"], task="binary", threshold=threshold)
    found = [threshold, point.specificity(), point.recall()]
    assert found == approx([0.205, 0.8055556, 0.6341463], abs=5e-8)


def test_yardstick_on_two_classes(dataset):
    data = dataset("two_class")
    for pred in (data["pred"], data["score"]):
        c = ge.confusion(data["y"], pred, task="binary")
        assert (c.tp, c.fp, c.fn, c.tn) == (227, 50, 31, 192)
        assert [c.accuracy(), c.mcc(), c.f1()] == approx([0.838, 0.677, 0.849], abs=5e-4)
    assert_close(ge.evaluate(data["y"], data["score"], task="binary")["roc_auc"], 0.939313857389967)


def test_yardstick_on_four_classes(dataset):
    data = dataset("hpc_cv")
    for pred in (data["pred"], data["proba"]):
        c = ge.confusion(data["y"], pred, task="multiclass")
        found = [c.accuracy(), c.mcc(), c.precision("macro")]
        assert found == approx([0.709, 0.515, 0.631], abs=5e-4)
    late = data["fold"] >= 6
    report = ge.evaluate(
        data["y"][late], data["proba"][late], task="multiclass", metrics="roc_auc_ovo"
    )
    assert_close(report["roc_auc_ovo"], 0.827387699597311)


def test_scikit_learn_on_cifar10(dataset):
    data = dataset("cifar10")
    report = ge.evaluate(data["y"], data["proba"], task="multiclass")
    assert_close([report["accuracy"], report["roc_auc_macro"]], [0.9294, 0.9964491333333333])
