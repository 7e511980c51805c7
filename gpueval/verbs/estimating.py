"""The data's own metrics, with the totals that their intervals need."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.folding import chunks_of
from gpueval.backends.protocol import Backend
from gpueval.flow.measuring import measure
from gpueval.flow.scoring import Scoring
from gpueval.formulas.counts import Cells
from gpueval.formulas.evidence import Sides, Totals
from gpueval.formulas.losses import ECE, ece_noise
from gpueval.formulas.names import Metric
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY
from gpueval.numerics.counts import Counts
from gpueval.resampling.chunkwise.effective import summarise_chunks
from gpueval.resampling.effective import summarise_truth
from gpueval.resampling.units import Units
from gpueval.results.census import Census
from gpueval.results.naming import Naming


class Estimates(NamedTuple):
    values: dict[str, Any]
    naming: Naming
    problem: Problem  # with its classes settled and its values checked
    cells: Cells | None  # as in `Totals`, if the metrics' own counts or areas give them
    label_rows: np.ndarray | None  # multi-label: the rows with a label that is not ignored
    backend: Backend
    low: np.ndarray | None  # under float weights, each table's position of limb 0
    counts: Counts | None

    def noise(self, metric: Metric, totals: Totals) -> np.ndarray | float:
        """What chance alone adds to the metric, as far as the counts show it."""
        if metric.loss != ECE or self.counts is None:
            return 0.0
        excluded, rows = self.naming.classes.excluded, np.ravel(totals.whole)
        return self.naming.shaped(ece_noise(self.counts, metric.average, excluded, rows))

    def totals(self, units: Units | None = None) -> tuple[Totals, Census]:
        """From the counts alone, unless rows have weights or are drawn in larger `units`."""
        problem, cells, stack = self.problem, self.cells, self.problem.stacks[0]
        task, averaged = problem.options.task, problem.classes.averaged
        units = units or Units(None, np.array([stack.samples]))
        grouped = units.size != stack.samples
        if cells is not None and ((stack.weight is None and not grouped) or not stack.samples):
            positives, negatives = cells.tp + cells.fn, cells.fp + cells.tn
            whole = self.label_rows
            whole = (positives + negatives).max(axis=-1) if whole is None else whole
            counts = Sides(positives, negatives, whole)
            totals = Totals(task, cells, None, None, whole, averaged)
            return totals, Census(self.naming, counts, counts)
        if chunks := chunks_of(self.backend, problem.stacks):
            truth = summarise_chunks(problem, chunks, self.low)
        else:
            with self.backend.listing(problem.arrays):
                truth = summarise_truth(problem, units, self.backend)
        cells = cells or _undecided(truth.weights.positives, truth.weights.negatives)
        of_units = truth.units if grouped else None
        totals = Totals(task, cells, truth.rows, of_units, truth.rows.whole, averaged)
        groups = (truth.groups, truth.units.whole) if grouped else None
        return totals, Census(self.naming, truth.counts, truth.rows, groups)


def estimate(problem: Problem, scoring: Scoring, backend: Backend) -> Estimates:
    values, naming, problem, counts, confusion, areas = measure(problem, scoring, backend)
    cells = label_rows = None
    if counts is not None and confusion is not None and scoring.counting.decisions:
        cells = confusion._floats
        cells = Cells(*(cell[..., None] for cell in cells)) if scoring.task == BINARY else cells
        if "rows" in counts:
            label_rows = 1.0 * naming.shaped(counts.value(counts["rows"]).sum(axis=-1))
    elif areas is not None and (scoring.task == BINARY or scoring.averages - {"micro", "ovo"}):
        sums = areas.read(False, scoring.readings) if scoring.readings else areas.sums(False)
        cells = _undecided(naming.shaped(sums.positives), naming.shaped(sums.negatives))
    low = None if counts is None else counts.low
    return Estimates(values, naming, problem, cells, label_rows, backend, low, counts)


def _undecided(positives: np.ndarray, negatives: np.ndarray) -> Cells:
    none = np.zeros(positives.shape)
    return Cells(positives, none, none, negatives)
