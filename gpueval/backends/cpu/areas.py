"""Exact areas of rows of scores, without their curves: only steps with positives add anything."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.curves import Walk
from gpueval.backends.cpu.rows import Rows
from gpueval.backends.cpu.sorting import low_bit, sort_with
from gpueval.numerics.areas import AreaSums, Steps, sum_steps

_RARE = 16  # searching for a positive costs about as much as packing this many scores


def exact_areas(rows: Rows, kinds: Collection[str]) -> AreaSums:
    count, size = rows.keys.shape
    steps: Iterable[Steps]
    if rows.weights is not None:
        walk = Walk(rows)
        positives, negatives, steps = walk.positives, walk.negatives, _weighted_steps(walk)
    else:
        positives = np.resize([np.count_nonzero(side) for side in rows.positive], count)
        negatives = size - positives
        if not positives.any():
            steps = []
        elif rows.keys.itemsize <= 2 and size >= 1 << (8 * rows.keys.itemsize):
            steps = [_counted_steps(rows)]
        elif size >= 256 * _RARE and positives.sum() * _RARE <= count * size:
            steps = [_searched_steps(rows, positives)]
        else:
            steps = _sorted_steps(rows)
    zeros = np.zeros((2, count, 2), np.int64)
    total = AreaSums(positives.astype(np.float64), negatives.astype(np.float64), *zeros)
    for piece in steps:
        sums = sum_steps(piece, positives, negatives, kinds)
        total.roc += sums.roc
        total.pr += sums.pr
    return total


def _weighted_steps(walk: Walk) -> Iterator[Steps]:
    last_tp, last_fp = walk.positives, walk.negatives
    for lengths, _, above in walk:
        tp, fp = walk.sides(above)
        if len(tp):
            starts = np.cumsum(lengths) - lengths
            tp_after, fp_after = np.roll(tp, 1), np.roll(fp, 1)
            tp_after[starts], fp_after[starts] = last_tp, last_fp
            last_tp, last_fp = tp[-1:], fp[-1:]
            yield Steps(tp, tp_after, fp, fp_after, lengths)


def _counted_steps(rows: Rows) -> Steps:
    """Scores of 16 bits or fewer need no sort: each possible one has a bin."""
    low, high = int(rows.keys.min()), int(rows.keys.max())
    bins = high - low + 1
    table = np.zeros((len(rows.keys), 2 * bins), np.int64)
    sides = np.broadcast_to(rows.positive, rows.keys.shape)
    for counts, keys, positive in zip(table, rows.keys, sides, strict=True):
        for start in range(0, len(keys), chunks.CHUNK_VALUES):
            part = slice(start, start + chunks.CHUNK_VALUES)
            cells = np.subtract(high, keys[part], dtype=np.int32)
            cells += positive[part] * np.int32(bins)
            counts += np.bincount(cells, minlength=2 * bins)
    each = table.reshape(-1, 2, bins).swapaxes(0, 1)
    after = np.cumsum(each, axis=2)
    (fp_before, tp_before), (fp, tp) = (after - each).reshape(2, -1), after.reshape(2, -1)
    return Steps(tp_before, tp, fp_before, fp, np.full(len(table), bins))


def _searched_steps(rows: Rows, positives: np.ndarray) -> Steps:
    """With few positives, sort the scores as they are and look the positives up among them."""
    size = rows.keys.shape[1]
    sides = np.broadcast_to(rows.positive, rows.keys.shape)
    found = np.empty((4, positives.sum()), np.int64)
    start = 0
    for keys, positive, count in zip(rows.keys, sides, positives.tolist(), strict=True):
        own = keys.compress(positive)
        if count:
            own.sort()
            # Scores below every positive matter only by their number.
            rest = keys.compress(keys >= own[0]) if _mostly_below(keys, own[0]) else keys.copy()
            rest = rest.astype(np.promote_types(rest.dtype, np.int32), copy=False)
            rest.sort()
            part = found[:, start : start + count]
            part[0], part[1] = own.searchsorted(own, "right"), own.searchsorted(own)
            part[2], part[3] = rest.searchsorted(own, "right"), rest.searchsorted(own)
            part[2:] += size - len(rest)
            start += count
    totals = np.repeat(positives, positives)
    tp_before, tp_after = totals - found[:2]
    fp_before, fp_after = size - found[2] - tp_before, size - found[3] - tp_after
    # Tied positives are one step: only the first of them keeps its gain.
    place = np.arange(len(totals)) - np.repeat(np.cumsum(positives) - positives, positives)
    tp_before = np.where(found[1] == place, tp_before, tp_after)
    return Steps(tp_before, tp_after, fp_before, fp_after, positives)


def _mostly_below(keys: np.ndarray, key: int) -> bool:
    sample = keys[:: len(keys) // 256]
    return bool(4 * np.count_nonzero(sample < key) > len(sample))


def _sorted_steps(rows: Rows) -> Iterator[Steps]:
    packed = sort_with(rows.keys, rows.positive, 1).packed
    if len(packed) > 1:
        yield _steps_of(packed, 0, 0)[0]
        return
    row, stop, tp = packed[0], packed.shape[1], 0
    while stop:  # from the top down, in pieces that stay in cache and split no tie
        start = int(row.searchsorted(row[max(0, stop - chunks.CHUNK_VALUES // 4)] & ~1))
        steps, count = _steps_of(packed[:, start:stop], tp, len(row) - stop - tp)
        yield steps
        stop, tp = start, tp + count


def _steps_of(packed: np.ndarray, tp_above: int, fp_above: int) -> tuple[Steps, int]:
    """The steps of sorted rows, in which negatives come first in a tie; and their positives."""
    count, size = packed.shape
    flat = packed.reshape(-1)
    places = np.flatnonzero(low_bit(flat))
    values = flat.take(places)
    row_bounds = places.searchsorted(np.arange(0, flat.size + 1, size))
    opens = np.ones(len(places) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:-1])
    opens[row_bounds] = True
    bounds = np.flatnonzero(opens)  # each step's first positive, then the number of positives
    step_bounds = bounds.searchsorted(row_bounds)
    lengths = np.diff(step_bounds)
    total = len(places)
    if len(bounds) <= total:
        places, values = places.take(bounds[:-1]), values.take(bounds[:-1])
    last_positive, last_place = row_bounds[1:] + tp_above, np.arange(1, count + 1) * size
    if count > 1:
        last_positive, last_place = np.repeat([last_positive, last_place], lengths, axis=1)
    tp_before, tp_after = last_positive - bounds[1:], last_positive - bounds[:-1]
    fp_before = fp_after = (last_place + (tp_above + fp_above) - places) - tp_after
    values -= 1  # what a negative with the same score looks like
    tied = np.flatnonzero(flat.take(places - 1) == values)
    if len(tied):
        fp_after = fp_before.copy()
        fp_after[tied] += places[tied] - _first_places(packed, places[tied], values[tied])
    return Steps(tp_before, tp_after, fp_before, fp_after, lengths), total


def _first_places(packed: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The flat place where each of `values` starts, in the row that holds its `places`."""
    size = packed.shape[1]
    bounds = places.searchsorted(np.arange(0, packed.size + 1, size))
    first = np.empty_like(places)
    for row in np.flatnonzero(np.diff(bounds)).tolist():
        part = slice(bounds[row], bounds[row + 1])
        first[part] = packed[row].searchsorted(values[part]) + row * size
    return first
