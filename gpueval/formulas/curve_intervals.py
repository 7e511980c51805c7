"""What the default interval of an operating point must allow for, beyond its resamples' spread.

The threshold is chosen on the same rows that it is scored on, so the value tends to be too good.
Resamples show only part of that, and none of it beyond the last few scores of a class.
"""

from typing import NamedTuple

import numpy as np

from gpueval.formulas.counts import divide, mean_of_defined, sum_classes
from gpueval.formulas.evidence import UNSEEN_ERRORS, Evidence, Totals
from gpueval.formulas.names import Metric
from gpueval.formulas.quantiles import moments
from gpueval.formulas.readings import ONE_WAY, BestValue, PartialArea, TopPrecision
from gpueval.inputs.stack import BINARY

# A maximum over thresholds is biased by n^(-2/3), and a bootstrap shows 2^(2/3) - 1 of that.
_SHOWN_BIAS = 2 ** (2 / 3) - 1
# The bias of one curve that resamples do not show, in its standard errors, times the root of the
# errors that its threshold rests on. Simulations with normal scores gave up to this much.
_HIDDEN_BIAS = 0.8
# The same where a threshold lies among the scores of one or two groups: the data seldom has the
# population's worst groups, and no resample can add them.
_GROUP_BIAS = 0.7
_SETTLING_ROWS = 500  # of the rarer class
# Allowed errors, and rows of the rarer class, between which resamples come to place both ends.
_FEW_SCORES, _ENOUGH_SCORES = 20, 50


class Tail(NamedTuple):
    """How the few scores around a chosen threshold weaken an estimate. Each array broadcasts."""

    trust: np.ndarray  # the worse end keeps only this share of its distance from `floor`
    floor: np.ndarray
    bias: np.ndarray  # that resamples do not show, in standard errors
    degrees: np.ndarray  # of freedom, for a standard error that rests on the gaps between them
    settled: np.ndarray  # from 0 to 1: how far the resamples' offset may move both ends, not one


def at_the_threshold(
    metric: Metric, value: np.ndarray, evidence: Evidence, totals: Totals
) -> tuple[Evidence, Tail]:
    """`evidence` is that of whole sides, and broadcasts against `value`."""
    reading, (positives, negatives) = metric.reading, _sides(metric, value, totals)
    worst = metric.bounds[not metric.higher_is_better]
    errors, floor, size = np.array(np.inf), np.array(worst), evidence.size
    power = 0.6
    if isinstance(reading, TopPrecision):
        size = size * divide(np.minimum(reading.k, positives + negatives), positives, 0.0)
    elif isinstance(reading, PartialArea):
        errors, floor = reading.max_fpr / 2 * negatives, np.array(0.5)
    elif isinstance(reading, BestValue):
        errors = _errors_allowed(reading, value, positives, negatives)
        # A ROC curve falls to 0 gradually, but a precision may never reach its bound at all.
        power = power if _binding(reading) in ONE_WAY else 3.0
        if reading.objective.name in ("precision", "npv"):
            side = positives if reading.objective.name == "precision" else negatives
            # These rest on the rows on one side of the threshold, which may be a single row.
            size = np.fmax(size * divide(_share_kept(reading), value), divide(size, side))
            # They are never below that side's share of the rows, less two standard errors.
            floor = divide(np.maximum(side - 2 * np.sqrt(side), 0), positives + negatives, 0.0)
    # A constraint that allows few errors puts the threshold among a class's last few scores.
    trust = np.fmin(errors / UNSEEN_ERRORS, 1.0) ** power
    rarer = np.minimum(positives, negatives)
    curves, bias = _curves_averaged(metric, value, totals), np.zeros(())
    units_per_row = np.ones(())
    if totals.units is not None:
        units_per_row = np.clip(divide(evidence.units, evidence.rows, 1.0), 1e-9, 1.0)
    erring_units = errors * units_per_row
    if isinstance(reading, BestValue):
        # Classes average out noise, but not bias.
        nearby = np.maximum(np.minimum(errors, rarer / 5), 1.0)
        bias = _HIDDEN_BIAS * (np.sqrt(curves) - 1) / np.sqrt(nearby)
        bias = bias + _GROUP_BIAS * (1 - units_per_row) / (1 + erring_units / 2)
    degrees, settled = 3 * curves * (1 + errors), rarer / (rarer + _SETTLING_ROWS)
    if not _is_free_maximum(reading):
        settled = np.interp(np.fmin(erring_units, rarer), [_FEW_SCORES, _ENOUGH_SCORES], [0.0, 1.0])
    return evidence._replace(size=size), Tail(trust, floor, bias, degrees, settled)


def _is_free_maximum(reading: object) -> bool:
    return isinstance(reading, BestValue) and reading.constraint is None


def _curves_averaged(metric: Metric, value: np.ndarray, totals: Totals) -> np.ndarray:
    if totals.task == BINARY or metric.average in (None, "micro"):
        return np.ones(())
    weights = (totals.cells.tp + totals.cells.fn) * totals.averaged
    weights = divide(weights, weights.max(axis=-1, keepdims=True), 0.0)
    weights = weights if metric.average == "weighted" else 1.0 * (weights > 0)
    return _against(value, divide(sum_classes(weights) ** 2, sum_classes(weights**2), 1.0))


