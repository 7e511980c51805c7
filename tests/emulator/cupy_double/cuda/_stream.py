"""Streams and events. Work runs at once; they only say where it would have been queued."""

import itertools

from ...machine import Launch, ledger, machine
from . import runtime

ANY_DEVICE = -1

_pointers = itertools.count(0x1000, 0x10)


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else next(_pointers)
        self.device_id = ANY_DEVICE if null else runtime.getDevice()

    @classmethod
    def from_external(cls, obj):
        if not hasattr(obj, "__cuda_stream__"):
            raise TypeError(f"{type(obj).__name__} does not implement __cuda_stream__")
        stream = cls(null=True)  # As in CuPy, it belongs to no device.
        _version, stream.ptr = obj.__cuda_stream__()
        return stream

    def __enter__(self):
        runtime.entered.streams.append((runtime.getDevice(), self.use()))
        return self

    def __exit__(self, *exception):
        # As in CuPy, this goes back to the enclosing block's stream, not to one set by `use`.
        device, _ = runtime.entered.streams.pop()
        outer = [stream for owner, stream in runtime.entered.streams if owner == device]
        runtime.entered.current[device] = outer[-1] if outer else Stream.null

    def use(self):
        device = runtime.getDevice()
        if self.device_id not in (ANY_DEVICE, device):
            raise RuntimeError(f"This stream was not created on device {device}")
        runtime.entered.current[device] = self
        return self

    def __eq__(self, other):
        return isinstance(other, Stream) and self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def is_capturing(self):
        return self.ptr in machine.capturing_streams

    def synchronize(self):
        record_sync("Stream.synchronize", self)

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        if event._stream is not None:
            ledger.waits.append((self.ptr, event._stream.ptr))


Stream.null = Stream(null=True)


class Event:
    def __init__(self, block=False, disable_timing=False):
        self._device_id = runtime.getDevice()
        self._stream = None

    @property
    def done(self):
        return not machine.busy

    def record(self, stream=None):
        stream = stream or get_current_stream()
        device = runtime.getDevice() if stream.device_id == ANY_DEVICE else stream.device_id
        if device != self._device_id:
            raise runtime.CUDARuntimeError(runtime.INVALID_HANDLE)
        self._stream = stream


def get_current_stream(device_id=-1):
    if device_id == ANY_DEVICE:
        device_id = runtime.getDevice()
    return runtime.entered.current.get(device_id, Stream.null)


def record_launch(name, *shape):
    ledger.launches.append(Launch(name, runtime.getDevice(), get_current_stream().ptr, *shape))


def record_sync(reason, stream=None):
    if (stream or get_current_stream()).is_capturing():
        raise runtime.CUDARuntimeError(runtime.CAPTURE_UNSUPPORTED)
    ledger.syncs.append(reason)
