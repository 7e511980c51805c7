"""What a call asks of the GPU: launches, waits, memory, and on which device and stream."""

import ctypes
import weakref
from dataclasses import replace

import numpy as np
import pytest

from gpueval.backends.gpu import GpuBackend, tuning
from gpueval.backends.gpu.device import Launch, known_device
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.numerics.areas import PR, ROC
from tests.emulator import ForeignTensor, ledger, machine

from .cases import (
    CPU,
    Case,
    assert_same_counts,
    assert_same_fields,
    check_counts,
    check_resamples,
    counted,
)
from .limits import leave_free, tuned

SMALL = Case(samples=(16,), probabilities=True)


def warm_counter(cupy, case=SMALL, **options):
    stack = case.placed(cupy, case.stack())
    counter = GpuBackend(stack.arrays).counter(case.wanted(**options), stack.rules, stack.models)
    counter.add(stack)
    ledger.reset()
    return counter, stack


def assert_quiet():
    assert (ledger.syncs, ledger.allocations, ledger.bytes_to_device) == ([], [], 0)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (SMALL, {"top_k": (1, 3), "grid": 20}),
        (replace(SMALL, task=MULTILABEL, weight="int32"), {"grid": -5}),
        (replace(SMALL, scores=False, pred="int64", named=True), {}),
        (replace(SMALL, samples=(2, 3, 4), layout="cropped"), {}),
    ],
)
def test_a_hundred_adds_are_a_hundred_launches(emulated, case, options):
    with tuned(THREADS=32):
        counter, stack = warm_counter(emulated, case, **options)
        for _ in range(100):
            counter.add(stack)
    assert len(ledger.launches) == 100
    assert_quiet()


def test_float_weights_take_more_launches_but_no_wait(emulated):
    counter, stack = warm_counter(emulated, replace(SMALL, weight="float32"))
    counter.add(stack)
    assert [name[:5] for name in ledger.launch_names] == ["heavi", "reali", "count"]
    assert_quiet()


def test_a_new_batch_size_allocates_nothing(emulated):
    counter, stack = warm_counter(emulated, grid=5)
    with tuned(PLANS=3):
        for size in range(16):
            counter.add(stack.part(slice(None), (slice(size),)))
    assert len(ledger.launches) == 16
    assert_quiet()


def test_a_counter_keeps_no_input(emulated):
    counter, stack = warm_counter(emulated)
    owner = weakref.ref(stack.pred.data.owner)
    del stack
    assert owner() is None
    counter.read()


def test_work_runs_on_the_datas_device(emulated):
    with emulated.cuda.Device(1):
        stack = SMALL.placed(emulated, SMALL.stack())
    backend = GpuBackend(stack.arrays)
    counted(backend, SMALL.wanted(), stack)
    backend.areas(stack, (ROC,), False)
    assert {launch.device for launch in ledger.launches} == {backend.device} == {1}
    assert emulated.cuda.runtime.getDevice() == 0


def test_arrays_on_two_devices_are_refused(emulated):
    counter, here = warm_counter(emulated)
    with emulated.cuda.Device(1):
        there = SMALL.placed(emulated, SMALL.stack())
    with pytest.raises(ValueError, match="two GPUs, 0 and 1"):
        GpuBackend([here.truth, there.pred])
    with pytest.raises(ValueError, match="two GPUs, 0 and 1"):
        counter.add(there)


def test_each_add_follows_the_callers_stream_and_the_add_before(emulated):
    counter, stack = warm_counter(emulated)
    with emulated.cuda.Stream() as side:
        counter.add(stack)
        counter.add(stack)
    assert [launch.stream for launch in ledger.launches] == [side.ptr] * 2
    assert (ledger.waits, ledger.syncs) == ([(side.ptr, 0)], [])
    counter.read()
    assert ledger.waits[1:] == [(0, side.ptr)]


def test_a_stream_set_by_use_stays_current(gpu):
    stack = SMALL.placed(gpu, SMALL.stack())
    side = gpu.cuda.Stream().use()
    try:
        counted(GpuBackend([]), SMALL.wanted(), stack)
        assert gpu.cuda.get_current_stream() == side
        stack.pred.stored((..., 0))
        assert gpu.cuda.get_current_stream() == side
    finally:
        gpu.cuda.Stream.null.use()


def test_no_wait_comes_between_the_sorts(emulated):
    case, launched_at_waits = Case(BINARY, models=8, probabilities=True), []
    stack = case.placed(emulated, case.stack())

    class Syncs(list):
        def append(self, reason):
            launched_at_waits.append(ledger.launch_names.count("sort"))

    ledger.syncs = Syncs()
    with tuned(LARGE_SORT=64):
        GpuBackend([]).areas(stack, (ROC,), False)
    assert set(launched_at_waits) == {0, 8}


