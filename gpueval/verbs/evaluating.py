"""`confusion`, `sweep` and `evaluate`."""

from typing import Any, Unpack

from gpueval.backends.choice import choose_backend
from gpueval.flow.counting import Counting, count, naming_of
from gpueval.flow.defaults import report_on
from gpueval.flow.faults import on_each
from gpueval.flow.measuring import measure
from gpueval.flow.ranking import (
    StackRanker,
    check_ranked_size,
    private_copies,
    ranked_stacks,
    ranking_work,
)
from gpueval.flow.scoring import Scoring
from gpueval.flow.sizes import sized
from gpueval.flow.slicing import sliced
from gpueval.inputs.memo import remembered
from gpueval.inputs.options import SharedOptions, flag, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.untraced import untraced
from gpueval.results.confusion import Confusion
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import ExactSource, GridSource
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


@untraced
def confusion(
    y_true: ArrayLike,
    y_pred: Predictions,
    *,
    task: Task,
    threshold: Any = None,
    matrix: bool | None = None,
    by: SliceIds | None = None,
    sample_weight: ArrayLike | None = None,
    backend: BackendName | None = None,
    **options: Unpack[SharedOptions],
) -> Confusion:
    """Count the predictions of one or many models against the truth.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (*samples); for multi-label, 0 or 1 of shape (*samples, labels).
    y_pred : array-like or mapping
        Shaped like `y_true`, or multi-class scores of shape (*samples, classes). Floats are scores,
        and anything else is labels. Extra leading axes, or a mapping's keys, are models.
    task : {"binary", "multiclass", "multilabel"}
    threshold : float, array-like, mapping or OperatingPoint, optional
        A score above it is positive: 0.5, or one for each model and label. Not for multi-class.
    matrix : bool, optional
        Whether to build a multi-class matrix. By default a very large one is not built.
    by : array-like, mapping, frame or "case", optional
        Ids that put each sample in a slice. The slices are an axis after the models'.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    backend : {"auto", "cupy", "numpy"}, optional
        Where to count. By default that is where the data lies.
    **options
        How labels and shapes are read: `num_classes`, `labels`, `class_names`, `exclude_classes`,
        `pos_label`, `ignore_index`, `class_axis`, `batch_dims` and `raw_scores`.

    Returns
    -------
    Confusion
        Its counts and metrics have the shape (*models[, slices][, classes]).

    Examples
    --------
    >>> counts = ge.confusion([0, 1, 1, 0], [0.1, 0.9, 0.4, 0.2], task="binary")
    >>> print(counts.matrix.tolist(), counts.recall())
    [[2, 0], [1, 1]] 0.5
    """
    settings = read_options(task, options)
    counting = _for_confusion(task, matrix, threshold)
    problem = sliced(read_problem(y_true, y_pred, sample_weight, settings), by, backend)
    engine = choose_backend(backend, problem.arrays)
    counts, problem = count(problem, counting, engine)
    return Confusion(counts, sized(naming_of(problem, engine), problem, engine, counts))


@remembered
def _for_confusion(task: str, matrix: bool | None, threshold: Any) -> Counting:
    counting = Counting(matrix=flag(matrix, "matrix"), threshold=read_threshold(threshold))
    counting.check(task)
    return counting


@remembered
def _for_sweep(thresholds: Any) -> Counting:
    return Counting(decisions=False, grid=read_grid(thresholds))


