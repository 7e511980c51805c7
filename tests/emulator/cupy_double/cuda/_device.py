"""Devices, and which one is current."""

from ...machine import machine
from . import runtime
from ._stream import record_sync


class Device:
    def __init__(self, device=None):
        self.id = runtime.getDevice() if device is None else int(device)

    def __enter__(self):
        runtime.check_device(self.id)
        runtime.entered.devices.append(self.id)
        return self

    def __exit__(self, *exception):
        runtime.entered.devices.pop()

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    __hash__ = None  # CuPy's devices are not hashable either.

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    @property
    def attributes(self):
        runtime.check_device(self.id)
        return {
            "MultiProcessorCount": machine.multiprocessors,
            "MaxSharedMemoryPerBlockOptin": machine.shared_bytes_opt_in,
        }

    def synchronize(self):
        record_sync("Device.synchronize")
