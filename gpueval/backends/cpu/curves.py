"""The counts above each distinct score, a piece of the ranking at a time."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import Digits
from gpueval.backends.cpu.rows import ScoreRows
from gpueval.backends.cpu.sorting import (
    Segments,
    entry_payload,
    sort_segments,
    sort_with,
    sort_with_entries,
    tie_ends,
)
from gpueval.backends.protocol import Curves
from gpueval.formulas.counts import Cells
from gpueval.formulas.operating_points import best_listed
from gpueval.formulas.points import ListedPoints
from gpueval.formulas.readings import Choice, Read, Reading, read_curves
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import WIDE_FLOATS, key_values
from gpueval.numerics.limbs import FLOAT_LIMBS, from_limbs, to_digits, used_limbs

_FEW = 1 << 11  # scores, up to which an argsort is as quick as packing them


class Levels(NamedTuple):
    """Distinct scores, ascending and row by row, with the counts above each."""

    rankings: slice  # those that `lengths` is of
    lengths: np.ndarray
    levels: np.ndarray
    above: np.ndarray  # (2, limbs, points): the positives, and the negatives


class Walk:
    """Walks up sorted rows. Several rows are one piece; a long row is many."""

    def __init__(self, rows: ScoreRows) -> None:
        count, size = rows.keys.shape
        self._rows, self._pieces = rows, _pieces(rows)
        self._limbs, self._low, self.floats = slice(1), rows.low, rows.low is not None
        self.totals = np.zeros((2, FLOAT_LIMBS, count), np.int64)  # positives, and negatives
        if rows.weights is None:
            self.totals[0, 0] = list(map(np.count_nonzero, rows.positive))
            self.totals[1, 0] = size - self.totals[0, 0]
            self.ranked = sort_with(rows.keys, rows.positive, 1)
        else:
            self._add_weights(rows.weights)
            self.ranked = sort_with_entries(rows.keys, rows.positive)
        self._row_totals = self.totals = self.totals[:, self._limbs]
        self.positives, self.negatives = self.sides(self.totals)

    @property
    def in_one_piece(self) -> bool:
        return len(self._pieces) == 1

    def _add_weights(self, weights: np.ndarray) -> None:
        for start, stop in self._pieces:
            positive = self._rows.positive[:, start:stop].view(np.uint8).astype(np.int64)
            for limb, digit in enumerate(to_digits(weights[start:stop], self._rows.low)):
                if digit is not None:
                    of_positives = np.einsum("rn,n->r", positive, digit)
                    self.totals[0, limb] += of_positives
                    self.totals[1, limb] += digit.sum() - of_positives
        self._limbs, self._low = used_limbs(
            [bool(limb.any()) for limb in self.totals.swapaxes(0, 1)], self._rows.low
        )

    def _digits(self, entries: np.ndarray) -> Digits:
        assert self._rows.weights is not None
        return to_digits(self._rows.weights.take(entries), self._rows.low)

    def sides(self, limbs: np.ndarray, at: Levels | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The counts of positives and of negatives, from limbs `at` some points, or `totals`."""
        return from_limbs(limbs[0], self._low), from_limbs(limbs[1], self._low)

    def __iter__(self) -> Iterator[Levels]:
        above, every = self._row_totals[..., None], slice(len(self._rows.keys))
        packed, bits, _ = self.ranked
        for start, stop in self._pieces:
            part, ends = packed[:, start:stop], tie_ends(self.ranked, start, stop)
            passed = self._passed(part)
            counts = np.subtract(above, passed, out=passed)
            above = counts[..., -1:].copy()
            counts, levels = counts.reshape(*counts.shape[:2], -1), part.reshape(-1)
            if np.count_nonzero(ends) == ends.size:
                yield Levels(every, np.full(len(part), stop - start), levels >> bits, counts)
            else:
                places = ends.reshape(-1).nonzero()[0]
                lengths = np.array([len(places)]) if len(part) == 1 else ends.sum(axis=1)
                levels, counts = levels.take(places), counts.take(places, axis=2)
                yield Levels(every, lengths, levels >> bits, counts)

    def _passed(self, part: np.ndarray) -> np.ndarray:
        """The running sums of each side along some sorted entries: (2, limbs, rows, entries)."""
        weights, positive = self._rows.weights, (part & 1).astype(np.int64, copy=False)
        passed = np.empty((*self._row_totals.shape, part.shape[1]), np.int64)
        if weights is None:
            positive.cumsum(axis=1, out=passed[0, 0])
            np.subtract(np.arange(1, part.shape[1] + 1), passed[0, 0], out=passed[1, 0])
            return passed
        for limb, digit in enumerate(self._digits(self.ranked.entries(part))[self._limbs]):
            if digit is None:
                passed[:, limb] = 0
            else:
                (digit * positive).cumsum(axis=1, out=passed[0, limb])
                np.subtract(digit.cumsum(axis=1), passed[0, limb], out=passed[1, limb])
        return passed


