"""Exact areas and curves. Every route ends in a table of steps, by ascending score."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.groups import Group, Survey, map_groups
from gpueval.backends.gpu.layout import samples_are_closer
from gpueval.backends.gpu.plan import GRID, KEYS, Task
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import Steps
from gpueval.backends.protocol import Curves
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.keys import is_float, key_values, threshold_keys
from gpueval.numerics.limbs import from_limbs

WORDS = {32: "unsigned", 64: "u64"}
_MAGNITUDES = 1 << 15  # of a 16-bit float


def exact_areas(device: Device, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
    whole = Group(stack, pooled)
    shape = (stack.models, 1 if pooled else whole.columns)
    if whole.rankings * whole.length == 0:
        sums = np.zeros((2, *shape, 2), np.int64)
        return AreaSums(np.zeros(shape), np.zeros(shape), sums[0], sums[1])

    def areas(survey: Survey) -> list[AreaSums]:
        queued = [make().areas(kinds, survey.low) for make in _routes(survey)]
        return [fetch() for fetch in queued]

    return AreaSums.concatenate(map_groups(device, whole, areas)).reshape(shape)


def exact_curves(device: Device, stack: Stack) -> Curves:
    whole = Group(stack, pooled=False)
    if whole.rankings * whole.length == 0:
        floats = stack.weight is not None and is_float(stack.weight.dtype)
        tp, fp = np.zeros((2, whole.rankings), np.float64 if floats else np.int64)
        fn, tn = np.zeros((2, whole.rankings * floats))
        lengths = np.ones(whole.rankings, np.int64)
        return Curves(lengths, np.full(whole.rankings, -np.inf), tp, fp, fn, tn)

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

    return Curves.concatenate(map_groups(device, whole, curves))


def _routes(survey: Survey) -> list[Callable[[], Steps]]:
    """The cheapest way to the group's steps: a function for each part, to run one at a time."""
    group, dtype = survey.group, survey.group.stack.pred.dtype
    narrow_float = is_float(dtype) and dtype.itemsize <= 4
    rare = min(tuning.RARE_POSITIVES, group.length // tuning.RARE_SHARE)
    if narrow_float and dtype.itemsize == 2 and group.length >= tuning.OWN_KEY_SAMPLES:
        return [partial(_by_own_key, survey)]
    if narrow_float and not group.pooled and survey.most_positives <= rare:
        return [partial(_by_positives, survey)]
    if packing := _packing(survey):
        word_bits, most = packing
        return [partial(_by_packed_sort, survey, part, word_bits) for part in group.split(most)]
    return [partial(_by_argsort, survey, mark_points=False)]


def _packing(survey: Survey) -> tuple[int, int] | None:
    """The narrowest word for ranking, key and truth, and how many rankings it has room for."""
    group = survey.group
    for word_bits in WORDS if group.stack.weight is None else ():
        spare = word_bits - survey.key_bits - 1
        if spare >= 0 and (
            group.rankings <= 1 << spare or group.length << spare >= tuning.LARGE_SORT
        ):
            return word_bits, min(group.rankings, 1 << spare)
    return None


def _sorting(survey: Survey, group: Group, keys: Any, **fields: int) -> tuple[Any, Any]:
    inputs = survey.inputs(group)
    job = struct("Sorting", keys=address(keys), lowest=survey.key_of_one, **fields)
    job.cells, job.length = group.rankings * group.length, group.length
    job.pooled, job.samples_adjacent, job.limbs = (
        group.pooled,
        samples_are_closer(inputs),
        survey.limbs,
    )
    return inputs, job


def _steps(survey: Survey, table: Any, keys: Any = None, **fields: int) -> Steps:
    """Steps from a table with a plane of negatives and one of positives for each limb."""
    group = survey.group
    fields |= {"level": 0, "limbs": survey.limbs, "tops": address(survey.tops)}
    fields |= {"rankings": group.rankings, "rankings_per_top": group.rankings // group.stack.models}
    return Steps(survey.device, table, keys, **fields)


def _binned_steps(survey: Survey, table: Any, bins: int) -> Steps:
    size = 2 * bins * survey.group.rankings
    return _steps(survey, table, positives=bins, length=bins, spacing=2 * bins, limb_stride=size)


def _by_own_key(survey: Survey) -> Steps:
    """16-bit floats need no sort: each key has a cell."""
    device, group = survey.device, survey.group
    stack, signed = group.stack, int(survey.lowest < 0)
    # Where scores are likeliest to stop: logits or probabilities.
    top = int(threshold_keys(16.0 if signed else 1.0, stack.pred.dtype)[0])
    cells = 2 * _MAGNITUDES << signed
    table = device.zeros(survey.limbs, stack.models, group.rankings // stack.models * cells)
    task = Task.filling(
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


def _by_positives(survey: Survey) -> Steps:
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
    task = Task.filling(
        GRID, table, thresholds.reshape(stack.models, -1, capacity), column_cells=cells
    )
    survey.count(task, stack, struct("Report"))
    return _binned_steps(survey, table, capacity + 1)


def _by_packed_sort(survey: Survey, group: Group, word_bits: int) -> Steps:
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
    sizes = {"rankings": group.rankings, "length": length, "spacing": length, "limbs": 1}
    return Steps(device, table, words, masks=address(masks), key_shift=1, **sizes)


def _by_argsort(survey: Survey, mark_points: bool) -> Steps:
    """For weights, wide keys and curves: a stable sort by key, and then by ranking."""
    device, group = survey.device, survey.group
    cells, word_bits = group.rankings * group.length, 32 if survey.key_bits <= 32 else 64
    word = WORDS[word_bits]
    keys = device.cupy.empty(cells, f"uint{word_bits}")
    shared_zero = survey.key_bits > 64
    tags = device.cupy.empty(cells, np.uint32) if group.rankings > 1 or shared_zero else None
    inputs, job = _sorting(survey, group, keys, tags=address(tags), mark_points=mark_points)
    device.launch_threads("sorting.cu", f"list_cells<{word}>", cells, inputs, job)
    order = keys.argsort()
    if tags is not None:
        order = order.take(tags.take(order).argsort())
    keys = keys.take(order)
    table = device.zeros(2 * survey.limbs + mark_points, cells)
    job.keys, job.order, job.table = address(keys), address(order), address(table)
    device.launch_threads("sorting.cu", f"tabulate_listed<{word}>", cells, inputs, job)
    sizes = {"length": group.length, "spacing": group.length, "limb_stride": 2 * cells}
    return _steps(survey, table, keys, positives=cells, **sizes)
