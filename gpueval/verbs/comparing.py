"""`delong` and `compare`."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.backends.cpu.rows import map_stacks
from gpueval.backends.cpu.threads import run_all
from gpueval.formulas import inference
from gpueval.formulas.counts import divide
from gpueval.formulas.names import read_metric
from gpueval.inputs.options import SharedOptions, one_of, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import BINARY
from gpueval.resampling.outcomes import right_rows
from gpueval.resampling.placements import delong_variances, exact_products, placements
from gpueval.results.comparison import Comparison
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming
from gpueval.verbs.bootstrapping import Resampling, check_confidence, replicate
from gpueval.verbs.evaluating import measure
from gpueval.verbs.faults import refuse_chunks
from gpueval.verbs.ranking import ranked_stacks, ranking_work
from gpueval.verbs.scoring import Scoring, read_scoring

_TESTS = {"delong": "DeLong's test", "mcnemar": "McNemar's test"}
_BOOTSTRAP_ONLY = ("groups", "resamples", "stratify", "method", "n_resamples", "seed")


class _Pairs(NamedTuple):
    interval: Interval
    naming: Naming
    low: np.ndarray
    high: np.ndarray
    statistic: np.ndarray
    p_value: np.ndarray
    p_best: np.ndarray | None = None


def delong(
    y_true: Any,
    y_score: Any,
    *,
    confidence: float = 0.95,
    groups: None = None,
    sample_weight: None = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Interval:
    """The binary ROC AUC of one or many models, with DeLong's standard error.

    The interval is the estimate plus and minus z standard errors. Rows must be independent and
    weigh the same, so `groups` and `sample_weight` are refused: `bootstrap` takes them.
    """
    check_confidence(confidence)
    Resampling(groups=groups).refuse(
        "DeLong's test needs independent rows, but bootstrap() does not", "groups"
    )
    settings = read_options(BINARY, options)
    problem = read_problem(y_true, y_score, sample_weight, settings, ranks=True, name="y_score")
    return _delong(problem, confidence, backend, pairwise=False)[0]


def compare(
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    metric: Any,
    test: str = "bootstrap",
    correction: str | None = "holm",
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
) -> Comparison:
    """Test every pair of models on one metric.

    `test` is a paired "bootstrap", "delong" (for a binary "roc_auc") or "mcnemar" (for "accuracy"
    or "error"). `correction` is "holm", "bonferroni" or None. The rest is as in `bootstrap`.
    """
    settings = read_options(task, options)
    one_of(test, "test", ("bootstrap", *_TESTS))
    one_of(correction, "correction", inference.CORRECTIONS)
    resampling = Resampling(
        n_resamples, seed, confidence, method, stratify, groups, resamples, progress
    )
    scoring = read_scoring(metric, task, threshold, thresholds)
    if len(scoring.metrics) > 1:
        raise ValueError(f"metric names {list(scoring.metrics)}. Compare on one at a time.")
    ((name, measured),) = scoring.metrics.items()
    problem = read_problem(
        y_true, y_pred, sample_weight, settings, ranks=scoring.counting.needs_scores
    )
    if len(problem.model_shape) != 1 or problem.model_count < 2:
        raise ValueError(
            f"y_pred has model axes of shape {problem.model_shape}, and a comparison needs one, of "
            "two or more models. Stack their predictions, or pass a mapping from names to them."
        )
    limits.check_result_size(
        8 * problem.model_count**2, "Comparing every pair", "Pass fewer models."
    )
    if test == "bootstrap":
        pairs = _by_bootstrap(problem, scoring, resampling, backend)
    else:
        resampling.refuse(
            f"{_TESTS[test]} takes independent rows as they are, unlike test='bootstrap'",
            *_BOOTSTRAP_ONLY,
        )
        if settings.batch_dims:
            raise ValueError(
                f"{_TESTS[test]} needs one truth for all models. Leave batch_dims out."
            )
        pairs = (_by_delong if test == "delong" else _by_mcnemar)(
            problem, scoring, confidence, backend
        )
    estimate = pairs.interval.estimate
    return Comparison(
        metric=name,
        test=test,
        correction=correction,
        higher_is_better=measured.higher_is_better,
        models=problem.models,
        backend=pairs.naming.backend,
        interval=pairs.interval,
        difference=estimate[:, None] - estimate,
        low=pairs.low,
        high=pairs.high,
        statistic=pairs.statistic,
        p_value=pairs.p_value,
        p_adjusted=inference.adjust(pairs.p_value, correction),
        p_best=pairs.p_best,
    )


def _by_bootstrap(
    problem: Problem, scoring: Scoring, resampling: Resampling, backend: str | None
) -> _Pairs:
    replicates, naming = replicate(problem, scoring, resampling, backend, one_value=True)
    ((name, (estimate, samples, jackknife)),) = replicates.items()
    estimate = np.asarray(estimate, np.float64)
    low, high, std_error = np.empty((3, len(estimate), len(estimate)))

    def against_the_rest(row: int) -> None:
        rest = slice(row, None)
        own = jackknife and jackknife._replace(
            values=jackknife.values[row] - jackknife.values[rest]
        )
        spread = resampling.spread(
            estimate[row] - estimate[rest], samples[row] - samples[rest], own
        )
        low[rest, row], high[rest, row] = 0.0 - spread.high, 0.0 - spread.low
        low[row, rest], high[row, rest] = spread.low, spread.high
        std_error[row, rest] = std_error[rest, row] = spread.std_error

    run_all(against_the_rest, range(len(estimate)), max(1, samples.size >> 14))
    return _Pairs(
        replicates[name].interval(resampling, naming.models),
        naming,
        low,
        high,
        *inference.z_test(estimate[:, None] - estimate, std_error),
        inference.share_of_wins(samples, scoring.metrics[name].higher_is_better),
    )


def _check_independent_rows(problem: Problem, test: str) -> None:
    refuse_chunks(problem, _TESTS[test])
    stack = problem.stacks[0]
    if stack.weight is not None:
        raise ValueError(
            f"sample_weight cannot be honoured: {_TESTS[test]} has no weights. Use a bootstrap."
        )
    if len(stack.sample_shape) > 1:
        raise ValueError(
            f"y_true has the sample axes {stack.sample_shape}, but {_TESTS[test]} needs "
            "independent rows along one. Use a bootstrap, which draws whole images or sequences."
        )


def _delong(
    problem: Problem, confidence: float, backend: str | None, pairwise: bool
) -> tuple[Interval, Naming, np.ndarray]:
    _check_independent_rows(problem, "delong")
    engine = choose_backend(backend, problem.arrays, ranking_work(problem))
    values, naming, _ = measure(problem, read_scoring("roc_auc", BINARY), engine)
    groups = [group for own in map_stacks(placements, ranked_stacks(problem)) for group in own]
    if pairwise:
        of_positives, of_negatives = map(np.concatenate, zip(*groups, strict=True))
        groups = [(of_positives, of_negatives)]
    variances = [delong_variances(*group, pairwise) for group in groups]
    estimate = values["roc_auc"]
    std_error = naming.shaped(np.sqrt(np.concatenate([own for own, _ in variances])))
    reach = inference.normal_quantile(confidence) * std_error
    interval = Interval(
        estimate, estimate - reach, estimate + reach, std_error, confidence, models=naming.models
    )
    return interval, naming, np.sqrt(variances[0][1])


def _by_delong(
    problem: Problem, scoring: Scoring, confidence: float, backend: str | None
) -> _Pairs:
    if (
        scoring.task != BINARY
        or list(scoring.metrics.values()) != [read_metric("roc_auc")]
        or scoring.grid
    ):
        raise ValueError(
            "DeLong's test compares exact binary ROC AUCs. Pass task='binary', metric='roc_auc' "
            "and no thresholds, or use test='bootstrap'."
        )
    interval, naming, std_error = _delong(problem, confidence, backend, pairwise=True)
    difference = interval.estimate[:, None] - interval.estimate
    reach = inference.normal_quantile(confidence) * std_error
    return _Pairs(
        interval,
        naming,
        difference - reach,
        difference + reach,
        *inference.z_test(difference, std_error),
    )


def _by_mcnemar(
    problem: Problem, scoring: Scoring, confidence: float, backend: str | None
) -> _Pairs:
    ((name, metric),) = scoring.metrics.items()
    if metric not in (read_metric("accuracy"), read_metric("error")) and metric.top_k is None:
        raise ValueError(
            f"metric is {name!r}, but McNemar's test compares rows that are right or wrong. Pass "
            "'accuracy', 'error' or a top-k accuracy, or use test='bootstrap'."
        )
    _check_independent_rows(problem, "mcnemar")
    values, naming, problem = measure(problem, scoring, choose_backend(backend, problem.arrays))
    right = np.concatenate([right_rows(*job) for job in scoring.counting.jobs(problem)])
    rows, z, estimate = right.shape[1], inference.normal_quantile(confidence), values[name]
    both = exact_products(right, pairwise=True).astype(np.int64)
    only_row = np.diagonal(both)[:, None] - both
    difference = estimate[:, None] - estimate
    variance = divide(divide(only_row + only_row.T, rows) - difference**2, rows)
    reach = z * np.sqrt(np.maximum(variance, 0))
    std_error = np.sqrt(divide(estimate * (1 - estimate), rows))
    interval = Interval(
        estimate,
        *inference.wilson_interval(estimate, rows, z),
        std_error,
        confidence,
        models=naming.models,
    )
    statistic, p_value = inference.mcnemar_exact(only_row, only_row.T)
    return _Pairs(
        interval,
        naming,
        difference - reach,
        difference + reach,
        statistic,
        p_value if rows else difference,
    )
