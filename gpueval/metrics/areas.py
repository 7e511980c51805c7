"""`roc_auc_score` and `average_precision_score`."""

from typing import Any

import numpy as np

from gpueval.backends.choice import choose_backend
from gpueval.flow.ranking import check_ranked_size
from gpueval.formulas.areas import partial_auc
from gpueval.formulas.counts import mean_of_defined
from gpueval.inputs.array import Array
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.inputs.untraced import untraced
from gpueval.metrics import engine
from gpueval.metrics.arguments import SCORE_NAMES, number, read_scores
from gpueval.metrics.labels import check_pos_label, distinct, read_pos_label, whole_numbers
from gpueval.metrics.rankings import binary_stack, class_stack, label_stack
from gpueval.metrics.undefined import warn
from gpueval.numerics.areas import PR, ROC
from gpueval.types import ArrayLike, Floats

_AVERAGES = ("macro", "micro", "weighted", "samples", None)
_ROWS = 1 << 15  # ranked at once, when each has an area of its own
_SUMMED_FROM_GPU = 1 << 16  # how many scores are fetched to see that their rows add up to 1


@untraced
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> float | Floats:
    """The area under the ROC curve; NaN, with a warning, if a side has no samples.

    Of two labels the greater is positive. More classes need probabilities, one column for each in
    ascending order (`labels` names any that `y_true` lacks), and `multi_class`: "ovr" ranks each
    class against the rest, "ovo" against each other class. `max_fpr` asks for the standardised
    area up to that false positive rate.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    y_score : array-like
        Scores of shape (samples,) for two classes, and otherwise (samples, classes).
    average : str or None
        "micro", "macro", "weighted", "samples", or None for each class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    max_fpr : float, optional
        The false positive rate at which a partial area ends.
    multi_class : "raise", "ovr" or "ovo"
        How more than two classes are ranked.
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.roc_auc_score([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75]))
    0.75
    """
    one_of(average, "average", _AVERAGES)
    one_of(multi_class, "multi_class", ("raise", "ovr", "ovo"))
    if max_fpr is not None and not number(max_fpr, "max_fpr", 0, 1):
        raise ValueError("max_fpr is 0, which leaves no area. Pass a rate above 0.")
    max_fpr = None if max_fpr == 1 else max_fpr
    inputs = read_scores(y_true, y_score, sample_weight)
    if inputs.multilabel:
        return _averaged(label_stack(inputs), ROC, average, max_fpr)
    classes = distinct(inputs.truth, "y_true")
    if len(classes) <= 2 and inputs.pred.array.shape[1:] <= (2,):
        return _averaged(binary_stack(inputs, classes, classes[-1]), ROC, "micro", max_fpr)
    if multi_class == "raise":
        raise ValueError("There are more than two classes. Pass multi_class='ovr' or 'ovo'.")
    if max_fpr is not None:
        raise ValueError(f"max_fpr is {max_fpr}, but a multi-class AUC has no partial form.")
    stack = _as_probabilities(class_stack(inputs, classes, labels))
    if multi_class == "ovo":
        return _one_vs_one(stack, average)
    one_of(average, "average", ("macro", "micro", "weighted", None))
    return _averaged(stack, ROC, average)


@untraced
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float | Floats:
    """The mean, over the positives, of the precision at each one's score; 0 if there are none.

    More than two classes need one column of scores for each, in ascending order.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    y_score : array-like
        Scores of shape (samples,) for two classes, and otherwise (samples, classes).
    average : str or None
        "micro", "macro", "weighted", "samples", or None for each class.
    pos_label : label
        The positive class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.average_precision_score([0, 1, 0], [0.1, 0.5, 0.75]))
    0.5
    """
    one_of(average, "average", _AVERAGES)
    inputs, positive = read_scores(y_true, y_score, sample_weight), read_pos_label(pos_label)
    classes = [] if inputs.multilabel else distinct(inputs.truth, "y_true")
    if 0 < len(classes) <= 2:
        check_pos_label(positive, classes)
        return _averaged(binary_stack(inputs, classes, positive), PR, "micro")
    if positive != 1:
        raise ValueError(f"pos_label is {pos_label!r}, but y_true is not binary. Leave it out.")
    stack = label_stack(inputs) if inputs.multilabel else class_stack(inputs, classes, None)
    return _averaged(stack, PR, average)


