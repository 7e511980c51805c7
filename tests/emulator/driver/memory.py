"""Device and pinned memory. Both are host memory, of which we know every array's exact bounds."""

import ctypes
import threading
from typing import NamedTuple

import numpy

from ..executor import KernelError, Region
from ..machine import ledger, machine
from . import streams

ALIGNMENT = 512
MARGIN = 512  # After each array, so that an overrun does not land in the next one.
GARBAGE = 0xA5
MOST_GARBAGE = 64 << 20  # The rest of a huge array stays untouched, and so takes no real memory.


class Block(NamedTuple):
    """What one call of cudaMalloc or cudaHostAlloc gave."""

    size: int
    device: int
    buffer: numpy.ndarray | None


device_blocks: dict[int, Block] = {}
pinned_blocks: dict[int, Block] = {}
arrays: dict[int, Region] = {}  # What kernels and copies may touch, by its address.
_retired: list[Block] = []  # Freed, but pending work may still use them.


class _Allocating(threading.local):
    for_the_pool = False


_allocating = _Allocating()


def new_block(blocks: dict[int, Block], size: int) -> int:
    buffer = numpy.empty(size + ALIGNMENT + MARGIN, numpy.uint8)
    address = buffer.ctypes.data + -buffer.ctypes.data % ALIGNMENT
    blocks[address] = Block(size, streams.thread.device, buffer)
    return address


def free_block(blocks: dict[int, Block], address: int) -> None:
    arrays.pop(address, None)
    _retired.append(blocks.pop(address))
    if streams.idle():
        _retired.clear()


def block_at(blocks: dict[int, Block], address: int) -> Block | None:
    for start, block in blocks.copy().items():
        if start <= address < start + block.size:
            return block
    return None


def live_arrays() -> dict[int, Region]:
    """A copy of `arrays`. `dict.copy` is not safe: a collection in its midst may free an array."""
    live: dict[int, Region] = {}
    live.update(arrays)
    return live


def bytes_in_use(device: int = 0) -> int:
    return sum(region.size for region in live_arrays().values() if region.device == device)


def has_room(size: int) -> bool:
    return bytes_in_use(streams.thread.device) + size <= machine.memory_limit


def malloc(size: int) -> int | None:
    """cudaMalloc, or None if the device is full. Outside our pool, a block counts as one array."""
    if _allocating.for_the_pool:
        return new_block(device_blocks, size)
    if not has_room(size):
        return None
    address = new_block(device_blocks, size)
    _admit(address, size)
    return address


def allocate(size: int):
    """CuPy's allocator: its own pool, with each array's bounds and life noted."""
    import cupy

    pool, device = cupy.get_default_memory_pool(), streams.thread.device
    if size == 0:
        return pool.malloc(0)
    if not has_room(size):
        raise cupy.cuda.memory.OutOfMemoryError(size, bytes_in_use(device), machine.memory_limit)
    _allocating.for_the_pool = True
    try:
        pooled = pool.malloc(size + MARGIN)
    finally:
        _allocating.for_the_pool = False
    _admit(pooled.ptr, size)
    memory = cupy.cuda.UnownedMemory(pooled.ptr, size, _Lease(pooled), device)
    return cupy.cuda.MemoryPointer(memory, 0)


class _Lease:
    """Lives as long as an array's memory does."""

    def __init__(self, pooled):
        self._pooled = pooled

    def __del__(self, arrays=arrays):
        arrays.pop(self._pooled.ptr, None)


def _admit(address, size):
    ledger.allocations.append(size)
    arrays[address] = Region(address, size, streams.thread.device, writable=True)
    if streams.idle():  # Otherwise pending work may still need what the last owner left here.
        ctypes.memset(address, 0 if machine.stub_launches else GARBAGE, min(size, MOST_GARBAGE))


def protect(address: int) -> None:
    """Make any write to the array at this address a fault."""
    arrays[address] = arrays[address]._replace(writable=False)


def check(address: int, size: int, writes: bool, what: str) -> None:
    """Raise unless these bytes lie within one live array."""
    if machine.stub_launches:  # No bounds are noted then.
        return
    region = arrays.get(address)
    if region is None:
        before = [start for start in arrays.copy() if start < address]
        region = arrays.get(max(before, default=0))
    if region is None or address + size > region.start + region.size:
        raise KernelError("out of bounds", f"{what} of {size} bytes that no live array holds")
    if writes and not region.writable:
        raise KernelError("read-only", f"{what} writes to a read-only array")


def host_view(address: int, count: int, dtype) -> numpy.ndarray:
    size = count * numpy.dtype(dtype).itemsize
    return numpy.frombuffer((ctypes.c_char * size).from_address(address), dtype)
