"""Scores ranked once on the device, as the entries that every resample walks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory
from gpueval.backends.gpu.groups import Group, Loaded, map_groups, sorted_order
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.protocol import PAIRS, POOLED
from gpueval.formulas.readings import Reading
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import is_float, threshold_keys, valid_keys
from gpueval.numerics.limbs import FLOAT_LIMBS


@dataclass(frozen=True)
class Entries:
    """Some rankings on a device."""

    memory: Memory
    fields: dict[str, int]  # those of the struct `Walking` that are the same in every batch
    limbs: int
    lows: np.ndarray | None  # (rankings,): under float weights, each one's position of limb 0
    readings: Sequence[Reading]  # wanted in place of the areas, if there are any


def fits(stack: Stack, mode: str) -> bool:
    """A model's pairs of classes are sorted all at once, which takes two cells for each score."""
    return mode != PAIRS or 0 < 2 * stack.samples * stack.rules.classes <= tuning.PAIRED_CELLS


def rank_entries(
    device: Device,
    stack: Stack,
    mode: str,
    units: Any,
    grid: np.ndarray | None,
    readings: Sequence[Reading],
    then: Callable[[Entries], Any] = lambda entries: entries,
) -> list:
    """`Backend.rankings`, inside a queue. `then` can use each group up before the next is made."""
    whole, pairs = Group(stack, mode == POOLED), mode == PAIRS
    units = device.upload(units, np.int32) if isinstance(units, np.ndarray) else units
    keys = None if grid is None else device.upload(threshold_keys(grid, stack.pred.dtype))

    def rank(group: Group, _: int) -> Any:
        return then(_ranked(device, group, pairs, units, keys, readings))

    return map_groups(whole, rank, cost=1 + pairs, fewest=whole.columns if pairs else 1)


def _ranked(
    device: Device, group: Group, pairs: bool, units: Any, grid: Any, readings: Sequence[Reading]
) -> Entries:
    cupy, memory, stack = device.cupy, Memory(device), group.stack
    loaded = Loaded(device, group, row_major=True)  # units go by that order
    cells = group.rankings * group.length * (1 + pairs)
    rankings = group.sliced_rankings * (group.columns if pairs else 1)
    if stack.limbs == FLOAT_LIMBS:
        unread = device.zeros(1)  # the weights have been checked
        tops = memory.keep(loaded.search_weights(loaded.inputs(), first_bad=address(unread)))
        loaded.scale_weights(tops, rankings // (stack.models * stack.slices))
    inputs = loaded.inputs()

    dtype = stack.pred.dtype
    lowest, highest = valid_keys(dtype, probabilities=False) if grid is None else (0, grid.size)
    words = cupy.empty(cells, np.uint64)
    tags = cupy.empty(cells, np.uint32) if highest - lowest >> 32 else None
    job = struct("Listing", words=address(words), tags=address(tags), grid=address(grid))
    job.highest, job.floor = highest, (highest - lowest) * (grid is not None or is_float(dtype))
    job.cells, job.rankings, job.limbs = cells, rankings, stack.limbs
    job.units, job.pooled, job.pairs = address(units), group.pooled, pairs
    device.launch_threads("entries.cu", "list_scores", cells, inputs, job)

    order = sorted_order(words, tags)
    job.order, job.entries = address(order), address(memory.keep(cupy.empty(cells, np.uint64)))
    job.starts = address(memory.keep(cupy.empty(3 * rankings + 1, np.int32)))
    job.barred = job.starts + 4 * (rankings + 1)
    if stack.weight is not None:
        job.digits = address(memory.keep(device.zeros(stack.limbs, cells, dtype=np.uint32)))
    device.launch_threads("entries.cu", "write_entries", max(cells, rankings), inputs, job)
    kept = ("entries", "digits", "starts", "barred", "cells", "rankings")
    fields = {name: getattr(job, name) for name in kept}
    fields |= {"tops": inputs.tops, "slices": stack.slices}
    fields["rankings_per_model"] = rankings // stack.models
    return Entries(memory, fields, stack.limbs, loaded.low, readings)
