"""Weights as integers, so that their sums do not depend on order.

A weight is written in base 2^24: its digit at position p is floor(w / 2^(24 p)) mod 2^24. A limb
is the int64 sum of the digits at one position, with no carry between limbs. Unweighted counts are
one limb at position 0, and integer weights have positions 0 to 2. Float weights have five: that
of the largest weight's leading digit and the four below. Positions are absolute, so sums made
apart and merged later have the limbs of one sum over everything.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import is_float

DIGIT_BITS = 24
INTEGER_LIMBS = 3
FLOAT_LIMBS = 5
# The position of the smallest float64's digit, and so the top position when no weight is above 0.
LOWEST_TOP = -1074 // DIGIT_BITS

_BASE = 1 << DIGIT_BITS
_SMALLEST = np.float64(5e-324)


def limbs_for(weights: np.dtype | None) -> int:
    return 1 if weights is None else FLOAT_LIMBS if is_float(weights) else INTEGER_LIMBS


def lowest_position(heaviest: np.ndarray | float) -> np.ndarray:
    """The position of limb 0, for float weights whose largest is given."""
    exponent = np.frexp(np.maximum(heaviest, _SMALLEST))[1].astype(np.int64)
    return (exponent - 1) // DIGIT_BITS - (FLOAT_LIMBS - 1)


def to_digits(weights: np.ndarray, low: np.ndarray | int | None) -> list[np.ndarray | None]:
    """The int64 digits of valid weights, lowest first; None stands for digits that are all 0.

    `low` is the position of the lowest digit of float weights, and None for integer weights.
    """
    if low is None:
        whole = weights.astype(np.int64, copy=False)
        used = max(1, -(-largest(whole).bit_length() // DIGIT_BITS))
        if used == 1:
            return [whole, None, None]
        return [
            (whole >> (DIGIT_BITS * limb)) & (_BASE - 1) if limb < used else None
            for limb in range(INTEGER_LIMBS)
        ]
    digits: list[np.ndarray | None] = [None] * FLOAT_LIMBS
    # One block for everything: as separate arrays, these would be paged in anew for each chunk.
    block = np.empty((FLOAT_LIMBS + 1, *weights.shape), np.int64)
    rest = scale(weights.astype(np.float64, copy=False), -DIGIT_BITS * (low + FLOAT_LIMBS - 1))
    for limb in reversed(range(FLOAT_LIMBS)):
        digit = np.floor(rest, out=block[-1, ...].view(np.float64))
        block[limb] = digit.astype(np.int32)  # the vectorised way to int64
        digits[limb] = block[limb]
        rest -= digit
        if not largest(rest):
            break
        rest *= _BASE
    return digits


def stacked_digits(weights: np.ndarray, low: np.ndarray | int | None) -> np.ndarray:
    """`to_digits` as one array, limbs first."""
    zeros = np.zeros(weights.shape, np.int64)
    return np.stack([zeros if digit is None else digit for digit in to_digits(weights, low)])


def used_limbs(used: Sequence[bool], low: int | None) -> tuple[slice, int | None]:
    """The limbs to keep, and their `low`. A float's lowest and an integer's highest limbs change no
    bit of a count if they are 0 throughout.
    """
    places = [limb for limb, nonzero in enumerate(used) if nonzero] or [
        0 if low is None else len(used) - 1
    ]
    if low is None:
        return slice(places[-1] + 1), None
    return slice(places[0], None), low + places[0]


def from_limbs(limbs: np.ndarray, low: np.ndarray | int | None) -> np.ndarray:
    """Counts from non-negative limbs (first axis): int64, or float64 when `low` is given.

    A float count is built by Horner's rule from the lowest limb up, `total / 2^24 + limb`, and
    then scaled by 2^(24 top). An array `low` runs along the limbs' second axis. Both may be
    CuPy arrays, here and in `scale`.
    """
    if low is None and len(limbs) == 1:
        return limbs[0]
    total = limbs[0].astype(np.float64, copy=False)
    for place, limb in enumerate(limbs[1:]):
        total = np.multiply(total, 1 / _BASE, out=total if place else None)
        total += limb
    if low is None:
        if np.count_nonzero(total >= 2.0 ** (62 - DIGIT_BITS * (len(limbs) - 1))):
            raise ValueError(
                "sample_weight adds up to more than 2^62, which integer counts cannot hold. "
                "Pass the weights as floats."
            )
        return reduce(np.add, [limb << (DIGIT_BITS * place) for place, limb in enumerate(limbs)])
    top = low + len(limbs) - 1
    if not isinstance(top, int):
        top = top.reshape(top.shape + (1,) * (total.ndim - top.ndim))
    total = scale(total, DIGIT_BITS * top)
    if np.count_nonzero(total > 2.0**1000):
        raise ValueError(
            "sample_weight adds up to more than 1e301, which float64 arithmetic cannot hold. "
            "Divide the weights by a constant."
        )
    return total


def scale(values: np.ndarray, exponent: np.ndarray | int) -> np.ndarray:
    """`values * 2^exponent` as float64: `ldexp`, but vectorised wherever the factor is a float."""
    with np.errstate(over="ignore", under="ignore"):
        far = abs(exponent) >= 1022 if type(exponent) is int else np.abs(exponent) >= 1022
        if not np.count_nonzero(far):
            return values * np.ldexp(1.0, exponent)
        return np.ldexp(values * np.float64(1), exponent)
