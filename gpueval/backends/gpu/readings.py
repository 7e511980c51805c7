"""Readings of curves, of which only the values come back to the host."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.source import address, struct
from gpueval.formulas.counts import AVERAGES
from gpueval.formulas.operating_points import BinaryAverage
from gpueval.formulas.readings import (
    FBETA,
    BestValue,
    Choice,
    CountFormula,
    Formula,
    PartialArea,
    Read,
    Reading,
    TopPrecision,
    width,
)
from gpueval.numerics.areas import AreaSums

# In the order of `Formula` in readings.cuh.
FORMULAS = ["precision", "recall", "specificity", "fpr", "fnr", "npv", FBETA, "jaccard", "youden"]
FORMULAS += ["accuracy", "error", "balanced_accuracy", "mcc", "kappa"]


def in_kernel(readings: Sequence[Reading]) -> bool:
    """Whether the kernel has the formula of each count metric that these pick a point by."""
    picks = [reading for reading in readings if isinstance(reading, BestValue)]
    return all(f is None or f.name in FORMULAS for r in picks for f in (r.objective, r.constraint))


def can_choose(choice: Choice) -> bool:
    """The same for the metrics of a choice."""
    formulas = [choice.objective, *(limit.formula for limit in choice.limits)]
    return all(_of_one_class(formula).name in FORMULAS for formula in formulas)


def _of_one_class(formula: Formula) -> CountFormula:
    plain = formula.of_one_class if isinstance(formula, BinaryAverage) else formula
    assert isinstance(plain, CountFormula)
    return plain


def choosing(choice: Choice) -> tuple[np.ndarray, dict[str, int]]:
    """The words that `Choosing.criteria` points to, bounds included, and its other plain fields."""
    criteria = [(choice.objective, choice.objective.higher_is_better, 0.0), *choice.limits]
    fields, rows = {"count": len(criteria)}, []
    bounds = [np.atleast_1d(_bits(bound)) for _, _, bound in criteria]
    start = len(criteria) * ctypes.sizeof(struct("Criterion")) // 8
    for (formula, upward, _), words in zip(criteria, bounds, strict=True):
        average = None
        if isinstance(formula, BinaryAverage):
            average, classes = formula.metric.average, formula.classes
            fields["averaged"] = 3 - sum(1 << number for number in classes.excluded)
            fields["ignored"] = 0 if classes.ignored_class is None else 1 << classes.ignored_class
        code = _coded(_of_one_class(formula))
        rows.append([*code, AVERAGES.index(average), upward, start, len(words) > 1])
        start += len(words)
    return np.concatenate([*rows, *bounds], dtype=np.int64), fields


def merits_from(words: np.ndarray) -> np.ndarray:
    """This undoes `ordered` in readings.cuh, where 0 stands for no point."""
    merits = np.where(words < 0, words & np.iinfo(np.int64).max, ~words).view(np.float64)
    return np.where(words == 0, -np.inf, merits)


def queue_readings(
    device: Device, count: int, readings: Sequence[Reading], launch: Callable[[str, Any], None]
) -> Callable[[AreaSums], Read]:
    """Of so many curves. Gives a function that waits, and takes the curves' totals.

    `launch` takes the name of a kernel of readings.cu, and a struct `Reading`.
    """
    queued = []
    for reading in readings:
        job = struct("Reading", width=width(reading))
        kernel, words = "crossings", 1
        bounds: Sequence[float] = [reading.k if isinstance(reading, TopPrecision) else 0]
        if isinstance(reading, PartialArea):
            kernel, words = "partial_areas", 2
            bounds = [reading.max_fpr]
        elif isinstance(reading, BestValue):
            kernel, words = "best_values", job.width
            bounds, job.at_least = reading.bounds, reading.at_least
            job.higher_is_better = reading.objective.higher_is_better
            job.objective, job.squares[0] = _coded(reading.objective)
            job.constraint, job.squares[1] = _coded(reading.constraint)
        constants, results = device.upload(_bits(bounds)), device.zeros(count, words)
        job.bounds, job.results = address(constants), address(results)
        launch(kernel, job)
        queued.append(results)

    def fetch(totals: AreaSums) -> Read:
        pairs = zip(readings, queued, strict=True)
        values = [_values(reading, results.get(), totals) for reading, results in pairs]
        return Read(totals.positives, totals.negatives, np.concatenate(values, axis=1))

    return fetch


def _bits(values: Any) -> np.ndarray:
    return np.array(values, np.float64).view(np.int64)


def _coded(formula: CountFormula | None) -> tuple[int, int]:
    if formula is None:
        return -1, 0
    return FORMULAS.index(formula.name), int(_bits(formula.beta * formula.beta))


def _values(reading: Reading, words: np.ndarray, totals: AreaSums) -> np.ndarray:
    if isinstance(reading, PartialArea):
        return reading.values_from(words, totals.positives, totals.negatives)[:, None]
    if isinstance(reading, BestValue):
        return reading.values_from(reading.spread(merits_from(words)))
    values = words.view(np.float64)
    return np.where(np.isnan(values), np.nan, values)  # a NaN's own bits differ between machines
