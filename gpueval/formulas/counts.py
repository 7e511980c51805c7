"""Metrics of tp, fp, fn and tn. A row of a table here is all that a new one needs.

It becomes a name in every call, and a method of `Confusion` and `Sweep`.

A bootstrap of many classes passes CuPy arrays, of which only the sums over classes come to the
host. So a scalar becomes an array by `[...]`, and never by `np.asarray`.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpueval.formulas import basis
from gpueval.formulas.basis import SHARE, SIGNED, Basis, Bounds
from gpueval.numerics.limbs import scale
from gpueval.numerics.pairwise import pairwise_sums

AVERAGES = (None, "macro", "micro", "weighted")
LARGEST_BETA = 1e100  # beyond it precision no longer shows, and the square would overflow


class Cells(NamedTuple):
    """One-vs-rest counts of one shape. Where there is a class axis, it is last."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray

    @classmethod
    def of_matrices(cls, matrix: np.ndarray) -> "Cells":
        """From (..., 2, 2), where rows are true and columns predicted."""
        return cls(matrix[..., 1, 1], matrix[..., 0, 1], matrix[..., 1, 0], matrix[..., 0, 0])

    def as_floats(self, class_axis: bool) -> "Cells":
        """In float64, at a scale where products of four neither overflow nor vanish."""
        if self.tp.dtype.kind != "f":
            return Cells(*[cell[...].astype(np.float64, "C") for cell in self])
        total = self.total
        exponent = np.frexp(total.max(axis=-1, keepdims=True) if class_axis else total)[1]
        scaled = (scale(cell, -exponent)[...] for cell in self)
        return Cells(*(cell.astype(np.float64, "C", copy=False) for cell in scaled))

    @property
    def total(self) -> np.ndarray:
        return (self.tp + self.fn) + (self.fp + self.tn)

    def both_sides(self) -> "Cells":
        """Binary counts as those of two classes."""
        return Cells(*(np.stack(pair, axis=-1) for pair in zip(self[::-1], self, strict=True)))


Ratio = Callable[[Cells], tuple[np.ndarray, np.ndarray]]
AddUp = Callable[[np.ndarray], np.ndarray]
Fill = float | np.ndarray  # what 0 / 0 gives: one number, or one for each model and class


def sum_classes(values: np.ndarray) -> np.ndarray:
    """Along contiguous rows NumPy sums in an order that only their length decides."""
    if hasattr(values, "get"):
        return pairwise_sums(values, sys.modules["cupy"]).get()
    return np.add.reduce(np.ascontiguousarray(values), -1)


def none_zero(values: Any) -> bool:
    values = values if hasattr(values, "size") else np.asarray(values)
    return bool(np.count_nonzero(values) == values.size if values.size < 2048 else values.all())


def divide(numerator: np.ndarray, denominator: ArrayLike, undefined: Fill = np.nan) -> np.ndarray:
    if none_zero(denominator):
        return np.true_divide(numerator, denominator)[...]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.true_divide(numerator, denominator)[...]
    np.copyto(ratio, undefined, where=np.equal(denominator, 0))
    return ratio


def mean_of_defined(values: np.ndarray, weights: np.ndarray | bool = True) -> np.ndarray:
    """The weighted mean along the last axis, leaving NaN out."""
    defined = ~np.isnan(values)
    weights = (defined * weights).astype(np.float64, copy=False)
    return divide(sum_classes(np.where(defined, values, 0.0) * weights), sum_classes(weights))


def fbeta(beta: float) -> Ratio:
    if beta > LARGEST_BETA:
        return PER_CLASS["recall"].ratio
    square = beta * beta
    return lambda c: ((1 + square) * c.tp, square * (c.tp + c.fn) + (c.tp + c.fp))


def _agreement(c: Cells) -> np.ndarray:
    # Equal to n * tp - true * predicted, but with no large terms to cancel.
    return c.tp * c.tn - c.fp * c.fn


class PerClass(NamedTuple):
    """A metric of one class against the rest. It takes every average."""

    ratio: Ratio  # where its denominator is 0, the metric is `zero_division`
    basis: Basis
    meaning: str = ""  # the first line of its method's docstring
    higher_is_better: bool = True
    bounds: Bounds = SHARE


PER_CLASS = {
    "precision": PerClass(
        lambda c: (c.tp, c.tp + c.fp),
        basis.PREDICTED_POSITIVES,
        "tp / (tp + fp): how many of the alarms are right.",
    ),
    "recall": PerClass(
        lambda c: (c.tp, c.tp + c.fn),
        basis.POSITIVES,
        "tp / (tp + fn): how many of the positives are found.",
    ),
    "specificity": PerClass(lambda c: (c.tn, c.tn + c.fp), basis.NEGATIVES, "tn / (tn + fp)."),
    "fpr": PerClass(
        lambda c: (c.fp, c.tn + c.fp),
        basis.NEGATIVES,
        "The false positive rate, fp / (tn + fp).",
        higher_is_better=False,
    ),
    "fnr": PerClass(
        lambda c: (c.fn, c.tp + c.fn),
        basis.POSITIVES,
        "The false negative rate, fn / (tp + fn).",
        higher_is_better=False,
    ),
    "npv": PerClass(
        lambda c: (c.tn, c.tn + c.fn),
        basis.PREDICTED_NEGATIVES,
        "The negative predictive value, tn / (tn + fn).",
    ),
    "f1": PerClass(
        fbeta(1.0),
        basis.of_fbeta(1.0),
        "The harmonic mean of precision and recall; also the Dice coefficient.",
    ),
    "jaccard": PerClass(
        lambda c: (c.tp, c.tp + c.fp + c.fn),
        basis.UNION,
        "tp / (tp + fp + fn); also intersection over union.",
    ),
    "youden": PerClass(
        lambda c: (_agreement(c), (c.tp + c.fn) * (c.tn + c.fp)),
        basis.BOTH_SIDES,
        "Recall + specificity - 1.",
        bounds=SIGNED,
    ),
}


