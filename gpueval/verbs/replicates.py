"""One metric of the data and of its resamples, and the interval that they give."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.differences import welch
from gpueval.formulas.evidence import FEWEST_DEGREES, Evidence
from gpueval.formulas.intervals import degrees_of_interval, score_interval, size_of_interval
from gpueval.formulas.names import Metric
from gpueval.formulas.quantiles import Jackknife, Moments, bootstrap_spread, moments
from gpueval.results.interval import Interval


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

    def ends(
        self, confidence: float, spread: Moments | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The default interval. `spread` is that of the samples, if it is at hand."""
        bounds, std_error, bias = self.metric.bounds, self.known_error, None
        degrees = degrees_of_interval(self.evidence, bounds)
        if std_error is None:
            samples = self.samples if self.runs is None else self.runs.fixed_samples
            assert samples is not None
            std_error, undefined, mean = moments(samples) if self.runs or not spread else spread
            with np.errstate(invalid="ignore"):
                bias = mean - self.estimate
            degrees = within_resamples(degrees, samples.shape[-1] - undefined)
            if bounds[1] - bounds[0] < np.inf:
                # Resampling k rows understates a variance by (k - 1) / k.
                std_error = std_error * np.sqrt(1 + 1 / np.maximum(self.evidence.rows - 1, 1))
        size = size_of_interval(self.evidence, self.estimate, std_error, bounds)
        if self.runs is not None:
            of_rows = std_error**2 * (1 + 1 / degrees), degrees
            variance, degrees = welch(of_rows, self.runs[:2])
            std_error = np.sqrt(variance / (1 + 1 / degrees))  # `score_interval` puts that back
        return score_interval(self.estimate, std_error, bounds, size, degrees, confidence, bias)

    def varies_as_known(self) -> bool:
        """Whether the samples show `known_error`, to within four of their own standard errors."""
        assert self.samples is not None and self.known_error is not None
        std_error, undefined, _ = moments(self.samples)
        count = np.maximum(self.samples.shape[-1] - undefined - 1, 1)
        # A ratio whose few rows are themselves drawn varies a little more than a binomial does.
        slack = 4 / np.sqrt(2 * count) + 1 / np.maximum(self.evidence.size, 1)
        return not np.any(np.abs(std_error - self.known_error) > slack * self.known_error)

    def interval(self, method: str, confidence: float, models: list | None) -> Interval:
        assert self.samples is not None
        if method == "auto":
            spread = moments(np.sort(self.samples, axis=-1))  # as the other methods sum it
            found: Any = (*self.ends(confidence, spread), *spread[:2])
        else:
            found = bootstrap_spread(
                self.estimate, self.samples, confidence, method, self.jackknife
            )
        estimate, low, high, std_error, undefined = (
            np.asarray(field)[()] for field in (self.estimate, *found)
        )
        return Interval(
            estimate, low, high, std_error, confidence, self.samples, undefined, models, method
        )


def within_resamples(degrees: Any, resamples: np.ndarray) -> np.ndarray:
    """A standard error from few resamples is rough, however much data there is."""
    return np.minimum(degrees, np.maximum(resamples - 1, FEWEST_DEGREES))
