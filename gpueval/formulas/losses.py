"""Metrics of probabilities, from the tables of `Probabilities` and of the decisions beside them."""

import math

import numpy as np

from gpueval.formulas.basis import SHARE, Bounds
from gpueval.formulas.counts import divide, mean_of_defined, sum_classes
from gpueval.numerics.amounts import relative_counts, relative_sums
from gpueval.numerics.counts import Counts
from gpueval.statistics.probabilities import BINS, BRIER, LOG_LOSS, PREDICTED, Probabilities

Excluded = tuple[int, ...]  # the labels that an average leaves out

ECE = "ece"
LOSSES: dict[str, tuple[Probabilities, Bounds]] = {
    LOG_LOSS: (Probabilities(log_loss=True), (0.0, math.inf)),
    BRIER: (Probabilities(brier=True), SHARE),
    ECE: (Probabilities(bins=15), SHARE),
}
MULTICLASS_BRIER: Bounds = (0.0, 2.0)
_PLAIN_GAP = 3.5  # standard errors, past which a bin's gap is no longer taken for noise


def loss_values(
    counts: Counts, loss: str, average: str | None = None, excluded: Excluded = ()
) -> np.ndarray:
    """A value for each model and, if multi-label with no average, for each label."""
    sides, sums = _tables(counts, loss, average, excluded)
    if loss == ECE:
        sums = sum_classes(np.abs(relative_counts(sides[..., 1]) - sums))
    return _means(counts, sums, sides, average)


def ece_noise(
    counts: Counts, average: str | None, excluded: Excluded, rows: np.ndarray
) -> np.ndarray:
    """How much of ECE may be noise, which gives a calibrated bin a gap of 0.8 standard errors.

    `rows` is each model's effective number of them. Resamples cannot show this noise in a bin of
    few rows, but the predicted probabilities do.
    """
    sides, predicted = _tables(counts, ECE, average, excluded)
    weights, observed = relative_counts(sides.sum(axis=4)), relative_counts(sides[..., 1])
    whole = counts["rows"] if "rows" in counts else sides.sum(axis=(2, 3))
    row_weight = divide(relative_counts(whole.sum(axis=2)), rows, 0.0)[:, None, None]
    spread = np.maximum(*(part * (weights - part) for part in (predicted, observed)))
    std_error = np.sqrt(np.maximum(divide(spread, weights, 0.0) * row_weight, 0.0))
    gaps = np.minimum(divide(np.abs(observed - predicted), std_error, 0.0) / _PLAIN_GAP, 10)
    noise = math.sqrt(2 / math.pi) * std_error * np.exp(-(gaps**4))
    return _means(counts, sum_classes(noise), sides, average)


def _tables(
    counts: Counts, loss: str, average: str | None, excluded: Excluded
) -> tuple[np.ndarray, np.ndarray]:
    """The rows (limbs, models, labels, bins, 2), with the positives second; and their amounts."""
    if loss == ECE:
        sides = counts[BINS]
    elif "rows" in counts:
        sides = counts["matrix"].sum(axis=-1)[:, :, :, None]
    else:  # only the sum of the two sides is used
        sides = counts.margins()[:, :, None, :2].sum(axis=-1)[:, :, :, None]
    sums = counts[PREDICTED if loss == ECE else loss]
    if average is not None and excluded:
        sides, sums = (np.delete(table, excluded, axis=2) for table in (sides, sums))
    if average == "micro":
        sides, sums = sides.sum(axis=2, keepdims=True), sums.sum(axis=2, keepdims=True)
    return sides, relative_sums(sums)


def _means(counts: Counts, sums: np.ndarray, sides: np.ndarray, average: str | None) -> np.ndarray:
    values = divide(sums, relative_counts(sides.sum(axis=(3, 4))))
    if "rows" not in counts or average == "micro":  # only multi-label counts have that table
        return values[:, 0]
    if average is None:
        return values
    macro = mean_of_defined(values)
    if average == "macro":
        return macro
    weighted = mean_of_defined(values, relative_counts(sides[..., 1].sum(axis=3)))
    return np.where(np.isnan(weighted), macro, weighted)
