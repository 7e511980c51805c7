"""Each score's place among many thresholds."""

from dataclasses import dataclass

import numpy as np

from gpueval.inputs.stack import MULTICLASS, Rules
from gpueval.numerics.keys import comparable_thresholds
from gpueval.statistics.base import Rows, Shapes


@dataclass(frozen=True, eq=False)
class GridBins:
    """The table "grid" (columns, 2, T + 1) holds each column's negatives and then its positives,
    by the number of thresholds that their score exceeds. A binary task has one column.
    """

    thresholds: np.ndarray  # float64 (T,), ascending; rounding may make neighbours equal
    even: bool = False  # they are i / (T - 1)

    def shapes(self, rules: Rules) -> Shapes:
        return {"grid": (rules.columns, 2, len(self.thresholds) + 1)}

    def for_models(self, models: slice) -> "GridBins":
        return self

    def exceeded(self, rows: Rows) -> np.ndarray:
        """How many thresholds each score exceeds."""
        return comparable_thresholds(self.thresholds, rows.dtype).searchsorted(rows.pred)

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        columns, bins = np.arange(rows.rules.columns), len(self.thresholds) + 1
        truth = rows.truth.reshape(len(rows.truth), -1)
        positive = truth == columns if rows.rules.task == MULTICLASS else truth
        cells = (2 * columns + positive) * bins + self.exceeded(rows)
        return {"grid": rows.unless_ignored(cells, 2 * len(columns) * bins)}
