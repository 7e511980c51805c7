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
    dtypes: tuple[np.dtype, ...]

    def shapes(self, rules: Rules) -> Shapes:
        return self.grid.shapes(rules)

    def for_models(self, models: slice) -> "ColumnGridBins":
        return self

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        cells = self.grid.cells(rows)["grid"]
        for dtype in set(self.dtypes):
            rounded = as_numbers(round_to(self.grid.thresholds, dtype), dtype).astype(np.float64)
            columns = [place for place, given in enumerate(self.dtypes) if given == dtype]
            cells[:, :, columns] = GridBins(rounded).cells(rows)["grid"][:, :, columns]
        return {"grid": cells}
