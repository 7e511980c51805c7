"""Intervals for the worst of some slices, and for the gap between the highest and the lowest.

The slice that looks worst was helped there by luck, so the end that says how good the worst may be
(or how small the gap) comes from intervals that hold for all slices at once. The other end must
hold only for the slice that truly is the worst, so ordinary intervals serve. Slices are last.
"""

from collections.abc import Callable

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.formulas.quantiles import moments

Ends = tuple[np.ndarray, np.ndarray]
# The slices' ends at a confidence. The flag asks for ends that hold far into the tails.
EndsAt = Callable[[float, bool], Ends]

_CANDIDATES = 8  # slices at each extreme, among which a gap's ends are sought
_MOST_CORRELATION = 0.5  # more is not relied on, since errors that were not seen need not share it


def worst_ends(
    values: np.ndarray, ends_at: EndsAt, confidence: float, higher_is_better: bool
) -> Ends:
    each, together = ends_at(confidence, False), ends_at(_shared(confidence, _count(values)), True)
    if higher_is_better:
        return _reduced(np.fmin, each[0]), _reduced(np.fmin, together[1])
    return _reduced(np.fmax, together[0]), _reduced(np.fmax, each[1])


def gap_ends(
    values: np.ndarray, ends_at: EndsAt, confidence: float, samples: np.ndarray | None
) -> Ends:
    """From the intervals of the slices' differences, by Newcombe's method (1998).

    `samples` are (..., slices, resamples), or None if the slices are independent.
    """
    count, gap = _count(values), _reduced(np.fmax, values) - _reduced(np.fmin, values)
    low, high = ends_at(_shared(confidence, count * (count - 1)), True)
    least = _largest_difference(values, low - values, values - high, samples, -1)
    low, high = ends_at(confidence, False)
    most = _largest_difference(values, high - values, values - low, samples, 1)
    return np.minimum(least, gap), np.maximum(most, gap)


def _largest_difference(
    values: np.ndarray, first: np.ndarray, second: np.ndarray, samples: np.ndarray | None, side: int
) -> np.ndarray:
    """The largest end of a difference on one `side`, and at least 0.

    A slice moves a difference by `first` as its first term, and by `second` as its second.
    """
    largest = np.zeros(values.shape[:-1])
    tops = np.argsort(-(values + first / np.sqrt(2)), axis=-1, kind="stable")[..., :_CANDIDATES]
    bottoms = np.argsort(values - second / np.sqrt(2), axis=-1, kind="stable")[..., :_CANDIDATES]
    lower, other = (np.take_along_axis(each, bottoms, -1) for each in (values, second))
    for top in np.moveaxis(tops[..., None], -2, 0):
        upper, one = (np.take_along_axis(each, top, -1) for each in (values, first))
        variance = one * one + other * other
        if samples is not None:
            shared = 2 * _correlation(samples, top, bottoms) * one * other
            variance = variance - np.where(np.isfinite(shared), shared, 0.0)
        ends = np.where(top == bottoms, 0.0, upper - lower + side * np.sqrt(variance))
        largest = np.fmax(largest, _reduced(np.fmax, ends))
    return largest


def _correlation(samples: np.ndarray, one: np.ndarray, others: np.ndarray) -> np.ndarray:
    first, second = (np.take_along_axis(samples, places[..., None], -2) for places in (one, others))
    a, b, apart = (moments(each).std_error for each in (first, second, first - second))
    found = divide(a * a + b * b - apart * apart, 2 * a * b, 0.0)
    return np.clip(np.nan_to_num(found), -1.0, _MOST_CORRELATION)


def _count(values: np.ndarray) -> int:
    return int(np.max((~np.isnan(values)).sum(axis=-1), initial=0))


def _shared(confidence: float, count: int) -> float:
    """Bonferroni's confidence for each of so many intervals."""
    return 1 - max((1 - confidence) / max(count, 1), 1e-14)


def _reduced(extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
    return extreme.reduce(values, axis=-1, initial=np.nan)
