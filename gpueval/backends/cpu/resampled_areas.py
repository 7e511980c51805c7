"""The areas of some rankings in each of a batch of resamples.

An area needs running sums along the steps, which NumPy makes one number at a time. So the steps are
cut into blocks, and the sparse product is arranged to give (step in block, block, resample). Sums
within all blocks are then a few long additions, and only the blocks' totals need a running sum.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu.multiplicities import Lanes, Product
from gpueval.backends.cpu.scratch import Room
from gpueval.backends.cpu.tracing import Tracing
from gpueval.backends.encoded import Incidence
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

_BLOCK_STEPS = 16
_SLAB_STEPS = 1 << 13  # a slab's cells stay in cache from the product to the sums
_TERM_VALUES = 1 << 17  # with fewer at a time, threads wait on each other for the GIL


@dataclass(frozen=True)
class Rankings:
    """Rankings whose areas are wanted for each resample, as steps of ascending score.

    With S steps in all, the incidence has two or three planes of S cells: the positives of each
    step; the negatives below it (and above the step before); and, if any ranking has such ties,
    the negatives level with it.
    """

    incidence: Incidence
    lengths: np.ndarray  # (rankings,): each one's steps, at least 1
    tracing: Tracing | None = None  # if given, its readings are wanted in place of the areas


class _Slab(NamedTuple):
    blocks: np.ndarray
    product: Product  # its cells are (plane, step in block, block)
    planes: int  # the third, of tied negatives, is left out where it is empty
    fullest_block: float  # under one draw of every unit


class RankedProduct:
    def __init__(self, rankings: Rankings, units: int) -> None:
        incidence, lengths = rankings.incidence, rankings.lengths
        steps, cells = int(lengths.sum()), len(incidence.starts) - 1
        product, self._low = Product.of(incidence, units, spare_cells=1).used(incidence.low)
        self._weighted, self._limbs = incidence.amounts is not None, product.limbs
        self._whole_amount = product.sums.sum()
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
        amounts = product.sums[rows].sum(axis=1)
        # Chance leaves a few ties in most long rankings. Their blocks get slabs of their own.
        tied = amounts[2:].any(axis=0)
        tied |= tied.any() and steps < _SLAB_STEPS // 8
        self._slabs, width = [], _SLAB_STEPS // depth
        for planes, alike in ((2, np.flatnonzero(~tied)), (3, np.flatnonzero(tied))):
            for start in range(0, len(alike), width):
                some = alike[start : start + width]
                part = product.take(rows[:planes, :, some].reshape(-1))
                self._slabs.append(_Slab(some, part, planes, amounts[:, some].sum(axis=0).max()))

    def kept_bytes(self, kinds: Collection[str]) -> int:
        """About how much `sums` holds at once, for each resample."""
        cell = 8 * self._limbs if self._weighted else 2 * (PR in kinds)
        cells = self._depth * sum(slab.planes * len(slab.blocks) for slab in self._slabs)
        return cells * cell + int(self._ends[-1]) * (48 * self._limbs + 32)

    def sums(self, lanes: Lanes, kinds: Collection[str], room: Room) -> AreaSums:
        """Of shape (resamples, rankings)."""
        by_pairs = None if self._weighted or PR in kinds else self._roc_from_pairs(lanes, room)
        return by_pairs or self._from_terms(lanes, kinds, room)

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
        for blocks, product, planes, fullest_block in self._slabs:
            (cells,), narrow = product.counts(lanes), lanes.sum_dtype(fullest_block) is np.int16
            cells = cells.reshape(planes, self._depth, -1, lanes.resamples)
            cells = cells.astype(np.int16 if narrow else np.int64, copy=False)
            if planes == 3:
                cells[1] += cells[2]
            _sum_within_blocks(cells[1], cells[1])
            cells = cells.astype(np.int32 if narrow else np.int64, copy=False)
            gained[:, blocks] = np.add.reduce(cells[0], 0, cells.dtype).T
            passed[:, blocks] = cells[1, -1].T
            within = 2 * np.einsum("sbr,sbr->br", cells[0], cells[1])
            if planes == 3:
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
        count, resamples = int(self._ends[-1]), lanes.resamples
        # Limbs that will make floats are held as floats, where those are exact.
        floats = self._low is not None and lanes.sum_dtype(self._whole_amount) is not np.int64
        wide = np.float64 if floats else np.int64
        each = room.take((self._limbs, 2, resamples, count), np.int64)
        kept = [self._running_sums(slab, lanes, wide, room) for slab in self._slabs]
        for slab, cells in zip(self._slabs, kept, strict=True):
            each[..., slab.blocks] = cells[:, :2, -1].swapaxes(-1, -2)
        through, limbs = self._through_and_total(each, room)
        each -= through
        each += limbs.repeat(self._blocks, axis=-1)
        # From here on (..., block, resample), like the cells: the counts from each block upwards.
        upwards = room.take((self._limbs, 2, count, resamples), wide)
        upwards[...] = each.swapaxes(-1, -2)
        totals = from_limbs(limbs, self._low)
        totals_at = totals.swapaxes(-1, -2).repeat(self._blocks, axis=1)[..., None]
        parts = room.take((2, count, resamples, 2), np.int64)
        width = max(1, _TERM_VALUES // (self._depth * resamples))
        for slab, cells in zip(self._slabs, kept, strict=True):
            for start in range(0, len(slab.blocks), width):
                blocks = slab.blocks[start : start + width]
                steps = self._steps(cells[:, :, :, start : start + width], upwards.take(blocks, 2))
                positives, negatives = totals_at.take(blocks, 1)
                sums = sum_steps(steps, positives, negatives, kinds)
                parts[0, blocks], parts[1, blocks] = sums.roc[:, :, 0], sums.pr[:, :, 0]
        roc, pr = self._add_up(parts.transpose(0, 2, 3, 1)).swapaxes(-1, -2)
        return AreaSums(1.0 * totals[0], 1.0 * totals[1], roc, pr)

    def _running_sums(self, slab: _Slab, lanes: Lanes, wide: type, room: Room) -> np.ndarray:
        """(limbs, planes, step in block, block, resample): the block's positives up to each step,
        its negatives up to and level with it, and those level with it.
        """
        shape = (slab.planes, self._depth, len(slab.blocks), lanes.resamples)
        dtype = lanes.sum_dtype(slab.fullest_block)
        cells = room.take((self._limbs, *shape), dtype if dtype in (np.int16, np.int32) else wide)
        for limb, counts in zip(cells, slab.product.counts(lanes), strict=True):
            counts = counts.reshape(shape).astype(cells.dtype, copy=False)
            if slab.planes == 3:
                counts[1] += counts[2]
                limb[2] = counts[2]
            _sum_within_blocks(counts[:2].swapaxes(0, 1), limb[:2].swapaxes(0, 1))
        return cells

    def _steps(self, cells: np.ndarray, upwards: np.ndarray) -> Steps:
        """Blocks as rankings of their own, (block, resample, step), with their true counts."""
        tp = np.empty((len(cells), self._depth + 1, *cells.shape[3:]), upwards.dtype)
        tp[:, 0] = upwards[:, 0]
        np.subtract(upwards[:, :1], cells[:, 0], out=tp[:, 1:])
        fp = upwards[:, 1:] - cells[:, 1]
        tp, fp_before = from_limbs(tp, self._low), from_limbs(fp, self._low)
        fp_after = from_limbs(fp + cells[:, 2], self._low) if cells.shape[1] == 3 else fp_before
        tp, fp_before, fp_after = (side.transpose(1, 2, 0) for side in (tp, fp_before, fp_after))
        return Steps(tp[..., 1:], tp[..., :-1], fp_before, fp_after, np.array([self._depth]))


def _sum_within_blocks(steps: np.ndarray, out: np.ndarray) -> None:
    """The running sums along the first axis."""
    out[0] = steps[0]
    for step in range(1, len(steps)):
        np.add(out[step - 1], steps[step], out=out[step])
