"""`bootstrap`."""

from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.formulas.inference import METHODS, Jackknife, Spread, bootstrap_spread
from gpueval.inputs.options import SharedOptions, flag, one_of, read_options, whole_number
from gpueval.inputs.problem import Problem, read_problem
from gpueval.resampling.draws import LeaveOuts, given_draws, read_resamples, seeded_draws
from gpueval.resampling.units import find_units
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.verbs.defaults import report_on
from gpueval.verbs.evaluating import measure
from gpueval.verbs.faults import refuse_chunks
from gpueval.verbs.progress import Progress
from gpueval.verbs.resampled import Resampled
from gpueval.verbs.scoring import Scoring


def check_confidence(confidence: Any) -> None:
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise ValueError(
            f"confidence is {confidence!r}. Pass a share between 0 and 1, such as 0.95."
        )


@dataclass(frozen=True, eq=False)
class Resampling:
    n_resamples: int = 1000
    seed: int = 0
    confidence: float = 0.95
    method: str = "percentile"
    stratify: bool = False
    groups: Any = None
    resamples: Any = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        whole_number(self.n_resamples, "n_resamples", 1, limits.RESAMPLES)
        whole_number(self.seed, "seed", 0, 2**128 - 1)
        check_confidence(self.confidence)
        one_of(self.method, "method", METHODS)
        flag(self.progress, "progress")
        if not isinstance(self.stratify, bool | np.bool_):
            raise TypeError("stratify is not a bool. Pass True to keep the class sizes of y_true.")
        if self.resamples is not None:
            unused = ["stratify", "groups"] + ["seed"] * (self.method != "bca")  # for the jackknife
            self.refuse("resamples already says which rows are drawn", *unused)

    def refuse(self, reason: str, *names: str) -> None:
        """Refuses these options, unless they were left as they are by default."""
        for name in names:
            given, default = getattr(self, name), getattr(Resampling, name)
            if given is not default and (default is None or given != default):
                raise ValueError(f"{name} cannot be honoured: {reason}. Leave {name} out.")

    def spread(self, estimate: Any, samples: np.ndarray, jackknife: Jackknife | None) -> Spread:
        return bootstrap_spread(estimate, samples, self.confidence, self.method, jackknife)


class Replicates(NamedTuple):
    """One metric of the data, of its resamples and, for BCa, of the jackknife."""

    estimate: Any
    samples: np.ndarray
    jackknife: Jackknife | None

    def interval(self, resampling: Resampling, models: list | None) -> Interval:
        low, high, std_error, undefined = (np.asarray(x)[()] for x in resampling.spread(*self))
        estimate = np.asarray(self.estimate, np.float64)[()]
        return Interval(
            estimate, low, high, std_error, resampling.confidence, self.samples, undefined, models
        )


def bootstrap(
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    metrics: Any = None,
    n_resamples: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    method: str = "percentile",
    stratify: bool = False,
    groups: Any = None,
    resamples: Any = None,
    progress: bool | None = None,
    threshold: Any = None,
    thresholds: Any = None,
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Report:
    """`evaluate` with confidence intervals. All models and metrics share the same resamples.

    `method` is "percentile", "basic" or "bca". `stratify` keeps the class sizes, `groups` draws
    whole patients or users, and `resamples` takes the caller's own (resamples, rows) row numbers.
    """
    settings = read_options(task, options)
    resampling = Resampling(
        n_resamples, seed, confidence, method, stratify, groups, resamples, progress
    )

    def read(ranks: bool) -> Problem:
        return read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks)

    def run(problem: Problem, scoring: Scoring) -> Report:
        replicates, naming = replicate(problem, scoring, resampling, backend)
        intervals = {
            name: own.interval(resampling, naming.models) for name, own in replicates.items()
        }
        return scoring.report(intervals, naming)

    return report_on(metrics, task, threshold, thresholds, read, run)


def replicate(
    problem: Problem,
    scoring: Scoring,
    resampling: Resampling,
    backend: str | None,
    one_value: bool = False,
) -> tuple[dict[str, Replicates], Naming]:
    """`one_value`: refuse a metric that has more than one value for each model."""
    refuse_chunks(problem, "A bootstrap")
    stack, total, given = problem.stacks[0], resampling.n_resamples, None
    if stack.samples > limits.RANKED_SAMPLES:
        raise ValueError(
            f"y_true has {stack.samples:,} samples, and a bootstrap's limit is "
            f"{limits.RANKED_SAMPLES:,}. Bootstrap a random part of them."
        )
    if resampling.resamples is not None:
        given = read_resamples(resampling.resamples, stack.sample_shape[0])
        total = given.shape[0]
        if resampling.n_resamples != total:
            resampling.refuse(f"resamples holds {total:,}", "n_resamples")
    estimates, naming, problem = measure(problem, scoring, choose_backend(backend, problem.arrays))
    for name, value in estimates.items():
        if one_value and np.shape(value) != naming.model_shape:
            raise ValueError(
                f"metric {name!r} has a value for each class, and a comparison needs one for each "
                "model. Pick an average, as in 'f1_macro'."
            )
    cells = total * sum(np.size(value) for value in estimates.values())
    limits.check_result_size(
        cells, f"Keeping {total:,} resamples", "Lower n_resamples, or average over the classes."
    )
    units = find_units(problem, resampling.groups, resampling.stratify)
    if not stack.samples:
        return {
            name: Replicates(
                value, np.repeat(np.asarray(value, np.float64)[..., None], total, -1), None
            )
            for name, value in estimates.items()
        }, naming

    def engine_for(entries: int) -> Backend:
        return choose_backend(backend, problem.arrays, entries * total)

    may_merge = given is None and units.size == stack.samples and resampling.groups is None
    resampled = Resampled(problem, scoring, naming, units, may_merge, engine_for)
    units, batch = resampled.units, resampled.batch
    leave_outs = LeaveOuts(units, resampling.seed) if resampling.method == "bca" else None
    extra = 0 if leave_outs is None else len(leave_outs.copies)
    with closing(Progress(total + extra, resampling.progress)) as progress:
        draws = (
            seeded_draws(units, resampling.seed, total, batch)
            if given is None
            else given_draws(given, batch)
        )
        samples = resampled.values(draws, total, progress)
        jackknives: dict[str, Jackknife] = {}
        if leave_outs is not None:
            left_out = resampled.values(leave_outs.draws(batch), extra, progress)
            jackknives = {
                name: Jackknife(own, leave_outs.copies, leave_outs.strata)
                for name, own in left_out.items()
            }
    replicates = {
        name: Replicates(estimates[name], samples[name], jackknives.get(name)) for name in samples
    }
    return replicates, replace(naming, backend=resampled.backend)
