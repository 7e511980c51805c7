"""Rankings in groups that fit the device, and what is known of each before it is ranked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.layout import class_table, column_count, describe
from gpueval.backends.gpu.plan import DECISIONS, TableJob, plan_count, plan_weights
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.tables import STATUS_WORDS, lowest_positions, status_report
from gpueval.backends.gpu.transfer import launchable_parts, resident
from gpueval.inputs.stack import MULTILABEL, Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.keys import is_float, key_values, threshold_keys, valid_keys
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
        if most >= self.rankings:
            return [self]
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


class Coding(NamedTuple):
    """How keys are sorted: counted from 1, which leaves 0 for absent cells.

    Keys that already fill 64 bits have no room for that, and share 0 with those cells.
    """

    lowest: int
    highest: int
    gap: int = 0  # above 0 for keys that went through `squeeze` in packing.cu

    @property
    def bits(self) -> int:
        return (self.highest - self.lowest + 1).bit_length()

    @property
    def mask(self) -> int:
        return (1 << min(self.bits, 64)) - 1

    @property
    def key_of_one(self) -> int:
        return self.lowest + (self.bits > 64)

    def starts_at_minus_infinity(self, dtype: np.dtype) -> bool:
        return is_float(dtype) and self.lowest < 0

    @cache  # noqa: B019, since there are only a few
    def squeezed(self, dtype: np.dtype) -> "Coding":
        """One bit narrower, if the scores are wide floats of either sign.

        For float32 it holds the infinities, and all else below 2^32 in size but negative scores
        nearer to 0 than 2^-65. For float64 those limits are 2^64 and 2^-897.
        """
        if not self.starts_at_minus_infinity(dtype) or dtype.itemsize < 4:
            return self
        top = int(threshold_keys(2.0**self.bits, dtype)[0])
        gap = 2 * top + 2 - (1 << self.bits - 1)
        return Coding(gap - top, top, gap)

    def scores(self, codes: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The float64 scores of sorted keys."""
        keys = codes - 1 + self.key_of_one  # wraps around, as it did on the way in
        if not self.gap:
            return key_values(keys, dtype)
        values = key_values(np.where(keys < 0, keys - self.gap, keys), dtype)
        infinite = (keys == self.lowest) | (keys == self.highest)
        return np.where(infinite, np.copysign(np.inf, values), values)


class Loaded:
    """A group on the device, whose values have not been looked at."""

    limbs = 1
    tops: Any = None
    low: np.ndarray | None = None  # under float weights, for each sliced ranking

    def __init__(self, device: Device, group: Group, row_major: bool = False) -> None:
        stack = resident(device, group.stack, row_major)
        self.device, self._row_major = device, row_major
        self.group = Group(stack, group.pooled, group.first_class)
        self.coding = Coding(*valid_keys(stack.pred.dtype, stack.rules.probabilities))
        table = class_table(stack.rules)
        self._values = None if table is None else device.upload(table)

    @classmethod
    def whole(cls, device: Device, stack: Stack, row_major: bool = False) -> "Loaded":
        return cls(device, Group(stack, pooled=False), row_major)

    def inputs(self, part: Stack | None = None) -> Any:
        """The `Inputs` of the group, or of some of its samples."""
        stack, first_class = part or self.group.stack, self.group.first_class
        return describe(stack, self._values, self.tops, first_class, False, self._row_major)

    def search_weights(self, inputs: Any, first_bad: int) -> Any:
        """Queues the search for each table's top limb. A bad weight is reported at `first_bad`."""
        stack = self.group.stack
        tops = self.device.zeros(stack.models, 1, stack.slices, dtype=np.int32)
        search = struct("Search", tops=address(tops), found=first_bad)
        plan_weights(self.device, inputs, stack.truth.shape[0], search)()
        return tops

    def scale_weights(self, tops: Any, each_model: int) -> None:
        """Takes that search's result for float weights. A model has so many rankings."""
        self.limbs, self.tops = FLOAT_LIMBS, tops
        self.low = lowest_positions(tops.get()).repeat(each_model, 1).ravel()


class Survey(Loaded):
    """One pass over a group that checks its values, and learns what picks the way to rank it."""

    def __init__(self, device: Device, group: Group) -> None:
        super().__init__(device, group)
        group, stack = self.group, self.group.stack

        # With the key -1 for a threshold, a score counts as predicted positive unless negative.
        status_words = STATUS_WORDS + stack.models
        words = device.zeros(status_words + stack.models * 4 * group.columns)
        counts = words[status_words:].reshape(1, stack.models, -1)
        task = TableJob.filling(DECISIONS, counts, device.upload([[[-1]]]), column_cells=4)
        self.count(task, replace(stack, weight=None, slicing=None), status_report(address(words)))
        tops = None
        if stack.weight is not None:
            tops = self.search_weights(describe(stack), first_bad=address(words) + 8)
        fetched = words.get()
        if fetched[1]:
            raise BadValues

        found = fetched[status_words:].reshape(-1, 2, 2)
        self.most_positives = int(found[:, 1].sum(axis=1).max())
        if is_float(stack.pred.dtype) and not found[:, :, 0].any():
            self.coding = self.coding._replace(lowest=0)
        if tops is not None and stack.limbs == FLOAT_LIMBS:
            self.scale_weights(tops, group.rankings // stack.models)
        elif tops is not None:
            self.limbs = max(1, int(tops.get().max()) + LOWEST_TOP + 1)

    def count(self, task: TableJob, stack: Stack, report: Any) -> None:
        for part, _ in launchable_parts(self.device, stack):
            counting = struct("Counting", inputs=self.inputs(part), report=report)
            planned = plan_count(self.device, counting, stack.pred.dtype, [task])
            planned.prepared(self.device, counting)()


def map_groups(
    whole: Group, work: Callable[[Group, int], Result], cost: int = 1, fewest: int = 1
) -> list[Result]:
    """`work` of each group in turn, and of how many sliced rankings came before it.

    A score takes `cost` cells. A group that does not fit is halved, down to `fewest` rankings.
    """
    each = cost * max(whole.length, whole.stack.slices * fewest, 1)
    waiting = whole.split(max(fewest, tuning.GROUP_CELLS // each))[::-1]
    results, done = [], 0
    while waiting:
        group = waiting.pop()
        try:
            results.append(work(group, done))
            done += group.sliced_rankings
        except MemoryError:
            if group.rankings <= fewest:
                raise
            waiting += group.split(group.rankings // 2)[::-1]
    return results


def sorted_order(keys: Any, tags: Any) -> Any:
    """By tag, if there are any, and then by key. CuPy's flat argsort is a stable radix sort."""
    order = keys.argsort()
    return order if tags is None else order.take(tags.take(order).argsort())
