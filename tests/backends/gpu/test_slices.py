"""Sliced counts and rankings are NumPy's, and cost no more launches, plans or waits than others."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.gpu import GpuBackend, launches
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Slicing
from gpueval.inputs.values import BadValues, bad_rows
from gpueval.numerics.areas import PR, ROC
from gpueval.statistics.wanted import Wanted
from tests.emulator import ledger, machine

from .cases import (
    CPU,
    Case,
    assert_same_counts,
    assert_same_fields,
    check_areas,
    check_counts,
    check_curves,
)
from .limits import FORCED_SMALL, tuned
from .strategies import cases, limits, options, seeded

good_cases = cases(labels=False, sliced=True).filter(lambda case: not bad_rows(case.stack()).any())


@seeded(200)
@given(cases(sliced=True), limits, st.data())
def test_counts_equal_numpy(gpu, case, limits, data):
    with tuned(**limits):
        check_counts(gpu, case, **data.draw(options(case)))


@seeded(100)
@given(cases(faults=True, sliced=True), limits, st.data())
def test_bad_rows_are_left_out_of_every_slice(gpu, case, limits, data):
    with tuned(**limits):
        check_counts(gpu, case, **data.draw(options(case)))


@seeded(120)
@given(good_cases, limits, st.booleans())
def test_areas_equal_numpy(gpu, case, limits, pooled):
    with tuned(**limits):
        check_areas(gpu, case, pooled)


@seeded(80)
@given(good_cases, limits)
def test_curves_equal_numpy(gpu, case, limits):
    with tuned(**limits):
        check_curves(gpu, case)


@pytest.mark.parametrize(
    "case",
    [
        Case(BINARY),
        Case(BINARY, weight="int32"),
        Case(MULTILABEL, 3, layout="columns first"),
        Case(classes=2, scores=False, pred="uint8"),
    ],
)
def test_a_hundred_thousand_slices(gpu, case):
    case = replace(case, models=1, samples=(3000,), slices=100_000)
    with tuned(THREADS=32):
        check_counts(gpu, case)


def test_a_hundred_thousand_slices_are_ranked(gpu):
    case = Case(BINARY, models=1, samples=(3000,), slices=100_000)
    check_curves(gpu, replace(case, weight="float32"))
    check_areas(gpu, replace(case, slices=700))


@pytest.mark.parametrize("by", ["sample", "case"])
@pytest.mark.parametrize("layout", ["plain", "columns first"])
@pytest.mark.parametrize("task", [MULTICLASS, MULTILABEL])
def test_split_rows_meet_again_in_their_slice(gpu, task, layout, by):
    case = Case(task, 140, 2, (3, 40), ties=True, faults=3, layout=layout, slices=2, by=by)
    with tuned(**FORCED_SMALL | {"SHARED_BYTES": 1024, "UPLOAD_BYTES": 1 << 20, "WAVES": 64}):
        check_counts(gpu, case, matrix=task == MULTILABEL)


@pytest.mark.parametrize("by", ["sample", "case"])
def test_each_slice_has_its_own_scale_for_weights(gpu, by):
    case = Case(BINARY, samples=(5, 200), weight="float64", slices=5, by=by, host=True)
    stack, wanted = case.stack(), case.wanted(grid=3)
    stack.weight.data[...] *= 2.0 ** (-200 * stack.slicing.numbers.data.astype(int))
    with tuned(**FORCED_SMALL):
        found = GpuBackend([]).count([(stack, wanted)])()[0]
        assert_same_fields(*(b.areas(stack, (ROC, PR), False) for b in (GpuBackend([]), CPU)))
    assert len(set(found.low.tolist())) == 5
    assert_same_counts(found, CPU.count([(stack, wanted)])()[0])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
def test_numbers_may_lie_on_the_device_in_any_dtype(gpu, dtype):
    case = Case(BINARY, slices=4)
    stack, wanted = case.stack(), case.wanted()
    numbers = gpu_array(gpu.asarray(stack.slicing.numbers.data.astype(dtype)))
    placed, backend = replace(stack, slicing=Slicing(numbers, 4)), GpuBackend([])
    assert_same_counts(backend.count([(placed, wanted)])()[0], CPU.count([(stack, wanted)])()[0])
    assert_same_fields(backend.curves(placed), CPU.curves(stack))


def test_check_refuses_a_bad_value_in_any_slice(gpu):
    stack = Case(slices=4).stack()
    GpuBackend([]).check(stack)
    stack.pred.data[1, 7, 0] = np.nan
    with pytest.raises(BadValues):
        GpuBackend([]).check(stack)


@pytest.mark.parametrize("check", [check_counts, check_areas, check_curves])
@pytest.mark.parametrize("weight", [None, "float32"])
def test_more_slices_take_no_more_launches(emulated, check, weight):
    def calls(slices):
        with tuned(THREADS=32):
            ledger.reset()
            check(emulated, Case(MULTILABEL, 2, 1, weight=weight, slices=slices))
        sorts = [name for name in ledger.launch_names if "sort" in name]
        assert len(sorts) <= 2 and sorts.count("sort") <= 1  # an argsort by key, and one by slice
        return len(ledger.launches), len(ledger.syncs)

    assert calls(2) == calls(90)


def test_counts_can_be_fetched_late_twice_and_on_another_stream(emulated):
    backend, started = GpuBackend([]), []
    with tuned(), mock.patch.object(launches, "plan_count", wraps=launches.plan_count) as planned:
        for slices in (70, 65, 80):
            case = Case(classes=15, samples=(20,), weight="float32", slices=slices, named=True)
            stack, wanted = case.stack(), Case().wanted(top_k=(2,))
            stack.pred.data[1, slices % 20] *= -1
            placed = case.placed(emulated, stack)
            with emulated.cuda.Stream(non_blocking=True):
                ledger.reset()
                started.append((backend.count([(placed, wanted)]), stack, placed))
                assert ledger.syncs == []
    assert planned.call_count == 1
    for wait, stack, _ in started[::-1]:
        expected = CPU.count([(stack, wanted)])()[0]
        for _ in range(2):
            with emulated.cuda.Stream(non_blocking=True):
                assert_same_counts(wait()[0], expected)


@pytest.mark.parametrize("pixels", [9, 1100])
def test_a_meter_of_cases_never_waits(emulated, pixels):
    random = np.random.default_rng(0)
    options = {"task": "multiclass", "num_classes": 4, "metrics": "f1_macro", "class_axis": 1}
    meter, expected = ge.Meter(by="case", **options), ge.Meter(by="case", **options)
    for count in (3, 3, 2):
        batch = random.integers(4, size=(count, pixels)), random.random((count, 4, pixels))
        expected.update(*batch)
        arrays = [emulated.asarray(array) for array in batch]
        machine.busy = True
        ledger.reset()
        meter.update(*arrays)
        assert ledger.syncs == []
        assert sum(name.startswith("count") for name in ledger.launch_names) == 1
    assert meter.confusion().backend == "cupy"
    np.testing.assert_array_equal(meter.confusion().matrix, expected.confusion().matrix)


class TrueClasses:
    """A statistic that no kernel knows."""

    def shapes(self, rules):
        return {"true": (rules.classes,)}

    def cells(self, rows):
        return {"true": np.broadcast_to(rows.truth[:, None], (*rows.pred.shape[:2], 1))}

    def for_models(self, models):
        return self


def test_a_statistic_with_no_kernel_is_counted_by_numpy(gpu):
    case, wanted = Case(slices=3), Wanted.of(others=(TrueClasses(),))
    stack, backend = case.stack(), GpuBackend([])
    placed = case.placed(gpu, stack)
    expected = np.zeros((3, 5), np.int64)
    np.add.at(expected, (stack.slicing.numbers.data, stack.truth.data), 1)
    assert backend.count([(placed, wanted)])()[0]["true"][0, :3].tolist() == expected.tolist()
    whole = replace(placed, slicing=None)
    tally = backend.tally([(whole, wanted)])
    tally.add([whole], list)
    assert tally.read()[0]["true"][0, 1].tolist() == expected.sum(axis=0).tolist()
    stack.pred.data[0, 0, 0] = np.nan
    with pytest.raises(BadValues) as bad:
        backend.count([(placed, wanted), (stack, wanted)])
    assert bad.value.job == 1
