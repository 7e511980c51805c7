"""The default interval: Wilson's, at an effective sample size (after Korn and Graubard, 1998).

Everything here is a pure function of arrays, which broadcast and may have any leading axes.
"""

import math
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from gpueval.formulas.basis import Bounds
from gpueval.formulas.counts import divide
from gpueval.formulas.evidence import UNSEEN_ERRORS, Evidence

_FEW_EVENTS = 3.5  # up to three, as Brown, Cai and DasGupta advise; the half allows for rounding


def check_confidence(confidence: Any) -> None:
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise ValueError(
            f"confidence is {confidence!r}. Pass a share between 0 and 1, such as 0.95."
        )


def normal_quantile(confidence: float) -> float:
    return NormalDist().inv_cdf((1 + confidence) / 2)


def wilson_interval(share: Any, count: Any, z: float) -> tuple[np.ndarray, np.ndarray]:
    centre = (count * share + z * z / 2) / (count + z * z)
    half = z * np.sqrt(count * share * (1 - share) + z * z / 4) / (count + z * z)
    low, high = np.maximum(centre - half, 0), np.minimum(centre + half, 1)
    return np.minimum(low, share), np.maximum(high, share)


def effective_size(share: Any, variance: Any, size: Any) -> np.ndarray:
    """The number of rows of which a plain proportion would have this variance.

    Data with few errors understates its own variance, so that is raised towards the variance of a
    proportion of `size` rows. It is raised by a few errors' worth at most, which is nothing on
    large data. An unknown variance gives 0.
    """
    spread, size = share * (1 - share), np.maximum(size, 1e-100)
    raised = np.minimum(spread / size, variance + UNSEEN_ERRORS / (size * size))
    at_an_end = spread == 0
    count = np.where(at_an_end, size, spread / (np.maximum(variance, raised) + at_an_end))
    return np.fmax(count, 0.0)


def score_interval(
    estimate: Any,
    std_error: Any,
    bounds: Bounds,
    size: Any,
    degrees: Any,
    confidence: float,
    bias: Any = None,
    exact: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The ends of an interval that holds its estimate and stays within `bounds`.

    `size` is as in `effective_size`, and `degrees` are those of the standard error, or infinite.
    `bias` is how far the resamples lie above the estimate. The truth may lie as far below it, so
    the end on that side moves out by as much. A metric that lacks a bound gets Student's interval.
    `exact` widens the ends to Clopper and Pearson's, since Wilson's fail far into the tails.
    """
    from scipy.special import stdtrit

    lowest, highest = bounds
    span, z = highest - lowest, normal_quantile(confidence)
    reach = z
    if not (isinstance(degrees, float) and degrees == math.inf):
        # A bootstrap of k units understates a variance by (k - 1) / k.
        reach = -stdtrit(degrees, (1 - confidence) / 2) * np.sqrt(1 + 1 / degrees)
    with np.errstate(invalid="ignore"):  # a function of the caller's may give infinities
        if span == math.inf:
            half = np.where(np.isnan(std_error), np.inf, reach * std_error)
            low, high = estimate - half, estimate + half
        else:
            share = np.minimum(np.maximum((estimate - lowest) / span, 0.0), 1.0)
            count = effective_size(share, (std_error / span) ** 2, size) * (z / reach) ** 2
            low, high = _of_share(share, count, z, confidence)
            if exact:
                low = np.minimum(low, _exact_low(share, count, confidence))
                high = np.maximum(high, 1 - _exact_low(1 - share, count, confidence))
            low, high = lowest + span * low, lowest + span * high
            if bias is not None:
                low, high = low - np.fmax(bias, 0.0), high - np.fmin(bias, 0.0)
    low, high = np.maximum(low, lowest), np.minimum(high, highest)
    return np.minimum(low, estimate), np.maximum(high, estimate)


def _of_share(
    share: np.ndarray, count: np.ndarray, z: float, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import gammaincinv

    low, high = wilson_interval(share, count, z)
    # With one to three events, Wilson's end on their side is too far from the bound, and its
    # coverage dips to 84%. Brown, Cai and DasGupta (2001) take that end from Poisson's law.
    events = count * np.minimum(share, 1 - share)
    few = (events > 0) & (events < _FEW_EVENTS)
    if few.any():
        gap = np.ones(few.shape)
        gap[few] = gammaincinv(events[few], 1 - confidence) / count[few]
        low = np.where(share <= 0.5, np.minimum(low, gap), low)
        high = np.where(share >= 0.5, np.maximum(high, 1 - gap), high)
    return low, high


def _exact_low(share: np.ndarray, count: np.ndarray, confidence: float) -> np.ndarray:
    from scipy.special import betaincinv

    hits = share * count
    return np.where(hits > 0, betaincinv(hits, count - hits + 1, (1 - confidence) / 2), 0.0)


def size_of_interval(evidence: Evidence, estimate: Any, std_error: Any, bounds: Bounds) -> Any:
    if evidence.units is evidence.rows or bounds[1] - bounds[0] == math.inf:
        return evidence.size
    # A count of k independent errors lies sqrt(k) standard errors from the bound.
    from_bound = np.minimum(estimate - bounds[0], bounds[1] - estimate)
    return evidence.size_given(np.fmax(divide(from_bound, std_error, 0.0), 0.0) ** 2)


def degrees_of_interval(evidence: Evidence, bounds: Bounds) -> np.ndarray | float:
    bounded = bounds[1] - bounds[0] < math.inf
    return evidence.degrees_beyond_rows() if bounded else evidence.degrees()
