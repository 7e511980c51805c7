"""The NumPy backend: chunked, threaded, in bounded memory."""

from gpueval.backends.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
