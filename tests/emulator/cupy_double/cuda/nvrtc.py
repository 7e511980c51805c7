"""Stands in for `cupy.cuda.nvrtc`."""

__all__ = ["getVersion"]


def getVersion():
    return 13, 0
