"""Intervals and p-values. Resamples lie along the last axis, and NaN ones are left out."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gpueval.formulas.counts import divide, mean_of_defined, sum_classes

METHODS = ("percentile", "basic", "bca")
CORRECTIONS = ("holm", "bonferroni", None)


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


def normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def bootstrap_spread(
    estimate: np.ndarray,
    samples: np.ndarray,
    confidence: float,
    method: str,
    jackknife: Jackknife | None,
) -> Spread:
    ordered = np.sort(samples, axis=-1)  # NaN last
    undefined = np.isnan(ordered)
    n_undefined = undefined.sum(axis=-1)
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
        # Measured from the smallest sample, so that equal samples have a spread of exactly 0.
        shifted = np.where(undefined, 0.0, ordered - ordered[..., :1])
        deviations = np.where(
            undefined, 0.0, shifted - divide(sum_classes(shifted), count)[..., None]
        )
        variance = divide(sum_classes(deviations * deviations), np.maximum(count - 1, 0))
    return Spread(low, high, np.sqrt(variance), n_undefined)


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


def _acceleration(jackknife: Jackknife) -> np.ndarray:
    values, copies, strata = jackknife
    influence = np.zeros(values.shape)
    for stratum in np.split(np.arange(len(strata)), np.flatnonzero(np.diff(strata)) + 1):
        own, size = values[..., stratum], copies[stratum].sum()
        centre = mean_of_defined(own, copies[stratum])[..., None]
        influence[..., stratum] = (size - 1) / max(size, 1) * (centre - own)
    influence[~np.isfinite(influence)] = 0.0
    squares = influence * influence * copies
    return divide(sum_classes(squares * influence), 6 * sum_classes(squares) ** 1.5, 0.0)


def z_test(difference: np.ndarray, std_error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """z and its two-sided p-value. With no spread, p is 1 for level models and NaN for others."""
    from scipy.special import ndtr

    z = np.where((std_error == 0) & (difference == 0), 0.0, divide(difference, std_error))
    return z, 2 * ndtr(-np.abs(z))


def mcnemar_exact(only_row: np.ndarray, only_column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The smaller count of disagreements, and its two-sided binomial p-value."""
    from scipy.special import betainc

    fewer, more = np.minimum(only_row, only_column), np.maximum(only_row, only_column)
    p = np.where(fewer == more, 1.0, 2 * betainc(np.maximum(more, 1), fewer + 1, 0.5))
    return fewer.astype(np.float64), np.minimum(p, 1.0)


def wilson_interval(share: np.ndarray, count: int, z: float) -> tuple[np.ndarray, np.ndarray]:
    centre = (count * share + z * z / 2) / (count + z * z)
    half = z * np.sqrt(count * share * (1 - share) + z * z / 4) / (count + z * z)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)


def adjust(p_values: np.ndarray, correction: str | None) -> np.ndarray:
    """A symmetric matrix of p-values, corrected over its defined pairs."""
    adjusted = p_values.copy()
    if correction is None:
        return adjusted
    rows, columns = np.nonzero(np.triu(~np.isnan(p_values), 1))
    order = np.argsort(p_values[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    factors = np.arange(len(rows), 0, -1) if correction == "holm" else len(rows)
    raised = np.minimum(np.maximum.accumulate(p_values[rows, columns] * factors), 1.0)
    adjusted[rows, columns] = adjusted[columns, rows] = raised
    return adjusted


def share_of_wins(samples: np.ndarray, higher_is_better: bool) -> np.ndarray:
    """The share of resamples that each model (first axis) wins. A tie is shared."""
    merit = samples if higher_is_better else -samples
    wins = merit == np.fmax.reduce(merit, axis=0)
    return mean_of_defined(divide(wins, wins.sum(axis=0)))
