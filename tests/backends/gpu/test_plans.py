"""Launch plans for an H100, on inputs that are only described: no kernel runs."""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpueval.backends.gpu import GpuBackend, launches
from gpueval.backends.gpu.device import known_device
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import CUPY, GpuView
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, TASKS, Rules, Slicing, Stack
from gpueval.numerics.areas import ROC
from gpueval.statistics.probabilities import Probabilities
from gpueval.statistics.wanted import Wanted
from tests.emulator import H100, emulated_cupy, ledger

from .strategies import seeded


@pytest.fixture
def h100():
    known_device.cache_clear()
    with emulated_cupy(**H100, stub_launches=True):
        yield
    known_device.cache_clear()


def described(shape, dtype, columns_first=False):
    dtype, axes = np.dtype(dtype), list(range(len(shape)))
    if columns_first:
        axes.insert(1, axes.pop())
    lying = [shape[axis] for axis in axes]
    strides = tuple(dtype.itemsize * math.prod(lying[i + 1 :]) for i in range(len(lying)))
    view = GpuView(1 << 40, tuple(lying), strides, dtype, 0, None, CUPY, None)
    return Array(view.transpose(tuple(np.argsort(axes).tolist())), dtype, "gpu")


def counting_launches(stack, wanted):
    ledger.reset()
    GpuBackend(stack.arrays).counter(wanted, stack.rules, stack.models).add(stack)
    return [launch for launch in ledger.launches if launch.name.startswith("count")]


