"""One count of a problem: which tables it needs, under which rules."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.backends.protocol import Backend, Job
from gpueval.flow.faults import explained
from gpueval.inputs.classes import Classes
from gpueval.inputs.comparable import column_dtypes, comparable
from gpueval.inputs.messages import EVEN_GRID, LOSS
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Stack
from gpueval.inputs.thresholds import Grid, spread_threshold
from gpueval.inputs.values import BadValues, find_fault
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float
from gpueval.results.naming import Naming
from gpueval.statistics.base import Statistic
from gpueval.statistics.column_grid import ColumnGridBins
from gpueval.statistics.grid import GridBins
from gpueval.statistics.probabilities import BINS, PREDICTED, Probabilities
from gpueval.statistics.wanted import Wanted

_GUESS_ABOVE = 1 << 18  # predicted labels; with fewer, looking at them all costs next to nothing


@dataclass(frozen=True, eq=False)
class Counting:
    decisions: bool = True
    matrix: bool | None = None
    threshold: Any = None  # as `read_threshold` gives it
    top_k: tuple[int, ...] = ()
    grid: Grid | None = None
    ranked: bool = False  # the scores are ranked too, and must be fit for that
    others: tuple[Statistic, ...] = ()  # statistics that only their metrics know of

    @property
    def has_statistics(self) -> bool:
        return bool(self.decisions or self.grid or self.others)

    @cached_property
    def needs_probabilities(self) -> bool:
        return any(isinstance(statistic, Probabilities) for statistic in self.others)

    @property
    def needs_scores(self) -> bool:
        return bool(self.ranked or self.grid or self.top_k or self.needs_probabilities)

    @property
    def passed(self) -> frozenset[str]:
        """What the caller said of thresholds, for messages."""
        said = {
            "threshold": self.threshold is not None or not self.decisions,  # or none is needed
            EVEN_GRID: self.grid is not None and self.grid.even,
            LOSS: self.needs_probabilities,
        }
        return frozenset(name for name, given in said.items() if given)

    def _spread(self, classes: Classes, shape: tuple[int, ...], models: list | None) -> np.ndarray:
        labels = (classes.values or range(classes.size)) if classes.task == MULTILABEL else None
        return spread_threshold(self.threshold, shape, models, labels)

    def check_same_thresholds(self, ours: Naming, theirs: Naming) -> None:
        """Thresholds that go by position mean something else when the models' order differs."""
        order = ours.order_in(theirs)
        if order is None or ours.classes.size != theirs.classes.size or self.threshold is None:
            return
        first, second = (self._spread(n.classes, n.model_shape, n.models) for n in (ours, theirs))
        if len(second) > 1 and not np.array_equal(first, second[order]):
            raise ValueError(
                f"These meters have their models in different orders, {ours.models} and "
                f"{theirs.models}, and threshold goes by position. Give it as a mapping by name."
            )

    def check(self, task: str) -> None:
        if task == MULTICLASS and self.threshold is not None:
            raise ValueError(
                "threshold is given, but a multi-class prediction is the class with the highest "
                "score. To threshold each class apart, use task='multilabel' with one-hot truth."
            )
        if task != MULTICLASS and self.top_k:
            raise ValueError(f"Top-k accuracy needs task='multiclass', and task is {task!r}.")

    def jobs(self, problem: Problem) -> list[Job]:
        plan, stack = problem.plan, problem.stacks[0]
        slices, rules, wanted = (plan and plan.jobs.get(self)) or (None, stack.rules, None)
        if wanted and slices == stack.slices and rules.classes == stack.rules.classes:
            return [(Stack(stack.truth, stack.pred, stack.weight, rules, stack.slicing), wanted)]
        jobs = self._planned(problem)
        if plan is not None and jobs[0][0].pred is stack.pred:
            plan.jobs[self] = (stack.slices, jobs[0][0].rules, jobs[0][1])
        return jobs

    def _planned(self, problem: Problem) -> list[Job]:
        task, size, tables = problem.options.task, problem.classes.size, problem.table_count
        matrix = self.matrix
        if matrix is None:
            matrix = size <= limits.MATRIX_CLASSES and tables * size * size <= limits.MATRIX_CELLS
        grid, threshold = self.grid, None
        if self.decisions and task != MULTICLASS:
            threshold = self._spread(problem.classes, problem.model_shape, problem.models)
        ascending, even = (None, False) if grid is None else (grid.ascending, grid.even)
        wanted = Wanted.of(
            self.decisions, matrix, threshold, self.top_k, ascending, even, self.others
        )
        self._check_size(problem, wanted)
        jobs, first = [], 0
        for stack, origin in zip(problem.stacks, problem.origins, strict=True):
            part = wanted.for_models(slice(first, first + stack.models))
            ruled = self._ruled(stack, problem)
            bins = part.find(GridBins) if task == MULTICLASS and self.decisions else None
            if bins is not None and (dtypes := column_dtypes(stack, origin)):
                # Moving scores to meet the grid, as `comparable` does, could change an argmax.
                part = Wanted((*part.without(GridBins).statistics, ColumnGridBins(bins, dtypes)))
            cuts, binned = part.grid, part.probabilities
            if binned and binned.bins and task != MULTICLASS:
                cuts = binned.edges if cuts is None else np.union1d(cuts, binned.edges)
            jobs.append((comparable(ruled, origin, part.threshold, cuts), part))
            first += stack.models
        return jobs

    def _check_size(self, problem: Problem, wanted: Wanted) -> None:
        models, rules = problem.table_count, problem.stacks[0].rules
        for name, shape in wanted.shapes(rules).items():
            cells = problem.stacks[0].limbs * models * math.prod(shape)
            if self.grid is not None and name == "grid":
                cells = max(cells, 2 * models * rules.columns * len(self.grid.values))
            if cells > limits.RESULT_CELLS:
                fewer = {"grid": "Use fewer thresholds"} | dict.fromkeys(
                    (BINS, PREDICTED), "Use fewer bins"
                )
                fewer |= {"matrix": "Leave out matrix=True"} if self.matrix else {}
                many = "models" if problem.slices is None else "models' slices"
                way_out = (
                    f"{fewer.get(name, 'Look for a stray large label')}, or pass fewer {many}."
                )
                what = f"Counting {rules.classes:,} classes" + f" for {models:,} {many}" * (
                    models > 1
                )
                limits.check_result_size(cells, what, way_out)

    def _ruled(self, stack: Stack, problem: Problem) -> Stack:
        rules, even = stack.rules, self.grid is not None and self.grid.even
        if self.needs_probabilities and rules.scores:
            return stack.ruled(probabilities=True)
        if rules.task == MULTICLASS:
            ranked = self.ranked or self.grid is not None
            probabilities = even or (ranked and not problem.options.raw_scores)
            return stack.ruled(probabilities=True) if probabilities else stack
        by_default = self.decisions and self.threshold is None
        as_labels = not rules.scores or (
            by_default
            and rules.task == BINARY
            and not is_float(stack.pred.dtype)
            # Beside strings, bools can only be decisions.
            and (stack.pred.dtype != bool if problem.classes.is_text else rules.values is not None)
        )
        if not as_labels:  # hard labels 0 and 1 are scores like any other
            return stack.ruled(probabilities=True) if by_default or even else stack
        if problem.classes.is_text and rules.scores:
            raise TypeError(
                "y_true has strings, but y_pred has integer labels. Write the classes in the same "
                "way or, if these are scores, pass a threshold."
            )
        if self.grid is not None or self.threshold is not None:
            raise ValueError(
                "y_pred holds class labels, which no threshold can split. Pass scores as floats, "
                "or leave out threshold and thresholds."
            )
        return replace(stack, rules=rules.for_labels)


