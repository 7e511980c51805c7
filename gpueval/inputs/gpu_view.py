"""GPU arrays of any framework as bare views of their memory, and the streams they belong to."""

import importlib
import math
import operator
import sys
from functools import lru_cache
from typing import Any

import numpy as np

from gpueval.inputs.array import Array
from gpueval.numerics.keys import BFLOAT16, storage_dtype

# Whose memory a view is of. That decides its stream, and who keeps it alive for a kernel.
TORCH, CUPY, FOREIGN, OWN = "torch", "cupy", "foreign", "own"

_import_problem: str | None = None


def cupy_problem() -> str | None:
    """Why CuPy cannot run, or None if it can."""
    global _import_problem
    if sys.modules.get("cupy") is None:
        if _import_problem is not None:
            return _import_problem
        try:
            importlib.import_module("cupy")
        except Exception as error:  # a broken install raises more than ImportError
            _import_problem = f"CuPy does not import ({_first_line(error)})"
            return _import_problem
    cupy = sys.modules["cupy"]
    try:
        if cupy.cuda.runtime.getDeviceCount() == 0:
            return "CUDA finds no GPU"
    except Exception as error:
        return f"CUDA finds no usable GPU ({_first_line(error)})"
    return _compiler_problem(cupy)


@lru_cache(4)
def _compiler_problem(cupy: Any) -> str | None:
    try:
        cupy.cuda.nvrtc.getVersion()
    except Exception as error:
        return f"CuPy cannot load NVRTC, its compiler ({_first_line(error)})"
    return None


def _first_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip(" =")]
    return lines[0] if lines else type(error).__name__


class GpuView:
    """Strided GPU memory. Making and indexing one calls nothing on the device."""

    __slots__ = ("device", "dtype", "owner", "pointer", "shape", "source", "strides")

    def __init__(
        self,
        pointer: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        dtype: np.dtype,
        device: int,
        owner: Any,
        source: str,
    ) -> None:
        self.pointer = pointer
        self.shape = shape
        self.strides = strides  # in bytes
        self.dtype = dtype  # as stored
        self.device = device
        self.owner = owner
        self.source = source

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
        return GpuView(pointer, shape, strides, self.dtype, self.device, self.owner, self.source)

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

    def as_bits(self, cupy: Any) -> Any:
        """A CuPy array of unsigned integers over the same memory, which must not be empty."""
        reach = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        lowest = self.pointer + sum(span for span in reach if span < 0)
        size = sum(map(abs, reach)) + self.dtype.itemsize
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
        """A copy on the host."""
        if self.size == 0:
            return np.empty(self.shape, self.dtype)
        cupy = sys.modules["cupy"]
        with cupy.cuda.Device(self.device) as device:
            if self.source == OWN:
                device.synchronize()  # it may have been written on any stream
            current = cupy.cuda.get_current_stream()
            try:
                stream = torch_stream(cupy, self.device) if self.source == TORCH else current
                return self.as_bits(cupy).get(stream).view(self.dtype)
            finally:
                current.use()  # a strided `get` forgets a stream that was set by `use`


def torch_stream(cupy: Any, device: int) -> Any:
    """PyTorch's current stream on a device, as a CuPy stream."""
    torch = sys.modules["torch"]
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)  # builds no Stream object
    pointer = raw(device) if raw else torch.cuda.current_stream(device).cuda_stream
    return _borrowed_stream(cupy, pointer)


class _StreamHandle:
    """The CUDA stream protocol, which older PyTorch streams lack."""

    def __init__(self, pointer: int) -> None:
        self._pointer = pointer

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._pointer


@lru_cache(256)
def _borrowed_stream(cupy: Any, pointer: int) -> Any:
    streams = cupy.cuda.Stream
    return streams.from_external(_StreamHandle(pointer)) if pointer else streams.null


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
    with cupy.cuda.Device(obj.__dlpack_device__()[1]):  # its stream waits for the producer
        return from_cupy(cupy.from_dlpack(obj), FOREIGN)


def from_cupy(array: Any, source: str, owner: Any = None) -> Array:
    dtype, stored = _dtypes(array.dtype)
    owner = array if owner is None else owner
    view = GpuView(
        array.data.ptr, array.shape, array.strides, stored, array.device.id, owner, source
    )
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
    view = GpuView(pointer, shape, strides, stored, tensor.get_device(), tensor, TORCH)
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
