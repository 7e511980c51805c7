"""Input whose shapes fit, but which probably means something else."""

from collections.abc import Iterable, Sequence

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.containers import check_column_order, to_column
from gpueval.inputs.objects import Column
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float

_ONE_HOT_ROWS = 64  # that are looked at
_TELLING_ROWS, _TELLING_CELLS = 8, 24  # fewer labels may well be one-hot by chance


def check_indexes(columns: dict[str, Column | None]) -> None:
    """Refuses frames and series whose own names show that their rows or columns do not line up."""
    indexed = {name: c.indexes for name, c in columns.items() if c is not None and c.indexes}
    other_name, others = next(iter(indexed.items()), ("", ()))
    # A list of truths is folds, each with its own rows; any other list is models of the same rows.
    others = others if other_name == "y_true" else others[:1]
    pairs = [
        (name, index, others[place % len(others)])
        for name, own in indexed.items()
        for place, index in enumerate(own)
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
        many = shape[1] >= max(_TELLING_ROWS, shape[2] + 1)
        axes, telling = range(2, 3), many or is_float(stack.pred.dtype)
    return tuple(a for a in axes if telling and shape[a] > 1 and rules.classes in (0, shape[a]))


def refuse_one_hot(stack: Stack, axes: Iterable[int], name: str, may_wait: bool) -> None:
    """One-hot rows are all 0 or 1, so they would pass as labels.

    A meter may not wait for a GPU. It refuses floats by their shape, and leaves integers to
    `refuse_one_hot_counts`.
    """
    arrays = (stack.truth, stack.pred)
    visible = [array for array in arrays if may_wait or array.place != "gpu"]
    for axis in axes:
        if not all(_is_one_hot(array, axis) for array in visible):
            continue
        own = axis - (stack.truth.shape[0] == 1) if axis < len(stack.pred.shape) - 1 else -1
        if len(visible) == len(arrays):
            raise ValueError(
                f"y_true and {name} have a single 1 along axis {own}. If they are one-hot, pass "
                f"argmax({own}) of both, as in y_true.argmax({own}); if every cell is a sample, "
                "flatten both."
            )
        if is_float(stack.pred.dtype) and axis > 1:  # a batch may well have as many images
            raise ValueError(
                f"{name} has floats in the shape of y_true, and axis {own} is as long as there are "
                f"classes. If y_true is one-hot, pass y_true.argmax({own}); if both hold labels, "
                "pass them as integers."
            )


def _is_one_hot(array: Array, axis: int) -> bool:
    others = [own for own in range(len(array.shape)) if own != axis]
    turned = array.transpose((*others, axis))
    corner = turned[_corner(turned.shape[:-1])]
    if corner.place == "dask":
        corner = to_column(corner.data.compute(), "A Dask chunk").array
    rows = Array(corner.data, array.dtype, corner.place).numbers()
    return bool(np.count_nonzero(rows) * rows.shape[-1] == rows.size and (rows == 1).any(-1).all())


def _corner(shape: Sequence[int]) -> tuple[slice, ...]:
    """The first few items of an array of this shape."""
    slices, room = [], _ONE_HOT_ROWS
    for length in reversed(shape):
        slices.append(slice(min(length, room)))
        room = max(1, room // length)
    return tuple(reversed(slices))


def refuse_one_hot_counts(counts: Counts) -> None:
    """Refuses counts of labels in which both sides had exactly one 1 for every C - 1 zeros."""
    for tp, fn, fp in counts.value(counts.margins()):
        support, size = tp + fn, len(tp)
        balanced = support[0] == (size - 1) * support[1] and (fn == fp).all()
        if balanced and support[1] >= _ONE_HOT_ROWS // size and support[1] > 0 == support[2:].sum():
            raise ValueError(
                f"y_true and y_pred had a single 1 for every {size} values, and otherwise 0. If "
                "they are one-hot, call reset() and pass y_true.argmax(-1), and the same of "
                "y_pred; if every cell is a sample, flatten both."
            )
