"""`bootstrap`."""

from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.backends.folding import chunks_of
from gpueval.backends.protocol import Backend
from gpueval.flow.defaults import report_on
from gpueval.flow.faults import refuse_cases_as_models
from gpueval.flow.scoring import Scoring
from gpueval.flow.slicing import sliced
from gpueval.formulas.counts import divide
from gpueval.formulas.curve_names import whole_curve
from gpueval.formulas.evidence import Totals
from gpueval.formulas.intervals import check_confidence
from gpueval.formulas.names import Metric
from gpueval.formulas.quantiles import METHODS, Jackknife, Method
from gpueval.inputs.array import Array
from gpueval.inputs.options import SharedOptions, flag, one_of, read_options, whole_number
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.untraced import untraced
from gpueval.resampling.chunkwise.strata import StrataBy
from gpueval.resampling.draws import LeaveOuts, given_draws, read_resamples, seeded_draws
from gpueval.resampling.units import MERGED_STRATA, Units, check_units, find_units, whole_slices
from gpueval.results.census import Census
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.types import (
    ArrayLike,
    BackendName,
    MetricsLike,
    Predictions,
    SliceIds,
    Summary,
    Task,
    Thresholds,
)
from gpueval.verbs import chunkwise
from gpueval.verbs.estimating import Estimates, estimate
from gpueval.verbs.present import PresentClasses
from gpueval.verbs.progress import Progress
from gpueval.verbs.replicates import Replicates, with_evidence
from gpueval.verbs.resampled import Resampled
from gpueval.verbs.resampled_metrics import Samples
from gpueval.verbs.slice_means import SliceMeans
from gpueval.verbs.summarising import extreme_of, mean_of, slices_last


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
    naming: Naming  # with no slices if they were summarised
    census: Census
    problem: Problem  # with its classes settled and its values checked
    present: PresentClasses | None  # if given, metrics of each class have only these classes


