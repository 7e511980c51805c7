"""A batch of resamples side by side, so that one sparse product counts them all."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpueval.backends.batches import Draws
from gpueval.backends.cpu.scratch import Room, converted
from gpueval.backends.encoded import Incidence
from gpueval.numerics.limbs import used_limbs

_PIECE_VALUES = 1 << 17  # what is drawn or turned at a time, to stay in cache
_USUAL_MOST = 8  # draws of one unit
_FEW_UNITS = 1 << 13  # whose multiplicities stay in cache, however wide


def drawing_bytes(resamples: int, units: int) -> int:
    """The room that `multiplicities` takes."""
    return (resamples + 5 * _drawn_at_once(resamples, units)) * units


def _drawn_at_once(resamples: int, units: int) -> int:
    return min(resamples, max(1, 4 * _PIECE_VALUES // max(1, units)))


def multiplicities(draws: Draws, room: Room) -> np.ndarray:
    """How often each resample draws each unit, (resamples, units)."""
    from scipy.sparse import csr_array

    starts, landed = draws.block_starts, draws.landed
    resamples, units = len(landed), int(starts[-1])
    stride = -(-units // 16)  # Philox blocks, of sixteen 16-bit words
    stream = np.random.Philox(key=draws.key, counter=draws.first * stride)
    step = _drawn_at_once(resamples, units)
    firsts = np.tile(starts[:-1].astype(np.int32), step)
    masks = np.tile((np.diff(starts) - 1).astype(np.uint16), step)
    picks, ones = room.take((step * units,), np.int32), room.take((step * units,), np.uint8)
    ones[:] = 1
    drawn = room.take((resamples, units), np.uint8)
    for start in range(0, resamples, step):
        counts = landed[start : start + step]
        rows, size = len(counts), len(counts) * units
        words: np.ndarray = stream.random_raw(4 * stride * rows).view(np.uint16).reshape(rows, -1)
        words = words[:, :units].reshape(-1)
        words &= masks[: counts.size].repeat(counts.ravel())
        np.add(words, firsts[: counts.size].repeat(counts.ravel()), out=picks[:size])
        bounds = np.arange(0, size + 1, units, dtype=np.int32)
        # SciPy adds up repeated entries in half of `bincount`'s time, and needs no wide table.
        entries = csr_array((ones[:size], picks[:size], bounds), (rows, units))
        entries.toarray(out=drawn[start : start + rows])
    return drawn


class Lanes:
    """Multiplicities as (units, resamples). The narrower they are, the more SciPy takes at once."""

    def __init__(self, drawn: np.ndarray, room: Room) -> None:
        self.resamples, self.most = len(drawn), max(1, int(drawn.max(initial=0)))
        self.drawn, self._room = drawn, room
        self._turned: dict[type, np.ndarray] = {}

    def sum_dtype(self, amount: float) -> type:
        """The quickest dtype whose sums are exact, where one draw of each unit gives `amount`."""
        return _exact_dtype(self.most * max(1, amount))

    def turned(self, dtype: type) -> np.ndarray:
        if dtype not in self._turned:
            lanes = self._room.take(self.drawn.shape[::-1], dtype)
            step = max(64, _PIECE_VALUES // self.resamples)
            for start in range(0, len(lanes), step):
                lanes[start : start + step] = self.drawn[:, start : start + step].T.copy()
            self._turned[dtype] = lanes
        return self._turned[dtype]


def _exact_dtype(largest: float) -> type:
    if largest < 1 << 31:
        return np.int16 if largest < 1 << 15 else np.int32
    return np.float64 if largest < 1 << 52 else np.int64  # few CPUs multiply int64 side by side


class Product:
    """Some cells of an incidence as a SciPy matrix for each limb, or None for one that is all 0."""

    def __init__(self, matrices: list[Any], sums: np.ndarray, units: Any = None) -> None:
        self._matrices, self.limbs = matrices, len(matrices)
        self._units = units  # those that the matrices' columns stand for, if not all in turn
        self.sums = sums  # for each cell, at least what one draw of every unit adds to any limb
        self._largest = float(sums.max(initial=0))
        self._typed: dict[type, list[Any]] = {}

    @classmethod
    def of(cls, incidence: Incidence, units: int, spare_cells: int = 0) -> "Product":
        """Spare cells are empty."""
        from scipy.sparse import csr_array

        entries, amounts = len(incidence.units), incidence.amounts
        starts = np.append(incidence.starts, [entries] * spare_cells)
        starts = starts.astype(np.int32 if entries < 1 << 31 else np.int64)
        shape, most = (len(starts) - 1, units), 1 if amounts is None else amounts.max(initial=1)
        matrices = [
            csr_array((limb, incidence.units, starts), shape)
            if amounts is None or limb.any()
            else None
            for limb in ([np.ones(entries, np.int16)] if amounts is None else amounts)
        ]
        return cls(matrices, np.diff(starts) * float(most))

    def used(self, low: int | None) -> tuple["Product", int | None]:
        """Less the limbs that `used_limbs` drops, and their `low`."""
        kept, low = used_limbs([matrix is not None for matrix in self._matrices], low)
        return Product(self._matrices[kept], self.sums), low

    def take(self, cells: np.ndarray) -> "Product":
        matrices = [None if matrix is None else matrix[cells] for matrix in self._matrices]
        sums, some = self.sums.take(cells), next((m for m in matrices if m is not None), None)
        if some is None or self.limbs == 1 or some.shape[1] <= _FEW_UNITS:
            return Product(matrices, sums)
        # Several limbs need wide multiplicities. So those of these cells are gathered while they
        # are narrow, and each limb reads them in order.
        entries = np.arange(some.nnz, dtype=some.indptr.dtype), some.indptr
        shape = (len(cells), some.nnz)
        dtype = _exact_dtype(self._largest * _USUAL_MOST)  # so that `counts` needs no copy
        matrices = [
            None if m is None else type(m)((m.data.astype(dtype), *entries), shape)
            for m in matrices
        ]
        return Product(matrices, sums, some.indices)

    def by_units(self) -> list["Product"]:
        """Parts that add up to this one, each of so few units that they stay in cache when wide."""
        some = next((m for m in self._matrices if m is not None), None)
        step, dtype = max(_FEW_UNITS, 4 * len(self.sums)), _exact_dtype(self._largest * _USUAL_MOST)
        if some is None or some.shape[1] <= 2 * step or some.dtype == np.int16:
            return [self]
        spans = [slice(start, start + step) for start in range(0, some.shape[1], step)]
        parts: list[list[Any]] = [[] for _ in spans]
        for matrix in self._matrices:
            columns = None if matrix is None else matrix.tocsc()
            for part, span in zip(parts, spans, strict=True):
                part.append(None if columns is None else _as_dtype(columns[:, span], dtype))
        return [Product(part, self.sums, span) for part, span in zip(parts, spans, strict=True)]

    def counts(self, lanes: Lanes) -> Iterator[np.ndarray]:
        """Each limb's (cells, resamples), in the dtype that is the quickest."""
        dtype = lanes.sum_dtype(self._largest)
        if dtype not in self._typed:
            self._typed[dtype] = [m if m is None else _as_dtype(m, dtype) for m in self._matrices]
        if self._units is None:
            drawn = lanes.turned(dtype)
        else:
            narrow, some = lanes.turned(lanes.drawn.dtype.type), self._units
            narrow = narrow[some] if isinstance(some, slice) else narrow.take(some, axis=0)
            drawn = converted("wide", narrow, dtype)
        for matrix in self._typed[dtype]:
            shape = (len(self.sums), lanes.resamples)
            yield np.zeros(shape, dtype) if matrix is None else matrix @ drawn


def _as_dtype(matrix: Any, dtype: type) -> Any:
    """SciPy's `astype` would also sort the entries and add up repeated ones."""
    if matrix.dtype == dtype:
        return matrix
    return type(matrix)((matrix.data.astype(dtype), matrix.indices, matrix.indptr), matrix.shape)
