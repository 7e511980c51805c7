"""Device inputs for tests. Those made from read-only NumPy arrays stay read-only."""

import numpy

from . import cupy_double
from .cupy_double._array import Capsule


def to_device(values, device: int = 0) -> cupy_double.ndarray:
    """A copy on the device. If `values` is read-only, a kernel's write to the copy is a fault."""
    values = numpy.asarray(values)
    with cupy_double.cuda.Device(device):
        array = cupy_double.asarray(values)
    if not values.flags.writeable:
        array._allocation.protect()
        array._host.flags.writeable = False
    return array


class ForeignTensor:
    """Another library's GPU tensor, which speaks DLPack and nothing else.

    Give it a NumPy array to copy, or an emulated array (a strided view, say) to share.
    """

    def __init__(self, values, device: int = 0):
        shared = isinstance(values, cupy_double.ndarray)
        self._array = values if shared else to_device(values, device)
        self.consumer_streams = []  # The stream that each import asked it to be ready on.

    def data_ptr(self):
        return self._array.data.ptr

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.consumer_streams.append(stream)
        return Capsule(self._array)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a GPU tensor cannot be converted to a NumPy array")
