"""Score dtypes, and integer keys that order scores as their values do.

A float's key is its magnitude bits, negated for a negative float. So the two zeros share a key,
subnormals keep their order, and NaN lies beyond the infinities. An integer is its own key, except
that uint64 is shifted down by 2^63 to fit int64.
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from gpueval.numerics.extremes import smallest

# NumPy has no bfloat16. This dtype only names it: its values are held as uint16 bits.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
WIDE_FLOATS = frozenset(map(np.dtype, "fd"))  # which NumPy compares quickly as they are


@cache
def narrow_dtype(count: int) -> np.dtype:
    """The narrowest dtype that holds 0 to `count - 1` and mixes with signed integers."""
    return np.dtype(np.int64) if count > 1 << 32 else np.min_scalar_type(max(count, 1) - 1)


def is_float(dtype: np.dtype) -> bool:
    return dtype.kind in "fV"


def dtype_name(dtype: np.dtype) -> str:
    return "bfloat16" if dtype.kind == "V" else dtype.name


def storage_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype of the array that holds values of `dtype`."""
    return np.dtype(np.uint16) if dtype.kind == "V" else dtype


def as_numbers(stored: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Stored values in a dtype that NumPy can do arithmetic on."""
    if dtype.kind == "V":
        return np.left_shift(stored, np.uint32(16), dtype=np.uint32).view(np.float32)
    return stored


def order_keys(stored: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The keys of stored scores, as wide as the scores. May be a view of `stored`."""
    if not is_float(dtype):
        if dtype == np.uint64:
            return (stored ^ np.uint64(1 << 63)).view(np.int64)
        return stored.view(np.uint8) if dtype.kind == "b" else stored
    bits = stored.view(f"i{dtype.itemsize}")
    if smallest(bits) >= 0:
        return bits
    sign = bits >> (8 * dtype.itemsize - 1)
    keys = bits & ((1 << (8 * dtype.itemsize - 1)) - 1)
    keys ^= sign
    keys -= sign
    return keys


def key_values(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The float64 scores that keys stand for."""
    if not is_float(dtype):
        if dtype == np.uint64:
            keys = keys.astype(np.int64).view(np.uint64) ^ np.uint64(1 << 63)
        return keys.astype(np.float64)
    stored = np.abs(keys).astype(f"i{dtype.itemsize}", copy=False).view(storage_dtype(dtype))
    return np.copysign(as_numbers(stored, dtype), keys, dtype=np.float64)


def round_to(values: ArrayLike, dtype: np.dtype) -> np.ndarray:
    """Float64 values rounded to the nearest of a float dtype, as stored values (at least 1-D)."""
    exact = np.array(values, dtype=np.float64, ndmin=1)
    with np.errstate(over="ignore", under="ignore"):
        if dtype.kind != "V":
            return exact.astype(dtype)
        # Straight to 8 significant bits: by way of float32 a value could be rounded twice.
        spacing = np.maximum(np.frexp(exact)[1], -125) - 8
        rounded = np.ldexp(np.rint(np.ldexp(exact, -spacing)), spacing).astype(np.float32)
    return (rounded.view(np.uint32) >> 16).astype(np.uint16)


def threshold_keys(thresholds: ArrayLike, dtype: np.dtype) -> np.ndarray:
    """Int64 keys (at least 1-D) such that `score > threshold` is `score's key > key`."""
    if is_float(dtype):
        return order_keys(round_to(thresholds, dtype), dtype).astype(np.int64)
    whole = np.floor(np.array(thresholds, dtype=np.float64, ndmin=1))
    if dtype.itemsize < 8:
        lowest, highest = valid_keys(dtype, probabilities=False)
        return np.clip(whole, lowest - 1, highest).astype(np.int64)
    limits = np.iinfo(dtype)
    beyond = whole >= float(limits.max)
    inside = np.where(beyond, 0, np.maximum(whole, limits.min)).astype(dtype)
    inside[beyond] = limits.max
    return order_keys(inside, dtype)


def comparable_scores(stored: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Checked scores in a form that NumPy compares quickly: wide floats, or else keys."""
    return stored if dtype in WIDE_FLOATS else order_keys(stored, dtype)


def comparable_thresholds(thresholds: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Float64 thresholds, rounded to the scores' dtype, in the form of `comparable_scores`."""
    if dtype in WIDE_FLOATS:
        return round_to(thresholds, dtype)
    keys = threshold_keys(thresholds, dtype)
    narrow = keys.astype(order_keys(np.empty(0, f"u{dtype.itemsize}").view(dtype), dtype).dtype)
    return narrow if np.array_equal(narrow, keys) else keys


def valid_keys(dtype: np.dtype, probabilities: bool) -> tuple[int, int]:
    """The lowest and highest key of an acceptable score."""
    if is_float(dtype):
        top, infinity = _FLOAT_KEYS[dtype]
        return (0, top) if probabilities else (-infinity, infinity)
    shift = 1 << 63 if dtype == np.uint64 else 0
    if probabilities or dtype.kind == "b":
        return -shift, 1 - shift
    return np.iinfo(dtype).min - shift, np.iinfo(dtype).max - shift


def highest_probability(dtype: np.dtype) -> float:
    """Four last places past 1, where a softmax or a mean of probabilities may land by rounding.

    Float64 is allowed float32's, since lists and frames widen float32 scores.
    """
    return _HIGHEST_PROBABILITY.get(dtype, 1.0)


_HIGHEST_PROBABILITY = {
    np.dtype(dtype): 1 + 4 * 2.0**-fraction_bits
    for dtype, fraction_bits in ((BFLOAT16, 7), ("f2", 10), ("f4", 23), ("f8", 23))
}
_FLOAT_KEYS = {
    dtype: threshold_keys([top, np.inf], dtype).tolist()
    for dtype, top in _HIGHEST_PROBABILITY.items()
}
