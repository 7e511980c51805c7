"""CUDA's functions, under the names that CuPy gives them.

One that is missing here reaches the real CUDA runtime, which raises that it finds no driver.
"""

import ctypes
import time
from functools import partial

from cupy_backends.cuda.api import driver, runtime

from ..executor import KernelError
from ..machine import Launch, ledger, machine
from . import hooks, kernels, memory, streams
from .streams import thread

CUDA_VERSION = 13000
INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE = 1, 2, 100, 101
INVALID_HANDLE, NOT_READY, CAPTURE_UNSUPPORTED = 400, 600, 900
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # Attributes that CuPy has no name for.
UNREGISTERED, PINNED, ON_DEVICE = 0, 1, 2  # cudaMemoryType
RESERVED_SHARED_BYTES = 1024  # CUDA's own part of a multiprocessor's shared memory, for each block.

_events: dict[int, streams.Event] = {}
_times: dict[int, float] = {}
_graphs: dict[int, list] = {}


def install() -> None:
    for module, functions in ((runtime, Runtime), (driver, Driver)):
        hooks.redirect(module, {n: f for n, f in vars(functions).items() if not n.startswith("__")})


def _require_device(device):
    if not 0 <= device < Runtime.getDeviceCount():
        raise runtime.CUDARuntimeError(INVALID_DEVICE)


def _open_context():
    if not thread.context:
        Runtime.setDevice(thread.device)


def _attributes():
    return {
        CAPABILITY_MAJOR: int(machine.compute_capability[:-1]),
        CAPABILITY_MINOR: int(machine.compute_capability[-1]),
        runtime.cudaDevAttrMultiProcessorCount: machine.multiprocessors,
        runtime.cudaDevAttrMaxSharedMemoryPerBlock: kernels.DEFAULT_SHARED_BYTES,
        runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin: machine.shared_bytes_opt_in,
        runtime.cudaDevAttrMaxSharedMemoryPerMultiprocessor: (
            machine.shared_bytes_opt_in + RESERVED_SHARED_BYTES
        ),
        runtime.cudaDevAttrMaxRegistersPerBlock: 64 * 1024,
        runtime.cudaDevAttrMaxRegistersPerMultiprocessor: 64 * 1024,
        runtime.cudaDevAttrMaxThreadsPerBlock: 1024,
        runtime.cudaDevAttrMaxThreadsPerMultiProcessor: 2048,
        runtime.cudaDevAttrWarpSize: 32,
        runtime.cudaDevAttrL2CacheSize: 50 << 20,
        runtime.cudaDevAttrPageableMemoryAccess: 0,
    }


def _wait(reason, stream, until=None):
    """The host waits for a stream."""
    if stream.capturing:
        raise runtime.CUDARuntimeError(CAPTURE_UNSUPPORTED)
    # `ndarray.get` copies to ordinary memory and then synchronizes, which is one wait.
    if thread.just_waited_for is not stream:
        ledger.syncs.append(reason)
    thread.just_waited_for = None
    stream.run(until)


def _copy(target, source, size, stream, blocking):
    if size == 0:
        return
    target_type, source_type = map(Runtime.pointerGetMemoryType, (target, source))
    for address, kind, writes in ((source, source_type, False), (target, target_type, True)):
        if kind == ON_DEVICE:
            memory.check(address, size, writes, "a copy")
    move = partial(ctypes.memmove, target, source, size)
    if source_type == target_type == ON_DEVICE:
        ledger.launches.append(Launch("memcpy", thread.device, stream.handle))
        stream.submit(move)
        return
    if target_type == ON_DEVICE:
        ledger.bytes_to_device += size
        if source_type == UNREGISTERED:  # CUDA takes a copy of ordinary memory before it returns.
            move = partial(ctypes.memmove, target, ctypes.string_at(source, size), size)
        stream.submit(move)
    elif source_type == ON_DEVICE:
        blocking = blocking or target_type == UNREGISTERED
        if blocking and stream.capturing:
            raise runtime.CUDARuntimeError(CAPTURE_UNSUPPORTED)
        ledger.bytes_to_host += size
        stream.submit(move, linger=True)
    else:
        raise KernelError("out of bounds", "a copy has no device memory at either end")
    if blocking:
        _wait("memcpy", stream)
        thread.just_waited_for = stream


