"""Proves CUDA kernels, and the Python that launches them, on a machine with no GPU.

    with emulated_cupy() as cupy:
        kernel = cupy.RawModule(code=source, name_expressions=[name]).get_function(name)
        kernel((blocks,), (threads,), (to_device(values), len(values)))
        assert ledger.syncs == []

`cupy_double` stands in for CuPy and launches through `executor`, which runs the unchanged source
that `build` compiles against `native/`. `nvrtc` compiles the same source for real GPUs.

Not modelled: flush-to-zero, fused multiply-add, memory fences, and work in flight on a stream.
"""

from .build import CompileError
from .executor import KernelError
from .inputs import ForeignTensor, to_device
from .install import emulated_cupy
from .machine import ledger, machine

__all__ = [
    "CompileError",
    "ForeignTensor",
    "KernelError",
    "emulated_cupy",
    "ledger",
    "machine",
    "to_device",
]
