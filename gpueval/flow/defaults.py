"""Which metrics a call reports when it is given none."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gpueval.flow.scoring import Scoring, read_scoring
from gpueval.inputs.messages import NotProbabilities
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.numerics.keys import is_float
from gpueval.results.report import Report

DEFAULT_COUNT_METRICS = {
    BINARY: ["accuracy", "precision", "recall", "f1", "mcc"],
    MULTICLASS: ["accuracy", "balanced_accuracy", "f1_macro", "mcc"],
    MULTILABEL: ["f1_micro", "f1_macro", "hamming_loss", "accuracy"],
}
_DEFAULT_AREAS = ["roc_auc", "average_precision"]


def report_on(
    metrics: Any,
    task: str,
    threshold: Any,
    thresholds: Any,
    read: Callable[[bool], Problem],
    run: Callable[[Problem, Scoring], Report],
    *settings: Any,
) -> Report:
    """`run` on the metrics named, or the default ones. `read` is told whether scores are needed.

    `settings` are the further arguments of `read_scoring`.
    """
    if metrics is None:
        problem = read(thresholds is not None)
        return _with_default_metrics(
            problem, threshold, thresholds, partial(run, problem), settings
        )
    scoring = read_scoring(metrics, task, threshold, thresholds, *settings)
    return run(read(scoring.counting.needs_scores), scoring)


def _with_default_metrics(
    problem: Problem,
    threshold: Any,
    thresholds: Any,
    run: Callable[[Scoring], Report],
    settings: tuple,
) -> Report:
    """`run` on a useful set of metrics: all that the input allows."""
    task, stacks = problem.options.task, problem.stacks

    def scoring(metrics: list[str]) -> Scoring:
        return read_scoring(metrics, task, threshold, thresholds, *settings)

    counted = list(DEFAULT_COUNT_METRICS[task])
    areas = [name + "_macro" * (task != BINARY) for name in _DEFAULT_AREAS]
    scores = all(
        s.rules.scores and (is_float(s.pred.dtype) or threshold is not None) for s in stacks
    )
    many = task == MULTICLASS and problem.classes.size > 10
    if many and scores:
        counted.insert(1, "top5_accuracy")
    if thresholds is None and not scores:
        lacking = ["top5_accuracy"] * many + areas
        return _noted(run(scoring(counted)), lacking, "they need scores, and y_pred has labels.")
    if thresholds is None and problem.chunked:
        why = "Dask chunks cannot be ranked together. Pass thresholds=1000 for a grid."
        return _noted(run(scoring(counted)), areas, why)
    everything = scoring(counted + areas if task == MULTICLASS else areas + counted)
    try:
        return run(everything)
    except NotProbabilities as error:
        if everything.grid is not None and (everything.grid.even or task == MULTICLASS):
            raise
        why = str(error)
    # Logits: argmax needs no probabilities, and binary areas need no threshold.
    kept, lacking = (counted, areas) if task == MULTICLASS else (areas, counted)
    return _noted(run(scoring(kept)), lacking, why)


def _noted(report: Report, lacking: list[str], why: str) -> Report:
    report.notes.append(f"{', '.join(lacking[:-1])} and {lacking[-1]} are left out: {why}")
    return report
