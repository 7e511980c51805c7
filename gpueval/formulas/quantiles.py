"""Intervals from the quantiles of resamples, which lie along the last axis. NaN is left out."""

from typing import Literal, NamedTuple, get_args

import numpy as np

from gpueval.formulas.counts import divide, mean_of_defined, sum_classes

Method = Literal["auto", "percentile", "basic", "bca"]
METHODS = get_args(Method)


class Jackknife(NamedTuple):
    """A metric with each unit, or each group of units, left out."""

    values: np.ndarray  # (..., replicates)
    copies: np.ndarray  # (replicates,): how many interchangeable units each stands for
    strata: np.ndarray  # (replicates,), ascending


class Spread(NamedTuple):
    low: np.ndarray
    high: np.ndarray
    std_error: np.ndarray
    n_undefined: np.ndarray


class Moments(NamedTuple):
    """Of the samples that are not NaN."""

    std_error: np.ndarray
    n_undefined: np.ndarray
    mean: np.ndarray


def moments(samples: np.ndarray) -> Moments:
    undefined = np.isnan(samples)
    n_undefined = undefined.sum(axis=-1)
    count = samples.shape[-1] - n_undefined
    with np.errstate(invalid="ignore"):  # a function of the caller's may give infinities
        # Measured from the smallest sample, so that equal samples have a spread of exactly 0.
        smallest = np.fmin.reduce(samples, axis=-1)
        deviations = samples - smallest[..., None]
        deviations[undefined] = 0.0
        above = divide(sum_classes(deviations), count)
        deviations -= above[..., None]
        deviations[undefined] = 0.0
        variance = divide(sum_classes(deviations * deviations), np.maximum(count - 1, 0))
        return Moments(np.sqrt(variance), n_undefined, smallest + above)


def bootstrap_spread(
    estimate: np.ndarray,
    samples: np.ndarray,
    confidence: float,
    method: str,
    jackknife: Jackknife | None,
) -> Spread:
    ordered = np.sort(samples, axis=-1)  # NaN last
    std_error, n_undefined, _ = moments(ordered)
    count = samples.shape[-1] - n_undefined
    tail = (1 - confidence) / 2
    levels = np.array([tail, 1 - tail])
    if jackknife is not None:
        levels = _bca_levels(estimate, ordered, count, levels, jackknife)
    with np.errstate(invalid="ignore"):  # a function of the caller's may give infinities
        place = levels * np.maximum(count - 1, 0)[..., None]
        below = np.floor(place)
        lower = np.take_along_axis(ordered, below.astype(np.intp), axis=-1)
        upper = np.take_along_axis(ordered, np.ceil(place).astype(np.intp), axis=-1)
        ends = np.where(lower == upper, lower, lower + (upper - lower) * (place - below))
        low, high = ends[..., 0], ends[..., 1]
        if method == "basic":
            low, high = 2 * estimate - high, 2 * estimate - low
    return Spread(low, high, std_error, n_undefined)


def _bca_levels(
    estimate: np.ndarray,
    ordered: np.ndarray,
    count: np.ndarray,
    levels: np.ndarray,
    jackknife: Jackknife,
) -> np.ndarray:
    from scipy.special import ndtr, ndtri

    point = np.asarray(estimate)[..., None]
    twice_below = (ordered < point).sum(axis=-1) + (ordered <= point).sum(axis=-1)
    twice_all = 2 * np.maximum(count, 1)
    bias = ndtri(np.clip(twice_below, 1, twice_all - 1) / twice_all)[..., None]
    moved = bias + ndtri(levels)
    stretch = np.maximum(1 - _acceleration(jackknife)[..., None] * moved, 1e-12)
    return ndtr(bias + moved / stretch)


@np.errstate(invalid="ignore")  # a function of the caller's may give infinities
def _acceleration(jackknife: Jackknife) -> np.ndarray:
    values, copies, strata = jackknife
    influence = np.zeros(values.shape)
    for stratum in np.split(np.arange(len(strata)), np.flatnonzero(np.diff(strata)) + 1):
        within, size = values[..., stratum], copies[stratum].sum()
        centre = mean_of_defined(within, copies[stratum])[..., None]
        influence[..., stratum] = (size - 1) / max(size, 1) * (centre - within)
    influence[~np.isfinite(influence)] = 0.0
    squares = influence * influence * copies
    return divide(sum_classes(squares * influence), 6 * sum_classes(squares) ** 1.5, 0.0)
