"""Metrics of resamples: encode a problem once, then turn each batch of draws into values."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from gpueval.backends.batches import Batch
from gpueval.backends.encoded import module_of
from gpueval.backends.protocol import EACH, PAIRS, POOLED, Backend, Job, Resampler
from gpueval.flow.ranking import check_ranked_size, pooled_stacks, ranked_stacks
from gpueval.flow.scoring import Scoring
from gpueval.formulas.areas import Pooled, pooling
from gpueval.formulas.evidence import Totals
from gpueval.formulas.names import ONE_VS_ONE
from gpueval.formulas.readings import Read, Reading
from gpueval.inputs.classes import Classes
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTICLASS, MULTILABEL
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.counts import Counts, Table
from gpueval.resampling.units import Units, merge_interchangeable
from gpueval.threads import run_all
from gpueval.verbs.estimating import Estimates
from gpueval.verbs.present import PresentClasses
from gpueval.verbs.progress import Progress
from gpueval.verbs.resampled_metrics import ResampledMetrics, Samples, joined

# With so few classes the whole matrix is cheaper: a row adds to one cell, not to two margins.
# With more, a table is worth leaving on a GPU, where the formulas then run.
_SMALL_MATRIX = 16
_FORMULA_CELLS = 1 << 18  # at a time, so that the formulas' temporaries stay small
_Use = tuple[str, bool]  # what is ranked, and whether for readings of its curves or for areas


class Resampled:
    """Rows or groups, encoded so that a backend can count how they fall in each resample.

    Make it inside the estimates' backend's `listing`. `may_merge` says that any rows that look
    alike may be drawn as one. `backend_for` chooses the backend that resamples, from the number of
    entries that a resample must visit.
    """

    def __init__(
        self,
        measured: Estimates,
        scoring: Scoring,
        totals: Totals,
        units: Units,
        may_merge: bool,
        backend_for: Callable[[int], Backend],
    ) -> None:
        problem, naming, encoder = measured.problem, measured.naming, measured.backend
        self._models, self._slices = problem.model_count, problem.stacks[0].slices
        outcomes = [part for job in _jobs(problem, scoring) for part in encoder.outcomes(*job)]
        self.present = None
        if totals.task == MULTICLASS and not scoring.kinds and scoring.counting.matrix is False:
            self.present = PresentClasses.find(outcomes, naming.classes)
        if self.present is not None:
            outcomes = [self.present.narrowed(part) for part in outcomes]
        self._metrics = ResampledMetrics(scoring, naming, totals, self.present)
        if may_merge and not scoring.kinds:
            units, outcomes = merge_interchangeable(units, outcomes, encoder, problem.joinable)
        self.units, self.totals, self._low = units, self._metrics.totals, measured.low
        shapes, sliced = outcomes[0].shapes if outcomes else {}, naming.slices is not None
        self._shapes = {name: shape[sliced:] for name, shape in shapes.items()}
        stays = "margins" in shapes or totals.task == MULTILABEL
        stays &= naming.classes.size > _SMALL_MATRIX and self._metrics.work_anywhere()
        tables = [
            replace(encoder.incidence(part, name, units.of_sample, units.size), stays=stays)
            for part in outcomes
            for name in shapes
        ]
        # Rankings belong to the backend that made them, so it is chosen before they are.
        ranked = [metric for metric in scoring.metrics.values() if metric.area]
        uses = sorted({(_mode(m.average, naming.classes), bool(m.reading)) for m in ranked})
        backend = backend_for(sum(len(t.units) for t in tables) + len(uses) * problem.values)
        rankings: list = []
        self._modes: dict[_Use, slice] = {}
        for use in uses:
            found = _rankings(problem, scoring, units, backend, *use)
            self._modes[use] = slice(len(rankings), len(rankings) + len(found))
            rankings += found
        self._resampler = backend.resampler(units.size, tables, rankings, scoring.kinds)
        self._backend, self.backend, self.batch = backend, backend.name, self._resampler.batch

    def values(
        self, batches: Iterable[Batch], total: int, progress: Progress
    ) -> dict[str, Samples]:
        """Each metric in every resample."""
        with self._backend.listing(()):
            return run_batches(self._resampler, self._scored, batches, total, progress)

    def _scored(
        self, first: int, count: int, tables: list[np.ndarray], sums: list[AreaSums]
    ) -> Iterator[dict[str, Samples]]:
        cells = sum(table.shape[2] for table in tables if isinstance(table, np.ndarray))
        step = count if sums else max(1, _FORMULA_CELLS // max(1, cells))
        by_mode = {mode: sums[places] for mode, places in self._modes.items()}
        areas = _BatchAreas(by_mode, count * self._models, self._slices)
        for start in range(0, count, step):
            size = min(step, count - start)
            counts = self._counts(size, [table[:, start : start + step] for table in tables])
            yield self._metrics.of_batch(first + start, size, counts, areas)

    def _counts(self, count: int, tables: list[np.ndarray]) -> Counts | None:
        """`tables` has each name in turn for one group of models, and then for the next group."""
        if not tables:
            return None
        named: dict[str, Table] = {}
        for place, (name, shape) in enumerate(self._shapes.items()):
            parts = tables[place :: len(self._shapes)]
            table = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
            named[name] = table.reshape(len(table), -1, *shape)
        if self._low is None:
            return Counts(named)
        return Counts(named, module_of(tables[0]).asarray(np.tile(self._low, count)))


def _jobs(problem: Problem, scoring: Scoring) -> list[Job]:
    """What is counted in each resample. A grid's bins are ranked instead."""
    if not scoring.counting.decisions:
        return []
    stack, classes = problem.stacks[0], problem.classes.size
    mostly_empty = stack.slices > 1 and stack.slices * classes**2 > stack.samples
    matrix = (classes <= _SMALL_MATRIX and not mostly_empty) or scoring.counting.matrix
    return replace(scoring.counting, grid=None, matrix=matrix).jobs(problem)