def per_class(ratio: Ratio, cells: Cells, zero_division: Fill) -> np.ndarray:
    numerator, denominator = ratio(cells)
    if none_zero(denominator):
        return np.true_divide(numerator, denominator)[...]
    values = divide(numerator, denominator, zero_division)
    np.copyto(values, np.nan, where=cells.total == 0)
    return values


def _mcc_spread(c: Cells, add_up: AddUp) -> np.ndarray:
    return add_up((c.tp + c.fp) * (c.tn + c.fn)) * add_up((c.tp + c.fn) * (c.tn + c.fp))


def _mcc(c: Cells, add_up: AddUp) -> np.ndarray:
    spread = _mcc_spread(c, add_up)
    values = divide(add_up(_agreement(c)), np.sqrt(spread), 0.0)
    return values if none_zero(spread) else np.where(add_up(c.total) > 0, values, np.nan)


def _kappa(c: Cells, add_up: AddUp) -> np.ndarray:
    by_chance = (c.tp + c.fn) * (c.tn + c.fn) + (c.tp + c.fp) * (c.tn + c.fp)
    return divide(2 * add_up(_agreement(c)), add_up(by_chance))


def _balanced_accuracy(c: Cells) -> np.ndarray:
    # One division, so that equally good thresholds get equal values.
    positives, negatives = c.tp + c.fn, c.tn + c.fp
    both = 2 * positives * negatives
    values = divide(c.tp * negatives + c.tn * positives, both)
    return values if none_zero(both) else np.where(both > 0, values, divide(c.tp + c.tn, c.total))


def _share_of(part: np.ndarray, c: Cells) -> np.ndarray:
    return divide(sum_classes(part), sum_classes(c.tp + c.fn))


class PerModel(NamedTuple):
    """A metric of all the classes together."""

    binary: Callable[[Cells], np.ndarray]  # element by element
    multiclass: Callable[[Cells], np.ndarray]
    meaning: str = ""  # the first line of its method's docstring
    basis: Basis = basis.ALL_ROWS
    higher_is_better: bool = True
    bounds: Bounds = SHARE
    # Given for a metric that calls 0 / 0 zero, so that a resample can leave it out instead.
    denominator: Callable[[Cells, AddUp], np.ndarray] | None = None
    # A multi-label task has a value for each label, whose mean is the name with "_macro".
    per_label: bool = True


_ERROR = PerModel(
    lambda c: divide(c.fp + c.fn, c.total),
    lambda c: _share_of(c.fn, c),
    "1 - accuracy.",
    higher_is_better=False,
    per_label=False,
)
PER_MODEL = {
    "accuracy": PerModel(
        lambda c: divide(c.tp + c.tn, c.total),
        lambda c: _share_of(c.tp, c),
        "The share of samples that are right; for a multi-label confusion, in every label.",
        per_label=False,
    ),
    "error": _ERROR,
    "hamming_loss": _ERROR._replace(meaning="The share of single decisions that are wrong."),
    "balanced_accuracy": PerModel(
        _balanced_accuracy,
        lambda c: mean_of_defined(divide(c.tp, c.tp + c.fn)),
        "The mean recall of the classes in the truth; for multi-label, of each label.",
        basis.BOTH_SIDES,
    ),
    "mcc": PerModel(
        lambda c: _mcc(c, np.asarray),
        lambda c: _mcc(c, sum_classes),
        "Matthews' correlation coefficient; for multi-label, of each label.",
        basis.AGREEMENT,
        bounds=SIGNED,
        denominator=_mcc_spread,
    ),
    "kappa": PerModel(
        lambda c: _kappa(c, np.asarray),
        lambda c: _kappa(c, sum_classes),
        "Cohen's agreement beyond chance; for multi-label, of each label.",
        basis.AGREEMENT,
        bounds=SIGNED,
    ),
}


def weighted_kappa(matrix: np.ndarray, power: int) -> np.ndarray:
    """Cohen's kappa of (..., C, C) counts, where an error costs its distance to this power."""
    size = matrix.shape[-1]
    shares = scale(matrix, -np.frexp(matrix.max(axis=(-2, -1), keepdims=True))[1])
    cost = np.abs(np.subtract.outer(np.arange(size), np.arange(size))).astype(np.float64) ** power
    true, predicted = sum_classes(shares), sum_classes(shares.swapaxes(-1, -2))
    expected = sum_classes(sum_classes(cost * predicted[..., None, :]) * true)
    return 1 - divide(sum_classes(sum_classes(cost * shares)) * sum_classes(true), expected)
