"""Scores against thresholds: one threshold for a confusion, or a grid of them."""

import numpy as np

from gpueval.backends.cpu.destination import Destination
from gpueval.backends.cpu.masks import any_in_row
from gpueval.backends.cpu.scratch import converted, scratch
from gpueval.backends.encoded import Truth
from gpueval.numerics.keys import threshold_keys
from gpueval.statistics.wanted import Wanted

_LOOKUP_BITS = 16
EVEN_POINTS = 1 << 20  # up to here float32 finds the nearest point of a grid
_FEW_SCORES = 8192  # too few to repay building a lookup table


def thresholds_for(wanted: Wanted, dtype: np.dtype, models: slice) -> np.ndarray:
    """Some models' thresholds (1 or models, 1 or labels), ready for comparable scores."""
    assert wanted.decider is not None
    found = wanted.decider.thresholds_for(dtype)
    return found if len(found) == 1 else found[models]


def grid_for(wanted: Wanted, dtype: np.dtype) -> "GridLookup":
    if ("grid", dtype) not in wanted.prepared:
        assert wanted.grid is not None
        wanted.prepared["grid", dtype] = GridLookup(wanted.grid, dtype)
    return wanted.prepared["grid", dtype]


def decide(
    truth: Truth, positive: np.ndarray, into: Destination, with_rows: bool
) -> dict[str, np.ndarray]:
    """The tables (limbs, models, span, ...) of the decisions `positive`, (models, n, columns)."""
    _, rows, columns = positive.shape
    actual, total = truth.codes.view(bool).reshape(1, rows, columns), into.total
    if truth.skipped is None:
        seen = seen_rows = total(None)
    else:
        known = ~truth.skipped.reshape(actual.shape)
        positive &= known
        seen = total(known)
        seen_rows = total(any_in_row(known)[:, :, None]) if with_rows else seen
    predicted, support = total(positive), total(actual)
    wrong = np.not_equal(positive, actual, out=positive)
    matrix = np.empty((*predicted.shape, 4), np.int64)
    matrix[..., 3] = tp = (predicted + support - total(wrong)) >> 1
    matrix[..., 2], matrix[..., 1] = support - tp, predicted - tp
    matrix[..., 0] = seen - support - matrix[..., 1]
    if not with_rows:
        return {"matrix": matrix}
    wrong_rows = total(any_in_row(wrong)[:, :, None])
    return {"matrix": matrix, "rows": np.concatenate([wrong_rows, seen_rows - wrong_rows], axis=-1)}


def even_bins(scores: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """For float32 or float64 probabilities: the nearest i of the grid i / (points - 1), and whether
    the score exceeds that threshold. One division rounds just as the grid's own values were.
    Both arrays are scratch.
    """
    nearest = np.multiply(scores, points - 1, out=scratch("wide", scores, scores.dtype))
    np.rint(nearest, out=nearest)
    bins = converted("bins", nearest, np.int32)
    nearest /= points - 1
    return bins, np.greater(scores, nearest, out=scratch("mask", scores, bool))


class GridLookup:
    """Finds how many of some ascending thresholds each score exceeds.

    A score's leading key bits index a table of bins, and a compare or two settle the rest. That
    serves uneven grids as well as even ones.
    """

    def __init__(self, thresholds: np.ndarray, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._keys = threshold_keys(thresholds, dtype)
        self._lookup: tuple[int, int, int, np.ndarray, list[tuple[int, np.ndarray]]] | None = None

    def bins(self, keys: np.ndarray) -> np.ndarray:
        """From the scores' keys, a new integer array of their shape."""
        if keys.size < _FEW_SCORES:
            return np.searchsorted(self._keys, keys)
        if keys.dtype.kind == "u" or (keys.itemsize < 8 and self._dtype.kind == "i"):
            keys = keys.astype(np.int64)  # a threshold's key may lie just outside the dtype
        self._lookup = self._lookup or self._build_lookup(keys.dtype)
        shift, first, last, table, probes = self._lookup
        buckets = np.right_shift(keys, shift, dtype=np.intp, out=scratch("wide", keys, np.intp))
        if first:
            np.clip(buckets, first, last, out=buckets)
            buckets -= first
        bins = table.take(buckets, mode="clip")
        for step, bounds in probes:
            limits = bounds.take(bins, mode="clip", out=scratch("wide", bins, bounds.dtype))
            above = np.greater(keys, limits, out=scratch("mask", bins, bool))
            bins += above if step == 1 else np.multiply(above, step, scratch("wide", bins, np.intp))
        return bins

    def _build_lookup(
        self, key_dtype: np.dtype
    ) -> tuple[int, int, int, np.ndarray, list[tuple[int, np.ndarray]]]:
        low, high = int(self._keys[0]), int(self._keys[-1])
        shift = max(0, (high - low).bit_length() - _LOOKUP_BITS)
        limits = np.iinfo(key_dtype)
        first, last = low >> shift, min((high >> shift) + 1, limits.max >> shift)
        # Bucket b starts at bin "thresholds in earlier buckets". Scores below the first bucket
        # join it and scores above the last join that, where the compares put them right.
        crowd = np.bincount((self._keys >> shift) - first, minlength=last - first + 1)
        table = np.cumsum(crowd) - crowd
        probes = []
        for level in reversed(range(int(crowd.max()).bit_length() if shift else 0)):
            step = 1 << level
            bounds = np.append(self._keys[step - 1 :], limits.max).astype(key_dtype)
            probes.append((step, bounds))
        return shift, first, last, table, probes
