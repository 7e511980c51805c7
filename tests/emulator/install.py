"""Puts the double where `import cupy` finds it."""

import contextlib
import sys

from . import build, cupy_double
from .machine import Machine, ledger, machine

MODULES = {
    "cupy": cupy_double,
    "cupy.cuda": cupy_double.cuda,
    "cupy.cuda.memory": cupy_double.cuda.memory,
    "cupy.cuda.runtime": cupy_double.cuda.runtime,
}


@contextlib.contextmanager
def emulated_cupy(**settings):
    """Yield the double as `cupy`, with an empty ledger, on a Machine with these settings."""
    build.require_compiler()
    previous_settings = vars(machine).copy()
    vars(machine).update(vars(Machine(**settings)))
    ledger.reset()
    previous_modules = _remove_cupy()
    sys.modules.update(MODULES)
    try:
        yield cupy_double
    finally:
        _remove_cupy()
        sys.modules.update(previous_modules)
        vars(machine).update(previous_settings)


def _remove_cupy():
    names = [name for name in list(sys.modules) if name.partition(".")[0] == "cupy"]
    return {name: sys.modules.pop(name) for name in names}
