"""On Dask too, a slice has the result of its rows alone."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from tests.backends.chunked.cutting import chunked, cut, da, dask, on_a_grid
from tests.resampling.problems import make
from tests.strategies import TASKS

SIZES = st.sampled_from([None, 7, 12, 30])


def assert_slices_equal_their_rows(report, problem, ids):
    assert list(report.slices) == sorted(set(ids.tolist()))
    floats = problem.weights is not None and problem.weights.dtype.kind == "f"
    for place, name in enumerate(report.slices):
        rows = problem.take(np.flatnonzero(ids == name))
        for metric, expected in rows.but(zero_division=np.nan).evaluate().items():
            np.testing.assert_allclose(report[metric][:, place], expected, 1e-12 * floats, 0)


@given(
    task=st.sampled_from(TASKS),
    weights=st.sampled_from([None, "integer", "large", "float"]),
    ignore=st.sampled_from([None, -1]),
    slices=st.integers(1, 6),
    in_order=st.booleans(),
    sizes=st.tuples(SIZES, st.sampled_from([7, 12, (1, 16)]), SIZES, SIZES),
    seed=st.integers(0, 1000),
)
def test_a_slice_equals_its_rows_alone(task, weights, ignore, slices, in_order, sizes, seed):
    problem = on_a_grid(make(task, (30,), weights=weights, ignore=ignore, seed=seed))
    ids = np.random.default_rng(seed).integers(0, slices, 30) * 1000 - 7
    ids = np.sort(ids) if in_order else ids
    truth, pred, of_weights, of_ids = sizes
    pred = (*pred, 2)[: problem.y_pred.ndim] if isinstance(pred, tuple) else pred
    report = chunked(problem, truth, pred, of_weights).call(ge.evaluate, by=cut(ids, of_ids))
    assert_slices_equal_their_rows(report, problem, ids)


def test_each_slice_has_its_own_scale_of_float_weights():
    problem, ids = on_a_grid(make("binary", weights="float")), np.arange(40) % 2
    problem.weights[ids == 1] *= 1e-200
    assert_slices_equal_their_rows(chunked(problem).call(ge.evaluate, by=ids), problem, ids)


@pytest.mark.parametrize("by", ["case", np.arange(8) % 3, da.arange(8, chunks=5) % 3])
@pytest.mark.parametrize("summary", [None, "mean", "worst", "gap"])
def test_images_that_span_chunks_stay_in_their_slices(by, summary):
    problem = on_a_grid(make("multiclass", (8, 4, 3), ignore=-1))
    found = chunked(problem, 3, (2, 3, 2, 3, 3)).call(ge.evaluate, by=by, summary=summary)
    by = by if isinstance(by, str) else np.asarray(by)
    expected = problem.call(ge.evaluate, by=by, summary=summary)
    np.testing.assert_equal(dict(found), dict(expected))
    assert (str(found), found.notes) == (str(expected), expected.notes)


@pytest.mark.parametrize("call", [ge.confusion, ge.sweep])
def test_several_columns_may_lie_in_chunks_or_in_memory(call, backend):
    problem, rows = make("binary", weights="integer"), np.arange(40)
    month = np.datetime64("2024-01") + rows // 15
    by = {"site": np.array(["b", "a"])[rows % 2], "month": month, "dose": rows % 3 / 2}
    options = {"task": "binary", "sample_weight": problem.weights}
    options |= {"thresholds": 5} if call is ge.sweep else {}
    lazy, lazy_by = chunked(problem), by | {"month": cut(month, 11), "dose": cut(by["dose"], 25)}
    found = call(lazy.y_true, lazy.y_pred, by=lazy_by, **options)
    expected = call(problem.y_true, problem.y_pred, by=by, backend="numpy", **options)
    assert list(found.slices) == list(expected.slices)
    np.testing.assert_array_equal([found.tp, found.tn], [expected.tp, expected.tn], strict=True)


def test_classes_are_inferred_if_only_the_ids_are_in_chunks():
    by = da.from_array(np.array([5, 5, 9]), 2)
    found = ge.confusion([0, 1, 1], [0, 1, 2], task="multiclass", by=by)
    assert found.tp.tolist() == [[1, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize("sizes", [(0, 30, 0, 10), (0,)])
def test_empty_chunks_have_no_slices(sizes):
    problem, ids = on_a_grid(make("binary", (sum(sizes),))), np.arange(sum(sizes)) // 16
    report = chunked(problem, (sizes,), ((2,), sizes)).call(ge.evaluate, by=cut(ids, (sizes,)))
    assert_slices_equal_their_rows(report, problem, ids)


@pytest.mark.parametrize(
    "ids",
    [
        np.array([1, 2, np.nan, 1]),
        np.ma.masked_equal([1, 2, 9, 1], 9),
        np.array(["2024", "NaT", "2025", "2025"], "M8[Y]"),
    ],
)
def test_a_missing_id_is_refused(ids):
    with pytest.raises(ValueError, match="id in by is missing"):
        ge.confusion([0] * 4, [0] * 4, task="binary", by=da.from_array(ids, 2, asarray=False))


def test_a_bad_value_in_a_slice_gets_its_place():
    scores = da.from_array(np.array([0.1, 0.2, 0.3, np.nan]), 2)
    with pytest.raises(ValueError, match=r"y_pred\[3\]"):
        ge.confusion([0, 1, 0, 1], scores, task="binary", by=[1, 2, 3, 4])


def test_what_travels_does_not_grow_with_the_slices_that_a_chunk_lacks():

    from dask.callbacks import Callback

    sent, y = [], da.from_array(np.arange(6400) % 2, 100)
    with (
        dask.config.set(scheduler="synchronous"),
        Callback(posttask=lambda key, result, *_: sent.append(len(pickle.dumps(result)))),
    ):
        found = ge.confusion(y, y, task="binary", by="case")
    # Tables of every slice, from each of the 64 chunks, would be 64 times the result.
    assert sum(sent) < 16 * found.matrix.nbytes
