"""Working arrays that are reused: by each thread from chunk to chunk, or within a batch.

glibc hands a chunk's freed temporaries back to the system once they add up to twice the largest,
and faulting them in again can double a call's time. Reusing the large ones prevents that.
"""

import math
import threading
from functools import cache
from typing import Any

import numpy as np

_FEWEST_BYTES = 1 << 16  # the allocator reuses smaller arrays by itself
_MOST_BYTES = 4 << 20  # that a thread keeps in each slot
_ALIGNMENT = 64  # a cache line
_buffers = threading.local()


@cache
def keep_freed_memory() -> None:
    """Has glibc keep 32 MB of freed temporaries from now on, as after any array of half that size.

    Calls on about 100,000 rows are then twice as fast. The block is never touched, so it is free.
    """
    np.empty(16 << 20, np.uint8)


def scratch(slot: str, like: np.ndarray, dtype: Any) -> np.ndarray | None:
    """An `out=` for a result shaped and ordered as `like`, or None where NumPy should allocate.

    It is valid until this thread next asks for the slot, so it must not be stored or returned.
    """
    size = like.size * np.dtype(dtype).itemsize
    if not _FEWEST_BYTES <= size <= _MOST_BYTES:
        return None
    if len(getattr(_buffers, slot, ())) < size:
        setattr(_buffers, slot, np.empty(size, np.uint8))
    if like.flags.c_contiguous:
        return np.ndarray(like.shape, dtype, getattr(_buffers, slot))
    order = sorted(range(like.ndim), key=lambda axis: -abs(like.strides[axis]))
    array = np.ndarray([like.shape[axis] for axis in order], dtype, getattr(_buffers, slot))
    return array.transpose(sorted(range(like.ndim), key=order.__getitem__))


def converted(slot: str, values: np.ndarray, dtype: Any) -> np.ndarray:
    """`values.astype(dtype)`, as scratch."""
    out = None if values.dtype == dtype else scratch(slot, values, dtype)
    if out is None:
        return values.astype(dtype, copy=False)
    np.copyto(out, values, casting="unsafe")
    return out


class Room:
    """One block that a batch's arrays are cut from, so that they are allocated and freed as one."""

    def __init__(self, block: np.ndarray) -> None:
        self._block = block  # of bytes
        self._used = -block.ctypes.data % _ALIGNMENT

    def take(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """Like `np.empty`, which it falls back on when the block is full."""
        start, size = self._used, math.prod(shape) * np.dtype(dtype).itemsize
        if start + size > len(self._block):
            return np.empty(shape, dtype)
        self._used += size + -size % _ALIGNMENT
        # By way of a buffer, since SciPy copies an array that is a small view of a large one.
        return np.frombuffer(self._block[start : start + size].data, dtype).reshape(shape)
