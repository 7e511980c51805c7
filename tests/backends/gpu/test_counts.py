"""The GPU's tables are NumPy's, bit for bit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpueval.backends.gpu import GpuBackend
from gpueval.inputs.array import Array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.inputs.values import Cause
from gpueval.statistics.wanted import Wanted

from . import large
from .cases import (
    CPU,
    FLOATS,
    Case,
    assert_same_counts,
    check_carries,
    check_counts,
    check_highest_label,
    check_rising_weights,
    counted,
    stored,
)
from .limits import FORCED_SMALL, tuned
from .strategies import cases, limits, options, seeded


@seeded(400)
@given(cases(), limits, st.data())
def test_counts_equal_numpy(gpu, case, limits, data):
    with tuned(**limits):
        check_counts(gpu, case, **data.draw(options(case)))


@seeded(200)
@given(cases(faults=True), limits, st.data())
def test_bad_rows_are_left_out_of_every_table(gpu, case, limits, data):
    with tuned(**limits):
        check_counts(gpu, case, **data.draw(options(case)))


@seeded(100)
@given(cases(faults=True), limits, st.booleans())
def test_highest_label_equals_numpy(gpu, case, limits, with_pred):
    case = replace(case, task=MULTICLASS, scores=not with_pred and case.scores, named=False)
    with tuned(**limits):
        check_highest_label(gpu, case, with_pred)


@pytest.mark.parametrize("pred", ["float32", "bfloat16", "float64", "int8"])
@pytest.mark.parametrize("classes", [1000, 2051])
def test_long_rows_at_any_alignment(gpu, pred, classes):
    case = Case(classes=classes, samples=(19,), pred=pred, ties=True, ignore=-100, faults=2)
    check_counts(gpu, case, top_k=(1, 5), matrix=False)


@pytest.mark.parametrize("pred", ["float32", "float16", "uint8"])
@pytest.mark.parametrize("layout", ["columns first", "offset"])
def test_masks_read_across_pixels(gpu, pred, layout):
    case = Case(classes=21, samples=(2, 16, 16), pred=pred, ignore=255, layout=layout, faults=2)
    check_counts(gpu, case)


@pytest.mark.parametrize("pred", FLOATS)
@pytest.mark.parametrize("steps", [2, 3, 101, 256, 1000, 4096])
def test_even_grid_is_exact_on_and_beside_each_threshold(gpu, pred, steps):
    grid = np.arange(steps) / (steps - 1)
    on = stored(grid, pred)
    bits = on.data.view(f"u{on.dtype.itemsize}")
    near = np.concatenate([bits, bits[1:] - 1, bits[:-1] + 1]).view(on.data.dtype)[None]
    truth = stored(np.arange(near.size)[None] % 2, "uint8")
    stack = Stack(truth, Array(near, on.dtype), None, Rules(BINARY, 2))
    wanted = Wanted.of(decisions=False, grid=grid, even_grid=True)
    assert_same_counts(counted(GpuBackend([]), wanted, stack)[0], counted(CPU, wanted, stack)[0])


@pytest.mark.parametrize("check", large.CHECKS, ids=lambda check: check.__name__)
def test_what_only_large_inputs_show(gpu, check):
    with tuned():
        check(gpu)


@pytest.mark.parametrize("pred", ["bfloat16", "float32", "float64", "int8"])
@pytest.mark.parametrize("layout", ["plain", "offset", "columns first"])
@pytest.mark.parametrize("weight", [None, "float32"])
def test_few_long_rows_are_split_and_joined(gpu, pred, layout, weight):
    case = Case(classes=1100, samples=(2, 40), models=1, ties=True, ignore=-100, faults=4)
    case = replace(case, pred=pred, layout=layout, weight=weight)
    with tuned(SPAN_LOADS=1, SPAN_COLUMNS=100, WAVES=64):
        check_counts(gpu, case, matrix=False)
        check_counts(gpu, case, top_k=(1, 600), matrix=False)


@pytest.mark.parametrize("layout", ["plain", "offset", "columns first"])
@pytest.mark.parametrize("weight", [None, "float32"])
def test_more_labels_than_a_block_holds(gpu, layout, weight):
    case = Case(MULTILABEL, 6500, 1, (70,), truth="int8", ignore=-100, faults=3, layout=layout)
    with tuned(RECORDS=50):
        check_counts(gpu, replace(case, weight=weight))


def test_many_models_with_few_rows(gpu):
    check_counts(gpu, Case(models=70, samples=(3,), classes=40), grid=50)


def test_shared_counters_carry_into_the_table(gpu):
    check_carries(gpu)


def test_limbs_follow_ever_larger_weights(gpu):
    check_rising_weights(gpu)


def test_batches_may_differ_in_dtype_weights_and_kind(gpu):
    base = Case(task=BINARY)
    batches = [
        replace(base, weight="int32", pred="float16"),
        replace(base, scores=False, pred="uint8", samples=(4, 5)),
        replace(base, weight="float32", own_truth=True, named=True),
        replace(base, weight="float64", ignore=-100, seed=3),
    ]
    wanted, stacks = base.wanted(), [case.stack() for case in batches]
    placed = [case.placed(gpu, stack) for case, stack in zip(batches, stacks, strict=True)]
    assert_same_counts(
        counted(GpuBackend([]), wanted, *placed)[0], counted(CPU, wanted, *stacks)[0]
    )


def test_host_arrays_may_be_swapped_or_broadcast(gpu):
    stack = Case(task=MULTILABEL).stack()
    stack.pred.data = stack.pred.data.astype(">f4")
    stack.weight = Array(np.broadcast_to(np.float32(0.3), (1, 300)), np.dtype(np.float32))
    wanted = Case(task=MULTILABEL).wanted(grid=5)
    with tuned(**FORCED_SMALL):
        found = counted(GpuBackend([]), wanted, stack)[0]
    assert_same_counts(found, counted(CPU, wanted, stack)[0])


@pytest.mark.parametrize("limits", [{}, FORCED_SMALL], ids=["one launch", "many launches"])
def test_first_bad_add_and_its_lowest_cause_are_kept(gpu, limits):
    case = Case(probabilities=True, samples=(900,))
    good, empty = case.stack(), replace(case, samples=(0,)).stack()
    bad, worse = case.stack(), case.stack()
    bad.pred.data[1, 5, 2], bad.pred.data[1, 870, 0] = 1.5, np.nan
    worse.truth.data[0, 0] = 99
    with tuned(**limits):
        _, skipped = counted(GpuBackend([]), case.wanted(grid=4), good, empty, bad, good, worse)
    assert (skipped.first_add, skipped.cause) == (3, Cause.NAN_SCORE)
    assert skipped.rows.tolist() == [1, 3]


def test_what_was_read_does_not_change(gpu):
    case = Case(classes=200, scores=False, pred="int64")
    stack, wanted = case.stack(), case.wanted()
    counter = GpuBackend([]).counter(wanted, stack.rules, stack.models)
    counter.add(stack)
    earlier = counter.read()[0]
    counter.add(stack)
    assert_same_counts(earlier, counted(CPU, wanted, stack)[0])


def test_reset_forgets_counts_weights_and_faults(gpu):
    case = Case()
    stack, wanted = case.stack(), case.wanted(top_k=(2,))
    counter = GpuBackend([]).counter(wanted, stack.rules, stack.models)
    counter.add(replace(case, weight="float32", faults=9).stack())
    counter.reset()
    assert_same_counts(counter.read()[0], CPU.counter(wanted, stack.rules, 2).read()[0])
    counter.add(stack)
    counts, skipped = counter.read()
    assert skipped is None
    assert_same_counts(counts, counted(CPU, wanted, stack)[0])


@pytest.mark.parametrize(("task", "classes"), [(MULTILABEL, 131), (MULTICLASS, 1030)])
def test_adjacent_samples_with_more_rows_than_records(gpu, task, classes):
    case = Case(task, classes, 1, (150,), pred="float16", faults=3, layout="columns first")
    with tuned(RECORDS=70):
        check_counts(gpu, case, matrix=task == MULTILABEL)
