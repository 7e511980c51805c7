"""Stands in for `cupy.cuda`."""

from . import memory, nvrtc, runtime
from ._device import Device
from ._stream import Event, Stream, get_current_stream
from .memory import MemoryPointer, UnownedMemory, set_allocator

__all__ = [
    "Device",
    "Event",
    "MemoryPointer",
    "Stream",
    "UnownedMemory",
    "get_current_stream",
    "memory",
    "nvrtc",
    "runtime",
    "set_allocator",
]
