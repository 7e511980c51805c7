"""Stands in for `cupy.cuda`."""

from . import memory, runtime
from ._device import Device
from ._stream import Event, Stream, get_current_stream

__all__ = ["Device", "Event", "Stream", "get_current_stream", "memory", "runtime"]
