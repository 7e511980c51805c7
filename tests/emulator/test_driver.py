"""CuPy gives NumPy's results on the stand-in driver, whose ledger is true."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from . import ForeignTensor, KernelError, bytes_in_use, emulated_cupy, ledger, machine, to_device

MATRIX = np.arange(12, dtype=np.int32).reshape(3, 4)
INCREMENT = "__global__ void kernel(int* data) { ++data[threadIdx.x]; }"


@pytest.mark.parametrize(
    "operation",
    [
        lambda xp, a: a[1, 2],
        lambda xp, a: a[::-1, None, 1:],
        lambda xp, a: a[:0].copy(),
        lambda xp, a: a.take(xp.asarray([2, 0]), axis=1),
        lambda xp, a: a.T.reshape(-1),
        lambda xp, a: xp.asfortranarray(a / 4),
        lambda xp, a: (a / 7).astype(np.float16),
        lambda xp, a: (a.astype(np.float32) / 7).astype(ml_dtypes.bfloat16).view(np.uint16),
        lambda xp, a: xp.full((2, 3), 1.5),
        lambda xp, a: a[a % 3 == 1],
        lambda xp, a: (a % 5).argmax(axis=1),
        lambda xp, a: xp.sort(-a, axis=1),
        lambda xp, a: a[0, ::-1].argsort(),
        lambda xp, a: xp.cumsum(a[0], out=xp.empty(4, np.int64)),
        lambda xp, a: xp.cumsum(xp.tile(a[:2], 64), axis=1),
        lambda xp, a: xp.bincount(a.ravel() // 5),
    ],
)
def test_results_match_numpy(cupy, operation):
    result, expected = operation(cupy, cupy.asarray(MATRIX)), operation(np, MATRIX)
    np.testing.assert_array_equal(result.get(), expected, strict=True)


def test_a_kernel_of_cupys_that_cannot_run_is_named(cupy):
    with pytest.raises(NotImplementedError, match="CuPy's kernel cupy_copy__int32_complex64"):
        cupy.asarray(MATRIX).astype(np.complex64)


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
    assert ledger.launch_names == ["cupy_fill", "cupy_copy__int32_int32"]
    assert [launch.stream for launch in ledger.launches] == [stream.ptr, 0]
    assert ledger.allocations == [48, 4]
    assert ledger.totals() == {"launches": 2, "syncs": 1, "bytes_to_host": 4, "bytes_to_device": 48}
    ledger.reset()
    assert ledger.launches == ledger.syncs == []


def test_memory_limit_counts_live_arrays(cupy):
    machine.memory_limit = bytes_in_use(0) + 1000
    view = cupy.empty(600, np.uint8)[:1]
    with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
        cupy.empty(600, np.uint8)
    del view
    cupy.empty(600, np.uint8)


def test_cupys_kernels_and_copies_keep_to_bounds_and_respect_read_only_inputs(cupy):
    array = to_device(np.broadcast_to(MATRIX, MATRIX.shape))
    for write in (lambda: array.fill(0), lambda: array.fill(1), lambda: array.set(MATRIX)):
        with pytest.raises(KernelError, match="read-only"):
            write()
    longer = cupy.lib.stride_tricks.as_strided(array, (13,), (4,))
    for read in (longer.get, longer[::2].copy):
        with pytest.raises(KernelError, match="out of bounds"):
            read()


def test_work_runs_on_the_current_device(cupy):
    array = to_device(MATRIX, device=1)
    with pytest.raises(ValueError, match="device"):
        array + 1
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


@pytest.fixture
def pending(cupy, build_kernel):
    """A zero that a kernel on a side stream has yet to turn into a one, and that stream."""
    array, side = cupy.zeros(1, np.int32), cupy.cuda.Stream(non_blocking=True)
    build_kernel(INCREMENT)((1,), (1,), (array,), stream=side)
    return array, side


def test_a_missing_wait_gives_the_old_value(pending):
    array, side = pending
    assert (array.item(), side.done) == (0, False)
    side.synchronize()
    assert (array.item(), side.done) == (1, True)


def test_a_stream_waits_for_an_event_and_no_further(cupy, pending):
    (array, side), other = pending, cupy.cuda.Stream(non_blocking=True)
    other.wait_event(side.record())
    with side:
        array += 10
    assert (ledger.waits, ledger.syncs) == ([(other.ptr, side.ptr)], [])
    assert array.get(other) == 1
    cupy.cuda.Device().synchronize()
    assert array.get() == 11


def test_a_blocking_stream_takes_turns_with_the_default_one(cupy):
    array = cupy.zeros(1, np.int32)
    with cupy.cuda.Stream():
        array += 1
    assert array.get() == 1


def test_a_polling_loop_ends(pending):
    array, side = pending
    while not side.done:
        pass
    assert array.get() == 1


def test_copies_read_and_write_pinned_memory_when_they_run(cupy):
    pinned = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
    array, stream = cupy.asarray(np.int32([5])), cupy.cuda.get_current_stream()
    pinned[0] = 0
    array.get(out=pinned, blocking=False)
    assert (pinned[0], ledger.syncs) == (0, [])
    stream.synchronize()
    assert pinned[0] == 5
    machine.busy = True
    array.set(pinned, stream)
    pinned[0] = 6
    assert array.get() == 6


def test_a_fault_in_work_that_nothing_awaits_fails_the_test():
    with pytest.raises(KernelError, match="out of bounds"), emulated_cupy() as cupy:
        kernel = cupy.RawModule(code=INCREMENT, name_expressions=["kernel"]).get_function("kernel")
        with cupy.cuda.Stream(non_blocking=True):
            kernel((1,), (2,), (cupy.zeros(1, np.int32),))


def test_a_graph_runs_at_each_replay_and_forbids_a_sync(cupy, build_kernel):
    array, kernel = cupy.zeros(1, np.int32), build_kernel(INCREMENT)
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        kernel((1,), (1,), (array,))
        with pytest.raises(RuntimeError, match="aptur"):
            stream.synchronize()
        graph = stream.end_capture()
    assert array.get() == 0
    for _ in range(3):
        graph.launch()
    assert array.get() == 3


def test_stubbed_launches_are_counted_and_not_run(cupy, build_kernel):
    machine.stub_launches = True
    array = cupy.zeros(1, np.int32)
    build_kernel(INCREMENT)((1,), (1,), (array,))
    assert (array.get(), ledger.launch_names[-1]) == (0, "kernel")


def test_nvrtc_refuses_what_only_gpp_accepts(cupy, build_kernel):
    machine.nvrtc = True
    with pytest.raises(cupy.cuda.compiler.CompileException, match="emulator"):
        build_kernel("__global__ void kernel(int* data) { *data = emulator::lane(); }")


def test_without_cupy_these_tests_are_skipped():
    program = (
        "import os, sys, pytest; sys.modules.update(cupy=None, cupy_backends=None);"
        "os.environ.pop('GPUEVAL_NO_SKIPS', None); os.environ.pop('GPUEVAL_REQUIRE_GPU', None);"
        f"sys.exit(pytest.main(['-q', '-p', 'no:cacheprovider', {__file__!r}, '-k', 'ledger']))"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0 and "1 skipped" in done.stdout, done.stdout
