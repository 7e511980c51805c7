"""Choosing a threshold from a sweep. Of equally good ones, the highest wins.

A backend gives each exact curve's *best point* as three floats: its merit, its threshold, and the
next threshold up, or the same again at the curve's end. With a merit of -inf the rest is unused.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpueval.formulas.counts import Cells
from gpueval.formulas.decisions import of_confusion
from gpueval.formulas.names import Metric, read_metric
from gpueval.formulas.readings import BestValue, Choice, CountFormula, Formula
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY
from gpueval.numerics.keys import comparable_thresholds


class BinaryAverage(NamedTuple):
    """A metric such as "f1_macro" of a binary task: over both its classes, at one threshold."""

    of_one_class: CountFormula
    metric: Metric
    classes: Classes

    @property
    def higher_is_better(self) -> bool:
        return self.metric.higher_is_better

    def of(self, floats: Cells) -> np.ndarray:
        return of_confusion(self.metric, floats, self.classes, 0.0)


def formula_of(metric: Metric, classes: Classes) -> Formula | None:
    """A named count metric as a function of one curve's counts; None if it is not one."""
    if metric.name is None or (metric.average and not (metric.ratio and classes.task == BINARY)):
        return None
    one_class = _of_one_class(metric.name)
    # Without the excluded class, a binary balanced accuracy is the other's recall.
    mean_recall = metric.overall == "balanced_accuracy" and classes.task == BINARY
    if mean_recall and classes.excluded:
        return _of_one_class("recall" if classes.excluded == (0,) else "specificity")
    return BinaryAverage(one_class, metric, classes) if metric.average else one_class


@lru_cache(256)
def _of_one_class(name: str) -> CountFormula:
    """The objective of the name "best_...", less any average."""
    stem = read_metric(name).overall or ("jaccard" if name == "miou" else name)
    reading = read_metric(f"best_{stem}").reading
    assert isinstance(reading, BestValue)
    return reading.objective


def best_listed(choice: Choice, lengths: np.ndarray, listed: Sequence[np.ndarray]) -> np.ndarray:
    """The best points (curves, 3) of curves end to end: thresholds, tp, fp, fn and tn."""
    thresholds, *counts = listed
    choice = choice.with_bounds(lambda bounds: bounds.repeat(lengths))
    merits = choice.merits(Cells(*counts).as_floats(False))
    if len(lengths) == 1:  # the same steps without arrays of one value, which small calls feel
        last = len(merits) - 1
        if last and thresholds.item(1) == -np.inf:
            merits[0] = -np.inf
        place = last - int(merits[::-1].argmax())
        return np.array([[merits[place], thresholds[place], thresholds[min(place + 1, last)]]])
    lasts = lengths.cumsum() - 1
    firsts = lasts + 1 - lengths
    # No threshold lets a score of -inf through.
    merits[firsts[(lengths > 1) & (thresholds.take(firsts + 1, mode="clip") == -np.inf)]] = -np.inf
    best = np.maximum.reduceat(merits, firsts)
    tied = np.flatnonzero(merits == best.repeat(lengths))
    places = tied[tied.searchsorted(lasts, "right") - 1]
    return np.stack([best, thresholds[places], thresholds[np.minimum(places + 1, lasts)]], axis=1)


def best_in_rows(
    thresholds: np.ndarray, merits: np.ndarray, allowed: np.ndarray, exact: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a sweep's own arrays: each row's best place, whether it is allowed, and the next place.

    A grid's thresholds may be in any order, and a function's merits may be -inf.
    """
    if exact and thresholds.shape[-1] > 1:
        allowed[..., 0] &= thresholds[..., 1] > -np.inf
    for keys in (merits, thresholds):
        allowed &= keys == np.where(allowed, keys, -np.inf).max(axis=-1, keepdims=True)
    last = allowed.shape[-1] - 1
    place = last - allowed[..., ::-1].argmax(axis=-1, keepdims=True)
    return place, np.asarray(allowed.any(axis=-1)), np.minimum(place + 1, last)


def midway(lower: np.ndarray, upper: np.ndarray, dtypes: Sequence[np.dtype]) -> np.ndarray:
    """Midway between scores, or on the lower where their dtype has no value between them.

    There is a dtype for each place along the first axis.
    """
    chosen, distinct = lower, set(dtypes)
    with np.errstate(under="ignore", invalid="ignore"):
        middle = lower / 2 + upper / 2  # beside an infinity it is none, and so is not chosen
        for dtype in distinct:
            rounded = comparable_thresholds(np.array([lower, middle, upper]), dtype)
            apart = (rounded[0] < rounded[1]) & (rounded[1] < rounded[2])
            if len(distinct) > 1:
                apart[[each != dtype for each in dtypes]] = False
            chosen = np.where(apart, middle, chosen)
    return chosen
