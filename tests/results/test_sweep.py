"""Picking from a sweep, its rarer areas, and the requests that it refuses."""

import numpy as np
import pytest
from sklearn import metrics

import gpueval as ge
from tests.reference import assert_close, assert_same_bits

_rng = np.random.default_rng(0)
TRUTH = _rng.choice(["ant", "bee", "cat"], 60)
MODELS = {name: _rng.dirichlet(np.ones(3), 60) for name in ("old", "new")}


def swept(thresholds=None):
    labels = ["ant", "bee", "cat"]
    return ge.sweep(TRUTH, MODELS, task="multiclass", labels=labels, thresholds=thresholds)


@pytest.mark.parametrize("thresholds", [None, 7])
def test_a_class_of_a_model_is_a_binary_sweep(backend, thresholds):
    alone = ge.sweep(TRUTH == "bee", MODELS["new"][:, 1], task="binary", thresholds=thresholds)
    whole = swept(thresholds)
    for picked in (whole["new"]["bee"], whole[-1][1], list(list(whole)[1])[1]):
        assert picked.task == "binary"
        assert_same_bits(picked.tp, alone.tp)
        assert_same_bits(picked.pr_curve(), alone.pr_curve())
        assert picked.roc_auc() == alone.roc_auc()
        assert tuple(picked.best_threshold("f1")) == tuple(alone.best_threshold("f1"))


def test_the_one_vs_one_area_is_scikit_learns(backend):
    expected = [metrics.roc_auc_score(TRUTH, own, multi_class="ovo") for own in MODELS.values()]
    assert_close(swept().roc_auc("ovo"), expected)
    assert_close(swept()["new"].roc_auc("ovo"), expected[1])


def test_the_bounds_of_an_exact_sweep_are_its_area():
    sweep = swept()
    for bound in sweep.roc_auc_bounds("macro"):
        assert_same_bits(bound, sweep.roc_auc("macro"))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda: swept().f1("macro"), "each class has thresholds of its own"),
        (lambda: swept().f1(zero_division="warn"), "zero_division is 'warn'"),
        (lambda: swept().fbeta(-1), "beta is -1"),
        (lambda: swept().roc_auc(max_fpr=0), "max_fpr is 0"),
        (lambda: swept(5).roc_auc("ovo"), "Leave out thresholds"),
        (lambda: swept(5).best_threshold(lambda s: s.tp.sum()), "a value for each count"),
        (lambda: swept()["old"][:2], "picks several classes"),
    ],
)
def test_what_a_sweep_cannot_answer_is_refused(request_, message):
    with pytest.raises((TypeError, ValueError), match=message):
        request_()
