"""Testing every pair of models from resamples that they share."""

from collections.abc import Callable

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.formulas.differences import Student, welch
from gpueval.formulas.loss_intervals import ece_allowance
from gpueval.formulas.losses import ECE
from gpueval.formulas.quantiles import bootstrap_spread, moments
from gpueval.threads import run_all
from gpueval.verbs.replicates import Replicates, within_resamples

# Resampled slices scatter about their true values sqrt(2) times as widely as the data's do. So
# among equal slices, the resamples show this share of an extreme's bias.
_BIAS_SHOWN = np.sqrt(2) - 1


def _of_pairs(
    samples: np.ndarray, fields: int, work: Callable[[int, slice], tuple[np.ndarray, ...]]
) -> np.ndarray:
    """Symmetric matrices, from `work` of each model against itself and the later ones."""
    matrices = np.empty((fields, len(samples), len(samples)))

    def fill(row: int) -> None:
        matrices[:, row, row:] = matrices[:, row:, row] = work(row, slice(row, None))

    run_all(fill, range(len(samples)), max(1, samples.size >> 14))
    return matrices


def by_quantiles(
    found: Replicates, method: str, confidence: float
) -> tuple[Student, tuple[np.ndarray, np.ndarray]]:
    """The z test of each pair, and the ends of each difference by a classical method."""
    estimate, samples, jackknife = found.estimate, found.samples, found.jackknife
    assert samples is not None

    def spread(row: int, rest: slice) -> tuple[np.ndarray, ...]:
        left_out = jackknife and jackknife._replace(
            values=jackknife.values[row] - jackknife.values[rest]
        )
        gaps = estimate[row] - estimate[rest], samples[row] - samples[rest]
        return bootstrap_spread(*gaps, confidence, method, left_out)[:3]

    low, high, std_error = _of_pairs(samples, 3, spread)
    turned = np.tri(len(samples), k=-1, dtype=bool)
    ends = np.where(turned, 0.0 - high, low), np.where(turned, 0.0 - low, high)
    return Student(estimate[:, None] - estimate, std_error), ends


def by_student(found: Replicates) -> Student:
    """The default test: t, on the degrees of freedom of the rows or groups that it rests on."""
    estimate, runs = found.estimate, found.runs
    samples = found.samples if runs is None else runs.fixed_samples
    assert samples is not None
    std_error, undefined = _of_pairs(
        samples, 2, lambda row, rest: moments(samples[row] - samples[rest])[:2]
    )
    degrees = within_resamples(_least(found.evidence.degrees()), samples.shape[-1] - undefined)
    if found.tail is not None:
        degrees = np.fmin(degrees, _least(np.broadcast_to(found.tail.degrees, estimate.shape)))
    # A bootstrap of k units understates a variance by (k - 1) / k.
    widening = np.broadcast_to(found.widening, estimate.shape)
    variance = (std_error * np.maximum(widening[:, None], widening)) ** 2 * (1 + 1 / degrees)
    unseen = np.broadcast_to(found.unseen_variance(), estimate.shape)
    variance = variance + (variance > 0) * (unseen[:, None] + unseen)
    if runs is not None:
        others = 1 - np.eye(len(estimate))  # a method has the same runs as itself
        variance, degrees = welch(
            (variance, degrees),
            (others * runs.variance[:, None], runs.degrees[:, None]),
            (others * runs.variance, runs.degrees),
        )
    slack: np.ndarray | float = 0.0
    if found.metric.loss == ECE:
        # Noise raises each model's ECE, and the higher one may owe its place to that.
        allowance = ece_allowance(found.noise, moments(samples).mean - estimate)
        slack = (variance > 0) * np.where(
            estimate[:, None] > estimate, allowance[:, None], allowance
        )
    elif found.metric.area is None and not (found.metric.custom or found.metric.loss):
        # Counts move in steps. Without half a step's allowance, 4 rows to 0 would be significant.
        size = _least(found.evidence.size)
        slack = (variance > 0) * divide(np.asarray(_span(found) / 2), size, np.inf).clip(max=1e9)
    if found.from_slices is not None:
        # Picking an extreme slice biases each model's value, and unequal biases are no difference.
        bias = (moments(samples).mean - estimate) / _BIAS_SHOWN
        slack = slack + np.abs(bias[:, None] - bias)
    return guarded(Student(estimate[:, None] - estimate, np.sqrt(variance), degrees, slack), found)


def guarded(pairs: Student, found: Replicates) -> Student:
    return pairs.guarded(_span(found), _least(found.evidence.size_given(errors_seen=0)))


def _span(found: Replicates) -> float:
    return found.metric.bounds[1] - found.metric.bounds[0]


def _least(of_models: np.ndarray) -> np.ndarray:
    """For each pair, the smaller of its two models' values."""
    return np.minimum(of_models[:, None], of_models)
