"""Methods that were each trained several times: their runs as models, and the mean of those."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpueval.flow.scoring import Scoring
from gpueval.formulas.counts import sum_classes
from gpueval.formulas.curve_intervals import Tail
from gpueval.formulas.evidence import Evidence
from gpueval.formulas.extremes import Ends
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTILABEL
from gpueval.inputs.thresholds import spread_threshold
from gpueval.resampling.draws import drawn_runs
from gpueval.verbs.replicates import Replicates, Runs


class Methods(NamedTuple):
    names: list | None
    counts: list[int]  # each method's number of runs
    predictions: dict[tuple[Any, int], Any]  # by method and run

    @classmethod
    def read(cls, y_pred: Any) -> "Methods":
        named = isinstance(y_pred, Mapping)
        given = y_pred if named else dict(enumerate(_along_first_axis(y_pred, "y_pred", "method")))
        runs = {key: _along_first_axis(given[key], f"y_pred[{key!r}]", "run") for key in given}
        flat = {(key, run): pred for key in runs for run, pred in enumerate(runs[key])}
        return cls(list(given) if named else None, [len(each) for each in runs.values()], flat)

    def with_thresholds(self, scoring: Scoring, problem: Problem) -> Scoring:
        """Thresholds are given for the axes (methods, runs), and needed for each run in turn."""
        given, classes = scoring.threshold, problem.classes
        if given is None:
            return scoring
        labels = (classes.values or range(classes.size)) if classes.task == MULTILABEL else None

        def spread(threshold: Any, shape: tuple[int, ...], names: list | None) -> np.ndarray:
            flat = spread_threshold(threshold, shape, names, labels)
            full = np.broadcast_to(flat, (math.prod(shape), 1 if labels is None else len(labels)))
            return full.reshape(*shape, -1)

        if isinstance(given, dict) and self.names and set(given) == set(self.names):
            each = zip(self.names, self.counts, strict=True)
            parts = [spread(given[name], (count,), None) for name, count in each]
        else:
            padded = spread(given, (len(self.counts), max(self.counts)), self.names)
            parts = [row[:count] for row, count in zip(padded, self.counts, strict=True)]
        joined = np.concatenate(parts)
        return replace(scoring, threshold=joined[:, 0] if labels is None else joined)

    def averaged(self, of_runs: Replicates, seed: int) -> Replicates:
        """Each method's mean. Its samples draw the runs as well as the rows."""
        assert of_runs.samples is not None
        counts = np.array(self.counts)

        def split(values: np.ndarray) -> list[np.ndarray]:
            return np.split(values, counts.cumsum()[:-1])

        def means(values: np.ndarray) -> np.ndarray:
            return np.array([sum_classes(part.T) / len(part) for part in split(values)])

        estimate = means(of_runs.estimate)
        variance = means((of_runs.estimate - estimate.repeat(counts)) ** 2) / (counts - 1)
        drawn = np.concatenate(drawn_runs(self.counts, seed, of_runs.samples.shape[-1]))
        jackknife, from_slices, tail = of_runs.jackknife, of_runs.from_slices, of_runs.tail

        def mean_ends(confidence: float) -> Ends:
            """The runs' own ends on average, widened for the choice of runs."""
            from scipy.special import stdtrit

            assert from_slices is not None
            reach = stdtrit(counts - 1.0, (1 + confidence) / 2) * np.sqrt(variance)
            below, above = (np.hypot(means(e) - estimate, reach) for e in from_slices(confidence))
            lowest, highest = of_runs.metric.bounds
            return np.maximum(estimate - below, lowest), np.minimum(estimate + above, highest)

        return Replicates(
            of_runs.metric,
            estimate,
            Evidence(*map(means, of_runs.evidence)),
            means(np.where(drawn > 0, of_runs.samples, 0.0) * drawn),
            jackknife and jackknife._replace(values=means(jackknife.values)),
            runs=Runs(variance, counts - 1.0, means(of_runs.samples)),
            tail=tail and Tail(*(means(np.broadcast_to(x, counts.sum())) for x in tail)),
            widening=means(np.broadcast_to(of_runs.widening, of_runs.estimate.shape)),
            noise=means(np.broadcast_to(of_runs.noise, of_runs.estimate.shape)),
            may_fail=of_runs.may_fail,
            from_slices=from_slices and mean_ends,
        )


def _along_first_axis(given: Any, name: str, what: str) -> list:
    items = given.to_numpy() if hasattr(given, "columns") else given
    items = list(items.values()) if isinstance(items, Mapping) else items
    sized = isinstance(items, list | tuple) or len(getattr(items, "shape", ())) > 1
    if not sized or (len(items) and np.isscalar(items[0])):
        raise ValueError(
            f"{name} has no axis of {what}s, which runs=True needs. Give each method its training "
            "runs' predictions, stacked or in a list; or leave runs out."
        )
    if len(items) < 2:
        raise ValueError(
            f"{name} has {len(items)} {what}(s), and runs=True needs two or more. Pass more, or "
            "leave runs out to compare single models."
        )
    return [items[place] for place in range(len(items))]
