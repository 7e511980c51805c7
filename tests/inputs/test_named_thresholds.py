"""Thresholds that carry names go by those names, never by position."""

import numpy as np
import pandas as pd
import pytest

import gpueval as ge

TRUTH = pd.DataFrame(np.ones((4, 3), int), columns=list("abc"))
SCORES = pd.DataFrame(np.repeat([[0.2], [0.4], [0.6], [0.8]], 3, axis=1), columns=list("abc"))
CUTS = {"c": 0.7, "a": 0.1, "b": 0.5}


def tp(y_true, y_pred, threshold):
    meter = ge.Meter(task="multilabel", threshold=threshold)
    meter.update(y_true, y_pred)
    counted = ge.confusion(y_true, y_pred, task="multilabel", threshold=threshold).tp.tolist()
    assert (meter + meter).confusion().tp.tolist() == (2 * np.array(counted)).tolist()
    return counted


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_by_label(kind):
    assert tp(TRUTH, SCORES, kind(CUTS)) == [4, 2, 1]
    assert tp(TRUTH, {"x": SCORES, "y": SCORES}, kind(CUTS)) == [[4, 2, 1]] * 2
    assert tp(TRUTH.to_numpy(), SCORES.to_numpy(), kind({2: 0.7, 0: 0.1, 1: 0.5})) == [4, 2, 1]


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_by_model(kind):
    assert tp(TRUTH, {"x": SCORES, "y": SCORES}, kind({"y": 0.7, "x": 0.1})) == [[4] * 3, [1] * 3]


@pytest.mark.parametrize("kind", [dict, lambda nested: pd.DataFrame(nested).T])
def test_by_model_and_label(kind):
    cuts = kind({"y": CUTS, "x": dict.fromkeys(CUTS, 0.3)})
    assert tp(TRUTH, {"x": SCORES, "y": SCORES}, cuts) == [[3, 3, 3], [4, 2, 1]]


def test_an_index_that_names_nothing_goes_by_position():
    assert tp(TRUTH, SCORES, pd.Series([0.1, 0.5, 0.7])) == [4, 2, 1]
    assert tp(TRUTH.to_numpy(), SCORES.to_numpy(), pd.Series(CUTS)) == [1, 4, 2]


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_names_that_half_match_are_refused(kind):
    with pytest.raises(ValueError, match=r"threshold has the keys.*labels are \['a', 'b', 'c'\]"):
        tp(TRUTH, SCORES, kind({"a": 0.1, "b": 0.5, "d": 0.7}))


def test_an_operating_point_follows_its_models_names():
    y, scores = [0, 1], {"low": np.array([0.1, 0.3]), "high": np.array([0.7, 0.9])}
    point = ge.sweep(y, scores, task="binary").best_threshold("f1")
    for models in (dict(reversed(scores.items())), np.stack(list(scores.values()))):
        assert ge.confusion(y, models, task="binary", threshold=point).f1().tolist() == [1, 1]


def test_an_operating_point_by_slice_is_refused():
    y, scores = [0, 1, 0, 1], [0.1, 0.3, 0.6, 0.8]
    point = ge.sweep(y, scores, task="binary", by=list("aabb")).best_threshold("f1")
    assert isinstance(point, ge.OperatingPoint)
    with pytest.raises(ValueError, match="a value for each slice"):
        ge.confusion(y, [scores, scores], task="binary", threshold=point)
