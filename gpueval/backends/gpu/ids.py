"""Numbers ids where they lie. Only the distinct ones go to the host.

A sample of the ids nearly always shows all the common ones, so only the others have to be sorted.
"""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.layout import ordering_of
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.transfer import empty, number_dtype, on_device
from gpueval.inputs.array import Array
from gpueval.inputs.ids import Ids
from gpueval.numerics.keys import as_numbers, is_float, key_values, storage_dtype

_ROOM_PER_SAMPLED = 256  # so many times the sample's ids can be listed without a second try


def number_ids(device: Device, ids: Array, within: Array | None, size: int, listed: bool) -> Ids:
    """`Numberer.number_ids`, inside a queue."""
    bits, dtype = _stored_once(device, ids), ids.dtype
    if within is not None:
        bits = _stored_once(device, within).astype(np.uint64) * np.uint64(size) + bits
        dtype = np.dtype(np.int64)
    flat = bits.reshape(-1)
    known = _distinct_keys(device, flat, dtype)
    numbers = empty(device, bits.shape, number_dtype(known.size)).data
    fields = {"numbers": numbers.pointer, "number_size": numbers.dtype.itemsize}
    _look_up(device, "number_ids", flat, dtype, known, **fields)
    if numbers.shape != ids.shape:
        numbers = numbers.restrided(ids.shape, (numbers.strides[0], *[0] * (numbers.ndim - 1)))
    # A NaN's key lies beyond every number's, at one end or the other.
    distinct = _values((known if listed else known[:: max(1, known.size - 1)]).get(), dtype)
    missing = (distinct != distinct).any()
    return Ids(numbers, distinct if listed or missing else np.arange(known.size))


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


def _distinct_keys(device: Device, ids: Any, dtype: np.dtype) -> Any:
    cupy = device.cupy

    def unknown(some: Any, known: Any, room: int) -> tuple[Any, Any]:
        keys, count = cupy.empty(room, np.int64), device.zeros(1)
        fields = {"unknown": address(keys), "unknown_count": address(count), "room": room}
        _look_up(device, "list_unknown_ids", some, dtype, known, **fields)
        return keys, count

    some = ids[:: ids.size // tuning.SAMPLED_IDS | 1]  # odd, since ids often repeat in even cycles
    sample = unknown(some, cupy.empty(0, np.int64), some.size)[0]
    sample.sort()
    others, counted = unknown(ids, sample, min(ids.size, _ROOM_PER_SAMPLED * sample.size))
    if (count := counted.item()) > others.size:
        others = unknown(ids, sample, count)[0]
    return cupy.unique(cupy.concatenate([sample, others[:count]]))


def _look_up(
    device: Device, kernel: str, ids: Any, dtype: np.dtype, known: Any, **fields: int
) -> None:
    job = struct("Numbering", ids=address(ids), stride=ids.strides[0], count=ids.size, **fields)
    job.id_size, job.ordering = dtype.itemsize, ordering_of(dtype, False)
    job.known, job.known_count = address(known), known.size
    device.launch_threads("ids.cu", kernel, ids.size, job)


def _values(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The ids that have these keys, in the dtype that `Array.numbers` gives."""
    if is_float(dtype):
        wide = as_numbers(np.empty(0, storage_dtype(dtype)), dtype).dtype
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return key_values(keys, dtype).astype(wide)
    return (keys ^ ordering_of(dtype, False).flip).astype(dtype)
