"""The part of a backend's duties that lists rows one by one, so that they can be resampled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from gpueval.inputs.stack import Stack
from gpueval.statistics.wanted import Wanted


class Truth(NamedTuple):
    """Some samples' checked truth. Ignored samples have class 0 and weight 0."""

    codes: np.ndarray  # (n,), or (n, labels) for multi-label
    skipped: np.ndarray | None  # the same shape; None if nothing is ignored
    weights: np.ndarray | None  # (n,)


class Outcomes(NamedTuple):
    """Of some models that share a truth. A cell equal to its table's size stands for none."""

    cells: dict[str, np.ndarray]  # by table: (models, samples, cells that a sample can fall in)
    shapes: dict[str, tuple[int, ...]]
    weights: np.ndarray | None
    low: int | None
    # For tables of amounts, the digits (models, samples, entries, PLACES) that go in each cell and
    # in the ones after it.
    amounts: Mapping[str, np.ndarray] = {}

    def take(self, samples: np.ndarray) -> "Outcomes":
        cells, amounts = (
            {name: table.take(samples, axis=1) for name, table in tables.items()}
            for tables in (self.cells, self.amounts)
        )
        weights = None if self.weights is None else self.weights.take(samples)
        return self._replace(cells=cells, weights=weights, amounts=amounts)


@dataclass(frozen=True)
class Incidence:
    """A sparse matrix (CSR) of how much one draw of each unit adds to each cell."""

    starts: np.ndarray  # (cells + 1,): where each cell's entries start
    units: np.ndarray  # (entries,) int32; a unit may stand in a cell more than once
    amounts: np.ndarray | None  # (limbs, entries) int64, or None for one limb of ones
    low: int | None  # the position of limb 0 under float weights


class Encoder(Protocol):
    def truth(self, stack: Stack) -> Truth:
        """Of every sample in row-major order, for a stack with one truth."""

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        """The cells of a checked stack's samples, with one entry for each truth.

        With slices, each table has a first axis of them. Float weights are then scaled by a power
        of two for each slice, so that one `low` serves all.
        """
