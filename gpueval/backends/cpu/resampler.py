"""Resamples on NumPy: draw multiplicities, then count a batch of them with sparse products."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gpueval.backends.batches import Batch, Draws, LeftOut, Picks
from gpueval.backends.cpu.multiplicities import Lanes, Product, drawing_bytes, multiplicities
from gpueval.backends.cpu.resampled_areas import RankedProduct, Rankings
from gpueval.backends.cpu.resampled_curves import CurveProduct
from gpueval.backends.cpu.scratch import Room, keep_freed_memory
from gpueval.backends.encoded import Incidence
from gpueval.threads import thread_count

_BATCH_VALUES = 1 << 19
_LANE_BYTES = 64  # resamples go side by side until a unit's multiplicities fill a cache line
_FEWEST_LANES = 16  # to repay what SciPy spends on each entry
_WORKING_BYTES = 512 << 20
_DENSE_VALUES = 64
_PADDING = 1 << 12  # for the gaps that align a batch's arrays


class CpuResampler:
    def __init__(
        self,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Rankings],
        kinds: Collection[str],
    ) -> None:
        keep_freed_memory()
        self._tables = [_product(table, units) for table in tables]
        self._rankings = [
            (CurveProduct if ranking.tracing else RankedProduct)(ranking, units)
            for ranking in rankings
        ]
        self._kinds = kinds
        incidences = [*tables, *(ranking.incidence for ranking in rankings)]
        itemsize = 8 if any(incidence.amounts is not None for incidence in incidences) else 2
        table_cells = sum(product.cells for product in self._tables)
        ranked = max((product.kept_bytes(kinds) for product in self._rankings), default=0)
        bytes_each = max(1, (2 + itemsize) * units + 48 * table_cells + ranked)
        tables_bytes = 8 * sum(product.limbs * product.cells for product in self._tables)
        self._units, self._ranked_bytes = units, ranked
        self._held_bytes = itemsize * units + tables_bytes + ranked  # for each resample
        lanes, threads = max(_FEWEST_LANES, _LANE_BYTES // itemsize), thread_count()
        wanted = max(lanes, _BATCH_VALUES // max(1, units, table_cells, ranked // 8))
        # Narrow batches waste most of each cache line, so short of memory, threads go first.
        fitting = _WORKING_BYTES // bytes_each
        self.batch = max(1, min(wanted, max(fitting // threads, min(lanes // 4, 2 * fitting))))
        if 2 < self.batch < lanes:
            self.batch = 1 << self.batch.bit_length() - 1
        self.threads = max(2, fitting // self.batch)

    def run(self, draws: Batch) -> tuple[list[np.ndarray], list[Any]]:
        count = len(draws)
        draws = draws.multiplicities() if isinstance(draws, Picks | LeftOut) else draws
        drawing = drawing_bytes(count, self._units) if isinstance(draws, Draws) else 0
        room = Room(np.empty(drawing + count * self._held_bytes + _PADDING, np.uint8))
        kept = room.take((count * self._ranked_bytes,), np.uint8)  # by each ranking in turn
        lanes = Lanes(multiplicities(draws, room) if isinstance(draws, Draws) else draws, room)
        tables = [product.counts(lanes, room) for product in self._tables]
        return tables, [product.sums(lanes, self._kinds, Room(kept)) for product in self._rankings]


def _product(incidence: Incidence, units: int) -> "_DenseProduct | _SparseProduct":
    few = units * (len(incidence.starts) - 1) <= _DENSE_VALUES
    return (_DenseProduct if few else _SparseProduct)(incidence, units)


class _DenseProduct:
    """For a few kinds of row, where making SciPy's matrix would take longer than the product."""

    def __init__(self, incidence: Incidence, units: int) -> None:
        sizes, amounts = np.diff(incidence.starts), incidence.amounts
        self.limbs, self.cells = 1 if amounts is None else len(amounts), len(sizes)
        self._matrices = np.zeros((self.limbs, units, self.cells), np.int64)
        places: Any = (slice(None), incidence.units, np.arange(self.cells).repeat(sizes))
        np.add.at(self._matrices, places, 1 if amounts is None else amounts)

    def counts(self, lanes: Lanes, room: Room) -> np.ndarray:
        return lanes.drawn @ self._matrices


class _SparseProduct:
    def __init__(self, incidence: Incidence, units: int) -> None:
        self._parts = Product.of(incidence, units).by_units()
        self.cells, self.limbs = len(self._parts[0].sums), self._parts[0].limbs

    def counts(self, lanes: Lanes, room: Room) -> np.ndarray:
        """(limbs, resamples, cells)."""
        limbs = room.take((self.limbs, lanes.resamples, self.cells), np.int64)
        for number, part in enumerate(self._parts):
            for limb, counts in zip(limbs, part.counts(lanes), strict=True):
                limb[:] = counts.T if number == 0 else limb + counts.T.astype(np.int64)
        return limbs
