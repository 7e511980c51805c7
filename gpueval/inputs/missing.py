"""Values that a container marks as missing: skipped if that is asked for, and otherwise refused."""

import math

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.objects import Column
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules
from gpueval.inputs.values import ignored

Ignore = int | float | str | None  # a float is always `math.nan`, which as one object equals itself

# What a masked label becomes where there is no `ignore_index`. It is exact in float32.
MASKED = -(1 << 31)


def stand_in(ignore: Ignore, text: bool) -> int | float | str:
    """`ignore_index`, or if there is none, what a masked truth is given in its place."""
    return ignore if ignore is not None else math.nan if text else MASKED


def unlabelled(truth: Column, ignore: Ignore) -> tuple[Column, Ignore]:
    """The truth with the cells to skip set to `ignore_index`, and that index.

    Masked cells are skipped. So are other missing ones, if `ignore_index` is NaN.
    """
    if truth.missing is None or not (truth.masked or ignore != ignore):
        return truth, ignore
    ignore, values = stand_in(ignore, truth.strings is not None), truth.array.numbers()
    if truth.strings is not None or isinstance(ignore, str):
        values = np.where(truth.missing, -1, values)  # as `Classes.encode` takes it
    else:
        dtype = np.float32 if ignore != ignore else np.min_scalar_type(-abs(int(ignore)) - 1)
        values = np.where(truth.missing, np.array(ignore, dtype), values)
    filled = Column(Array(values, values.dtype), truth.strings, None, truth.indexes, truth.headers)
    return filled, ignore


def first_unexcused(
    missing: np.ndarray, truth: Array, rules: Rules, has_columns: bool
) -> tuple[int, ...] | None:
    """The first missing prediction or weight, unless all are in samples that are ignored."""
    row_weight = rules.task == MULTILABEL and not has_columns
    if rules.ignore is not None and not row_weight:
        skipped = np.asarray(ignored(truth.numbers(), rules))
        by_class = rules.task == MULTICLASS and has_columns
        missing = missing & ~(skipped[..., None] if by_class else skipped)
    if not missing.any():
        return None
    return tuple(map(int, np.unravel_index(missing.argmax(), missing.shape)))
