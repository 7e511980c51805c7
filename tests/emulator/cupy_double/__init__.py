"""A strict stand-in for `cupy`. What it lacks, the product may not use."""

from . import cuda
from ._array import ndarray
from ._raw import RawKernel, RawModule
from ._routines import asarray, copyto, cumsum, empty, from_dlpack, zeros

__version__ = "14.2.0"

__all__ = [
    "RawKernel",
    "RawModule",
    "asarray",
    "copyto",
    "cuda",
    "cumsum",
    "empty",
    "from_dlpack",
    "ndarray",
    "zeros",
]
