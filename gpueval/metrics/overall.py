"""Metrics that give one number for all classes."""

import math

import numpy as np

from gpueval.formulas.counts import PER_MODEL, Cells, divide, sum_classes
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTICLASS
from gpueval.inputs.untraced import untraced
from gpueval.metrics.arguments import flag, number
from gpueval.metrics.counters import class_counter_for, match_counter_for
from gpueval.metrics.labels import read_labels
from gpueval.metrics.undefined import warn
from gpueval.results.confusion import Confusion
from gpueval.types import ArrayLike


@untraced
def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows that are right (in every label), or without `normalize` their count.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    normalize : bool
        False gives the count in place of the share.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.accuracy_score([0, 1, 1, 0], [0, 1, 0, 0]))
    0.75
    """
    right, wrong = match_counter_for(y_true, y_pred, sample_weight).right_and_wrong()
    return right / (right + wrong) if flag(normalize, "normalize") else right


@untraced
def zero_one_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The share of rows that are wrong (in any label), or without `normalize` their count.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    normalize : bool
        False gives the count in place of the share.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.zero_one_loss([0, 1, 1, 0], [0, 1, 0, 0]))
    0.25
    """
    right, wrong = match_counter_for(y_true, y_pred, sample_weight).right_and_wrong()
    return wrong / (right + wrong) if flag(normalize, "normalize") else wrong


@untraced
def hamming_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The share of labels that are wrong.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.hamming_loss([0, 1, 1, 0], [0, 1, 0, 0]))
    0.25
    """
    counter = match_counter_for(y_true, y_pred, sample_weight)
    if counter.inputs.multilabel:
        cells = counter.per_class().as_floats(class_axis=True)
        return float(PER_MODEL["hamming_loss"].binary(Cells(*map(sum_classes, cells))))
    right, wrong = counter.right_and_wrong()
    return wrong / (right + wrong)


@untraced
def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """The mean recall of the classes in `y_true`; `adjusted` rescales it so that chance is 0.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,).
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    adjusted : bool
        Rescale so that chance is 0.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.balanced_accuracy_score([0, 1, 1, 0], [0, 1, 0, 0]))
    0.75
    """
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


@untraced
def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """The correlation of true and predicted classes, from -1 to 1; 0 if either is constant.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,).
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.matthews_corrcoef([0, 1, 1, 0], [1, 0, 0, 1]))
    -1.0
    """
    cells = class_counter_for("matthews_corrcoef", y_true, y_pred, sample_weight).per_class()
    return float(PER_MODEL["mcc"].multiclass(cells.as_floats(class_axis=True)))


@untraced
def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: str | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """How far two raters agree beyond chance.

    With `weights` ("linear" or "quadratic"), a disagreement costs more the further apart its two
    classes stand in `labels`, or else in sorted order.

    Parameters
    ----------
    y1, y2 : array-like
        The two raters' labels, of shape (samples,).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    weights : "linear", "quadratic" or None
        How a disagreement's cost grows with its distance.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    replace_undefined_by : float
        The result where kappa is undefined.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.cohen_kappa_score([0, 1, 1, 0], [0, 1, 0, 0]))
    0.5
    """
    one_of(weights, "weights", ("linear", "quadratic", None))
    if replace_undefined_by == replace_undefined_by:  # not NaN
        number(replace_undefined_by, "replace_undefined_by", -1, 1)
    counter = class_counter_for("cohen_kappa_score", y1, y2, sample_weight, ("y1", "y2"))
    if labels is None and weights is None:  # no matrix is needed, however many classes there are
        kappa = PER_MODEL["kappa"].multiclass(counter.per_class().as_floats(class_axis=True))
    else:
        if weights is None:  # a second mention adds an empty row and column, which changes nothing
            labels = list(dict.fromkeys(read_labels(labels, counter.classes)))
        kappa = Confusion.from_matrix(counter.matrix(labels), task=MULTICLASS).kappa(weights)
    if not np.isnan(kappa):
        return float(kappa)
    warn(
        "Kappa is undefined, because the rows that count hold fewer than two classes. The result "
        f"is replace_undefined_by, {replace_undefined_by}."
    )
    return float(replace_undefined_by)
