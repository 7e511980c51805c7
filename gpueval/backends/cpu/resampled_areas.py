"""The areas of some rankings in each of a batch of resamples.

An area needs running sums along the steps, which NumPy makes one number at a time. So the steps are
cut into blocks, and the sparse product is arranged to give (step in block, block, resample). Sums
within all blocks are then a few long additions, and only the blocks' totals need a running sum.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.cpu.multiplicities import Lanes, as_matrices
from gpueval.backends.cpu.scratch import Room
from gpueval.backends.protocol import Rankings
from gpueval.numerics.areas import (
    PR,
    AreaSums,
    Steps,
    roc_sums_from_pairs,
    segment_adder,
    sum_steps,
    whole_pairs_fit,
)
from gpueval.numerics.limbs import from_limbs, used_limbs

_BLOCK_STEPS = 16
_SLAB_STEPS = 1 << 13  # a slab's cells stay in cache from the product to the sums
_TERM_VALUES = 1 << 15


class _Slab(NamedTuple):
    blocks: slice
    matrices: list[Any]  # for each limb; their rows are (plane, step in block, block)
    cell_entries: int | None  # in the fullest; None under weights
    block_entries: int | None


class RankedProduct:
    def __init__(self, rankings: Rankings, units: int) -> None:
        incidence, lengths = rankings.incidence, rankings.lengths
        steps, cells = int(lengths.sum()), len(incidence.starts) - 1
        matrices = as_matrices(incidence, units, spare_cells=1)
        kept, self._low = used_limbs([matrix is not None for matrix in matrices], incidence.low)
        self._weighted, self._planes = incidence.amounts is not None, cells // steps
        self._depth = depth = min(max(steps // len(lengths) // 4, 1), _BLOCK_STEPS)
        self._blocks = blocks = -(-lengths // depth)  # of each ranking
        self._ends = blocks.cumsum()
        self._add_up = segment_adder(blocks)
        # A ranking's last block is filled up with the spare cell.
        last_steps = lengths.cumsum()
        firsts = np.arange(self._ends[-1]) * depth
        firsts += ((last_steps - lengths) - (self._ends - blocks) * depth).repeat(blocks)
        step = firsts + np.arange(depth)[:, None]
        rows = step + np.arange(0, cells, steps)[:, None, None]
        rows[:, step >= last_steps.repeat(blocks)] = cells
        entries = np.diff(incidence.starts, append=len(incidence.units))[rows]
        self._slabs, width = [], _SLAB_STEPS // depth
        for start in range(0, len(firsts), width):
            span = slice(start, start + width)
            order = rows[:, :, span].reshape(-1)
            parts = [None if matrix is None else matrix[order] for matrix in matrices[kept]]
            fullest = (
                int(entries[:, :, span].max()),
                int(entries[:, :, span].sum(axis=(0, 1)).max()),
            )
            self._slabs.append(_Slab(span, parts, *((None, None) if self._weighted else fullest)))

    def kept_bytes(self, kinds: Collection[str]) -> int:
        """About how much `sums` holds at once, for each resample."""
        blocks, limbs = int(self._ends[-1]), len(self._slabs[0].matrices)
        cell = 8 * limbs if self._weighted else 2 * (PR in kinds)
        return blocks * (self._depth * self._planes * cell + 32 * limbs + 32)

    def sums(self, lanes: Lanes, kinds: Collection[str], room: Room) -> AreaSums:
        """Of shape (resamples, rankings)."""
        by_pairs = None if self._weighted or PR in kinds else self._roc_from_pairs(lanes, room)
        return by_pairs or self._from_terms(lanes, kinds, room)

    def _products(
        self, lanes: Lanes, room: Room | None = None
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each slab's (limbs, planes, step in block, block, resample).

        Plane 1 is made to hold the block's negatives up to and level with each step. Slabs that
        will be kept together are put in `room`.
        """
        for blocks, matrices, cell_entries, block_entries in self._slabs:
            turned = lanes.for_sums_of(cell_entries)
            dtype = lanes.sum_dtype(block_entries)
            if room is None:  # one limb, with no weights
                cells = (matrices[0] @ turned).astype(dtype, copy=False)
            else:
                size = self._planes * self._depth * len(range(self._ends[-1])[blocks])
                cells = room.take((len(matrices), size, lanes.resamples), dtype)
                for limb, matrix in zip(cells, matrices, strict=True):
                    limb[:] = 0 if matrix is None else matrix @ turned
            cells = cells.reshape(len(matrices), self._planes, self._depth, -1, lanes.resamples)
            if self._planes == 3:
                cells[:, 1] += cells[:, 2]
            _sum_within_blocks(cells[:, 1])
            yield blocks, cells

    def _through_and_total(self, amounts: np.ndarray, room: Room) -> tuple[np.ndarray, np.ndarray]:
        """For (..., resamples, blocks): the sums up to each block, and of each ranking."""
        through = amounts.cumsum(axis=-1, out=room.take(amounts.shape, np.int64))
        totals = through[..., self._ends - 1]
        if len(self._ends) > 1:
            before = np.zeros_like(totals)
            before[..., 1:] = totals[..., :-1]
            through -= before.repeat(self._blocks, axis=-1)
            totals -= before
        return through, totals

    def _roc_from_pairs(self, lanes: Lanes, room: Room) -> AreaSums | None:
        """ROC AUC from whole numbers of pairs, with no floats; None if the counts are too large."""
        gained, passed, twice_won = room.take((3, lanes.resamples, self._ends[-1]), np.int64)
        for blocks, (cells,) in self._products(lanes):
            cells = cells.astype(np.int32 if cells.itemsize == 2 else np.int64, copy=False)
            gained[:, blocks] = np.add.reduce(cells[0], 0, cells.dtype).T
            passed[:, blocks] = cells[1, -1].T
            within = 2 * np.einsum("sbr,sbr->br", cells[0], cells[1])
            if self._planes == 3:
                within -= np.einsum("sbr,sbr->br", cells[0], cells[2])
            twice_won[:, blocks] = within.T
        through, negatives = self._through_and_total(passed, room)
        positives = self._add_up(gained)
        if not whole_pairs_fit(positives + negatives).all():
            return None
        through -= passed
        through *= gained
        roc = roc_sums_from_pairs(
            self._add_up(twice_won) + 2 * self._add_up(through), positives, negatives
        )
        return AreaSums(1.0 * positives, 1.0 * negatives, roc, np.zeros_like(roc))

    def _from_terms(self, lanes: Lanes, kinds: Collection[str], room: Room) -> AreaSums:
        slabs, count = list(self._products(lanes, room)), int(self._ends[-1])
        each = room.take((len(self._slabs[0].matrices), 2, lanes.resamples, count), np.int64)
        for blocks, cells in slabs:
            _sum_within_blocks(cells[:, 0])
            each[..., blocks] = cells[:, :2, -1].swapaxes(-1, -2)
        through, limbs = self._through_and_total(each, room)
        # From here on (..., block, resample), like the cells: the counts from each block upwards.
        each -= through
        each += limbs.repeat(self._blocks, axis=-1)
        upwards = through.reshape(*each.shape[:2], count, lanes.resamples)
        upwards[...] = each.swapaxes(-1, -2)
        totals = from_limbs(limbs, self._low)
        totals_at = totals.swapaxes(-1, -2).repeat(self._blocks, axis=1)[..., None]
        parts = room.take((2, count, lanes.resamples, 2), np.int64)
        width = max(1, _TERM_VALUES // (self._depth * lanes.resamples))
        for blocks, cells in slabs:
            for start in range(0, cells.shape[3], width):
                part = cells[:, :, :, start : start + width]
                span = slice(blocks.start + start, blocks.start + start + part.shape[3])
                steps = self._steps(part, upwards[:, :, None, span])
                sums = sum_steps(steps, totals_at[0, span], totals_at[1, span], kinds)
                parts[0, span], parts[1, span] = sums.roc[:, :, 0], sums.pr[:, :, 0]
        roc, pr = self._add_up(parts.transpose(0, 2, 3, 1)).swapaxes(-1, -2)
        return AreaSums(1.0 * totals[0], 1.0 * totals[1], roc, pr)

    def _steps(self, cells: np.ndarray, upwards: np.ndarray) -> Steps:
        """Blocks as rankings of their span, (block, resample, step), with their true counts."""
        tp = np.empty((len(cells), self._depth + 1, *cells.shape[3:]), np.int64)
        tp[:, :1] = upwards[:, 0]
        np.subtract(upwards[:, 0], cells[:, 0], out=tp[:, 1:])
        fp = upwards[:, 1] - cells[:, 1]
        tp, fp_before = from_limbs(tp, self._low), from_limbs(fp, self._low)
        fp_after = from_limbs(fp + cells[:, 2], self._low) if self._planes == 3 else fp_before
        tp, fp_before, fp_after = (side.transpose(1, 2, 0) for side in (tp, fp_before, fp_after))
        return Steps(tp[..., 1:], tp[..., :-1], fp_before, fp_after, np.array([self._depth]))


def _sum_within_blocks(plane: np.ndarray) -> None:
    """In place, along the second axis of (limbs, step in block, block, resample)."""
    for limb in plane:
        for step in range(1, len(limb)):
            limb[step] += limb[step - 1]
