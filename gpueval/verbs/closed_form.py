"""`delong`, and the tests that need no resamples: DeLong's and McNemar's."""

import math
from typing import Literal, NamedTuple, Unpack

import numpy as np

from gpueval.backends.choice import choose_backend
from gpueval.backends.encoded import Outcomes
from gpueval.backends.folding import chunks_of
from gpueval.backends.protocol import Backend
from gpueval.flow.faults import first_explained, refuse_chunks
from gpueval.flow.ranking import check_ranked_size, ranked_stacks, ranking_work
from gpueval.flow.scoring import Scoring
from gpueval.formulas.counts import divide
from gpueval.formulas.delong import delong_variances, exact_products
from gpueval.formulas.differences import McNemar, Student
from gpueval.formulas.evidence import of_two_sides
from gpueval.formulas.intervals import check_confidence, normal_quantile, wilson_interval
from gpueval.formulas.names import Metric, read_metric
from gpueval.inputs.options import SharedOptions, one_of, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import BINARY, Stack
from gpueval.inputs.untraced import untraced
from gpueval.inputs.values import BadValues
from gpueval.numerics.areas import ROC
from gpueval.results.census import Census
from gpueval.results.interval import Interval
from gpueval.types import ArrayLike, BackendName, Predictions
from gpueval.verbs.bootstrapping import Resampling
from gpueval.verbs.chunkwise import right_together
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
    engine = choose_backend(backend, problem.arrays)
    stacks = ranked_stacks(problem)
    check_ranked_size(stacks[0], pooled=False)
    try:
        parts = [_area_and_variance(*group) for group in _placements(stacks, engine)]
    except BadValues:
        raise first_explained(problem, stacks) from None
    value, variance, *sides = np.concatenate(parts, axis=1).reshape(4, *problem.model_shape)
    evidence, std_error = of_two_sides(sides[0], sides[1]), np.sqrt(variance)
    found = Replicates(read_metric("roc_auc"), np.asarray(value), evidence, known_error=std_error)
    return _auc_interval(found, confidence, method, problem.models)


def _area_and_variance(of_positives: np.ndarray, of_negatives: np.ndarray) -> np.ndarray:
    """(4, models): the AUC, its variance, the positives and the negatives, from one ranking."""
    (models, positives), negatives = of_positives.shape, of_negatives.shape[1]
    found = np.empty((4, models))
    found[0] = divide(of_positives.sum(axis=1, dtype=np.int64), 2.0 * positives * negatives)
    found[1] = delong_variances(of_positives, of_negatives, pairwise=False)[0]
    found[2], found[3] = positives, negatives
    return found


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
    sides = zip(*_placements(ranked_stacks(problem), backend), strict=True)
    of_positives, of_negatives = map(np.concatenate, sides)
    of_models, of_pairs = delong_variances(of_positives, of_negatives, pairwise=True)
    return np.sqrt(of_models), np.sqrt(of_pairs)


def _placements(stacks: list[Stack], backend: Backend) -> list[tuple[np.ndarray, np.ndarray]]:
    return [group for groups in backend.each(backend.placements, stacks) for group in groups]


def disagreements(
    problem: Problem, scoring: Scoring, value: np.ndarray, backend: Backend
) -> McNemar:
    jobs = scoring.counting.jobs(problem)
    if chunks := chunks_of(backend, problem.stacks):
        both, rows = right_together(chunks, jobs, _right_rows)
    else:
        right = np.concatenate([_right_rows(*backend.outcomes(*job)) for job in jobs])
        both, rows = exact_products(right, pairwise=True).astype(np.int64), right.shape[1]
    only_row = np.diagonal(both)[:, None] - both
    return McNemar(value[:, None] - value, only_row, only_row.T, rows)


def _right_rows(outcomes: Outcomes) -> np.ndarray:
    """Whether each model (first axis) is right, or right in its top k, on each row not ignored."""
    if "rows" in outcomes.cells:
        cells = outcomes.cells["rows"][:, :, 0]
        return (cells == 1)[:, cells[0] < 2]
    name, shape = next(iter(outcomes.shapes.items()))
    cells, size = outcomes.cells[name][:, :, 0], shape[-1]
    seen = cells[0] < math.prod(shape)
    if "hits" in outcomes.cells:
        return (outcomes.cells["hits"][:, :, 0] == 0)[:, seen]
    return (cells < size if name == "margins" else cells % (size + 1) == 0)[:, seen]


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