@seeded(600)
@given(st.data())
def test_any_input_of_8_mb_gets_a_block_on_every_multiprocessor(h100, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    task, models = one_of(*TASKS), one_of(1, 1, 3, 100)
    scores = task != MULTICLASS or one_of(True, True, False)
    classes = 2 if task == BINARY else int(2 ** data.draw(st.floats(1, 20 - math.log2(models))))
    rules = Rules(task, classes, scores=scores)
    pred = np.dtype(one_of("float16", "float32", "float64") if scores else one_of("u1", "i8"))
    truth, weight = np.dtype(one_of("u1", "i8")), one_of(None, None, None, "f8")
    columns = (classes,) * rules.has_columns
    true_columns = columns * (task == MULTILABEL)
    row = models * rules.columns * pred.itemsize + math.prod(true_columns) * truth.itemsize
    rows = math.ceil(8e6 * one_of(1, 1, 1.7, 40) / (row + 8 * bool(weight)))
    first = bool(columns) and one_of(False, True)
    stack = Stack(
        described((1, rows, *true_columns), truth, first and bool(true_columns)),
        described((models, rows, *columns), pred, first),
        weight and described((1, rows), weight),
        rules,
    )
    slices = one_of(1, 1, 5, 100_000) if classes * models < 50 else one_of(1, 1, 5)
    if slices > 1:
        stack.slicing = Slicing(described((1, rows), "u2" if slices < 1 << 16 else "u4"), slices)
    grid = one_of(None, None, 2, 1000) if scores and classes * models * slices < 3000 else None
    losses = scores and classes * models * slices < 10**6 and one_of(False, True)
    wanted = Wanted.of(
        decisions=grid is None or losses or one_of(False, True),
        matrix=classes <= 300,
        threshold=None if task == MULTICLASS else np.full((1, 1), 0.5),
        top_k=one_of((), (5,)) if task == MULTICLASS and scores and grid is None else (),
        grid=grid and np.linspace(0, 1, grid),
        others=(Probabilities(True, True, 15),) * losses,
    )
    assert counting_launches(stack, wanted)[0].blocks >= 132


@pytest.mark.parametrize(
    ("task", "rows", "columns"),
    [(MULTILABEL, 50_000, 1000), (MULTILABEL, 512 * 512, 400), (MULTICLASS, 140_000, 50_000)],
)
def test_adjacent_samples_give_work_to_half_of_the_threads_or_more(h100, task, rows, columns):
    shape, multilabel = (1, rows, columns), task == MULTILABEL
    truth = described(shape, "u1", True) if multilabel else described(shape[:2], "i8")
    stack = Stack(truth, described(shape, "f2", True), None, Rules(task, columns))
    wanted = Wanted.of(matrix=multilabel, threshold=np.full((1, 1), 0.5))
    with mock.patch.object(launches, "plan_count", wraps=launches.plan_count) as planned:
        counting_launches(stack, wanted)
    for call in planned.call_args_list:
        inputs, job = call.args[1].inputs, call.args[1].jobs[0]
        runs = inputs.samples // 8 * job.tiles * job.spans
        assert min(runs, 512 * job.blocks) >= 132 * 512


@pytest.mark.parametrize("columns_first", [False, True])
@pytest.mark.parametrize(
    ("task", "rows", "columns"),
    [
        (MULTICLASS, 64, 128_000),
        (MULTICLASS, 1, 4_000_000),
        (MULTICLASS, 300_000, 2000),
        (MULTILABEL, 64, 128_000),
        (MULTILABEL, 1_000_000, 256),
    ],
)
def test_losses_take_one_launch_that_fills_the_gpu(h100, task, rows, columns, columns_first):
    shape = (1, rows, columns)
    truth = (
        described(shape, "u1", columns_first) if task == MULTILABEL else described(shape[:2], "i8")
    )
    stack = Stack(truth, described(shape, "f2", columns_first), None, Rules(task, columns))
    threshold, losses = np.full((1, 1), 0.5), Probabilities(True, True, 10)
    wanted = Wanted.of(matrix=False, threshold=threshold, others=(losses,))
    (launch,) = counting_launches(stack, wanted)
    assert launch.blocks >= 132


def test_a_pooled_ranking_of_few_long_rows_gets_a_block_on_every_multiprocessor(h100):
    truth, scores = described((1, 32), "i8"), described((1, 32, 128_000), "f2")
    stack = Stack(truth, scores, None, Rules(MULTICLASS, 128_000))
    ledger.reset()
    GpuBackend(stack.arrays).areas(stack, (ROC,), pooled=True)
    (launch,) = [launch for launch in ledger.launches if "Keys" in launch.name]
    assert launch.blocks >= 132


def test_a_matrix_that_fits_a_multiprocessor_stays_in_shared_memory(h100):
    labels = described((1, 10**7), "i8")
    stack = Stack(labels, labels, None, Rules(MULTICLASS, 235, scores=False))
    (launch,) = counting_launches(stack, Wanted.of())
    assert launch.shared_bytes > 4 * 235**2


def by_case(stack):
    cases, *others = stack.sample_shape
    numbers = np.arange(cases).reshape(1, cases, *[1] * len(others))
    numbers = np.broadcast_to(numbers, (1, cases, *others))
    return replace(stack, slicing=Slicing(Array(numbers, numbers.dtype), cases))


@pytest.mark.parametrize("cases", [1, 2, 7, 200])
def test_large_cases_run_the_kernel_that_has_no_slices(h100, cases):
    shape = (1, cases, 320 if cases < 200 else 40, 320)
    scores = described((*shape, 21), "f4")
    stack = Stack(described(shape, "u1"), scores, None, Rules(MULTICLASS, 21))
    (whole,), (sliced,) = (counting_launches(s, Wanted.of()) for s in (stack, by_case(stack)))
    assert sliced.name == whole.name
    assert sliced.blocks >= 132 and sliced.shared_bytes > 4 * 21**2
    assert ledger.bytes_to_device == 2 * cases


@pytest.mark.parametrize(("task", "classes"), [(MULTICLASS, 10), (BINARY, 2), (MULTILABEL, 256)])
@pytest.mark.parametrize("slices", [3, 100])
def test_the_cells_of_few_slices_are_all_local(h100, task, classes, slices):
    rules = Rules(task, classes, scores=task != MULTICLASS)
    shape = (1, 10**6, *[classes] * rules.has_columns)
    slicing = Slicing(described(shape[:2], "u2"), slices)
    pred = described(shape, "f4" if rules.scores else "i8")
    stack = Stack(described(shape, "u1"), pred, None, rules, slicing)
    with mock.patch.object(launches, "plan_count", wraps=launches.plan_count) as planned:
        counting_launches(stack, Wanted.of(threshold=np.full((1, 1), 0.5)))
    assert {call.args[1].jobs[0].all_local for call in planned.call_args_list} == {1}


def test_the_worked_launch_in_count_cu_is_todays(h100):
    shape = (1, 10**6, 256)
    stack = Stack(described(shape, "u1"), described(shape, "f4"), None, Rules(MULTILABEL, 256))
    wanted = Wanted.of(decisions=False, grid=np.arange(1000) / 999, even_grid=True)
    (launch,) = counting_launches(stack, wanted)
    assert (launch.blocks, launch.shared_bytes // 1024) == (264, 132)
