"""Default intervals for the metrics of probabilities. Every array broadcasts."""

import math
from typing import Any

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.numerics.logarithm import LEAST_PROBABILITY

# A resample scatters about the data as the data does about the truth, so among calibrated bins the
# resamples show sqrt(2) - 1 of ECE's bias on average. They show least when it is largest, though,
# so the low end needs about twice the 2.4 that this suggests.
_ECE_BIAS = 5.0
# These three were set by the simulations of benchmarks/coverage/losses.py.
_RARE_EVENTS, _TYPICAL_LOSSES, _CERTAIN_MISTAKES = 2.5, 14.0, 2.0
_LARGEST_LOSS = -math.log(LEAST_PROBABILITY)


def gamma_ends(
    estimate: Any, std_error: Any, rows: Any, degrees: Any, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """For a mean of losses, of which a few large ones hold much (after Fay and Feuer, 1997).

    The high end allows for large losses that the data may have missed by chance.
    """
    from scipy.special import gammaincinv, ndtri, stdtrit

    def quantile(mean: Any, variance: Any, level: float) -> np.ndarray:
        events = np.clip(divide(mean * mean, variance, np.inf), 1e-300, 1e300)
        return mean * (gammaincinv(events, level) / events)

    tail = (1 - confidence) / 2
    # Student's allowance for a rough standard error, which a bootstrap also understates.
    variance = (std_error * stdtrit(degrees, tail) / ndtri(tail)) ** 2 * (1 + 1 / degrees)
    typical = divide(variance, estimate, 0.0)  # of the losses that make up the mean
    with np.errstate(invalid="ignore"):
        low = quantile(estimate, variance, tail)
        high = quantile(estimate + typical, variance + typical * typical, 1 - tail)
    high = np.maximum(high, estimate + _unseen(estimate, typical, rows, tail))
    # Even if all losses are alike, the rows could have missed a share that have none.
    low = np.minimum(low, estimate * tail ** (1 / np.maximum(rows, 1)))
    low, high = np.fmax(low, 0.0), np.fmin(high, _LARGEST_LOSS)  # also where they are unknown
    return np.minimum(low, estimate), np.maximum(high, estimate)


def _unseen(estimate: Any, typical: Any, rows: Any, tail: float) -> np.ndarray:
    """How much a few mistakes that the rows happened to miss would add to their mean loss."""
    rows = np.maximum(rows, 1)
    # A calibrated model's would be events so rare that the rows could have missed them.
    calibrated = _RARE_EVENTS * np.log(rows / tail)
    # A model that is too sure gives itself away by large losses, or by having almost none.
    most = _CERTAIN_MISTAKES * _LARGEST_LOSS
    too_sure = np.maximum(_TYPICAL_LOSSES * typical * rows, most * np.exp(-estimate * rows))
    return np.maximum(calibrated, np.minimum(too_sure, most)) / rows


def ece_allowance(noise: Any, bias: Any) -> np.ndarray:
    """How far chance alone may have raised ECE.

    `noise` is what independent rows would add. `bias`, how far the resamples lie above the
    estimate, also shows what rows that err together add.
    """
    return np.fmax(noise, _ECE_BIAS * np.fmax(bias, 0.0))
