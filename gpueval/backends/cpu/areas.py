"""Exact areas of rows of scores, without their curves: only steps with positives add anything."""

from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import count_cells
from gpueval.backends.cpu.rows import ScoreRows
from gpueval.backends.cpu.sorting import Segments, low_bit, sort_segments, sort_with
from gpueval.backends.cpu.weighing import Weighing, side_and_entry
from gpueval.numerics.areas import AreaSums, Steps, sum_steps
from gpueval.threads import run_all

_RARE = 128  # searching for a positive costs about as much as packing this many scores
_LONG_ROW = 1 << 12  # scores that repay NumPy calls of their own


def exact_areas(rows: ScoreRows, kinds: Collection[str]) -> AreaSums:
    count, size = rows.keys.shape
    if rows.weights is None and size >= _LONG_ROW:
        each = list(map(np.count_nonzero, rows.positive)) * (count // len(rows.positive))
        positives = np.array(each, np.int64)
        if rows.keys.itemsize <= 2 and size >= 1 << (8 * rows.keys.itemsize):
            return sum_steps(_counted_steps(rows), positives, size - positives, kinds)
        if sum(each) * _RARE <= count * size:
            return sum_steps(_searched_steps(rows, positives), positives, size - positives, kinds)
    packed = sort_with(rows.keys, *_payload(rows)).packed
    return _sorted_areas(packed, size * np.arange(count + 1), rows.weights, rows.low, kinds)


def sliced_areas(rows: ScoreRows, segments: Segments, kinds: Collection[str]) -> AreaSums:
    """The areas of the segments of one row."""
    payload, bits = _payload(rows)
    ranked, floors = sort_segments(rows.keys[0], segments, payload[0], bits)
    del payload
    edges, piece = (
        ranked.packed[0].searchsorted(floors << bits),
        chunks.ranked_piece(rows.keys.size),
    )

    def areas(span: tuple[int, int]) -> AreaSums:
        within = edges[span[0] : span[1] + 1]
        packed = ranked.packed[:, within[0] : within[-1]]
        lows = None if segments.lows is None else segments.lows[slice(*span)]
        return _sorted_areas(packed, within - within[0], rows.weights, lows, kinds)

    if edges[-1] <= piece:
        return areas((0, segments.size))
    # Short segments go together in pieces that stay in cache, and a long one goes alone.
    long = np.flatnonzero(np.diff(edges) > piece)
    firsts = edges.searchsorted(np.arange(0, edges[-1], piece))
    cuts = np.unique(np.concatenate([[0, segments.size], firsts, long, long + 1])).tolist()
    return AreaSums.concatenate(run_all(areas, list(pairwise(cuts))))


def _payload(rows: ScoreRows) -> tuple[np.ndarray, int]:
    return (rows.positive, 1) if rows.weights is None else side_and_entry(rows.positive)


def _sorted_areas(
    packed: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray | None,
    low: np.ndarray | int | None,
    kinds: Collection[str],
) -> AreaSums:
    """Of the sorted rankings between `edges`."""
    weighing = None if weights is None else Weighing(packed, edges, weights, low)
    pieces: Iterable[Steps]
    if len(edges) == 2 and packed.size:
        step = chunks.CHUNK_VALUES
        marks = (low_bit(packed[:, at : at + step]) for at in range(0, packed.size, step))
        pieces, positives = _pieces(packed), np.array([sum(map(np.count_nonzero, marks))], np.int64)
    else:
        steps, positives = _steps_of(packed, edges=edges)
        pieces = [steps]
    totals = positives, edges[1:] - edges[:-1] - positives
    if weighing:
        pieces, totals = map(weighing.weighed, pieces), (weighing.positives, weighing.negatives)
    total, *others = [sum_steps(steps, *totals, kinds) for steps in pieces]
    for sums in others:
        total.roc += sums.roc
        total.pr += sums.pr
    return total


def _counted_steps(rows: ScoreRows) -> Steps:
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
            counts += count_cells(cells, 2 * bins, None)
    each = table.reshape(-1, 2, bins).swapaxes(0, 1)
    after = np.cumsum(each, axis=2)
    (fp_before, tp_before), (fp, tp) = (after - each).reshape(2, -1), after.reshape(2, -1)
    return Steps(tp_before, tp, fp_before, fp, np.full(len(table), bins))


def _searched_steps(rows: ScoreRows, positives: np.ndarray) -> Steps:
    """With few positives, sort the scores as they are and look the positives up among them."""
    size = rows.keys.shape[1]
    sides = np.broadcast_to(rows.positive, rows.keys.shape)
    found = np.empty((4, positives.sum()), np.int64)
    start = 0
    for keys, positive, count in zip(rows.keys, sides, positives.tolist(), strict=True):
        hits = keys.compress(positive)
        if count:
            hits.sort()
            # Scores below every positive matter only by their number.
            below = np.count_nonzero(keys < hits[0])
            rest = keys.astype(np.promote_types(keys.dtype, np.int32))
            if 4 * below > size:
                rest.partition(below)
                rest = rest[below:]
            rest.sort()
            part = found[:, start : start + count]
            part[0], part[1] = hits.searchsorted(hits, "right"), hits.searchsorted(hits)
            part[2], part[3] = rest.searchsorted(hits, "right"), rest.searchsorted(hits)
            part[2:] += size - len(rest)
            start += count
    totals = np.repeat(positives, positives)
    tp_before, tp_after = totals - found[:2]
    fp_before, fp_after = size - found[2] - tp_before, size - found[3] - tp_after
    # Tied positives are one step: only the first of them keeps its gain.
    place = np.arange(len(totals)) - np.repeat(np.cumsum(positives) - positives, positives)
    tp_before = np.where(found[1] == place, tp_before, tp_after)
    return Steps(tp_before, tp_after, fp_before, fp_after, positives)


def _pieces(packed: np.ndarray) -> Iterator[Steps]:
    row, stop, tp = packed[0], packed.shape[1], 0
    while stop:  # from the top down, in pieces that stay in cache and split no tie
        start = max(0, stop - chunks.ranked_piece(len(row)))
        start = start and int(row.searchsorted(row[start] & ~1))
        steps, (count,) = _steps_of(packed[:, start:stop], tp, len(row) - stop - tp)
        yield steps
        stop, tp = start, tp + count


def _steps_of(
    packed: np.ndarray, tp_above: int = 0, fp_above: int = 0, edges: np.ndarray | None = None
) -> tuple[Steps, Any]:
    """The steps of sorted rows, in which negatives come first in a tie; and each one's positives.

    With `edges`, each stretch between them is a ranking. Without, this is a piece of one ranking,
    which has `tp_above` and `fp_above` more above it.
    """
    flat = packed.reshape(-1)
    places = low_bit(flat).nonzero()[0]
    values, total = flat.take(places), len(places)
    opens = np.empty(total + 1, bool)
    np.not_equal(values[1:], values[:-1], out=opens[1:-1])
    if edges is None:
        opens[0] = opens[-1] = True
    else:
        row_bounds = places.searchsorted(edges)
        opens[row_bounds] = True
    bounds = opens.nonzero()[0]  # each step's first positive, then the number of positives
    if len(bounds) <= total:
        places, values = places.take(bounds[:-1]), values.take(bounds[:-1])
    positives: Any
    if edges is None:
        lengths, positives = np.array([len(places)]), [total]
        tp = total + tp_above - bounds
        tp_before, tp_after, above = tp[1:], tp[:-1], flat.size + tp_above + fp_above - places
    else:
        step_bounds = bounds.searchsorted(row_bounds)
        lengths, positives = step_bounds[1:] - step_bounds[:-1], row_bounds[1:] - row_bounds[:-1]
        last_positive = row_bounds[1:].repeat(lengths)
        tp_before, tp_after = last_positive - bounds[1:], last_positive - bounds[:-1]
        above = edges[1:].repeat(lengths) - places
    fp_before = fp_after = above - tp_after
    values -= 1  # what a negative with the same score looks like
    tied = (flat.take(places - 1) == values).nonzero()[0]
    if len(tied):
        fp_after = fp_before.copy()
        fp_after[tied] += places[tied] - _first_places(packed, places[tied], values[tied])
    return Steps(tp_before, tp_after, fp_before, fp_after, lengths), positives


def _first_places(packed: np.ndarray, places: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The flat place where each of `values` starts, in the row that holds its `places`."""
    count, size = packed.shape
    if count == 1:
        return packed[0].searchsorted(values)
    bounds = places.searchsorted(np.arange(0, packed.size + 1, size))
    first = np.empty_like(places)
    for row in np.flatnonzero(np.diff(bounds)).tolist():
        part = slice(bounds[row], bounds[row + 1])
        first[part] = packed[row].searchsorted(values[part]) + row * size
    return first
