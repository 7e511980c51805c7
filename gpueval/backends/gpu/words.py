"""The int64 words that a call counts into: cleared and read back with few calls of CUDA."""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device

_WORD = np.dtype(np.int64)


class Words:
    """Device memory on the current stream. A CuPy array would take microseconds longer to make."""

    __slots__ = ("_count", "_device", "_memory", "address")

    def __init__(self, device: Device, count: int) -> None:
        self._device, self._count = device, count
        self._memory = device.cupy.cuda.alloc(8 * count)
        self.address: int = self._memory.ptr

    def array(self) -> Any:
        return self._device.cupy.ndarray((self._count,), _WORD, self._memory)

    def clear(self, stream: Any) -> None:
        self._device.cupy.cuda.runtime.memsetAsync(self.address, 0, 8 * self._count, stream.ptr)

    def download(self, count: int, stream: Any) -> np.ndarray:
        """The first words. Into pinned memory, the driver makes no copy of its own."""
        size, cuda = 8 * count, self._device.cupy.cuda
        if size > tuning.PINNED_BYTES:
            return self.array()[:count].get(stream)
        pinned = cuda.alloc_pinned_memory(size)
        to_host = cuda.runtime.memcpyDeviceToHost
        cuda.runtime.memcpyAsync(pinned.ptr, self.address, size, to_host, stream.ptr)
        stream.synchronize()
        return np.frombuffer(pinned, _WORD, count).copy()
