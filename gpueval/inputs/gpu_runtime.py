"""Whether CuPy can be used, and which device and stream it uses."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

# It includes what CuPy's own copies do, so it needs the CUDA headers as they do.
_PROBE = """
#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/float16.cuh>
extern "C" __global__ void probe() {}
"""

_import_problem: str | None = None


def cupy_problem() -> str | None:
    """Why CuPy cannot read GPU memory, or None if it can. Asking opens no context on any GPU."""
    global _import_problem
    cupy = sys.modules.get("cupy")
    if cupy is None:
        if _import_problem is not None:
            return _import_problem
        try:
            cupy = importlib.import_module("cupy")
        except Exception as error:  # a broken install raises more than ImportError
            _import_problem = f"CuPy does not import ({_first_line(error)})"
            return _import_problem
    try:
        return None if cupy.cuda.runtime.getDeviceCount() else "CUDA finds no GPU"
    except Exception as error:
        return f"CUDA finds no usable GPU ({_first_line(error)})"


def kernel_problem(device: int | None = None) -> str | None:
    """Why CuPy cannot run kernels on a device, by default the current one; None if it can."""
    if problem := cupy_problem():
        return problem
    cupy = sys.modules["cupy"]
    return _compiler_problem(cupy, cupy.cuda.runtime.getDevice() if device is None else device)


@lru_cache(64)
def _compiler_problem(cupy: Any, device: int) -> str | None:
    """Only compiling shows that NVRTC or the headers are missing, or that the GPU is too old."""
    try:
        with using_device(cupy, device):
            cupy.RawModule(code=_PROBE).compile()
    except Exception as error:
        return f"CuPy cannot compile for GPU {device} ({_first_line(error)})"
    return None


def _first_line(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip(" =")]
    return lines[0] if lines else type(error).__name__


def enter_device(cupy: Any, device: int) -> int | None:
    """Make a device current, and give the one to go back to, if any.

    A thread that has never used a GPU names device 0. Going back to it, as leaving a
    `cupy.cuda.Device` block does, would open a context of some 500 MB there. So, like PyTorch, we
    go back only to a device that is in use.
    """
    previous = cupy.cuda.runtime.getDevice()
    if previous == device:
        return None
    in_use = _is_in_use(cupy, previous)
    cupy.cuda.runtime.setDevice(device)
    return previous if in_use else None


def _is_in_use(cupy: Any, current_device: int) -> bool:
    """Whether this thread has a context, or CuPy or PyTorch has used the device in any thread."""
    if cupy.cuda.driver.ctxGetCurrent() or cupy.get_default_memory_pool().total_bytes():
        return True
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return False
    return torch._C._cuda_hasPrimaryContext(current_device)


def leave_device(cupy: Any, previous: int | None) -> None:
    if previous is not None:
        cupy.cuda.runtime.setDevice(previous)


@contextmanager
def using_device(cupy: Any, device: int) -> Iterator[None]:
    previous = enter_device(cupy, device)
    try:
        yield
    finally:
        leave_device(cupy, previous)


def torch_stream_handle(device: int) -> int:
    """PyTorch's current stream on a device, in this thread."""
    torch = sys.modules["torch"]
    raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)  # builds no Stream object
    return raw(device) if raw else torch.cuda.current_stream(device).cuda_stream


def torch_stream(cupy: Any, device: int) -> Any:
    """The same, as a CuPy stream."""
    return borrowed_stream(cupy, torch_stream_handle(device))


class _StreamHandle:
    """The CUDA stream protocol, which older PyTorch streams lack."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


@lru_cache(256)
def borrowed_stream(cupy: Any, handle: int) -> Any:
    streams = cupy.cuda.Stream
    return streams.from_external(_StreamHandle(handle)) if handle else streams.null
