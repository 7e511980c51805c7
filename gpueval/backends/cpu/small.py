"""The matrix of a few plain samples, for which chunks and threads cost more than the counting."""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.bins import thresholds_for
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import comparable_scores
from gpueval.statistics.wanted import Wanted

_MOST_VALUES = 1 << 14
_MOST_CELLS = 1 << 16


def small_matrix(stack: Stack, wanted: Wanted) -> np.ndarray | None:
    """The table (1, models, classes, classes), or None if the stack needs the general way."""
    truth, pred, rules = stack.truth.data, stack.pred.data, stack.rules
    if stack.weight is not None or stack.pred.place != "host" or stack.truth.place != "host":
        return None
    models, size = len(pred), rules.classes
    if not (
        truth.ndim == 2
        and pred.size <= min(_MOST_VALUES, chunks.CHUNK_VALUES)
        and models * size * size <= _MOST_CELLS
        and (rules.ignore is None or not 0 <= rules.ignore < size)
        and chunks.plainly_valid(stack.truth, stack.pred, rules)
    ):
        return None
    if rules.scores:
        dtype = stack.pred.dtype
        scores = comparable_scores(pred, dtype)
        if rules.has_columns:
            pred = scores.argmax(2)
        else:
            pred = scores > thresholds_for(wanted, dtype, slice(None))
    rows = np.multiply(truth, size, dtype=np.intp, casting="unsafe")
    cells = np.add(rows, pred, dtype=np.intp, casting="unsafe")
    if models > 1:
        cells += np.arange(0, models * size * size, size * size)[:, None]
    return np.bincount(cells.ravel(), None, models * size * size).reshape(1, models, size, size)
