"""Weights in a ranking. Its steps are found as if there were none, and their counts looked up."""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.sorting import low_bit
from gpueval.numerics.areas import Steps
from gpueval.numerics.limbs import from_limbs, to_digits


def side_and_entry(positive: np.ndarray) -> tuple[np.ndarray, int]:
    """A payload to sort with: the side, and below it each entry's place. And the bits it takes."""
    size = positive.shape[1]
    dtype = np.int32 if size < 1 << 30 else np.int64
    payload = np.left_shift(positive, size.bit_length(), dtype=dtype)
    payload |= np.arange(size, dtype=dtype)
    return payload, size.bit_length() + 1


class Weighing:
    """Of rankings that lie between `edges`, sorted with the payload of `side_and_entry`.

    It takes the entries off `packed`, in place. An array `low` has one for each ranking.
    """

    def __init__(
        self,
        packed: np.ndarray,
        edges: np.ndarray,
        weights: np.ndarray,
        low: np.ndarray | int | None,
    ) -> None:
        flat, bits, self._alone = packed.reshape(-1), len(weights).bit_length(), len(edges) == 2
        # The running sums from the top down: the positives' from this array's start, and the
        # negatives' from its end. Each side begins with a 0.
        self._sums = np.empty(len(flat) + 2, np.int64 if low is None else np.float64)
        self._sums[0] = self._sums[-1] = 0
        sides = _Side(self._sums[1:], low), _Side(self._sums[-2::-1], low)
        piece = chunks.ranked_piece(len(flat)) if self._alone else max(1, len(flat))
        for stop in range(len(flat), 0, -piece) or [0]:
            part = flat[max(0, stop - piece) : stop]
            entries = part & ((1 << bits) - 1)
            part >>= bits
            positive = low_bit(part)
            for side, chosen in zip(sides, (positive, ~positive), strict=True):
                places = chosen.nonzero()[0]
                sizes = None if self._alone else np.diff(places.searchsorted(edges))[::-1]
                side.extend(weights.take(entries.take(places)[::-1]), sizes)
        # A ranking's sums come after those of the later rankings.
        tp_sizes, fp_sizes = (side.sizes[::-1] for side in sides)
        self._starts = [sizes.sum() - sizes.cumsum() for sizes in (tp_sizes, fp_sizes)]
        self.positives, self.negatives = self._top(0, tp_sizes, 1), self._top(1, fp_sizes, 1)

    def weighed(self, steps: Steps) -> Steps:
        counts = [self._top(place // 2, steps[place], steps.lengths) for place in range(4)]
        return Steps._make([*counts, steps.lengths])

    def _top(self, side: int, counts: np.ndarray, lengths: np.ndarray | int) -> np.ndarray:
        """The weight of so many positives (side 0) or negatives. A ranking has `lengths` counts."""
        if not self._alone:
            counts = (self._starts[side].repeat(lengths) + counts) * (counts > 0)
        return self._sums.take(~counts if side else counts)


class _Side:
    """Writes the running sums of weights, which come in pieces."""

    def __init__(self, out: np.ndarray, low: np.ndarray | int | None) -> None:
        self._out, self._low = out, low
        self._above: dict[int, int] = {}  # each limb of the pieces so far
        self.sizes = np.zeros(1, np.int64)

    def extend(self, weights: np.ndarray, sizes: np.ndarray | None) -> None:
        """More of one ranking; or the whole of several, the last first, which have these sizes."""
        low, start = self._low, self.sizes[0]
        if isinstance(low, np.ndarray):
            low = int(low[0]) if sizes is None else low[::-1].repeat(sizes)
        digits = to_digits(weights, low)
        # A float's lowest limbs and an integer's highest change no bit while they are 0.
        used = [k for k, digit in enumerate(digits) if digit is not None or k in self._above]
        limbs = np.zeros((len(used), len(weights) + 1), np.int64)
        for sums, limb in zip(limbs, used, strict=True):
            if (digit := digits[limb]) is not None:
                digit.cumsum(out=sums[1:])  # with one axis and not in place, it releases the GIL
            if sizes is None:
                sums += self._above.get(limb, 0)
                self._above[limb] = sums[-1]
            else:
                sums[1:] -= sums.take(sizes.cumsum() - sizes).repeat(sizes)
        counts = from_limbs(limbs[:, 1:], None if low is None else low + used[0])
        self._out[start : start + len(weights)] = counts
        self.sizes = self.sizes + len(weights) if sizes is None else sizes