@untraced
def sweep(
    y_true: ArrayLike,
    y_score: Predictions,
    *,
    task: Task,
    thresholds: Thresholds | None = None,
    by: SliceIds | None = None,
    sample_weight: ArrayLike | None = None,
    backend: BackendName | None = None,
    **options: Unpack[SharedOptions],
) -> Sweep:
    """Count one-vs-rest decisions at many thresholds.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (*samples); for multi-label, 0 or 1 of shape (*samples, labels).
    y_score : array-like or mapping
        Scores shaped like `y_true` or, if multi-class, (*samples, classes). Extra leading axes, or
        a mapping's keys, are models.
    task : {"binary", "multiclass", "multilabel"}
    thresholds : int or array-like, optional
        A count T for the grid i / (T - 1), or values. By default every distinct score is one.
    by : array-like, mapping, frame or "case", optional
        Ids that put each sample in a slice. The slices are an axis after the models'.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    backend : {"auto", "cupy", "numpy"}, optional
        Where to count. By default that is where the data lies.
    **options
        How labels and shapes are read: `num_classes`, `labels`, `class_names`, `exclude_classes`,
        `pos_label`, `ignore_index`, `class_axis`, `batch_dims` and `raw_scores`.

    Returns
    -------
    Sweep
        Its counts have the shape (*models[, slices][, classes], thresholds).

    Examples
    --------
    >>> curves = ge.sweep([0, 0, 1, 1], [0.1, 0.5, 0.25, 0.75], task="binary")
    >>> print(curves.roc_auc(), curves.tp)
    0.75 [2 2 1 1 0]
    """
    settings, counting = read_options(task, options), _for_sweep(thresholds)
    grid = counting.grid
    problem = read_problem(y_true, y_score, sample_weight, settings, ranks=True, name="y_score")
    problem = sliced(problem, by, backend)
    engine = choose_backend(backend, problem.arrays, 0 if grid else ranking_work(problem))
    naming = naming_of(problem, engine)
    if grid is not None:
        counts, _ = count(problem, counting, engine)
        return Sweep(GridSource(counts, grid), sized(naming, problem, engine, None))
    stacks = ranked_stacks(problem)
    check_ranked_size(stacks[0], pooled=False)
    copies = private_copies(stacks, engine, shared_truth=not settings.batch_dims)
    on_each(problem, stacks, engine.check, engine)
    dtypes = [origin.pred.column.coarsest_dtype for origin in problem.origins]
    naming = sized(naming, problem, engine, None)
    return Sweep(ExactSource(StackRanker(copies, engine, dtypes=dtypes)), naming)


@untraced
def evaluate(
    y_true: ArrayLike,
    y_pred: Predictions,
    *,
    task: Task,
    metrics: MetricsLike | None = None,
    threshold: Any = None,
    thresholds: Thresholds | None = None,
    by: SliceIds | None = None,
    summary: Summary | None = None,
    zero_division: float | None = None,
    sample_weight: ArrayLike | None = None,
    backend: BackendName | None = None,
    **options: Unpack[SharedOptions],
) -> Report:
    """Many metrics of many models, from one count and one ranking.

    Parameters
    ----------
    y_true : array-like
        Labels of shape (*samples); for multi-label, 0 or 1 of shape (*samples, labels).
    y_pred : array-like or mapping
        Shaped like `y_true`, or multi-class scores of shape (*samples, classes). Floats are scores,
        and anything else is labels. Extra leading axes, or a mapping's keys, are models.
    task : {"binary", "multiclass", "multilabel"}
    metrics : str, function, mapping or list, optional
        Names such as "f1_macro", "roc_auc" or "top5_accuracy", or functions of a `Confusion`.
        By default they are a useful set for the task and the input.
    threshold : float, array-like, mapping or OperatingPoint, optional
        A score above it is positive: 0.5, or one for each model and label. Not for multi-class.
    thresholds : int or array-like, optional
        A grid for the areas, which are otherwise exact.
    by : array-like, mapping, frame or "case", optional
        Ids that put each sample in a slice. The slices are an axis after the models'.
    summary : {"mean", "worst", "gap"}, optional
        Turns the slices in which a metric is defined into one value.
    zero_division : float, optional
        What a ratio of 0 / 0 gives. By default that is 0, or with slices NaN.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    backend : {"auto", "cupy", "numpy"}, optional
        Where to count. By default that is where the data lies.
    **options
        How labels and shapes are read: `num_classes`, `labels`, `class_names`, `exclude_classes`,
        `pos_label`, `ignore_index`, `class_axis`, `batch_dims` and `raw_scores`.

    Returns
    -------
    Report
        Maps each name to values of shape (*models[, slices][, classes]).

    Examples
    --------
    >>> y, scores, site = [0, 1, 1, 1], [0.1, 0.9, 0.4, 0.6], ["a", "a", "b", "b"]
    >>> report = ge.evaluate(y, scores, task="binary", metrics="recall", by=site)
    >>> print(report.slices, report["recall"])
    ['a', 'b'] [1.  0.5]
    """
    settings = read_options(task, options)

    def read(ranks: bool) -> Problem:
        problem = read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks)
        return sliced(problem, by, backend)

    def run(problem: Problem, scoring: Scoring) -> Report:
        work = ranking_work(problem) if scoring.exact else 0
        engine = choose_backend(backend, problem.arrays, work)
        return scoring.report(*measure(problem, scoring, engine)[:2])

    scored = (zero_division, summary, by is not None)
    return report_on(metrics, task, threshold, thresholds, read, run, *scored)
