"""Stands in for `cupy.cuda.memory`. Device memory is host memory that the executor knows of."""

import ctypes
import weakref

import numpy

from ... import executor
from ...machine import ledger, machine
from . import runtime

__all__ = ["OutOfMemoryError"]

ALIGNMENT = 512
MARGIN = 4096  # Keeps an overrun from landing in the next allocation.
GARBAGE = 0xA5

_live = {}  # Address -> (device, size).


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."
        )


def set_allocator(allocator=None):
    """There is no pool to turn off."""


def bytes_in_use(device):
    return sum(size for owner, size in _live.copy().values() if owner == device)


class Allocation:
    """Bytes on the current device, which kernels may touch for as long as this object lives."""

    def __init__(self, size):
        self.device_id = runtime.getDevice()
        in_use = bytes_in_use(self.device_id)
        if in_use + size > machine.memory_limit:
            raise OutOfMemoryError(size, in_use, machine.memory_limit)
        padded = numpy.empty(size + ALIGNMENT + MARGIN, numpy.uint8)
        skip = -padded.ctypes.data % ALIGNMENT
        self.bytes = padded[skip : skip + size]
        self.bytes.fill(GARBAGE)
        self.ptr = self.bytes.ctypes.data if size else 0
        if size:
            ledger.allocations.append(size)
            executor.runtime().add_allocation(self.ptr, size, self.device_id, True)
            _live[self.ptr] = (self.device_id, size)
            weakref.finalize(self, _free, self.ptr, padded)

    def protect(self):
        """Make any write by a kernel a fault."""
        if self.ptr:
            executor.runtime().add_allocation(self.ptr, self.bytes.size, self.device_id, False)


class UnownedMemory:
    """Part of a live allocation."""

    def __init__(self, ptr, size, owner, device_id=-1):
        for start, (device, length) in _live.copy().items():
            if start <= ptr and ptr + size <= start + length and device_id in (-1, device):
                self.ptr, self.device_id, self._owner = ptr, device, owner
                self.bytes = numpy.frombuffer((ctypes.c_uint8 * size).from_address(ptr), "u1")
                return
        raise runtime.CUDARuntimeError(runtime.ILLEGAL_ADDRESS)


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


def _free(address, _buffer):
    # The buffer is held until now, so that its address is not reused while still registered.
    executor.runtime().remove_allocation(address)
    del _live[address]
