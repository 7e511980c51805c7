"""Binary curves. Here, unlike in the rest of gpueval, positive means `score >= threshold`."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.inputs.untraced import untraced
from gpueval.metrics import engine, labels
from gpueval.metrics.arguments import Inputs, flag, read_scores
from gpueval.metrics.rankings import binary_stack, check_one_label
from gpueval.metrics.undefined import warn
from gpueval.types import ArrayLike

Curve = tuple[np.ndarray, np.ndarray, np.ndarray]


class DescendingCounts(NamedTuple):
    """Counts at each distinct score, from the highest down."""

    fp: np.ndarray
    tp: np.ndarray
    thresholds: np.ndarray

    def kept(self, inner: np.ndarray) -> "DescendingCounts":
        """The two ends, and those points between them that `inner` marks."""
        if len(self.tp) <= 2:
            return self
        keep = np.flatnonzero(np.concatenate([[True], inner, [True]]))
        return DescendingCounts(*(field.take(keep) for field in self))

    def where_recall_turns(self) -> "DescendingCounts":
        return self.kept(self.tp[:-2] != self.tp[2:])

    def from_origin(self) -> "DescendingCounts":
        """With a first point where nothing is predicted."""
        firsts = (0.0, 0.0, np.inf)
        return DescendingCounts(
            *(np.concatenate([[x], field]) for x, field in zip(firsts, self, strict=True))
        )


@untraced
def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *by_position: Any,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """(tn, fp, fn, tp, thresholds) at each distinct score, from the highest down.

    Parameters
    ----------
    y_true : array-like
        Two classes' labels, of shape (samples,).
    y_score : array-like
        The positive class's scores, of shape (samples,).
    *by_position : optional
        `pos_label` and `sample_weight`, which scikit-learn also takes by position.
    pos_label : label
        The positive class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.

    Returns
    -------
    five arrays of shape (points,)

    Examples
    --------
    >>> print(ge.metrics.confusion_matrix_at_thresholds([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75])[3])
    [1. 1. 2. 2.]
    """
    if by_position:  # deprecated in scikit-learn 1.9, whose tests still require it
        named = (pos_label, sample_weight)
        if len(by_position) > 2 or any(x is not None for x in named[: len(by_position)]):
            raise TypeError("There are too many arguments. Pass each option once, by name.")
        warn("Pass pos_label and sample_weight by name, not by position.", FutureWarning)
        pos_label, sample_weight = by_position + named[len(by_position) :]
    (fp, tp, thresholds), _ = _points(y_true, y_score, pos_label, sample_weight)
    return fp[-1] - fp, fp, tp[-1] - tp, tp, thresholds


@untraced
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> Curve:
    """(fpr, tpr, thresholds), from (0, 0) at a threshold of infinity to (1, 1).

    `drop_intermediate` leaves out each point that lies halfway between its neighbours.

    Parameters
    ----------
    y_true : array-like
        Two classes' labels, of shape (samples,).
    y_score : array-like
        The positive class's scores, of shape (samples,).
    pos_label : label
        The positive class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    drop_intermediate : bool
        Leave out points that a plot does not need.

    Returns
    -------
    three arrays of shape (points,)

    Examples
    --------
    >>> print(ge.metrics.roc_curve([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75])[1])
    [0.  0.5 0.5 1.  1. ]
    """
    points, _ = _points(y_true, y_score, pos_label, sample_weight)
    if flag(drop_intermediate, "drop_intermediate"):
        fp_steps, tp_steps = np.diff(points.fp), np.diff(points.tp)
        points = points.kept((fp_steps[1:] != fp_steps[:-1]) | (tp_steps[1:] != tp_steps[:-1]))
    fp, tp, thresholds = points.from_origin()
    for side, counts in (("negative", fp), ("positive", tp)):
        if not counts[-1]:
            warn(f"y_true has no {side} samples, so the rate among them is NaN.")
    return divide(fp, fp[-1]), divide(tp, tp[-1]), thresholds


@untraced
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> Curve:
    """(precision, recall, thresholds) by rising threshold.

    The last point, precision 1 at recall 0, has no threshold. `drop_intermediate` leaves out each
    point whose recall is that of both its neighbours.

    Parameters
    ----------
    y_true : array-like
        Two classes' labels, of shape (samples,).
    y_score : array-like
        The positive class's scores, of shape (samples,).
    pos_label : label
        The positive class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    drop_intermediate : bool
        Leave out points that a plot does not need.

    Returns
    -------
    two arrays of shape (points,), and the thresholds (points - 1,)

    Examples
    --------
    >>> print(ge.metrics.precision_recall_curve([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75])[1])
    [1.  1.  0.5 0.5 0. ]
    """
    points, _ = _points(y_true, y_score, pos_label, sample_weight)
    if flag(drop_intermediate, "drop_intermediate"):
        points = points.where_recall_turns()
    fp, tp, thresholds = (field[::-1] for field in points)
    if not tp[0]:
        warn("y_true has no positive samples, so recall counts as 1 at every threshold.")
    precision, recall = divide(tp, tp + fp, 0.0), divide(tp, tp[0], 1.0)
    return np.append(precision, 1.0), np.append(recall, 0.0), thresholds


@untraced
def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> Curve:
    """(fpr, fnr, thresholds) by rising threshold, over the stretch where the two rates trade off.

    `drop_intermediate` leaves out each point whose fnr is that of both its neighbours.

    Parameters
    ----------
    y_true : array-like
        Two classes' labels, of shape (samples,).
    y_score : array-like
        The positive class's scores, of shape (samples,).
    pos_label : label
        The positive class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    drop_intermediate : bool
        Leave out points that a plot does not need.

    Returns
    -------
    three arrays of shape (points,)

    Examples
    --------
    >>> print(ge.metrics.det_curve([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75])[1])
    [0.  0.5 0.5]
    """
    points, classes = _points(y_true, y_score, pos_label, sample_weight)
    if len(classes) != 2:
        raise ValueError(f"A DET curve needs two classes in y_true, which has {classes[:8]}.")
    points = points.from_origin()
    if flag(drop_intermediate, "drop_intermediate"):
        points = points.where_recall_turns()
    negatives, positives = points.fp[-1], points.tp[-1]
    if not (negatives and positives):
        warn("y_true has no positive or no negative samples, so the rate among them is NaN.")
    last_without_fp = points.fp.searchsorted(0, "right") - 1
    first_without_fn = points.tp.searchsorted(positives)
    fp, tp, thresholds = (field[last_without_fp : first_without_fn + 1][::-1] for field in points)
    return divide(fp, negatives), divide(positives - tp, positives), thresholds


def _points(
    y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any
) -> tuple[DescendingCounts, list]:
    """The points, and the classes of the truth."""
    inputs = read_scores(y_true, y_score, sample_weight)
    check_one_label(inputs)
    classes, positive = labels.distinct(inputs.truth, "y_true"), labels.read_pos_label(pos_label)
    if positive is None and not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
        raise ValueError(
            f"y_true has the labels {classes[:8]}, not 0 and 1 or -1 and 1. Say which is "
            "positive with pos_label."
        )
    stack = binary_stack(inputs, classes, 1 if positive is None else positive)
    with engine.explaining(inputs.names, stack):
        curve = engine.curves(stack)
    # The samples at or above a score are those above the next lower one.
    fp, tp = (counts[-2::-1].astype(np.float64) for counts in (curve.fp, curve.tp))
    return DescendingCounts(fp, tp, _as_scores(curve.thresholds[:0:-1], inputs)), classes


def _as_scores(thresholds: np.ndarray, inputs: Inputs) -> np.ndarray:
    """Descending float64 thresholds in the dtype of the scores."""
    dtype = labels.numbers_dtype(inputs.pred.array)
    if dtype.kind == "f" or max(thresholds[0], -thresholds[-1]) < 2.0**53:
        return thresholds.astype(dtype)
    scores = inputs.pred.array.numbers()  # integers that float64 has rounded
    return np.unique(scores if inputs.weight is None else scores[inputs.weight.numbers() > 0])[::-1]
