"""Checks that need wide rows, long rankings, far offsets or full counters."""

import numpy as np

from gpueval.backends.gpu import GpuBackend
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.statistics.wanted import Wanted
from tests.emulator import machine

from .cases import CPU, Case, assert_same_counts, check_areas, check_counts, counted, stored
from .limits import tuned

HALF = Wanted.of(threshold=np.full((1, 1), 0.5))


def _check(wanted, *stacks):
    found, skipped = counted(GpuBackend([]), wanted, *stacks)
    assert skipped is None
    assert_same_counts(found, counted(CPU, wanted, *stacks)[0])


def _even_grid(steps):
    return Wanted.of(decisions=False, grid=np.arange(steps) / (steps - 1), even_grid=True)


def one_wrong_label_in_each_place(cupy):
    """Whichever lane or tile meets a row's one wrong label, the row is wrong."""
    for labels, limits in [(1000, {"TILE_COLUMNS": 1024}), (1000, {"TILE_ROWS": 1 << 20})]:
        scores = np.eye(labels)[None, ::8]
        truth = stored(np.zeros(scores.shape), "uint8")
        with tuned(**limits):
            _check(HALF, Stack(truth, stored(scores, "float32"), None, Rules(MULTILABEL, labels)))


def long_ranking(cupy):
    """More than 2^16 positives and negatives."""
    check_areas(cupy, Case(BINARY, models=1, samples=(140_000,), positives=0.5, probabilities=True))


def far_offsets(cupy):
    """Few values, whose models, samples or classes lie past 2^31 and 2^32 bytes into an array."""
    gap = (1 << 31) + 4096
    machine.memory_limit = 8 << 30  # nearly all of it stays untouched
    memory = cupy.empty(3 * gap, np.uint8)
    for far_axis, shape in [(0, (3, 8, 5)), (1, (2, 3, 5)), (2, (2, 4, 3))]:
        stack = Case(models=shape[0], samples=shape[1:2], classes=shape[2]).stack()
        near = np.moveaxis(stack.pred.data, far_axis, 0)
        for place, values in enumerate(near):
            piece = cupy.asarray(np.ascontiguousarray(values).reshape(-1).view(np.uint8))
            memory[place * gap : place * gap + piece.size] = piece
        strides = list(np.ascontiguousarray(near[0]).strides)
        strides.insert(far_axis, gap)
        view = gpu_array(memory.view(np.float32)).data.restrided(shape, tuple(strides))
        spread = Stack(stack.truth, Array(view, stack.pred.dtype, "gpu"), None, stack.rules)
        for wanted in (Wanted.of(), Wanted.of(top_k=(2,), grid=np.array([0.0, 1.0]))):
            found = counted(GpuBackend([]), wanted, spread)[0]
            assert_same_counts(found, counted(CPU, wanted, stack)[0])
    # Spans of a row whose classes are that far apart.
    stack = Case(models=1, samples=(1,), classes=300).stack()
    stack.pred.data[...] = np.arange(300)
    step = 2 * gap // 256
    view = gpu_array(memory.view(np.float32)).data.restrided((1, 1, 300), (0, 0, step))
    for column, value in enumerate(stack.pred.data.reshape(-1, 1)):
        memory[column * step : column * step + 4].set(value.view(np.uint8))
    spread = Stack(stack.truth, Array(view, stack.pred.dtype, "gpu"), None, stack.rules)
    with tuned(SPAN_LOADS=1):
        found = counted(GpuBackend([]), Wanted.of(matrix=False), spread)[0]
    assert_same_counts(found, counted(CPU, Wanted.of(matrix=False), stack)[0])


def many_float_weights(cupy):
    """Each lane's copy of a counter nearly fills, so their sum passes 2^32."""
    zeros = stored(np.zeros((1, 20_000)), "int64")
    weights = stored(np.random.default_rng(0).random((1, 20_000)), "float64")
    _check(Wanted.of(), Stack(zeros, zeros, weights, Rules(MULTICLASS, 2, scores=False)))


def one_cell_short(cupy):
    """Shared memory ends just before, at and just after the last cell, which every row hits."""
    last = stored(np.full((1, 400), 4), "int64")
    for words in range(17, 23):
        with tuned(SHARED_BYTES=4 * words, LONE_SHARED_BYTES=4 * words):
            pred = stored(np.arange(400)[None] % 2 * 4, "int64")
            rules = Rules(MULTICLASS, 5, scores=False)
            _check(Wanted.of(matrix=False), Stack(pred, last, None, rules))


def split_rows_twice(cupy):
    """A launch leaves nothing in the rows' records for the next."""
    rising = np.arange(3000.0)[None, None]
    truth, rules = stored([[0]], "int64"), Rules(MULTICLASS, 3000)
    stacks = [Stack(truth, stored(s, "float32"), None, rules) for s in (rising, -rising)]
    with tuned(SPAN_LOADS=1):
        _check(Wanted.of(matrix=False), *stacks)


def high_ranks(cupy):
    case = Case(classes=20_000, samples=(12,), models=1, pred="float32")
    with tuned(SPAN_LOADS=4):
        check_counts(cupy, case, top_k=(5, 9000, 15_000), matrix=False)


def scores_beside_thresholds(cupy):
    """Each such score is alone in a run of others that are far from any threshold."""
    for name, steps in [("float32", 1000), ("float16", 101), ("bfloat16", 11), ("float64", 37)]:
        on = stored(np.arange(steps) / (steps - 1), name)
        bits = on.data.view(f"u{on.dtype.itemsize}")
        beside = np.concatenate([bits, bits[1:] - 1, bits + 1]).view(on.data.dtype)
        scores = np.full((len(beside), 8), stored(0.5 / (steps - 1), name).data[0])
        scores[:, 3] = beside
        truth = stored(np.zeros((1, scores.size)), "uint8")
        pred = Array(scores.reshape(1, -1), on.dtype)
        _check(_even_grid(steps), Stack(truth, pred, None, Rules(BINARY, 2)))


def full_halved_counters(cupy):
    """More than 2^16 rows fall in one cell, where counters have 16 bits."""
    shape = (1, 70_000, 16)
    arrays = stored(np.zeros(shape), "uint8"), stored(np.full(shape, 0.33), "float32")
    with tuned(SHARED_BYTES=256, LONE_SHARED_BYTES=512, WAVES=1):
        _check(_even_grid(11), Stack(*arrays, None, Rules(MULTILABEL, 16)))


CHECKS = [
    one_wrong_label_in_each_place,
    long_ranking,
    far_offsets,
    many_float_weights,
    one_cell_short,
    split_rows_twice,
    high_ranks,
    scores_beside_thresholds,
    full_halved_counters,
]
