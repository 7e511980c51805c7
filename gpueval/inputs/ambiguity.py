"""Input whose shapes fit, but which probably means something else."""

import numpy as np

from gpueval.inputs.objects import Column
from gpueval.inputs.stack import MULTICLASS, Stack
from gpueval.numerics.keys import is_float

_ONE_HOT_ROWS = 64  # that are looked at


def check_indexes(columns: dict[str, Column | None]) -> None:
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


def may_be_one_hot(stack: Stack) -> bool:
    """Whether, by its shape, what was read as sequences of labels could be rows of classes."""
    shape = stack.sample_shape
    if stack.rules.task != MULTICLASS or stack.rules.scores or len(shape) != 2:
        return False
    # A few short rows of integers may well be one-hot by chance.
    telling = is_float(stack.pred.dtype) or shape[0] >= max(_ONE_HOT_ROWS // 8, shape[1] + 1)
    return telling and 0 not in shape and stack.rules.classes in (0, shape[1])


def refuse_one_hot(stack: Stack, name: str, may_wait: bool) -> None:
    """A tree's scores are all 0 or 1, so they would pass as labels."""
    for array in (stack.truth, stack.pred):
        if array.place != "host" and not (may_wait and array.place == "gpu"):
            return
        rows = array.numbers((0, slice(_ONE_HOT_ROWS)))
        if not ((rows == 1).any(axis=1).all() and np.count_nonzero(rows) == len(rows)):
            return
    raise ValueError(
        f"y_true and {name} have a single 1 in each row. If they are one-hot, pass "
        "y_true.argmax(-1) and the scores as floats; if every cell is a sample, flatten both."
    )
