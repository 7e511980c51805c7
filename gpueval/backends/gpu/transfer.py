"""Getting arrays onto the device, and into shapes that one launch can read."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory, out_of_memory
from gpueval.backends.gpu.layout import SAMPLE_AXES, case_samples, merged_axes
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import CUPY, OWN, from_cupy
from gpueval.inputs.stack import Slicing, Stack, sample_blocks
from gpueval.numerics.keys import storage_dtype


def empty(device: Device, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    memory = Memory(device)
    array = memory.keep(device.cupy.empty(shape, storage_dtype(dtype)))
    return Array(from_cupy(array, OWN, memory).data, dtype, "gpu")


def on_device(
    device: Device, array: Array, dtype: np.dtype | None = None, may_wait: bool = True
) -> Array:
    """The array itself, or a copy that keeps its order in memory and its broadcast axes.

    `dtype` is another integer type for an array of integers that are not negative.
    """
    if array.place == "gpu" and (dtype is None or dtype == array.dtype):
        return array
    strides = array.data.strides
    index = tuple(slice(None) if stride else slice(1) for stride in strides)
    axes = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    if array.place == "gpu" and 0 not in array.shape:
        copied = array.data[index].transpose(tuple(axes)).as_bits(device.cupy).astype(dtype, "C")
    else:
        once = array.stored(index).transpose(axes)
        copied = device.upload(once, once.dtype if dtype is None else dtype, may_wait)
    view = from_cupy(copied, CUPY).data.transpose(tuple(np.argsort(axes).tolist()))
    kept = tuple(new if old else 0 for new, old in zip(view.strides, strides, strict=True))
    return Array(view.restrided(array.shape, kept), array.dtype if dtype is None else dtype, "gpu")


def number_dtype(slices: int) -> np.dtype:
    """The two that `read_slice` in loading.cuh knows."""
    return np.dtype(np.uint16 if slices <= 1 << 16 else np.uint32)


def _number_bytes(stack: Stack) -> int:
    """The size of the upload that a stack's slices need."""
    if stack.slicing is None or stack.slicing.numbers.place == "gpu":
        return 0
    return stack.samples // max(1, case_samples(stack)) * number_dtype(stack.slices).itemsize


def _uploaded(device: Device, stack: Stack) -> Stack:
    uploaded = Stack.of((on_device(device, array) for array in stack.arrays), stack.rules)
    if stack.slicing is not None:
        numbers, size = stack.slicing
        # A meter never waits for cases, whose numbers are few beside its batch.
        may_wait = _number_bytes(stack) > tuning.UPLOAD_BYTES // 2
        uploaded.slicing = Slicing(on_device(device, numbers, number_dtype(size), may_wait), size)
    return uploaded


def launchable_parts(device: Device, stack: Stack) -> Iterator[tuple[Stack, bool]]:
    """At least one part on the device, each fit for one launch, and whether it is the last.

    The caller must drop a part before it asks for the next, or two uploads are alive at once.
    """
    host_bytes = sum(a.data.size * a.dtype.itemsize for a in stack.arrays if a.place != "gpu")
    host_bytes += _number_bytes(stack)
    most = tuning.LAUNCH_SAMPLES
    if host_bytes > tuning.UPLOAD_BYTES:
        most = min(most, max(1, stack.samples * tuning.UPLOAD_BYTES // host_bytes))
    waiting = _cut(stack, most) if stack.samples > most else [stack]
    while waiting:
        part = waiting.pop()
        try:
            part = _uploaded(device, part)
        except MemoryError as error:
            if part.samples <= 1:
                raise out_of_memory(device, "one sample", "Use fewer models in a call") from error
            waiting += _cut(part, part.samples // 2)
            continue
        if len(merged_axes(part)) > SAMPLE_AXES:
            long_axes = [extent for extent in part.sample_shape if extent > 1]
            waiting += _cut(part, math.prod(long_axes[-SAMPLE_AXES:]))
        else:
            yield part, not waiting


def _cut(stack: Stack, most: int) -> list[Stack]:
    """Parts of at most so many samples, the first one last."""
    blocks = sample_blocks(stack.sample_shape, most)
    return [stack.part(slice(None), block) for block in reversed(blocks)]


def resident(device: Device, stack: Stack, row_major: bool = False) -> Stack:
    """The whole stack on the device, with no more sample axes than the kernels take."""
    stack = _uploaded(device, stack)
    if len(merged_axes(stack, row_major)) <= SAMPLE_AXES:
        return stack

    def dense(array: Array) -> Array:
        target = empty(device, array.shape, array.dtype)
        device.cupy.copyto(target.data.as_bits(device.cupy), array.data.as_bits(device.cupy))
        return target

    return stack.mapped(dense)


def joined(device: Device, stacks: list[Stack]) -> Stack:
    """Stacks that differ only in the values of their predictions, as one."""
    cupy, first, start = device.cupy, stacks[0], 0
    shape = (sum(stack.models for stack in stacks), *first.pred.shape[1:])
    pred = empty(device, shape, first.pred.dtype)
    bits = pred.data.as_bits(cupy)
    for stack in stacks:
        bits[start : start + stack.models] = on_device(device, stack.pred).data.as_bits(cupy)
        start += stack.models
    return replace(first, pred=pred)


def copy(device: Device, source: Array, target: Array) -> None:
    """`Backend.copy`, inside a queue."""
    if 0 in source.shape:
        return
    model_stride, step, *class_stride = target.data.strides
    samples = source.shape[1 : len(source.shape) - len(class_stride)]
    strides = [step * math.prod(samples[axis + 1 :]) for axis in range(len(samples))]
    shaped = target.data.restrided(source.shape, (model_stride, *strides, *class_stride))
    blocks: list[tuple[slice, ...]] = [()]
    if source.place != "gpu":
        blocks = sample_blocks(source.shape, max(1, tuning.UPLOAD_BYTES // source.dtype.itemsize))
    cupy = device.cupy
    for block in blocks:
        part = on_device(device, source[block])
        cupy.copyto(shaped[block].as_bits(cupy), part.data.as_bits(cupy))
