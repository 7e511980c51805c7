"""Problems in Dask chunks."""

from dataclasses import replace

import pytest

from tests.resampling.problems import PROBLEMS

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

NUMERIC = [name for name, problem in PROBLEMS.items() if problem.y_true.dtype.kind != "U"]


def on_a_grid(problem):
    metrics = [metric for metric in problem.options["metrics"] if metric != "roc_auc_ovo"]
    if "thresholds" in problem.options or "roc_auc" not in metrics:
        return problem.but(metrics=metrics)
    return problem.but(metrics=metrics, thresholds=[0.25, 0.5, 0.7])


def cut(array, size):
    if isinstance(array, dict):
        return {name: cut(part, size) for name, part in array.items()}
    return array if size is None or array is None else da.from_array(array, size)


def chunked(problem, truth=17, pred=17, weights=17):
    """Each argument in chunks of that size along every axis, or left in memory if None."""
    return replace(
        problem,
        y_true=cut(problem.y_true, truth),
        y_pred=cut(problem.y_pred, pred),
        weights=cut(problem.weights, weights),
    )


def nothing_computed():
    return dask.config.set(scheduler=lambda *_, **__: pytest.fail("an array was computed"))
