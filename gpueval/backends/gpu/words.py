"""The int64 words that a call counts into: cleared and read back with few calls of CUDA."""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device

_WORD = np.dtype(np.int64)


def zeroed(device: Device, count: int, stream: Any) -> Any:
    words = device.cupy.ndarray((count,), _WORD)
    device.cupy.cuda.runtime.memsetAsync(words.data.ptr, 0, 8 * count, stream.ptr)
    return words


def download(device: Device, words: Any, count: int, stream: Any) -> np.ndarray:
    """The first words of an array. Into pinned memory, the driver makes no copy of its own."""
    size, cuda = 8 * count, device.cupy.cuda
    if size > tuning.PINNED_BYTES:
        return words[:count].get(stream)
    pinned = cuda.alloc_pinned_memory(size)
    to_host = cuda.runtime.memcpyDeviceToHost
    cuda.runtime.memcpyAsync(pinned.ptr, words.data.ptr, size, to_host, stream.ptr)
    stream.synchronize()
    return np.frombuffer(pinned, _WORD, count).copy()
