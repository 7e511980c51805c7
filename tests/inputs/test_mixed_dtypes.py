"""No container and no mix of dtypes changes a count, or what is refused."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge

CUTS = [0.1, 0.3, 0.7, 1 - 1e-9]


def frame(columns):
    return pd.DataFrame(dict(zip("abc", columns, strict=True)))


def scalars(columns):
    return [list(row) for row in zip(*columns, strict=True)]


FRAMES = {
    "pandas": frame,
    "nullable": lambda own: frame([pd.array(one) for one in own]),
    "categories": lambda own: frame(own).astype("category"),
    "pandas on Arrow": lambda own: frame([pd.arrays.ArrowExtensionArray(pa.array(c)) for c in own]),
    "polars": lambda own: pl.DataFrame(dict(zip("abc", own, strict=True))),
    "polars struct": lambda own: pl.DataFrame(dict(zip("abc", own, strict=True))).to_struct(),
    "arrow": lambda own: pa.table(own, list("abc")),
    "arrow batch": lambda own: pa.record_batch(own, list("abc")),
    "lists": scalars,
    "objects": lambda own: np.array(scalars(own), object),
}
WITH_A_GAP = {
    "masked": lambda values, gap: np.ma.array(values, mask=gap),
    "arrow": lambda values, gap: pa.array(values, mask=gap),
    "arrow dictionary": lambda values, gap: pa.array(values, mask=gap).dictionary_encode(),
    "pandas": lambda values, gap: pd.Series(pd.array(values)).mask(gap),
    "categories": lambda values, gap: pd.Series(values).astype("category").mask(gap),
    "polars": lambda values, gap: pl.from_arrow(pa.array(values, mask=gap)),
    "list": lambda values, gap: [None if g else own for own, g in zip(values, gap, strict=True)],
    "dask": lambda values, gap: da.from_array(np.ma.array(values, mask=gap), 3, asarray=False),
}
DTYPES = st.sampled_from([np.float32, np.float64, np.int8])


def near_the_cuts(rng, dtype, rows=8):
    if dtype is np.int8:
        return rng.integers(0, 2, rows).astype(dtype)
    on = rng.choice(CUTS, rows).astype(dtype)
    return np.minimum(np.nextafter(on, on + rng.integers(-1, 2, rows).astype(dtype)), 1)


@pytest.mark.parametrize("container", FRAMES)
@given(st.lists(DTYPES, min_size=3, max_size=3), st.integers(0, 999), st.booleans())
def test_each_column_is_compared_in_its_own_dtype(container, dtypes, seed, spoilt):
    rng = np.random.default_rng(seed)
    columns, y = [near_the_cuts(rng, dtype) for dtype in dtypes], rng.integers(0, 2, (8, 3))
    if spoilt:
        columns[1][5] = 7
        with pytest.raises(ValueError, match=r"y_pred\[5, 1\] is 7"):
            ge.confusion(y, FRAMES[container](columns), task="multilabel")
        return
    scores = FRAMES[container](columns)
    above = np.array([[own > cut for cut in CUTS] for own in columns])
    tp = (above & (y.T[:, None] == 1)).sum(axis=-1)
    grid = ge.sweep(y, scores, task="multilabel", thresholds=CUTS)
    assert (grid.tp.tolist(), (grid.tp + grid.fp).tolist()) == (tp.tolist(), above.sum(-1).tolist())
    meter = ge.Meter(task="multilabel", metrics=["f1", "roc_auc"], threshold=CUTS[:3])
    meter.update(y, scores)
    assert meter.confusion().tp.tolist() == tp.diagonal().tolist()
    exact = ge.sweep(y, np.stack(columns, 1, dtype=np.float64), task="multilabel")
    np.testing.assert_array_equal(meter.sweep().thresholds, exact.thresholds)


@pytest.mark.parametrize("container", WITH_A_GAP)
@given(DTYPES, st.integers(0, 999), st.sampled_from(CUTS))
def test_a_gap_does_not_widen_a_column(container, dtype, seed, cut):
    values, gap = near_the_cuts(np.random.default_rng(seed), dtype), np.arange(8) == 4
    scores, call = WITH_A_GAP[container](values, gap), {"task": "binary", "threshold": cut}
    found = ge.confusion(np.where(gap, -1, 0), scores, ignore_index=-1, **call)
    assert found.fp == (values[~gap] > cut).sum()
    with pytest.raises(ValueError, match=r"y_pred(\[4\] is missing| is masked in sample \[4\])"):
        ge.confusion(np.zeros(8, int), scores, **call)


def test_folds_and_nested_lists_of_models_keep_their_dtypes(backend):
    pair = [np.full(2, 0.3, dtype) for dtype in (np.float16, np.float64)]
    call = {"task": "binary", "threshold": 0.3}
    assert not ge.confusion([0, 0], [pair, pair[::-1]], **call).fp.any()
    assert not ge.confusion(np.zeros((2, 2)), pair, batch_dims=1, **call).fp.any()


def test_a_chosen_threshold_survives_a_narrow_column():
    low = np.nextafter(np.float32(0.5), np.float32(1))
    scores = frame([np.array([low, np.nextafter(low, np.float32(1))]), [0.1, 0.2], [0.1, 0.2]])
    y = [[0] * 3, [1] * 3]
    point = ge.sweep(y, scores, task="multilabel").best_threshold("f1")
    assert ge.confusion(y, scores, task="multilabel", threshold=point).f1().tolist() == [1] * 3
