"""`top_k_accuracy_score`."""

import sys

import numpy as np

from gpueval.inputs.options import whole_number
from gpueval.inputs.stack import Stack
from gpueval.inputs.untraced import untraced
from gpueval.inputs.values import BadValues
from gpueval.metrics import engine
from gpueval.metrics.arguments import flag, read_scores
from gpueval.metrics.labels import distinct
from gpueval.metrics.rankings import binary_stack, check_one_label, class_stack, column_classes
from gpueval.metrics.undefined import warn
from gpueval.statistics.wanted import Wanted
from gpueval.types import ArrayLike

_AT_ONE = Wanted.of(threshold=np.ones((1, 1)))


@untraced
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """The share of rows whose class has one of the `k` highest scores, or else their count.

    Columns are the classes in ascending order (`labels` names any that `y_true` lacks), and the
    higher class wins a tie. Two classes take one vector, the greater label's scores, which is cut
    at 0.5 if it lies within [0, 1] and otherwise at 0.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (samples,).
    y_score : array-like
        Scores of shape (samples,) for two classes, and otherwise (samples, classes).
    k : int
        How many of the highest scores count.
    normalize : bool
        False gives the count in place of the share.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.

    Returns
    -------
    float

    Examples
    --------
    >>> print(ge.metrics.top_k_accuracy_score([0, 1, 2], [[3, 2, 1]] * 3, k=2, normalize=False))
    2.0
    """
    k = whole_number(k, "k", 1, sys.maxsize)
    inputs = read_scores(y_true, y_score, sample_weight)
    check_one_label(inputs)
    present = distinct(inputs.truth, "y_true")
    if len(present) <= 2 and inputs.pred.array.shape[1:] <= (2,):
        stack = binary_stack(inputs, present, column_classes(inputs, present, labels)[1])
    else:  # a backend gives a tie to the first column
        stack = class_stack(inputs, present, labels, descending=True)
    size = stack.rules.classes
    as_given = Stack(stack.truth, inputs.pred.array[None], stack.weight, stack.rules)
    count_hits = _class_hits if stack.rules.has_columns else _binary_hits
    with engine.explaining(inputs.names, as_given):
        hits, total = count_hits(stack, min(k, size))
    if k >= size:
        warn(f"k is {k} and there are {size} classes, so every row is a hit. Use a smaller k.")
    return hits / total if flag(normalize, "normalize") else hits


def _class_hits(stack: Stack, k: int) -> tuple[float, float]:
    counts = engine.count(stack, Wanted.of(matrix=False, top_k=(k,)))
    rows = counts.margins()[:, :, :2].sum(axis=(2, 3))
    return float(counts.value(counts["hits"])[0, 0]), float(counts.value(rows)[0])


def _binary_hits(stack: Stack, k: int) -> tuple[float, float]:
    try:
        # Here a score just past 1 makes them all logits, so it is not passed as rounding.
        unweighted = Stack(stack.truth, stack.pred, None, stack.rules).ruled(probabilities=True)
        logits = bool(engine.count(unweighted, _AT_ONE)["matrix"][..., 1].any())
    except BadValues:
        logits = True
    counts = engine.count(stack, engine.AT_ZERO if logits else engine.AT_HALF)
    matrix = counts["matrix"]
    total = matrix.sum(axis=(2, 3))
    hits = matrix.trace(axis1=2, axis2=3) if k == 1 else total
    return float(counts.value(hits)[0]), float(counts.value(total)[0])
