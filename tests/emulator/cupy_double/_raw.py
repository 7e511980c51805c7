"""RawModule and RawKernel, on the CPU executor."""

import functools
import operator
import re

import numpy

from ..executor import Argument, Kernel, KernelError
from ..machine import machine
from ._array import ndarray
from .cuda import MemoryPointer, runtime
from .cuda._stream import record_launch

DEFAULT_SHARED_BYTES = 48 * 1024
PYTHON_SCALARS = {bool: numpy.bool_, int: numpy.int64, float: numpy.float64}
ARGUMENT_KINDS = {"b": "i", "i": "i", "u": "i", "f": "f", "V": "s"}

_load = functools.cache(Kernel)


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        if not isinstance(code, str) or not isinstance(options, tuple):
            raise TypeError("expected the code as a str and the options as a tuple")
        self.code = code
        self.options = options
        self.name_expressions = tuple(name_expressions or ())
        self._kernels = {}

    def get_function(self, name):
        if name not in self._kernels:
            if name not in self.name_expressions and not self._has_c_linkage(name):
                raise KernelError("launch", f'{name} is neither a name expression nor extern "C"')
            self._kernels[name] = RawKernel._of(_load(self.code, name, self.options))
        return self._kernels[name]

    def _has_c_linkage(self, name):
        return re.search(rf'extern\s+"C"\s*(\{{|[^;{{]*\b{re.escape(name)}\s*\()', self.code)


class RawKernel:
    @classmethod
    def _of(cls, kernel):
        self = cls()
        self._kernel = kernel
        self._shared_limits = {}  # CUDA keeps a function's attributes for each device.
        return self

    name = property(lambda self: self._kernel.name)
    shared_size_bytes = property(lambda self: self._kernel.static_shared_bytes)
    max_threads_per_block = property(lambda self: self._kernel.max_threads)

    @property
    def max_dynamic_shared_size_bytes(self):
        default = DEFAULT_SHARED_BYTES - self.shared_size_bytes
        return self._shared_limits.get(runtime.getDevice(), default)

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        available = machine.shared_bytes_opt_in - self.shared_size_bytes
        if size > available:
            detail = f"{self.name} can opt in to {available} shared bytes, asked for {size}"
            raise KernelError("launch", detail)
        self._shared_limits[runtime.getDevice()] = size

    def __call__(self, grid, block, args, *, shared_mem=0):
        blocks, threads = _length(grid), _length(block)
        limit = self.max_dynamic_shared_size_bytes
        if not 0 <= shared_mem <= limit:
            detail = f"{self.name} may have {limit} dynamic shared bytes, asked for {shared_mem}"
            raise KernelError("launch", detail)
        arguments = [_by_value(argument) for argument in args]
        record_launch(self.name, blocks, threads, shared_mem)
        seed, machine.seed = machine.seed, machine.seed + 1
        device = runtime.getDevice()
        self._kernel.launch(
            blocks, threads, arguments, shared_bytes=shared_mem, device=device, seed=seed
        )


def _length(shape):
    if not isinstance(shape, tuple):
        raise TypeError(f"expected a tuple for the grid and the block, got {shape!r}")
    if any(extent != 1 for extent in shape[1:]):
        raise NotImplementedError("the emulator runs 1-D grids and blocks only")
    return operator.index(shape[0])


def _by_value(value):
    """The bytes that CuPy would hand to the kernel."""
    if isinstance(value, ndarray):
        value = value.data
    if value is None or isinstance(value, MemoryPointer):
        return Argument("p", numpy.uint64(0 if value is None else value.ptr).tobytes())
    if type(value) is int and value >= 2**63:
        value = numpy.uint64(value)
    elif type(value) in PYTHON_SCALARS:
        value = PYTHON_SCALARS[type(value)](value)
    if not isinstance(value, numpy.ndarray | numpy.generic):
        raise TypeError(f"Unsupported type {type(value)}")
    if value.size != 1:
        raise TypeError(f"only a NumPy array of size one can go by value, got shape {value.shape}")
    if value.dtype.kind not in ARGUMENT_KINDS:
        raise TypeError(f"Unsupported dtype {value.dtype}")
    return Argument(ARGUMENT_KINDS[value.dtype.kind], value.tobytes())
