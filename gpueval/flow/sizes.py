"""How many rows and positives each slice has, for the tables that show them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpueval.backends.protocol import Backend
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.numerics.counts import Counts
from gpueval.results.naming import Naming
from gpueval.statistics.wanted import Wanted

_TRUTH_ALONE = Wanted.of(matrix=False, threshold=np.full((1, 1), 0.5))


def sizes_in(counts: Counts | None, task: str) -> np.ndarray | None:
    """(models * slices, 2), if these are counts of decisions with no weights."""
    if counts is None or not ("matrix" in counts or "margins" in counts):
        return None
    table = counts["rows" if task == MULTILABEL else "margins" if "margins" in counts else "matrix"]
    if len(table) > 1:
        return None
    if task == BINARY:
        return np.stack([table[0].sum(axis=(1, 2)), table[0, :, 1].sum(axis=1)], axis=1)
    cells = table[0, :, :2] if "margins" in counts else table[0]
    rows = cells.sum(axis=tuple(range(1, cells.ndim)))
    return np.stack([rows, np.zeros_like(rows)], axis=1)


def count_sizes(problem: Problem, backend: Backend) -> Callable[[], np.ndarray]:
    """The same from a count of the truth against itself. The function waits for it."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    task, slices, jobs = problem.options.task, stacks[0].slices, []
    for stack in stacks:
        rules = replace(stack.rules, scores=task == MULTILABEL, probabilities=False)
        truth = stack.truth
        if task == MULTILABEL and rules.ignore is None:  # one label then shows every row
            truth, rules = truth[..., :1], replace(rules, classes=1)
        jobs.append((Stack(truth, truth, None, rules, stack.slicing), _TRUTH_ALONE))
    copies = [s.models // s.truth.shape[0] for s in stacks for _ in range(s.truth.shape[0])]
    counted, models = backend.count(jobs), problem.model_count

    def wait() -> np.ndarray:
        sizes = sizes_in(counted()[0], task)
        assert sizes is not None
        sizes = sizes.reshape(len(copies), slices, 2)
        return sizes.repeat(copies if len(copies) > 1 else models, axis=0)

    return wait


def with_sizes(naming: Naming, sizes: np.ndarray) -> Naming:
    assert naming.slices is not None
    return replace(naming, slices=replace(naming.slices, sizes=sizes.reshape(*naming.shape, 2)))


def sized(naming: Naming, problem: Problem, backend: Backend, counts: Counts | None) -> Naming:
    """The naming with its slices' sizes, counted apart only if `counts` does not show them."""
    if naming.slices is None:
        return naming
    sizes = sizes_in(counts, problem.options.task)
    return with_sizes(naming, count_sizes(problem, backend)() if sizes is None else sizes)
