"""The functions at the top of `cupy`."""

import numpy

from ._array import DLPACK_CUDA, SCALARS, compute, ndarray, operand, require_array, store
from .cuda import get_current_stream, runtime
from .cuda._stream import record_launch

LEGACY_DEFAULT_STREAM = 1  # DLPack's name for stream 0.


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


def zeros(shape, dtype=float):
    return full(shape, 0, dtype)


def full(shape, fill_value, dtype=None):
    array = ndarray(shape, numpy.asarray(fill_value).dtype if dtype is None else dtype)
    array.fill(fill_value)
    return array


def arange(start, stop=None, step=1, dtype=None):
    return compute("arange", lambda: numpy.arange(start, stop, step, dtype=dtype))


def asarray(a, dtype=None):
    if isinstance(a, ndarray):
        local = a if a.device.id == runtime.getDevice() else a.copy()
        return local if dtype is None else local.astype(dtype, copy=False)
    if hasattr(a, "__dlpack_device__") and a.__dlpack_device__()[0] == DLPACK_CUDA:
        raise TypeError("asarray ignores the stream of a foreign GPU tensor; use from_dlpack")
    host = numpy.asarray(a, dtype)
    host = host.astype(host.dtype.newbyteorder("="), copy=False)
    if host.flags.f_contiguous and not host.flags.c_contiguous:
        array = ndarray(host.shape[::-1], host.dtype).T
    else:
        array = ndarray(host.shape, host.dtype)
    array.set(host)
    return array


def asnumpy(a, stream=None, order="C"):
    return a.get(stream, order) if isinstance(a, ndarray) else numpy.asarray(a, order=order)


def from_dlpack(array):
    device_type, device_id = array.__dlpack_device__()
    if device_type != DLPACK_CUDA:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    stream = get_current_stream(device_id).ptr or LEGACY_DEFAULT_STREAM
    return array.__dlpack__(stream=stream, max_version=(1, 0)).array.view()


def ascontiguousarray(a, dtype=None):
    dtype = require_array(a).dtype if dtype is None else dtype
    return require_array(a).reshape(a.shape or 1).astype(dtype, "C", copy=False)


def copyto(dst, src, casting="same_kind"):
    # The source may be on another device.
    values = src if isinstance(src, SCALARS) else require_array(src)._host
    numpy.copyto(operand(dst), values, casting)
    record_launch("copy")


def concatenate(tup, axis=0):
    return compute("concatenate", lambda *parts: numpy.concatenate(parts, axis).copy("C"), *tup)


def broadcast_to(array, shape):
    return require_array(array)._view(numpy.broadcast_to(array._host, shape))


def moveaxis(a, source, destination):
    return require_array(a)._view(numpy.moveaxis(a._host, source, destination))


def sort(a):
    result = store(operand(a))
    record_launch("copy")
    result.sort()
    return result


def argsort(a):
    return require_array(a).argsort()


def cumsum(a, axis=None, dtype=None, out=None):
    if axis is not None:
        raise NotImplementedError("CuPy's cumsum is fast only with axis=None")
    if out is None:
        return compute("cumsum", lambda values: numpy.cumsum(values, dtype=dtype), a)
    numpy.cumsum(operand(a), dtype=dtype, out=operand(out))
    record_launch("cumsum")
    return out
