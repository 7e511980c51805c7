"""Precision, recall, F-scores and the Jaccard index.

They share these arguments:

labels          the classes to score, in order; for multi-label data, column numbers
pos_label       the class that the average "binary" scores
average         "binary", "micro", "macro", "weighted", "samples" (over each multi-label row's
                labels), or None for an array with one value for each class
zero_division   what 0 / 0 counts as: 0, 1, NaN (left out of averages), or "warn" (0, and a warning)
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from gpueval.formulas.counts import PER_CLASS, Ratio, fbeta
from gpueval.metrics.arguments import number
from gpueval.metrics.averaging import Averager, averager_for

THREE_SCORES = ("precision", "recall", "f-score")


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of a class's predictions that are right: tp / (tp + fp)."""
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("precision", PER_CLASS["precision"].ratio, zero_division)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The share of a class's samples that are found: tp / (tp + fn)."""
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("recall", PER_CLASS["recall"].ratio, zero_division)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn)."""
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("f-score", PER_CLASS["f1"].ratio, zero_division)


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The F-score in which recall matters `beta` times as much as precision."""
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("f-score", _f_ratio(beta), zero_division)


def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """Intersection over union: tp / (tp + fp + fn)."""
    averager = averager_for(y_true, y_pred, labels, pos_label, average, sample_weight)
    return averager.of("jaccard", PER_CLASS["jaccard"].ratio, zero_division)


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = THREE_SCORES,
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, np.ndarray | None]:
    """All four from one count. The support is None under an average.

    `warn_for` lists the metrics that may warn of 0 / 0.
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
