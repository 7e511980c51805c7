"""A stack as the kernels see it: strides, number formats, and what its labels' bits mean."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

from gpueval.backends.gpu.source import address, struct
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.numerics.keys import (
    as_numbers,
    dtype_name,
    is_float,
    round_to,
    valid_keys,
)

SAMPLE_AXES = 3
_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}
_UNSURE = -3  # as in values.cuh


def merged_axes(stack: Stack) -> list[tuple[int, list[int]]]:
    """The sample axes as (extent, each array's stride): as few as can be, the fastest last."""
    if stack.samples == 0:
        return [(0, [0, 0, 0])]
    arrays = [array.data for array in stack.arrays]
    axes = [
        (extent, [array.strides[axis] for array in arrays])
        for axis, extent in enumerate(stack.sample_shape, start=1)
        if extent > 1
    ]
    merged: list[tuple[int, list[int]]] = []
    for extent, strides in sorted(axes, key=lambda axis: -abs(axis[1][1])):
        if merged and merged[-1][1] == [stride * extent for stride in strides]:
            extent *= merged.pop()[0]
        merged.append((extent, strides))
    return merged


def describe(stack: Stack, values: Any = None, tops: Any = None, first_class: int = 0) -> Any:
    """The `Inputs` of a stack on the device. `values` is `class_table` there.

    The stack may hold only some of the columns, from `first_class` on.
    """
    rules, axes = stack.rules, merged_axes(stack)
    axes = [(1, [0, 0, 0])] * (SAMPLE_AXES - len(axes)) + axes
    column_axis = len(stack.sample_shape) + 1
    views = {}
    for place, (name, array) in enumerate(zip(_VIEWS, stack.arrays, strict=False)):
        view, dtype = array.data, array.dtype
        views[name] = struct(
            "View",
            data=view.pointer,
            model_stride=view.strides[0] if view.shape[0] > 1 else 0,
            sample_strides=tuple(strides[place] for _, strides in axes),
            column_stride=view.strides[column_axis] if view.ndim > column_axis else 0,
            size=dtype.itemsize,
            is_signed=dtype.kind == "i",
            mantissa_bits=mantissa_bits(dtype),
            is_bool=dtype.kind == "b",
        )
    first_two = (rules.values or (0, 1))[: min(2, rules.label_count)]
    direct = rules.label_count if rules.values is None else 1
    return struct(
        "Inputs",
        **views,
        true_labels=_shortcuts(stack.truth.dtype, first_two, direct, rules.ignore),
        predicted_labels=_shortcuts(stack.pred.dtype, first_two, direct, None),
        ordering=_ordering(stack.pred.dtype, rules.probabilities),
        values=address(values),
        tops=address(tops),
        classes=rules.label_count,
        models=stack.models,
        extents=tuple(extent for extent, _ in axes),
        samples=math.prod(extent for extent, _ in axes),
        columns=column_count(stack),
        one_vs_rest=rules.task == MULTICLASS,
        first_class=first_class,
        multilabel=rules.task == MULTILABEL,
    )


_VIEWS = ("truth", "pred", "weight")


def column_count(stack: Stack) -> int:
    return stack.pred.shape[-1] if stack.rules.has_columns else 1


def samples_are_closer(inputs: Any) -> bool:
    """Whether neighbouring samples lie closer in memory than neighbouring columns do."""
    pred = inputs.pred
    if inputs.columns == 1:
        return True
    return inputs.extents[2] > 1 and abs(pred.sample_strides[2]) < abs(pred.column_stride)


def class_table(rules: Rules) -> np.ndarray | None:
    """What `Inputs.values` points to."""
    return None if rules.values is None else np.concatenate(rules.sorted_values)


@cache
def mantissa_bits(dtype: np.dtype) -> int:
    return _MANTISSA_BITS.get(dtype_name(dtype), 0)


def scores_type(dtype: np.dtype, compared: bool = True) -> str:
    """The instance of `Scores` in values.cuh that reads predictions of this dtype."""
    if dtype.itemsize == 4 and compared and not is_float(dtype):
        return "Integer32"
    return f"Bits{8 * dtype.itemsize}"


def key_size(dtype: np.dtype) -> int:
    return 8 if scores_type(dtype) in ("Integer32", "Bits64") else 4


@cache
def _ordering(dtype: np.dtype, probabilities: bool) -> Any:
    bits = 8 * dtype.itemsize
    scale, offset, flip = 1, 0, 0
    if is_float(dtype):
        scale, offset = -1, -(1 << bits - 1)
    elif dtype == np.uint64:
        flip = -(1 << 63)
    elif dtype.kind != "i":
        offset = 1 << bits
    lowest, highest = valid_keys(dtype, probabilities)
    # Only a float can be NaN.
    numbers = valid_keys(dtype, False)
    return struct(
        "Ordering",
        scale=scale,
        offset=offset,
        flip=flip,
        lowest=lowest,
        highest=highest,
        lowest_number=numbers[0],
        highest_number=numbers[1],
        is_bool=dtype.kind == "b",
    )


@lru_cache(256)
def _shortcuts(dtype: np.dtype, first_two: tuple[int, ...], direct: int, ignore: int | None) -> Any:
    """`direct` is how many classes, from class 0 on, have consecutive values."""
    known = struct("Shortcuts", ignore_bits=1, class_of_one=_UNSURE)
    if ignore != ignore:  # NaN, which only floats hold
        ignore = None
        if is_float(dtype):  # these bits are set in a quiet NaN of either sign and any payload
            quiet = round_to(np.nan, dtype).view(f"u{dtype.itemsize}").item()
            known.ignore_mask = known.ignore_bits = quiet
    zero, one = [*(_raw_bits(value, dtype) for value in first_two), None, None][:2]
    if zero is not None:
        room = 1 if is_float(dtype) else 1 << 8 * dtype.itemsize - (dtype.kind == "i")
        room = 2 - zero if dtype.kind == "b" else room
        known.zero, known.direct = zero, min(direct, room, (1 << 31) - 1)
        if zero == 0:
            known.plain = (
                known.direct if ignore is None or ignore < 0 else min(ignore, known.direct)
            )
    if one is not None:
        known.one, known.class_of_one = one, 1
    if ignore is not None and (bits := _raw_bits(ignore, dtype)) is not None:
        either_zero = is_float(dtype) and ignore == 0
        known.ignore_mask, known.ignore_bits = (1 << 8 * dtype.itemsize - either_zero) - 1, bits
    return known


def _raw_bits(value: int, dtype: np.dtype) -> int | None:
    """How a dtype stores an integer; None if it cannot."""
    if is_float(dtype):
        stored = round_to(float(value), dtype)
        exact = as_numbers(stored, dtype).item() == float(value)
        return stored.view(f"u{dtype.itemsize}").item() if exact else None
    if dtype.kind == "b":
        return value if value in (0, 1) else None
    limits = np.iinfo(dtype)
    return value % (1 << limits.bits) if limits.min <= value <= limits.max else None
