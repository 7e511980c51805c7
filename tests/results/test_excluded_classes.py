"""`exclude_classes` and `class_names`, against scikit-learn's `labels=`."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import gpueval as ge

AVERAGES = ("macro", "micro", "weighted")
NAMES = ["air", "bone", "fat", "gut"]
rng = np.random.default_rng(0)
Y = rng.integers(4, size=200)
SCORES = np.round(0.7 * rng.random((200, 4)) + 0.25 * np.eye(4)[Y], 1)
GUESS, WEIGHTS = SCORES.argmax(axis=1), rng.random(200)
close = lambda value: pytest.approx(value, abs=1e-12)  # noqa: E731


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("task", ["multiclass", "multilabel", "binary"])
def test_count_metrics_equal_those_of_the_other_labels(task, average):
    y, guess, excluded, kept = Y, GUESS, [0, 2], [1, 3]
    if task == "multilabel":
        y, guess = np.eye(4, dtype=int)[Y], SCORES > 0.5
    elif task == "binary":
        y, guess, excluded, kept = Y % 2, GUESS % 2, [1], [0]
    options = {"task": task, "exclude_classes": excluded, "sample_weight": WEIGHTS}
    names = [f"{name}_{average}" for name in ("precision", "recall", "f1")]
    expected = sk.precision_recall_fscore_support(
        y, guess, labels=kept, average=average, sample_weight=WEIGHTS
    )
    assert list(ge.evaluate(y, guess, metrics=names, **options).values()) == close(expected[:3])
    assert ge.confusion(y, guess, **options).f1(average) == close(expected[2])
    if task != "multiclass":
        assert ge.sweep(y, 1.0 * guess, thresholds=[0.5], **options).f1(average) == close(
            [expected[2]]
        )


@pytest.mark.parametrize("grid", [None, np.arange(11) / 10 + 0.05], ids=["exact", "grid"])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("average", AVERAGES)
def test_areas_equal_those_of_the_other_columns(average, task, grid):
    columns = np.eye(4, dtype=int)[Y[5:]][:, [1, 3]], SCORES[5:, [1, 3]]
    same = {"average": average, "sample_weight": WEIGHTS[5:]}
    expected = [sk.roc_auc_score(*columns, **same), sk.average_precision_score(*columns, **same)]
    y = Y.copy() if task == "multiclass" else np.eye(4, dtype=int)[Y]
    y[:5] = 9
    options = {"task": task, "exclude_classes": {0, 2}, "sample_weight": WEIGHTS}
    options |= {"thresholds": grid, "ignore_index": 9}
    names = [f"roc_auc_{average}", f"average_precision_{average}"]
    assert list(ge.evaluate(y, SCORES, metrics=names, **options).values()) == close(expected)
    sweep = ge.sweep(y, {"a": SCORES, "b": SCORES.astype("f4")}, **options)["b"]
    assert [sweep.roc_auc(average), sweep.average_precision(average)] == close(expected)
    partial = sk.roc_auc_score(*columns, max_fpr=0.3, **same)
    assert sweep.roc_auc(average, max_fpr=0.3) == close(partial)


def test_a_micro_area_of_models_with_truths_of_their_own(backend):
    options = {"task": "multiclass", "metrics": "roc_auc_micro", "exclude_classes": 0}
    y, scores = Y.reshape(2, -1), SCORES.reshape(2, -1, 4)
    expected = [
        sk.roc_auc_score(np.eye(4)[y[i]][:, 1:], scores[i][:, 1:], average="micro") for i in (0, 1)
    ]
    assert ge.evaluate(y, scores, batch_dims=1, **options)["roc_auc_micro"] == close(expected)


def test_one_vs_one_and_balanced_accuracy_honour_it_and_the_rest_do_not():
    unmoved = ["accuracy", "mcc", "kappa", "hamming_loss", "top2_accuracy", "f1", "roc_auc"]
    options = {"task": "multiclass", "metrics": ["roc_auc_ovo", "balanced_accuracy", *unmoved]}
    report = ge.evaluate(Y, SCORES, exclude_classes=[1], **options)
    pairs = [
        sk.roc_auc_score(Y[rows] == one, SCORES[rows, one])
        for one, other in itertools.permutations([0, 2, 3], 2)
        for rows in [np.isin(Y, [one, other])]
    ]
    assert report["roc_auc_ovo"] == close(np.mean(pairs))
    sweep = ge.sweep(Y, SCORES, task="multiclass", exclude_classes=[1])
    assert sweep.roc_auc("ovo") == report["roc_auc_ovo"]
    recall = sk.recall_score(Y, GUESS, labels=[0, 2, 3], average="macro")
    assert report["balanced_accuracy"] == close(recall)
    whole = ge.evaluate(Y, SCORES, **options)
    assert all(np.array_equal(report[name], whole[name]) for name in unmoved)


def test_classes_from_the_data_may_lack_an_excluded_one():
    truth, guess = np.array(NAMES)[Y], np.array(NAMES)[GUESS]
    expected = close(sk.f1_score(Y, GUESS, labels=[1, 2, 3], average="macro"))
    for arrays, excluded in (((truth, guess), ["air", "unparsed"]), ((Y, GUESS), [0, 7])):
        result = ge.confusion(*arrays, task="multiclass", exclude_classes=excluded)
        assert (result + result).f1("macro") == expected


def test_names_show_in_results_and_may_be_excluded():
    options = {"task": "multiclass", "class_names": dict(enumerate(NAMES))}
    result = ge.confusion(Y[Y < 3], Y[Y < 3], exclude_classes="air", **options)
    assert result.labels.tolist() == NAMES
    assert "f1/gut" in ge.evaluate(Y, GUESS, metrics="f1", **options).to_dict()
    sweep = ge.sweep(Y, SCORES, **options)
    assert sweep["fat"].roc_auc() == sweep.roc_auc()[2]
    turned = ge.confusion([0, 1], [0, 1], task="binary", pos_label=0, class_names=["ill", "well"])
    assert turned.labels.tolist() == ["well", "ill"]
    cuts = dict(zip(NAMES[::-1], [2, 2, 2, -1], strict=True))
    tags = ge.confusion(np.eye(4), np.eye(4), task="multilabel", class_names=NAMES, threshold=cuts)
    assert tags.tp.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exclude_classes": [4]}, "exclude_classes has 4"),
        ({"exclude_classes": ["0"]}, "exclude_classes has '0'"),
        ({"exclude_classes": [0.5]}, "exclude_classes has 0.5"),
        ({"exclude_classes": range(4)}, "every class"),
        ({"exclude_classes": [True, False, False, False]}, "mask"),
        ({"class_names": NAMES[:3]}, "class_names has 3 names"),
        ({"class_names": list("aabc")}, "class_names has 'a' twice"),
        ({"class_names": NAMES[::-1]}, "column"),
    ],
)
def test_what_names_no_class_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ge.confusion(Y, pd.DataFrame(SCORES, columns=NAMES), task="multiclass", **options)


@pytest.mark.parametrize("options", [{"exclude_classes": [0]}, {"class_names": NAMES}])
def test_counts_that_differ_in_them_are_not_added(options):
    plain, other = (ge.confusion(Y, GUESS, task="multiclass", **each) for each in ({}, options))
    with pytest.raises(ValueError, match=f"different {next(iter(options))}"):
        plain + other


@pytest.mark.parametrize("slip", ["Background", "backgrond"])
def test_a_misspelt_class_is_not_taken_for_an_absent_one(slip):
    y = ["background", "liver"]
    with pytest.raises(ValueError, match=f"exclude_classes has '{slip}'"):
        ge.evaluate(y, y, task="multiclass", exclude_classes=[slip])