class SlicedWalk(Walk):
    """Walks up one row that holds many rankings, and takes off the counts of the later ones."""

    def __init__(self, rows: ScoreRows, segments: Segments) -> None:
        self._rows, self._pieces, self._segments = rows, _pieces(rows), segments
        weighted, self.floats = rows.weights is not None, segments.lows is not None
        totals = np.zeros((FLOAT_LIMBS if weighted else 1, 2 * segments.size), np.int64)
        for start, stop in self._pieces:
            cells = 2 * segments.numbers[start:stop].astype(np.intp) + ~rows.positive[0, start:stop]
            digits = self._digits(np.arange(start, stop)) if weighted else [1]
            for limb, digit in enumerate(digits):
                if digit is not None:
                    np.add.at(totals[limb], cells, digit)
        self._limbs, dropped = used_limbs(
            [bool(limb.any()) for limb in totals], 0 if self.floats else None
        )
        self._lows = None if segments.lows is None else segments.lows + (dropped or 0)
        totals = totals[self._limbs]
        self.totals = totals.reshape(len(totals), segments.size, 2).transpose(2, 0, 1).copy()
        self._row_totals = self.totals.sum(axis=2, keepdims=True)
        self._later = self._row_totals - self.totals.cumsum(axis=2)
        self.positives, self.negatives = self.sides(self.totals)
        payload, bits = entry_payload(rows.positive) if weighted else (rows.positive, 1)
        self.ranked, self._floors = sort_segments(rows.keys[0], segments, payload[0], bits)

    def _digits(self, entries: np.ndarray) -> Digits:
        assert self._rows.weights is not None
        numbers, _, lows = self._segments
        low = None if lows is None else lows.take(numbers.take(entries))
        return to_digits(self._rows.weights.take(entries), low)

    def sides(self, limbs: np.ndarray, at: Levels | None = None) -> tuple[np.ndarray, np.ndarray]:
        low = self._lows
        if low is not None and at is not None:
            low = low[at.rankings].repeat(at.lengths)
        return from_limbs(limbs[0], low), from_limbs(limbs[1], low)

    def __iter__(self) -> Iterator[Levels]:
        for _, _, levels, above in super().__iter__():
            if len(levels):
                first, last = self._floors.searchsorted(levels[[0, -1]], "right").tolist()
                rankings = slice(first - 1, last)
                lengths = np.diff(levels.searchsorted(self._floors[first - 1 : last + 1]))
                above -= self._later[..., rankings].repeat(lengths, axis=2)
                yield Levels(rankings, lengths, levels, above)


def _pieces(rows: ScoreRows) -> list[tuple[int, int]]:
    count, size = rows.keys.shape
    piece = size if count > 1 else chunks.CHUNK_VALUES // (8 if rows.weights is None else 12)
    piece = max(1, piece)
    return [(start, min(start + piece, size)) for start in range(0, size, piece)]


def exact_curves(walk: Walk, dtype: np.dtype) -> Curves:
    lengths, pieces = np.zeros(len(walk.positives), np.int64), []
    for points in walk:
        lengths[points.rankings] += points.lengths
        pieces.append(_listed(walk, points, dtype))
    fields = [
        _with_firsts(first, rest, lengths)
        for first, *rest in zip(_first_points(walk), *pieces, strict=True)
    ]
    return Curves(lengths + 1, *fields, *[np.empty(0)] * (5 - len(fields)))


def best_points(walk: Walk, dtype: np.dtype, choice: Choice) -> np.ndarray:
    """(curves, 3), as `best_listed` gives them. Only one piece of the curves exists at a time.

    A piece starts with the point that ended the one before. So that point is met again with its
    neighbour above, and then takes its own place, as the higher of equally good points does.
    """
    count = len(walk.positives)
    best, latest = np.full((count, 3), -np.inf), _first_points(walk)
    for points in walk:
        if not len(points.levels):  # the piece lies within a tie
            continue
        curves, lengths = points.rankings, points.lengths
        pairs = zip(latest, _listed(walk, points, dtype), strict=True)
        fields = [_with_firsts(first[curves], [rest], lengths) for first, rest in pairs]
        if not walk.floats:
            totals = (walk.positives[curves], walk.negatives[curves])
            for total, above in zip(totals, fields[1:], strict=True):
                fields.append((total if len(total) == 1 else total.repeat(lengths + 1)) - above)
        found = best_listed(choice, lengths + 1, fields)
        if walk.in_one_piece and len(found) == count:
            return found
        best[curves] = np.where(found[:, :1] >= best[curves, :1], found, best[curves])
        for first, field in zip(latest, fields, strict=False):
            first[curves.stop - 1] = field[-1]
    return best


