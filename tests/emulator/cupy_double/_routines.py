"""The functions at the top of `cupy`."""

import numpy

from ..machine import ledger
from ._array import DLPACK_CUDA, ndarray, operand
from .cuda import get_current_stream
from .cuda._stream import record_launch

LEGACY_DEFAULT_STREAM = 1  # DLPack's name for stream 0.


def empty(shape, dtype=float):
    return ndarray(shape, dtype)


def zeros(shape, dtype=float):
    array = ndarray(shape, dtype)
    array.fill(0)
    return array


def asarray(a, dtype=None):
    if hasattr(a, "__dlpack_device__") and a.__dlpack_device__()[0] == DLPACK_CUDA:
        raise TypeError("asarray ignores the stream of a foreign GPU tensor; use from_dlpack")
    host = numpy.asarray(a, dtype)
    host = host.astype(host.dtype.newbyteorder("="), copy=False)
    if host.flags.f_contiguous and not host.flags.c_contiguous:
        array = ndarray(host.shape[::-1], host.dtype).T
    else:
        array = ndarray(host.shape, host.dtype)
    array._host[...] = host
    ledger.bytes_to_device += array.nbytes
    return array


def from_dlpack(array):
    device_type, device_id = array.__dlpack_device__()
    if device_type != DLPACK_CUDA:
        raise TypeError("CPU arrays cannot be directly imported to CuPy")
    stream = get_current_stream(device_id).ptr or LEGACY_DEFAULT_STREAM
    return array.__dlpack__(stream=stream, max_version=(1, 0)).array[...]


def copyto(dst, src, casting="same_kind"):
    numpy.copyto(operand(dst), operand(src), casting)
    record_launch("copy")


def cumsum(a, axis=None, dtype=None, out=None):
    if axis is not None:
        raise NotImplementedError("CuPy's cumsum is fast only with axis=None")
    numpy.cumsum(operand(a), dtype=dtype, out=operand(out))
    record_launch("cumsum")
    return out
