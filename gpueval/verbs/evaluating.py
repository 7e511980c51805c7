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
from gpueval.inputs.memo import remembered
from gpueval.inputs.options import SharedOptions, flag, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.untraced import untraced
from gpueval.results.confusion import Confusion
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import ExactSource, GridSource


@untraced
def confusion(
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    threshold: Any = None,
    matrix: bool | None = None,
    by: Any = None,
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Confusion:
    """Count the predictions of one or many models against the truth.

    `task` is "binary", "multiclass" or "multilabel". Floats in `y_pred` are scores, positive if
    above `threshold` (0.5, or one for each model and label) or, for multi-class, highest in their
    row; anything else is labels. Extra leading axes of `y_pred`, or its keys, are models. `matrix`
    forces a multi-class matrix to be built or not; by default a very large one is not.
    """
    settings = read_options(task, options)
    counting = _for_confusion(task, matrix, threshold)
    problem = read_problem(y_true, y_pred, sample_weight, settings, by=by)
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
    y_true: Any,
    y_score: Any,
    *,
    task: str,
    thresholds: Any = None,
    by: Any = None,
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Sweep:
    """Count one-vs-rest decisions at many thresholds.

    `thresholds` is None for every distinct score, a count T for the grid i / (T - 1), or values.
    """
    settings, counting = read_options(task, options), _for_sweep(thresholds)
    grid = counting.grid
    problem = read_problem(
        y_true, y_score, sample_weight, settings, ranks=True, name="y_score", by=by
    )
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
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    metrics: Any = None,
    threshold: Any = None,
    thresholds: Any = None,
    by: Any = None,
    summary: str | None = None,
    zero_division: float | None = None,
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Report:
    """Many metrics of many models, from one count and one ranking.

    `metrics` lists names such as "f1_macro", "roc_auc" or "top5_accuracy", or maps names to
    functions of a `Confusion`; by default it is a useful set for the task and the input. Areas are
    exact unless `thresholds` gives a grid.
    """
    settings = read_options(task, options)

    def read(ranks: bool) -> Problem:
        return read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks, by=by)

    def run(problem: Problem, scoring: Scoring) -> Report:
        engine = choose_backend(backend, problem.arrays, scoring.exact * ranking_work(problem))
        return scoring.report(*measure(problem, scoring, engine)[:2])

    scored = (zero_division, summary, by is not None)
    return report_on(metrics, task, threshold, thresholds, read, run, *scored)