def short_curve(stack: Stack, checked: bool) -> list[np.ndarray] | None:
    """Thresholds, tp, fp, fn and tn of one short, plain ranking, without the cost of a walk."""
    rules, pred = stack.rules, stack.pred
    plain = rules.values is None and rules.ignore is None and pred.dtype in WIDE_FLOATS
    if not (plain and stack.weight is None and stack.slicing is None):
        return None
    size = pred.shape[1]
    if pred.shape != (1, size) or not 0 < size <= min(_FEW, chunks.CHUNK_VALUES):
        return None
    if not (checked or (pred.place == "host" and chunks.plainly_valid(stack.truth, pred, rules))):
        return None
    scores = pred.stored(0)
    order = scores.argsort()
    thresholds, fn, below = np.empty(size + 1), np.zeros(size + 1, np.int64), np.arange(size + 1)
    thresholds[0], thresholds[1:] = -np.inf, scores.take(order) + 0.0  # never -0.0
    stack.truth.numbers(0).take(order).cumsum(dtype=np.int64, out=fn[1:])
    tied = thresholds[1:-1] == thresholds[2:]
    if np.count_nonzero(tied):
        below = np.concatenate([[0], 1 + np.flatnonzero(~tied), [size]])
        thresholds, fn = thresholds.take(below), fn.take(below)
    tn = below - fn
    return [thresholds, fn[-1] - fn, tn[-1] - tn, fn, tn]


def _first_points(walk: Walk) -> list[np.ndarray]:
    """The point of each curve at which everything is positive, in the form of `_listed`."""
    count = len(walk.positives)
    firsts = [np.full(count, -np.inf), walk.positives.copy(), walk.negatives.copy()]
    return firsts + list(np.zeros((2, count))) if walk.floats else firsts


def _listed(walk: Walk, points: Levels, dtype: np.dtype) -> list[np.ndarray]:
    """The thresholds, and then `_counts`."""
    return [key_values(walk.ranked.keys_of(points.levels), dtype), *_counts(walk, points)]


def _with_firsts(firsts: np.ndarray, rest: list[np.ndarray], lengths: np.ndarray) -> np.ndarray:
    """Curves end to end, each of one of `firsts` and then `lengths` values from `rest`."""
    if len(firsts) == 1 or not rest:
        return np.concatenate([firsts, *rest])
    others = rest[0] if len(rest) == 1 else np.concatenate(rest)
    return np.insert(others, lengths.cumsum() - lengths, firsts)


def exact_readings(walk: Walk, dtype: np.dtype, readings: Sequence[Reading]) -> Read:
    """With one axis of curves. It lists their counts as `exact_curves` does, but no thresholds."""
    count, used = len(walk.positives), 0
    lengths, barred = np.ones(count, np.int64), np.zeros((count, 2), bool)
    small = not walk.floats and (walk.positives + walk.negatives).max(initial=0) < 1 << 31
    shape = (4 if walk.floats else 2, walk.ranked.packed.size + count)
    table = np.empty(shape, np.int32 if small else walk.positives.dtype)
    for points in walk:
        curves, size = np.arange(count)[points.rankings], len(points.levels)
        opened = (lengths[curves] == 1) & (points.lengths > 0)
        if opened.any():  # no threshold lets a lowest score of -inf through
            lowest = points.levels.take((points.lengths.cumsum() - points.lengths)[opened])
            barred[curves[opened], 0] = key_values(walk.ranked.keys_of(lowest), dtype) == -np.inf
        # Each curve so far has one more point, for its totals.
        places: Any = slice(used + curves[0] + 1, used + curves[0] + 1 + size)
        if len(curves) > 1:
            places = np.arange(used, used + size) + (curves + 1).repeat(points.lengths)
        for row, counts in zip(table, _counts(walk, points), strict=True):
            row[places] = counts
        lengths[curves] += points.lengths
        used += size
    firsts = lengths.cumsum() - lengths
    table[:2, firsts], table[2:, firsts] = (walk.positives, walk.negatives), 0
    cells = Cells._make([*table, *[np.empty(0)] * (4 - len(table))])
    return read_curves(ListedPoints(lengths, barred, cells), readings).reshape((count,))


def _counts(walk: Walk, points: Levels) -> list[np.ndarray]:
    """tp and fp and, under float weights, fn and tn."""
    counts = list(walk.sides(points.above, points))
    if walk.floats:
        totals = walk.totals[..., points.rankings]
        totals = totals if len(points.lengths) == 1 else totals.repeat(points.lengths, 2)
        counts += walk.sides(totals - points.above, points)
    return counts
