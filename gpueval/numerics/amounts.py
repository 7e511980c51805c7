"""Real amounts, such as losses, as integers, so that their sums do not depend on order.

An amount from 0 to 64 is rounded to a whole number of units of 2^-90. A table of amounts ends in
an axis of `PLACES` digits in base 2^24, lowest first. For each limb of the weights, those spell the
exact sum of amount x weight's digit. A digit may be out of range, or negative, until the table is
`carried`, so each backend is free to add up in its own way.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpueval.numerics.limbs import DIGIT_BITS

PLACES = 5
# So many can be added in an int64: words of amounts below 36.5, and products of two digits.
MOST_WORDS, MOST_PRODUCTS = 7 << 13, 1 << 15
_FRACTION_BITS = 90
_MASK = (1 << DIGIT_BITS) - 1
# The last place of these floats is 2^-90 and 2^-42. So adding one rounds an amount to that unit,
# and leaves the number of units in the sum's low bits. Their own sum is exact, so one subtraction
# takes away an amount's coarse part and adds the fine rounder to the rest.
_FINE, _COARSE = 1.5 * 2.0**-38, 1.5 * 2.0**10
_ROUNDER_BITS = np.array([_FINE, _COARSE]).view(np.int64)

# Gives an `out=` of some dtype that is shaped like an array, from a named slot; or None.
Room = Callable[[str, np.ndarray, Any], np.ndarray | None]


def no_room(slot: str, like: np.ndarray, dtype: Any) -> None:
    """Leaves NumPy to allocate."""


def to_words(amounts: np.ndarray, room: Room = no_room) -> tuple[np.ndarray, np.ndarray]:
    """Int64 (low, high), where the units are low + high x 2^48. Overwrites the float64 amounts."""
    high = np.add(amounts, _COARSE, out=room("first", amounts, np.float64))
    amounts -= np.subtract(high, _COARSE + _FINE, out=room("second", amounts, np.float64))
    words = amounts.view(np.int64), high.view(np.int64)
    for word, rounder in zip(words, _ROUNDER_BITS, strict=True):
        word -= rounder
    return words


def summed_words(amounts: np.ndarray, room: Room, starts: np.ndarray | None = None) -> np.ndarray:
    """The words of (rows, columns), summed over runs of `MOST_WORDS` rows: (2, runs, columns).

    `starts` are the first rows of other runs, which are not empty and no longer.
    """
    starts = np.arange(0, len(amounts), MOST_WORDS) if starts is None else starts
    stops = np.append(starts[1:], len(amounts))

    def summed(rounded: np.ndarray) -> Any:
        words = rounded.view(np.int64)
        if words.shape[1] == 1:
            return np.add.reduceat(words[:, 0], starts)[:, None]
        return [np.einsum("rc->c", run) for run in np.split(words, starts[1:])]

    coarse = np.add(amounts, _COARSE, out=room("first", amounts, np.float64))
    high = summed(coarse)
    coarse -= _COARSE + _FINE
    amounts -= coarse
    # The rounders' bits are taken off once, from sums that may have wrapped around.
    return [summed(amounts), high] - _ROUNDER_BITS[:, None, None] * (stops - starts)[:, None]


def from_words(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Words, or sums of them, as digits along a new first axis."""
    digits = np.zeros((PLACES, *low.shape), np.int64)
    for place, word in ((0, low), (2, high)):
        np.bitwise_and(word, _MASK, out=digits[place])
        np.right_shift(word, DIGIT_BITS, out=digits[place + 1])
    return digits


def digits_of_sums(amounts: np.ndarray) -> np.ndarray:
    """Carried digits, along a new first axis, of the amounts' sums along their last axis."""
    if amounts.shape[-1] == 1:
        return carry(from_words(*to_words(amounts[..., 0])))
    starts = np.arange(0, amounts.shape[-1], MOST_WORDS)
    words = [np.add.reduceat(word, starts, axis=-1) for word in to_words(amounts)]
    return carry(from_words(*words).sum(axis=-1))


def carry(digits: np.ndarray) -> np.ndarray:
    """Brings all digits but the highest into range, in place. They lie along the first axis."""
    for place in range(PLACES - 1):
        digits[place + 1] += digits[place] >> DIGIT_BITS
        digits[place] &= _MASK
    return digits


def carried(table: np.ndarray) -> np.ndarray:
    """A table of amounts in its one canonical form."""
    return np.moveaxis(carry(np.moveaxis(table, -1, 0).copy()), 0, -1)


def relative_counts(limbs: np.ndarray) -> np.ndarray:
    """Counts as floats, in units of their highest limb, so that weights of any size are safe."""
    total = limbs[0].astype(np.float64)
    for limb in limbs[1:]:
        total *= 2.0**-DIGIT_BITS
        total += limb
    return total


def relative_sums(table: np.ndarray) -> np.ndarray:
    """The same for a table of amounts (limbs, ..., PLACES)."""
    of_limbs = relative_counts(carry(np.moveaxis(table, -1, 0).copy()))
    return relative_counts(of_limbs) * 2.0 ** (DIGIT_BITS * (PLACES - 1) - _FRACTION_BITS)
