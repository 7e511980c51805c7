"""Exact areas and curves of some stacks, each ranked when it is first asked for."""

import math
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.backends.encoded import module_of
from gpueval.backends.protocol import Backend, Curves
from gpueval.flow.faults import on_each
from gpueval.formulas.areas import Pooled
from gpueval.formulas.readings import Choice, Read, Reading
from gpueval.inputs.array import Array
from gpueval.inputs.comparable import comparable
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.keys import is_float

_IGNORED = -1
_SORT_VISITS = 16  # how many passes over a score its ranking is worth, for choosing a backend


def ranking_work(problem: Problem) -> int:
    return _SORT_VISITS * problem.values


def ranked_stacks(problem: Problem, grid: np.ndarray | None = None) -> list[Stack]:
    """The stacks to rank exactly or, given an ascending `grid`, by its bins."""
    probabilities = problem.options.task == MULTICLASS and not problem.options.raw_scores
    stacks = [stack.ruled(probabilities=probabilities) for stack in problem.stacks]
    if grid is None:
        return stacks
    return [comparable(*pair, None, grid) for pair in zip(stacks, problem.origins, strict=True)]


def pooled_stacks(stacks: list[Stack], excluded: tuple[int, ...], backend: Backend) -> list[Stack]:
    """Checked stacks whose columns, when pooled, leave the `excluded` ones out.

    They are multi-label stacks of the same scores, whose truth is ignored in those columns. So a
    row of an excluded class is still a negative of the others.
    """
    if not excluded:
        return stacks
    pooled: list[Stack] = []
    truths: dict[int, tuple[Array, Array | None]] = {}  # made once for stacks that share a truth
    for stack in stacks:
        rules = Rules(MULTILABEL, stack.rules.classes, ignore=_IGNORED)
        for _, part in stack.by_truth():
            if part is not stack or id(stack.truth) not in truths:
                truths[id(stack.truth)] = _truth_by_column(part, excluded, backend)
            truth, weight = truths[id(stack.truth)]
            pooled.append(replace(part, truth=truth, weight=weight, rules=rules))
    return pooled


def _truth_by_column(
    stack: Stack, excluded: tuple[int, ...], backend: Backend
) -> tuple[Array, Array | None]:
    size, shape = stack.rules.classes, (1, *stack.sample_shape)
    with backend.listing(stack.arrays):
        codes, skipped, weights = backend.truth(stack)
        if stack.rules.task == MULTICLASS:
            codes = codes[:, None] == module_of(codes).arange(size)
        truth = codes.astype(np.int8)
        truth[:, list(excluded)] = _IGNORED
        if skipped is not None:
            np.copyto(truth, _IGNORED, where=skipped if skipped.ndim > 1 else skipped[:, None])
        weight = None if weights is None else backend.as_array(weights.reshape(shape))
        return backend.as_array(truth.reshape(*shape, size)), weight


def check_pairs(task: str) -> None:
    if task != MULTICLASS:
        raise ValueError(
            f"The one-vs-one AUC needs task='multiclass', and task is {task!r}. Use roc_auc."
        )


def check_ranked_size(stack: Stack, pooled: bool) -> None:
    check_ranked_count(stack.samples * (stack.rules.columns if pooled else 1))


def check_ranked_count(size: int) -> None:
    if size > limits.RANKED_SAMPLES:
        raise ValueError(
            f"An exact ranking would hold {size:,} scores, and the limit is "
            f"{limits.RANKED_SAMPLES:,}. Pass thresholds=1000 for a grid, which has no such limit."
        )


class StackRanker:
    """Ranks some stacks' scores on a backend.

    `problem` names bad values; without it, the stacks must have been checked. `dtypes` are those
    that a chosen threshold must survive being rounded to, if not the stacks' own.
    """

    def __init__(
        self,
        stacks: list[Stack],
        backend: Backend,
        kinds: Collection[str] = (ROC, PR),
        problem: Problem | None = None,
        dtypes: list[np.dtype] | None = None,
    ) -> None:
        self._stacks, self._backend, self._kinds, self._problem = stacks, backend, kinds, problem
        self._sums: dict[Pooled, AreaSums] = {}
        self._read: dict[tuple, Read] = {}
        dtypes = dtypes or [stack.pred.dtype for stack in stacks]
        pairs = zip(dtypes, stacks, strict=True)
        self.dtypes = [dtype for dtype, stack in pairs for _ in range(stack.models * stack.slices)]

    def _each(self, work: Callable[[Stack], Any], pooled: bool = False) -> list:
        check_ranked_size(self._stacks[0], pooled)
        return on_each(self._problem, self._stacks, work, self._backend)

    def _each_pooled(self, work: Callable[..., Any], pooled: Pooled) -> list:
        work = partial(work, pooled=bool(pooled))
        if not isinstance(pooled, tuple):
            return self._each(work, pooled)
        self._each(self._backend.check, pooled=True)
        return self._backend.each(work, pooled_stacks(self._stacks, pooled, self._backend))

    def sums(self, pooled: Pooled) -> AreaSums:
        if pooled not in self._sums:
            work = partial(self._backend.areas, kinds=self._kinds)
            self._sums[pooled] = AreaSums.concatenate(self._each_pooled(work, pooled))
        return self._sums[pooled]

    def read(self, pooled: Pooled, readings: tuple[Reading, ...]) -> Read:
        if (pooled, readings) not in self._read:
            work = partial(self._backend.read, readings=readings)
            self._read[pooled, readings] = Read.concatenate(self._each_pooled(work, pooled))
        return self._read[pooled, readings]

    @property
    def float_weights(self) -> bool:
        return any(s.weight is not None and is_float(s.weight.dtype) for s in self._stacks)

    def best_points(self, choice: Choice) -> np.ndarray:
        if not choice.by_curve:
            return np.concatenate(self._each(partial(self._backend.best_points, choice=choice)))
        points, stop = [], 0
        for stack in self._stacks:
            start, stop = stop, stop + stack.models * stack.slices * stack.rules.columns
            of_stack = choice.with_bounds(itemgetter(slice(start, stop)))
            points.append(self._backend.best_points(stack, of_stack))
        return np.concatenate(points)

    def curves(self) -> Curves:
        return Curves.concatenate(self._each(self._backend.curves))

    def one_vs_one(self) -> np.ndarray:
        check_pairs(self._stacks[0].rules.task)
        return np.concatenate(self._each(self._backend.one_vs_one))


def private_copies(stacks: list[Stack], backend: Backend, shared_truth: bool) -> list[Stack]:
    """The stacks in the backend's own memory, with one sample axis."""

    def copied(array: Array, axes: int) -> Array:
        shape = (array.shape[0], math.prod(array.shape[1 : 1 + axes]), *array.shape[1 + axes :])
        target = backend.empty(shape, array.dtype)
        backend.copy(array, target)
        return target

    copies: list[Stack] = []
    for stack in stacks:
        axes = len(stack.sample_shape)
        if copies and shared_truth:
            truth, weight = copies[0].truth, copies[0].weight
        else:
            truth = copied(stack.truth, axes)
            weight = None if stack.weight is None else copied(stack.weight, axes)
        slicing = copies[0].slicing if copies else stack.slicing
        if slicing is not None and not copies:
            slicing = slicing._replace(numbers=copied(slicing.numbers, axes))
        copies.append(Stack(truth, copied(stack.pred, axes), weight, stack.rules, slicing))
    return copies
