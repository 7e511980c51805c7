"""Puts the stand-in driver under CuPy. A process has one driver, so this cannot be undone."""

import contextlib
import functools
import importlib
import os
import shutil
import sys

from .driver import kernels, libraries, memory, streams
from .machine import Machine, ledger, machine


@functools.cache
def has_cuda() -> bool:
    """Whether CuPy saw a GPU when this was first asked. It does not import `cupy` itself."""
    try:
        from cupy_backends.cuda.api import runtime

        return runtime.getDeviceCount() > 0
    except Exception:
        return False


@functools.cache
def problem() -> str | None:
    """Why the emulated GPU cannot run here, or None if it can."""
    if sys.platform != "linux" or shutil.which("g++") is None:
        return "the emulated GPU needs Linux and g++"
    try:
        importlib.import_module("cupy_backends.cuda.api.runtime")
        # Not through CuPy's binding, which in 14.2 imports `cupy`.
        importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib("nvrtc")
    except Exception as error:
        return f"the emulated GPU needs CuPy and NVRTC, as in the `dev` extra ({error})"
    return None


@functools.cache
def stand_in_for_the_driver() -> None:
    """From now on CuPy sees the devices of `machine`."""
    if sys.modules.get("cupy") is not None:
        raise RuntimeError("The stand-in driver must be installed before CuPy is imported.")
    from .driver import api

    # What we hand CuPy as machine code must never reach its cache on disk.
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
    api.install()
    import cupy

    compiler = cupy.cuda.compiler
    real_compile = compiler._compile_using_nvrtc_no_warning
    compiler._compile_using_nvrtc_no_warning = functools.partial(
        kernels.compile_program, real_compile
    )
    cupy.RawModule = kernels.with_checked_arguments(cupy.RawModule)
    libraries.install(cupy)


def switch_on(**settings):
    """CuPy, with an empty ledger, on a Machine with these settings."""
    stand_in_for_the_driver()
    import cupy

    vars(machine).update(vars(Machine(**settings)))
    cupy.clear_memo()  # It remembers the last machine's attributes.
    # Noting each array's bounds takes time, which a timing of our own Python should not hold.
    pool = cupy.get_default_memory_pool()
    cupy.cuda.set_allocator(pool.malloc if machine.stub_launches else memory.allocate)
    ledger.reset()
    return cupy


@contextlib.contextmanager
def emulated_cupy(**settings):
    """`switch_on` for one test, which is skipped where the emulated GPU cannot run.

    Work that is still pending runs at the end, so that a fault in it fails the test.
    """
    installed = stand_in_for_the_driver.cache_info().currsize
    reason = problem()
    if reason is None and not installed and has_cuda():
        reason = "this process uses the real GPU; hide it with CUDA_VISIBLE_DEVICES= to emulate one"
    if reason is not None:
        import pytest

        pytest.skip(reason)
    previous_settings = vars(machine).copy()
    cupy = switch_on(**settings)
    try:
        yield cupy
        streams.run_all()
    finally:
        streams.discard_all()
        for device in reversed(range(machine.device_count)):
            cupy.cuda.Device(device).use()
            cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()
        vars(machine).update(previous_settings)
