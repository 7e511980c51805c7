"""DeLong's placements: each row's part in an AUC, as an integer."""

import numpy as np

from gpueval.backends.cpu.rows import ScoreRows, map_rows
from gpueval.backends.cpu.sorting import low_bit, sort_with_entries, tie_ends
from gpueval.inputs.stack import Stack


def placements(stack: Stack) -> list[tuple[np.ndarray, np.ndarray]]:
    return map_rows(_placements, stack)


def _placements(rows: ScoreRows) -> tuple[np.ndarray, np.ndarray]:
    count, size = rows.keys.shape
    twice_below = np.empty((count, size), np.uint32)
    if size:
        ranked = sort_with_entries(rows.keys, rows.positive)
        positive = low_bit(ranked.packed)
        ends = np.flatnonzero(tie_ends(ranked, 0, size)).astype(np.uint32)
        # The rows share their truth, so each has as many positives; a tie lies within one row.
        row, passed = ends // size, positive.cumsum(dtype=np.uint32)[ends]
        sizes = _differences(ends + 1)
        of_positives = 2 * (passed - row * (passed[-1] // count)) - _differences(passed)
        of_all = 2 * (ends - row * size + 1) - sizes
        del row, ends, passed
        of_positives, of_all = of_positives.repeat(sizes), of_all.repeat(sizes)
        others_below = np.where(positive.reshape(-1), of_all - of_positives, of_positives)
        twice_below[np.arange(count)[:, None], ranked.entries(ranked.packed)] = (
            others_below.reshape(count, size)
        )
    sides = rows.positive[0]
    return twice_below.compress(sides, axis=1), twice_below.compress(~sides, axis=1)


def _differences(sums: np.ndarray) -> np.ndarray:
    each = sums.copy()
    each[1:] -= sums[:-1]
    return each
