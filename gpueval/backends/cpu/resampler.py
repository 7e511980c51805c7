"""Resamples on NumPy: draw multiplicities, then count a batch of them with sparse products."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from gpueval.backends.cpu.multiplicities import Lanes, as_matrices, multiplicities
from gpueval.backends.cpu.resampled_areas import RankedProduct
from gpueval.backends.protocol import Draws, Incidence, Rankings
from gpueval.numerics.areas import AreaSums
from gpueval.threads import thread_count

_BATCH_VALUES = 1 << 19
_LANE_BYTES = 64  # resamples go side by side until a unit's multiplicities fill a cache line
_WORKING_BYTES = 512 << 20
_LARGE_BYTES = 24 << 20  # never written to, so it takes no physical memory


@cache
def _keep_freed_memory() -> None:
    """Frees one large array, once, as any program that uses large arrays soon does.

    glibc keeps freed memory up to twice the largest block that it has seen freed. Below that, it
    would return each batch's temporaries to the system, and paging them in again can double the
    time. SciPy's products take no `out=`, so they cannot use scratch arrays.
    """
    np.empty(_LARGE_BYTES, np.uint8)


class CpuResampler:
    def __init__(
        self,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Rankings],
        kinds: Collection[str],
    ) -> None:
        _keep_freed_memory()
        self._tables = [_TableProduct(table, units) for table in tables]
        self._rankings = [RankedProduct(own, units) for own in rankings]
        self._kinds = kinds
        incidences = [*tables, *(own.incidence for own in rankings)]
        itemsize = 8 if any(own.amounts is not None for own in incidences) else 2
        table_cells = sum(product.cells for product in self._tables)
        ranked = max((product.kept_bytes(kinds) for product in self._rankings), default=0)
        bytes_each = max(1, (2 + itemsize) * units + 48 * table_cells + ranked)
        lanes, threads = max(1, _LANE_BYTES // itemsize), thread_count()
        wanted = max(lanes, _BATCH_VALUES // max(1, units, table_cells, ranked // 8))
        # Narrow batches waste most of each cache line, so short of memory, threads go first.
        fitting = _WORKING_BYTES // bytes_each
        self.batch = max(1, min(wanted, max(fitting // threads, min(lanes // 4, 2 * fitting))))
        if 2 < self.batch < lanes:
            self.batch = 1 << self.batch.bit_length() - 1
        self.threads = max(2, fitting // self.batch)

    def run(self, draws: Draws | np.ndarray) -> tuple[list[np.ndarray], list[AreaSums]]:
        lanes = Lanes(*multiplicities(draws)) if isinstance(draws, Draws) else Lanes(draws)
        tables = [product.counts(lanes) for product in self._tables]
        return tables, [product.sums(lanes, self._kinds) for product in self._rankings]


class _TableProduct:
    def __init__(self, incidence: Incidence, units: int) -> None:
        sizes = np.diff(incidence.starts)
        self.cells, self._matrices = len(sizes), as_matrices(incidence, units)
        self._longest = int(sizes.max(initial=0)) if incidence.amounts is None else None

    def counts(self, lanes: Lanes) -> np.ndarray:
        """(limbs, resamples, cells)."""
        limbs = np.zeros((len(self._matrices), lanes.resamples, self.cells), np.int64)
        for limb, matrix in zip(limbs, self._matrices, strict=True):
            if matrix is not None:
                limb[:] = (matrix @ lanes.for_sums_of(self._longest)).T
        return limbs
