"""A meter under `exclude_classes` and `class_names`."""

import pickle

import numpy as np
import pytest

import gpueval as ge

METRICS = ["f1", "f1_macro", "roc_auc_micro"]
OPTIONS = {"task": "multiclass", "metrics": METRICS, "exclude_classes": [2]}


@pytest.mark.parametrize("names", [None, list("abc")])
def test_they_outlast_merging_and_a_pickle(names):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(3, size=40), rng.random((40, 3))
    meters = [ge.Meter(class_names=names, **OPTIONS) for _ in range(2)]
    assert np.isnan(meters[0].compute()["f1_macro"])
    for meter, rows in zip(meters, (slice(25), slice(25, None)), strict=True):
        meter.update(y[rows], scores[rows])
    expected = ge.evaluate(y, scores, class_names=names, **OPTIONS).to_dict()
    assert pickle.loads(pickle.dumps(sum(meters))).compute().to_dict() == expected
