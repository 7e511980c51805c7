"""Sort keys with a small payload. Packed in one integer, that is far quicker than argsort."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from gpueval.numerics.extremes import largest, smallest
from gpueval.threads import run_all, thread_count

_PACKED_AT_ONCE = 1 << 16  # keys, so that each step of packing finds them in cache


class Sorted(NamedTuple):
    """Rows of `level << bits | payload`, ascending. Levels order and tie as the keys did."""

    packed: np.ndarray
    bits: int
    keys_of: Callable[[np.ndarray], np.ndarray]  # from levels

    def entries(self, packed: np.ndarray) -> np.ndarray:
        """The places that some of `packed` had before `sort_with_entries`."""
        return (packed & ((1 << self.bits) - 1)) >> 1


class Segments(NamedTuple):
    """The rankings that share one row of keys."""

    numbers: np.ndarray  # (n,): each key's ranking
    size: int
    lows: np.ndarray | None  # (size,): under float weights, each one's position of limb 0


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
        levels, low, high = np.sign(keys, out=unsigned.view(keys.dtype)), low + gap, high - gap
        levels *= -gap
        levels += keys
    needed = (high - low).bit_length() + bits
    if needed > 64:
        return _by_argsort(keys, payload, bits)
    dtype, width = (np.int32, 32) if needed <= 32 else (np.int64, 64)
    half = 1 << (width - 1 - bits)
    middle = 0 if -half <= low and high < half else (low + high + 1) // 2
    if middle:
        levels = np.subtract(levels, levels.dtype.type(middle), out=levels if gap else None)
        levels = levels.view(f"i{levels.itemsize}")
    ours = levels is not keys and levels.dtype == dtype
    packed = np.left_shift(levels, bits, levels if ours else None, dtype=dtype, casting="unsafe")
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
    _order_ties(packed, new)
    return Sorted(packed, bits, lambda levels: distinct.take(levels - 1))


def _order_ties(packed: np.ndarray, opens: np.ndarray) -> None:
    """Sorts the payloads within each level. A stable sort is quick where little is out of order."""
    if not opens.all():
        packed.sort(kind="stable" if 8 * np.count_nonzero(opens) > 7 * opens.size else None)


def sort_with_entries(keys: np.ndarray, positive: np.ndarray) -> Sorted:
    """Sorted with the payload `entry << 1 | positive`, an entry being a place within its row."""
    return sort_with(keys, *entry_payload(positive))


def entry_payload(positive: np.ndarray) -> tuple[np.ndarray, int]:
    """`entry << 1 | positive`, and the bits that it takes."""
    size = positive.shape[1]
    twice = np.arange(0, 2 * size, 2, dtype=np.int32 if size < 1 << 30 else np.int64)
    payload = np.bitwise_or(twice, positive, out=twice[None] if len(positive) == 1 else None)
    return payload, size.bit_length() + 1


def sort_segments(
    keys: np.ndarray, segments: Segments, payload: np.ndarray, bits: int
) -> tuple[Sorted, np.ndarray]:
    """Sorts 1-D keys by segment and then by key, into one row whose levels rise throughout.

    Also gives the lowest level that each segment can have, and one above every level.
    """
    low = smallest(keys)
    key_bits = (int(largest(keys)) - low).bit_length()
    room, firsts = 63 - segments.size.bit_length(), np.arange(segments.size + 1)
    if key_bits + bits <= room:
        packed = _packed(segments.numbers, keys, low, 0, key_bits, payload, bits)
        _sort_on_threads(packed)
        mask = (1 << key_bits) - 1
        return Sorted(packed[None], bits, lambda levels: (levels & mask) + low), firsts << key_bits
    # Sort by the keys' leading bits, and then put right the few that those do not tell apart.
    entry_bits = len(keys).bit_length()
    kept = min(key_bits, room - entry_bits)
    entries = np.arange(len(keys))
    rough = _packed(segments.numbers, keys, low, key_bits - kept, kept, entries, entry_bits)
    _sort_on_threads(rough)
    order = np.bitwise_and(rough, (1 << entry_bits) - 1, out=entries)
    rough >>= entry_bits
    bounds, opens = rough.searchsorted(firsts << kept), _settle_ties(rough, order, keys)
    levels = np.cumsum(opens, out=rough)
    floors = np.where(bounds < len(keys), levels.take(bounds, mode="clip"), len(keys) + 1)
    levels <<= bits
    levels |= payload.take(order)
    _order_ties(levels, opens)
    return Sorted(levels[None], bits, _keys_of_levels(keys, order, opens)), floors


def _packed(
    numbers: np.ndarray,
    keys: np.ndarray,
    low: int,
    dropped: int,
    key_bits: int,
    payload: np.ndarray,
    bits: int,
) -> np.ndarray:
    """Int64 of three fields: the number, `(key - low) >> dropped`, and the payload."""
    packed = np.empty(len(keys), np.int64)

    def pack(start: int) -> None:
        part = slice(start, start + _PACKED_AT_ONCE)
        fields = np.subtract(keys[part], low, dtype=np.int64, out=packed[part])
        if dropped:  # unsigned, since the difference may have wrapped round
            np.right_shift(fields.view(np.uint64), dropped, out=fields.view(np.uint64))
        fields |= np.left_shift(numbers[part], key_bits, dtype=np.int64)
        fields <<= bits
        fields |= payload[part]

    run_all(pack, range(0, len(keys), _PACKED_AT_ONCE))
    return packed


def _sort_on_threads(values: np.ndarray) -> None:
    """In place. Splitting at the median is quick, and leaves halves that are sorted apart."""

    def halves(part: np.ndarray) -> list[np.ndarray]:
        part.partition(len(part) // 2)
        return np.split(part, [len(part) // 2])

    parts = [values]
    while len(parts[0]) >= 2 * _PACKED_AT_ONCE and 2 * len(parts) <= thread_count():
        parts = [half for pair in run_all(halves, parts) for half in pair]
    run_all(np.ndarray.sort, parts)


def _settle_ties(rough: np.ndarray, order: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Sorts `order` by whole keys where `rough` ties. Gives which places then open a level."""
    opens = np.ones(len(keys), bool)
    np.not_equal(rough[1:], rough[:-1], out=opens[1:])
    tied = np.flatnonzero(~opens)

    def differ() -> np.ndarray:
        return keys.take(order.take(tied)) != keys.take(order.take(tied - 1))

    mixed = rough.take(tied[differ()])
    if len(mixed):
        mixed = mixed[np.diff(mixed, prepend=-1) > 0]
        starts, stops = rough.searchsorted(mixed), rough.searchsorted(mixed, "right")
        lengths = stops - starts
        places = (stops - lengths.cumsum()).repeat(lengths) + np.arange(lengths.sum())
        entries = order.take(places)
        order[places] = entries.take(np.lexsort((keys.take(entries), rough.take(places))))
        opens[tied] = differ()
    return opens


def _keys_of_levels(
    keys: np.ndarray, order: np.ndarray, opens: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    distinct = cache(lambda: keys.take(order[opens]))  # areas never ask
    return lambda levels: distinct().take(levels - 1)


def low_bit(packed: np.ndarray) -> np.ndarray:
    return (packed.astype(np.uint8) & 1).view(bool)


def tie_ends(ranked: Sorted, start: int, stop: int) -> np.ndarray:
    """Which of the columns `start` to `stop` hold the last of their row's equal scores."""
    levels = ranked.packed[:, start : stop + 1] >> ranked.bits
    ends = np.ones((len(levels), stop - start), bool)
    np.not_equal(levels[:, :-1], levels[:, 1:], out=ends[:, : levels.shape[1] - 1])
    return ends
