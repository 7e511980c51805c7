"""Default intervals for the metrics of probabilities. Every array broadcasts."""

from typing import Any

import numpy as np

from gpueval.formulas.counts import divide

# A resample scatters about the data as the data does about the truth, so among calibrated bins the
# resamples show sqrt(2) - 1 of ECE's bias on average. They show least when it is largest, though,
# so the low end needs about twice the 2.4 that this suggests.
_ECE_BIAS = 5.0
_UNSEEN_LOSSES = 2.5  # each that of an event which the rows would most likely have missed


def gamma_ends(
    estimate: Any, std_error: Any, rows: Any, degrees: Any, confidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """For a mean of losses, of which a few large ones hold much (after Fay and Feuer, 1997).

    The high end allows for one more large loss, which the data may have missed by chance.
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
    # Where no large loss was seen, nothing shows their size but that they must be rare.
    unseen = divide(_UNSEEN_LOSSES * np.log(np.maximum(rows, 1) / tail), rows, np.inf)
    high = np.maximum(high, estimate + unseen)
    low, high = np.where(np.isnan(low), 0.0, low), np.where(np.isnan(high), np.inf, high)
    return np.minimum(low, estimate), np.maximum(high, estimate)


def ece_allowance(noise: Any, bias: Any) -> np.ndarray:
    """How far chance alone may have raised ECE.

    `noise` is what independent rows would add. `bias`, how far the resamples lie above the
    estimate, also shows what rows that err together add.
    """
    return np.fmax(noise, _ECE_BIAS * np.fmax(bias, 0.0))
