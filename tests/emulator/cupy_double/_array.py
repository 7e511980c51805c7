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
SCALARS = (bool, int, float, numpy.number, numpy.bool_)


class Flags(NamedTuple):
    c_contiguous: bool
    f_contiguous: bool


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

    @property
    def flags(self):
        return Flags(self._host.flags.c_contiguous, self._host.flags.f_contiguous)

    def __len__(self):
        return len(self._host)

    def __repr__(self):
        return f"<emulated {self._host!r} on device {self.device.id}>"

    # Views

    def view(self, dtype=None):
        return self._view(self._host.view(self.dtype if dtype is None else dtype))

    def reshape(self, *shape):
        host = self._host.reshape(*shape)
        if self.size and not numpy.may_share_memory(host, self._host):
            return compute("copy", lambda values: values.reshape(*shape), self)
        return self._view(host)

    def transpose(self, *axes):
        return self._view(self._host.transpose(*axes))

    def swapaxes(self, axis1, axis2):
        return self._view(self._host.swapaxes(axis1, axis2))

    T = property(transpose)

    def __getitem__(self, key):
        key, gathers = _host_key(key)
        if gathers:
            return compute("take", lambda values: values[key], self)
        return self._view(self._host[key])

    # Work on the device

    def __setitem__(self, key, value):
        key, scatters = _host_key(key)
        operand(self)[key] = operand(value)
        record_launch("scatter" if scatters else "fill" if isinstance(value, SCALARS) else "copy")

    def fill(self, value):
        if not isinstance(value, SCALARS):
            raise TypeError(f"expected a scalar, got {type(value).__name__}")
        self[...] = value

    def copy(self, order="C"):
        # As in CuPy, the copy lands on the current device, wherever the original is.
        record_launch("copy")
        return store(self._host.copy(order))

    def astype(self, dtype, order="K", *, copy=True):
        if not copy and self._host.astype(dtype, order, copy=False) is self._host:
            return self
        return compute("astype", lambda values: values.astype(dtype, order), self)

    def min(self, axis=None):
        return compute("min", lambda values: values.min(axis), self)

    def max(self, axis=None):
        return compute("max", lambda values: values.max(axis), self)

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
        if not self.flags.c_contiguous:
            record_launch("copy")
        record_sync("get", stream)
        ledger.bytes_to_host += self.nbytes
        return self._host.copy(order)

    def set(self, arr):
        if not isinstance(arr, numpy.ndarray):
            raise TypeError("Only numpy.ndarray can be set to cupy.ndarray")
        if arr.dtype != self.dtype:
            raise TypeError(f"{arr.dtype} array cannot be set to {self.dtype} array")
        if arr.shape != self.shape:
            raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
        if not any(self.flags):
            raise RuntimeError("Cannot set to non-contiguous array")
        ledger.bytes_to_device += self.nbytes
        self._host[...] = arr

    def item(self):
        return self.get().item()

    def __bool__(self):
        return bool(self.item())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    # Protocols

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_function__(self, func, types, args, kwargs):
        return NotImplemented

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.device.id

    def __dlpack__(self, *, stream=None, max_version=None):
        return Capsule(self)

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "strides": None if self.flags.c_contiguous else self.strides,
            "data": (self.data.ptr, False),
            "stream": get_current_stream().ptr or 1,
        }


def operand(value):
    """What NumPy computes on, for something that one of CuPy's own kernels could take."""
    if isinstance(value, SCALARS):
        return value
    require_array(value)
    if value.device.id != runtime.getDevice():
        raise ValueError(
            f"The array is on device {value.device.id}, not the current one, {runtime.getDevice()}"
        )
    return value._host


def require_array(value):
    if not isinstance(value, ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    return value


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
    """The index for NumPy, and whether it holds an array."""
    parts = key if isinstance(key, tuple) else (key,)
    host_parts = [_host_index(part) for part in parts]
    if not any(part is Ellipsis for part in parts):
        host_parts.append(Ellipsis)  # So that one element is a 0-D view, not a scalar.
    return tuple(host_parts), any(isinstance(part, ndarray) for part in parts)


def _host_index(part):
    if isinstance(part, ndarray) and part.dtype.kind in "iu":
        return operand(part)
    if part is None or part is Ellipsis or type(part) in (int, slice):
        return part
    if isinstance(part, numpy.integer):
        return int(part)
    raise TypeError(f"expected integers, slices or integer device arrays as index, got {part!r}")


def _add_operators():
    def define(name, method):
        setattr(ndarray, f"__{name}__", method)

    def forward(name):
        return lambda *inputs: compute(name, getattr(operator, f"__{name}__"), *inputs)

    def reflected(name):
        return lambda self, other: forward(name)(other, self)

    def in_place(name):
        def method(self, other):
            getattr(operator, f"__i{name}__")(operand(self), operand(other))
            record_launch(name)
            return self

        return method

    for name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"):
        define(name, forward(name))
        define(f"r{name}", reflected(name))
        define(f"i{name}", in_place(name))
    for name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "invert"):
        define(name, forward(name))


_add_operators()
