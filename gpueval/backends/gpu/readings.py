"""Readings of curves, of which only the values come back to the host."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.source import address, struct
from gpueval.formulas.readings import (
    FBETA,
    BestValue,
    CountFormula,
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
        # This undoes `ordered` in readings.cuh, where 0 stands for no point.
        merit = np.where(words < 0, words & np.iinfo(np.int64).max, ~words).view(np.float64)
        return reading.values_from(reading.spread(np.where(words == 0, -np.inf, merit)))
    values = words.view(np.float64)
    return np.where(np.isnan(values), np.nan, values)  # a NaN's own bits differ between machines
