"""A batch of resamples side by side, so that one sparse product counts them all."""

from typing import Any

import numpy as np

from gpueval.backends.cpu.scratch import Room
from gpueval.backends.encoded import Incidence
from gpueval.backends.protocol import Draws

_PIECE_VALUES = 1 << 17  # what is drawn or turned at a time, to stay in cache


def drawing_bytes(resamples: int, units: int) -> int:
    """The room that `multiplicities` takes."""
    return (resamples + 5 * _drawn_at_once(resamples, units)) * units


def _drawn_at_once(resamples: int, units: int) -> int:
    return min(resamples, max(1, 4 * _PIECE_VALUES // max(1, units)))


def multiplicities(draws: Draws, room: Room) -> np.ndarray:
    """How often each resample draws each unit, (resamples, units)."""
    from scipy.sparse import csr_array

    starts, landed = draws.block_starts, draws.landed
    resamples, units = len(landed), int(starts[-1])
    stride = -(-units // 16)  # Philox blocks, of sixteen 16-bit words
    stream = np.random.Philox(key=draws.key, counter=draws.first * stride)
    firsts, masks = starts[:-1].astype(np.int32), (np.diff(starts) - 1).astype(np.uint16)
    step = _drawn_at_once(resamples, units)
    picks, ones = room.take((step * units,), np.int32), room.take((step * units,), np.uint8)
    ones[:] = 1
    # A unit is drawn about once; 256 times or more has a probability below 10^-500.
    drawn = room.take((resamples, units), np.uint8)
    for start in range(0, resamples, step):
        counts = landed[start : start + step]
        rows, size = len(counts), len(counts) * units
        words: np.ndarray = stream.random_raw(4 * stride * rows).view(np.uint16).reshape(rows, -1)
        words = words[:, :units].reshape(-1)
        _pick(words, counts, firsts, masks, picks[:size])
        bounds = np.arange(0, size + 1, units, dtype=np.int32)
        # SciPy adds up repeated entries in half of `bincount`'s time, and needs no wide table.
        entries = csr_array((ones[:size], picks[:size], bounds), (rows, units))
        entries.toarray(out=drawn[start : start + rows])
    return drawn


def _pick(
    words: np.ndarray, landed: np.ndarray, firsts: np.ndarray, masks: np.ndarray, picks: np.ndarray
) -> None:
    counts = landed.reshape(-1)
    firsts, masks = np.tile(firsts, len(landed)), np.tile(masks, len(landed))
    if len(words) < 4096 * len(counts):
        words &= masks.repeat(counts)
        np.add(words, firsts.repeat(counts), out=picks)
        return
    ends = counts.cumsum().tolist()
    for start, end, first, mask in zip([0, *ends], ends, firsts, masks, strict=False):
        picks[start:end] = words[start:end] & mask
        picks[start:end] += first


class Lanes:
    """Multiplicities as (units, resamples). The narrower they are, the more SciPy takes at once."""

    def __init__(self, drawn: np.ndarray, room: Room) -> None:
        self.resamples, self.most = len(drawn), int(drawn.max(initial=0))
        self.drawn, self._room = drawn, room
        self._turned: dict[type, np.ndarray] = {}

    def sum_dtype(self, count: int | None) -> type:
        """A dtype that holds the sum of so many multiplicities; of any, if None."""
        largest = 1 << 31 if count is None else self.most * max(1, count)
        return np.int16 if largest < 1 << 15 else np.int32 if largest < 1 << 31 else np.int64

    def for_sums_of(self, count: int | None) -> np.ndarray:
        dtype = self.sum_dtype(count)
        if dtype not in self._turned:
            lanes = self._room.take(self.drawn.shape[::-1], dtype)
            step = max(64, _PIECE_VALUES // self.resamples)
            for start in range(0, len(lanes), step):
                lanes[start : start + step] = self.drawn[:, start : start + step].T.copy()
            self._turned[dtype] = lanes
        return self._turned[dtype]


def as_matrices(incidence: Incidence, units: int, spare_cells: int = 0) -> list[Any]:
    """A SciPy matrix for each limb, or None if its amounts are all 0. Spare cells are empty."""
    from scipy.sparse import csr_array

    entries, amounts = len(incidence.units), incidence.amounts
    starts = np.append(incidence.starts, [entries] * spare_cells)
    starts = starts.astype(np.int32 if entries < 1 << 31 else np.int64)
    shape = (len(starts) - 1, units)
    if amounts is None:
        return [csr_array((np.ones(entries, np.int16), incidence.units, starts), shape)]
    return [
        csr_array((limb, incidence.units, starts), shape) if limb.any() else None
        for limb in amounts
    ]