def count(problem: Problem, counting: Counting, backend: Backend) -> tuple[Counts, Problem]:
    """The counts, and the problem with its classes settled."""
    counts = None
    if not problem.classes.size and problem.values > _GUESS_ABOVE:
        # Predictions seldom hold a class that the truth lacks, so they are spared a pass.
        guess = with_classes(problem, backend, with_pred=False)
        with suppress(BadValues):
            counts, problem = count_jobs(counting.jobs(guess), backend), guess
    if counts is None:
        problem = with_classes(problem, backend)
        jobs = counting.jobs(problem)
        try:
            counts = count_jobs(jobs, backend)
        except BadValues as bad:
            number = bad.job or 0
            raise explained(problem, number, jobs[number][0], bad.fault, counting.passed) from None
    if problem.stacks[0].weight is not None:
        counts.check_total()
    return counts, problem


def count_jobs(jobs: list[Job], backend: Backend) -> Counts:
    """Raises `BadValues`, whether the backend stops at a bad row or leaves it out."""
    counts, skipped = backend.count(jobs)()
    if skipped is not None:
        ends = np.cumsum([stack.models for stack, _ in jobs])
        raise BadValues(job=int(ends.searchsorted(skipped.rows.nonzero()[0][0], "right")))
    return counts


def with_classes(problem: Problem, backend: Backend, with_pred: bool = True) -> Problem:
    """The problem with its number of classes inferred, if nothing stated it."""
    if problem.classes.size:
        return problem
    stacks = problem.stacks if with_pred else problem.stacks[:1]
    highest = max(backend.highest_label(stack, with_pred) for stack in stacks)
    problem = problem.with_classes(problem.classes.grown_to(min(highest, limits.CLASSES - 1)))
    if highest >= limits.CLASSES:
        for number, stack in enumerate(problem.stacks):
            if fault := find_fault(stack):
                raise explained(problem, number, stack, fault)
    return problem


def naming_of(problem: Problem, backend: Backend) -> Naming:
    return Naming(
        problem.classes, problem.model_shape, problem.models, backend.name, problem.slices
    )
