"""The calibration bins of many binary rows, by sorting them: each cell's rows are then one run.

That is a little more work than adding each row to its cell, but NumPy sorts without the GIL, and so
threads do it side by side.
"""

from functools import lru_cache

import numpy as np

from gpueval.backends.cpu.ledger import Ledger
from gpueval.backends.cpu.scratch import converted, scratch
from gpueval.numerics.amounts import MOST_WORDS, PLACES, from_words, summed_words
from gpueval.statistics.base import Rows
from gpueval.statistics.probabilities import BINS, PREDICTED, inner_edges


def post_sorted_bins(ledger: Ledger, table: int, rows: Rows, bins: int) -> None:
    """For one model's float32 or float64 probabilities, with no weights."""
    scores, positive = rows.pred.reshape(-1), rows.truth
    if rows.ignored is not None:
        scores, positive = scores[~rows.ignored], positive[~rows.ignored]
    if not (count := len(scores)):
        return
    # A key is a probability's bits, with its truth in the place of the sign.
    least = _least_keys(rows.dtype, bins)
    sign, unsigned = least[bins], least.dtype
    truth = converted("second", positive, unsigned)
    keys = np.multiply(truth, sign, out=scratch("second", truth, unsigned))
    keys |= np.abs(scores, out=scratch("first", scores, rows.dtype)).view(unsigned)
    keys.sort()
    starts = keys.searchsorted(least)
    ledger.post_counts(BINS, table, (starts[1:] - starts[:-1]).reshape(2, bins).T)

    keys &= ~sign
    numbers = converted(PREDICTED, keys.view(rows.dtype), np.float64)
    for side in (numbers[: starts[bins]], numbers[starts[bins] :]):
        side[side.searchsorted(1.0) :] = 1.0  # what rounding has put past 1
    runs = np.array(sorted({*starts.tolist(), *range(0, count, MOST_WORDS)} - {count}))
    digits = from_words(*summed_words(numbers[:, None], scratch, runs)[..., 0])
    cells = (starts.searchsorted(runs, "right") - 1) % bins * PLACES + np.arange(PLACES)[:, None]
    ledger.post_amounts(PREDICTED, table, cells.reshape(-1), digits.reshape(-1))


@lru_cache(16)
def _least_keys(dtype: np.dtype, bins: int) -> np.ndarray:
    """Of the negatives' bins, then of the positives', and last a key above them all."""
    unsigned = np.dtype(f"u{dtype.itemsize}")
    least = np.insert(inner_edges(dtype, bins).view(unsigned) + 1, 0, 0)
    highest = np.full(1, np.iinfo(unsigned).max, unsigned)
    return np.concatenate([least, least | ~(highest >> 1), highest])
