"""`calibration`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.flow.counting import Counting, count, count_jobs, naming_of
from gpueval.flow.sizes import sized
from gpueval.flow.slicing import sliced
from gpueval.formulas.counts import divide
from gpueval.inputs.array import Array
from gpueval.inputs.memo import remembered
from gpueval.inputs.options import SharedOptions, read_options, whole_number
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import Stack
from gpueval.inputs.untraced import untraced
from gpueval.results.calibration import Calibration
from gpueval.statistics.probabilities import BINS, Probabilities
from gpueval.types import ArrayLike, BackendName, Predictions, SliceIds, Task


@untraced
def calibration(
    y_true: ArrayLike,
    y_prob: Predictions,
    *,
    task: Task,
    bins: int = 15,
    by: SliceIds | None = None,
    sample_weight: ArrayLike | None = None,
    backend: BackendName | None = None,
    **options: Unpack[SharedOptions],
) -> Calibration:
    """Sort rows into bins by their predicted probability, and see how many of each were positive.

    Parameters
    ----------
    y_true, task, by, sample_weight, backend, **options
        As in `evaluate`.
    y_prob : array-like or mapping
        The probabilities of one or many models, shaped as scores are in `evaluate`. A multi-class
        row is binned by its highest, and is positive if that class is the true one.
    bins : int
        Bin i holds i / bins < p <= (i + 1) / bins, and the first holds 0 too. The edges are
        rounded to the dtype of `y_prob`, as thresholds are.

    Returns
    -------
    Calibration
        `count`, `predicted` and `observed`, with the bins last; and `ece()`.

    Examples
    --------
    >>> ge.calibration([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.8], task="binary", bins=2)
    ECE 0.0500
    bin       count  predicted  observed      95% interval
    0 to 0.5      1     0.1000    0.0000  [0.0000, 0.7935]
    0.5 to 1      3     0.7000    0.6667  [0.2077, 0.9829]
    """
    settings = read_options(task, options)
    counting = _for_calibration(whole_number(bins, "bins", 1, limits.THRESHOLDS))
    problem = read_problem(y_true, y_prob, sample_weight, settings, ranks=True, name="y_prob")
    problem = sliced(problem, by, backend)
    engine = choose_backend(backend, problem.arrays)
    counts, problem = count(problem, counting, engine)
    rows = counts.value(counts[BINS].sum(axis=-1)).astype(np.float64)
    if sample_weight is not None and rows.any():
        rows = _effective_rows(rows, problem, counting, engine)
    return Calibration(counts, sized(naming_of(problem, engine), problem, engine, counts), rows)


@remembered
def _for_calibration(bins: int) -> Counting:
    return Counting(matrix=False, others=(Probabilities(bins=bins),))


def _effective_rows(
    weights: np.ndarray, problem: Problem, counting: Counting, backend: Backend
) -> np.ndarray:
    """Kish's number of rows in each bin, from its sum of weights and a count of their squares."""
    most, jobs, squares = weights.max(), counting.jobs(problem), {}
    for place, (stack, wanted) in enumerate(jobs):
        if id(stack.weight) not in squares:
            squares[id(stack.weight)] = _squared_weights(stack, most, backend)
        jobs[place] = replace(stack, weight=squares[id(stack.weight)]), wanted
    counts = count_jobs(jobs, backend)
    # A bin too light for its squares to show is taken for one row.
    return np.maximum(divide((weights / most) ** 2, counts.value(counts[BINS].sum(-1)), 1.0), 1.0)


def _squared_weights(stack: Stack, most: float, backend: Backend) -> Array:
    """As shares of `most`, where the weights lie. Only one that is ignored can exceed it."""
    assert stack.weight is not None

    def squared(weights: Any) -> Any:
        return np.square(weights.astype(np.float64).clip(0, most) / most)

    if stack.weight.place != "gpu" or backend.device is None:
        place = "dask" if stack.weight.place == "dask" else "host"
        given = stack.weight.data if place == "dask" else stack.weight.numbers()
        return Array(squared(given), np.dtype(np.float64), place)
    with backend.listing(stack.arrays):
        listed: Any = [backend.truth(part).weights for _, part in stack.by_truth()]
        return backend.as_array(squared(np.stack(listed)).reshape(-1, *stack.sample_shape))
