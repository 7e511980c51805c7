"""The kernels' source, and the structs that they take."""

import ctypes
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_STRUCT = re.compile(r"struct (\w+) \{(.*?)\};", re.DOTALL)
_FIELD = re.compile(r"(?:const )?(\w+)(\*?) (\w+)(?:\[(\d+)\])?")


@cache
def kernel_folder() -> Path:
    """Inside an installed package, or beside the package in a checkout."""
    package = Path(__file__).parents[2]
    for folder in (package / "kernels", package.parent / "kernels"):
        if (folder / "count.cu").is_file():
            return folder
    raise RuntimeError(f"The CUDA sources are missing from {package}. Install gpueval again.")


def kernel_source(file: str) -> str:
    """A file with its headers inlined, since CuPy's disk cache does not notice a changed header."""
    included = set()

    def inlined(name: str) -> str:
        if name in included:
            return ""
        included.add(name)
        text = (kernel_folder() / name).read_text(encoding="utf-8").replace("#pragma once\n", "")
        return _INCLUDE.sub(lambda match: inlined(match[1]), text)

    return inlined(file)


@cache
def _struct_types() -> dict[str, Any]:
    types: dict[str, Any] = {"int": ctypes.c_int, "i64": ctypes.c_int64, "u64": ctypes.c_uint64}
    files = ["arguments.cuh", *(path.name for path in kernel_folder().glob("*_arguments.cuh"))]
    code = "".join((kernel_folder() / file).read_text(encoding="utf-8") for file in files)
    for name, body in _STRUCT.findall(re.sub(r"//.*", "", code)):
        fields = []
        for declaration in body.split(";")[:-1]:
            match = _FIELD.fullmatch(declaration.strip())
            assert match, f"cannot read {declaration.strip()!r} in struct {name}"
            kind = ctypes.c_uint64 if match[2] else types[match[1]]
            fields.append((match[3], kind * int(match[4]) if match[4] else kind))
        # With no __dict__, a misspelt field is an error.
        types[name] = type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})
    return types


def struct(name: str, /, **fields: Any) -> Any:
    """A struct of `*arguments.cuh`, with 0 in the fields not given. Pointers are integers."""
    return _struct_types()[name](**fields)


def by_value(value: Any) -> np.ndarray:
    """The form in which CuPy passes a struct. It follows later changes to the struct."""
    return np.frombuffer(value, f"V{ctypes.sizeof(value)}")


def address(array: Any) -> int:
    """Where a CuPy array starts; null for None."""
    return 0 if array is None else array.data.ptr
