"""A counter's tables on the device for one kind of weights, and how they become `Counts`."""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Launch, Memory
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.protocol import Wanted
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules
from gpueval.numerics.counts import Counts, Table
from gpueval.numerics.limbs import FLOAT_LIMBS, LOWEST_TOP

_MOST_CELLS = (1 << 31) - 1
ROW_CELLS = 2  # before a multi-label confusion's columns


def lowest_positions(tops: np.ndarray) -> np.ndarray:
    """The position of limb 0 from what `heaviest_weight` found."""
    return tops.astype(np.int64) + (LOWEST_TOP - FLOAT_LIMBS + 1)


class Tables:
    """The cells lie as pairs.cuh and bins.cuh describe them. All zeros is the empty state."""

    def __init__(
        self, device: Device, memory: Memory, wanted: Wanted, rules: Rules, models: int, limbs: int
    ) -> None:
        self._shapes = shapes = wanted.shapes(rules)
        self.limbs, self._hits = limbs, len(wanted.top_k)
        self.margins, self.first_cell = -1, ROW_CELLS if rules.task == MULTILABEL else self._hits
        matrix_cells = int(np.prod(shapes.get("matrix", 0)))
        too_large = not 0 < limbs * matrix_cells <= tuning.MATRIX_WORDS
        if rules.task == MULTICLASS and too_large:
            self.margins, self.first_cell = self._hits, self._hits + 3 * rules.classes
        cells = self.first_cell + matrix_cells
        self.hot_cells = cells if self.margins < 0 else self.first_cell
        if not matrix_cells:
            self.first_cell = -1

        self._arrays: list[Any] = []

        def zeros(*shape: int, dtype: Any = np.int64) -> Any:
            if shape[-1] > _MOST_CELLS:
                raise ValueError(
                    f"A table of {shape[-1]:,} cells for each model is too large for the GPU. "
                    "Use fewer classes or thresholds, or matrix=False."
                )
            self._arrays.append(device.zeros(*shape, dtype=dtype))
            return self._arrays[-1]

        self.decisions = zeros(limbs, models, cells) if wanted.decisions else None
        self.grid = None
        if "grid" in shapes:
            self.grid = zeros(limbs, models, int(np.prod(shapes["grid"])))
        self.tops = zeros(models, dtype=np.int32) if limbs == FLOAT_LIMBS else None
        self.realignments: list[Launch] = []
        for table in (self.decisions, self.grid):
            if table is not None and self.tops is not None and models:
                cells = table.shape[2]
                slabs = max(1, min(-(-cells // tuning.THREADS), device.resident_blocks // models))
                job = struct("Realignment", table=address(table), tops=address(self.tops))
                job.models, job.cells = models, cells
                job.settled = address(zeros(slabs * models, dtype=np.int32))
                launch = device.prepare("extremes.cu", "realign_limbs", slabs * models, job)
                self.realignments.append(launch)
        for array in self._arrays:  # only now, so that a failure above leaves nothing behind
            memory.keep(array)

    def clear(self) -> None:
        for array in self._arrays:
            array.fill(0)

    def counts(self, final: bool) -> Counts:
        """`final` promises that the tables do not change any more."""
        tables = {} if self.decisions is None else self._decisions(final)
        if self.grid is not None:
            tables["grid"] = self._shaped(self.grid.get(), "grid")
        return Counts(tables, None if self.tops is None else lowest_positions(self.tops.get()))

    def _shaped(self, cells: np.ndarray, name: str) -> np.ndarray:
        return cells.reshape(*cells.shape[:2], *self._shapes[name])

    def _decisions(self, final: bool) -> dict[str, Table]:
        assert self.decisions is not None
        head = self.decisions[:, :, : self.hot_cells].get()
        tables: dict[str, Table] = {}
        if self.margins < 0:
            tables["matrix"] = self._shaped(head[:, :, self.first_cell :], "matrix")
        else:
            classes = (self.hot_cells - self.margins) // 3
            margins = head[:, :, self.margins :].reshape(*head.shape[:2], 3, classes)
            tables["margins"] = margins
            if "matrix" in self._shapes:
                tables["matrix"] = self._large_matrix(margins[:, :, 0], final)
        if "rows" in self._shapes:
            tables["rows"] = head[:, :, :ROW_CELLS]
        if self._hits:
            tables["hits"] = np.cumsum(head[:, :, : self._hits], axis=2)
        return tables

    def _large_matrix(self, diagonal: np.ndarray, final: bool) -> Table:
        """The matrix, which stays on the device until it is asked for if there is room."""
        assert self.decisions is not None
        table, first, shape = self.decisions, self.first_cell, self._shapes["matrix"]

        def fetch() -> np.ndarray:
            cells = table.get()[:, :, first:]
            cells[:, :, :: shape[0] + 1] = diagonal
            return cells.reshape(*cells.shape[:2], *shape)

        if not final:
            try:
                table = table.copy()
            except MemoryError:
                return fetch()
        return fetch
