"""`confusion`, `sweep` and `evaluate`."""

from typing import Any, Unpack

from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.inputs.memo import remembered
from gpueval.inputs.options import SharedOptions, flag, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.untraced import untraced
from gpueval.results.confusion import Confusion
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import Areas, ExactSource, GridSource
from gpueval.verbs.counting import Counting, count, naming_of
from gpueval.verbs.defaults import report_on
from gpueval.verbs.faults import on_each, refuse_chunks
from gpueval.verbs.ranking import (
    StackRanker,
    check_ranked_size,
    private_copies,
    ranked_stacks,
    ranking_work,
)
from gpueval.verbs.scoring import Scoring

_ON_A_GRID = "Pass thresholds=1000 for a grid"


@untraced
def confusion(
    y_true: Any,
    y_pred: Any,
    *,
    task: str,
    threshold: Any = None,
    matrix: bool | None = None,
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
    problem = read_problem(y_true, y_pred, sample_weight, settings)
    engine = choose_backend(backend, problem.arrays)
    counts, problem = count(problem, counting, engine)
    return Confusion(counts, naming_of(problem, engine))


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
    sample_weight: Any = None,
    backend: str | None = None,
    **options: Unpack[SharedOptions],
) -> Sweep:
    """Count one-vs-rest decisions at many thresholds.

    `thresholds` is None for every distinct score, a count T for the grid i / (T - 1), or values.
    """
    settings, counting = read_options(task, options), _for_sweep(thresholds)
    grid = counting.grid
    problem = read_problem(y_true, y_score, sample_weight, settings, ranks=True, name="y_score")
    engine = choose_backend(backend, problem.arrays, 0 if grid else ranking_work(problem))
    naming = naming_of(problem, engine)
    if grid is not None:
        counts, _ = count(problem, counting, engine)
        return Sweep(GridSource(counts, grid), naming)
    stacks = ranked_stacks(problem)
    refuse_chunks(problem, "An exact sweep", _ON_A_GRID)
    check_ranked_size(stacks[0], pooled=False)
    copies = private_copies(stacks, engine, shared_truth=not settings.batch_dims)
    on_each(problem, stacks, engine.check, engine)
    dtypes = [origin.pred.column.coarsest_dtype for origin in problem.origins]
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
        return read_problem(y_true, y_pred, sample_weight, settings, ranks=ranks)

    def run(problem: Problem, scoring: Scoring) -> Report:
        engine = choose_backend(backend, problem.arrays, scoring.exact * ranking_work(problem))
        values, naming, _ = measure(problem, scoring, engine)
        return scoring.report(values, naming)

    return report_on(metrics, task, threshold, thresholds, read, run)


def measure(
    problem: Problem, scoring: Scoring, backend: Backend
) -> tuple[dict[str, Any], Naming, Problem]:
    """Each metric's values, with the problem's classes settled and all its values checked."""
    counting, counts = scoring.counting, None
    if scoring.exact:
        refuse_chunks(problem, "An exact area", _ON_A_GRID)
        check_ranked_size(problem.stacks[0], pooled="micro" in scoring.averages)
    areas: Areas | None = None
    if counting.decisions or counting.grid is not None:
        counts, problem = count(problem, counting, backend)
        areas = None if counting.grid is None else GridSource(counts, counting.grid)
    if scoring.exact:
        areas = StackRanker(ranked_stacks(problem), backend, scoring.kinds, problem)
    naming = naming_of(problem, backend)
    return scoring.values(counts, areas, naming), naming, problem