class Runtime:
    """Stands in for `cupy.cuda.runtime`. A namespace, so the functions take no `self`."""

    # Devices

    def getDeviceCount():
        if machine.device_count == 0:
            raise runtime.CUDARuntimeError(NO_DEVICE)
        return machine.device_count

    def getDevice():
        if machine.device_count == 0:
            raise runtime.CUDARuntimeError(NO_DEVICE)
        return thread.device

    def setDevice(device):
        _require_device(device)
        thread.device, thread.context = device, device + 1
        ledger.contexts.add(device)

    def _ensure_context():
        _open_context()

    def deviceGetAttribute(attrib, device):
        _require_device(device)
        attributes = _attributes()
        if attrib not in attributes:
            raise runtime.CUDARuntimeError(INVALID_VALUE)
        return attributes[attrib]

    def getDeviceProperties(device):
        _require_device(device)
        return {
            "name": b"Emulated GPU",
            "major": int(machine.compute_capability[:-1]),
            "minor": int(machine.compute_capability[-1]),
            "totalGlobalMem": machine.memory_limit,
            "warpSize": 32,
            "multiProcessorCount": machine.multiprocessors,
            "sharedMemPerBlockOptin": machine.shared_bytes_opt_in,
            "sharedMemPerMultiprocessor": machine.shared_bytes_opt_in + RESERVED_SHARED_BYTES,
        }

    def deviceCanAccessPeer(device, peerDevice):
        return 0

    def driverGetVersion():
        return CUDA_VERSION

    def runtimeGetVersion():
        return CUDA_VERSION

    def deviceSynchronize():
        _open_context()
        ledger.syncs.append("deviceSynchronize")
        streams.run_all(thread.device)

    # Memory

    def malloc(size):
        _open_context()
        address = memory.malloc(size)
        if address is None:
            raise runtime.CUDARuntimeError(OUT_OF_MEMORY)
        return address

    def free(ptr):
        if ptr:
            memory.free_block(memory.device_blocks, ptr)

    def hostAlloc(size, flags):
        _open_context()
        ledger.pinned_allocations.append(size)
        return memory.new_block(memory.pinned_blocks, size)

    def freeHost(ptr):
        memory.free_block(memory.pinned_blocks, ptr)

    def hostRegister(ptr, size, flags):
        memory.pinned_blocks[ptr] = memory.Block(size, thread.device, None)

    def hostUnregister(ptr):
        del memory.pinned_blocks[ptr]

    def memGetInfo():
        return machine.memory_limit - memory.bytes_in_use(thread.device), machine.memory_limit

    def pointerGetMemoryType(ptr):
        if ptr in memory.arrays:
            return ON_DEVICE
        if memory.block_at(memory.pinned_blocks, ptr):
            return PINNED
        return ON_DEVICE if memory.block_at(memory.device_blocks, ptr) else UNREGISTERED

    def pointerGetAttributes(ptr):
        if block := memory.block_at(memory.device_blocks, ptr):
            return runtime.PointerAttributes(block.device, ptr, 0, ON_DEVICE)
        if block := memory.block_at(memory.pinned_blocks, ptr):
            return runtime.PointerAttributes(block.device, ptr, ptr, PINNED)
        return runtime.PointerAttributes(-2, 0, ptr, UNREGISTERED)

    def memcpy(dst, src, size, kind):
        _copy(dst, src, size, streams.find(0), blocking=True)

    def memcpyAsync(dst, src, size, kind, stream):
        _copy(dst, src, size, streams.find(stream), blocking=False)

    def memcpyPeer(dst, dstDevice, src, srcDevice, size):
        _copy(dst, src, size, streams.find(0), blocking=True)

    def memcpyPeerAsync(dst, dstDevice, src, srcDevice, size, stream):
        _copy(dst, src, size, streams.find(stream), blocking=False)

    def memset(ptr, value, size):
        Runtime.memsetAsync(ptr, value, size, 0)

    def memsetAsync(ptr, value, size, stream):
        if size:
            memory.check(ptr, size, True, "a memset")
            queue = streams.find(stream)
            ledger.launches.append(Launch("memset", thread.device, queue.handle))
            queue.submit(partial(ctypes.memset, ptr, value, size))

    # Streams

    def streamCreate():
        return Runtime.streamCreateWithFlags(0)

    def streamCreateWithFlags(flags):
        _open_context()
        return streams.create(blocking=not flags & runtime.streamNonBlocking)

    def streamCreateWithPriority(flags, priority):
        return Runtime.streamCreateWithFlags(flags)

    def streamGetFlags(stream):
        found = streams.find(stream)
        return 0 if found.blocking or not found.handle else runtime.streamNonBlocking

    def streamDestroy(stream):
        """Its pending work still runs, as in CUDA."""

    def streamSynchronize(stream):
        _wait("streamSynchronize", streams.find(stream))

    def streamQuery(stream):
        found = streams.find(stream)
        return 0 if found.poll(found.queued) else NOT_READY

    def streamWaitEvent(stream, event, flags=0):
        _events[event].delay(streams.find(stream))

    # Events

    def eventCreate():
        return Runtime.eventCreateWithFlags(0)

    def eventCreateWithFlags(flags):
        _open_context()
        handle = next(streams.handles)
        _events[handle] = streams.Event()
        return handle

    def eventDestroy(event):
        del _events[event]
        _times.pop(event, None)

    def eventRecord(event, stream):
        found = streams.find(stream)
        if found.device != _events[event].device:
            raise runtime.CUDARuntimeError(INVALID_HANDLE)
        _events[event].record(found)
        _times[event] = time.perf_counter()

    def eventQuery(event):
        found = _events[event]
        return 0 if found.stream is None or found.stream.poll(found.position) else NOT_READY

    def eventSynchronize(event):
        found = _events[event]
        if found.stream is not None:
            _wait("eventSynchronize", found.stream, found.position)

    def eventElapsedTime(start, end):
        return 1000 * (_times[end] - _times[start])

    # Graphs

    def streamIsCapturing(stream):
        return stream in machine.capturing_streams

    def streamBeginCapture(stream, mode=None):
        streams.find(stream).captured = []
        machine.capturing_streams.add(stream)

    def streamEndCapture(stream):
        machine.capturing_streams.remove(stream)
        handle = next(streams.handles)
        _graphs[handle] = streams.find(stream).captured
        return handle

    def graphInstantiate(graph):
        return graph

    def graphLaunch(graphExec, stream):
        for work in _graphs[graphExec]:
            streams.find(stream).submit(work)

    def graphDestroy(graph):
        """The instance has the same handle, and may outlive it."""

    def graphExecDestroy(graphExec):
        del _graphs[graphExec]


class Driver:
    """Stands in for `cupy.cuda.driver`."""

    def ctxGetCurrent():
        return thread.context

    def moduleLoadData(image):
        return kernels.load_module(image)

    def moduleUnload(module):
        del kernels.modules[module]

    def moduleGetFunction(module, funcname):
        return kernels.load_function(module, funcname)

    def funcGetAttribute(attribute, f):
        function = kernels.functions[f]
        return {
            driver.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: function.kernel.max_threads,
            driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: function.kernel.static_shared_bytes,
            driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: function.shared_limit,
        }[attribute]

    def funcSetAttribute(f, attribute, value):
        if attribute == driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
            kernels.functions[f].opt_in(value)

    def launchKernel(f, blocks, grid_y, grid_z, threads, y, z, shared, stream, parameters, extra):
        if not grid_y == grid_z == y == z == 1:
            raise NotImplementedError("the emulator runs 1-D grids and blocks only")
        function, queue = kernels.functions[f], streams.find(stream)
        if not function.device == queue.device == thread.device:
            detail = f"device {function.device}'s {function.name} on a stream of {queue.device}"
            raise KernelError("wrong device", f"{detail}, from device {thread.device}")
        function.launch(blocks, threads, shared, queue, parameters)
