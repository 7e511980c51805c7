"""A grid for a frame whose columns have different float dtypes, held together as float64."""

from dataclasses import dataclass

import numpy as np

from gpueval.inputs.stack import Rules
from gpueval.numerics.keys import as_numbers, round_to
from gpueval.statistics.base import Rows, Shapes
from gpueval.statistics.grid import GridBins


@dataclass(frozen=True, eq=False)
class ColumnGridBins:
    """`GridBins`, with the thresholds rounded to each column's own dtype."""

    grid: GridBins
    narrow: dict[np.dtype, np.ndarray]  # which (models, columns) had each narrower dtype

    def shapes(self, rules: Rules) -> Shapes:
        return self.grid.shapes(rules)

    def for_models(self, models: slice) -> "ColumnGridBins":
        return ColumnGridBins(self.grid, {kind: had[models] for kind, had in self.narrow.items()})

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        cells = self.grid.cells(rows)["grid"]
        for dtype, had in self.narrow.items():
            rounded = as_numbers(round_to(self.grid.thresholds, dtype), dtype).astype(np.float64)
            cells = np.where(had[:, None], GridBins(rounded).cells(rows)["grid"], cells)
        return {"grid": cells}
