"""Areas from grids and curves, and their averages over classes."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gpueval.formulas.counts import divide, mean_of_defined
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY
from gpueval.numerics.areas import (
    ROC,
    AreaSums,
    Steps,
    fixed_point,
    from_fixed_point,
    sum_steps,
    whole_pairs_fit,
)
from gpueval.numerics.counts import Counts
from gpueval.numerics.limbs import scale

# False keeps the columns apart. True pools them all into one, and a tuple pools all but those.
Pooled = bool | tuple[int, ...]


def pooling(average: str | None, classes: Classes) -> Any:
    """The `Pooled` that this average needs."""
    return average == "micro" and classes.task != BINARY and (classes.excluded or True)


def pooled_columns(values: np.ndarray, pooled: Pooled, axis: int) -> np.ndarray:
    return np.delete(values, pooled, axis) if isinstance(pooled, tuple) else values


def average_columns(
    areas: np.ndarray, positives: np.ndarray, average: str | None, classes: Classes
) -> np.ndarray:
    if classes.task == BINARY or average == "micro":
        return areas[..., 0]
    if average is None:
        return areas
    if average == "macro":
        return mean_of_defined(areas, classes.averaged)
    positives = positives * classes.averaged if classes.excluded else positives
    weights = scale(positives, -np.frexp(positives.max(axis=-1, keepdims=True))[1])
    return mean_of_defined(areas, weights)


def average_pairs(pairs: np.ndarray, classes: Classes) -> np.ndarray:
    """Hand and Till's area, from each class's area against each other class, (..., C * C)."""
    kept = classes.averaged
    return mean_of_defined(pairs, np.outer(kept, kept).ravel() if classes.excluded else True)


def grid_curves(counts: Counts, pooled: Pooled) -> tuple[np.ndarray, np.ndarray]:
    """tp and fp (models, columns, T + 2) from nothing predicted, down the grid, to everything."""
    bins = pooled_columns(counts["grid"], pooled, axis=2)
    bins = bins.sum(axis=2, keepdims=True) if pooled else bins
    above = np.zeros((*bins.shape[:-1], bins.shape[-1] + 1), np.int64)
    np.cumsum(bins[..., ::-1], axis=-1, out=above[..., 1:])
    return counts.value(above[..., 1, :]), counts.value(above[..., 0, :])


def curve_sums(
    tp: np.ndarray, fp: np.ndarray, kinds: Collection[str], ties: str = "halved"
) -> AreaSums:
    """The sums of curves that run from (0, 0) to the totals. Ties are "halved", "won" or "lost"."""
    fp_before = fp[..., 1:] if ties == "lost" else fp[..., :-1]
    fp_after = fp[..., :-1] if ties == "won" else fp[..., 1:]
    steps = Steps(tp[..., :-1], tp[..., 1:], fp_before, fp_after, np.array([tp.shape[-1] - 1]))
    return sum_steps(steps, tp[..., -1:], fp[..., -1:], kinds).reshape(tp.shape[:-1])


def roc_bounds(tp: np.ndarray, fp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The AUC if every pair that shares a bin is lost, and if every such pair is won."""
    low, high = (curve_sums(tp, fp, [ROC], ties).area(ROC) for ties in ("lost", "won"))
    exact = tp.dtype.kind != "f" and whole_pairs_fit(tp[..., -1] + fp[..., -1])
    slack = np.where(exact, 0.0, 1e-13)  # rounding must not put the exact AUC outside
    return np.maximum(low - slack, 0.0), np.minimum(high + slack, 1.0)


def partial_auc(tp: np.ndarray, fp: np.ndarray, max_fpr: float) -> np.ndarray:
    """The area up to `max_fpr`, standardised as McClish does: 0.5 is chance and 1 is perfect."""
    undefined = (tp[..., -1] == 0) | (fp[..., -1] == 0)
    tpr, fpr = divide(tp, tp[..., -1:], 0.0), divide(fp, fp[..., -1:], 0.0)
    shares = partial_shares(tpr[..., :-1], fpr[..., :-1], tpr[..., 1:], fpr[..., 1:], max_fpr)
    mean_tpr = from_fixed_point(fixed_point(shares).sum(axis=-2))
    return np.where(undefined, np.nan, standardised(mean_tpr, max_fpr))


def partial_shares(
    tpr: np.ndarray, fpr: np.ndarray, next_tpr: np.ndarray, next_fpr: np.ndarray, max_fpr: float
) -> np.ndarray:
    """What the line from each point to the next adds to the mean tpr up to `max_fpr`."""
    width = np.minimum(next_fpr, max_fpr) - np.minimum(fpr, max_fpr)
    height = tpr + (next_tpr - tpr) * divide(width, 2 * (next_fpr - fpr), 0.0)
    return width / max_fpr * height


def standardised(mean_tpr: np.ndarray, max_fpr: float) -> np.ndarray:
    by_chance = max_fpr / 2
    return 0.5 * (1 + (mean_tpr - by_chance) / (1 - by_chance))
