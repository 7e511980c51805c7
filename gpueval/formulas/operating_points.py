"""Choosing a threshold from a sweep."""

import numpy as np

from gpueval.numerics.keys import threshold_keys


def merits(values: np.ndarray, allowed: np.ndarray | bool, higher_is_better: bool) -> np.ndarray:
    """The best threshold has the highest merit. One that cannot be chosen has -inf."""
    return np.where(allowed & ~np.isnan(values), values if higher_is_better else -values, -np.inf)


def best_point(
    thresholds: np.ndarray,
    values: np.ndarray,
    allowed: np.ndarray,
    higher_is_better: bool,
    exact_dtypes: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's threshold, its value, and whether any is allowed.

    `exact_dtypes` holds the scores' dtype for each row of an exact sweep; None for a grid.
    """
    allowed = allowed & ~np.isnan(values)
    if exact_dtypes is not None and thresholds.shape[-1] > 1:
        # No threshold lets a score of -inf through.
        allowed[..., 0] &= thresholds[..., 1] > -np.inf
    merit = merits(values, allowed, higher_is_better)
    allowed &= merit == merit.max(axis=-1, keepdims=True)
    if exact_dtypes is None:
        highest = np.where(allowed, thresholds, -np.inf).max(axis=-1, keepdims=True)
        allowed &= thresholds == highest
    last = values.shape[-1] - 1
    place = last - allowed[..., ::-1].argmax(axis=-1)
    rows = np.indices(place.shape, sparse=True)

    def at(array: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.asarray(array[index] if array.ndim == 1 else array[(*rows, index)])

    reachable, threshold = at(allowed, place), at(thresholds, place)
    if exact_dtypes is not None:
        following = at(thresholds, np.minimum(place + 1, last))
        for dtype in set(exact_dtypes.flat):
            middle = _midway(threshold, following, dtype)
            chosen = np.array([each == dtype for each in exact_dtypes.flat]).reshape(place.shape)
            threshold = np.where(chosen, middle, threshold)
    value = np.where(reachable, at(values, place), np.nan)
    return np.where(reachable, threshold, np.inf)[()], value[()], reachable[()]


def _midway(lower: np.ndarray, upper: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Midway between scores, or on the lower where their dtype has no value between them."""
    finite = np.isfinite(lower) & np.isfinite(upper)
    with np.errstate(under="ignore", invalid="ignore"):
        middle = np.where(finite, lower / 2 + upper / 2, lower)
    low, key, high = threshold_keys([lower, middle, upper], dtype)
    return np.where((low < key) & (key < high), middle, lower)
