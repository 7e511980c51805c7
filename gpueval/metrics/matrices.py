"""`confusion_matrix` and `multilabel_confusion_matrix`."""

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.inputs.options import one_of
from gpueval.inputs.untraced import untraced
from gpueval.metrics.arguments import flag
from gpueval.metrics.counters import chosen_labels, class_counter_for, counter_for, per_row
from gpueval.metrics.undefined import warn
from gpueval.types import ArrayLike

_AXES = {"true": 1, "pred": 0, "all": None}


@untraced
def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: str | None = None,
) -> np.ndarray:
    """The (C, C) counts, with true classes in rows and predicted classes in columns.

    `labels` picks and orders the classes; a row with any other label is left out. `normalize`
    divides by the sum of each row ("true"), of each column ("pred") or of everything ("all").

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    normalize : "true", "pred", "all" or None
        What the counts are divided by.

    Returns
    -------
    array of shape (classes, classes)

    Examples
    --------
    >>> print(ge.metrics.confusion_matrix([0, 1, 1, 0], [0, 1, 0, 0]))
    [[2 0]
     [1 1]]
    """
    one_of(normalize, "normalize", (*_AXES, None))
    counter = class_counter_for("confusion_matrix", y_true, y_pred, sample_weight)
    matrix = counter.matrix(labels, wrap=normalize is None)
    if len(matrix) == 1 and labels is None:
        warn("The data has one class, so the matrix is 1 x 1. List all in labels.", UserWarning)
    if normalize is None:
        return matrix
    return divide(matrix, matrix.sum(axis=_AXES[normalize], keepdims=True), 0.0)


@untraced
def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> np.ndarray:
    """[[tn, fp], [fn, tp]] for each class, or with `samplewise` for each multi-label row.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    samplewise : bool
        Count each multi-label row in place of each class.

    Returns
    -------
    array of shape (classes, 2, 2), or (samples, 2, 2)

    Examples
    --------
    >>> print(ge.metrics.multilabel_confusion_matrix([0, 1, 1, 0], [0, 1, 0, 0], labels=[1]))
    [[[2 0]
      [1 1]]]
    """
    counter = counter_for(y_true, y_pred, sample_weight)
    chosen, weight = chosen_labels(counter, labels), counter.inputs.weight
    by_row = flag(samplewise, "samplewise")
    cells = per_row(counter, chosen, "samplewise=True") if by_row else counter.per_class(chosen)
    matrices = np.stack([cells.tn, cells.fp, cells.fn, cells.tp], axis=-1).reshape(-1, 2, 2)
    if weight is None:
        return matrices
    return matrices * weight.numbers()[:, None, None] if by_row else matrices.astype(np.float64)
