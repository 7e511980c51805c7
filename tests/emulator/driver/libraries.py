"""Thrust's sorts and CUB's scan, which CuPy ships as machine code, done in NumPy."""

import math

import numpy

from ..machine import Launch, ledger, machine
from . import memory, streams


def install(cupy) -> None:
    cub, thrust = cupy.cuda.cub, cupy.cuda.thrust
    thrust.sort, thrust.argsort, cub.cub_scan = sort, argsort, scan
    # Where CUB declines, CuPy uses a kernel of its own.
    cub.cub_reduction = cub.cub_histogram = lambda *arguments, **options: None
    cupy.asfortranarray = _in_fortran_order  # CuPy's own transposes with cuBLAS.
    cupy._core.set_routine_accelerators(["cub"])
    cupy._core.set_reduction_accelerators([])


def _in_fortran_order(a, dtype=None):
    return a.astype(dtype or a.dtype, order="F", copy=False)


def sort(dtype, data, keys, shape, descending=False):
    values = _written(data, shape, dtype, "sort")
    _need_workspace(values.nbytes)
    _submit("sort", (values[..., ::-1] if descending else values).sort)


def argsort(dtype, indices, data, keys, shape, descending=False):
    values = _written(data, shape, dtype, "argsort")
    order = _written(indices, shape, numpy.int64, "argsort")
    _need_workspace(values.nbytes + order.nbytes)
    if descending:
        raise NotImplementedError("the emulator has no descending argsort")
    _submit("argsort", lambda: numpy.copyto(order, values.argsort(kind="stable")))


def scan(array, operation):
    import cupy

    if operation != cupy.cuda.cub.CUPY_CUB_CUMSUM:
        return None
    if array.size:
        values = _written(array.data.ptr, (array.size,), array.dtype, "cumsum")
        _submit("cumsum", lambda: numpy.cumsum(values, out=values))
    return array


def _need_workspace(size):
    """A radix sort needs a second buffer. Its lack is not CuPy's own kind of `MemoryError`."""
    if not memory.has_room(size):
        raise MemoryError("std::bad_alloc")


def _written(address, shape, dtype, name):
    values = memory.host_view(address, math.prod(shape), dtype).reshape(shape)
    memory.check(address, values.nbytes, True, name)
    return values


def _submit(name, work):
    import cupy

    stream = streams.find(cupy.cuda.get_current_stream().ptr)
    ledger.launches.append(Launch(name, streams.thread.device, stream.handle))
    if not machine.stub_launches:
        stream.submit(work)
