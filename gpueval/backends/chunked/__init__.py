"""Dask arrays: each chunk is worked on where it lies, and only tables travel."""

from gpueval.backends.chunked.backend import DaskBackend

__all__ = ["DaskBackend"]
