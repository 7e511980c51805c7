"""The points of some curves in each of a batch of resamples.

As in `resampled_areas`, the points are cut into blocks, so that running sums within all blocks are
a few long additions. A count is put together from those only at the points that a reading visits.
"""

from collections.abc import Collection

import numpy as np

from gpueval.backends.cpu.multiplicities import Lanes, as_matrices
from gpueval.backends.cpu.scratch import Room
from gpueval.backends.protocol import Rankings
from gpueval.formulas.counts import Cells
from gpueval.formulas.points import Points
from gpueval.formulas.readings import Read, read_curves, width
from gpueval.numerics.limbs import from_limbs, used_limbs

_BLOCK_BITS = 5
_BLOCK = 1 << _BLOCK_BITS


class CurveProduct:
    def __init__(self, rankings: Rankings, units: int) -> None:
        incidence, tracing = rankings.incidence, rankings.tracing
        assert tracing is not None
        self.lengths, self.tracing, points = rankings.lengths, tracing, int(rankings.lengths.sum())
        matrices = as_matrices(incidence, units, spare_cells=1)
        kept, dropped = used_limbs([m is not None for m in matrices], incidence.low and 0)
        self.lows = None if tracing.lows is None else tracing.lows + (dropped or 0)
        self.blocks = points // _BLOCK + 1
        # Sums are shifted by one, so that place p + 1 holds all that point p calls negative: the
        # positives of the steps before its own, and the negatives below its own.
        place = np.arange(self.blocks) * _BLOCK + np.arange(_BLOCK)[:, None] - 1
        steps = np.stack([place - 1, place])
        cells = steps + np.array([0, points])[:, None, None]
        rows = np.where((steps >= 0) & (steps < points), cells, 2 * points)
        self.matrices = [None if m is None else m[rows.reshape(-1)] for m in matrices[kept]]
        entries = np.diff(incidence.starts, append=len(incidence.units))[rows]
        self.fullest = int(entries.sum(axis=1).max()) if incidence.amounts is None else None

    def kept_bytes(self, kinds: Collection[str]) -> int:
        """About how much `sums` holds at once, for each resample."""
        cells = 2 * _BLOCK * self.blocks * (3 if self.fullest is not None else 8)
        values = len(self.lengths) * sum(map(width, self.tracing.readings))
        return len(self.matrices) * (cells + 64 * values) + 96 * values

    def sums(self, lanes: Lanes, kinds: Collection[str], room: Room) -> Read:
        """Of shape (resamples, curves)."""
        return read_curves(_ResampledPoints(self, lanes), self.tracing.readings)


class _ResampledPoints(Points):
    def __init__(self, product: CurveProduct, lanes: Lanes) -> None:
        super().__init__(product.lengths, product.tracing.barred, product.tracing.steady)
        self._blocks, self._lows = product.blocks, product.lows
        shape, turned = (
            (2, _BLOCK, self._blocks, lanes.resamples),
            lanes.for_sums_of(product.fullest),
        )
        self._within = []  # for each limb: (side, place in block, block, resample)
        for matrix in product.matrices:
            cells = (
                np.zeros(shape, np.int64) if matrix is None else (matrix @ turned).reshape(shape)
            )
            for place in range(1, _BLOCK):
                cells[:, place] += cells[:, place - 1]
            self._within.append(cells)
        totals = np.array([cells[:, -1] for cells in self._within], np.int64)
        self._earlier = totals.cumsum(axis=2) - totals  # (limbs, side, block, resample)
        # The sums run over all the curves, so each curve takes off those at its start.
        self._origins = self._sums_along(self.starts)
        self._totals = self._sums_along(self.starts + self.lengths) - self._origins
        self.positives, self.negatives = (
            from_limbs(self._totals[:, i], self._lows) for i in (0, 1)
        )

    def _rows(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = places >> _BLOCK_BITS
        return (places & (_BLOCK - 1)) * self._blocks + blocks, blocks

    def _sums_along(self, places: np.ndarray) -> np.ndarray:
        rows, blocks = self._rows(places)
        sums = self._earlier.take(blocks, axis=2)
        for limb, cells in zip(sums, self._within, strict=True):
            limb += cells.reshape(2, -1, cells.shape[-1]).take(rows, axis=1)
        return sums

    def along(self, places: np.ndarray) -> Cells:
        curves = self.starts.searchsorted(places, "right") - 1
        curves = curves[:1] if curves[0] == curves[-1] else curves
        sums = self._sums_along(places + 1)
        sums -= self._origins.take(curves, axis=2)
        lows = None if self._lows is None else self._lows.take(curves)
        return _cells(sums, self._totals.take(curves, axis=2), lows)

    def at(self, places: np.ndarray) -> Cells:
        lanes = np.arange(self.resamples)
        rows, blocks = (each * len(lanes) + lanes for each in self._rows(places + 1))
        sums = self._earlier.reshape(len(self._within), 2, -1).take(blocks, axis=2)
        for limb, cells in zip(sums, self._within, strict=True):
            limb += cells.reshape(2, -1).take(rows, axis=1)
        sums -= self._origins[:, :, :, None]
        return _cells(sums, self._totals[:, :, :, None], self._lows)


def _cells(below: np.ndarray, totals: np.ndarray, lows: np.ndarray | None) -> Cells:
    """From (limbs, side, ...) of what is below a threshold, and of everything."""
    sides = (limbs[:, side] for limbs in (totals - below, below) for side in (0, 1))
    return Cells(*(from_limbs(limbs, lows) for limbs in sides))
