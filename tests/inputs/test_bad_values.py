"""A bad value is never counted: the error gives the argument, place, value and a way out."""

import re
from functools import partial

import numpy as np
import pytest

import gpueval as ge
from tests.strategies import FLOATS, TASKS

VERBS = {
    "confusion": ge.confusion,
    "grid": partial(ge.sweep, thresholds=3),
    "exact": ge.sweep,
    "areas": partial(ge.evaluate, metrics="roc_auc"),
    "defaults": ge.evaluate,
}


def good(task, rows=6, dtype=np.float32):
    y = np.zeros((rows, 3) if task == "multilabel" else rows, np.int64)
    return y, np.full((2, rows) if task == "binary" else (2, rows, 3), 0.25, dtype), np.ones(rows)


def says(start, way_out):
    return pytest.raises(ValueError, match=f"{re.escape(start)}.*{way_out}")


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("task", TASKS)
def test_every_call_finds_each_kind_of_bad_value(backend, task, verb):
    def call():
        VERBS[verb](y, scores, task=task, sample_weight=weights)

    y, scores, weights = good(task)
    y[4] = -7
    with says(f"y_true[4{', 0' * (task == 'multilabel')}] is -7", "ignore_index"):
        call()
    y[4], scores[1, 3] = 0, np.nan
    with says(f"[1, 3{', 0' * (task != 'binary')}] is nan", "Fix the model"):
        call()
    scores[1, 3] = 0
    for weight in (-0.5, np.nan, np.inf):
        weights[5] = weight
        with says(f"sample_weight[5] is {weight}", "finite and not negative"):
            call()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("task", TASKS)
def test_a_nan_of_either_sign_is_found_in_a_late_chunk(task, dtype):
    y, scores, _ = good(task, 140_000, dtype)
    for nan in (np.nan, -np.nan):
        scores.flat[-1] = nan
        for verb in VERBS.values():
            with says(f"[1, 139999{', 2' * (task != 'binary')}] is nan", "Fix the model"):
                verb(y, scores, task=task)


def test_the_place_is_written_in_the_callers_own_axes(backend):
    logits = np.zeros((2, 3, 4, 5), np.float32)
    broken = logits.copy()
    broken[1, 2, 3, 4] = np.nan
    with says("y_pred['new'][1, 2, 3, 4] is nan", "Fix the model"):
        models = {"old": logits, "new": broken}
        ge.confusion(np.zeros((2, 4, 5), int), models, task="multiclass", class_axis=1)
    with says("y_true[1, 0] is 5", "0 to 1"):
        y, pred = [[0, 0], [5, 0]], np.zeros((3, 2, 2), int)
        ge.confusion(y, pred, task="multiclass", num_classes=2, batch_dims=1)


@pytest.mark.parametrize(
    ("y", "pred", "options", "start", "way_out"),
    [
        ([-1, 1], [0.2, 0.8], {"task": "binary"}, "y_true[0] is -1", "pos_label"),
        ([0, 2], [0.2, 0.8], {"task": "binary"}, "y_true[1] is 2", "multiclass"),
        ([3, 4, 5], [0.2] * 3, {"task": "binary", "pos_label": 4}, "y_true[2] is 5", "multiclass"),
        ([0, 0.7], [0, 1], {"task": "binary"}, "y_true[1] is 0.7", "y_true comes first"),
        ([0, np.nan], [0, 1], {"task": "binary"}, "y_true[1] is nan", "missing label"),
        ([0, 1], [0, 2], {"task": "binary"}, "y_pred[1] is 2", "pass a threshold"),
        ([0, 1], [0.5, 1.001], {"task": "binary"}, "y_pred[1] is 1.001", "threshold=0"),
        ([0, 1], [0, 0.5], {}, "y_pred[1] is 0.5", "class axis"),
        ([0, -1], [0, 1], {}, "y_true[1] is -1", "ignore_index"),
        ([0, np.inf], [0, 1], {}, "y_true[1] is inf", "whole"),
        ([0, 2], np.eye(2), {}, "y_true[1] is 2", "0 to 1"),
        ([5, 6], [5, 7], {"labels": [6, 5]}, "y_pred[1] is 7", "Add it to labels"),
        (["a", "z"], ["a", "b"], {"labels": ["a", "b"]}, "y_true[1] is 'z'", "Add it to labels"),
        ([0, 1], [0, -1], {"ignore_index": -1}, "y_pred[1] is -1", "numbered"),
        ([0, 1], np.uint64([0, 2**64 - 1]), {}, f"y_pred[1] is {2**64 - 1}", "labels"),
        ([0, 1], [0, 2**32], {"num_classes": 2}, f"y_pred[1] is {2**32}", "0 to 1"),
        (np.int8([0, -1]), [0, 1], {"num_classes": 300}, "y_true[1] is -1", "0 to 299"),
        (np.uint8([0, 156]), np.eye(2), {"ignore_index": -100}, "y_true[1] is 156", "0 to 1"),
    ],
)
def test_labels_that_are_no_class(backend, y, pred, options, start, way_out):
    with says(start, way_out):
        ge.confusion(y, pred, **{"task": "multiclass"} | options)


def test_a_count_of_thresholds_assumes_probabilities(backend):
    with says("y_score[1] is 1.5", "explicit thresholds"):
        ge.sweep([0, 1], [0.5, 1.5], task="binary", thresholds=10)


@pytest.mark.parametrize("verb", ["grid", "exact", "areas"])
def test_multiclass_rankings_assume_probabilities(backend, verb):
    with says("[1, 0] is -3.0", "softmax.*raw_scores=True"):
        VERBS[verb]([0, 1], [[1.0, 0], [-3, 1]], task="multiclass")


def test_the_weight_of_an_ignored_row_is_not_looked_at(backend):
    options = {"task": "binary", "ignore_index": -1, "sample_weight": [1e-200, np.nan, 1e200]}
    assert ge.confusion([1, -1, -1], [0.75, np.nan, 7], **options).tp == 1e-200
