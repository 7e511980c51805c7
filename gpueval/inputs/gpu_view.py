"""GPU arrays of any framework as bare views of their memory, and the streams they belong to."""

import math
import operator
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.gpu_runtime import (
    borrowed_stream,
    kernel_problem,
    torch_stream_handle,
    using_device,
)
from gpueval.inputs.gpu_runtime import cupy_problem as cupy_problem
from gpueval.numerics.keys import BFLOAT16, storage_dtype

# Whose memory a view is of. That decides its stream, and who keeps it alive for a kernel.
TORCH, CUPY, FOREIGN, OWN = "torch", "cupy", "foreign", "own"

_PER_THREAD_STREAM = 2  # cudaStreamPerThread, which means another stream in each thread
_SPAN_BYTES = 1 << 20  # a copy of so many bytes costs little more than a smaller one


class GpuView:
    """Strided GPU memory. Making and indexing one calls nothing on the device.

    `stream` is where the data is ready: the current stream when the view was made, as a handle for
    PyTorch and as a CuPy stream otherwise. It is kept because each thread has its own current one.
    """

    __slots__ = ("device", "dtype", "owner", "pointer", "shape", "source", "stream", "strides")

    def __init__(
        self,
        pointer: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        dtype: np.dtype,
        device: int,
        owner: Any,
        source: str,
        stream: Any,
    ) -> None:
        self.pointer = pointer
        self.shape = shape
        self.strides = strides  # in bytes
        self.dtype = dtype  # as stored
        self.device = device
        self.owner = owner
        self.source = source
        self.stream = stream

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def restrided(
        self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int = 0
    ) -> "GpuView":
        pointer = self.pointer + offset
        return GpuView(
            pointer, shape, strides, self.dtype, self.device, self.owner, self.source, self.stream
        )

    def transpose(self, axes: tuple[int, ...]) -> "GpuView":
        shape, strides = self.shape, self.strides
        return self.restrided(tuple([shape[i] for i in axes]), tuple([strides[i] for i in axes]))

    def __getitem__(self, index: Any) -> "GpuView":
        if index is None:
            return self.restrided((1, *self.shape), (0, *self.strides))
        parts = index if isinstance(index, tuple) else (index,)
        spare = self.ndim - sum(part is not None and part is not ... for part in parts)
        if spare < 0:
            raise IndexError(f"too many indices for a view of shape {self.shape}")
        shape: list[int] = []
        strides: list[int] = []
        axis = offset = 0
        for part in parts:
            if part is None:
                shape.append(1)
                strides.append(0)
                continue
            if part is ...:
                shape += self.shape[axis : axis + spare]
                strides += self.strides[axis : axis + spare]
                axis += spare
                continue
            if isinstance(part, slice):
                taken = range(self.shape[axis])[part]
                shape.append(len(taken))
                strides.append(taken.step * self.strides[axis])
                offset += taken.start * self.strides[axis] if taken else 0
            else:
                offset += range(self.shape[axis])[operator.index(part)] * self.strides[axis]
            axis += 1
        rest = slice(axis, None)
        return self.restrided((*shape, *self.shape[rest]), (*strides, *self.strides[rest]), offset)

    def _span(self) -> tuple[int, int, list[int]]:
        """The lowest address, the bytes from there to the end, and how far each axis reaches."""
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        lowest = self.pointer + sum(span for span in reach if span < 0)
        return lowest, sum(map(abs, reach)) + self.dtype.itemsize, reach

    def as_bits(self, cupy: Any) -> Any:
        """A CuPy array of unsigned integers over the same memory, which must not be empty."""
        lowest, size, reach = self._span()
        memory = cupy.cuda.UnownedMemory(lowest, size, self.owner, self.device)
        array = cupy.ndarray(
            self.shape,
            f"u{self.dtype.itemsize}",
            cupy.cuda.MemoryPointer(memory, 0),
            tuple(map(abs, self.strides)),
        )
        if lowest == self.pointer:
            return array
        return array[tuple(slice(None, None, -1 if span < 0 else 1) for span in reach)]

    def get(self) -> np.ndarray:
        """A copy on the host, which any thread may ask for."""
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        cupy = sys.modules["cupy"]
        with using_device(cupy, self.device):
            current = cupy.cuda.get_current_stream()
            stream = borrowed_stream(cupy, self.stream) if self.source == TORCH else self.stream
            if self.source == OWN or stream.ptr == _PER_THREAD_STREAM:
                cupy.cuda.runtime.deviceSynchronize()  # we cannot name the stream that wrote it
                stream = current
            bits = self.as_bits(cupy)
            if not bits.flags.c_contiguous and kernel_problem(self.device):
                return self._get_without_kernels(cupy, stream)
            try:
                return bits.get(stream).view(self.dtype)
            except cupy.cuda.memory.OutOfMemoryError:  # for the gapless copy that CuPy makes first
                return self._get_without_kernels(cupy, stream)
            finally:
                current.use()  # a strided `get` forgets a stream that was set by `use`

    def _get_without_kernels(self, cupy: Any, stream: Any) -> np.ndarray:
        """Copies the gaps between the values too. Where they are wide, it takes each half alone."""
        lowest, size, reach = self._span()
        itemsize = self.dtype.itemsize
        if size > max(_SPAN_BYTES, 2 * self.size * itemsize):
            axis = int(np.abs(reach).argmax())
            before, middle = (slice(None),) * axis, self.shape[axis] // 2
            halves = self[(*before, slice(middle))], self[(*before, slice(middle, None))]
            return np.concatenate([h._get_without_kernels(cupy, stream) for h in halves], axis)
        whole = self.restrided((-(-size // itemsize),), (itemsize,), lowest - self.pointer)
        copied = whole.as_bits(cupy).get(stream)
        return np.ndarray(
            self.shape, self.dtype, copied, self.pointer - lowest, self.strides
        ).copy()


def gpu_array(obj: Any) -> Array:
    """A view of a CuPy array, a CUDA tensor, or anything else that CUDA can share."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(obj, torch.Tensor):
        return tensor_view(obj, torch)
    cupy = sys.modules["cupy"]
    if isinstance(obj, cupy.ndarray):
        return from_cupy(obj, CUPY)
    if not hasattr(obj, "__dlpack_device__"):
        return from_cupy(cupy.asarray(obj), FOREIGN)
    with using_device(cupy, obj.__dlpack_device__()[1]):  # its stream waits for the producer
        return from_cupy(cupy.from_dlpack(obj), FOREIGN)


def from_cupy(array: Any, source: str, owner: Any = None) -> Array:
    dtype, stored = _dtypes(array.dtype)
    owner = array if owner is None else owner
    memory = array.data
    device = memory.device_id
    stream = sys.modules["cupy"].cuda.get_current_stream(device)
    view = GpuView(memory.ptr, array.shape, array.strides, stored, device, owner, source, stream)
    return Array(view, dtype, "gpu")


def tensor_view(tensor: Any, torch: Any) -> Array:
    if tensor.layout is not torch.strided:
        raise TypeError(f"A tensor of layout {tensor.layout} cannot be read. Call .to_dense().")
    if tensor.is_neg():
        tensor = tensor.resolve_neg()
    dtype, stored = _dtypes(tensor.dtype)
    size, shape, pointer = stored.itemsize, tuple(tensor.shape), tensor.data_ptr()
    if not pointer and all(shape):
        raise TypeError(f"A {type(tensor).__name__} has no memory to read. Pass a plain tensor.")
    strides = tuple([stride * size for stride in tensor.stride()])
    device = tensor.get_device()
    view = GpuView(
        pointer, shape, strides, stored, device, tensor, TORCH, torch_stream_handle(device)
    )
    return Array(view, dtype, "gpu")


@lru_cache(64)
def _dtypes(theirs: Any) -> tuple[np.dtype, np.dtype]:
    """Our name for a CuPy or PyTorch dtype, and how it is stored."""
    name = str(theirs).removeprefix("torch.")
    widths = (8, 16, 32, 64)
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in widths]
    if name not in ("bool", "bfloat16", "float16", "float32", "float64", *integers):
        raise TypeError(f"A GPU array of dtype {name} cannot be read. Convert it to float32.")
    dtype = BFLOAT16 if name == "bfloat16" else np.dtype(name)
    return dtype, storage_dtype(dtype)
