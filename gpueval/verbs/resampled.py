"""Metrics of resamples: encode a problem once, then turn each batch of draws into values."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gpueval.backends.protocol import EACH, PAIRS, POOLED, Backend, Draws, Rankings
from gpueval.flow.ranking import check_ranked_size, ranked_stacks
from gpueval.flow.scoring import Scoring, call_function
from gpueval.formulas.evidence import Totals, fill_in_resamples
from gpueval.formulas.names import ONE_VS_ONE, Metric
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.counts import Counts
from gpueval.resampling.incidence import as_incidence
from gpueval.resampling.units import Units, merge_interchangeable
from gpueval.results.confusion import Confusion
from gpueval.results.naming import Naming
from gpueval.statistics.wanted import Wanted
from gpueval.threads import run_all
from gpueval.verbs.present import PresentClasses, PresentConfusion
from gpueval.verbs.progress import Progress

_SMALL_MATRIX = 16  # up to this many classes, a sample in one cell beats one in two margins
_FORMULA_CELLS = 1 << 18  # at a time, so that the formulas' temporaries stay small


class Resampled:
    """`problem` has been checked. `may_merge`: any rows that look alike may be drawn as one."""

    def __init__(
        self,
        problem: Problem,
        scoring: Scoring,
        naming: Naming,
        totals: Totals,
        units: Units,
        may_merge: bool,
        encoder: Backend,
        choose_backend: Any,
    ) -> None:
        self._scoring, self._naming, self._models = scoring, naming, problem.model_count
        jobs: list[tuple[Stack, Wanted]] = []
        if scoring.counting.decisions:
            matrix = naming.classes.size <= _SMALL_MATRIX or scoring.counting.matrix
            jobs = replace(scoring.counting, grid=None, matrix=matrix).jobs(problem)
        outcomes = [own for stack, wanted in jobs for own in encoder.outcomes(stack, wanted)]
        self.present = None
        if totals.task == MULTICLASS and not scoring.kinds and scoring.counting.matrix is False:
            self.present = PresentClasses.find(outcomes, naming.classes.size)
        if self.present is not None:
            outcomes = [self.present.narrowed(own) for own in outcomes]
            self._naming, totals = self.present.naming(naming), totals.of_classes(self.present.kept)
            totals = totals._replace(cells=self.present.with_absent(totals.cells))
        self.totals = totals  # of the classes that the resamples have
        self._fills = {
            name: fill
            for name, metric in scoring.metrics.items()
            if scoring.zero_division is None
            and (fill := fill_in_resamples(metric, totals)) is not None
        }
        if may_merge and not scoring.kinds:
            units, outcomes = merge_interchangeable(units, outcomes) or (units, outcomes)
        self.units = units
        self._tables = [(own.shapes, own.low) for own in outcomes]
        tables = [
            as_incidence(own, name, units.of_sample, units.size)
            for own in outcomes
            for name in own.shapes
        ]
        grid = None if scoring.grid is None else scoring.grid.ascending
        rankings: list[Rankings] = []
        self._modes: dict[str, slice] = {}
        for mode in sorted(set(map(self._mode, scoring.averages))):
            check_ranked_size(problem.stacks[0], mode == POOLED)
            first = len(rankings)
            rank = partial(
                encoder.rankings,
                mode=mode,
                units=units.of_sample,
                grid=grid,
                roc_only=PR not in scoring.kinds,
            )
            rankings += chain.from_iterable(encoder.each(rank, ranked_stacks(problem, grid)))
            self._modes[mode] = slice(first, len(rankings))
        entries = sum(len(own.units) for own in (*tables, *(r.incidence for r in rankings)))
        backend: Backend = choose_backend(entries)
        self.backend = backend.name
        self._resampler = backend.resampler(units.size, tables, rankings, scoring.kinds)
        self.batch = self._resampler.batch

    def _mode(self, average: str | None) -> str:
        if average == ONE_VS_ONE:
            return PAIRS
        return POOLED if average == "micro" and self._naming.has_class_axis else EACH

    def values(
        self, batches: Iterable[Draws | np.ndarray], total: int, progress: Progress
    ) -> dict[str, np.ndarray]:
        """Each metric in every resample, with the resamples last."""

        def work(draws: Draws | np.ndarray) -> list[dict[str, np.ndarray]]:
            count = len(draws.landed if isinstance(draws, Draws) else draws)
            tables, sums = self._resampler.run(draws)
            cells = sum(table.shape[2] for table in tables)
            step = count if sums else max(1, _FORMULA_CELLS // max(1, cells))
            values = [
                self._batch_values(min(step, count - i), [t[:, i : i + step] for t in tables], sums)
                for i in range(0, count, step)
            ]
            progress.advance(count)
            return values

        threads = min(math.ceil(total / self.batch), self._resampler.threads)
        parts = list(chain.from_iterable(run_all(work, batches, threads)))
        return {
            name: np.concatenate(
                [np.moveaxis(part[name], 0, -1) for part in parts], axis=-1, dtype=np.float64
            )
            for name in parts[0]
        }

    def _batch_values(
        self, count: int, tables: list[np.ndarray], sums: list[AreaSums]
    ) -> dict[str, Any]:
        """Resamples are treated as one more model axis, in front."""
        naming = replace(self._naming, model_shape=(count, *self._naming.model_shape), models=None)
        areas = _BatchAreas(
            {mode: sums[own] for mode, own in self._modes.items()}, count * self._models
        )

        def one_at_a_time(name: str, metric: Metric, confusion: Confusion) -> np.ndarray:
            assert counts is not None
            models = np.arange(count * self._models).reshape(count, -1)
            return np.array(
                [
                    call_function(name, metric, Confusion(counts.take(own), self._naming))
                    for own in models
                ]
            )

        counts = self._counts(count, tables) if tables else None
        confusion = None
        if counts is not None and self.present is not None:
            confusion = PresentConfusion(counts, naming, self.present)
        return self._scoring.values(counts, areas, naming, one_at_a_time, self._fills, confusion)

    def _counts(self, count: int, tables: list[np.ndarray]) -> Counts:
        shapes, parts = self._tables[0][0], iter(tables)
        groups = [
            {
                name: (own := next(parts)).reshape(len(own), count, -1, *shape)
                for name, shape in shapes.items()
            }
            for _ in self._tables
        ]
        joined = {}
        for name, shape in shapes.items():
            table = (
                groups[0][name]
                if len(groups) == 1
                else np.concatenate([g[name] for g in groups], axis=2)
            )
            joined[name] = table.reshape(len(table), -1, *shape)
        low = None
        if self._tables[0][1] is not None:
            sizes = [next(iter(group.values())).shape[2] for group in groups]
            low = np.tile(np.repeat([own or 0 for _, own in self._tables], sizes), count)
        return Counts(dict(joined), low)


class _BatchAreas:
    def __init__(self, sums: dict[str, list[AreaSums]], models: int) -> None:
        self._joined = {
            mode: AreaSums.concatenate(own, axis=1).reshape((models, -1))
            for mode, own in sums.items()
        }

    def sums(self, pooled: bool) -> AreaSums:
        return self._joined[POOLED if pooled else EACH]

    def one_vs_one(self) -> np.ndarray:
        return self._joined[PAIRS].area(ROC)
