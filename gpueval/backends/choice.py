"""Which backend runs: the argument, then `use_backend`, then the environment, then the data."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any

from gpueval.backends.cpu import CpuBackend
from gpueval.backends.protocol import Backend
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_runtime import kernel_problem
from gpueval.types import BackendName

NAMES: tuple[BackendName, ...] = ("auto", "cupy", "numpy")

# Host data goes to a GPU when a call makes this many visits to values that it copies once: sorting
# and resampling visit each many times. A plain count reads its input faster than the bus can carry
# it, so it never does. An estimate from bus and CPU speeds, not a measurement on a GPU.
GPU_WORK = 1 << 28

CPU: Backend = CpuBackend()
_chosen: ContextVar[BackendName | None] = ContextVar("gpueval_backend", default=None)
scoped_backend = _chosen.get


@contextmanager
def use_backend(name: BackendName) -> Iterator[None]:
    """Within the block, and in this thread, calls with no `backend=` use this one.

    Parameters
    ----------
    name : {"auto", "cupy", "numpy"}

    Examples
    --------
    >>> with ge.use_backend("numpy"):
    ...     print(ge.confusion([0, 1], [0, 1], task="binary").backend)
    numpy
    """
    token = _chosen.set(_checked(name, "use_backend's name"))
    try:
        yield
    finally:
        _chosen.reset(token)


def requested_backend(name: str | None) -> BackendName:
    if name is not None:
        return _checked(name, "backend")
    return _chosen.get() or _checked(os.environ.get("GPUEVAL_BACKEND") or "auto", "GPUEVAL_BACKEND")


def _checked(name: str, source: str) -> BackendName:
    if name not in NAMES:
        raise ValueError(f"{source} is {name!r}. Use 'auto', 'cupy' or 'numpy'.")
    return name


def choose_backend(name: str | None, arrays: Sequence[Array], work: int = 0) -> Backend:
    name = requested_backend(name)
    places = {array.place for array in arrays}
    if "dask" in places:
        from gpueval.backends.chunked import DaskBackend

        return DaskBackend(partial(choose_backend, name))
    if name == "numpy" or (name == "auto" and "gpu" not in places and work < GPU_WORK):
        return CPU
    devices = [array.data.device for array in arrays if array.place == "gpu"]
    problem = kernel_problem(devices[0] if devices else None)
    if problem is None:
        return _gpu_backend()(list(arrays))
    if name == "auto":
        return CPU
    raise RuntimeError(
        f"The 'cupy' backend cannot run here: {problem}. It needs an NVIDIA GPU, and CuPy: "
        "pip install 'cupy-cuda13x[ctk]', or 'cupy-cuda12x[ctk]' for CUDA 12. Beside PyTorch, "
        "choose by torch.version.cuda. backend='numpy' gives the same results on the CPU."
    )


def choose_for_kept(name: str | None, arrays: Sequence[Array], home: Backend | None) -> Backend:
    """For scores that were counted on `home`, and may since have been merged on the host."""
    if home is not None and requested_backend(name) == "auto":
        return home
    chosen = choose_backend(name, arrays)
    return home if home is not None and home.name == chosen.name else chosen


def kernel_sources() -> Path:
    from gpueval.backends.gpu.source import kernel_folder

    return kernel_folder()


def describe_gpu() -> dict[str, str]:
    return _gpu_backend()([]).describe()


@cache
def _gpu_backend() -> Any:
    """Imported on first use, so that a program with no GPU never pays for it."""
    from gpueval.backends.gpu import GpuBackend

    return GpuBackend
