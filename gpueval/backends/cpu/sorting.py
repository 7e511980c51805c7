"""Sort keys with a small payload. Packed in one integer, that is far quicker than argsort."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpueval.numerics.extremes import largest, smallest


class Sorted(NamedTuple):
    """Rows of `level << bits | payload`, ascending. Levels order and tie as the keys did."""

    packed: np.ndarray
    bits: int
    keys_of: Callable[[np.ndarray], np.ndarray]  # from levels

    def entries(self, packed: np.ndarray) -> np.ndarray:
        """The places that some of `packed` had before `sort_with_entries`."""
        return (packed & ((1 << self.bits) - 1)) >> 1


def sort_with(keys: np.ndarray, payload: np.ndarray, bits: int) -> Sorted:
    """Sort each row of `keys`. `payload` broadcasts against them, and is below 2^bits."""
    low, high = smallest(keys), int(largest(keys))
    levels, gap = keys, 0
    room = 8 * keys.itemsize - bits
    if low < 0 < high and (high - low).bit_length() == room + 1 and -low < 1 << (room + bits - 1):
        # Logits span every key, but none lies near zero: closing that gap frees the payload's bit.
        unsigned = np.abs(keys).view(f"u{keys.itemsize}")
        unsigned -= 1
        gap = int(unsigned.min())
        levels, low, high = keys - np.sign(keys) * gap, low + gap, high - gap
    needed = (high - low).bit_length() + bits
    if needed > 64:
        return _by_argsort(keys, payload, bits)
    dtype, width = (np.int32, 32) if needed <= 32 else (np.int64, 64)
    half = 1 << (width - 1 - bits)
    middle = 0 if -half <= low and high < half else (low + high + 1) // 2
    if middle:
        levels = levels - levels.dtype.type(middle)
        levels = levels.view(f"i{levels.itemsize}")
    packed = np.left_shift(levels, bits, dtype=dtype, casting="unsafe")
    packed |= payload
    packed.sort(axis=1)

    def keys_of(found: np.ndarray) -> np.ndarray:
        found = found.astype(np.int64) + middle
        return found + np.sign(found) * gap if gap else found

    return Sorted(packed, bits, keys_of)


def _by_argsort(keys: np.ndarray, payload: np.ndarray, bits: int) -> Sorted:
    order = keys.argsort(axis=1)
    ascending = np.take_along_axis(keys, order, axis=1).reshape(-1)
    new = np.ones(len(ascending), bool)
    np.not_equal(ascending[1:], ascending[:-1], out=new[1:])
    distinct = ascending[new]
    packed = np.cumsum(new, out=ascending).reshape(keys.shape)
    packed <<= bits
    packed |= np.take_along_axis(np.broadcast_to(payload, keys.shape), order, axis=1)
    if bits == 1:
        packed.sort(axis=1, kind="stable")  # orders payloads within ties; quick when nearly sorted
    return Sorted(packed, bits, lambda levels: distinct.take(levels - 1))


def sort_with_entries(keys: np.ndarray, positive: np.ndarray) -> Sorted:
    """Sorted with the payload `entry << 1 | positive`, an entry being a place within its row."""
    size = keys.shape[1]
    twice = np.arange(0, 2 * size, 2, dtype=np.int32 if size < 1 << 30 else np.int64)
    payload = np.bitwise_or(twice, positive, out=twice[None] if len(positive) == 1 else None)
    return sort_with(keys, payload, size.bit_length() + 1)


def low_bit(packed: np.ndarray) -> np.ndarray:
    return (packed.astype(np.uint8) & 1).view(bool)


def tie_ends(ranked: Sorted, start: int, stop: int) -> np.ndarray:
    """Which of the columns `start` to `stop` hold the last of their row's equal scores."""
    levels = ranked.packed[:, start : stop + 1] >> ranked.bits
    ends = np.ones((len(levels), stop - start), bool)
    np.not_equal(levels[:, :-1], levels[:, 1:], out=ends[:, : levels.shape[1] - 1])
    return ends
