"""Compiles with g++ what CuPy would give to NVRTC, and launches it on the executor.

The kernels that CuPy writes itself (copies, arithmetic, reductions, indexing) are compiled from
its own source and headers. They are trusted, so only the bounds of their arrays are checked.
"""

import ctypes
import functools
import re
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy

from .. import build
from ..executor import Argument, Kernel, KernelError
from ..machine import Launch, ledger, machine
from . import memory, streams

DEFAULT_SHARED_BYTES = 48 * 1024
PRELUDE = Path(__file__).with_name("cupy_prelude.h")
# The prelude stands in for these, which need much of CUDA's C++ library.
HEAVY_HEADERS = ("cuda_fp16.h", "cuda_bf16.h", "cupy/complex.cuh", "cupy/atomics.cuh")
DYNAMIC_SHARED = re.compile(r"extern __shared__ (.*) (\w+)\[\];")
PYTHON_SCALARS = {bool: numpy.bool_, int: numpy.int64, float: numpy.float64}
ARGUMENT_KINDS = {"b": "i", "i": "i", "u": "i", "f": "f"}

_compiled = functools.cache(Kernel)
_programs: dict[bytes, "Program"] = {}  # By the stand-in for their machine code.
modules: dict[int, "Program"] = {}
functions: dict[int, "Function"] = {}


class _Call(threading.local):
    arguments = None  # Of the RawModule kernel that is being launched.


_call = _Call()


@dataclass(frozen=True)
class Program:
    source: str
    options: tuple[str, ...]
    name_expressions: tuple[str, ...]

    @property
    def is_cupys(self) -> bool:
        return re.search(r'#include [<"]cupy/', self.source) is not None


def compile_program(real_compile, source, options=(), arch=None, filename="", names=None, *rest):
    """Stands in for NVRTC, which also gets the source if the machine asks for that."""
    program = Program(source, tuple(options), tuple(names or ()))
    if machine.nvrtc:
        import cupy

        versions = cupy.__version__, cupy.cuda.nvrtc.getVersion(), machine.compute_capability
        build.once(
            repr((program, versions)),
            lambda: real_compile(source, options, arch, filename, names, *rest),
        )
    code = b"program %d" % hash(program)
    _programs[code] = program
    return code, {name: name for name in program.name_expressions} or None


def load_module(code: bytes) -> int:
    if code not in _programs:
        raise KernelError("launch", "the emulator cannot run machine code, only source")
    handle = next(streams.handles)
    modules[handle] = _programs[code]
    ledger.modules += 1
    return handle


def load_function(module: int, name: str) -> int:
    program, handle = modules[module], next(streams.handles)
    functions[handle] = (CupysFunction if program.is_cupys else Function)(program, name)
    return handle


class Function:
    """One of our kernels, on one device."""

    def __init__(self, program: Program, name: str):
        c_linkage = rf'extern\s+"C"\s*(\{{|[^;{{]*\b{re.escape(name)}\s*\()'
        if name not in program.name_expressions and not re.search(c_linkage, program.source):
            raise KernelError("launch", f'{name} is neither a name expression nor extern "C"')
        self.program, self.name, self.device = program, name, streams.thread.device
        self._opted_in = None

    @functools.cached_property
    def kernel(self) -> Kernel:
        macros = tuple(option for option in self.program.options if option.startswith(("-D", "-U")))
        return _compiled(self.program.source, self.name, macros)

    @property
    def shared_limit(self) -> int:
        if self._opted_in is None:
            return DEFAULT_SHARED_BYTES - self.kernel.static_shared_bytes
        return self._opted_in

    def opt_in(self, size: int) -> None:
        static = 0 if machine.stub_launches else self.kernel.static_shared_bytes
        available = machine.shared_bytes_opt_in - static
        if size > available:
            detail = f"{self.name} can opt in to {available} shared bytes, asked for {size}"
            raise KernelError("launch", detail)
        self._opted_in = size

    def launch(self, blocks, threads, shared_bytes, stream, parameters) -> None:
        given, _call.arguments = _call.arguments, None
        entry = Launch(self.name, self.device, stream.handle, blocks, threads, shared_bytes)
        if machine.stub_launches:
            ledger.launches.append(entry)
            return
        self.kernel.check_shape(blocks, threads)
        if shared_bytes > self.shared_limit:
            detail = f"may have {self.shared_limit} dynamic shared bytes, asked for {shared_bytes}"
            raise KernelError("launch", f"{self.name} {detail}")
        if given is not None:
            self.kernel.check_arguments([_described(argument) for argument in given])
        ledger.launches.append(entry)
        seed, machine.seed = machine.seed, machine.seed + 1
        values, regions = self._values(parameters), memory.live_arrays()
        options = {"shared_bytes": shared_bytes, "device": self.device, "seed": seed}
        stream.submit(lambda: self.kernel.launch(blocks, threads, values, regions, **options))

    def _values(self, parameters):
        """A copy of each argument, as the driver takes at a launch."""
        sizes = self.kernel.parameter_sizes
        addresses = (ctypes.c_void_p * len(sizes)).from_address(parameters) if sizes else ()
        return [ctypes.string_at(at, size) for at, size in zip(addresses, sizes, strict=True)]


