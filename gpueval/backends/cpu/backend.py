"""The backend protocol, on the pieces beside this file."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np

from gpueval.backends.counters import CounterTally, count_each
from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.agreement import right_together
from gpueval.backends.cpu.areas import exact_areas
from gpueval.backends.cpu.backlog import Backlog
from gpueval.backends.cpu.counter import CpuCounter
from gpueval.backends.cpu.curves import Walk, best_points, exact_curves, exact_readings, short_curve
from gpueval.backends.cpu.kinds import find_kinds
from gpueval.backends.cpu.ledger import Step, take_steps
from gpueval.backends.cpu.outcomes import find_outcomes
from gpueval.backends.cpu.placements import placement_sums
from gpueval.backends.cpu.rankings import one_vs_one_areas, rank_into_steps
from gpueval.backends.cpu.resampler import CpuResampler
from gpueval.backends.cpu.rows import map_rows, map_stacks, whole_truth
from gpueval.backends.cpu.sliced import (
    areas_by_slice,
    best_by_slice,
    curves_by_slice,
    read_by_slice,
)
from gpueval.backends.encoded import Incidence, Outcomes, outcomes_by_truth
from gpueval.backends.incidence import as_incidence
from gpueval.backends.protocol import Counted, Curves, Job, Result, Tally
from gpueval.formulas.counts import Cells
from gpueval.formulas.operating_points import best_listed
from gpueval.formulas.points import ListedPoints
from gpueval.formulas.readings import Choice, Read, Reading, read_curves
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack, sample_blocks
from gpueval.inputs.values import BadValues, ignored
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import storage_dtype
from gpueval.statistics.wanted import Wanted
from gpueval.threads import run_all, thread_count

_ENTRIES_AT_ONCE = 1 << 17  # of an incidence, so that the temporaries stay in cache


class CpuBackend:
    name = "numpy"
    device: int | None = None
    counter = CpuCounter
    resampler = CpuResampler
    placement_sums = staticmethod(placement_sums)
    right_together = staticmethod(right_together)
    truth = staticmethod(whole_truth)
    kinds = staticmethod(find_kinds)
    rankings = staticmethod(rank_into_steps)
    one_vs_one = staticmethod(one_vs_one_areas)

    def count(self, jobs: Sequence[Job]) -> Callable[[], Counted]:
        stack, wanted = jobs[0]
        counter: Callable[..., CpuCounter] = CpuCounter
        if stack.slicing is not None:
            counter = partial(CpuCounter, slices=stack.slices, samples=stack.samples)
        if len(jobs) > 1 and _alike(jobs):
            with suppress(BadValues):  # counted apart, the models will show whose it is
                joint = counter(wanted, stack.rules, len(jobs))
                joint.add(stack, [other.pred for other, _ in jobs[1:]])
                return joint.finish
        return count_each(counter, jobs)

    def tally(self, jobs: Sequence[Job]) -> Tally:
        return CounterTally(Backlog, _add_together, jobs)

    def each(self, work: Callable[[Stack], Result], stacks: list[Stack]) -> list[Result]:
        return map_stacks(work, stacks) if len(stacks) > 1 else [work(stacks[0])]

    def highest_label(self, stack: Stack, with_pred: bool) -> int:
        def highest(block: tuple[slice, ...]) -> int:
            truth = stack.truth.numbers((slice(None), *block))
            skipped = ignored(truth, stack.rules)
            arrays = [truth, stack.pred.numbers((slice(None), *block))] if with_pred else [truth]
            return max(_highest_label(labels, skipped) for labels in arrays)

        models = stack.models if with_pred else stack.truth.shape[0]
        blocks = sample_blocks(stack.sample_shape, max(1, 2 * chunks.CHUNK_VALUES // models))
        return max(run_all(highest, blocks))

    def check(self, stack: Stack) -> None:
        truth, pred = stack.truth, stack.pred
        few = pred.place == "host" and pred.data.size <= chunks.CHUNK_VALUES
        if few and stack.weight is None and chunks.plainly_valid(truth, pred, stack.rules):
            return
        rows = max(1, 4 * chunks.CHUNK_VALUES // (stack.models * stack.rules.columns))
        stack = chunks.in_memory_order(stack)
        blocks = sample_blocks(stack.sample_shape, rows)
        for _, part in stack.by_truth():
            run_all(partial(chunks.check_block, part), blocks)

    def areas(self, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
        stack = chunks.in_memory_order(stack)
        if stack.slicing is not None:
            return areas_by_slice(stack, kinds, pooled)
        sums = map_rows(partial(exact_areas, kinds=kinds), stack, pooled)
        return AreaSums.concatenate(sums).reshape((stack.models, -1))

    def curves(self, stack: Stack) -> Curves:
        stack, dtype = chunks.in_memory_order(stack), stack.pred.dtype
        if stack.slicing is not None:
            return curves_by_slice(stack)
        return Curves.concatenate(map_rows(lambda rows: exact_curves(Walk(rows), dtype), stack))

    def read(self, stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
        if curve := short_curve(stack, checked=False):
            barred = np.array([[curve[0][1] == -np.inf, False]])
            points = ListedPoints(np.array([len(curve[0])]), barred, Cells(*curve[1:]))
            return read_curves(points, readings)
        stack, dtype = chunks.in_memory_order(stack), stack.pred.dtype
        if stack.slicing is not None:
            return read_by_slice(stack, readings, pooled)
        parts = map_rows(lambda rows: exact_readings(Walk(rows), dtype, readings), stack, pooled)
        return Read.concatenate(parts).reshape((stack.models, -1))

    def best_points(self, stack: Stack, choice: Choice) -> np.ndarray:
        if curve := short_curve(stack, checked=True):
            return best_listed(choice, np.array([len(curve[0])]), curve)
        if choice.by_curve:  # a group of rows does not know which of the curves it holds
            return self.curves(stack).best_points(choice)
        stack, dtype = chunks.in_memory_order(stack), stack.pred.dtype
        if stack.slicing is not None:
            return best_by_slice(stack, choice)
        parts = map_rows(lambda rows: best_points(Walk(rows), dtype, choice), stack)
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def listing(self, arrays: Iterable[Array]) -> AbstractContextManager:
        return nullcontext()

    def numbers(self, numbers: Array) -> np.ndarray:
        return numbers.stored().astype(np.int32, "C", copy=False).reshape(-1)

    def as_array(self, values: np.ndarray) -> Array:
        return Array(values, values.dtype)

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        return outcomes_by_truth(find_outcomes, stack, wanted, self)

    def incidence(
        self, outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
    ) -> Incidence:
        return as_incidence(outcomes, name, units, unit_count, _ENTRIES_AT_ONCE, thread_count())

    def refuse_capture(self, arrays: Sequence[Array], why: str) -> None:
        pass

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        return Array(np.empty(shape, storage_dtype(dtype)), dtype)

    def copy(self, source: Array, target: Array) -> None:
        shaped = target.data.reshape(source.shape, copy=False)
        if shaped.size <= chunks.CHUNK_VALUES:
            shaped[...] = source.stored()
            return

        def copy_block(block: tuple[slice, ...]) -> None:
            shaped[block] = source.stored(block)

        run_all(copy_block, sample_blocks(source.shape, 4 * chunks.CHUNK_VALUES))


def _add_together(counters: Sequence[Backlog], stacks: Sequence[Stack], commit: Step) -> None:
    steps = counters[0].steps(stacks[0])
    if len(counters) > 1:  # a small update would feel even an empty loop
        for counter, stack in zip(counters[1:], stacks[1:], strict=True):
            steps += counter.steps(stack)
    steps.append(commit)
    take_steps(steps)


def _alike(jobs: Sequence[Job]) -> bool:
    """Whether the jobs are single models that differ only in their predicted values."""
    first, wanted = jobs[0]
    return len(first.sample_shape) == 1 and all(
        other is wanted and stack.models == 1 and stack.is_like(first) for stack, other in jobs
    )


def _highest_label(labels: np.ndarray, skipped: np.ndarray | None) -> int:
    if labels.size == 0 or (skipped is not None and skipped.all()):
        return -1
    if labels.dtype.kind in "ib" or (labels.dtype.kind == "u" and labels.itemsize < 8):
        top = int(largest(labels if skipped is None else labels * ~skipped))
        if top > 0 or skipped is None:
            return max(top, -1)
    with np.errstate(invalid="ignore"):
        whole = labels.astype(np.int64)
    valid = (whole == labels) & (whole >= 0) & (True if skipped is None else ~skipped)
    return int(np.where(valid, whole, -1).max())
