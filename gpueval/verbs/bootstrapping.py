"""`bootstrap`."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.flow.defaults import report_on
from gpueval.flow.faults import refuse_cases_as_models, refuse_chunks
from gpueval.flow.scoring import Scoring
from gpueval.formulas.counts import divide
from gpueval.formulas.evidence import Evidence, Totals, evidence_for, is_proportion
from gpueval.formulas.intervals import check_confidence
from gpueval.formulas.names import Metric
from gpueval.formulas.quantiles import METHODS, Jackknife, Method
from gpueval.inputs.options import SharedOptions, flag, one_of, read_options, whole_number
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import BINARY
from gpueval.inputs.untraced import untraced
from gpueval.resampling.draws import LeaveOuts, given_draws, read_resamples, seeded_draws
from gpueval.resampling.units import find_units
from gpueval.results.census import Census
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.verbs.estimating import estimate
from gpueval.verbs.present import PresentClasses
from gpueval.verbs.progress import Progress
from gpueval.verbs.replicates import Replicates
from gpueval.verbs.resampled import Resampled


@dataclass(frozen=True, eq=False)
class Resampling:
    n_resamples: int = 1000
    seed: int = 0
    confidence: float = 0.95
    method: Method = "auto"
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


class Replicated(NamedTuple):
    metrics: dict[str, Replicates]
    naming: Naming
    census: Census
    problem: Problem  # with its classes settled and its values checked
    present: PresentClasses | None  # if given, metrics of each class have only these classes


@untraced
def bootstrap(
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    metrics: Any = None,
    n_resamples: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    method: Method = "auto",
    stratify: bool = False,
    groups: Any = None,
    resamples: Any = None,
    progress: bool | None = None,
    threshold: Any = None,
    thresholds: Any = None,
    zero_division: float | None = None,
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Report:
    """`evaluate` with confidence intervals. All models and metrics share the same resamples.

    Parameters
    ----------
    y_true, y_pred, task, metrics, threshold, thresholds, sample_weight, backend, **options
        As in `evaluate`.
    n_resamples, seed
        How many resamples to draw, and from which seed.
    confidence
        The level of the intervals.
    method
        "auto" is Wilson's interval at the effective sample size that the resamples show (Korn and
        Graubard, 1998), which holds on few rows and few groups too. "percentile", "basic" and
        "bca" are the classical bootstrap intervals.
    stratify
        Whether each resample keeps the class sizes.
    groups
        An id for each sample, such as its patient. Whole groups are drawn.
    resamples
        Your own (resamples, rows) row numbers, in place of seeded draws.
    progress
        Whether to show a progress bar. By default, slow work on a terminal shows one.
    zero_division
        What a ratio of 0 / 0 gives. Left out, it is 0 in the data, and a resample is left out of
        any ratio that the data defines and it does not.

    Returns
    -------
    Report
        An `Interval` for each metric, with the model axes first and then any classes.

    Examples
    --------
    >>> import gpueval as ge
    >>> y = [1] * 20 + [0] * 80
    >>> ge.bootstrap(y, y, task="binary", metrics="recall")["recall"].text_at(())
    '1.0000 [0.8389, 1.0000]'
    """
    settings = read_options(task, options)
    resampling = Resampling(
        n_resamples, seed, confidence, method, stratify, groups, resamples, progress
    )

    def read(ranks: bool) -> Problem:
        return read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks)

    def run(problem: Problem, scoring: Scoring) -> Report:
        if zero_division is not None:
            scoring = replace(scoring, zero_division=zero_division)
        found = replicate(problem, scoring, resampling, backend)
        naming, intervals = found.naming, {}
        for name, replicates in found.metrics.items():
            intervals[name] = replicates.interval(method, confidence, naming.models)
            if found.present is not None and replicates.estimate.shape != naming.model_shape:
                intervals[name] = found.present.widened(intervals[name])
        report = scoring.report(intervals, naming)
        report._census = found.census
        report.notes += notes_on(intervals, scoring, found.census)
        return report

    return report_on(metrics, task, threshold, thresholds, read, run)


def notes_on(intervals: dict[str, Interval], scoring: Scoring, census: Census) -> list[str]:
    return census.notes(scoring.metrics.values()) + [
        f"{name} is the same in every resample, so its interval has no width, though it may "
        "differ on new data. Give the function its range, as in function.bounds = (0, 1)."
        for name, interval in intervals.items()
        if scoring.metrics[name].custom
        and interval.method == "auto"
        and np.any(interval.low == interval.high)
    ]


def replicate(
    problem: Problem,
    scoring: Scoring,
    resampling: Resampling,
    backend: str | None,
    one_value: bool = False,
) -> Replicated:
    """`one_value`: refuse a metric that has more than one value for each model."""
    refuse_chunks(problem, "A bootstrap")
    refuse_cases_as_models(problem, "a bootstrap")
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
    measured = estimate(problem, scoring, choose_backend(backend, problem.arrays))
    estimates, naming, problem = measured[:3]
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
    units = find_units(problem, resampling.groups, resampling.stratify, measured.backend)
    totals, census = measured.totals(units)
    if resampling.groups is None:
        census = census._replace(group_word="images or sequences")
    if not stack.samples:
        undrawn = {
            name: with_evidence(scoring.metrics[name], value, totals)._replace(
                samples=np.repeat(np.asarray(value, np.float64)[..., None], total, -1)
            )
            for name, value in estimates.items()
        }
        return Replicated(undrawn, naming, census, problem, None)

    def engine_for(entries: int) -> Backend:
        return choose_backend(backend, problem.arrays, entries * total)

    may_merge = given is None and units.size == stack.samples and resampling.groups is None
    resampled = Resampled(measured, scoring, totals, units, may_merge, engine_for)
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
                name: Jackknife(found.values, leave_outs.copies, leave_outs.strata)
                for name, found in left_out.items()
            }
    plain = not resampling.stratify and totals.rows is None
    replicates, present = {}, resampled.present
    for name, value in estimates.items():
        if present is not None and np.shape(value) != naming.model_shape:
            value = value[..., present.kept]
        found = with_evidence(scoring.metrics[name], value, resampled.totals, plain)
        found = found._replace(samples=samples[name].values, jackknife=jackknives.get(name))
        if given is not None and found.known_error is not None and not found.varies_as_known():
            found = found._replace(known_error=None)  # the caller drew blocks or strata, not rows
        replicates[name] = found
    naming = replace(naming, backend=resampled.backend)
    return Replicated(replicates, naming, census, problem, present)


def with_evidence(metric: Metric, value: Any, totals: Totals, plain: bool = False) -> Replicates:
    """A metric's estimate, with no resamples yet. `plain`: rows are independent and weigh alike."""
    value, shape = np.asarray(value, np.float64), totals.cells.tp.shape
    per_class = totals.task != BINARY and value.shape == shape
    evidence = evidence_for(metric, totals, per_class)
    if extra := value.ndim - np.ndim(evidence.size):  # a function may add axes of its own
        evidence = Evidence(*(np.reshape(own, np.shape(own) + (1,) * extra) for own in evidence))
    known_error = None
    if plain and is_proportion(metric, totals.task):
        known_error = np.sqrt(divide(np.abs(value * (1 - value)), evidence.size))
    return Replicates(metric, value, evidence, known_error=known_error)