def _against(value: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """With an axis for a whole curve's values, if there is one."""
    return np.reshape(counts, np.shape(counts) + (1,) * (value.ndim - np.ndim(counts)))


def _sides(metric: Metric, value: np.ndarray, totals: Totals) -> list[np.ndarray]:
    """The effective positives and negatives of one curve: a typical class's, for an average."""
    cells = totals.cells
    sides = (
        [cells.tp + cells.fn, cells.fp + cells.tn] if totals.rows is None else [*totals.rows[:2]]
    )
    if totals.task == BINARY or metric.average == "micro":
        sides = [sum_classes(side * totals.averaged) for side in sides]
    elif metric.average is not None:
        sides = [1 / mean_of_defined(divide(np.ones(1), side), totals.averaged) for side in sides]
    return [_against(value, side) for side in sides]


def _rates(reading: BestValue) -> np.ndarray:
    """The constraint's bounds, as shares of its rows that must be right."""
    bounds = np.array(reading.bounds if len(reading.bounds) > 1 else reading.bounds[0])
    return bounds if reading.at_least else 1 - bounds


def _binding(reading: BestValue) -> str | None:
    """The constraint's name, if it asks for a good value and not, oddly, for a bad one."""
    limit = reading.constraint
    return limit.name if limit and limit.higher_is_better == reading.at_least else None


def _share_kept(reading: BestValue) -> np.ndarray:
    """The least share of its own side that a precision's or an NPV's rows must hold."""
    rates = ("recall", "fnr") if reading.objective.name == "precision" else ("specificity", "fpr")
    return _rates(reading) if _binding(reading) in rates else np.zeros(())


def _errors_allowed(
    reading: BestValue, value: np.ndarray, positives: np.ndarray, negatives: np.ndarray
) -> np.ndarray:
    limit, right = _binding(reading), _rates(reading)
    if limit in ("recall", "fnr"):
        return (1 - right) * positives
    if limit in ("specificity", "fpr"):
        return (1 - right) * negatives
    if limit not in ("precision", "npv"):
        return np.array(np.inf)
    found = positives if limit == "precision" else negatives
    if reading.objective.name in ONE_WAY:
        found = found * (value if reading.objective.higher_is_better else 1 - value)
    return divide(found * (1 - right), right, np.inf)


def allowing_for_the_choice(
    metric: Metric,
    estimate: np.ndarray,
    samples: np.ndarray,
    ends: tuple[np.ndarray, np.ndarray],
    tail: Tail,
    confidence: float,
) -> tuple[np.ndarray, np.ndarray]:
    """From the `ends` that a metric at a fixed threshold would have."""
    reading, sign = metric.reading, 1 if metric.higher_is_better else -1
    # From here on, higher is better.
    (worse, better), worst = (sign * end for end in ends[::sign]), sign * metric.bounds[::sign][0]
    if _is_free_maximum(reading):
        shown = np.fmax(sign * (mean_of_defined(samples) - estimate), 0.0)
        worse = np.maximum(worse - shown * (1 / _SHOWN_BIAS - 1), worst)
        moved = np.fmax(tail.settled * shown / _SHOWN_BIAS, 0.0)
        better = np.maximum(better - moved, sign * estimate)
    elif isinstance(reading, BestValue | PartialArea):
        # As one score passes another the value leaps, to one side, which a spread does not show.
        merit = np.where(np.isnan(samples), sign * estimate[..., None], sign * samples)
        lowest, highest = np.quantile(merit, [(1 - confidence) / 2, (1 + confidence) / 2], axis=-1)
        # Given enough scores, the interval slides towards these ends before it grows to hold them.
        slide = np.fmin(np.maximum(worse - lowest, 0), np.maximum(better - highest, 0))
        slide -= np.fmin(np.maximum(lowest - worse, 0), np.maximum(highest - better, 0))
        slide = np.nan_to_num(tail.settled * slide)
        worse = np.minimum(np.minimum(worse - slide, lowest), sign * estimate)
        better = np.maximum(np.maximum(better - slide, highest), sign * estimate)
        if isinstance(reading, BestValue) and _binding(reading) not in ONE_WAY:
            out_of_reach = np.isnan(samples).mean(axis=-1) > (1 - confidence) / 2
            worse = np.where(out_of_reach, np.minimum(worse, worst), worse)
    if tail.bias.any():
        worse = np.maximum(worse - np.fmax(tail.bias * moments(samples)[0], 0.0), worst)
    floor = np.minimum(sign * tail.floor, worse)
    worse = np.where(tail.trust < 1, floor + tail.trust * (worse - floor), worse)
    if isinstance(reading, BestValue) and reading.at_least and len(reading.bounds) > 1:
        # What is reached under a tight bound is reached under every looser one.
        worse = np.minimum(np.fmax.accumulate(worse[..., ::-1], axis=-1)[..., ::-1], estimate)
    return (worse, better) if sign > 0 else (0.0 - better, 0.0 - worse)
