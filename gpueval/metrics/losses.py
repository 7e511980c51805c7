"""`log_loss` and `brier_score_loss`."""

from functools import cache
from typing import Any, Literal

import numpy as np

from gpueval.formulas.losses import loss_values
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack
from gpueval.inputs.untraced import untraced
from gpueval.metrics import engine
from gpueval.metrics.arguments import Inputs, flag, read_scores
from gpueval.metrics.labels import distinct, read_labels
from gpueval.metrics.rankings import binary_stack, class_stack, column_classes, label_stack
from gpueval.metrics.undefined import warn
from gpueval.numerics.logarithm import LEAST_PROBABILITY
from gpueval.statistics.probabilities import BRIER, LOG_LOSS, Probabilities
from gpueval.statistics.wanted import Wanted
from gpueval.types import ArrayLike

_BLOCK_VALUES = 1 << 18


@untraced
def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike | str = "deprecated",
) -> float:
    """The mean of -ln(the probability of the true class), or else its sum.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (samples,), or a 0/1 matrix of shape (samples, classes).
    y_proba : array-like
        Probabilities of shape (samples, classes), with the classes in ascending order; or for two
        classes (samples,), those of the greater. As in scikit-learn, and unlike in `evaluate`, a
        probability counts as at least the machine epsilon of its own dtype.
    normalize : bool
        False gives the sum in place of the mean.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    labels : array-like, optional
        The classes, if `y_true` lacks some.
    y_pred : array-like, optional
        The name of `y_proba` before scikit-learn 1.9.

    Returns
    -------
    float

    Examples
    --------
    >>> print(round(ge.metrics.log_loss(["cat", "dog"], [0.5, 0.5]), 4))
    0.6931
    """
    if not isinstance(y_pred, str):
        if y_proba is not None:
            raise ValueError("y_pred is an older name of y_proba, and both are given. Pass one.")
        warn("y_pred was renamed to y_proba, as in scikit-learn 1.9. Use that.", FutureWarning)
        y_proba = y_pred
    normalize = flag(normalize, "normalize")
    inputs = read_scores(y_true, y_proba, sample_weight, "y_proba")
    mean, weight = _mean(inputs, _class_stack(inputs, labels), LOG_LOSS)
    return mean if normalize else mean * weight


@untraced
def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """The mean of (probability - outcome)², summed over the classes.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (samples,), or a 0/1 matrix of shape (samples, classes).
    y_proba : array-like
        Probabilities of shape (samples, classes), with the classes in ascending order; or for two
        classes (samples,), those of `pos_label`.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    pos_label : optional
        The positive class of a vector of probabilities. By default, 1 or the greater number.
    labels : array-like, optional
        The classes of a matrix of probabilities, if `y_true` lacks some.
    scale_by_half : bool or "auto"
        Whether to halve the sum. "auto" halves it for two classes.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.brier_score_loss([0, 1], [0.5, 1.0]))
    0.125
    """
    inputs = read_scores(y_true, y_proba, sample_weight, "y_proba")
    shape = inputs.pred.array.shape
    by_default = isinstance(scale_by_half, str) and scale_by_half == "auto"
    halved = shape[1:] < (3,) if by_default else flag(scale_by_half, "scale_by_half")
    stack = _positive_stack(inputs, pos_label) if len(shape) == 1 else _class_stack(inputs, labels)
    # A vector holds one of two classes, which have the same error.
    return _mean(inputs, stack, BRIER)[0] * (2 if len(shape) == 1 else 1) / (2 if halved else 1)


def _positive_stack(inputs: Inputs, positive: Any) -> Stack:
    present = [] if inputs.multilabel else distinct(inputs.truth, "y_true")
    if not 0 < len(present) <= 2:
        raise ValueError(
            "y_proba has one probability for each row, but y_true is not a vector of two classes. "
            "Pass a column of probabilities for each class."
        )
    if positive is None and inputs.truth.strings is not None:
        raise ValueError(f"y_true has the labels {present}. Say which is positive with pos_label.")
    if positive is None:
        positive = 1 if {0, 1} >= set(present) or {-1, 1} >= set(present) else present[-1]
    return binary_stack(inputs, present, positive)


def _class_stack(inputs: Inputs, labels: Any) -> Stack:
    if inputs.multilabel:
        return label_stack(inputs)
    present = distinct(inputs.truth, "y_true")
    given = None if labels is None else read_labels(labels, present)
    classes = given and sorted(set(given))
    if given and classes != given:
        warn(
            f"labels is {given[:8]}, but the columns of y_proba are read as the classes in "
            "ascending order. Sort labels, and put the columns in that order.",
            UserWarning,
        )
    if len(inputs.pred.array.shape) == 1:
        return binary_stack(inputs, present, column_classes(inputs, present, classes)[1])
    return class_stack(inputs, present, classes)


def _mean(inputs: Inputs, stack: Stack, loss: str) -> tuple[float, float]:
    """The mean over the rows of their losses, and their weight."""
    stack, dtype = stack.ruled(probabilities=True), stack.pred.dtype
    epsilon = float(np.finfo(dtype).eps) if dtype.kind == "f" else LEAST_PROBABILITY
    statistic = Probabilities(loss == LOG_LOSS, loss == BRIER, least=epsilon)
    wanted = _wanted(statistic)
    counts = engine.checked_count(stack, wanted, inputs.names)
    if stack.rules.has_columns:
        _warn_unless_normalised(inputs.pred.array)
    if not inputs.multilabel:
        rows = counts.margins()[:, :, :2].sum(axis=(2, 3))
        return float(loss_values(counts, loss)[0]), float(counts.value(rows)[0])
    weight = float(counts.value(counts["rows"].sum(axis=2))[0])
    if loss == LOG_LOSS:  # only the true classes add to it
        counts = engine.count(stack.ruled(ignore=0), wanted)
    cells = float(counts.value(counts["matrix"].sum(axis=(2, 3, 4)))[0])
    return (cells and float(loss_values(counts, loss, "micro")[0]) * (cells / weight)), weight


@cache
def _wanted(statistic: Probabilities) -> Wanted:
    return Wanted.of(matrix=False, threshold=np.full((1, 1), 0.5), others=(statistic,))


def _warn_unless_normalised(scores: Array) -> None:
    step = max(1, _BLOCK_VALUES // scores.shape[1])
    for start in range(0, scores.shape[0] * (scores.place == "host"), step):
        block = scores.numbers(slice(start, start + step))
        block = block if block.dtype.kind == "f" else block.astype(np.float64)
        if np.abs(np.einsum("ij->i", block) - 1).max() > np.sqrt(np.finfo(block.dtype).eps):
            return warn("Some rows of y_proba do not sum to 1. Pass probabilities.", UserWarning)
