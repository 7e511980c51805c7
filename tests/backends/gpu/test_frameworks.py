"""What only hardware shows: real tensors, work in flight on streams, graphs and a full device."""

import os

import numpy as np
import pytest

import gpueval as ge

pytestmark = pytest.mark.cuda

BUSY_CYCLES = 1 << 31  # about a second
OPTIONS = {"task": "multiclass", "metrics": ["accuracy", "f1_macro", "top5_accuracy"]}
_random = np.random.default_rng(0)
TRUTH, LOGITS = _random.integers(1000, size=256), _random.normal(size=(256, 1000))
LOGITS[np.arange(256), TRUTH] += 3


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def batch(torch):
    return torch.tensor(TRUTH, device="cuda"), torch.tensor(LOGITS, device="cuda").float()


@pytest.fixture
def meter(torch, batch):
    """An empty meter that has its memory and its kernel."""
    meter = ge.Meter(num_classes=1000, **OPTIONS)
    meter.update(*batch)
    meter.reset()
    torch.cuda.synchronize()
    return meter


def assert_counted(meter, batch, times):
    once = ge.confusion(*(tensor.cpu() for tensor in batch), task="multiclass", backend="numpy")
    np.testing.assert_array_equal(meter.confusion().tp, times * once.tp)
    np.testing.assert_array_equal(meter.confusion().fp, times * once.fp)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_strided_tensors_with_gradients_equal_numpy(torch, batch, dtype):
    truth, logits = batch
    logits = logits.to(getattr(torch, dtype)).T.contiguous().T.requires_grad_()
    found = ge.evaluate(truth, logits, **OPTIONS)
    assert dict(found) == dict(ge.evaluate(truth.cpu(), logits.cpu(), **OPTIONS, backend="numpy"))
    assert ge.confusion(truth, logits, task="multiclass").backend == "cupy"


def test_jax_arrays_equal_numpy():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # other tests share the GPU
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("needs JAX for CUDA")
    arrays = jax.numpy.asarray(TRUTH, "int32"), jax.numpy.asarray(LOGITS, "bfloat16")
    found = ge.confusion(*arrays, task="multiclass")
    expected = ge.confusion(*map(np.asarray, arrays), task="multiclass", backend="numpy")
    assert found.backend == "cupy"
    np.testing.assert_array_equal(found.matrix, expected.matrix)


def test_updates_queue_behind_work_on_a_side_stream_and_never_wait(torch, batch, meter):
    import cupy

    truth, logits = batch
    late, side = torch.full_like(logits, float("nan")), torch.cuda.Stream()
    torch.cuda.synchronize()
    pool = cupy.get_default_memory_pool()
    held = pool.total_bytes()
    with torch.cuda.stream(side):
        torch.cuda._sleep(BUSY_CYCLES)
        late.copy_(logits)
        torch.cuda.set_sync_debug_mode("error")
        try:
            for _ in range(100):
                meter.update(truth, late)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert not side.query()
    assert pool.total_bytes() == held
    assert_counted(meter, batch, 100)


def test_a_captured_update_counts_at_each_replay(torch, batch, meter):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        meter.update(*batch)
    for _ in range(5):
        graph.replay()
    assert_counted(meter, batch, 5)
    meter.reset()
    graph.replay()
    assert_counted(meter, batch, 1)


def test_a_full_pool_gives_smaller_groups_and_then_an_error():
    import cupy

    truth, scores = _random.random(1 << 20) < 0.4, _random.standard_normal((8, 1 << 20), np.float32)
    options = {"task": "binary", "metrics": ["roc_auc"]}
    expected = ge.evaluate(truth, scores, **options, backend="numpy")["roc_auc"]
    arrays, pool = (cupy.asarray(truth), cupy.asarray(scores)), cupy.cuda.MemoryPool()
    with cupy.cuda.using_allocator(pool.malloc):
        pool.set_limit(size=80 << 20)  # sorting takes 16 MB a model
        np.testing.assert_array_equal(ge.evaluate(*arrays, **options)["roc_auc"], expected)
        pool.free_all_blocks()
        pool.set_limit(size=1 << 20)
        with pytest.raises(MemoryError, match="thresholds="):
            ge.evaluate(*arrays, **options)
