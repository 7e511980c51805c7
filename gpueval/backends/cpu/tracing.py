"""Which points of a ranking's curve a resample must be able to choose from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu.rows import ScoreRows
from gpueval.formulas.points import STEADY_RANGE
from gpueval.formulas.readings import BestValue, Reading
from gpueval.numerics.keys import is_float, threshold_keys


class Tracing(NamedTuple):
    """What to read off some rankings, as curves that have a point for each step.

    At its point, a step and all above it are positive. The last step holds no positives. There is
    no third plane, since a negative level with one step counts as below the next.
    """

    readings: Sequence[Reading]
    barred: np.ndarray  # (rankings, 2), as in `CurvePoints`
    lows: np.ndarray | None  # (rankings,): under float weights, each one's position of limb 0
    steady: bool  # as in `CurvePoints`, in any resample


def barred_ends(
    keys: np.ndarray,
    dtype: np.dtype,
    grid: np.ndarray | None,
    slices: np.ndarray | None,
    slice_count: int,
) -> np.ndarray:
    """(rankings, 2): whether some score lies below every threshold, and above every one."""
    barred = np.zeros((len(keys), slice_count, 2), bool)
    if grid is None and not is_float(dtype):
        return barred.reshape(-1, 2)
    ends = threshold_keys([-np.inf], dtype) if grid is None else (0, len(grid))
    for side, end in enumerate(ends):
        rows, entries = (keys == end).nonzero()
        barred[rows, 0 if slices is None else slices.take(entries), side] = True
    return barred.reshape(-1, 2)


def plan_tracing(
    readings: Sequence[Reading],
    barred: np.ndarray,
    rows: ScoreRows,
    slice_lows: np.ndarray | None,
    fullest: int,
) -> Tracing:
    """`fullest` is the most samples that a unit holds."""
    lows, weights = rows.low if slice_lows is None else slice_lows, rows.weights
    spread = 1.0
    if weights is not None and weights.size:
        spread = float(weights.max()) / float(weights.min())
    # At worst a resample draws the fullest unit every time.
    steady = spread * rows.keys.shape[1] * fullest < STEADY_RANGE
    return Tracing(readings, barred, None if lows is None else np.resize(lows, len(barred)), steady)


def at_corners(tracing: Tracing, weighted: bool) -> bool:
    """Whether the points that end a run of positives, and the last, give every reading.

    Rounding under weights, or an end that no threshold gives, can make any point the best.
    """
    return not tracing.barred.any() and all(
        isinstance(reading, BestValue)
        and reading.at_corners
        and (not weighted or (reading.one_way and tracing.steady))
        for reading in tracing.readings
    )
