"""`compare`."""

from typing import Any, Literal, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.flow.ranking import ranking_work
from gpueval.flow.scoring import Scoring, read_scoring
from gpueval.flow.slicing import sliced
from gpueval.formulas.differences import McNemar, Student, against
from gpueval.formulas.many_models import CORRECTIONS, Rivals, adjust, adjusted_level, share_of_wins
from gpueval.formulas.quantiles import Method
from gpueval.inputs.options import SharedOptions, flag, one_of, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.untraced import untraced
from gpueval.results.comparison import Comparison, Standing, rank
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
from gpueval.verbs import closed_form, paired
from gpueval.verbs.bootstrapping import Resampling, notes_on, replicate
from gpueval.verbs.closed_form import TEST_NAMES, Tested
from gpueval.verbs.runs import Methods

TESTS = ("auto", "bootstrap", *TEST_NAMES)
_BOOTSTRAP_ONLY = ("groups", "resamples", "stratify", "method", "n_resamples", "seed")
_NORMAL_FROM = 35  # degrees of freedom, from which DeLong's z is close enough to normal


@untraced
def compare(
    y_true: ArrayLike,
    y_pred: Predictions,
    *,
    task: Task,
    metric: MetricsLike,
    test: Literal["auto", "bootstrap", "delong", "mcnemar"] = "auto",
    correction: Literal["holm", "bonferroni"] | None = "holm",
    reference: Any = None,
    runs: bool = False,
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
) -> Comparison:
    """Test every pair of models on one metric, and say which are worse than the best.

    Parameters
    ----------
    y_true, y_pred, task
        As in `evaluate`, with one axis of two or more models, or a mapping from their names.
    metric
        One metric, with one value for each model.
    test
        "auto" is McNemar's exact test or DeLong's where that applies, and otherwise a t test on
        the paired resamples. "bootstrap", "delong" and "mcnemar" are the classical tests.
    correction
        How `p_adjusted` allows for the number of pairs.
    reference
        A model's name, or its place if the models have none. Only the pairs with it are tested.
    runs
        Whether the first axis of each model's predictions is its training runs. Their mean is
        compared, allowing for both the runs and the rows.
    by, summary
        Compare the "mean", "worst" or "gap" of the metric's values in some slices, as in
        `bootstrap`. `by` needs a `summary`.
    n_resamples, seed, confidence, method, stratify, groups, resamples, progress, zero_division
        As in `bootstrap`.
    threshold, thresholds, sample_weight, backend, **options
        As in `evaluate`.

    Returns
    -------
    Comparison
        Each model's interval and verdict, and (models, models) arrays of the pairs.

    Examples
    --------
    >>> import gpueval as ge
    >>> y = [0, 1] * 20
    >>> models = {"old": [0] * 12 + y[12:], "new": y}
    >>> result = ge.compare(y, models, task="binary", metric="accuracy")
    >>> result.test, result.verdicts
    ('mcnemar', ['worse', 'best'])
    """
    settings = read_options(task, options)
    one_of(test, "test", TESTS)
    one_of(correction, "correction", CORRECTIONS)
    resampling = Resampling(
        n_resamples, seed, confidence, method, stratify, groups, resamples, progress
    )
    scoring = read_scoring(
        metric, task, threshold, thresholds, zero_division, summary, by is not None
    )
    scoring.check_slices(by is not None)
    if by is not None and summary is None:
        raise ValueError(
            "by gives a value for each slice, and a comparison needs one for each model. Pass "
            "summary='mean', 'worst' or 'gap'; or use bootstrap() for each slice's interval."
        )
    if len(scoring.metrics) > 1:
        raise ValueError(f"metric names {list(scoring.metrics)}. Compare on one at a time.")
    methods = Methods.read(y_pred) if flag(runs, "runs") else None
    problem = read_problem(
        y_true,
        y_pred if methods is None else methods.predictions,
        sample_weight,
        settings,
        ranks=scoring.counting.needs_scores,
    )
    problem = sliced(problem, by, backend)
    if len(problem.model_shape) != 1 or problem.model_count < 2:
        raise ValueError(
            f"y_pred has model axes of shape {problem.model_shape}, and a comparison needs one, of "
            "two or more models. Stack their predictions, or pass a mapping from names to them. "
            "If each has an axis of training runs, pass runs=True."
        )
    names, count = problem.models, problem.model_count
    if methods is not None:
        names, count = methods.names, len(methods.counts)
        scoring = methods.with_thresholds(scoring, problem)
    limits.check_result_size(8 * count**2, "Comparing every pair", "Pass fewer models.")
    place = None if reference is None else _place_of_reference(reference, names, count)
    if test in TEST_NAMES:
        if methods is not None:
            raise ValueError(
                f"runs cannot be honoured: {TEST_NAMES[test]} is of single models. Leave test out."
            )
        reason = f"{TEST_NAMES[test]} takes independent rows as they are, unlike test='auto'"
        resampling.refuse(reason, *_BOOTSTRAP_ONLY)
        tested = closed_form.by_named_test(test, problem, scoring, confidence, backend)
    else:
        tested = _with_resamples(test, problem, scoring, resampling, methods, backend)
    return _judged(tested, scoring, correction, place, methods)


