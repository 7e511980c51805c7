"""`delong`, and the tests that need no resamples: DeLong's and McNemar's."""

from typing import Literal, NamedTuple, Unpack

import numpy as np

from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.flow.faults import first_explained, refuse_chunks
from gpueval.flow.ranking import check_ranked_size, ranked_stacks, ranking_work
from gpueval.flow.scoring import Scoring
from gpueval.formulas.differences import McNemar, Student
from gpueval.formulas.evidence import of_two_sides
from gpueval.formulas.intervals import check_confidence, normal_quantile, wilson_interval
from gpueval.formulas.names import Metric, read_metric
from gpueval.inputs.options import SharedOptions, one_of, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import BINARY
from gpueval.inputs.untraced import untraced
from gpueval.inputs.values import BadValues
from gpueval.numerics.areas import ROC
from gpueval.results.census import Census
from gpueval.results.interval import Interval
from gpueval.types import ArrayLike, BackendName, Predictions
from gpueval.verbs.bootstrapping import Resampling
from gpueval.verbs.estimating import estimate
from gpueval.verbs.replicates import Replicates, with_evidence

TEST_NAMES = {"delong": "DeLong's test", "mcnemar": "McNemar's test"}


class Tested(NamedTuple):
    """What a comparison is made from, whichever test ran."""

    test: str
    replicates: Replicates
    interval: Interval
    census: Census
    pairs: Student | McNemar
    ends: tuple[np.ndarray, np.ndarray]  # of each pair's difference
    backend: str


@untraced
def delong(
    y_true: ArrayLike,
    y_score: Predictions,
    *,
    confidence: float = 0.95,
    method: Literal["auto", "normal"] = "auto",
    groups: None = None,
    sample_weight: None = None,
    backend: BackendName | None = None,
    **options: Unpack[SharedOptions],
) -> Interval:
    """The binary ROC AUC of one or many models, with DeLong's standard error.

    Parameters
    ----------
    y_true, y_score, backend, **options
        As in `sweep`, for a binary task.
    confidence
        The level of the interval.
    method
        "auto" takes the ends as `bootstrap` does by default, so they stay within [0, 1]. "normal"
        is the estimate plus and minus z standard errors, as pROC prints it.
    groups, sample_weight
        Refused, since rows must be independent and weigh the same. `bootstrap` takes them.

    Returns
    -------
    Interval
        With the model axes.

    Examples
    --------
    >>> import gpueval as ge
    >>> ge.delong([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.7, 0.9]).text_at(())
    '0.8889 [0.4074, 0.9998]'
    """
    check_confidence(confidence)
    one_of(method, "method", ("auto", "normal"))
    if groups is not None:
        Resampling(groups=groups).refuse(
            "DeLong's test needs independent rows, but bootstrap() does not", "groups"
        )
    settings = read_options(BINARY, options)
    problem = read_problem(y_true, y_score, sample_weight, settings, ranks=True, name="y_score")
    _check_independent_rows(problem, "delong")
    engine = choose_backend(backend, problem.arrays, ranking_work(problem))
    stacks = ranked_stacks(problem)
    check_ranked_size(stacks[0], pooled=False)
    try:
        sums = engine.placement_sums(stacks, pairwise=False)
    except BadValues:
        raise first_explained(problem, stacks) from None
    of_models = np.array([sums.areas(), sums.variances(), *sums.rows])
    value, variance, *sides = of_models.reshape(4, *problem.model_shape)
    evidence, std_error = of_two_sides(sides[0], sides[1]), np.sqrt(variance)
    found = Replicates(read_metric("roc_auc"), np.asarray(value), evidence, known_error=std_error)
    return _auc_interval(found, confidence, method, problem.models)


def suited_test(problem: Problem, scoring: Scoring) -> str | None:
    """The closed-form test of this metric, if it has one and the rows are fit for it."""
    stack, (metric,) = problem.stacks[0], scoring.metrics.values()
    if stack.weight is not None or len(stack.sample_shape) > 1 or problem.options.batch_dims:
        return None
    if problem.slices is not None:
        return None
    return "delong" if _is_exact_auc(scoring) else "mcnemar" if _counts_rows(metric) else None


