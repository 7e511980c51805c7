"""Exact areas and curves. Every route ends in a table of steps, by ascending score.

Slices are ranked together, by a sort that has the slice in front of the score.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import fields
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.groups import Group, Loaded, Result, Survey, map_groups, sorted_order
from gpueval.backends.gpu.layout import samples_are_closer
from gpueval.backends.gpu.packing import by_packed_sort
from gpueval.backends.gpu.plan import GRID, KEYS, TableJob
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import WORDS, RunningSums, slice_starts
from gpueval.backends.protocol import Curves
from gpueval.formulas.counts import Cells
from gpueval.formulas.points import ListedPoints
from gpueval.formulas.readings import Choice, Read, Reading, read_curves
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.keys import is_float, threshold_keys
from gpueval.numerics.limbs import FLOAT_LIMBS, from_limbs

_MAGNITUDES = 1 << 15  # of a 16-bit float


def exact_areas(device: Device, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
    whole = Group(stack, pooled)
    shape = (stack.models * stack.slices, 1 if pooled else whole.columns)
    if whole.rankings * whole.length == 0:
        sums = np.zeros((2, *shape, 2), np.int64)
        return AreaSums(np.zeros(shape), np.zeros(shape), sums[0], sums[1])
    parts = _in_groups(whole, lambda group, _: _for_areas(device, group).areas(kinds))
    found = AreaSums.concatenate(parts)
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

    def curves(group: Group, _: int) -> Curves:
        survey = Survey(device, group)
        lengths, table = _by_argsort(survey, mark_points=True).points()
        firsts = np.cumsum(lengths) - lengths
        table[0, firsts] = 1
        thresholds = survey.coding.scores(table[0], stack.pred.dtype)
        thresholds[firsts] = -np.inf
        low = None if survey.low is None else survey.low.repeat(lengths)
        above = np.split(table[1:], 2)
        tp, fp = (from_limbs(limbs, low) for limbs in above)
        fn = tn = np.empty(0)
        if low is not None:
            fn, tn = (from_limbs(x[:, firsts].repeat(lengths, axis=1) - x, low) for x in above)
        return Curves(lengths, thresholds, tp, fp, fn, tn)

    found = Curves.concatenate(_in_groups(whole, curves))
    return found if (order := _slices_first(whole)) is None else found.take(order)


def exact_readings(device: Device, stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
    whole = Group(stack, pooled)
    shape = (stack.models, 1 if pooled else whole.columns, stack.slices)
    if whole.rankings * whole.length == 0:
        count = math.prod(shape)
        no_rows = Cells._make(np.zeros((4, count), np.int64))
        empty = ListedPoints(np.ones(count, np.int64), np.zeros((count, 2), bool), no_rows)
        return read_curves(empty, readings).by_slice(*shape)
    parts = _in_groups(whole, lambda group, _: _by_sort(device, group).read(readings))
    return Read.concatenate(parts).by_slice(*shape)


def best_points(device: Device, stack: Stack, choice: Choice) -> np.ndarray:
    whole = Group(stack, pooled=False)
    if whole.rankings * whole.length == 0:
        return np.full((whole.sliced_rankings, 3), -np.inf)
    if (order := _slices_first(whole)) is not None:
        choice = choice.with_bounds(itemgetter(order.argsort()))

    def best(group: Group, done: int) -> np.ndarray:
        curves = slice(done, done + group.sliced_rankings)
        return _by_sort(device, group).best_points(choice.with_bounds(itemgetter(curves)))

    found = np.concatenate(_in_groups(whole, best))
    return found if order is None else found[order]


def _in_groups(whole: Group, work: Callable[[Group, int], Result]) -> list[Result]:
    return map_groups(whole, work, cost=1 if whole.stack.weight is None else FLOAT_LIMBS)


def _slices_first(whole: Group) -> np.ndarray | None:
    """The order that puts each model's slices before its columns; None if nothing moves."""
    shape = (whole.stack.models, whole.rankings // whole.stack.models, whole.stack.slices)
    if 1 in shape[1:]:
        return None
    return np.arange(whole.sliced_rankings).reshape(shape).swapaxes(1, 2).ravel()


def _for_areas(device: Device, group: Group) -> RunningSums:
    """Areas need no step for each score, so they can often be counted with no full sort."""
    stack, dtype = group.stack, group.stack.pred.dtype
    # Counting takes thousands of cells for each ranking, which slices cannot afford.
    may_count = is_float(dtype) and dtype.itemsize <= 4 and stack.slicing is None
    if may_count and dtype.itemsize == 2 and group.length >= tuning.OWN_KEY_SAMPLES:
        return _by_own_key(Survey(device, group))
    if may_count and not group.pooled and stack.rules.columns >= tuning.RARE_SHARE:
        survey = Survey(device, group)
        if survey.most_positives <= min(tuning.RARE_POSITIVES, group.length // tuning.RARE_SHARE):
            return _by_positives(survey)
        group = survey.group
    return _by_sort(device, group)


def _by_sort(device: Device, group: Group) -> RunningSums:
    """A step for every score, with its key."""
    if group.stack.weight is None:
        loaded = Loaded(device, group)
        if (steps := by_packed_sort(loaded)) is not None:
            return steps
        group = loaded.group
    return _by_argsort(Survey(device, group), mark_points=False)


def _sorting(survey: Survey, keys: Any, **given: int) -> tuple[Any, Any]:
    inputs, group = survey.inputs(), survey.group
    job = struct("Sorting", keys=address(keys), lowest=survey.coding.key_of_one, **given)
    job.cells, job.length, job.pooled = group.rankings * group.length, group.length, group.pooled
    job.samples_adjacent, job.limbs = samples_are_closer(inputs), survey.limbs
    return inputs, job


def _binned_steps(survey: Survey, table: Any, bins: int) -> RunningSums:
    sizes = {"length": bins, "spacing": 2 * bins, "limb_stride": 2 * bins * survey.group.rankings}
    return RunningSums(survey, table, survey.coding, {}, positives=bins, **sizes)


def _by_own_key(survey: Survey) -> RunningSums:
    """16-bit floats need no sort: each key has a cell."""
    device, group = survey.device, survey.group
    stack, signed = group.stack, int(survey.coding.lowest < 0)
    # Where scores are likeliest to stop: logits or probabilities.
    top = int(threshold_keys(16.0 if signed else 1.0, stack.pred.dtype)[0])
    cells = 2 * _MAGNITUDES << signed
    table = device.zeros(survey.limbs, stack.models, group.rankings // stack.models * cells)
    task = TableJob.filling(
        KEYS, table, column_cells=0 if group.pooled else cells, top_key=top, sign_bits=signed
    )
    survey.count(task, stack, struct("Report"))
    order = device.upload(_cells_by_key(survey.coding.lowest, survey.coding.highest, top))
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
    padding = (np.arange(group.rankings)[:, None] << 32) + survey.coding.highest
    device.cupy.copyto(thresholds, device.upload(padding))
    used = device.zeros(group.rankings, dtype=np.uint32)
    inputs, job = _sorting(survey, thresholds, tags=address(used), capacity=capacity)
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


def _by_argsort(survey: Survey, mark_points: bool) -> RunningSums:
    """For weights, wide keys and curves: a stable sort by key, and then by ranking."""
    device, group, coding = survey.device, survey.group, survey.coding
    cells, size = group.rankings * group.length, 4 if coding.bits <= 32 else 8
    keys, shared_zero = device.cupy.empty(cells, f"u{size}"), coding.bits > 64
    tags = device.cupy.empty(cells, np.uint32) if group.sliced_rankings > 1 or shared_zero else None
    inputs, job = _sorting(survey, keys, tags=address(tags), mark_points=mark_points)
    device.launch_threads("sorting.cu", f"list_cells<{WORDS[size]}>", cells, inputs, job)
    order = sorted_order(keys, tags)
    if tags is not None:
        tags = tags.take(order) if group.stack.slices > 1 or shared_zero else None
    keys, table = keys.take(order), device.zeros(2 * survey.limbs + mark_points, cells)
    job.keys, job.tags, job.order, job.table = map(address, (keys, tags, order, table))
    device.launch_threads("sorting.cu", f"tabulate_listed<{WORDS[size]}>", cells, inputs, job)
    arrays = {"keys": keys, "tags": tags, "starts": slice_starts(survey, tags, 0)}
    sizes = {"length": group.length, "spacing": group.length, "limb_stride": 2 * cells}
    return RunningSums(survey, table, coding, arrays, positives=cells, **sizes)
