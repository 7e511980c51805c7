"""The CuPy backend, on the kernels in `kernels/`."""

from gpueval.backends.gpu.backend import GpuBackend

__all__ = ["GpuBackend"]
