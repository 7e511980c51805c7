"""Uploads, in pieces that pass through pinned memory of our own.

`cupy.asarray` pins a copy of the whole array, rounded up to a power of two. And if the array is
pinned already, the GPU reads it only later, by when the caller may have refilled it.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.inputs.stack import sample_blocks


class _Piece(NamedTuple):
    """A pinned buffer, which must live until its copy is done."""

    values: np.ndarray
    copied: Any  # an event


class Staging:
    """The uploads to one device, which must be the current one."""

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        self._in_flight: list[_Piece] = []
        self._lock = threading.Lock()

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
            copied = stream.record(cuda.Event(disable_timing=True))
            with self._lock:
                self._in_flight.append(_Piece(piece, copied))
            target = target + piece.nbytes  # `+=` would move the array itself
        return uploaded

    def _release(self, may_wait: bool) -> None:
        """Drop the pieces that have arrived, and if allowed wait until one upload's worth is left.

        So the next piece is filled while the last is copied, and a busy GPU pins no more than that.
        """
        while True:
            with self._lock:
                pieces = [piece for piece in self._in_flight if not piece.copied.done]
                self._in_flight = pieces
                if not may_wait or sum(p.values.nbytes for p in pieces) <= tuning.UPLOAD_BYTES:
                    return
            pieces[0].copied.synchronize()
