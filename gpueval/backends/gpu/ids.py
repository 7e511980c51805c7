"""Numbers ids where they lie. Only the distinct ones go to the host.

A sample of the ids nearly always shows all the common ones, so only the others have to be sorted.
"""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, out_of_memory
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.transfer import empty, number_dtype, on_device
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import GpuView
from gpueval.inputs.ids import Ids, numbered
from gpueval.numerics.keys import storage_dtype

BITS = {1: "unsigned char", 2: "unsigned short", 4: "unsigned", 8: "u64"}  # by size in bytes


def number_ids(device: Device, ids: Array, within: Array | None, size: int) -> Ids:
    """`Numberer.number_ids`, inside a queue."""
    try:
        if within is None:
            numbers, distinct = _numbered(device, _stored_once(device, ids), ids.dtype)
        else:
            major, minor = (_stored_once(device, array) for array in (within, ids))
            pairs = major.astype(np.uint64) * np.uint64(size) + minor
            numbers, distinct = _numbered(device, pairs, np.dtype(np.int64))
    except MemoryError as error:
        what = f"numbering {ids.data.size:,} ids"
        raise out_of_memory(device, what, "Pass the ids as a NumPy array") from error
    if numbers.shape != ids.shape:
        numbers = numbers.restrided(ids.shape, (numbers.strides[0], *[0] * (numbers.ndim - 1)))
    return Ids(numbers, distinct)


def renumbered(device: Device, numbers: Array, places: np.ndarray, size: int) -> Array:
    """`Numberer.renumbered`, inside a queue."""
    target = empty(device, numbers.shape, number_dtype(size))
    table = device.upload(places, target.dtype)
    table.take(numbers.data.as_bits(device.cupy), out=target.data.as_bits(device.cupy))
    return target


def _stored_once(device: Device, ids: Array) -> Any:
    """The ids' bits. An id that is broadcast over its case is taken once."""
    if not any(ids.data.strides[1:]):
        ids = ids[(slice(None), *[slice(1)] * (ids.data.ndim - 1))]
    return on_device(device, ids).data.as_bits(device.cupy)


def _numbered(device: Device, bits: Any, dtype: np.dtype) -> tuple[GpuView, np.ndarray]:
    flat = bits.reshape(-1)
    known = _distinct_bits(device, flat)
    stored = known.get().view(storage_dtype(dtype))
    places, distinct = numbered(Array(stored, dtype).numbers())
    numbers = empty(device, bits.shape, number_dtype(len(distinct))).data
    places = device.upload(places, np.uint32)
    fields = {"numbers": numbers.pointer, "number_size": numbers.dtype.itemsize}
    _look_up(device, "number_ids", flat, known, places=address(places), **fields)
    return numbers, distinct


def _distinct_bits(device: Device, ids: Any) -> Any:
    cupy = device.cupy
    step = ids.size // tuning.SAMPLED_IDS | 1  # odd, since ids often take turns in even cycles
    sample = cupy.sort(ids[::step])
    listed, unknown = cupy.empty(sample.size + ids.size, ids.dtype), device.zeros(1)
    listed[: sample.size] = sample
    fields = {"unknown": address(listed[sample.size :]), "unknown_count": address(unknown)}
    _look_up(device, "list_unknown_ids", ids, sample, **fields)
    return cupy.unique(listed[: sample.size + unknown.item()])


def _look_up(device: Device, kernel: str, ids: Any, known: Any, **fields: int) -> None:
    job = struct("Numbering", ids=address(ids), stride=ids.strides[0], count=ids.size, **fields)
    job.known, job.known_count = address(known), known.size
    device.launch_threads("ids.cu", f"{kernel}<{BITS[ids.itemsize]}>", ids.size, job)