def by_named_test(
    test: str, problem: Problem, scoring: Scoring, confidence: float, backend: str | None
) -> Tested:
    ((name, metric),) = scoring.metrics.items()
    if problem.options.batch_dims:
        raise ValueError(
            f"{TEST_NAMES[test]} needs one truth for all models. Leave batch_dims out."
        )
    if problem.slices is not None:
        raise ValueError(
            f"by cannot be honoured: {TEST_NAMES[test]} is of all rows together. Leave test out."
        )
    if test == "delong" and not _is_exact_auc(scoring):
        raise ValueError(
            "DeLong's test compares exact binary ROC AUCs. Pass task='binary', metric='roc_auc' "
            "and no thresholds, or leave test out."
        )
    if test == "mcnemar" and not _counts_rows(metric):
        raise ValueError(
            f"metric is {name!r}, but McNemar's test compares rows that are right or wrong. Pass "
            "'accuracy', 'error' or a top-k accuracy, or leave test out."
        )
    _check_independent_rows(problem, test)
    engine = choose_backend(backend, problem.arrays, scoring.exact * ranking_work(problem))
    measured = estimate(problem, scoring, engine)
    (totals, census), problem = measured.totals(), measured.problem
    found = with_evidence(metric, measured.values[name], totals, plain=True)
    value, z = found.estimate, normal_quantile(confidence)
    pairs: Student | McNemar
    if test == "delong":
        std_error, of_pairs = delong_errors(problem, engine)
        found = found._replace(known_error=std_error)
        pairs = Student(value[:, None] - value, of_pairs)
        interval = _auc_interval(found, confidence, "auto", problem.models)
    else:
        pairs = disagreements(problem, scoring, value, engine)
        low, high = wilson_interval(value, pairs.rows, z)
        interval = Interval(
            value, low, high, found.known_error, confidence, models=problem.models, method="wilson"
        )
    ends = pairs.difference - z * pairs.std_error, pairs.difference + z * pairs.std_error
    return Tested(test, found, interval, census, pairs, ends, census.naming.backend)


def delong_errors(problem: Problem, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
    """The standard error of each model's AUC, and of each pair's difference."""
    sums = backend.placement_sums(ranked_stacks(problem), pairwise=True)
    return np.sqrt(sums.variances()), np.sqrt(sums.variances_of_differences())


def disagreements(
    problem: Problem, scoring: Scoring, value: np.ndarray, backend: Backend
) -> McNemar:
    both = backend.right_together(scoring.counting.jobs(problem))
    only_row = both[:-1, -1:] - both[:-1, :-1]
    return McNemar(value[:, None] - value, only_row, only_row.T, int(both[-1, -1]))


def _is_exact_auc(scoring: Scoring) -> bool:
    return scoring.task == BINARY and scoring.exact and scoring.kinds == {ROC}


def _counts_rows(metric: Metric) -> bool:
    return metric.overall in ("accuracy", "error") or metric.top_k is not None


def _check_independent_rows(problem: Problem, test: str) -> None:
    if test == "delong":
        refuse_chunks(problem, TEST_NAMES[test], "Use a bootstrap with thresholds=1000")
    stack = problem.stacks[0]
    if stack.weight is not None:
        raise ValueError(
            f"sample_weight cannot be honoured: {TEST_NAMES[test]} has no weights. Use a bootstrap."
        )
    if len(stack.sample_shape) > 1:
        raise ValueError(
            f"y_true has the sample axes {stack.sample_shape}, but {TEST_NAMES[test]} needs "
            "independent rows along one. Use a bootstrap, which draws whole images or sequences."
        )


def _auc_interval(
    found: Replicates, confidence: float, method: str, models: list | None
) -> Interval:
    value, std_error = found.estimate, np.asarray(found.known_error)
    if method == "auto":
        low, high = found.ends(confidence)
    else:
        reach = normal_quantile(confidence) * std_error
        low, high = value - reach, value + reach
    return Interval(value[()], low, high, std_error[()], confidence, models=models, method=method)
