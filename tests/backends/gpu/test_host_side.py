"""The host's side of a call: threads, contexts, pinned memory, a CuPy that cannot compile."""

import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

import gpueval as ge
from gpueval import threads
from gpueval.backends import choice
from gpueval.inputs import gpu_runtime, gpu_view
from gpueval.inputs.gpu_view import gpu_array
from tests.emulator import ForeignTensor, ledger, machine, to_device
from tests.reference import assert_same_bits

from .limits import tuned
from .strategies import seeded

_random = np.random.default_rng(0)
TRUTH, SCORES = _random.integers(2, size=3000), _random.random((2, 3000), np.float32)
LONG_TRUTH = _random.integers(2, size=1 << 21, dtype=np.uint8)  # several chunks, and so threads
AREAS = {"task": "binary", "metrics": ["accuracy", "roc_auc"]}


def in_a_new_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@pytest.fixture
def only_workers(monkeypatch):
    """Every download is made by a thread other than the caller's, as any of them may be."""
    get = gpu_view.GpuView.get
    monkeypatch.setattr(gpu_view.GpuView, "get", lambda view: in_a_new_thread(lambda: get(view)))


def still_being_written(cupy, values):
    """Zeros, which pending work on the current stream turns into the values."""
    stream = cupy.cuda.get_current_stream()
    array, source = cupy.zeros(values.shape, values.dtype), cupy.asarray(values)
    stream.synchronize()
    array[...] = source
    assert not stream.done
    return array


@pytest.mark.usefixtures("only_workers")
@pytest.mark.parametrize("wrap", [lambda array: array, ForeignTensor], ids=["cupy", "dlpack"])
@pytest.mark.parametrize("step", [1, 2])
def test_numpy_waits_for_the_callers_stream_in_every_thread(emulated, wrap, step):
    truth = TRUTH[::step]
    with emulated.cuda.Stream(non_blocking=True):
        pred = wrap(still_being_written(emulated, TRUTH.astype(np.float32))[::step])
        assert ge.confusion(truth, pred, task="binary", backend="numpy").accuracy() == 1


@pytest.mark.usefixtures("only_workers")
def test_a_meters_remembered_route_waits_for_each_updates_stream(emulated):
    meter = ge.Meter(backend="numpy", **AREAS)
    for _ in range(3):
        with emulated.cuda.Stream(non_blocking=True):
            meter.update(TRUTH, still_being_written(emulated, TRUTH.astype(np.float32)))
    assert dict(meter.compute()) == {"accuracy": 1, "roc_auc": 1}


@pytest.mark.parametrize("backend", ["numpy", "cupy"])
@pytest.mark.parametrize("wrap", [lambda array: array, ForeignTensor], ids=["cupy", "dlpack"])
def test_work_on_gpu_1_opens_no_context_on_gpu_0(emulated, monkeypatch, backend, wrap):
    monkeypatch.setattr(threads, "thread_count", lambda: 4)
    truth = LONG_TRUTH if backend == "numpy" else TRUTH
    on_gpu = wrap(to_device(truth, device=1))
    # As in a process that has never used GPU 0.
    monkeypatch.setattr(emulated, "get_default_memory_pool", emulated.cuda.MemoryPool)

    def work():
        meter = ge.Meter(task="binary", backend=backend)
        meter.update(on_gpu, on_gpu)
        found = ge.confusion(on_gpu, on_gpu, task="binary", backend=backend)
        return meter.confusion().tp, found.tp

    ledger.reset()
    assert in_a_new_thread(work) == (truth.sum(), truth.sum())
    assert ledger.contexts == {1}


def test_a_large_matrix_read_in_another_thread_opens_no_context_on_gpu_0(emulated, monkeypatch):
    labels = to_device(np.arange(300), device=1)
    found = ge.confusion(labels, labels, task="multiclass")
    monkeypatch.setattr(emulated, "get_default_memory_pool", emulated.cuda.MemoryPool)
    ledger.reset()
    assert in_a_new_thread(lambda: found.matrix.trace()) == 300
    assert ledger.contexts == {1}


