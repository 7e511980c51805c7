"""Exact areas and curves by slice: one sort orders the scores by slice, and then by value."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.areas import sliced_areas
from gpueval.backends.cpu.curves import SlicedWalk, best_points, exact_curves, exact_readings
from gpueval.backends.cpu.rows import ScoreRows, map_rows
from gpueval.backends.cpu.sorting import Segments
from gpueval.backends.protocol import Curves, Result
from gpueval.formulas.readings import Choice, Read, Reading
from gpueval.inputs.stack import Stack
from gpueval.numerics.areas import AreaSums


def areas_by_slice(stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
    sums = AreaSums.concatenate(_map_segments(partial(sliced_areas, kinds=kinds), stack, pooled))
    columns = 1 if pooled else stack.rules.columns
    if columns > 1:
        order = _slices_before_columns(stack)
        sums = AreaSums(*(field[order] for field in vars(sums).values()))
    return sums.reshape((stack.models * stack.slices, columns))


def curves_by_slice(stack: Stack) -> Curves:
    def work(rows: ScoreRows, segments: Segments) -> Curves:
        return exact_curves(SlicedWalk(rows, segments), stack.pred.dtype)

    curves = Curves.concatenate(_map_segments(work, stack, pooled=False))
    return curves if stack.rules.columns == 1 else curves.take(_slices_before_columns(stack))


def best_by_slice(stack: Stack, choice: Choice) -> np.ndarray:
    def work(rows: ScoreRows, segments: Segments) -> np.ndarray:
        return best_points(SlicedWalk(rows, segments), stack.pred.dtype, choice)

    return np.concatenate(_map_segments(work, stack, pooled=False))[_slices_before_columns(stack)]


def read_by_slice(stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
    def work(rows: ScoreRows, segments: Segments) -> Read:
        return exact_readings(SlicedWalk(rows, segments), stack.pred.dtype, readings)

    found = Read.concatenate(_map_segments(work, stack, pooled))
    return found.by_slice(stack.models, 1 if pooled else stack.rules.columns, stack.slices)


def _map_segments(
    work: Callable[[ScoreRows, Segments], Result], stack: Stack, pooled: bool
) -> list[Result]:
    """`work` of each group of rows, joined into one row with a segment for each row and slice."""
    numbers, size = chunks.read_slices(stack, ()).reshape(-1), stack.slices

    def joined(lows: np.ndarray | None, rows: ScoreRows) -> Result:
        count = len(rows.keys)
        segments = numbers if rows.samples is None else numbers.take(rows.samples)
        if count > 1:
            segments = (size * np.arange(count)[:, None] + segments).reshape(-1)
            lows = None if lows is None else np.tile(lows, count)
            rows = rows._replace(
                keys=rows.keys.reshape(1, -1),
                positive=np.broadcast_to(rows.positive, rows.keys.shape).reshape(1, -1),
                weights=None if rows.weights is None else np.tile(rows.weights, count),
            )
        return work(rows, Segments(segments, count * size, lows))

    return [
        result
        for _, part in stack.by_truth()
        for result in map_rows(partial(joined, chunks.slice_lows(part)), part, pooled)
    ]


def _slices_before_columns(stack: Stack) -> np.ndarray:
    """The order that turns (models, columns, slices) into (models, slices, columns)."""
    shape = (stack.models, stack.rules.columns, stack.slices)
    return np.arange(np.prod(shape)).reshape(shape).swapaxes(1, 2).reshape(-1)
