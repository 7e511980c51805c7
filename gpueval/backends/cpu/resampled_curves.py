"""The points of some curves in each of a batch of resamples.

As in `resampled_areas`, the points are cut into blocks, so that running sums within all blocks are
a few long additions. A count is put together from those only at the points that a reading visits.
"""

from collections.abc import Collection

import numpy as np

from gpueval.backends.cpu.multiplicities import Lanes, Product
from gpueval.backends.cpu.resampled_areas import Rankings
from gpueval.backends.cpu.scratch import Room
from gpueval.formulas.counts import Cells
from gpueval.formulas.points import CurvePoints
from gpueval.formulas.readings import Read, read_curves, width
from gpueval.numerics.limbs import from_limbs

_BLOCK_BITS = 5
_BLOCK = 1 << _BLOCK_BITS
_SLAB_BLOCKS = 256  # their cells stay in cache from the product to the sums


class CurveProduct:
    def __init__(self, rankings: Rankings, units: int) -> None:
        incidence, tracing = rankings.incidence, rankings.tracing
        assert tracing is not None
        self.lengths, self.tracing, points = rankings.lengths, tracing, int(rankings.lengths.sum())
        product, dropped = Product.of(incidence, units, spare_cells=1).used(incidence.low and 0)
        self.lows = None if tracing.lows is None else tracing.lows + (dropped or 0)
        self.blocks = points // _BLOCK + 1
        # Sums are shifted by one, so that place p + 1 holds all that point p calls negative: the
        # positives of the steps before its own, and the negatives below its own.
        place = np.arange(self.blocks) * _BLOCK + np.arange(_BLOCK)[:, None] - 1
        steps = np.stack([place - 1, place])
        cells = steps + np.array([0, points])[:, None, None]
        rows = np.where((steps >= 0) & (steps < points), cells, 2 * points)
        self._limbs, self._weighted = product.limbs, incidence.amounts is not None
        spans = [slice(at, at + _SLAB_BLOCKS) for at in range(0, self.blocks, _SLAB_BLOCKS)]
        self._slabs = [(span, product.take(rows[:, :, span].reshape(-1))) for span in spans]
        self._fullest_block = product.sums[rows].sum(axis=1).max()

    def kept_bytes(self, kinds: Collection[str]) -> int:
        """About how much `sums` holds at once, for each resample."""
        sums = 2 * self.blocks * (_BLOCK * (8 if self._weighted else 4) + 8)
        values = len(self.lengths) * sum(map(width, self.tracing.readings))
        return self._limbs * (sums + 64 * values) + 96 * values

    def sums(self, lanes: Lanes, kinds: Collection[str], room: Room) -> Read:
        """Of shape (resamples, curves)."""
        shape = (self._limbs, 2, _BLOCK, self.blocks, lanes.resamples)
        dtype = lanes.sum_dtype(self._fullest_block)
        within = room.take(shape, np.int64 if dtype is np.float64 else dtype)
        for span, product in self._slabs:
            for limb, counts in zip(within[:, :, :, span], product.counts(lanes), strict=True):
                limb[...] = counts.reshape(limb.shape)
                for place in range(1, _BLOCK):
                    limb[:, place] += limb[:, place - 1]
        earlier = room.take((self._limbs, 2, *shape[3:]), np.int64)
        earlier[:, :, 0], earlier[:, :, 1:] = 0, within[:, :, -1, :-1]
        np.cumsum(earlier, axis=2, out=earlier)
        return read_curves(_ResampledPoints(self, within, earlier), self.tracing.readings)


class _ResampledPoints(CurvePoints):
    """`within` is (limbs, side, place in block, block, resample), and `earlier` holds the sums of
    the blocks before each one: (limbs, side, block, resample).
    """

    def __init__(self, product: CurveProduct, within: np.ndarray, earlier: np.ndarray) -> None:
        super().__init__(product.lengths, product.tracing.barred, product.tracing.steady)
        self._blocks, self._lows = product.blocks, product.lows
        self._within, self._earlier = within, earlier
        # The sums run over all the curves, so each curve takes off those at its start.
        self._origins = self._sums_along(self.starts)
        self._totals = self._sums_along(self.starts + self.lengths) - self._origins
        sides = (from_limbs(self._totals[:, side], self._lows) for side in (0, 1))
        self.positives, self.negatives = sides

    def _rows(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = places >> _BLOCK_BITS
        return (places & (_BLOCK - 1)) * self._blocks + blocks, blocks

    def _sums_along(self, places: np.ndarray) -> np.ndarray:
        rows, blocks = self._rows(places)
        sums = self._earlier.take(blocks, axis=2)
        sums += self._within.reshape(*sums.shape[:2], -1, sums.shape[-1]).take(rows, axis=2)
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
        flat = (len(self._within), 2, -1)
        sums = self._earlier.reshape(flat).take(blocks, axis=2)
        sums += self._within.reshape(flat).take(rows, axis=2)
        sums -= self._origins[:, :, :, None]
        return _cells(sums, self._totals[:, :, :, None], self._lows)


def _cells(below: np.ndarray, totals: np.ndarray, lows: np.ndarray | None) -> Cells:
    """From (limbs, side, ...) of what is below a threshold, and of everything."""
    sides = (limbs[:, side] for limbs in (totals - below, below) for side in (0, 1))
    return Cells(*(from_limbs(limbs, lows) for limbs in sides))