def _place_of_reference(reference: Any, names: list | None, count: int) -> int:
    known = list(range(count)) if names is None else names
    if isinstance(reference, bool | np.ndarray) or reference not in known:
        raise ValueError(
            f"reference is {reference!r}, but the models are {known[:20]}. Pass one of them."
        )
    return known.index(reference)


def _with_resamples(
    test: str,
    problem: Problem,
    scoring: Scoring,
    resampling: Resampling,
    methods: Methods | None,
    backend: str | None,
) -> Tested:
    replicated = replicate(problem, scoring, resampling, backend, one_value=True)
    (found,), census, problem = replicated.metrics.values(), replicated.census, replicated.problem
    method, confidence, names = resampling.method, resampling.confidence, problem.models
    if methods is not None:
        found, names = methods.averaged(found, resampling.seed), methods.names
    automatic, suited = test == method == "auto", None
    drawn_as_rows = resampling.groups is None and resampling.resamples is None
    if automatic and drawn_as_rows and not resampling.stratify and methods is None:
        suited = closed_form.suited_test(problem, scoring)
    sides = census.counts.positives, census.counts.negatives
    if suited == "delong" and min(side.min() for side in sides) < 2:
        suited = None  # DeLong's variance needs two rows of each class
    pairs: Student | McNemar
    ends, work = None, ranking_work(problem) if suited == "delong" else 0
    engine = choose_backend(backend, problem.arrays, work)
    if suited == "mcnemar":
        pairs = closed_form.disagreements(problem, scoring, found.estimate, engine)
    elif suited == "delong":
        std_error = closed_form.delong_errors(problem, engine)[1]
        degrees = found.evidence.degrees()[0]
        degrees = np.inf if degrees >= _NORMAL_FROM else degrees
        difference = found.estimate[:, None] - found.estimate
        pairs = paired.guarded(Student(difference, std_error, degrees), found)
    elif automatic:
        pairs = paired.by_student(found)
    else:
        classical = "percentile" if method == "auto" else method
        z_test, by_method = paired.by_quantiles(found, classical, confidence)
        ends = None if method == "auto" else by_method
        if methods is not None:  # a z test would take a few runs for many
            pairs = paired.by_student(found)
        else:
            pairs = paired.guarded(z_test, found) if test == "auto" else z_test
    ends = ends or pairs.ends(1 - confidence)
    interval = found.interval(method, confidence, names)
    backend = replicated.naming.backend
    return Tested(suited or "bootstrap", found, interval, census, pairs, ends, backend)


def _judged(
    tested: Tested,
    scoring: Scoring,
    correction: str | None,
    reference: int | None,
    methods: Methods | None,
) -> Comparison:
    (name,), pairs, interval = scoring.metrics, tested.pairs, tested.interval
    metric = tested.replicates.metric  # a gap has a direction of its own
    alpha, count = 1 - interval.confidence, len(interval.estimate)
    statistic, p_value = pairs.test()
    best, rivals = rank(interval.estimate, metric.higher_is_better)[0], Rivals.of(pairs.std_error)
    corrected = rivals.corrected(p_value[:, best])
    if reference is not None:
        untested = ~np.eye(count, dtype=bool)
        untested[reference] = untested[:, reference] = False
        statistic, p_value = (np.where(untested, np.nan, each) for each in (statistic, p_value))
    p_adjusted = adjust(p_value, correction)
    if reference is None:
        anchor, level, raised = int(best), rivals.level(alpha), corrected
    else:
        anchor, raised = reference, p_adjusted[:, reference]
        level = adjusted_level(p_value[:, reference], raised, alpha, correction)
    low, high = np.where(np.isnan(raised), np.nan, against(pairs, anchor).ends(level))
    # Any of the models could have won, so each would get its share of the risk, on one side.
    bounds = tested.replicates.ends(1 - min(2 * alpha / count, 0.999))
    p_best = None
    if interval.samples is not None:
        p_best = share_of_wins(interval.samples, interval.estimate, metric.higher_is_better)
    return Comparison(
        metric=name,
        test=tested.test,
        correction=correction,
        higher_is_better=metric.higher_is_better,
        models=interval.models,
        backend=tested.backend,
        interval=interval,
        difference=pairs.difference,
        low=tested.ends[0],
        high=tested.ends[1],
        statistic=statistic,
        p_value=p_value,
        p_adjusted=p_adjusted,
        p_best=p_best,
        tied_with_best=corrected >= alpha,
        best_lower_bound=float(bounds[not metric.higher_is_better][best]),
        standing=Standing(anchor, low, high, raised),
        reference=None if reference is None else (interval.models or range(count))[reference],
        runs=None if methods is None else methods.counts,
        notes=notes_on({name: interval}, scoring, tested.census),
        _data=tested.census.caption(),
    )
