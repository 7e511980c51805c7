"""Device inputs for tests. Those made from read-only NumPy arrays stay read-only."""

import numpy

from .driver import memory

NO_WAIT = -1  # DLPack's stream for "the data is ready".


def to_device(values, device: int = 0):
    """A copy on the device. If `values` is read-only, a kernel's write to the copy is a fault."""
    import cupy

    values = numpy.asarray(values)
    with cupy.cuda.Device(device):
        array = cupy.asarray(values)
    if array.size and not values.flags.writeable:
        memory.protect(array.data.ptr)
    return array


class ForeignTensor:
    """Another library's GPU tensor, which speaks DLPack and nothing else.

    Give it a NumPy array to copy, or a CuPy array (a strided view, say) to share.
    """

    def __init__(self, values, device: int = 0):
        shared = hasattr(values, "__cuda_array_interface__")
        self._array = values if shared else to_device(values, device)
        self.consumer_streams = []  # The stream that each import asked it to be ready on.

    def data_ptr(self):
        return self._array.data.ptr

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        self.consumer_streams.append(stream)
        return self._array.__dlpack__(stream=NO_WAIT, max_version=max_version)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a GPU tensor cannot be converted to a NumPy array")
