"""Scores that a backend could not compare with thresholds as their own dtype does."""

from dataclasses import replace

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.problem import Origin
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import as_numbers, round_to


def comparable(
    stack: Stack, origin: Origin, threshold: np.ndarray | None, grid: np.ndarray | None
) -> Stack:
    """A stack for counting at a threshold, (1 or models, 1 or labels), and on an ascending grid.

    Nearly always that is the stack itself. Any other has changed scores, and must not be ranked.
    """
    pred = stack.pred
    if pred.dtype != np.uint64 and not origin.pred.column.widened:
        return stack
    cuts = [cut for cut in (threshold, grid) if cut is not None]
    if not (cuts and stack.rules.scores):
        return stack
    if origin.pred.column.widened:
        ascending = np.unique(np.concatenate(cuts, None))
        return replace(stack, pred=_as_if_narrow(stack, origin, ascending))
    if all(cut.min() >= 0 for cut in cuts):
        return stack
    # No int64 key lies below uint64's 0, so against a negative threshold those become floats.
    floats = (pred.data if pred.place == "dask" else pred.stored()).astype(np.float64)
    return replace(stack, pred=Array(floats, floats.dtype, pred.place.replace("gpu", "host")))


def column_dtypes(stack: Stack, origin: Origin) -> dict[np.dtype, np.ndarray]:
    """For each narrower dtype, which (models, columns) had it; nothing if it varies by row too."""
    found = {}
    for dtype, where in (origin.pred.column.widened or {}).items():
        narrow = _in_stack(where, stack, origin).reshape(stack.models, -1, stack.rules.columns)
        if (narrow != narrow[:, :1]).any():
            return {}
        found[dtype] = np.asarray(narrow.any(axis=1))
    return found


def _in_stack(where: np.ndarray, stack: Stack, origin: Origin) -> np.ndarray:
    """A mask over the caller's scores, arranged as the stack has them."""
    whole = Array(np.broadcast_to(where, origin.pred.column.array.shape), where.dtype)
    arranged = origin.pred.axes.arrange(whole).data.reshape(-1, *stack.pred.shape[1:])
    return arranged[origin.first : origin.first + stack.models]


def _as_if_narrow(stack: Stack, origin: Origin, cuts: np.ndarray) -> Array:
    """Scores of mixed dtypes lie in one float64 array, where float32's 0.3 exceeds 0.3.

    Only a score that equals a threshold in its own dtype can compare differently, so each such
    score is lowered to the lowest threshold that it equals.
    """
    scores = stack.pred.numbers().copy()
    for dtype, where in (origin.pred.column.widened or {}).items():
        narrow = _in_stack(where, stack, origin)
        values, rounded = scores[narrow], as_numbers(round_to(cuts, dtype), dtype).astype(float)
        places = rounded[:-1].searchsorted(values)
        on_a_cut = rounded[places] == values
        scores[narrow] = np.where(on_a_cut, np.minimum(values, cuts[places]), values)
    return Array(scores, scores.dtype)
