"""Scores ranked once into steps: the form in which a backend takes areas of many resamples."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gpueval import limits
from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.bins import GridLookup
from gpueval.backends.cpu.outcomes import at_one_scale, slice_numbers
from gpueval.backends.cpu.resampled_areas import Rankings
from gpueval.backends.cpu.resampler import CpuResampler
from gpueval.backends.cpu.rows import ScoreRows, map_rows, whole_truth
from gpueval.backends.cpu.sorting import low_bit, sort_with_entries, tie_ends
from gpueval.backends.cpu.tracing import at_corners, barred_ends, plan_tracing
from gpueval.backends.encoded import Incidence
from gpueval.backends.protocol import PAIRS, POOLED, Result
from gpueval.formulas.readings import Reading
from gpueval.inputs.stack import Stack
from gpueval.numerics.areas import ROC
from gpueval.numerics.limbs import stacked_digits

_LONG_ROW = 2048  # from here on a row is worth a call of its own, which is quicker for each step
# What makes a step: each distinct score; each that some positive has; or, as ROC allows, each run
# of those with no negative among them.
SCORES, POSITIVES, RUNS = "scores", "positives", "runs"


class _Entries(NamedTuple):
    """Ranked rows end to end."""

    place: np.ndarray  # in its row of scores, before ranking
    step: np.ndarray
    plane: np.ndarray  # 0 for a positive, 1 for a negative below its step, 2 for one level with it
    lengths: np.ndarray  # steps in each row or, with slices, in each slice of each row


class _Samples(NamedTuple):
    """What the rows of one truth share. Each array has a value for each sample."""

    classes: np.ndarray | None  # if each pair of classes is ranked apart
    slices: np.ndarray | None
    weights: tuple[np.ndarray, int | None] | None  # from `at_one_scale`, which changes no area
    lows: np.ndarray | None  # with those, the position that each slice's limb 0 had before


def rank_into_steps(
    stack: Stack,
    mode: str,
    units: np.ndarray | None,
    grid: np.ndarray | None,
    roc_only: bool,
    readings: Sequence[Reading],
) -> list[Rankings]:
    """In the order model, column, other class (for pairs), slice."""
    return _map_rankings(lambda rankings: rankings, stack, mode, units, grid, roc_only, readings)


def one_vs_one_areas(stack: Stack) -> np.ndarray:
    def areas(rankings: Rankings) -> np.ndarray:
        # A resample that draws each sample once is the data itself.
        once = np.ones((1, max(1, stack.samples)), np.int32)
        return CpuResampler(once.size, [], [rankings], [ROC]).run(once)[1][0].area(ROC)[0]

    return pair_tables(stack, lambda: _map_rankings(areas, stack, PAIRS, None, None, True))


def pair_tables(stack: Stack, areas: Callable[[], list[np.ndarray]]) -> np.ndarray:
    """(models * slices, C, C), from the AUCs of a stack's rankings of pairs."""
    size, tables = stack.rules.classes, stack.models * stack.slices
    limits.check_result_size(tables * size * size, "The one-vs-one AUC", "Use roc_auc_macro.")
    if not tables:
        return np.empty((0, size, size))
    found = np.concatenate(areas())
    return found.reshape(stack.models, -1, stack.slices).swapaxes(1, 2).reshape(-1, size, size)


def _map_rankings(
    use: Callable[[Rankings], Result],
    stack: Stack,
    mode: str,
    units: np.ndarray | None,
    grid: np.ndarray | None,
    roc_only: bool,
    readings: Sequence[Reading] = (),
) -> list[Result]:
    bins = None if grid is None else GridLookup(grid, stack.pred.dtype)
    fullest = int(np.bincount(units).max(initial=0)) if readings and units is not None else 1

    def work(samples: _Samples, rows: ScoreRows) -> list[Result]:
        def of_entries(values: np.ndarray) -> np.ndarray:
            return values if rows.samples is None else values.take(rows.samples)

        classes, slices = (None if each is None else of_entries(each) for each in samples[:2])
        if samples.weights is not None:
            rows = rows._replace(weights=of_entries(samples.weights[0]), low=samples.weights[1])
        keys = rows.keys if bins is None else bins.bins(rows.keys)
        sides, results = np.broadcast_to(rows.positive, keys.shape), []
        together = classes is None and max(keys.shape[1], stack.slices) < _LONG_ROW
        for part in [slice(None)] if together else [slice(i, i + 1) for i in range(len(keys))]:
            steps, tracing = RUNS if roc_only and rows.weights is None else POSITIVES, None
            if readings:
                barred = barred_ends(keys[part], stack.pred.dtype, grid, slices, stack.slices)
                tracing = plan_tracing(readings, barred, rows, samples.lows, fullest)
                steps = RUNS if at_corners(tracing, rows.weights is not None) else SCORES
            entries = _rank(keys[part], sides[part], steps, slices, stack.slices)
            if classes is not None:
                entries = _by_other_class(entries, classes, stack.rules.classes)
            if tracing is not None:
                level = entries.plane >> 1
                entries = entries._replace(step=entries.step + level, plane=entries.plane - level)
            results.append(use(replace(_as_rankings(entries, rows, units), tracing=tracing)))
        return results

    numbers, results = None if stack.slicing is None else slice_numbers(stack), []
    for _, part in stack.by_truth():
        rescaled = numbers is not None and part.weight is not None
        classes, _, given = whole_truth(part) if mode == PAIRS or rescaled else (None,) * 3
        weights = at_one_scale(given, part) if rescaled and given is not None else None
        lows = chunks.slice_lows(part) if rescaled and readings else None
        shared = _Samples(classes if mode == PAIRS else None, numbers, weights, lows)
        for group in map_rows(partial(work, shared), replace(part, slicing=None), mode == POOLED):
            results += group
    return results


