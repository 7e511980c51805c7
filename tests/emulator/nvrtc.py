"""Compiles kernels for real GPUs as CuPy's RawModule would, but without a driver."""

import functools
import importlib.machinery
import importlib.metadata
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from .build import CompileError

# These leave the code as it is. A result from NVRTC's own cache would come with no report.
REPORT_OPTIONS = ("--ptxas-options=-v", "--no-cache")
CUPY_INCLUDES = ("cupy/_cccl/cub", "cupy/_cccl/thrust", "cupy/_cccl/libcudacxx", "")


@dataclass(frozen=True)
class Resources:
    symbol: str
    registers: int
    stack_bytes: int
    spill_bytes: int  # Stores plus loads.
    static_shared_bytes: int


@dataclass(frozen=True)
class Compiled:
    ptx: str
    cubin: bytes
    kernels: dict[str, Resources]  # By name expression.
    log: str


def compile(
    source: str, name_expressions: Sequence[str], arch: int | str = 90, options: Sequence[str] = ()
) -> Compiled:
    """Build for an architecture such as 90 or "sm_90". `options` are those given to RawModule."""
    nvrtc = _nvrtc()
    program = nvrtc.createProgram(source, "kernels.cu", (), ())
    try:
        for name in name_expressions:
            nvrtc.addNameExpression(program, name)
        try:
            nvrtc.compileProgram(program, (*cupy_options(arch, options), *REPORT_OPTIONS))
        except nvrtc.NVRTCError as error:
            raise CompileError(nvrtc.getProgramLog(program)) from error
        log = nvrtc.getProgramLog(program)
        kernels = {
            name: _resources(log, nvrtc.getLoweredName(program, name)) for name in name_expressions
        }
        # CuPy's binding drops the last byte as if it ended a string, which nvdisasm minds.
        cubin = nvrtc.getCUBIN(program) + b"\0"
        return Compiled(nvrtc.getPTX(program).decode(), cubin, kernels, log)
    finally:
        nvrtc.destroyProgram(program)


def cupy_options(arch: int | str, options: Sequence[str] = ()) -> tuple[str, ...]:
    """What cupy/cuda/compiler.py hands to NVRTC for a RawModule with these options."""
    # Found by path, since the stand-in driver must be installed before `import cupy`.
    headers = Path(importlib.machinery.PathFinder.find_spec("cupy").origin).parent / "_core/include"
    has_standard = any(option.startswith(("-std=", "--std=")) for option in options)
    return (
        *options,
        *(() if has_standard else ("--std=c++17",)),
        "-ftz=true",
        *(f"-I{headers / folder}" for folder in CUPY_INCLUDES),
        f"-arch=sm_{str(arch).removeprefix('sm_')}",
        "--device-as-default-execution-space",
    )


def disassemble(cubin: bytes) -> str:
    """The machine code (SASS) of a cubin."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = (_nvdisasm(), "--print-code", file.name)
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@functools.cache
def _nvrtc():
    try:
        from cupy_backends.cuda.libs import nvrtc

        nvrtc.getVersion()
    except (ImportError, OSError, RuntimeError) as error:
        pytest.skip(f"needs cupy-cuda13x and nvidia-cuda-nvrtc: {error}")
    return nvrtc


def _nvdisasm():
    try:
        files = importlib.metadata.files("nvidia-cuda-nvdisasm")
    except importlib.metadata.PackageNotFoundError:
        return shutil.which("nvdisasm") or pytest.skip("needs nvidia-cuda-nvdisasm")
    return next(file.locate() for file in files if file.name == "nvdisasm")


def _resources(log, symbol):
    report = log.partition(f"Compiling entry function '{symbol}'")[2]
    report = report.partition("Compiling entry function")[0]

    def total(pattern):
        return sum(map(int, re.findall(pattern, report)))

    registers = total(r"Used (\d+) registers")
    if not registers:
        raise CompileError(f"ptxas gave no report on {symbol}:\n{log}")
    return Resources(
        symbol=symbol,
        registers=registers,
        stack_bytes=total(r"(\d+) bytes stack frame"),
        spill_bytes=total(r"(\d+) bytes spill"),
        static_shared_bytes=total(r"(\d+) bytes smem"),
    )
