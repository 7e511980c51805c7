"""Scores ranked once into steps: the form in which a backend takes areas of many resamples."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gpueval import limits
from gpueval.backends.cpu.bins import GridLookup
from gpueval.backends.cpu.resampler import CpuResampler
from gpueval.backends.cpu.rows import Rows, map_rows, whole_truth
from gpueval.backends.cpu.sorting import low_bit, sort_with_entries, tie_ends
from gpueval.backends.protocol import PAIRS, POOLED, Incidence, Rankings
from gpueval.inputs.stack import Stack
from gpueval.numerics.areas import ROC
from gpueval.numerics.limbs import stacked_digits

_LONG_ROW = 2048  # from here on a row is worth a call of its own, which is quicker for each step


class _Entries(NamedTuple):
    """Ranked rows end to end."""

    place: np.ndarray  # in its row of scores, before ranking
    step: np.ndarray
    plane: np.ndarray  # 0 for a positive, 1 for a negative below its step, 2 for one level with it
    lengths: np.ndarray  # steps in each row


def rank_into_steps(
    stack: Stack, mode: str, units: np.ndarray | None, grid: np.ndarray | None, roc_only: bool
) -> list[Rankings]:
    bins = None if grid is None else GridLookup(grid, stack.pred.dtype)

    def work(rows: Rows, classes: np.ndarray | None) -> list[Rankings]:
        return list(_rankings(rows, units, bins, roc_only, classes, stack.rules.classes))

    rankings = []
    for _, part in stack.by_truth():
        classes = whole_truth(part).codes if mode == PAIRS else None
        for group in map_rows(partial(work, classes=classes), part, mode == POOLED):
            rankings += group
    return rankings


def one_vs_one_areas(stack: Stack) -> np.ndarray:
    """(models, C, C): a resample that draws each sample once is the data itself."""
    size, samples = stack.rules.classes, max(1, stack.samples)
    limits.check_result_size(stack.models * size * size, "The one-vs-one AUC", "Use roc_auc_macro.")
    once = np.ones((1, samples), np.int32)

    def areas(rows: Rows, classes: np.ndarray) -> np.ndarray:
        rankings = _rankings(rows, None, None, True, classes, size)
        sums = [CpuResampler(samples, [], [own], [ROC]).run(once)[1][0] for own in rankings]
        return np.concatenate([own.area(ROC)[0] for own in sums])

    parts = [map_rows(partial(areas, classes=whole_truth(p).codes), p) for _, p in stack.by_truth()]
    return np.concatenate([own for part in parts for own in part]).reshape(-1, size, size)


def _rankings(
    rows: Rows,
    units: np.ndarray | None,
    bins: GridLookup | None,
    roc_only: bool,
    classes: np.ndarray | None,
    size: int,
) -> Iterator[Rankings]:
    keys = rows.keys if bins is None else bins.bins(rows.keys)
    merge = roc_only and rows.weights is None
    if classes is None and keys.shape[1] < _LONG_ROW:
        yield _as_rankings(_rank(keys, rows.positive, merge), rows, units)
        return
    if classes is not None and rows.samples is not None:
        classes = classes.take(rows.samples)
    for row, positive in zip(keys, np.broadcast_to(rows.positive, keys.shape), strict=True):
        entries = _rank(row[None], positive[None], merge)
        if classes is not None:
            entries = _by_other_class(entries, classes, size)
        yield _as_rankings(entries, rows, units)


def _rank(keys: np.ndarray, positive: np.ndarray, merge: bool) -> _Entries:
    """With `merge`, a run of positives with no negative among them is one step, as ROC allows."""
    count, size = keys.shape
    if size == 0:
        nothing = np.empty(0, np.int32)
        return _Entries(nothing, nothing, nothing, np.ones(count, np.int64))
    ranked = sort_with_entries(keys, positive)
    flat = ranked.packed.reshape(-1)
    is_positive, ends = low_bit(flat), np.flatnonzero(tie_ends(ranked, 0, size))
    sizes = np.diff(ends, prepend=-1)
    positives = np.diff(np.cumsum(is_positive, dtype=np.int32).take(ends), prepend=np.int32(0))
    closes = positives > 0  # whether a tie is the last of its step
    last_ties = ends.searchsorted(np.arange(size - 1, flat.size, size))
    if merge:
        pure = positives == sizes
        runs_on = np.append(pure[:-1] & pure[1:], False)
        runs_on[last_ties] = False
        closes &= ~runs_on
    advance = closes.astype(np.int32)
    advance[last_ties] += 1  # each row ends in a step of its own for the negatives above the rest
    passed = np.cumsum(advance, dtype=np.int32)
    tied = np.repeat(positives > 0, sizes)
    plane = (tied.view(np.uint8) + np.uint8(1)) * ~is_positive
    place = ranked.entries(flat).astype(np.int32)
    lengths = np.diff(passed.take(last_ties), prepend=0)
    return _Entries(place, np.repeat(passed - advance, sizes), plane, lengths)


def _by_other_class(entries: _Entries, classes: np.ndarray, size: int) -> _Entries:
    """One class's ranking as `size` rankings, each with all its positives and one other class."""
    steps = int(entries.lengths[0])
    own, others = np.flatnonzero(entries.plane == 0), np.flatnonzero(entries.plane)
    other_classes = classes.take(entries.place.take(others))
    order = other_classes.argsort(kind="stable")
    picked = np.concatenate([np.tile(own, size), others.take(order)])
    ranking = np.concatenate([np.repeat(np.arange(size), len(own)), other_classes.take(order)])
    step = entries.step.take(picked) + ranking * steps
    return _Entries(
        entries.place.take(picked), step, entries.plane.take(picked), np.full(size, steps)
    )


def _as_rankings(entries: _Entries, rows: Rows, units: np.ndarray | None) -> Rankings:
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