@untraced
def bootstrap(
    y_true: ArrayLike,
    y_pred: Predictions,
    *,
    task: Task,
    metrics: MetricsLike | None = None,
    n_resamples: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
    method: Method = "auto",
    stratify: bool = False,
    groups: ArrayLike | None = None,
    resamples: ArrayLike | None = None,
    progress: bool | None = None,
    threshold: Predictions | None = None,
    thresholds: Thresholds | None = None,
    by: SliceIds | None = None,
    summary: Summary | None = None,
    zero_division: float | None = None,
    sample_weight: ArrayLike | None = None,
    backend: BackendName | None = None,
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
        Whether each resample keeps the class sizes or, under `summary="mean"`, the slices.
    groups
        An id for each sample, such as its patient. Whole groups are drawn.
    resamples
        Your own (resamples, rows) row numbers, in place of seeded draws.
    progress
        Whether to show a progress bar. By default, slow work on a terminal shows one.
    by
        An id for each sample, a mapping or frame of several such columns, or "case" for each place
        along the first sample axis. Each slice gets an interval that rests on its own rows.
    summary
        One value from the slices. For "mean" whole slices are drawn, unless `stratify` holds them
        fixed. The intervals of "worst" and "gap" allow for the luck of the extreme slices.
    zero_division
        What a ratio of 0 / 0 gives. Left out, it is NaN with `by`. Otherwise it is 0 in the data,
        and a resample is left out of any ratio that the data defines and it does not.

    Returns
    -------
    Report
        An `Interval` for each metric, shaped (*models[, slices][, classes]). Its `samples` add a
        last axis of resamples.

    Examples
    --------
    >>> import gpueval as ge
    >>> y = [1] * 20 + [0] * 80
    >>> ge.bootstrap(y, y, task="binary", metrics="recall")["recall"].text_at(())
    '1.0000 [0.8389, 1.0000]'
    >>> ge.bootstrap(y, y, task="binary", metrics="recall", by=[0, 1] * 50)["recall"].low.round(2)
    array([0.72, 0.72])
    """
    settings = read_options(task, options)
    resampling = Resampling(
        n_resamples, seed, confidence, method, stratify, groups, resamples, progress
    )

    def read(ranks: bool) -> Problem:
        problem = read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks)
        return sliced(problem, by, backend)

    def run(problem: Problem, scoring: Scoring) -> Report:
        found = replicate(problem, scoring.with_areas, resampling, backend)
        naming, intervals = found.naming, {}
        for name, replicates in found.metrics.items():
            intervals[name] = replicates.interval(method, confidence, naming.models)
            if found.present is not None and replicates.estimate.shape != naming.shape:
                intervals[name] = found.present.widened(intervals[name])
        report = scoring.report(intervals, naming)
        report._census = found.census
        report.notes += notes_on(dict(report), scoring, found.census)
        return report

    scored = (zero_division, summary, by is not None)
    return report_on(metrics, task, threshold, thresholds, read, run, *scored)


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
    refuse_cases_as_models(problem, "a bootstrap")
    stack, total, given = problem.stacks[0], resampling.n_resamples, None
    stratify, by_slice = resampling.stratify, scoring.summary == "mean"
    engine, whole = choose_backend(backend, problem.arrays), by_slice and not stratify
    if chunks := chunks_of(engine, problem.stacks, whole_images=stratify):
        chunkwise.check_options(resampling.groups, resampling.resamples, resampling.method)
        if not whole:
            check_units(problem, stack.sample_shape[0], None, stratify and not by_slice)
    elif stack.samples > limits.RANKED_SAMPLES:
        raise ValueError(
            f"y_true has {stack.samples:,} samples, and a bootstrap's limit is "
            f"{limits.RANKED_SAMPLES:,}. Bootstrap a random part of them."
        )
    if resampling.resamples is not None:
        given = read_resamples(resampling.resamples, stack.sample_shape[0])
        total = given.shape[0]
        if resampling.n_resamples != total:
            resampling.refuse(f"resamples holds {total:,}", "n_resamples")
    measured = estimate(problem, scoring, engine)
    problem, naming, summary = measured.problem, measured.naming, scoring.summary
    _check_shapes(measured, scoring, total, one_value)
    # Given row numbers can stand for whole slices only where those are cases.
    whole &= given is None or (naming.slices is not None and naming.slices.cases)
    if whole:
        units = whole_slices(problem, resampling.groups, engine)
    elif chunks is not None:
        units = Units(None, np.array(stack.sample_shape[:1]))
    else:
        units = find_units(problem, resampling.groups, stratify, measured.backend, by_slice)
    totals, census = measured.totals(None if whole else units)
    census = census._replace(
        group_word="images or sequences" if resampling.groups is None else "groups",
        summary=summary,
        classical=resampling.method != "auto",
        shares=divide(totals.cells.tp + totals.cells.fn, totals.cells.total),
        drawn_whole=units.size if whole else None,
        undefined=scoring.undefined_slices(measured.values, naming) if summary else (),
    )
    shown = naming if summary is None else replace(naming, slices=None)
    if not stack.samples:
        return Replicated(_undrawn(measured, scoring, totals, total), shown, census, problem, None)

    def backend_for(entries: int) -> Backend:
        return choose_backend(backend, [] if chunks else problem.arrays, entries * total)

    sampler: Resampled | SliceMeans | chunkwise.ResampledChunks
    if whole:
        sampler, present = SliceMeans(measured, units, backend_for), None
    elif chunks is not None:
        by: StrataBy = None if not stratify else "slice" if by_slice else "class"
        sampler, present = chunkwise.ResampledChunks(measured, scoring, totals, chunks, by), None
    else:
        may_merge = given is None and units.size == stack.samples and resampling.groups is None
        may_merge &= summary != "mean" or stack.slices <= MERGED_STRATA
        with engine.listing(problem.arrays):
            sampler = Resampled(measured, scoring, totals, units, may_merge, backend_for)
        totals, present = sampler.totals, sampler.present
    jackknives: dict[str, Jackknife] = {}
    if isinstance(sampler, chunkwise.ResampledChunks):
        samples = sampler.values(resampling.seed, total, resampling.progress)
    else:
        samples, jackknives = _drawn(sampler, resampling, given, total)
        shown = shown if chunks else replace(shown, backend=sampler.backend)
    replicates = {}
    for name, value in measured.values.items():
        if present is not None and np.shape(value) != naming.shape:
            value = value[..., present.kept]
        drawn = samples[name].of_slices if summary else samples[name].values
        found = _unsummarised(scoring.metrics[name], value, drawn, totals, resampling)
        found = found._replace(noise=measured.noise(found.metric, totals))
        if summary == "mean":
            found = slices_last(found, len(naming.model_shape))
            found = mean_of(found, units if whole else None, len(stack.sample_shape) > 1)
        elif summary is not None:
            found = slices_last(found, len(naming.model_shape))
            found = extreme_of(found, summary, totals.units is None and given is None)
        jackknife = jackknives.get(name)
        replicates[name] = found._replace(samples=samples[name].values, jackknife=jackknife)
    return Replicated(replicates, shown, census, problem, present)


def _unsummarised(
    metric: Metric, value: Any, samples: np.ndarray | None, totals: Totals, resampling: Resampling
) -> Replicates:
    """A metric of each slice, or of all rows. A mean needs no `samples` of its slices."""
    plain = not resampling.stratify and totals.rows is None and samples is not None
    found = with_evidence(metric, value, totals, plain)._replace(samples=samples)
    given = resampling.resamples is not None
    if given and found.known_error is not None and not found.varies_as_known():
        return found._replace(known_error=None)  # the caller drew blocks or strata, not rows
    return found


def _check_shapes(measured: Estimates, scoring: Scoring, total: int, one_value: bool) -> None:
    summarised = scoring.summary is not None
    for name, value in measured.values.items():
        if one_value and np.shape(value) != measured.naming.shape:
            if whole_curve(scoring.metrics[name]):
                raise ValueError(
                    f"metric {name!r} is a whole curve, and a comparison needs one value for each "
                    "model. Pick a point of it, as in 'recall@fpr<=0.01', or its area."
                )
            raise ValueError(
                f"metric {name!r} has a value for each class, and a comparison needs one for each "
                "model. Pick an average, as in 'f1_macro' or 'recall_macro@fpr<=0.01'."
            )
    cells = total * sum(np.size(value) for value in measured.values.values())
    cells //= max(1, measured.naming.shape[-1]) if summarised else 1
    over = "classes" if summarised or measured.naming.slices is None else "classes or slices"
    limits.check_result_size(
        cells, f"Keeping {total:,} resamples", f"Lower n_resamples, or average over the {over}."
    )


def _undrawn(
    measured: Estimates, scoring: Scoring, totals: Totals, total: int
) -> dict[str, Replicates]:
    """With no rows, every resample is the data."""
    replicates = {}
    for name, value in measured.values.items():
        found = with_evidence(scoring.metrics[name], value, totals)
        if scoring.summary is not None:  # of no slices, so every summary is NaN as the mean is
            found = mean_of(slices_last(found, len(measured.naming.model_shape)))
        replicates[name] = found._replace(samples=np.repeat(found.estimate[..., None], total, -1))
    return replicates


def _drawn(
    sampler: Resampled | SliceMeans, resampling: Resampling, given: Array | None, total: int
) -> tuple[dict[str, Samples], dict[str, Jackknife]]:
    """Each metric in the resamples and, for BCa, with each unit left out."""
    units, batch, seed = sampler.units, sampler.batch, resampling.seed
    leave_outs = LeaveOuts(units, seed) if resampling.method == "bca" else None
    extra = 0 if leave_outs is None else len(leave_outs.copies)
    with closing(Progress(total + extra, resampling.progress)) as progress:
        draws = (
            seeded_draws(units, seed, total, batch) if given is None else given_draws(given, batch)
        )
        samples = sampler.values(draws, total, progress)
        if leave_outs is None:
            return samples, {}
        left_out = sampler.values(leave_outs.draws(batch), extra, progress)
    return samples, {
        name: Jackknife(found.values, leave_outs.copies, leave_outs.strata)
        for name, found in left_out.items()
    }
