"""Uploads, in pieces that pass through pinned memory of our own.

`cupy.asarray` pins a copy of the whole array, rounded up to a power of two. And if the array is
pinned already, the GPU reads it only later, by when the caller may have refilled it.
"""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.inputs.stack import sample_blocks


def drop_done(waiting: dict[Any, Any]) -> dict[Any, Any]:
    """Drops the entries whose key, an event, is done, and gives a copy of the rest.

    Threads may share the dict. Each step on it is atomic, so there is no lock to be left held.
    """
    for event in list(waiting):
        if event.done:
            waiting.pop(event, None)
    return waiting.copy()


class Staging:
    """The uploads to one device, which must be the current one."""

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        # Pinned buffers, which must live until the event that follows their copy.
        self._in_flight: dict[Any, np.ndarray] = {}

    def upload(self, values: np.ndarray, dtype: np.dtype, may_wait: bool) -> Any:
        """A contiguous copy on the current stream. `values` is not read after this returns."""
        cuda, uploaded = self._cupy.cuda, self._cupy.empty(values.shape, dtype)
        stream, target = cuda.get_current_stream(), uploaded.data
        most = max(1, tuning.UPLOAD_BYTES // dtype.itemsize)
        for block in sample_blocks(values.shape, most) if values.size else ():
            part = values[block]
            self._release(may_wait)
            pinned = cuda.alloc_pinned_memory(part.size * dtype.itemsize)
            piece = np.frombuffer(pinned, dtype, part.size).reshape(part.shape)
            np.copyto(piece, part, casting="unsafe")
            target.copy_from_host_async(pinned.ptr, piece.nbytes, stream)
            self._in_flight[stream.record(cuda.Event(disable_timing=True))] = piece
            target = target + piece.nbytes  # `+=` would move the array itself
        return uploaded

    def _release(self, may_wait: bool) -> None:
        """Drop the pieces that have arrived, and if allowed wait until one upload's worth is left.

        So the next piece is filled while the last is copied, and a busy GPU pins no more than that.
        """
        while True:
            pieces = drop_done(self._in_flight)
            if not may_wait or sum(p.nbytes for p in pieces.values()) <= tuning.UPLOAD_BYTES:
                return
            next(iter(pieces)).synchronize()
