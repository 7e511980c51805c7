"""A slice has the bits of the same call on its rows alone."""

import os
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpueval.backends.cpu import chunks
from tests.reference import assert_same_bits, cells_of, is_float
from tests.strategies import ANY_DTYPE, INTEGERS, LAYOUTS, cases, laid_out

on_numpy = pytest.mark.parametrize("backend", ["numpy"], indirect=True)


@st.composite
def sliced_cases(draw):
    """A case, its `by`, and each row's id."""
    case = draw(cases(dtypes=ANY_DTYPE, most_rows=48).filter(lambda case: case.scores.size))
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), case.scores.shape[1]
    if draw(st.integers(0, 3)) == 0 and len(case.sample_shape) > 1:
        first = draw(st.sampled_from([3, rows // 3]))
        case = replace(case, sample_shape=(first, rows // first))
        by, ids = "case", np.arange(rows) * first // rows
    else:
        ids = rng.choice([5, 6, 7, 9, 100][: draw(st.sampled_from([3, 5, 1]))], rows)
        by = ids.astype(draw(st.sampled_from(INTEGERS))).reshape(case.sample_shape)
        by = laid_out(by, draw(st.sampled_from(LAYOUTS)))
    if case.weights is not None and case.weights.dtype == np.float64:
        # Slices so far apart that one scale for all would lose the lighter ones.
        case = replace(case, weights=case.weights * 2.0 ** (-130 * (ids % 3)))
    return case, by, ids


def results(case, **by):
    """Results by name. With `by`, the slice axis follows the model axes."""
    cut = {} if case.task == "multiclass" else {"threshold": 0.3}
    averages = [""] if case.task == "binary" else ["", "_macro", "_micro", "_weighted"]
    names = [name + a for name in ("f1", "roc_auc", "average_precision") for a in averages]
    names += ["accuracy", "mcc"] + ["top2_accuracy"] * (case.task == "multiclass")
    found = dict(case.evaluate(names, zero_division=np.nan, **cut, **by))
    if case.task != "multiclass" or is_float(case.scores.dtype):  # integers would be labels
        found["matrix"] = case.confusion(**cut, **by).matrix
    if case.task == "multiclass":
        hard, classes = np.nan_to_num(case.scores.astype(float)).argmax(2), case.classes
        labelled = case.confusion(hard=hard, num_classes=classes, matrix=False, **by)
        found["margins"] = cells_of(labelled)
    grid, exact = case.sweep(thresholds=(0.3, -1.0, 0.5, 0.0), **by), case.sweep(**by)
    for cell in ("tp", "fp", "fn", "tn"):
        found[f"grid {cell}"], found[f"exact {cell}"] = getattr(grid, cell), getattr(exact, cell)
    found["exact thresholds"] = exact.thresholds
    return found


@on_numpy
@given(sliced_cases(), st.sampled_from([chunks.CHUNK_VALUES, 16, 50, 257]), st.sampled_from("13"))
def test_a_slice_equals_its_rows_alone(backend, sliced, chunk, threads):
    case, by, ids = sliced
    with (
        mock.patch.object(chunks, "CHUNK_VALUES", chunk),
        mock.patch.dict(os.environ, GPUEVAL_THREADS=threads),
    ):
        together = results(case, by=by)
    axis = len(case.model_shape)
    assert together["accuracy"].shape[axis] == len(set(ids))
    for place, one in enumerate(np.unique(ids)):
        rows = np.flatnonzero(ids == one)
        if len(rows) == 1 and case.model_shape == (1,):
            continue  # one model of one row would read as a column
        for name, alone in results(case.rows(rows)).items():
            found = together[name].take(place, axis)
            if name.startswith("exact"):  # a shorter curve is padded to the longest
                found = found[..., : alone.shape[-1]]
            assert_same_bits(found, alone, name)
