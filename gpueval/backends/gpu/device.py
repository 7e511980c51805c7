"""A GPU, its kernels, and the order of work on its streams."""

import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.source import by_value, kernel_source
from gpueval.backends.gpu.staging import Staging, drop_done
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_runtime import enter_device, leave_device, torch_stream, using_device
from gpueval.inputs.gpu_view import FOREIGN, OWN, TORCH

MOST_BLOCKS = (1 << 31) - 1
_ANY_WORK = "this call", "Use fewer models or metrics in a call"


class Device:
    """Everything here but `queue` expects to be called inside a `Queue`."""

    def __init__(self, cupy: Any, number: int) -> None:
        self.cupy, self.id = cupy, number
        attributes = cupy.cuda.Device(number).attributes
        self.multiprocessors: int = attributes["MultiProcessorCount"]
        self.shared_bytes: int = attributes["MaxSharedMemoryPerBlockOptin"]
        self.multiprocessor_shared_bytes: int = attributes["MaxSharedMemoryPerMultiprocessor"]
        self._staging = Staging(cupy)
        self._kernels: dict[str, Any] = {}
        self._loans: dict[Any, list[Any]] = {}  # by the event that ends each

    @property
    def resident_blocks(self) -> int:
        return self.multiprocessors * tuning.RESIDENT_BLOCKS

    def queue(
        self,
        arrays: Iterable[Array] = (),
        from_torch: bool = False,
        work: tuple[str, str] = _ANY_WORK,
    ) -> "Queue":
        """`work` is what the memory is for, and how to need less, in case it runs out."""
        return Queue(self, arrays, from_torch, work)

    def has_kernel(self, name: str) -> bool:
        return name in self._kernels

    def kernel(self, file: str, name: str) -> Any:
        """One instance, compiled when it is first asked for."""
        if name not in self._kernels:
            templates = [name] if "<" in name else None
            module = self.cupy.RawModule(
                code=kernel_source(file), options=("--std=c++17",), name_expressions=templates
            )
            kernel = module.get_function(name)
            kernel.max_dynamic_shared_size_bytes = self.shared_bytes
            self._kernels[name] = kernel
        return self._kernels[name]

    def prepare(
        self, file: str, name: str, blocks: int, *structs: Any, shared_bytes: int = 0
    ) -> "Launch":
        if not 1 <= blocks <= MOST_BLOCKS or shared_bytes > self.shared_bytes:
            raise RuntimeError(f"{name} cannot run {blocks} blocks of {shared_bytes} shared bytes.")
        return Launch(self.kernel(file, name), blocks, structs, shared_bytes)

    def launch_threads(self, file: str, name: str, threads: int, *structs: Any) -> None:
        """Launch at least so many threads, if any."""
        if threads:
            self.prepare(file, name, -(-threads // tuning.THREADS), *structs)()

    def zeros(self, *shape: int, dtype: Any = np.int64) -> Any:
        return self.cupy.zeros(shape, dtype)

    def upload(self, values: Any, dtype: Any = np.int64, may_wait: bool = False) -> Any:
        """A contiguous copy. With `may_wait`, it waits for a busy GPU and so pins little."""
        return self._staging.upload(np.atleast_1d(values), np.dtype(dtype), may_wait)

    def order(self, earlier: Any, later: Any) -> None:
        """Make one stream wait for the work now on another, without making the host wait."""
        if earlier.ptr != later.ptr:
            later.wait_event(earlier.record(self.cupy.cuda.Event(disable_timing=True)))

    def hold(self, owners: list[Any], stream: Any) -> None:
        """Keep memory alive until the stream's work is done: its allocator knows no such stream."""
        self._loans[stream.record(self.cupy.cuda.Event(disable_timing=True))] = owners
        drop_done(self._loans)


class Launch:
    """A kernel with its arguments. Changes to the structs show in later calls."""

    __slots__ = ("_arguments", "_block", "_grid", "_kernel", "_shared_bytes")

    def __init__(self, kernel: Any, blocks: int, structs: tuple, shared_bytes: int) -> None:
        self._kernel, self._shared_bytes = kernel, shared_bytes
        self._grid, self._block = (blocks,), (tuning.THREADS,)
        self._arguments = tuple(map(by_value, structs))

    def __call__(self) -> None:
        self._kernel(self._grid, self._block, self._arguments, shared_mem=self._shared_bytes)

    def bound(self) -> Callable[[], None]:
        """The same call with no Python frame in it, so Ctrl-C cannot fall between two of these."""
        shape = self._grid, self._block
        return partial(self._kernel, *shape, self._arguments, shared_mem=self._shared_bytes)


class Queue:
    """Makes a device and the caller's stream current, with work on `arrays` in its right order.

    It sets the stream with `use`. A `with` block would push it on a stack of CuPy's, where Ctrl-C
    could leave it, and then the caller's own blocks would end on the wrong streams. Now a Ctrl-C
    just as the queue is left can at worst leave PyTorch's stream and the data's GPU current.
    """

    __slots__ = (
        "_before", "_ordered", "_previous", "_views", "_work", "device", "from_torch", "stream",
    )  # fmt: skip

    def __init__(
        self,
        device: Device,
        arrays: Iterable[Array],
        from_torch: bool,
        work: tuple[str, str] = _ANY_WORK,
    ) -> None:
        self.device, self._work = device, work
        self._views = []  # those that are not PyTorch's, whose stream is the one we use
        for array in arrays:
            if array.place == "gpu":
                view = array.data
                if view.device != device.id:
                    raise two_devices(device.id, view.device)
                if view.source == TORCH:
                    from_torch = True
                else:
                    self._views.append(view)
        self.from_torch = from_torch

    def __enter__(self) -> "Queue":
        device = self.device
        cupy = device.cupy
        before, self._ordered = None, False
        self._previous = enter_device(cupy, device.id)
        try:
            stream = before = cupy.cuda.get_current_stream(device.id)
            if self.from_torch:
                stream = torch_stream(cupy, device.id)
            self.stream, self._before = stream, before
            for view in self._views:
                if view.source == OWN:
                    view.owner.follow(stream)
                elif stream is not before and not self._ordered and not is_capturing(stream):
                    device.order(before, stream)  # where this array is ready
                    self._ordered = True
            if stream is not before:
                stream.use()
            return self
        except BaseException:
            if before is not None:
                before.use()
            leave_device(cupy, self._previous)
            raise

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        try:
            if self.stream is not self._before:
                self._before.use()
            if self._ordered:
                self.device.order(self.stream, self._before)  # before the pool reuses the array
            for view in self._views:
                if view.source == FOREIGN and not self.capturing:
                    lent = [view.owner for view in self._views if view.source == FOREIGN]
                    self.device.hold(lent, self.stream)
                    break
        finally:
            leave_device(self.device.cupy, self._previous)
        if isinstance(error, MemoryError) and _raised_by_cupy(self.device.cupy, error):
            raise out_of_memory(self.device, *self._work) from error

    @property
    def capturing(self) -> bool:
        return is_capturing(self.stream)


def _raised_by_cupy(cupy: Any, error: MemoryError) -> bool:
    """A sort with no room for its workspace raises C++'s `bad_alloc`, as a plain `MemoryError`."""
    return isinstance(error, cupy.cuda.memory.OutOfMemoryError) or "bad" in str(error)


def is_capturing(stream: Any) -> bool:
    # The default stream is never captured, and asking it during another's capture is an error.
    return stream.ptr != 0 and stream.is_capturing()


class Memory:
    """Arrays of our own that outlive a call, and so may be used on one stream after another."""

    _last: Any = None  # here, since `__del__` also meets an object whose making was interrupted

    def __init__(self, device: Device) -> None:
        self._device = device
        self._arrays: list[Any] = []
        self._homes: dict[int, Any] = {}

    def keep(self, array: Any, stream: Any = None) -> Any:
        """Take an array that was allocated on the current stream, which a caller may know."""
        stream = stream or self._device.cupy.cuda.get_current_stream()
        self.follow(stream)
        self._homes[stream.ptr] = stream
        self._arrays.append(array)
        return array

    def follow(self, stream: Any) -> None:
        """Put the next work on `stream` after all earlier work on these arrays."""
        if self._last is None:
            self._last = stream
        elif stream.ptr != self._last.ptr and not is_capturing(stream):
            self._device.order(self._last, stream)
            self._last = stream

    def __del__(self) -> None:
        # CuPy's pool reuses a block at once on the stream that allocated it.
        if self._last is None:
            return
        self._homes.pop(self._last.ptr, None)
        if others := self._homes.values():
            with suppress(Exception), using_device(self._device.cupy, self._device.id):
                if not any(map(is_capturing, (self._last, *others))):
                    for home in others:
                        self._device.order(self._last, home)


def two_devices(one: int, other: int) -> ValueError:
    return ValueError(
        f"The arrays are on two GPUs, {one} and {other}. Move them to one, and give each GPU a "
        "meter of its own."
    )


def device_for(arrays: Iterable[Array]) -> Device:
    """The device that holds the arrays, or the current one if they are all on the host."""
    cupy = sys.modules["cupy"]
    number = None
    for array in arrays:
        if array.place == "gpu":
            if number is not None and number != array.data.device:
                raise two_devices(*sorted((number, array.data.device)))
            number = array.data.device
    return known_device(cupy, cupy.cuda.runtime.getDevice() if number is None else number)


@lru_cache(64)
def known_device(cupy: Any, number: int) -> Device:
    return Device(cupy, number)


def out_of_memory(device: Device, what: str, way_out: str) -> MemoryError:
    return MemoryError(
        f"GPU {device.id} has too little free memory for {what}. {way_out}, free some GPU memory "
        "(torch.cuda.empty_cache() gives back what PyTorch has cached), or pass backend='numpy'."
    )
