"""A statistic, and the rows that it is defined on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from gpueval.inputs.stack import Rules

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Rows:
    """Some checked rows, for models that share their truth. Ignored rows hold valid stand-ins."""

    rules: Rules
    truth: np.ndarray  # classes (rows,); for multi-label, 0 or 1 (rows, labels)
    ignored: np.ndarray | None  # shaped like the truth; None if nothing is
    # Classes (models, rows); or scores (models, rows, columns), as `comparable_scores` gives them.
    pred: np.ndarray
    dtype: np.dtype  # of the scores as they were given
    top: np.ndarray | None = None  # `highest`, if a backend has found it already

    @cached_property
    def highest(self) -> np.ndarray:
        """Each row's class with the highest score. Of equal scores, the lowest class wins."""
        return self.pred.argmax(axis=2) if self.top is None else self.top

    def part(self, some: slice) -> "Rows":
        ignored = None if self.ignored is None else self.ignored[some]
        top = None if self.top is None else self.top[:, some]
        return Rows(self.rules, self.truth[some], ignored, self.pred[:, some], self.dtype, top)

    def unless_ignored(self, cells: np.ndarray, size: int) -> np.ndarray:
        """Cells (models, rows, entries), with `size` in those of ignored rows or labels."""
        if self.ignored is None:
            return cells
        return np.where(self.ignored.reshape(len(self.ignored), -1), size, cells)


class Statistic(Protocol):
    def shapes(self, rules: Rules) -> Shapes:
        """The name of each of its tables, and one model's shape of it."""

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        """For each table, the cells (models, rows, entries) that a row adds its weight to.

        Cells are numbered in row-major order, and the table's size stands for no cell.
        """

    def for_models(self, models: slice) -> "Statistic":
        """The same for some of the models, if it has a setting for each."""
