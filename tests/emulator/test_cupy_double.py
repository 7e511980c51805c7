"""The double is as strict as CuPy or stricter, and its ledger is true."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from . import ForeignTensor, emulated_cupy, ledger, machine, to_device

MATRIX = np.arange(12, dtype=np.int32).reshape(3, 4)


def test_install_is_undone():
    before = sys.modules.get("cupy")
    with emulated_cupy() as double:
        import cupy

        assert cupy is double
    assert sys.modules.get("cupy") is before


@pytest.mark.parametrize(
    "misuse",
    [
        lambda cupy, a: np.asarray(a),
        lambda cupy, a: np.sum(a),
        lambda cupy, a: a + MATRIX,
        lambda cupy, a: MATRIX + a,
        lambda cupy, a: a[np.array([0])],
        lambda cupy, a: bool(a[0, 0]),
        lambda cupy, a: cupy.copyto(a, MATRIX),
        lambda cupy, a: cupy.asarray(ForeignTensor(a)),
        lambda cupy, a: cupy.from_dlpack(MATRIX),
        lambda cupy, a: a.sort(),
        lambda cupy, a: cupy.cumsum(a, axis=0),
    ],
)
def test_misuse_is_refused(cupy, misuse):
    with pytest.raises((TypeError, NotImplementedError)):
        misuse(cupy, cupy.asarray(MATRIX))


@pytest.mark.parametrize(
    "operation",
    [
        lambda xp, a: a[1, 2],
        lambda xp, a: a[::-1, None, 1:],
        lambda xp, a: a[:0].copy(),
        lambda xp, a: a.take(xp.asarray([2, 0]), axis=1),
        lambda xp, a: a.T.reshape(-1),
        lambda xp, a: xp.asarray(np.float32(2)),
        lambda xp, a: xp.asarray(MATRIX.T),
        lambda xp, a: xp.zeros((2, 0)),
        lambda xp, a: a[0, ::-1].argsort(),
        lambda xp, a: xp.cumsum(a[0], out=xp.empty(4, np.int64)),
    ],
)
def test_results_match_numpy(cupy, operation):
    result, expected = operation(cupy, cupy.asarray(MATRIX)), operation(np, MATRIX)
    np.testing.assert_array_equal(result.get(), expected, strict=True)


def test_new_memory_is_aligned_garbage(cupy):
    array = cupy.empty(3, np.int64)
    assert array.data.ptr % 256 == 0
    assert array.get().all()
    assert cupy.empty(0).data.ptr == 0


def test_ledger(cupy):
    array = cupy.asarray(MATRIX)
    with cupy.cuda.Stream() as stream:
        array.T[1:].fill(1)
    assert array[0, :1].copy().get() == 0
    assert ledger.launch_names == ["fill", "copy"]
    assert [launch.stream for launch in ledger.launches] == [stream.ptr, 0]
    assert (len(ledger.syncs), ledger.allocations) == (1, [48, 4])
    assert (ledger.bytes_to_device, ledger.bytes_to_host) == (48, 4)
    ledger.reset()
    assert ledger.launches == ledger.syncs == []


def test_memory_limit_counts_live_arrays(cupy):
    machine.memory_limit = cupy.cuda.memory.bytes_in_use(0) + 1000
    view = cupy.empty(600, np.uint8)[:1]
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(600, np.uint8)
    del view
    cupy.empty(600, np.uint8)


def test_work_runs_on_the_current_device(cupy):
    array = to_device(MATRIX, device=1)
    with pytest.raises(ValueError, match="device 1"):
        array.fill(0)
    with array.device:
        assert array[0].argsort().device.id == 1


def test_machine_without_devices():
    with emulated_cupy(device_count=0) as cupy, pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
        cupy.cuda.runtime.getDeviceCount()


def test_foreign_tensor_is_imported_without_a_copy(cupy):
    tensor = ForeignTensor(MATRIX)
    ledger.reset()
    with cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, 77))):
        array = cupy.from_dlpack(tensor)
    assert array.data.ptr == tensor.data_ptr()
    assert tensor.consumer_streams == [77]
    assert ledger.allocations == ledger.launches == []


def test_streams_wait_for_events_without_the_host(cupy):
    first, second = cupy.cuda.Stream(), cupy.cuda.Stream()
    second.wait_event(first.record())
    assert (ledger.waits, ledger.syncs) == ([(second.ptr, first.ptr)], [])


def test_sync_during_capture_fails(cupy):
    with cupy.cuda.Stream() as stream:
        machine.capturing_streams.add(stream.ptr)
        with pytest.raises(cupy.cuda.runtime.CUDARuntimeError):
            cupy.zeros(1).get()
