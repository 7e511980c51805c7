"""A strict stand-in for `cupy`. What it lacks, the product may not use."""

from . import cuda
from ._array import ndarray
from ._raw import RawKernel, RawModule
from ._routines import (
    arange,
    argsort,
    asarray,
    ascontiguousarray,
    asnumpy,
    broadcast_to,
    concatenate,
    copyto,
    cumsum,
    empty,
    from_dlpack,
    full,
    moveaxis,
    sort,
    zeros,
)

__version__ = "14.2.0"

__all__ = [
    "RawKernel",
    "RawModule",
    "arange",
    "argsort",
    "asarray",
    "ascontiguousarray",
    "asnumpy",
    "broadcast_to",
    "concatenate",
    "copyto",
    "cuda",
    "cumsum",
    "empty",
    "from_dlpack",
    "full",
    "moveaxis",
    "ndarray",
    "sort",
    "zeros",
]
