"""A report as a flat dict."""

import json

import numpy as np
import pytest

import gpueval as ge

TRUTH, MODELS = list("aabb"), {"poor": list("aaaa"), "good": list("abbb")}


def test_keys_join_the_model_the_metric_and_the_class():
    metrics = ["recall", {"right": lambda c: c.tp.sum(axis=-1)}]
    flat = ge.evaluate(TRUTH, MODELS, task="multiclass", metrics=metrics).to_dict("val/")
    assert json.loads(json.dumps(flat)) == {
        "val/poor/recall/a": 1,
        "val/poor/recall/b": 0,
        "val/good/recall/a": 0.5,
        "val/good/recall/b": 1,
        "val/poor/right": 2,
        "val/good/right": 3,
    }
    assert {type(value) for value in flat.values()} == {float}


@pytest.mark.parametrize(
    ("prefix", "key"), [("", "f1"), ("val", "val/f1"), ("val/", "val/f1"), ("val_", "val_f1")]
)
def test_a_prefix_is_set_apart(prefix, key):
    assert ge.evaluate([0, 1], [0, 1], task="binary", metrics="f1").to_dict(prefix) == {key: 1}


def test_unnamed_models_go_by_number():
    scores = np.random.default_rng(0).random((2, 3, 6))
    report = ge.evaluate([0, 1] * 3, scores, task="binary", metrics="roc_auc")
    assert report.to_dict() == {
        f"{i}/{j}/roc_auc": report["roc_auc"][i, j] for i, j in np.ndindex(2, 3)
    }


def test_an_interval_adds_its_ends_and_a_callers_name_keeps_its_key():
    metrics = ["recall", "accuracy", {"accuracy_low": "error"}]
    report = ge.bootstrap(TRUTH, MODELS["good"], task="multiclass", metrics=metrics, n_resamples=9)
    flat = report.to_dict()
    assert len(flat) == 12
    assert flat["recall_high/a"] == report["recall"].high[0]
    assert (flat["accuracy_low"], flat["accuracy_low (2)"]) == (0.25, report["accuracy"].low)


def test_names_that_read_alike_lose_no_value():
    models = {1: [0, 0, 0], "1": [0, 0, 1], "x": [1, 1, 1]}
    metrics = {"a": "accuracy", "a (2)": "error"}
    report = ge.evaluate([1, 1, 1], models, task="binary", metrics=metrics)
    assert list(report.to_dict().values()) == [*report["a"], *report["a (2)"]]
