"""Dask arrays: each chunk is worked on where it lies, and only tables travel."""

from gpueval.backends.chunked.backend import DaskBackend
from gpueval.backends.chunked.graph import DaskChunks

__all__ = ["DaskBackend", "DaskChunks"]
