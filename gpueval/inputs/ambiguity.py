"""Input whose shapes fit, but which probably means something else."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.containers import check_column_order, to_column
from gpueval.inputs.objects import Column
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.keys import is_float

_ONE_HOT_ROWS = 64  # that are looked at first
_CONFIRMING_CELLS = 1 << 20
_ROWS_WITH_GAPS = 32  # among fewer rows, one of zeros speaks for labels
_TELLING_ROWS, _TELLING_CELLS = 8, 24  # fewer labels may well be one-hot by chance


def check_indexes(columns: dict[str, Column | None]) -> None:
    """Refuses frames and series whose own names show that their rows or columns do not line up."""
    indexed = {name: c.indexes for name, c in columns.items() if c is not None and c.indexes}
    other_name, others = next(iter(indexed.items()), ("", ()))
    # A list of truths is folds, each with its own rows; any other list is models of the same rows.
    others = others if other_name == "y_true" else others[:1]
    pairs = [
        (name, index, others[place % len(others)])
        for name, indexes in indexed.items()
        for place, index in enumerate(indexes)
    ]
    for name, index, other in pairs:
        if len(index) == len(other) and not index.equals(other):
            raise ValueError(
                f"The index of {name} differs from the index of {other_name}, so their rows may "
                f"not line up. Reindex it, or pass {name}.to_numpy() to go by position."
            )
    check_column_order({name: c.headers for name, c in columns.items() if c and c.headers})


def one_hot_axes(stack: Stack) -> tuple[int, ...]:
    """The axes of a stack of labels that, by their lengths, could hold one-hot classes."""
    shape, rules = stack.pred.data.shape, stack.rules
    if len(shape) < 3 or rules.task != MULTICLASS or rules.scores or 0 in shape:
        return ()
    if len(shape) > 3:  # masks
        axes, telling = range(1, len(shape)), stack.samples >= _TELLING_CELLS
    else:  # rows
        many = shape[1] >= _TELLING_ROWS or (rules.classes > 0 and stack.samples >= _TELLING_CELLS)
        axes, telling = range(2, 3), many or is_float(stack.pred.dtype)
    return tuple(a for a in axes if telling and shape[a] > 1 and rules.classes in (0, shape[a]))


def refuse_one_hot(stack: Stack, axes: Iterable[int], name: str) -> None:
    """One-hot rows are all 0 or 1, so they would pass as labels. Looking waits for a GPU."""
    for axis in axes:
        if _is_one_hot(stack.truth, axis) and _is_one_hot(stack.pred, axis):
            given = axis - (stack.truth.shape[0] == 1) if axis < len(stack.pred.shape) - 1 else -1
            raise ValueError(
                f"y_true and {name} have a single 1 along axis {given}. If they are one-hot, pass "
                f"argmax({given}) of both, as in y_true.argmax({given}); if every cell is a "
                "sample, flatten both."
            )


def _is_one_hot(array: Array, axis: int) -> bool:
    """Judged by rows from all over the array, since neighbouring pixels are alike.

    A few rows clear nearly all labels, and many more are looked at before any are refused.
    """
    others = [other for other in range(len(array.shape)) if other != axis]
    turned = array.transpose((*others, axis))
    shape = turned.shape[:-1]
    chunked = array.place == "dask"  # where spread rows would compute every chunk
    few = _spread(shape, _ONE_HOT_ROWS, chunked)
    if not _rows_are_one_hot(turned[few]):
        return False
    many = max(_ONE_HOT_ROWS, _CONFIRMING_CELLS // turned.shape[-1])
    return _rows_are_one_hot(turned[_spread(shape, many)])


def _rows_are_one_hot(part: Array) -> bool:
    if part.place == "dask":
        part = Array(to_column(part.data.compute(), "A Dask chunk").array.data, part.dtype)
    rows = part.numbers()
    total, filled = rows.size // rows.shape[-1], np.count_nonzero(rows)
    # An unlabelled pixel, or a model that abstains, leaves a row of zeros.
    fewest = total * (0.75 if total >= _ROWS_WITH_GAPS else 1)
    return bool(fewest <= filled <= total and np.count_nonzero((rows == 1).any(-1)) == filled)


@lru_cache(128)
def _spread(shape: tuple[int, ...], most: int, corner: bool = False) -> tuple[slice, ...]:
    """About `most` items of an array of this shape, evenly spaced or else in its first corner."""
    slices = [slice(None)] * len(shape)
    for done, axis in enumerate(sorted(range(len(shape)), key=shape.__getitem__)):
        step = max(1, shape[axis] // round(most ** (1 / (len(shape) - done))))
        taken = len(range(step // 2, shape[axis], step))
        slices[axis] = slice(taken) if corner else slice(step // 2, None, step)
        most = max(1, most // taken)
    return tuple(slices)
