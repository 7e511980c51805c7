"""A check of the numbers that a GPU gives to ids, against plain Python."""

from collections import Counter

import numpy as np

import gpueval as ge


def check_ids(cupy, ids, placed=None):
    """`placed` holds the same ids on the device."""
    truth = np.random.default_rng(0).random(ids.shape) < 0.5
    by, on_device = cupy.asarray(ids) if placed is None else placed, cupy.asarray(truth)
    found = ge.confusion(on_device, on_device, task="binary", by=by)
    rows, positives = Counter(ids.ravel().tolist()), Counter(ids[truth].tolist())
    distinct = [value or type(value)(0) for value in sorted(rows)]  # never -0.0
    assert repr(found.slices) == repr(distinct)
    assert found.tp.tolist() == [positives[value] for value in distinct]
    assert (found.tp + found.tn).tolist() == [rows[value] for value in distinct]
