"""Sends CuPy's calls of CUDA to Python functions.

CuPy's compiled modules reach CUDA through two Cython modules, `runtime` and `driver`. Each
publishes its functions as capsules in `__pyx_capi__`, and the others copy those addresses when
they are imported. So the capsules must be changed before `import cupy`.

A ctypes callback would swallow exceptions, and crash once Python shuts down. So each capsule gets
a small generated C function, which calls Python and fails in the way that Cython expects.
"""

import atexit
import ctypes
import re
from collections.abc import Callable
from types import ModuleType

from .. import build

# Python.h is often not installed, and these few functions are part of the stable ABI.
PREAMBLE = """
#include <stddef.h>
#include <stdint.h>
#pragma GCC visibility push(default)
extern "C" {
struct PyObject;
PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
PyObject* Py_BuildValue(const char*, ...);
intptr_t PyLong_AsSsize_t(PyObject*);
double PyFloat_AsDouble(PyObject*);
void Py_DecRef(PyObject*);
bool shutting_down;
"""
NUMBER = """
  if (shutting_down) return 0;
  PyObject* result = {call};
  if (!result) return {failure};
  auto number = {convert}(result);
  Py_DecRef(result);
  return number;
"""
OBJECT = 'return shutting_down ? Py_BuildValue("") : {call};'
FORMATS = {"int": "i", "unsigned int": "I", "intptr_t": "n", "size_t": "k", "PyObject *": "O"}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_set_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def redirect(module: ModuleType, functions: dict[str, Callable]) -> None:
    """Replace these functions of a Cython module, for callers in Cython and in Python."""
    capsules = {name: module.__pyx_capi__[name] for name in functions}
    definitions = [_definition(name, _capsule_name(c).decode()) for name, c in capsules.items()]
    library = ctypes.CDLL(str(build.plain_library("\n".join([PREAMBLE, *definitions, "}"]))))
    for name, function in functions.items():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(function))
        ctypes.c_void_p.in_dll(library, f"python_{name}").value = id(function)
        _set_capsule(capsules[name], ctypes.cast(library[f"hook_{name}"], ctypes.c_void_p))
        if hasattr(module, name):
            setattr(module, name, function)
    # CuPy frees its memory and streams after our modules are gone.
    atexit.register(setattr, ctypes.c_bool.in_dll(library, "shutting_down"), "value", True)


def _definition(name, signature):
    """C for a signature such as "intptr_t (size_t, int __pyx_skip_dispatch)"."""
    result, listed = re.fullmatch(r"(.*?) ?\((.*)\)", signature).groups()
    # From this flag on, the parameters are Cython's own or optional.
    listed = re.sub(r"int __pyx_skip_dispatch.*|^void$", "", listed)
    types = [kind.strip() for kind in listed.split(",") if kind.strip()]
    formats = "".join(FORMATS[kind] for kind in types)
    arguments = "".join(f", a{index}" for index in range(len(types)))
    call = f'PyObject_CallFunction(python_{name}, "({formats})"{arguments})'
    if result.endswith("*"):
        result, body = "PyObject*", OBJECT.format(call=call)
    else:
        convert = "PyFloat_AsDouble" if result == "float" else "PyLong_AsSsize_t"
        body = NUMBER.format(call=call, convert=convert, failure=-1 if result == "int" else 0)
    parameters = ", ".join(f"{kind} a{index}" for index, kind in enumerate(types))
    return f"PyObject* python_{name};\n{result} hook_{name}({parameters}) {{ {body} }}"