def _as_probabilities(stack: Stack) -> Stack:
    scores, on_gpu = stack.pred, stack.pred.place == "gpu"
    rows = max(1, _SUMMED_FROM_GPU // stack.rules.classes) if on_gpu else None
    sums = np.einsum("ij->i", scores.numbers((0, slice(rows))), dtype=np.float64)
    tolerance = 1e-2 if scores.dtype.itemsize == 2 else 1.001e-5  # 16 bits hold two or three digits
    if (off := np.abs(sums - 1) > tolerance).any():
        raise ValueError(
            f"y_score[{off.argmax()}] adds up to {sums[off.argmax()]:.6g}, but a multi-class AUC "
            "takes probabilities, which add up to 1. Apply softmax."
        )
    return stack.ruled(probabilities=True) if on_gpu else stack


def _averaged(stack: Stack, kind: str, average: str | None, max_fpr: float | None = None) -> Any:
    with engine.explaining(SCORE_NAMES, stack):
        if average == "samples":
            values, weights = _row_areas(stack, kind, max_fpr)
        else:
            values, weights = _column_areas(stack, kind, average == "micro", max_fpr)
    if average in ("macro", "micro", None):
        weights = None
    elif not weights.any():
        warn("y_true has no positive samples to weight the labels by, so the result is 0.")
        return 0.0
    undefined = np.isnan(values) if weights is None else np.isnan(values) & (weights > 0)
    if undefined.any():
        where = "" if len(values) == 1 else " in a row" if average == "samples" else " in a column"
        if kind == PR:
            warn(f"y_true has no positive samples{where}, whose average precision counts as 0.")
            values[undefined] = 0.0
        else:
            warn(f"y_true has no positive or no negative samples{where}, so its ROC AUC is NaN.")
            return values if average is None else np.nan
    if average is None:
        return values
    if average == "micro":
        return float(values[0])
    return float(mean_of_defined(values, True if weights is None else weights))


def _column_areas(stack: Stack, kind: str, pooled: bool, max_fpr: float | None) -> tuple[Any, Any]:
    """The area and the positives of each column, or of all columns as one."""
    if max_fpr is None:
        sums = engine.areas(stack, kind, pooled and stack.rules.has_columns)
        return sums.area(kind)[0], sums.positives[0]
    curves = engine.curves(_as_one_column(stack) if pooled and stack.rules.has_columns else stack)
    starts = np.cumsum(curves.lengths) - curves.lengths
    pairs = zip(np.split(curves.tp, starts[1:]), np.split(curves.fp, starts[1:]), strict=True)
    areas = [partial_auc(tp[::-1], fp[::-1], max_fpr) for tp, fp in pairs]
    return np.array(areas), curves.tp[starts]


def _as_one_column(stack: Stack) -> Stack:
    """A multi-label stack as a binary one, whose labels are a second sample axis."""
    weight, shape = stack.weight, stack.truth.shape
    if weight is not None and weight.place == "gpu":
        weight = Array(weight.data.restrided(shape, (*weight.data.strides, 0)), weight.dtype, "gpu")
    elif weight is not None:
        weight = Array(np.broadcast_to(weight.data[..., None], shape), weight.dtype)
    return Stack(stack.truth, stack.pred, weight, engine.BINARY_SCORES)


def _row_areas(stack: Stack, kind: str, max_fpr: float | None) -> tuple[Any, Any]:
    """The area and the weight of each row: a column's, with the axes swapped."""
    engine.count(stack, engine.AT_ZERO)  # checks the weights, which the rankings do not read
    areas = []
    for start in range(0, stack.samples, _ROWS):
        part = stack.part(slice(None), (slice(start, start + _ROWS),))
        if part.rules.task == MULTICLASS:
            classes = part.rules.values or range(part.rules.classes)
            whole = whole_numbers(part.truth, "y_true")
            part.truth = engine.on_host(whole[..., None] == np.array(classes))
        truth, scores = (array.transpose((0, 2, 1)) for array in (part.truth, part.pred))
        swapped = Stack(truth, scores, None, Rules(MULTILABEL, part.samples))
        areas.append(_column_areas(swapped, kind, False, max_fpr)[0])
    weights = np.ones(stack.samples) if stack.weight is None else stack.weight.numbers(0)
    return np.concatenate(areas), weights


def _one_vs_one(stack: Stack, average: str | None) -> float:
    if average is None:
        raise NotImplementedError("multi_class='ovo' has no value for each class. Use 'ovr'.")
    one_of(average, "average", ("macro", "weighted"))
    if stack.weight is not None:
        raise ValueError("multi_class='ovo' takes no sample_weight. Use 'ovr', or leave it out.")
    check_ranked_size(stack, pooled=False)
    counts = engine.checked_count(stack, engine.MARGINS, SCORE_NAMES)
    support = counts.margins()[0, 0, :2].sum(axis=0)
    if np.count_nonzero(support) < 2:
        warn("y_true has one class and so no pair of classes: its ROC AUC is NaN.")
        return np.nan
    weights = np.add.outer(support, support).ravel() if average == "weighted" else True
    pairs = choose_backend(None, stack.arrays).one_vs_one(stack)
    return float(mean_of_defined(pairs.ravel(), weights))
