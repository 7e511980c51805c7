"""Precision, recall, F-scores and the Jaccard index."""

from collections.abc import Collection
from typing import Any

import numpy as np

from gpueval.formulas.counts import PER_CLASS, Ratio, fbeta
from gpueval.inputs.untraced import untraced
from gpueval.metrics.arguments import number
from gpueval.metrics.averaging import Averager, averager_for
from gpueval.types import ArrayLike, Floats

THREE_SCORES = ("precision", "recall", "f-score")


@untraced
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> float | Floats:
    """The share of a class's predictions that are right: tp / (tp + fp).

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.precision_score([0, 1, 1, 0], [0, 1, 0, 0]))
    1.0
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("precision", PER_CLASS["precision"].ratio, zero_division)


@untraced
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> float | Floats:
    """The share of a class's samples that are found: tp / (tp + fn).

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.recall_score([0, 1, 1, 0], [0, 1, 0, 0]))
    0.5
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("recall", PER_CLASS["recall"].ratio, zero_division)


@untraced
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> float | Floats:
    """The harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn).

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.f1_score([0, 1, 1, 0], [0, 1, 0, 1]))
    0.5
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("f-score", PER_CLASS["f1"].ratio, zero_division)


@untraced
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> float | Floats:
    """The F-score in which recall matters `beta` times as much as precision.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    beta : float
        How many times as much recall matters as precision.
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.fbeta_score([0, 1, 1, 0], [0, 1, 0, 0], beta=0))
    1.0
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("f-score", _f_ratio(beta), zero_division)


@untraced
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> float | Floats:
    """Intersection over union: tp / (tp + fp + fn).

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    float, or an array of shape (classes,) with no average

    Examples
    --------
    >>> print(ge.metrics.jaccard_score([0, 1, 1, 0], [0, 1, 0, 0]))
    0.5
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("jaccard", PER_CLASS["jaccard"].ratio, zero_division)


@untraced
def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = THREE_SCORES,
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, np.ndarray | None]:
    """All four from one count. The support is None under an average.

    `warn_for` lists the metrics that may warn of 0 / 0.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    beta : float
        How many times as much recall matters as precision.
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    pos_label : label
        The positive class.
    average : str or None
        "binary" (of `pos_label`), "micro", "macro", "weighted", "samples", or None for each
        class.
    warn_for : collection of str
        The metrics that may warn of 0 / 0.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    precision, recall, F-score and support: floats, or arrays of shape (classes,)

    Examples
    --------
    >>> y_true, y_pred = [0, 1, 1, 0], [0, 1, 0, 1]
    >>> print(ge.metrics.precision_recall_fscore_support(y_true, y_pred, average="binary"))
    (0.5, 0.5, 0.5, None)
    """
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    support = None if average else support_of(averager, sample_weight is not None)
    return *three_scores(averager, beta, zero_division, warn_for), support


def three_scores(
    averager: Averager, beta: float, zero_division: Any, warn_for: Collection[str]
) -> tuple[Any, Any, Any]:
    def score(name: str, ratio: Ratio) -> Any:
        return averager.of(name, ratio, zero_division, name in warn_for)

    precision, recall = (score(name, PER_CLASS[name].ratio) for name in ("precision", "recall"))
    return precision, recall, score("f-score", _f_ratio(beta))


def support_of(averager: Averager, weighted: bool) -> np.ndarray:
    support = averager.cells.tp + averager.cells.fn
    return support.astype(np.float64) if weighted else support


def _f_ratio(beta: float) -> Ratio:
    return fbeta(number(beta, "beta", 0, np.inf))
