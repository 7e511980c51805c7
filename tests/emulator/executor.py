"""Launches a CUDA kernel on the CPU, and raises KernelError on its first fault."""

import ctypes
import functools
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import NamedTuple

from . import build

MAX_BLOCKS = 2**31 - 1
MAX_THREADS = 1024

KIND_NAMES = {"i": "integer", "f": "float", "p": "pointer", "s": "struct"}
# An address may be passed as an integer, and a struct may wrap anything.
ACCEPTED_KINDS = {"i": "is", "f": "fs", "p": "pis", "s": "ifps"}


class KernelError(AssertionError):
    """A launch that would be wrong on a GPU. No handler for CUDA's errors will swallow it."""

    def __init__(self, kind: str, detail: str):
        super().__init__(kind, detail)
        self.kind = kind

    def __str__(self):
        return ": ".join(self.args)


class Argument(NamedTuple):
    kind: str  # A key of KIND_NAMES.
    size: int


class Region(NamedTuple):
    """An array's memory."""

    start: int
    size: int
    device: int
    writable: bool


class _Description(ctypes.Structure):  # See native/export.h.
    _fields_ = (
        ("max_threads", c_int),
        ("parameter_count", c_int),
        ("parameter_sizes", c_int * 64),
        ("parameter_kinds", c_char * 64),
    )


class _Launch(ctypes.Structure):  # See native/state.h.
    _fields_ = (
        ("entry", c_void_p),
        ("arguments", ctypes.POINTER(c_char_p)),
        ("blocks", c_uint),
        ("threads", c_uint),
        ("dynamic_shared_bytes", c_uint),
        ("device", c_uint),
        ("seed", c_uint),
        ("fault_kind", c_char_p),
        ("fault_offset", c_size_t),
        ("fault_message", c_char * 256),
    )


@functools.cache
def runtime():
    """The native runtime. It is not re-entrant; PyDLL holds the GIL, so calls never overlap."""
    library = ctypes.PyDLL(str(build.runtime_library()))
    library.add_allocation.argtypes = (c_size_t, c_size_t, c_uint, c_bool)
    library.remove_allocation.argtypes = (c_size_t,)
    library.static_shared_bytes.argtypes = (c_void_p,)
    library.static_shared_bytes.restype = c_size_t
    return library


_known_regions: set[Region] = set()


def _show_regions(regions):
    """Make these the arrays that the runtime knows of."""
    wanted = set(regions.values())
    for region in _known_regions - wanted:
        runtime().remove_allocation(region.start)
    for region in wanted - _known_regions:
        runtime().add_allocation(*region)
    _known_regions.clear()
    _known_regions.update(wanted)


class Kernel:
    """One compiled instance of a kernel."""

    def __init__(self, source: str, name: str, options: tuple[str, ...], checked: bool = True):
        self.name = name
        self._path = build.kernel_library(source, name, options, checked)
        library = ctypes.CDLL(str(self._path))
        description = _Description.in_dll(library, "description")
        self._entry = ctypes.cast(library.entry, c_void_p)
        self._kinds = description.parameter_kinds.decode()
        self.parameter_sizes = description.parameter_sizes[: description.parameter_count]
        self.max_threads = min(description.max_threads, MAX_THREADS)
        self.static_shared_bytes = runtime().static_shared_bytes(self._entry)

    def launch(
        self,
        blocks: int,
        threads: int,
        arguments: Sequence[bytes],
        regions: Mapping[int, Region],
        *,
        shared_bytes: int = 0,
        device: int = 0,
        seed: int = 0,
    ):
        """Run it now, on the arrays in `regions`. Only one thread may do so at a time."""
        _show_regions(regions)
        pointers = (c_char_p * len(arguments))(*arguments)
        launch = _Launch(self._entry, pointers, blocks, threads, shared_bytes, device, seed)
        runtime().run(ctypes.byref(launch))
        if launch.fault_kind:
            summary = f"{self.name}, seed {seed}, {launch.fault_message.decode()}"
            lines = build.source_lines(self._path, launch.fault_offset)
            raise KernelError(launch.fault_kind.decode(), "\n  ".join([summary, *lines]))

    def check_shape(self, blocks: int, threads: int):
        if not 1 <= blocks <= MAX_BLOCKS:
            raise KernelError("launch", f"{self.name} got a grid of {blocks} blocks")
        if not 1 <= threads <= self.max_threads:
            detail = f"{self.name} takes 1 to {self.max_threads} threads, got {threads}"
            raise KernelError("launch", detail)

    def check_arguments(self, arguments: Sequence[Argument]):
        if len(arguments) != len(self.parameter_sizes):
            detail = f"takes {len(self.parameter_sizes)} arguments, got {len(arguments)}"
            raise KernelError("arguments", f"{self.name} {detail}")
        for index, argument in enumerate(arguments):
            kind, size = self._kinds[index], self.parameter_sizes[index]
            if argument.size != size or argument.kind not in ACCEPTED_KINDS[kind]:
                raise KernelError(
                    "arguments",
                    f"argument {index} of {self.name}: expected {size}-byte {KIND_NAMES[kind]}, "
                    f"got {argument.size}-byte {KIND_NAMES[argument.kind]}",
                )