def _rank(
    keys: np.ndarray, positive: np.ndarray, steps: str, slices: np.ndarray | None, slice_count: int
) -> _Entries:
    count, size = keys.shape
    if size == 0:
        nothing = np.empty(0, np.int32)
        return _Entries(nothing, nothing, nothing, np.ones(count * slice_count, np.int64))
    ranked = sort_with_entries(keys, positive)
    if slices is None:
        ends = np.flatnonzero(tie_ends(ranked, 0, size))
        ranking = ends // size  # of each tie
    else:
        # A stable pass gathers each slice's scores, which stay in order.
        slices = slices.take(ranked.entries(ranked.packed))
        order = slices.argsort(axis=1, kind="stable")
        ranked = ranked._replace(packed=np.take_along_axis(ranked.packed, order, axis=1))
        slices, last = np.take_along_axis(slices, order, axis=1), tie_ends(ranked, 0, size)
        last[:, :-1] |= slices[:, :-1] != slices[:, 1:]
        ends = np.flatnonzero(last)
        ranking = ends // size * slice_count + slices.take(ends).astype(np.int64)
    flat = ranked.packed.reshape(-1)
    is_positive, sizes = low_bit(flat), np.diff(ends, prepend=-1)
    positives = np.diff(np.cumsum(is_positive, dtype=np.int32).take(ends), prepend=np.int32(0))
    closes = positives >= (steps != SCORES)  # whether a tie is the last of its step
    if steps == RUNS:
        pure = positives == sizes
        closes[:-1] &= ~(pure[:-1] & pure[1:] & (ranking[:-1] == ranking[1:]))
    # Each ranking ends in a step of its own, for the negatives above the rest.
    lengths = np.bincount(ranking.compress(closes), minlength=count * slice_count) + 1
    step = np.cumsum(closes, dtype=np.int32) - closes + ranking.astype(np.int32)
    tied = np.repeat(positives >= (steps != SCORES), sizes)
    plane = (tied.view(np.uint8) + np.uint8(1)) * ~is_positive
    return _Entries(ranked.entries(flat).astype(np.int32), np.repeat(step, sizes), plane, lengths)


def _by_other_class(entries: _Entries, classes: np.ndarray, size: int) -> _Entries:
    """One class's ranking as `size` rankings, each with all its positives and one other class."""
    steps = int(entries.lengths.sum())
    positives, others = np.flatnonzero(entries.plane == 0), np.flatnonzero(entries.plane)
    other_classes = classes.take(entries.place.take(others))
    order = other_classes.argsort(kind="stable")
    picked = np.concatenate([np.tile(positives, size), others.take(order)])
    ranking = np.concatenate(
        [np.repeat(np.arange(size), len(positives)), other_classes.take(order)]
    )
    step = entries.step.take(picked) + ranking * steps
    lengths = np.tile(entries.lengths, size)
    return _Entries(entries.place.take(picked), step, entries.plane.take(picked), lengths)


def _as_rankings(entries: _Entries, rows: ScoreRows, units: np.ndarray | None) -> Rankings:
    steps = int(entries.lengths.sum())
    planes = [np.flatnonzero(entries.plane == plane) for plane in range(3)]
    planes = planes if len(planes[2]) else planes[:2]
    starts = np.zeros(len(planes) * steps + 1, np.int64)
    sizes = [np.bincount(entries.step.take(plane), minlength=steps) for plane in planes]
    np.cumsum(np.concatenate(sizes), out=starts[1:])
    place = entries.place.take(np.concatenate(planes))
    amounts = None if rows.weights is None else stacked_digits(rows.weights.take(place), rows.low)
    for numbering in (rows.samples, units):
        place = place if numbering is None else numbering.take(place)
    return Rankings(
        Incidence(starts, place.astype(np.int32, copy=False), amounts, rows.low), entries.lengths
    )