class CupysFunction(Function):
    """A kernel that CuPy wrote."""

    @functools.cached_property
    def kernel(self) -> Kernel:
        import cupy

        headers = Path(cupy.__file__).parent / "_core" / "include"
        source = DYNAMIC_SHARED.sub(r"\1* \2 = (\1*)shared_words;", self.program.source)
        # The cache of builds knows only this text, so it names what the headers depend on.
        source = f"// CuPy {cupy.__version__}\n{PRELUDE.read_text()}\n{source}"
        options = (f"-I{build.empty_headers(HEAVY_HEADERS)}", f"-I{headers}")
        try:
            return _compiled(source, self.name, options, checked=False)
        except build.CompileError as error:
            message = f"The emulator cannot run CuPy's kernel {self.name}:\n{error}"
            raise NotImplementedError(message) from None

    @functools.cached_property
    def _arrays(self) -> dict[int, bool]:
        """The positions of the array parameters, and whether each is written."""
        listed = re.search(rf"\b{self.name}\s*\((.*?)\)", self.program.source, re.DOTALL)[1]
        parameters = re.sub(r"<[^()]*?>", "", listed).split(",")
        return {i: "const" not in text for i, text in enumerate(parameters) if "CArray" in text}

    def launch(self, blocks, threads, shared_bytes, stream, parameters) -> None:
        _call.arguments = None
        if machine.stub_launches:
            ledger.launches.append(Launch(self.name, self.device, stream.handle))
            return
        values = self._values(parameters)
        for position, writes in self._arrays.items():
            start, size, *axes = numpy.frombuffer(values[position], numpy.int64).tolist()
            shape, strides = axes[: len(axes) // 2], axes[len(axes) // 2 :]
            if size:
                reach = [(n - 1) * stride for n, stride in zip(shape, strides, strict=False)]
                lowest = start + sum(span for span in reach if span < 0)
                memory.check(lowest, sum(map(abs, reach)) + 1, writes, self.name)
        # `searchsorted` returns from within its loop, so it needs a thread for each value.
        source = self.program.source
        if "CUPY_FOR" in source and "threadIdx" not in source and "searchsorted" not in self.name:
            blocks = threads = 1  # Its loop strides over any grid, and one thread is quickest.
        ledger.launches.append(Launch(self.name, self.device, stream.handle))
        regions = memory.live_arrays()  # Atomics are checked in any kernel.
        options = {"shared_bytes": shared_bytes, "device": self.device}
        stream.submit(lambda: self.kernel.launch(blocks, threads, values, regions, **options))


def _described(value) -> Argument:
    """What CuPy makes of an argument."""
    if type(value) in PYTHON_SCALARS:
        value = PYTHON_SCALARS[type(value)](0)
    if isinstance(value, numpy.ndarray | numpy.generic):
        return Argument(ARGUMENT_KINDS.get(value.dtype.kind, "s"), value.nbytes)
    return Argument("p", 8)


def with_checked_arguments(module_class: type) -> type:
    """CuPy's RawModule, whose kernels show us their arguments: a driver gets only addresses."""

    class RawModule(module_class):
        def get_function(self, name):
            return _ShowingKernel(super().get_function(name))

    return RawModule


class _ShowingKernel:
    def __init__(self, kernel):
        vars(self)["_kernel"] = kernel

    def __call__(self, grid, block, args, **options):
        if 0 in grid or 0 in block:  # CuPy would quietly make that 1.
            raise KernelError("launch", f"a grid of {grid} blocks of {block} threads")
        _call.arguments = args
        try:
            self._kernel(grid, block, args, **options)
        finally:
            _call.arguments = None

    def __getattr__(self, name):
        return getattr(self._kernel, name)

    def __setattr__(self, name, value):
        setattr(self._kernel, name, value)
