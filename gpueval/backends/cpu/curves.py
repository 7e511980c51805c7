"""The counts above each distinct score, a piece of the ranking at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.rows import Rows
from gpueval.backends.cpu.sorting import sort_with, sort_with_entries, tie_ends
from gpueval.backends.protocol import Curves
from gpueval.numerics.keys import key_values
from gpueval.numerics.limbs import FLOAT_LIMBS, from_limbs, to_digits, used_limbs


class Points(NamedTuple):
    """Distinct scores, ascending and row by row, with the counts above each."""

    lengths: np.ndarray
    levels: np.ndarray
    above: np.ndarray  # (2, limbs, points): the positives, and the negatives


class Walk:
    """Walks up sorted rows. Several rows are one piece; a long row is many."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        count, size = rows.keys.shape
        piece = max(
            1, size if count > 1 else chunks.CHUNK_VALUES // (8 if rows.weights is None else 12)
        )
        self._pieces = [(start, min(start + piece, size)) for start in range(0, size, piece)]
        self._limbs, self._low = slice(1), rows.low
        self.totals = np.zeros((2, FLOAT_LIMBS, count), np.int64)  # positives, and negatives
        if rows.weights is None:
            self.totals[0, 0] = list(map(np.count_nonzero, rows.positive))
            self.totals[1, 0] = size - self.totals[0, 0]
            self.ranked = sort_with(rows.keys, rows.positive, 1)
        else:
            self._add_weights(rows.weights)
            self.ranked = sort_with_entries(rows.keys, rows.positive)
        self.totals = self.totals[:, self._limbs]
        self.positives, self.negatives = self.sides(self.totals)

    def _add_weights(self, weights: np.ndarray) -> None:
        for start, stop in self._pieces:
            positive = self._rows.positive[:, start:stop].view(np.uint8).astype(np.int64)
            for limb, digit in enumerate(to_digits(weights[start:stop], self._rows.low)):
                if digit is not None:
                    of_positives = np.einsum("rn,n->r", positive, digit)
                    self.totals[0, limb] += of_positives
                    self.totals[1, limb] += digit.sum() - of_positives
        self._limbs, self._low = used_limbs(
            [bool(own.any()) for own in self.totals.swapaxes(0, 1)], self._rows.low
        )

    def sides(self, limbs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts of positives and of negatives, from limbs like `Points.above`."""
        return from_limbs(limbs[0], self._low), from_limbs(limbs[1], self._low)

    def __iter__(self) -> Iterator[Points]:
        above = self.totals[..., None].copy()
        packed, bits, _ = self.ranked
        for start, stop in self._pieces:
            part, ends = packed[:, start:stop], tie_ends(self.ranked, start, stop)
            passed = self._passed(part)
            counts = np.subtract(above, passed, out=passed)
            above = counts[..., -1:].copy()
            counts, levels = counts.reshape(*counts.shape[:2], -1), part.reshape(-1)
            if np.count_nonzero(ends) == ends.size:
                yield Points(np.full(len(part), stop - start), levels >> bits, counts)
            else:
                places = ends.reshape(-1).nonzero()[0]
                lengths = np.array([len(places)]) if len(part) == 1 else ends.sum(axis=1)
                yield Points(lengths, levels.take(places) >> bits, counts.take(places, axis=2))

    def _passed(self, part: np.ndarray) -> np.ndarray:
        """The running sums of each side along some sorted entries: (2, limbs, rows, entries)."""
        weights, positive = self._rows.weights, (part & 1).astype(np.int64, copy=False)
        passed = np.empty((*self.totals.shape, part.shape[1]), np.int64)
        if weights is None:
            positive.cumsum(axis=1, out=passed[0, 0])
            np.subtract(np.arange(1, part.shape[1] + 1), passed[0, 0], out=passed[1, 0])
            return passed
        entries = self.ranked.entries(part)
        for limb, digit in enumerate(to_digits(weights.take(entries), self._rows.low)[self._limbs]):
            if digit is None:
                passed[:, limb] = 0
            else:
                (digit * positive).cumsum(axis=1, out=passed[0, limb])
                np.subtract(digit.cumsum(axis=1), passed[0, limb], out=passed[1, limb])
        return passed


def exact_curves(rows: Rows, dtype: np.dtype) -> Curves:
    walk = Walk(rows)
    lengths = np.zeros(len(rows.keys), np.int64)
    firsts = [np.full(len(lengths), -np.inf), walk.positives, walk.negatives]
    if rows.low is not None:
        firsts += [np.zeros(len(lengths))] * 2
    pieces = []
    for points in walk:
        lengths += points.lengths
        piece = [key_values(walk.ranked.keys_of(points.levels), dtype), *walk.sides(points.above)]
        if rows.low is not None:
            totals = walk.totals if len(lengths) == 1 else walk.totals.repeat(points.lengths, 2)
            piece += walk.sides(totals - points.above)
        pieces.append(piece)
    starts = np.cumsum(lengths) - lengths
    fields = [
        np.insert(rest[0], starts, first)
        if rest and len(first) > 1
        else np.concatenate([first, *rest])
        for first, *rest in zip(firsts, *pieces, strict=True)
    ]
    return Curves(lengths + 1, *fields, *[np.empty(0)] * (5 - len(fields)))
