"""The sums over placements that DeLong's test needs."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise as neighbours

import numpy as np

from gpueval.backends.cpu.rows import Result, ScoreRows, map_rows, map_stacks
from gpueval.backends.cpu.sorting import Sorted, low_bit, sort_with, sort_with_entries, tie_ends
from gpueval.formulas.delong import PlacementSums
from gpueval.inputs.stack import Stack

_DIGIT_BITS = 19
_BLOCK = 1 << 15  # so many scores stay in cache, and their digits' products add up exactly


def placement_sums(stacks: list[Stack], pairwise: bool) -> PlacementSums:
    if pairwise:
        return _sums_together(_of_each_group(_in_row_order, stacks))
    return PlacementSums.concatenate(_of_each_group(_sums_alone, stacks))


def _of_each_group(work: Callable[[ScoreRows], Result], stacks: list[Stack]) -> list[Result]:
    """In groups of models that fill no more than a block, or else model by model."""

    def in_groups(rows: ScoreRows) -> list[Result]:
        keys, step = rows.keys, max(1, _BLOCK // max(1, rows.keys.shape[1]))
        return [work(rows._replace(keys=keys[i : i + step])) for i in range(0, len(keys), step)]

    found = map_stacks(partial(map_rows, in_groups), stacks)
    return [result for of_stack in found for results in of_stack for result in results]


def _sums_alone(rows: ScoreRows) -> PlacementSums:
    """With no pairs of models, it does not matter which row a placement belongs to."""
    models, size = rows.keys.shape
    sums, products = np.zeros((2, 2, models), np.int64)
    blocks = _placements(sort_with(rows.keys, rows.positive, 1)) if size else ()
    for _, positive, placements in blocks:
        by_side = np.empty((2, *placements.shape), np.uint32)
        np.subtract(placements, np.multiply(placements, positive, by_side[0]), by_side[1])
        sums += by_side.sum(axis=2, dtype=np.int64)
        products = products + _products(by_side, size, pairwise=False)
    return PlacementSums(_sizes(rows.positive[0], models), sums, products)


def _in_row_order(rows: ScoreRows) -> tuple[np.ndarray, np.ndarray]:
    """The placements (models, rows), and which rows are positive."""
    found = np.empty(rows.keys.shape, np.uint32)
    if found.size:
        ranked = sort_with_entries(rows.keys, rows.positive)
        firsts = np.arange(0, found.size, rows.keys.shape[1])[:, None]
        for packed, _, placements in _placements(ranked):
            found.reshape(-1)[firsts + ranked.entries(packed)] = placements
    return found, rows.positive[0]


def _sums_together(groups: list[tuple[np.ndarray, np.ndarray]]) -> PlacementSums:
    positive, models = groups[0][1], sum(len(placements) for placements, _ in groups)
    sums, products = np.zeros((2, models), np.int64), [np.zeros((models, models), np.int64)] * 2
    for start in range(0, len(positive), _BLOCK):
        block = slice(start, start + _BLOCK)
        of_both = np.concatenate([placements[:, block] for placements, _ in groups])
        for side, chosen in enumerate((positive[block], ~positive[block])):
            of_side = of_both.compress(chosen, axis=1)
            sums[side] += of_side.sum(axis=1, dtype=np.int64)
            products[side] = products[side] + _products(of_side, len(positive), pairwise=True)
    return PlacementSums(_sizes(positive, models), sums, np.array(products))


def _sizes(positive: np.ndarray, models: int) -> np.ndarray:
    positives = np.count_nonzero(positive)
    return np.array([[positives], [len(positive) - positives]]).repeat(models, axis=1)


def _placements(ranked: Sorted) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Blocks of the sorted words' columns: the words, which are positive, and their placements."""
    models, size = ranked.packed.shape
    cuts, earlier = [0, size], np.zeros((2, 1), np.uint32)
    if (
        size > _BLOCK
    ):  # there is one model, and each block starts with the first of some equal scores
        words = ranked.packed[0]
        cuts = [*np.unique(words.searchsorted(words[::_BLOCK] >> ranked.bits << ranked.bits)), size]
    for start, stop in neighbours(map(int, cuts)):
        packed = ranked.packed[:, start:stop]
        positive, last = low_bit(packed), tie_ends(ranked, start, stop)
        # The positives and negatives up to the end of each run of ties, model after model.
        ends = last.reshape(-1).nonzero()[0]
        passed = np.zeros((2, len(ends) + 1), np.uint32)
        passed[0, 1:] = positive.cumsum(dtype=np.uint32).take(ends)
        np.subtract(ends + 1, passed[0, 1:], passed[1, 1:], casting="unsafe")
        passed += earlier
        earlier = passed[:, -1:]
        # Adding the counts before and after a run takes its ties once, and lower scores twice.
        twice = passed[:, 1:] + passed[:, :-1]
        run = np.cumsum(last) - last.reshape(-1) if len(ends) < last.size else ends
        placements = twice.take(run + positive.reshape(-1) * len(ends)).reshape(packed.shape)
        if models > 1:  # they share their truth, so each has an equal part of the totals
            others = (earlier // models).take(positive)
            placements -= others * np.arange(0, 2 * models, 2, dtype=np.uint32)[:, None]
        yield packed, positive, placements


def _products(placements: np.ndarray, size: int, pairwise: bool) -> np.ndarray:
    """Exact sums along the last axis, for placements in a ranking of `size` scores."""

    def summed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sums = left @ right.T if pairwise else np.einsum("...n,...n->...", left, right)
        return sums.astype(np.int64)

    total: np.ndarray | int = 0
    for start in range(0, max(1, placements.shape[-1]), _BLOCK):
        part = placements[..., start : start + _BLOCK]
        if 2 * size < 1 << _DIGIT_BITS:
            total = total + summed(*[part.astype(np.float64)] * 2)
            continue
        low = (part & (1 << _DIGIT_BITS) - 1).astype(np.float64)
        high = (part >> _DIGIT_BITS).astype(np.float64)
        digits = summed(low, low), summed(low, high) + summed(high, low), summed(high, high)
        for place, sums in enumerate(digits):
            total = total + (sums.astype(object) << _DIGIT_BITS * place)
    return np.asarray(total)
