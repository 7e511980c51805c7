"""A stack as the kernels see it: strides, number formats, and what its labels' bits mean."""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.source import address, struct
from gpueval.inputs.array import Array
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
_NO_STRIDES = [0] * 4
_UNSURE = -3  # as in values.cuh


Axis = tuple[int, list[int]]  # its extent, and its stride in each of `named_arrays`


def named_arrays(stack: Stack) -> dict[str, Array]:
    """All that a kernel reads, by the names of their views in `Inputs`."""
    arrays = {"truth": stack.truth, "pred": stack.pred}
    if stack.weight is not None:
        arrays["weight"] = stack.weight
    if stack.slicing is not None:
        arrays["slice"] = stack.slicing.numbers
    return arrays


def case_samples(stack: Stack) -> int:
    """How many samples share each stored slice number: those along its broadcast axes."""
    assert stack.slicing is not None
    numbers = stack.slicing.numbers.data
    return math.prod(n for n, step in zip(numbers.shape, numbers.strides, strict=True) if not step)


def mixed_slices(stack: Stack) -> int:
    """How many slices one block of a count may meet."""
    return (
        1 if stack.slicing is None or case_samples(stack) >= tuning.CASE_SAMPLES else stack.slices
    )


def merged_axes(stack: Stack, row_major: bool = False) -> list[Axis]:
    """The sample axes, as few as can be: the fastest last, or else in their own order."""
    if stack.samples == 0:
        return [(0, _NO_STRIDES)]
    arrays = [array.data for array in named_arrays(stack).values()]
    axes = [
        (extent, [array.strides[axis] for array in arrays])
        for axis, extent in enumerate(stack.sample_shape, start=1)
        if extent > 1
    ]
    merged: list[Axis] = []
    for extent, strides in axes if row_major else sorted(axes, key=lambda a: -abs(a[1][1])):
        if merged and merged[-1][1] == [stride * extent for stride in strides]:
            extent *= merged.pop()[0]
        merged.append((extent, strides))
    return merged


def _case_axis(stack: Stack, axes: list[Axis]) -> Axis | None:
    """The axis along which blocks can take a case each; None if samples differ in slice."""
    changing = [axis for axis in axes if axis[1][-1]] if stack.slicing is not None else []
    if not changing:
        return 1, _NO_STRIDES
    one_slow_axis = len(changing) == 1 and changing[0] is not axes[-1]
    return changing[0] if one_slow_axis and mixed_slices(stack) == 1 else None


def describe(
    stack: Stack,
    values: Any = None,
    tops: Any = None,
    first_class: int = 0,
    by_case: bool = True,
    row_major: bool = False,
) -> Any:
    """The `Inputs` of a stack on the device. `values` is `class_table` there.

    The stack may hold only some of the columns, from `first_class` on. `by_case` is for kernels
    whose blocks can take a case each. Kernels number the samples in the order of memory, unless
    they are to follow the caller's `row_major` one.
    """
    rules, axes = stack.rules, merged_axes(stack, row_major)
    case_axis = _case_axis(stack, axes) if by_case and not row_major else None
    cases, case_strides = case_axis or (1, _NO_STRIDES)
    axes = [axis for axis in axes if axis is not case_axis]
    axes = [(1, case_strides)] * (SAMPLE_AXES - len(axes)) + axes
    column_axis = len(stack.sample_shape) + 1
    views = {}
    for place, (name, array) in enumerate(named_arrays(stack).items()):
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
        ordering=ordering_of(stack.pred.dtype, rules.probabilities),
        values=address(values),
        tops=address(tops),
        classes=rules.label_count,
        models=stack.models,
        slices=stack.slices,
        cases=cases,
        by_sample=case_axis is None and stack.slicing is not None,
        extents=tuple(extent for extent, _ in axes),
        samples=math.prod(extent for extent, _ in axes),
        columns=column_count(stack),
        one_vs_rest=rules.task == MULTICLASS,
        first_class=first_class,
        multilabel=rules.task == MULTILABEL,
    )


def column_count(stack: Stack) -> int:
    return stack.pred.shape[-1] if stack.rules.has_columns else 1


def samples_are_closer(inputs: Any) -> bool:
    """Whether neighbouring samples lie closer in memory than neighbouring columns do."""
    pred = inputs.pred
    if inputs.columns == 1:
        return True
    return inputs.extents[2] > 1 and abs(pred.sample_strides[2]) < abs(pred.column_stride)


def row_team(inputs: Any) -> int:
    """How many lanes of a warp share a row: a power of two, and no more than the columns."""
    return 1 if samples_are_closer(inputs) else min(32, 1 << inputs.columns.bit_length() - 1)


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
def ordering_of(dtype: np.dtype, probabilities: bool) -> Any:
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
