"""One metric of the data and of its resamples, and the interval that they give."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.counts import divide
from gpueval.formulas.curve_intervals import Tail, allowing_for_the_choice, at_the_threshold
from gpueval.formulas.differences import welch
from gpueval.formulas.evidence import FEWEST_DEGREES, Evidence, Totals, evidence_for, is_proportion
from gpueval.formulas.extremes import Ends
from gpueval.formulas.intervals import degrees_of_interval, score_interval, size_of_interval
from gpueval.formulas.loss_intervals import ece_allowance, gamma_ends
from gpueval.formulas.losses import ECE
from gpueval.formulas.names import Metric
from gpueval.formulas.quantiles import Jackknife, Moments, bootstrap_spread, moments
from gpueval.inputs.stack import BINARY
from gpueval.results.interval import Interval
from gpueval.statistics.probabilities import LOG_LOSS

_BLOCK_VALUES = 1 << 20  # of samples at a time, so that their temporaries stay small


class Runs(NamedTuple):
    """For estimates that are each the mean of some training runs."""

    variance: np.ndarray  # what the choice of runs adds to the mean's
    degrees: np.ndarray
    fixed_samples: np.ndarray  # the mean in each resample of the rows, with the runs held fixed


class Replicates(NamedTuple):
    metric: Metric
    estimate: np.ndarray
    evidence: Evidence
    samples: np.ndarray | None = None  # resamples last
    jackknife: Jackknife | None = None  # for BCa
    known_error: np.ndarray | None = None  # a standard error that needs no resamples
    runs: Runs | None = None
    tail: Tail | None = None  # for a metric of a curve
    noise: np.ndarray | float = 0.0  # what chance alone adds to ECE
    # These three are for a summary of slices.
    widening: np.ndarray | float = 1.0  # how many times the samples understate the standard error
    may_fail: bool = False  # whether a slice of a mean may fail outright, as a missed organ does
    from_slices: Callable[[float], Ends] | None = None  # a worst value's or a gap's ends

    def spread(self) -> Moments:
        """Of the sorted samples, as the classical methods sum them."""
        samples = self.samples
        assert samples is not None
        if samples.size <= _BLOCK_VALUES:
            return moments(np.sort(samples, axis=-1))
        rows = samples.reshape(-1, samples.shape[-1])
        blocks = np.array_split(rows, min(len(rows), rows.size // _BLOCK_VALUES))
        fields = zip(*(moments(np.sort(block, axis=-1)) for block in blocks), strict=True)
        return Moments(*(np.concatenate(field).reshape(samples.shape[:-1]) for field in fields))

    def unseen_variance(self) -> np.ndarray | float:
        """An MCC with no hit stays near 0 in every resample. One hit may add 1 / sqrt(size)."""
        if self.metric.overall != "mcc" or self.samples is None:
            return 0.0
        step = 1 / np.maximum(self.evidence.size, 1)
        return step * (~(self.samples > 0).any(axis=-1) & (self.estimate**2 < step))

    def ends(self, confidence: float, spread: Moments | None = None, exact: bool = False) -> Ends:
        """The default interval. `spread` is that of the samples, if it is at hand.

        `exact` is for a confidence very near 1, as one of many simultaneous intervals has.
        """
        if self.from_slices is not None:
            return self.from_slices(confidence)
        low, high = self._score_ends(confidence, spread, exact)
        if self.tail is not None and self.samples is not None:
            chosen = self.metric, self.estimate, self.samples, (low, high), self.tail
            low, high = allowing_for_the_choice(*chosen, confidence)
        if not self.may_fail:
            return low, high
        # This share of all slices could lie at a bound, and by chance be missing from the data.
        unseen = 1 - (1 - confidence) ** (1 / np.maximum(self.evidence.units, 1))
        below, above = (self.estimate + unseen * (b - self.estimate) for b in self.metric.bounds)
        return np.minimum(low, below), np.maximum(high, above)

    def _score_ends(self, confidence: float, spread: Moments | None, exact: bool) -> Ends:
        bounds, std_error, bias = self.metric.bounds, self.known_error, None
        degrees = degrees_of_interval(self.evidence, bounds)
        if std_error is None:
            samples = self.samples if self.runs is None else self.runs.fixed_samples
            assert samples is not None
            std_error, undefined, mean = moments(samples) if self.runs or not spread else spread
            std_error = np.hypot(std_error * self.widening, self.unseen_variance() ** 0.5)
            with np.errstate(invalid="ignore"):
                bias = mean - self.estimate
            degrees = within_resamples(degrees, samples.shape[-1] - undefined)
            if bounds[1] - bounds[0] < np.inf:
                # Resampling k rows understates a variance by (k - 1) / k.
                std_error = std_error * np.sqrt(1 + 1 / np.maximum(self.evidence.rows - 1, 1))
        centre = errors = self.estimate
        if self.metric.loss == ECE and bias is not None:
            # An ECE near 0 is errors that cancelled, not errors that are rare, which is how a score
            # interval would read it. So it counts as at least what resampling adds to it.
            centre, bias = np.fmax(centre, bias), ece_allowance(self.noise, bias)
            errors = np.fmin(centre + bias, np.maximum(centre, 0.5))  # with those that cancelled
        size = size_of_interval(self.evidence, errors, std_error, bounds)
        if self.metric.loss:
            # Right answers have small losses too, which show nothing of how groups fail. The spread
            # of the total counts only those as large as a mistake's.
            size = np.fmin(size, self.evidence.size_given((std_error * self.evidence.rows) ** 2))
        if exact:  # far into its tails, an AUC is only as sure as its rarer class has rows
            size = np.minimum(size, self.evidence.rows)
        if self.runs is not None:
            of_rows = std_error**2 * (1 + 1 / degrees), degrees
            variance, degrees = welch(of_rows, self.runs[:2])
            std_error = np.sqrt(variance / (1 + 1 / degrees))  # `score_interval` puts that back
        if self.metric.loss == LOG_LOSS:
            rows = self.evidence.size_given(np.fmax(divide(self.estimate, std_error, 0.0), 0) ** 2)
            return gamma_ends(self.estimate, std_error, np.minimum(rows, size), degrees, confidence)
        return score_interval(centre, std_error, bounds, size, degrees, confidence, bias, exact)

    def varies_as_known(self) -> bool:
        """Whether the samples show `known_error`, to within four of their own standard errors."""
        assert self.samples is not None and self.known_error is not None
        std_error, undefined, _ = self.spread()
        count = np.maximum(self.samples.shape[-1] - undefined - 1, 1)
        # A ratio whose few rows are themselves drawn varies a little more than a binomial does.
        slack = 4 / np.sqrt(2 * count) + 1 / np.maximum(self.evidence.size, 1)
        return not np.any(np.abs(std_error - self.known_error) > slack * self.known_error)

    def interval(self, method: str, confidence: float, models: list | None) -> Interval:
        assert self.samples is not None
        if method == "auto":
            spread = self.spread()
            found: Any = (*self.ends(confidence, spread), *spread[:2])
        else:
            found = bootstrap_spread(
                self.estimate, self.samples, confidence, method, self.jackknife
            )
        estimate, low, high, std_error, undefined = (
            np.asarray(field)[()] for field in (self.estimate, *found)
        )
        fields = estimate, low, high, std_error, confidence, self.samples, undefined
        by_gamma = method == "auto" and self.metric.loss == LOG_LOSS
        return Interval(*fields, models, method, _by_gamma=by_gamma)


def within_resamples(degrees: Any, resamples: np.ndarray) -> np.ndarray:
    """A standard error from few resamples is rough, however much data there is."""
    return np.minimum(degrees, np.maximum(resamples - 1, FEWEST_DEGREES))


def with_evidence(metric: Metric, value: Any, totals: Totals, plain: bool = False) -> Replicates:
    """A metric's estimate, with no resamples yet. `plain`: rows are independent and weigh alike."""
    value, shape = np.asarray(value, np.float64), totals.cells.tp.shape
    per_class = totals.task != BINARY and value.shape == shape
    if metric.reading is not None:  # a whole curve has one more axis
        per_class = totals.task != BINARY and metric.average is None
    evidence = evidence_for(metric, totals, per_class)
    if extra := value.ndim - np.ndim(evidence.size):  # a function may add axes of its own
        evidence = Evidence(*(np.reshape(x, np.shape(x) + (1,) * extra) for x in evidence))
    known_error = tail = None
    if metric.reading is not None:
        evidence, tail = at_the_threshold(metric, value, evidence, totals)
    if plain and is_proportion(metric, totals.task):
        known_error = np.sqrt(divide(np.abs(value * (1 - value)), evidence.size))
    return Replicates(metric, value, evidence, known_error=known_error, tail=tail)