def test_a_bound_launch_is_cupys_own_call(emulated):
    device, side = known_device(emulated, 0), emulated.cuda.Stream(non_blocking=True)
    source = (
        'struct Job { int* at; }; extern "C" __global__ void add(Job j) { atomicAdd(j.at, 1); }'
    )
    kernel, total = emulated.RawModule(code=source).get_function("add"), device.zeros(1, dtype="i4")
    launch = Launch(kernel, 2, (ctypes.c_uint64(total.data.ptr),), 0)
    assert launch.bound().func is kernel
    launch.bound()()
    with side:
        launch.bound()()
    assert [each.stream for each in ledger.launches[-2:]] == [0, side.ptr]
    assert total.get(side) == 4 * tuning.THREADS


def test_tables_are_not_reused_while_another_stream_writes_them(emulated):
    counter, stack = warm_counter(emulated)
    with emulated.cuda.Stream() as side:
        counter.add(stack)
    del counter
    assert ledger.waits[-1] == (0, side.ptr)


def test_an_add_can_be_captured(emulated):
    counter, stack = warm_counter(emulated, grid=5)
    with emulated.cuda.Stream() as graph:
        machine.capturing_streams.add(graph.ptr)
        counter.add(stack.part(slice(None), (slice(7),)))
    assert (len(ledger.launches), ledger.waits) == (1, [])
    assert_quiet()
    counter.read()
    assert ledger.syncs[0] == "deviceSynchronize"  # the graph may be replayed on any stream


def test_what_a_replay_would_get_wrong_is_not_captured(emulated):
    counter, stack = warm_counter(emulated)
    backend = GpuBackend([])
    kept = backend.empty(stack.pred.shape, stack.pred.dtype)
    weighted = replace(SMALL, weight="int8")
    weighted = weighted.placed(emulated, weighted.stack())
    with emulated.cuda.Stream() as graph:
        machine.capturing_streams.add(graph.ptr)
        with pytest.raises(RuntimeError, match="before the capture"):
            counter.add(weighted)
        with pytest.raises(RuntimeError, match="host arrays"):
            counter.add(SMALL.stack())
        with pytest.raises(RuntimeError, match="thresholds="):
            backend.copy(stack.pred, kept)


def test_another_librarys_memory_is_held_until_the_kernel_is_done(emulated):
    counter, stack = warm_counter(emulated)
    pred = gpu_array(ForeignTensor(stack.pred.stored()))
    owner = weakref.ref(pred.data.owner)
    machine.busy = True
    counter.add(Stack(stack.truth, pred, None, stack.rules))
    del pred
    assert owner() is not None
    machine.busy = False
    counter.add(
        Stack(stack.truth, gpu_array(ForeignTensor(stack.pred.stored())), None, stack.rules)
    )
    assert owner() is None


def test_kept_scores_are_read_after_they_are_written(emulated):
    backend, stack = GpuBackend([]), SMALL.placed(emulated, SMALL.stack())
    kept = backend.empty(stack.pred.shape, stack.pred.dtype)
    with emulated.cuda.Stream() as side:
        backend.copy(stack.pred, kept)
    assert ledger.syncs == []
    backend.areas(Stack(stack.truth, kept, None, stack.rules), (ROC,), False)
    assert ledger.waits == [(side.ptr, 0), (0, side.ptr)]


def test_a_large_matrix_stays_on_the_device_until_it_is_read(emulated):
    counter, _ = warm_counter(emulated, Case(classes=300, scores=False, pred="int64"))
    counts = counter.finish()[0]
    assert ledger.bytes_to_host < 20_000
    assert counts["matrix"].sum() == 600
    assert ledger.bytes_to_host > 8 * 2 * 300**2


def test_host_data_is_uploaded_once_in_bounded_chunks(emulated):
    case = Case(samples=(3000,), host=True)
    with tuned(UPLOAD_BYTES=20_000):
        check_counts(emulated, case)
    assert max(ledger.allocations) <= 20_000
    assert ledger.bytes_to_device == sum(array.data.nbytes for array in case.stack().arrays)


def test_too_little_memory_makes_smaller_chunks(emulated):
    case = Case(samples=(2000,), models=6, task=BINARY)
    stack, wanted = case.stack(), case.wanted()
    leave_free(8000)
    assert_same_counts(counted(GpuBackend([]), wanted, stack)[0], counted(CPU, wanted, stack)[0])
    leave_free(90_000)
    assert_same_fields(*(b.areas(stack, (ROC, PR), False) for b in (GpuBackend([]), CPU)))
    leave_free(120_000)
    check_resamples(resamples=200)


def test_no_memory_at_all_says_what_to_change(emulated):
    stack = Case(classes=100).stack()
    leave_free(2000)
    with pytest.raises(MemoryError, match=r"matrix=False.*torch\.cuda\.empty_cache\(\)"):
        counted(GpuBackend([]), Case().wanted(), stack)
    with pytest.raises(MemoryError, match="thresholds="):
        GpuBackend([]).areas(stack, (ROC,), False)
    with pytest.raises(MemoryError, match="thresholds="):
        GpuBackend([]).empty((1, 10_000), np.dtype(np.float32))


def test_a_device_with_little_shared_memory_is_respected(emulated):
    machine.shared_bytes_opt_in = 48 << 10
    known_device.cache_clear()
    check_counts(emulated, Case(classes=140, samples=(1500,), models=1), grid=100)