def _rankings(
    problem: Problem, scoring: Scoring, units: Units, backend: Backend, mode: str, traced: bool
) -> list:
    check_ranked_size(problem.stacks[0], mode == POOLED)
    grid = None if scoring.grid is None else scoring.grid.ascending
    rank = partial(
        backend.rankings,
        mode=mode,
        units=units.of_sample,
        grid=grid,
        roc_only=PR not in scoring.kinds,
        readings=scoring.readings if traced else (),
    )
    stacks = ranked_stacks(problem, grid)
    if mode == POOLED:
        stacks = pooled_stacks(stacks, problem.classes.excluded, backend)
    return list(chain.from_iterable(backend.each(rank, stacks)))


def run_batches(
    resampler: Resampler,
    score: Callable[[int, int, list[np.ndarray], list[AreaSums]], Iterator[dict[str, Samples]]],
    batches: Iterable[Batch],
    total: int,
    progress: Progress,
) -> dict[str, Samples]:
    """`score` is given a batch's first resample, their number, and what the resampler counted."""

    def numbered() -> Iterator[tuple[int, int, Batch]]:
        first = 0
        for draws in batches:
            count = len(draws)
            yield first, count, draws
            first += count

    def work(batch: tuple[int, int, Batch]) -> list[dict[str, Samples]]:
        first, count, draws = batch
        samples = list(score(first, count, *resampler.run(draws)))
        progress.advance(count)
        return samples

    threads = min(math.ceil(total / resampler.batch), resampler.threads)
    return joined(list(chain.from_iterable(run_all(work, numbered(), threads))))


def _mode(average: str | None, classes: Classes) -> str:
    if average == ONE_VS_ONE:
        return PAIRS
    return POOLED if pooling(average, classes) else EACH


class _BatchAreas:
    def __init__(self, found: dict[_Use, list], models: int, slices: int) -> None:
        self._sums, self._read = {}, {}
        for (mode, traced), parts in found.items():
            if traced:
                read = Read.concatenate(parts, axis=1)
                columns = read.positives.size // (models * slices)
                self._read[mode] = read.by_slice(models, columns, slices)
                continue
            # A backend ranks a column's slices together, and the formulas want a slice's columns.
            sums = AreaSums.concatenate(parts, axis=1).reshape((models, -1, slices))
            turned = AreaSums(*(field.swapaxes(1, 2) for field in vars(sums).values()))
            self._sums[mode] = turned.reshape((models * slices, -1))

    def sums(self, pooled: Pooled) -> AreaSums:
        return self._sums[POOLED if pooled else EACH]

    def read(self, pooled: Pooled, readings: tuple[Reading, ...]) -> Read:
        return self._read[POOLED if pooled else EACH]

    def one_vs_one(self) -> np.ndarray:
        return self._sums[PAIRS].area(ROC)
