"""The device array: a NumPy view that never shows itself as one."""

import math
import operator
from typing import NamedTuple

import numpy

from ..machine import ledger
from .cuda import Device, runtime
from .cuda._stream import get_current_stream, record_launch, record_sync
from .cuda.memory import Allocation, MemoryPointer

DLPACK_CUDA = 2


class Capsule(NamedTuple):
    """Stands in for a DLPack capsule, which no real library could open."""

    array: "ndarray"


class ndarray:
    __slots__ = ("__weakref__", "_allocation", "_host")
    __array_ufunc__ = None
    __hash__ = None

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        dtype = numpy.dtype(dtype)
        if dtype.kind not in "biuf":
            raise ValueError(f"Unsupported dtype {dtype}")
        shape = numpy.broadcast_shapes(shape)
        if memptr is None:
            self._allocation = Allocation(math.prod(shape) * dtype.itemsize)
            self._host = self._allocation.bytes.view(dtype).reshape(shape)
        else:  # NumPy refuses strides that leave the buffer.
            self._allocation, offset = memptr.mem, memptr.ptr - memptr.mem.ptr
            self._host = numpy.ndarray(shape, dtype, memptr.mem.bytes, offset, strides)

    def _view(self, host):
        view = object.__new__(ndarray)
        view._allocation, view._host = self._allocation, host
        return view

    # Description

    shape = property(lambda self: self._host.shape)
    dtype = property(lambda self: self._host.dtype)
    strides = property(lambda self: self._host.strides)
    ndim = property(lambda self: self._host.ndim)
    size = property(lambda self: self._host.size)
    nbytes = property(lambda self: self._host.nbytes)
    itemsize = property(lambda self: self._host.itemsize)
    device = property(lambda self: Device(self._allocation.device_id))

    @property
    def data(self):
        address = self._host.ctypes.data if self._allocation.ptr else 0
        return MemoryPointer(self._allocation, address - self._allocation.ptr)

    def __len__(self):
        return len(self._host)

    def __repr__(self):
        return f"<emulated {self._host!r} on device {self.device.id}>"

    # Views

    def reshape(self, *shape):
        host = self._host.reshape(*shape)
        if self.size and not numpy.may_share_memory(host, self._host):
            return compute("copy", lambda values: values.reshape(*shape), self)
        return self._view(host)

    def transpose(self, *axes):
        return self._view(self._host.transpose(*axes))

    T = property(transpose)

    def __getitem__(self, key):
        return self._view(self._host[_host_key(key)])

    # Work on the device

    def fill(self, value):
        operand(self).fill(operator.index(value))
        record_launch("fill")

    def copy(self, order="C"):
        # As in CuPy, the copy lands on the current device, wherever the original is.
        record_launch("copy")
        return store(self._host.copy(order))

    def take(self, indices, axis=None):
        return compute("take", lambda values, at: values.take(at, axis), self, indices)

    def sort(self):
        _require_vector(self)
        operand(self).sort()
        record_launch("sort")

    def argsort(self):
        _require_vector(self)
        return compute("argsort", lambda values: values.argsort(kind="stable"), self)

    # Transfers

    def get(self, stream=None, order="C"):
        if not self._host.flags.c_contiguous:
            with stream or get_current_stream():
                record_launch("copy")
        record_sync("get", stream)
        ledger.bytes_to_host += self.nbytes
        return self._host.copy(order)

    def __bool__(self):
        raise TypeError("The truth of a device array would wait for the GPU. Use `.get()`.")

    # Protocols

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_function__(self, func, types, args, kwargs):
        return NotImplemented

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.id

    def __dlpack__(self, *, stream=None, max_version=None):
        return Capsule(self)


def operand(value):
    """What NumPy computes on, for something that one of CuPy's own kernels could take."""
    if not isinstance(value, ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if value.device.id != runtime.getDevice():
        raise ValueError(
            f"The array is on device {value.device.id}, not the current one, {runtime.getDevice()}"
        )
    return value._host


def store(values):
    """A new array on the current device, with the axes in the same order in memory."""
    values = numpy.asarray(values)
    slowest_first = sorted(range(values.ndim), key=lambda axis: -abs(values.strides[axis]))
    array = ndarray([values.shape[axis] for axis in slowest_first], values.dtype)
    array = array.transpose([slowest_first.index(axis) for axis in range(values.ndim)])
    array._host[...] = values
    return array


def compute(name, function, *inputs):
    """One of CuPy's own kernels: a launch, and a new array for its result."""
    with numpy.errstate(all="ignore"):
        result = function(*map(operand, inputs))
    record_launch(name)
    return store(result)


def _require_vector(array):
    if array.ndim != 1:
        raise NotImplementedError("only a 1-D sort is a radix sort in CuPy")


def _host_key(key):
    parts = key if isinstance(key, tuple) else (key,)
    if not all(part is None or part is Ellipsis or type(part) in (int, slice) for part in parts):
        raise TypeError(f"expected integers or slices as index, got {key!r}")
    # With an ellipsis, one element is a 0-D view and not a scalar.
    return parts if any(part is Ellipsis for part in parts) else (*parts, Ellipsis)
