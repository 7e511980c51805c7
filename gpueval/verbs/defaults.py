"""Which metrics a call reports when it is given none."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gpueval.inputs.messages import NotProbabilities
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.numerics.keys import is_float
from gpueval.results.report import Report
from gpueval.verbs.scoring import Scoring, read_scoring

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
) -> Report:
    """`run` on the metrics named, or the default ones. `read` is told whether scores are needed."""
    if metrics is None:
        problem = read(thresholds is not None)
        return _with_default_metrics(problem, threshold, thresholds, partial(run, problem))
    scoring = read_scoring(metrics, task, threshold, thresholds)
    return run(read(scoring.counting.needs_scores), scoring)


def _with_default_metrics(
    problem: Problem, threshold: Any, thresholds: Any, run: Callable[[Scoring], Report]
) -> Report:
    """`run` on a useful set of metrics: all that the input allows."""
    task, stacks = problem.options.task, problem.stacks
    scoring = partial(read_scoring, task=task, threshold=threshold, thresholds=thresholds)
    counted = list(DEFAULT_COUNT_METRICS[task])
    areas = [name + "_macro" * (task != BINARY) for name in _DEFAULT_AREAS]
    scores = all(
        s.rules.scores and (is_float(s.pred.dtype) or threshold is not None) for s in stacks
    )
    if task == MULTICLASS and scores and problem.classes.size > 10:
        counted.insert(1, "top5_accuracy")
    if thresholds is None and (problem.chunked or not scores):
        return run(scoring(counted))
    everything = scoring(counted + areas if task == MULTICLASS else areas + counted)
    try:
        return run(everything)
    except NotProbabilities:
        if everything.grid is not None and (everything.grid.even or task == MULTICLASS):
            raise
    # Logits: argmax needs no probabilities, and binary areas need no threshold.
    return run(scoring(counted if task == MULTICLASS else areas))
