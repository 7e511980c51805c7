"""Exact areas and curves. Every route ends in a table of steps, by ascending score.

Slices are ranked together, by a sort that has the slice in front of the score.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.groups import Group, Survey, map_groups
from gpueval.backends.gpu.layout import samples_are_closer
from gpueval.backends.gpu.plan import GRID, KEYS, TableJob
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import RunningSums
from gpueval.backends.protocol import Curves
from gpueval.formulas.counts import Cells
from gpueval.formulas.points import ListedPoints
from gpueval.formulas.readings import Read, Reading, read_curves
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.keys import is_float, key_values, threshold_keys
from gpueval.numerics.limbs import from_limbs

WORDS = {32: "unsigned", 64: "u64"}
_MAGNITUDES = 1 << 15  # of a 16-bit float


def exact_areas(device: Device, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
    whole = Group(stack, pooled)
    shape = (stack.models * stack.slices, 1 if pooled else whole.columns)
    if whole.rankings * whole.length == 0:
        sums = np.zeros((2, *shape, 2), np.int64)
        return AreaSums(np.zeros(shape), np.zeros(shape), sums[0], sums[1])

    def areas(survey: Survey) -> list[AreaSums]:
        queued = [make().areas(kinds, survey.low) for make in _routes(survey)]
        return [fetch() for fetch in queued]

    found = AreaSums.concatenate(map_groups(device, whole, areas))
    if (order := _slices_first(whole)) is not None:
        found = AreaSums(*(getattr(found, field.name)[order] for field in fields(found)))
    return found.reshape(shape)


def exact_curves(device: Device, stack: Stack) -> Curves:
    whole = Group(stack, pooled=False)
    if whole.rankings * whole.length == 0:
        count = whole.sliced_rankings
        floats = stack.weight is not None and is_float(stack.weight.dtype)
        tp, fp = np.zeros((2, count), np.float64 if floats else np.int64)
        fn, tn = np.zeros((2, count * floats))
        lengths = np.ones(count, np.int64)
        return Curves(lengths, np.full(count, -np.inf), tp, fp, fn, tn)

    def curves(survey: Survey) -> list[Curves]:
        lengths, table = _by_argsort(survey, mark_points=True).points()
        firsts = np.cumsum(lengths) - lengths
        keys = table[0] - 1 + survey.key_of_one  # wraps around, as it did on the way in
        keys[firsts] = 0
        thresholds = key_values(keys, stack.pred.dtype)
        thresholds[firsts] = -np.inf
        low = None if survey.low is None else survey.low.repeat(lengths)
        above = np.split(table[1:], 2)
        tp, fp = (from_limbs(limbs, low) for limbs in above)
        fn = tn = np.empty(0)
        if low is not None:
            fn, tn = (from_limbs(x[:, firsts].repeat(lengths, axis=1) - x, low) for x in above)
        return [Curves(lengths, thresholds, tp, fp, fn, tn)]

    found = Curves.concatenate(map_groups(device, whole, curves))
    if (order := _slices_first(whole)) is None:
        return found
    lengths = found.lengths[order]
    moves = np.cumsum(found.lengths)[order] - np.cumsum(lengths)
    points = np.arange(lengths.sum()) + moves.repeat(lengths)
    return Curves(lengths, *(values[points] if len(values) else values for values in found[1:]))


def exact_readings(device: Device, stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
    whole, dtype = Group(stack, pooled), stack.pred.dtype
    shape = (stack.models, 1 if pooled else whole.columns, stack.slices)
    if whole.rankings * whole.length == 0:
        count = math.prod(shape)
        no_rows = Cells._make(np.zeros((4, count), np.int64))
        empty = ListedPoints(np.ones(count, np.int64), np.zeros((count, 2), bool), no_rows)
        return read_curves(empty, readings).by_slice(*shape)

    def read(survey: Survey) -> list[Read]:
        # Keys count from 1. Where scores may be -inf, that is the one which no threshold passes.
        infinite = is_float(dtype) and survey.lowest < 0
        reach = {"key_mask": (1 << min(survey.key_bits, 64)) - 1, "least_key": 2 * infinite}
        queued = [make().read(readings, survey.low, **reach) for make in _sorting_routes(survey)]
        return [fetch() for fetch in queued]

    return Read.concatenate(map_groups(device, whole, read)).by_slice(*shape)


def _slices_first(whole: Group) -> np.ndarray | None:
    """The order that puts each model's slices before its columns; None if nothing moves."""
    shape = (whole.stack.models, whole.rankings // whole.stack.models, whole.stack.slices)
    if 1 in shape[1:]:
        return None
    return np.arange(whole.sliced_rankings).reshape(shape).swapaxes(1, 2).ravel()


def _routes(survey: Survey) -> list[Callable[[], RunningSums]]:
    """The cheapest way to the group's steps: a function for each part, to run one at a time."""
    group, dtype = survey.group, survey.group.stack.pred.dtype
    # Counting takes thousands of cells for each ranking, which slices cannot afford.
    may_count = is_float(dtype) and dtype.itemsize <= 4 and group.stack.slicing is None
    rare = min(tuning.RARE_POSITIVES, group.length // tuning.RARE_SHARE)
    if may_count and dtype.itemsize == 2 and group.length >= tuning.OWN_KEY_SAMPLES:
        return [partial(_by_own_key, survey)]
    if may_count and not group.pooled and survey.most_positives <= rare:
        return [partial(_by_positives, survey)]
    return _sorting_routes(survey)


def _sorting_routes(survey: Survey) -> list[Callable[[], RunningSums]]:
    """Those of the routes that give every score a step, with its key."""
    if packing := _packing(survey):
        word_bits, most = packing
        parts = survey.group.split(most)
        return [partial(_by_packed_sort, survey, part, word_bits) for part in parts]
    return [partial(_by_argsort, survey, mark_points=False)]


def _packing(survey: Survey) -> tuple[int, int] | None:
    """The narrowest word for ranking, key and truth, and how many rankings it has room for."""
    group = survey.group
    for word_bits in WORDS if group.stack.weight is None else ():
        spare = word_bits - survey.key_bits - 1
        most = (1 << spare) // group.stack.slices if spare >= 0 else 0
        if group.rankings <= most or group.length * most >= tuning.LARGE_SORT:
            return word_bits, min(group.rankings, most)
    return None


def _sorting(survey: Survey, group: Group, keys: Any, **given: int) -> tuple[Any, Any]:
    inputs = survey.inputs(group)
    job = struct("Sorting", keys=address(keys), lowest=survey.key_of_one, **given)
    job.cells, job.length = group.rankings * group.length, group.length
    job.pooled, job.samples_adjacent, job.limbs = (
        group.pooled,
        samples_are_closer(inputs),
        survey.limbs,
    )
    return inputs, job


def _steps(
    survey: Survey, table: Any, keys: Any = None, starts: Any = None, **sizes: int
) -> RunningSums:
    """Steps from a table with a plane of negatives and one of positives for each limb."""
    group = survey.group
    sizes |= {"level": 0, "limbs": survey.limbs, "tops": address(survey.tops)}
    sizes |= {"rankings": group.sliced_rankings, "slices": group.stack.slices}
    sizes |= {"rankings_per_model": group.sliced_rankings // group.stack.models}
    return RunningSums(survey.device, table, keys, starts, **sizes)


def _starts(device: Device, group: Group, words: Any, shift: int) -> Any:
    """Where each sliced ranking starts among sorted words; None if they are all as long."""
    if group.stack.slices == 1:
        return None
    starts = device.cupy.empty(group.sliced_rankings + 1, np.int64)
    job = struct("Bounds", words=address(words), starts=address(starts), shift=shift)
    job.cells, job.rankings = words.size, group.sliced_rankings
    name = f"find_starts<{WORDS[8 * words.itemsize]}>"
    device.launch_threads("sorting.cu", name, starts.size, job)
    return starts


def _binned_steps(survey: Survey, table: Any, bins: int) -> RunningSums:
    size = 2 * bins * survey.group.rankings
    return _steps(survey, table, positives=bins, length=bins, spacing=2 * bins, limb_stride=size)


def _by_own_key(survey: Survey) -> RunningSums:
    """16-bit floats need no sort: each key has a cell."""
    device, group = survey.device, survey.group
    stack, signed = group.stack, int(survey.lowest < 0)
    # Where scores are likeliest to stop: logits or probabilities.
    top = int(threshold_keys(16.0 if signed else 1.0, stack.pred.dtype)[0])
    cells = 2 * _MAGNITUDES << signed
    table = device.zeros(survey.limbs, stack.models, group.rankings // stack.models * cells)
    task = TableJob.filling(
        KEYS, table, column_cells=0 if group.pooled else cells, top_key=top, sign_bits=signed
    )
    survey.count(task, stack, struct("Report"))
    order = device.upload(_cells_by_key(survey.lowest, survey.highest, top))
    return _binned_steps(survey, table.reshape(-1, cells).take(order, axis=1), order.size // 2)


@lru_cache(8)
def _cells_by_key(lowest: int, highest: int, top: int) -> np.ndarray:
    """The cells of `OwnKey` in rules.cuh: the negatives' by ascending key, then the positives'."""
    keys = np.arange(lowest, highest + 1)
    cells = 2 * ((top - np.abs(keys)) % _MAGNITUDES << (lowest < 0) | (keys < 0))
    return np.concatenate([cells, cells + 1])


def _by_positives(survey: Survey) -> RunningSums:
    """Sorts only the positives, and counts every score into their gaps and ties."""
    device, group = survey.device, survey.group
    stack, capacity = group.stack, 2 * max(1, survey.most_positives)
    thresholds = device.cupy.empty((group.rankings, capacity), np.int64)
    padding = (np.arange(group.rankings)[:, None] << 32) + survey.highest
    device.cupy.copyto(thresholds, device.upload(padding))
    used = device.zeros(group.rankings, dtype=np.uint32)
    inputs, job = _sorting(survey, group, thresholds, tags=address(used), capacity=capacity)
    if stack.rules.task == MULTICLASS:
        job.cells = stack.models * stack.samples
    device.launch_threads("sorting.cu", "gather_positives", job.cells, inputs, job)
    thresholds.reshape(-1).sort()

    cells = 2 * (capacity + 1)
    table = device.zeros(survey.limbs, stack.models, group.columns * cells)
    task = TableJob.filling(
        GRID, table, thresholds.reshape(stack.models, -1, capacity), column_cells=cells
    )
    survey.count(task, stack, struct("Report"))
    return _binned_steps(survey, table, capacity + 1)


def _by_packed_sort(survey: Survey, group: Group, word_bits: int) -> RunningSums:
    """One flat sort of words, which is a radix sort, for all the rankings of a part."""
    device, word, length = survey.device, WORDS[word_bits], group.length
    words = device.cupy.empty(group.rankings * length, f"uint{word_bits}")
    inputs, job = _sorting(survey, group, words, key_bits=survey.key_bits)
    device.launch_threads("sorting.cu", f"pack_cells<{word}>", job.cells, inputs, job)
    words.sort()
    # Two bits a score, where a table of 64-bit sums would move more bytes than the sort.
    both = device.cupy.empty((2, -(-job.cells // 32)), np.int64)
    table, masks = both[0], both[1]  # one allocation, so the table keeps the masks alive
    job.table, job.masks = address(table), address(masks)
    device.launch_threads("sorting.cu", f"tabulate_packed<{word}>", job.cells, job)
    sizes = {"rankings": group.sliced_rankings, "slices": group.stack.slices}
    sizes |= {"length": length, "spacing": length, "limbs": 1}
    starts = _starts(device, group, words, survey.key_bits)
    return RunningSums(device, table, words, starts, masks=address(masks), key_shift=1, **sizes)


def _by_argsort(survey: Survey, mark_points: bool) -> RunningSums:
    """For weights, wide keys and curves: a stable sort by key, and then by ranking."""
    device, group = survey.device, survey.group
    cells, word_bits = group.rankings * group.length, 32 if survey.key_bits <= 32 else 64
    word = WORDS[word_bits]
    keys = device.cupy.empty(cells, f"uint{word_bits}")
    shared_zero = survey.key_bits > 64
    tags = device.cupy.empty(cells, np.uint32) if group.sliced_rankings > 1 or shared_zero else None
    inputs, job = _sorting(survey, group, keys, tags=address(tags), mark_points=mark_points)
    device.launch_threads("sorting.cu", f"list_cells<{word}>", cells, inputs, job)
    order = keys.argsort()
    if tags is not None:
        order = order.take(tags.take(order).argsort())
    keys, starts, job.tags = keys.take(order), None, 0
    if tags is not None and group.stack.slices > 1:
        tags = tags.take(order)
        starts, job.tags = _starts(device, group, tags, 0), address(tags)
    table = device.zeros(2 * survey.limbs + mark_points, cells)
    job.keys, job.order, job.table = address(keys), address(order), address(table)
    device.launch_threads("sorting.cu", f"tabulate_listed<{word}>", cells, inputs, job)
    sizes = {"length": group.length, "spacing": group.length, "limb_stride": 2 * cells}
    return _steps(survey, table, keys, starts, positives=cells, **sizes)
