"""The matrix of plain samples that fit one chunk, with few of the general way's steps in Python."""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.bins import thresholds_for
from gpueval.backends.cpu.ledger import count_cells
from gpueval.backends.cpu.pairs import matrix_cells
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import comparable_scores, narrow_dtype
from gpueval.statistics.wanted import Wanted

_MOST_CELLS = 1 << 16


def small_matrix(stack: Stack, wanted: Wanted) -> np.ndarray | None:
    """The table (1, models, classes, classes), or None if the stack needs the general way."""
    truth, pred, rules = stack.truth.data, stack.pred.data, stack.rules
    if stack.weight is not None or stack.pred.place != "host" or stack.truth.place != "host":
        return None
    models, size = len(pred), rules.classes
    if not (
        truth.ndim == 2
        and pred.size <= chunks.CHUNK_VALUES // (16 if rules.scores else 1)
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
    cells = matrix_cells(truth, pred, size)
    if models > 1:
        dtype = narrow_dtype(models * size * size)
        cells = cells + np.arange(0, models * size * size, size * size, dtype=dtype)[:, None]
    return count_cells(cells.ravel(), models * size * size, None).reshape(1, models, size, size)
