"""The counts above each distinct score, a piece of the ranking at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.rows import Rows
from gpueval.backends.cpu.sorting import low_bit, sort_with, sort_with_entries, tie_ends
from gpueval.backends.protocol import Curves
from gpueval.numerics.keys import key_values
from gpueval.numerics.limbs import FLOAT_LIMBS, INTEGER_LIMBS, from_limbs, to_digits


class Points(NamedTuple):
    """Distinct scores, ascending and row by row, with the counts above each."""

    lengths: np.ndarray
    levels: np.ndarray
    above: np.ndarray  # (2, limbs, points): the positives, and all samples


class Walk:
    """Walks up sorted rows. Several rows are one piece; a long row is many."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        count, size = rows.keys.shape
        piece = max(1, size if count > 1 else chunks.CHUNK_VALUES // 8)
        self._pieces = [(start, min(start + piece, size)) for start in range(0, size, piece)]
        limbs = 1 if rows.weights is None else INTEGER_LIMBS if rows.low is None else FLOAT_LIMBS
        self.totals = np.zeros((2, limbs, count, 1), np.int64)  # positives, and all samples
        for start, stop in self._pieces:
            positive = rows.positive[:, start:stop]
            for limb, digit in self._digits(slice(start, stop), positive):
                self.totals[0, limb] += (digit * positive).sum(axis=-1, keepdims=True)
                self.totals[1, limb] += digit.sum(axis=-1, keepdims=True)
        self.positives, self.negatives = self.sides(self.totals[..., 0])
        if rows.weights is None:
            self.ranked = sort_with(rows.keys, rows.positive, 1)
        else:
            self.ranked = sort_with_entries(rows.keys, rows.positive)

    def _digits(
        self, entries: slice | np.ndarray, like: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        if self._rows.weights is None:
            return [(0, np.ones(like.shape, np.int64))]
        digits = to_digits(self._rows.weights[entries], self._rows.low)
        return [(limb, digit) for limb, digit in enumerate(digits) if digit is not None]

    def sides(self, limbs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts of positives and of negatives, from limbs like `Points.above`."""
        low = self._rows.low
        return from_limbs(limbs[0], low), from_limbs(limbs[1] - limbs[0], low)

    def __iter__(self) -> Iterator[Points]:
        above = self.totals.copy()
        packed, bits, _ = self.ranked
        for start, stop in self._pieces:
            part, ends = packed[:, start:stop], tie_ends(self.ranked, start, stop)
            places, lengths = np.flatnonzero(ends), ends.sum(axis=1)
            positive = low_bit(part)
            limbs = np.repeat(above[..., 0], lengths, axis=2)
            for limb, digit in self._digits((part & ((1 << bits) - 1)) >> 1, part):
                for side, amounts in enumerate((digit * positive, digit)):
                    passed = np.cumsum(amounts, axis=1)
                    limbs[side, limb] -= passed.take(places)
                    above[side, limb] -= passed[:, -1:]
            yield Points(lengths, part.take(places) >> bits, limbs)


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
            piece += walk.sides(np.repeat(walk.totals[..., 0], points.lengths, 2) - points.above)
        pieces.append(piece)
    starts = np.cumsum(lengths) - lengths
    fields = [
        np.insert(rest[0], starts, first)
        if rest and len(first) > 1
        else np.concatenate([first, *rest])
        for first, *rest in zip(firsts, *pieces, strict=True)
    ]
    return Curves(lengths + 1, *fields, *[np.empty(0)] * (5 - len(fields)))
