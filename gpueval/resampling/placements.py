"""DeLong's placements, and McNemar's disagreements: each row's part in a metric, as integers."""

import numpy as np

from gpueval.backends.cpu.rows import Rows, map_rows
from gpueval.backends.cpu.sorting import low_bit, sort_with_entries, tie_ends
from gpueval.formulas.counts import divide
from gpueval.inputs.stack import Stack

_DIGIT_BITS = 16
_PRODUCT_ROWS = 1 << 15  # so many products of two digits add up exactly in float64


def placements(stack: Stack) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each group of models: the positives' placements (models, P), and the negatives'.

    A placement is twice the number of the other side's scores below it, plus those level with it.
    """
    return map_rows(_placements, stack)


def _placements(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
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
        own = np.where(positive.reshape(-1), of_all - of_positives, of_positives)
        twice_below[np.arange(count)[:, None], ranked.entries(ranked.packed)] = own.reshape(
            count, size
        )
    sides = rows.positive[0]
    return twice_below.compress(sides, axis=1), twice_below.compress(~sides, axis=1)


def _differences(sums: np.ndarray) -> np.ndarray:
    each = sums.copy()
    each[1:] -= sums[:-1]
    return each


def exact_products(values: np.ndarray, pairwise: bool) -> np.ndarray:
    """`values @ values.T`, or only its diagonal, as Python integers; `values` are below 2^32."""
    total: np.ndarray | int = 0
    for start in range(0, max(1, values.shape[1]), _PRODUCT_ROWS):
        part = values[:, start : start + _PRODUCT_ROWS].astype(np.uint32)
        digits = [(part & 0xFFFF).astype(np.float64)]
        if part.max(initial=0) >> _DIGIT_BITS:
            digits.append((part >> _DIGIT_BITS).astype(np.float64))
        for i, left in enumerate(digits):
            for j, right in enumerate(digits):
                sums = left @ right.T if pairwise else np.einsum("mn,mn->m", left, right)
                total = total + (sums.astype(np.int64).astype(object) << _DIGIT_BITS * (i + j))
    return np.asarray(total)


def delong_variances(
    of_positives: np.ndarray, of_negatives: np.ndarray, pairwise: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The variance of each model's AUC and, if asked, of each pair's difference."""
    own, differences = np.zeros(len(of_positives)), np.zeros((len(of_positives),) * (2 * pairwise))
    for values, others in ((of_positives, of_negatives), (of_negatives, of_positives)):
        size, sums = values.shape[1], values.sum(axis=1, dtype=np.uint64).astype(object)
        # Exact until the one division, so that equal models differ by exactly nothing.
        spread = size * exact_products(values, pairwise) - (
            np.outer(sums, sums) if pairwise else sums * sums
        )
        scale = np.float64(size * size * (size - 1) * 4 * others.shape[1] ** 2)
        diagonal = np.diagonal(spread) if pairwise else spread
        own += divide(diagonal.astype(np.float64), scale)
        if pairwise:
            differences += divide(
                (diagonal[:, None] + diagonal - 2 * spread).astype(np.float64), scale
            )
    return own, differences
