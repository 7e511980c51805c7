"""Proves CUDA kernels, and the Python that launches them, on a machine with no GPU.

    with emulated_cupy() as cupy:
        kernel = cupy.RawModule(code=source, name_expressions=[name]).get_function(name)
        kernel((blocks,), (threads,), (to_device(values), len(values)))
        assert ledger.syncs == []

That is the real CuPy. `driver` stands in for NVIDIA's driver under it, and launches through
`executor`, which runs the unchanged source that `build` compiles against `native/`. `nvrtc`
compiles the same source for real GPUs. `python -m tests.emulator SCRIPT.py` runs a whole script.

Work on any stream but the default one stays pending until something waits for it.
Not modelled: flush-to-zero, fused multiply-add and memory fences.
"""

from .build import CompileError
from .driver.memory import bytes_in_use
from .executor import KernelError
from .inputs import ForeignTensor, to_device
from .install import emulated_cupy
from .machine import H100, ledger, machine

__all__ = [
    "H100",
    "CompileError",
    "ForeignTensor",
    "KernelError",
    "bytes_in_use",
    "emulated_cupy",
    "ledger",
    "machine",
    "to_device",
]
