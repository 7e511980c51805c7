"""Allowing for the number of models: corrections, and comparisons with the best."""

from typing import NamedTuple

import numpy as np

from gpueval.formulas.counts import divide, mean_of_defined, sum_classes

CORRECTIONS = ("holm", "bonferroni", None)
_NODES = np.linspace(-7, 7, 113)  # for an integral over a standard normal variable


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


def adjusted_level(
    p_value: np.ndarray, adjusted: np.ndarray, alpha: float, correction: str | None
) -> np.ndarray:
    """For the tests against one model: levels whose intervals agree with the adjusted p-values.

    They are Bonferroni's, but narrower for a test that only Holm's steps find significant.
    """
    tests = max(1, int(np.count_nonzero(~np.isnan(p_value))) - 1) if correction else 1
    by_steps = (adjusted < alpha) & (p_value >= alpha / tests)
    return np.where(by_steps, alpha * divide(p_value, adjusted), alpha / tests)


def share_of_wins(samples: np.ndarray, estimate: np.ndarray, higher_is_better: bool) -> np.ndarray:
    """The share of resamples that each model (first axis) wins. A tie is shared.

    Where only some models are undefined, they stand at their estimates, and do not lose by default.
    """
    undefined = np.isnan(samples)
    samples = np.where(undefined & ~undefined.all(axis=0), estimate[:, None], samples)
    merit = samples if higher_is_better else -samples
    wins = merit == np.fmax.reduce(merit, axis=0)
    return mean_of_defined(divide(wins, wins.sum(axis=0)))


class Rivals(NamedTuple):
    """For each model, the others that could have come out as the best by luck.

    This is Hsu's comparison with the best. A model that is truly as good as any is called
    worse if its largest deficit looks too large, so that deficit is judged as the largest of
    `number` correlated normal scores, as in Dunnett's one-sided test.
    """

    number: np.ndarray
    correlation: np.ndarray  # the mean, between the model's differences from two of the others

    @classmethod
    def of(cls, std_error: np.ndarray) -> "Rivals":
        """From the (models, models) standard errors of the differences. A twin is no rival."""
        std_error = np.where(np.isfinite(std_error), std_error, 0.0)
        std_error = divide(std_error, std_error.max(), 0.0)
        count, inverse = (std_error > 0).sum(axis=1), divide(np.ones(1), std_error, 0.0)
        # The covariance of (i - j) and (i - k) is half of var(i - j) + var(i - k) - var(j - k).
        among_rivals = sum_classes(np.einsum("ij,jk->ik", inverse, std_error**2) * inverse)
        total = sum_classes(inverse) * sum_classes(std_error) - among_rivals / 2
        correlation = divide(total - count, count * (count - 1), 0.0)
        return cls(count, np.clip(correlation, 0.0, 0.95))

    def corrected(self, p_value: np.ndarray) -> np.ndarray:
        """Each model's two-sided p-value against the best, raised to allow for its rivals."""
        from scipy.special import log_ndtr, ndtri

        z = -ndtri(np.maximum(p_value, 1e-300) / 2)[:, None]
        shared = np.sqrt(self.correlation)[:, None]
        common = shared * z + _NODES  # the part that all deficits share, around its likely value
        all_below = self.number[:, None] * log_ndtr((z - shared * common) / np.sqrt(1 - shared**2))
        density = np.exp(-common * common / 2) * (_NODES[1] - _NODES[0]) / np.sqrt(2 * np.pi)
        chance = sum_classes(-np.expm1(all_below) * density)
        # Bonferroni's bound holds too, and makes this exact for up to two rivals.
        return np.maximum(p_value, np.minimum(chance, np.minimum(self.number * p_value / 2, 1.0)))

    def level(self, alpha: float) -> np.ndarray:
        """The p-value that `corrected` raises to `alpha`."""
        level = np.full(len(self.number), alpha)
        for _ in range(10 if self.number.max() > 2 else 0):  # the two are nearly proportional
            level = level * alpha / self.corrected(level)
        return level
