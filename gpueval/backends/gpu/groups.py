"""Rankings in groups that fit the device, each checked and surveyed before it is ranked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, out_of_memory
from gpueval.backends.gpu.layout import class_table, column_count, describe
from gpueval.backends.gpu.plan import DECISIONS, TableJob, plan_count, plan_weights
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.tables import STATUS_WORDS, lowest_positions, status_report
from gpueval.backends.gpu.transfer import launchable_parts, resident
from gpueval.inputs.stack import MULTILABEL, Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.keys import is_float, valid_keys
from gpueval.numerics.limbs import FLOAT_LIMBS, LOWEST_TOP

Result = TypeVar("Result")


@dataclass(frozen=True)
class Group:
    """Some models of a stack, or some columns of one model."""

    stack: Stack
    pooled: bool
    first_class: int = 0

    @property
    def columns(self) -> int:
        return column_count(self.stack)

    @property
    def rankings(self) -> int:
        """Each of which is then cut into its slices."""
        return self.stack.models * (1 if self.pooled else self.columns)

    @property
    def sliced_rankings(self) -> int:
        """They are ordered by model, then column, then slice."""
        return self.rankings * self.stack.slices

    @property
    def length(self) -> int:
        """Of each ranking, with all its slices."""
        return self.stack.samples * (self.columns if self.pooled else 1)

    def split(self, most: int) -> list["Group"]:
        """In order, groups of at most so many rankings."""
        stack = self.stack
        step = most // (self.rankings // stack.models)
        starts = range(0, stack.models, max(1, step))
        groups = [replace(self, stack=stack.part(slice(i, i + max(1, step)))) for i in starts]
        if step:
            return groups
        return [g._columns(i, i + most) for g in groups for i in range(0, self.columns, most)]

    def _columns(self, start: int, stop: int) -> "Group":
        stack, index = self.stack, (..., slice(start, stop))
        truth = stack.truth[index] if stack.rules.task == MULTILABEL else stack.truth
        part = Stack(truth, stack.pred[index], stack.weight, stack.rules, stack.slicing)
        return Group(part, False, self.first_class + start)


class Survey:
    """One pass over a group that checks its values, and learns what picks the way to rank it."""

    def __init__(self, device: Device, group: Group) -> None:
        self.device = device
        self.group = group = replace(group, stack=resident(device, group.stack))
        stack, dtype = group.stack, group.stack.pred.dtype
        table = class_table(stack.rules)
        self._values = None if table is None else device.upload(table)
        self.tops: Any = None

        # With the key -1 for a threshold, a score counts as predicted positive unless negative.
        status = device.zeros(STATUS_WORDS + stack.models)
        counts = device.zeros(1, stack.models, 4 * group.columns)
        task = TableJob.filling(DECISIONS, counts, device.upload([[[-1]]]), column_cells=4)
        self.count(task, replace(stack, weight=None, slicing=None), status_report(address(status)))
        tops = None
        if stack.weight is not None:
            tops = device.zeros(stack.models, 1, stack.slices, dtype=np.int32)
            search = struct("Search", tops=address(tops), found=address(status) + 8)  # `first_bad`
            plan_weights(device, describe(stack), stack.truth.shape[0], search)()
        if status.get()[1]:
            raise BadValues

        found = counts.get().reshape(-1, 2, 2)
        self.most_positives = int(found[:, 1].sum(axis=1).max())
        self.lowest, self.highest = valid_keys(dtype, stack.rules.probabilities)
        if is_float(dtype) and not found[:, :, 0].any():
            self.lowest = 0
        # For a sort, keys are counted from 1, which leaves 0 for absent cells. Keys that already
        # fill 64 bits have no room for that, and share 0 with them.
        self.key_bits = (self.highest - self.lowest + 1).bit_length()
        self.key_of_one = self.lowest + (self.key_bits > 64)
        self.limbs = 1
        self.low: np.ndarray | None = None  # for each sliced ranking
        if tops is not None and stack.weight is not None and is_float(stack.weight.dtype):
            self.limbs, self.tops = FLOAT_LIMBS, tops
            self.low = (
                lowest_positions(tops.get()).repeat(group.rankings // stack.models, 1).ravel()
            )
        elif tops is not None:
            self.limbs = max(1, int(tops.get().max()) + LOWEST_TOP + 1)

    def inputs(self, group: Group | None = None) -> Any:
        """The `Inputs` of the group or, if it has no weights, of a part of it."""
        group = group or self.group
        return describe(group.stack, self._values, self.tops, group.first_class, by_case=False)

    def count(self, task: TableJob, stack: Stack, report: Any) -> None:
        for part, _ in launchable_parts(self.device, stack):
            inputs = self.inputs(replace(self.group, stack=part))
            counting = struct("Counting", inputs=inputs, report=report)
            planned = plan_count(self.device, counting, stack.pred.dtype, [task])
            planned.prepared(self.device, counting)()


def map_groups(
    device: Device, whole: Group, work: Callable[[Survey], list[Result]]
) -> list[Result]:
    """The results for each group in turn. One that does not fit is halved."""
    cells = tuning.GROUP_CELLS // (1 if whole.stack.weight is None else FLOAT_LIMBS)
    waiting = whole.split(max(1, cells // max(whole.length, whole.stack.slices)))[::-1]
    results = []
    while waiting:
        group = waiting.pop()
        try:
            results += work(Survey(device, group))
        except MemoryError as error:
            if group.rankings == 1:
                what = f"an exact ranking of {group.length:,} scores"
                raise out_of_memory(device, what, "Pass thresholds= for a grid") from error
            waiting += group.split(group.rankings // 2)[::-1]
    return results
