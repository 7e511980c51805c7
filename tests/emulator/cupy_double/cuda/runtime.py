"""Stands in for `cupy.cuda.runtime`."""

import threading

from ...machine import machine

__all__ = [
    "CUDARuntimeError",
    "driverGetVersion",
    "getDevice",
    "getDeviceCount",
    "getDeviceProperties",
    "runtimeGetVersion",
]

NO_DEVICE = 100
INVALID_DEVICE = 101
INVALID_HANDLE = 400
ILLEGAL_ADDRESS = 700
CAPTURE_UNSUPPORTED = 900

_STATUS_NAMES = {
    NO_DEVICE: "cudaErrorNoDevice",
    INVALID_DEVICE: "cudaErrorInvalidDevice",
    INVALID_HANDLE: "cudaErrorInvalidResourceHandle",
    ILLEGAL_ADDRESS: "cudaErrorIllegalAddress",
    CAPTURE_UNSUPPORTED: "cudaErrorStreamCaptureUnsupported",
}


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(_STATUS_NAMES.get(status, f"CUDA error {status}"))
        self.status = status


class _Entered(threading.local):
    """The devices and streams that this thread is inside, innermost last."""

    def __init__(self):
        self.devices = [0]
        self.streams = []
        self.current = {}  # Each device's stream.


entered = _Entered()


def check_device(device):
    if not 0 <= device < getDeviceCount():
        raise CUDARuntimeError(INVALID_DEVICE)


def getDeviceCount():
    if machine.device_count == 0:
        raise CUDARuntimeError(NO_DEVICE)
    return machine.device_count


def getDevice():
    check_device(entered.devices[-1])
    return entered.devices[-1]


def getDeviceProperties(device):
    check_device(device)
    return {
        "name": b"Emulated GPU",
        "major": int(machine.compute_capability[:-1]),
        "minor": int(machine.compute_capability[-1]),
        "totalGlobalMem": machine.memory_limit,
    }


def runtimeGetVersion():
    return 13000


def driverGetVersion():
    return 13000
