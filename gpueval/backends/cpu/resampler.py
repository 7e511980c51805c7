"""Resamples on NumPy: draw multiplicities, then count a batch of them with one sparse product."""

from collections.abc import Collection, Sequence

import numpy as np

from gpueval.backends.cpu.threads import thread_count
from gpueval.backends.protocol import Draws, Incidence, Rankings
from gpueval.numerics.areas import (
    PR,
    AreaSums,
    Steps,
    roc_sums_from_pairs,
    segment_adder,
    sum_steps,
    whole_pairs_fit,
)
from gpueval.numerics.limbs import from_limbs

_BATCH_VALUES = 1 << 19
_LANES = 32  # resamples side by side: a unit's multiplicities then fill one cache line
_WORKING_BYTES = 400 << 20
_STEP_VALUES = 1 << 15


class CpuResampler:
    parallel = True

    def __init__(
        self,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Rankings],
        kinds: Collection[str],
    ) -> None:
        self._tables = [_Product(table, units) for table in tables]
        self._rankings = [(_Product(r.incidence, units), r.lengths) for r in rankings]
        self._kinds = kinds
        table_cells = sum(product.cells for product in self._tables)
        ranked_cells = max((product.cells for product, _ in self._rankings), default=0)
        bytes_each = 6 * units + 48 * table_cells + 12 * ranked_cells
        fitting = _WORKING_BYTES // (thread_count() * max(1, bytes_each))
        wanted = max(_LANES, _BATCH_VALUES // max(1, units, table_cells, ranked_cells))
        self.batch = max(1, min(fitting, wanted))

    def run(self, draws: Draws | np.ndarray) -> tuple[list[np.ndarray], list[AreaSums]]:
        drawn = multiplicities(draws) if isinstance(draws, Draws) else draws
        most = int(drawn.max(initial=0))
        lanes = _turned(drawn, _dtype_for(most))
        tables = [
            np.ascontiguousarray(product.apply(lanes, most).swapaxes(1, 2), dtype=np.int64)
            for product in self._tables
        ]
        sums = [
            _area_sums(product.apply(lanes, most, summable=True), lengths, product.low, self._kinds)
            for product, lengths in self._rankings
        ]
        return tables, sums


def multiplicities(draws: Draws) -> np.ndarray:
    """How often each resample draws each unit: (resamples, units)."""
    starts, landed = draws.block_starts, draws.landed
    resamples, units = len(landed), int(starts[-1])
    stride = -(-units // 16)  # Philox blocks, of sixteen 16-bit words
    stream = np.random.Philox(key=draws.key, counter=draws.first * stride)
    sizes = np.diff(starts)
    if units < 2048 * len(sizes):
        words = stream.random_raw(4 * stride * resamples).view(np.uint16).reshape(resamples, -1)
        masks = np.repeat(np.tile((sizes - 1).astype(np.uint16), resamples), landed.reshape(-1))
        firsts = starts[:-1] + np.arange(0, resamples * units, units)[:, None]
        picked = np.repeat(firsts.reshape(-1), landed.reshape(-1))
        picked += words[:, :units].reshape(-1) & masks
        return np.bincount(picked, minlength=resamples * units).reshape(resamples, units)
    # A unit is drawn about once; 2^16 times or more has a probability below 10^-280000.
    drawn = np.empty((resamples, units), np.uint16)
    for row, counts in zip(drawn, landed.tolist(), strict=True):
        words, used = stream.random_raw(4 * stride).view(np.uint16), 0
        for start, size, count in zip(starts.tolist(), sizes.tolist(), counts, strict=False):
            picked = words[used : used + count]
            row[start : start + size] = np.bincount(picked & (size - 1), minlength=size)
            used += count
    return drawn


def _dtype_for(largest: int) -> type:
    return np.int16 if largest < 1 << 15 else np.int32 if largest < 1 << 31 else np.int64


def _turned(drawn: np.ndarray, dtype: type) -> np.ndarray:
    """The transpose, copied in pieces that stay in cache."""
    lanes: np.ndarray = np.empty(drawn.shape[::-1], dtype)
    step = max(64, _STEP_VALUES // len(drawn))
    for start in range(0, len(lanes), step):
        lanes[start : start + step] = drawn[:, start : start + step].T
    return lanes


class _Product:
    """An incidence as SciPy matrices, one for each limb that is in use."""

    def __init__(self, incidence: Incidence, units: int) -> None:
        from scipy.sparse import csr_array

        starts, amounts = incidence.starts, incidence.amounts
        self.low, self.cells = incidence.low, len(starts) - 1
        self._entries, self._longest = len(incidence.units), int(np.diff(starts).max(initial=0))
        if self._entries < 1 << 31:
            starts = starts.astype(np.int32, copy=False)
        self._matrices = [
            csr_array((limb, incidence.units, starts), (self.cells, units)) if limb.any() else None
            for limb in (np.ones((1, self._entries), np.int16) if amounts is None else amounts)
        ]

    def apply(self, lanes: np.ndarray, most: int, summable: bool = False) -> np.ndarray:
        """The limbs (limbs, cells, resamples), in a dtype that holds a cell or the sum of all."""
        matrix = self._matrices[0]
        if len(self._matrices) == 1 and matrix is not None:
            # The narrower the lanes, the more of them SciPy's loop takes at a time.
            cells = matrix @ lanes.astype(_dtype_for(most * self._longest), copy=False)
            if summable:
                wide = np.promote_types(cells.dtype, _dtype_for(max(most * self._entries, 1 << 15)))
                cells = cells.astype(wide, copy=False)
            return cells[None]
        lanes = lanes.astype(np.int64)
        limbs = np.zeros((len(self._matrices), self.cells, lanes.shape[1]), np.int64)
        for limb, matrix in zip(limbs, self._matrices, strict=True):
            if matrix is not None:
                limb[:] = matrix @ lanes
        return limbs


def _area_sums(
    cells: np.ndarray, lengths: np.ndarray, low: int | None, kinds: Collection[str]
) -> AreaSums:
    limbs, _, resamples = cells.shape
    planes = cells.reshape(limbs, -1, lengths.sum(), resamples)
    if limbs == 1 and PR not in kinds:
        sums = _roc_from_pairs(planes[0], lengths)
        if sums is not None:
            return sums
    step = max(1, _STEP_VALUES // planes.shape[2])
    return AreaSums.concatenate(
        [
            _any_areas(planes[..., start : start + step], lengths, low, kinds)
            for start in range(0, resamples, step)
        ]
    )


def _roc_from_pairs(planes: np.ndarray, lengths: np.ndarray) -> AreaSums | None:
    """ROC AUC from whole numbers of pairs, with no floats; None if the counts are too large."""
    gains = planes[0]
    passed = planes[1] + planes[2] if len(planes) == 3 else planes[1].copy()
    _running_sum(passed)
    ends = np.cumsum(lengths) - 1
    add_up = segment_adder(lengths)

    def dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if len(lengths) == 1:
            return np.einsum("sr,sr->r", left, right, dtype=np.int64)[:, None]
        return add_up(np.multiply(left, right, dtype=np.int64).T)

    if len(lengths) == 1:
        positives = np.einsum("sr->r", gains)[:, None].astype(np.int64)
    else:
        positives = add_up(gains.T).astype(np.int64)
    through = passed[ends].T.astype(np.int64)
    negatives = np.diff(through, axis=1, prepend=0)
    if not whole_pairs_fit(positives + negatives).all():
        return None
    twice_won = 2 * (dot(gains, passed) - positives * (through - negatives))
    if len(planes) == 3:
        twice_won -= dot(gains, planes[2])
    roc = roc_sums_from_pairs(twice_won, positives, negatives)
    return AreaSums(positives.astype(float), negatives.astype(float), roc, np.zeros_like(roc))


def _running_sum(values: np.ndarray) -> None:
    """In place down the first axis. Two int32 lanes that cannot carry are added as one int64."""
    if values.itemsize == 4 and values.shape[1] % 2 == 0:
        values = values.view(np.int64)
    step = max(2, _STEP_VALUES // values.shape[1])  # NumPy goes lane by lane, so stay in cache
    for start in range(0, len(values), step - 1):
        part = values[start : start + step]
        np.cumsum(part, axis=0, out=part, dtype=part.dtype)


def _any_areas(
    planes: np.ndarray, lengths: np.ndarray, low: int | None, kinds: Collection[str]
) -> AreaSums:
    gains, gaps, *ties = np.ascontiguousarray(planes.transpose(1, 0, 3, 2))
    ends = np.cumsum(lengths) - 1

    def above_and_total(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        passed = np.cumsum(amounts, axis=-1, dtype=amounts.dtype)
        through = passed[..., ends]
        each = through if len(lengths) == 1 else np.repeat(through, lengths, axis=-1)
        return each - passed, from_limbs(np.diff(through, axis=-1, prepend=0), low)

    tp, positives = above_and_total(gains)
    fp, negatives = above_and_total(gaps + ties[0] if ties else gaps)
    fp_before = from_limbs(fp, low)
    fp_after = from_limbs(fp + ties[0], low) if ties else fp_before
    steps = Steps(from_limbs(tp, low), from_limbs(tp + gains, low), fp_before, fp_after, lengths)
    return sum_steps(steps, positives, negatives, kinds)
