"""Ambiguous shapes, options that cannot be honoured, and limits: each refused with a way out."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import gpueval as ge
from tests.memory import peak_bytes

Y, SCORES = np.array([0, 1, 1, 0, 1]), np.array([0.1, 0.9, 0.4, 0.3, 0.8])
PAIRS = np.stack([1 - SCORES, SCORES], axis=1)
WORDS = np.array(["no", "yes"])[Y]
REFUSED = (ValueError, TypeError)


@pytest.mark.parametrize(
    ("task", "y", "pred", "message"),
    [
        ("binary", Y, PAIRS, r"\(5, 2\).*y_pred\[\.\.\., 1\].*y_pred\.T"),
        ("binary", Y, np.ones((5, 3)), r"\(5, 3\).*models first"),
        ("binary", Y, SCORES[:4], r"y_pred has shape \(4,\).*\(5,\)"),
        ("binary", Y, {"a": SCORES, "b": SCORES[:4]}, r"y_pred\['b'\] has shape \(4,\)"),
        ("binary", Y, {"a": SCORES, "b": PAIRS.T}, "different numbers of models"),
        ("binary", Y, {}, "y_pred is an empty mapping"),
        ("binary", Y, [[0.1] * 5, [0.2] * 4], "y_pred has rows of different lengths"),
        ("binary", WORDS, SCORES, "pos_label"),
        ("binary", 1, 0.5, "y_true is an? int.*list"),
        ("binary", Y, None, "y_pred is .*None"),
        ("binary", Y, iter(SCORES), "y_pred.*list"),
        ("binary", Y, SCORES.astype(complex), "y_pred has dtype complex128"),
        ("binary", Y.astype("M8[D]"), SCORES, "y_true has dtype datetime64"),
        ("multiclass", Y, np.ones((5, 3), int), "models first.*floats"),
        ("multiclass", Y, PAIRS.T, "class_axis=0"),
        ("multiclass", WORDS, PAIRS, r"labels=\[\.\.\.\].*column order"),
        ("multiclass", WORDS, Y, "y_true has strings, but y_pred has numbers"),
        ("multiclass", ["a", 1], ["a", "a"], "y_true mixes strings"),
        ("multiclass", np.eye(2, dtype=int)[Y], PAIRS, r"y_true\.argmax"),
        ("multiclass", np.eye(2)[Y], PAIRS, r"y_true\.argmax"),
        ("multiclass", Y, SCORES[:, None], "class"),
        ("multilabel", Y, SCORES, r"y_true has shape \(5,\).*samples, labels"),
        ("multilabel", PAIRS > 0.5, np.ones((5, 3)), r"y_pred has shape \(5, 3\)"),
        ("multilabel", scipy.sparse.csr_array(PAIRS > 0.5), PAIRS, r"y_true\.toarray"),
    ],
)
def test_ambiguous_and_misshapen_input(task, y, pred, message):
    with pytest.raises(REFUSED, match=message):
        ge.confusion(y, pred, task=task)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "Binary"}, "task is 'Binary'.*'binary'"),
        ({"num_class": 2}, "no option 'num_class'.*'num_classes'"),
        ({"num_classes": 3}, "num_classes.*multiclass"),
        ({"num_classes": 2.0}, "num_classes is 2.0.*whole"),
        ({"labels": [0, 0]}, "labels has 0 twice"),
        ({"labels": [3, 4]}, "pos_label"),
        ({"labels": [0, 1], "pos_label": 2}, "pos_label is 2"),
        ({"ignore_index": 0.5}, "ignore_index has 0.5"),
        ({"ignore_index": "void"}, "ignore_index has strings"),
        ({"class_axis": 0}, "class_axis is 0.*no class axis"),
        ({"batch_dims": 1}, "batch_dims"),
        ({"batch_dims": -1}, "batch_dims is -1"),
        ({"threshold": np.nan}, "threshold has NaN"),
        ({"threshold": "0.5"}, "threshold is a str"),
        ({"threshold": [0.2, 0.4]}, r"threshold has shape \(2,\)"),
        ({"threshold": {"a": 0.2}}, "threshold has the keys"),
        ({"sample_weight": [1, 2]}, r"sample_weight has shape \(2,\)"),
        ({"sample_weight": list("abcde")}, "sample_weight has strings"),
        ({"backend": "cuda"}, "backend is 'cuda'.*'cupy'"),
    ],
)
def test_bad_options_of_a_binary_task(options, message):
    with pytest.raises(REFUSED, match=message):
        ge.confusion(Y, SCORES, **{"task": "binary"} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.3}, "threshold.*multilabel"),
        ({"pos_label": 1}, "pos_label is 1.*binary"),
        ({"num_classes": 3}, "2 columns, but num_classes is 3"),
        ({"labels": [4, 5, 6]}, "2 columns, but labels has 3"),
        ({"labels": {0, 1}}, "labels is a set"),
        ({"class_axis": 2}, "class_axis is 2"),
    ],
)
def test_bad_options_of_a_multiclass_task(options, message):
    with pytest.raises(REFUSED, match=message):
        ge.confusion(Y, PAIRS, task="multiclass", **options)


@pytest.mark.parametrize("thresholds", [0, 1, True, 0.5, 10.0, [], [[0.5]], [np.nan], "exact"])
def test_bad_grids(thresholds):
    with pytest.raises(REFUSED, match=r"^thresholds "):
        ge.sweep(Y, SCORES, task="binary", thresholds=thresholds)


def test_labels_cannot_be_ranked():
    with pytest.raises(ValueError, match=r"y_score.*cannot be ranked"):
        ge.sweep(Y, Y, task="multiclass")
    with pytest.raises(TypeError, match="y_score has strings"):
        ge.sweep(WORDS, WORDS, task="binary", pos_label="yes")


def test_indexes_must_match_across_all_arguments():
    y, shuffled = pd.Series(Y), pd.Series(SCORES)[::-1]
    with pytest.raises(ValueError, match=r"index of y_pred\['b'\].*to_numpy"):
        ge.confusion(y, {"a": SCORES, "b": shuffled}, task="binary")
    with pytest.raises(ValueError, match="index of sample_weight"):
        ge.confusion(y, SCORES, task="binary", sample_weight=shuffled)


def test_a_weighted_kappa_needs_the_order_of_strings():
    with pytest.raises(ValueError, match=r"order.*labels="):
        ge.confusion(WORDS, WORDS, task="multiclass").kappa("linear")
    assert ge.confusion(WORDS, WORDS, task="multiclass", labels=["yes", "no"]).kappa("linear") == 1


@pytest.mark.parametrize("weight", [2**62, 1e308])
def test_weights_whose_sum_would_overflow(weight):
    with pytest.raises(ValueError, match="sample_weight adds up"):
        ge.evaluate(Y, SCORES, task="binary", sample_weight=[weight] * 5)


def spread(value, *shape):
    return np.broadcast_to(value, shape)


@pytest.mark.parametrize(
    ("verb", "y", "pred", "options", "message"),
    [
        (ge.confusion, [0, 10**12], [0, 1], {}, r"y_true\[1\] is 1000000000000.*limit"),
        (ge.confusion, [0, 1], [0, 2**31], {}, r"y_pred\[1\] is 2147483648.*limit"),
        (ge.confusion, [0], [0], {"num_classes": 10**10}, "num_classes.*limit"),
        (ge.confusion, [0], [0], {"num_classes": 10**5, "matrix": True}, "limit.*matrix=True"),
        (ge.confusion, [0, 10**6], spread(0, 10**4, 2), {}, "limit.*stray large label"),
        (ge.confusion, [0], spread(0.5, 1, 10**7), {}, "columns.*limit"),
        (ge.sweep, [0], [[0.5, 0.5]], {"thresholds": 10**9}, "thresholds.*limit"),
        (ge.sweep, [0], spread(0.5, 1, 10**6), {"thresholds": 10**4}, "limit.*fewer thresholds"),
        (ge.sweep, spread(0, 2**31), spread(0.5, 2**31, 2), {}, "limit.*thresholds=1000"),
    ],
)
def test_limits_are_refused_before_anything_large_is_allocated(verb, y, pred, options, message):
    def refused():
        with pytest.raises(ValueError, match=message):
            verb(y, pred, task="multiclass", **options)

    assert peak_bytes(refused) < 5e6


@pytest.mark.parametrize(
    ("y", "pred", "options", "message"),
    [
        (["a", "b"], [0, 1], {"pos_label": "a"}, "y_pred has integer labels"),
        (["a", "b"], ["a", "b"], {"pos_label": "a", "threshold": 0}, "no threshold can split"),
        ([0, 1], [0.2, 0.7], {"threshold": ["low"]}, "threshold has strings"),
        ([0, 1], np.empty((0, 2)), {}, "no models or no classes"),
        ([0, 1], [0, 1], {"labels": []}, r"labels has shape \(0,\)"),
        ([0, 1], [0, 1], {"labels": [0, 1], "num_classes": 3}, "Pass only labels"),
        ([0, 2**70], [0, 1], {}, "y_true has a number that does not fit int64"),
        ([1, "a"], [0, 1], {}, r"y_true mixes strings \('a'\) with numbers"),
        (np.array(["a", ["b"]], object), [0, 1], {}, "y_true mixes strings with"),
    ],
)
def test_values_and_options_that_do_not_go_together(y, pred, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ge.confusion(y, pred, task="binary", **options)
