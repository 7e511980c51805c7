"""Metrics that give one number for all classes."""

import math
from typing import Any

import numpy as np

from gpueval.formulas.counts import PER_MODEL, Cells, divide, sum_classes
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTICLASS
from gpueval.metrics.arguments import flag, number
from gpueval.metrics.counters import class_counter_for, match_counter_for
from gpueval.metrics.undefined import warn
from gpueval.results.confusion import Confusion


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows that are right (in every label), or without `normalize` their count."""
    right, wrong = match_counter_for(y_true, y_pred, sample_weight).right_and_wrong()
    return right / (right + wrong) if flag(normalize, "normalize") else right


def zero_one_loss(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The share of rows that are wrong (in any label), or without `normalize` their count."""
    right, wrong = match_counter_for(y_true, y_pred, sample_weight).right_and_wrong()
    return wrong / (right + wrong) if flag(normalize, "normalize") else wrong


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The share of labels that are wrong."""
    counter = match_counter_for(y_true, y_pred, sample_weight)
    if counter.inputs.multilabel:
        cells = counter.per_class().as_floats(class_axis=True)
        return float(PER_MODEL["hamming_loss"].binary(Cells(*map(sum_classes, cells))))
    right, wrong = counter.right_and_wrong()
    return wrong / (right + wrong)


def balanced_accuracy_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, adjusted: bool = False
) -> float:
    """The mean recall of the classes in `y_true`; `adjusted` rescales it so that chance is 0."""
    cells = class_counter_for("balanced_accuracy_score", y_true, y_pred, sample_weight).per_class()
    classes = np.count_nonzero(cells.tp + cells.fn)
    if classes < len(cells.tp):
        warn("Some classes have no true samples, and are left out of the mean.", UserWarning)
    score = PER_MODEL["balanced_accuracy"].multiclass(cells)
    if not flag(adjusted, "adjusted"):
        return float(score)
    if classes == 1:
        warn("y_true has one class, so chance is perfect and no score can be adjusted for it.")
        return math.nan if score == 1 else -math.inf
    return float(divide(score - 1 / classes, np.asarray(1 - 1 / classes)))


def matthews_corrcoef(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The correlation of true and predicted classes, from -1 to 1; 0 if either is constant."""
    cells = class_counter_for("matthews_corrcoef", y_true, y_pred, sample_weight).per_class()
    return float(PER_MODEL["mcc"].multiclass(cells.as_floats(class_axis=True)))


def cohen_kappa_score(
    y1: Any,
    y2: Any,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Any = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """How far two raters agree beyond chance.

    With `weights` ("linear" or "quadratic"), a disagreement costs more the further apart its two
    classes stand in `labels`, or else in sorted order.
    """
    one_of(weights, "weights", ("linear", "quadratic", None))
    if replace_undefined_by == replace_undefined_by:  # not NaN
        number(replace_undefined_by, "replace_undefined_by", -1, 1)
    counter = class_counter_for("cohen_kappa_score", y1, y2, sample_weight, ("y1", "y2"))
    if labels is None and weights is None:  # no matrix is needed, however many classes there are
        kappa = PER_MODEL["kappa"].multiclass(counter.per_class().as_floats(class_axis=True))
    else:
        kappa = Confusion.from_matrix(counter.matrix(labels), task=MULTICLASS).kappa(weights)
    if not np.isnan(kappa):
        return float(kappa)
    warn(
        "Kappa is undefined, because the rows that count hold fewer than two classes. The result "
        f"is replace_undefined_by, {replace_undefined_by}."
    )
    return float(replace_undefined_by)