@pytest.mark.parametrize("user", ["cupy", "torch"])
def test_a_new_thread_gets_its_device_back_if_that_is_in_use(emulated, monkeypatch, user):
    on_gpu_0, on_gpu_1 = to_device(TRUTH), to_device(TRUTH, device=1)
    if user == "torch":
        monkeypatch.setattr(emulated, "get_default_memory_pool", emulated.cuda.MemoryPool)
        torch = SimpleNamespace(Tensor=type("Tensor", (), {}))
        torch.cuda = SimpleNamespace(is_initialized=lambda: True)
        torch._C = SimpleNamespace(_cuda_hasPrimaryContext=lambda device: device == 0)
        monkeypatch.setitem(sys.modules, "torch", torch)

    def work():
        ge.confusion(on_gpu_1, on_gpu_1, task="binary")
        return emulated.cuda.runtime.getDevice()

    assert in_a_new_thread(work) == on_gpu_0.device.id


@pytest.fixture
def cannot_compile(emulated, monkeypatch):
    """CuPy reads and writes GPU memory, but has no CUDA headers. Lists the devices it tried."""
    attempts = []

    def refuse(*arguments, **options):
        attempts.append(emulated.cuda.runtime.getDevice())
        raise RuntimeError("Failed to find CUDA headers.")

    monkeypatch.setattr(emulated.cuda.compiler, "_compile_module_with_cache", refuse)
    gpu_runtime._compiler_problem.cache_clear()
    yield attempts
    gpu_runtime._compiler_problem.cache_clear()
    assert not any(name.startswith("cupy_") for name in ledger.launch_names)  # compiled earlier


def test_auto_uses_numpy_where_cupy_cannot_compile(cannot_compile, monkeypatch):
    monkeypatch.setattr(choice, "GPU_WORK", 1)
    expected = ge.evaluate(TRUTH, SCORES, **AREAS, backend="numpy")
    for scores in (SCORES, to_device(SCORES), to_device(SCORES.T.copy(), device=1).T, SCORES):
        for backend in ("auto", "numpy"):
            found = ge.evaluate(TRUTH, scores, **AREAS, backend=backend)
            assert found.backend == "numpy"
            assert_same_bits(found, expected)
    assert cannot_compile == [0, 1]
    with pytest.raises(RuntimeError, match=r"compile for GPU 0 .*headers.*torch\.version\.cuda"):
        ge.evaluate(TRUTH, SCORES, **AREAS, backend="cupy")


@seeded(60)
@given(basic_indices((5, 3, 4), allow_newaxis=True))
@pytest.mark.parametrize("span_bytes", [8, 1 << 20])
def test_any_view_is_downloaded_without_a_kernel(cannot_compile, monkeypatch, span_bytes, index):
    monkeypatch.setattr(gpu_view, "_SPAN_BYTES", span_bytes)
    values = np.arange(60, dtype=np.float16).reshape(3, 4, 5)
    found = gpu_array(to_device(values)).transpose((2, 0, 1))[index].stored()
    np.testing.assert_array_equal(found, values.transpose(2, 0, 1)[index], strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
def test_exact_areas_of_host_data_pin_little_even_while_the_gpu_is_busy(emulated, order):
    scores = np.asarray(SCORES, order=order)
    machine.busy = True
    with tuned(UPLOAD_BYTES=2048):
        found = ge.evaluate(TRUTH, scores, task="binary", metrics="roc_auc", backend="cupy")
    assert ledger.bytes_to_device > scores.nbytes
    assert sum(ledger.pinned_allocations) <= 4 * 2048 < scores.nbytes
    assert_same_bits(found, ge.evaluate(TRUTH, scores, task="binary", metrics="roc_auc"))


@pytest.mark.parametrize("thresholds", [None, 7])
def test_a_pinned_buffer_may_be_refilled_as_soon_as_update_returns(emulated, thresholds):
    pinned = np.frombuffer(emulated.cuda.alloc_pinned_memory(4 * 3000), np.float32, 3000)
    meters = [ge.Meter(**AREAS, thresholds=thresholds, backend=b) for b in ("cupy", "numpy")]
    machine.busy = True
    for batch in (*SCORES, SCORES[0] / 2):
        pinned[...] = batch
        for meter in meters:
            meter.update(TRUTH, pinned)
    pinned[...] = 0
    assert ledger.syncs == []
    assert_same_bits(*(meter.compute() for meter in meters))


def test_an_update_of_device_data_waits_for_no_earlier_upload(emulated):
    on_gpu = to_device(TRUTH), to_device(SCORES[0])
    machine.busy = True
    with tuned(UPLOAD_BYTES=2048):
        ge.Meter(task="binary", backend="cupy").update(TRUTH, SCORES[0])
        ledger.reset()
        ge.Meter(**AREAS, thresholds=1000).update(*on_gpu)
    assert ledger.bytes_to_device > 2048
    assert ledger.syncs == []
