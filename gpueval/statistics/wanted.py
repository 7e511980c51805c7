"""The statistics that one pass over the rows must fill."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any, TypeVar

import numpy as np

from gpueval.inputs.stack import Rules
from gpueval.statistics.base import Rows, Shapes, Statistic
from gpueval.statistics.decisions import Decisions
from gpueval.statistics.grid import GridBins
from gpueval.statistics.probabilities import Probabilities
from gpueval.statistics.top_k import TopK

Kind = TypeVar("Kind")


@dataclass(frozen=True, eq=False)
class Wanted:
    """Several statistics as one. Its properties are for the backends' fused ways to fill them."""

    statistics: tuple[Statistic, ...]

    @classmethod
    def of(
        cls,
        decisions: bool = True,
        matrix: bool = True,
        threshold: np.ndarray | None = None,
        top_k: tuple[int, ...] = (),
        grid: np.ndarray | None = None,
        even_grid: bool = False,
        others: tuple[Statistic, ...] = (),
    ) -> "Wanted":
        """Top-k and probabilities need the decisions too, which say how many rows there are."""
        statistics: list[Statistic] = [Decisions(matrix, threshold)] if decisions else []
        statistics += [TopK(top_k)] if top_k else []
        statistics += [] if grid is None else [GridBins(grid, even_grid)]
        return cls((*statistics, *others))

    def shapes(self, rules: Rules) -> Shapes:
        shapes: Shapes = {}
        for statistic in self.statistics:
            shapes |= statistic.shapes(rules)
        return shapes

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        return {name: cells for s in self.statistics for name, cells in s.cells(rows).items()}

    def for_models(self, models: slice) -> "Wanted":
        """Itself, unless some statistic has a setting for each model."""
        statistics = tuple(statistic.for_models(models) for statistic in self.statistics)
        return self if statistics == self.statistics else Wanted(statistics)

    def only(self, *kinds: type) -> "Wanted":
        return Wanted(tuple(s for s in self.statistics if isinstance(s, kinds)))

    def without(self, *kinds: type) -> "Wanted":
        return Wanted(tuple(s for s in self.statistics if not isinstance(s, kinds)))

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((s for s in self.statistics if isinstance(s, kind)), None)

    @cached_property
    def prepared(self) -> dict[Any, Any]:
        """Where a backend keeps the thresholds in forms of its own, for the next call."""
        return {}

    @cached_property
    def fused(self) -> bool:
        """Whether both backends have a way of their own to fill every table."""
        kinds = Decisions | TopK | GridBins | Probabilities
        return all(isinstance(statistic, kinds) for statistic in self.statistics)

    @cached_property
    def decider(self) -> Decisions | None:
        return self.find(Decisions)

    @cached_property
    def decisions(self) -> bool:
        return self.decider is not None

    @cached_property
    def probabilities(self) -> Probabilities | None:
        """All of that kind as one, which reads each score once."""
        parts = [s for s in self.statistics if isinstance(s, Probabilities)]
        return reduce(or_, parts) if parts else None

    @cached_property
    def matrix(self) -> bool:
        return getattr(self.decider, "matrix", True)

    @cached_property
    def threshold(self) -> np.ndarray | None:
        return getattr(self.decider, "threshold", None)

    @cached_property
    def top_k(self) -> tuple[int, ...]:
        return getattr(self.find(TopK), "ks", ())

    @cached_property
    def grid(self) -> np.ndarray | None:
        return getattr(self.find(GridBins), "thresholds", None)

    @cached_property
    def even_grid(self) -> bool:
        return getattr(self.find(GridBins), "even", False)
