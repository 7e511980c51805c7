"""Which backend runs, and what is said when the one asked for cannot."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends import choice
from gpueval.inputs import gpu_runtime
from tests.emulator.driver import kernels

TRUTH, SCORES = np.array([0, 1, 1, 0]), np.array([[0.2, 0.7, 0.4, 0.6], [0.1, 0.9, 0.8, 0.3]])


def metered(truth, scores, **options):
    meter = ge.Meter(task="binary", **options)
    meter.update(truth, scores)
    return meter.compute()


CALLS = {
    "confusion": lambda *data, **o: ge.confusion(*data, task="binary", **o),
    "grid": lambda *data, **o: ge.sweep(*data, task="binary", thresholds=5, **o),
    "sweep": lambda *data, **o: ge.sweep(*data, task="binary", **o),
    "evaluate": lambda *data, **o: ge.evaluate(*data, task="binary", **o),
    "bootstrap": lambda *data, **o: ge.bootstrap(*data, task="binary", n_resamples=3, **o),
    "compare": lambda *data, **o: ge.compare(*data, task="binary", metric="f1", n_resamples=3, **o),
    "meter": metered,
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture(autouse=True)
def no_variable(monkeypatch):
    monkeypatch.delenv("GPUEVAL_BACKEND", raising=False)


@pytest.fixture
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    monkeypatch.setattr(gpu_runtime, "_import_problem", None)


def outside_any_block(call):
    """A new thread does not share the `use_backend` block of the fixture."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@pytest.mark.parametrize(
    ("argument", "block", "variable", "expected"),
    [
        (None, None, "", "numpy"),
        (None, None, "cupy", "cupy"),
        (None, "numpy", "cupy", "numpy"),
        (None, "auto", "cupy", "numpy"),
        (None, "cupy", "numpy", "cupy"),
        ("numpy", "cupy", "cupy", "numpy"),
        ("auto", "cupy", "cupy", "numpy"),
        ("cupy", "numpy", "numpy", "cupy"),
    ],
)
def test_the_argument_beats_the_block_which_beats_the_variable(
    gpu, monkeypatch, argument, block, variable, expected
):
    def used():
        with ge.use_backend(block) if block else nullcontext():
            return {call(TRUTH, SCORES, backend=argument).backend for call in CALLS.values()}

    monkeypatch.setenv("GPUEVAL_BACKEND", variable)
    assert outside_any_block(used) == {expected}


def test_a_block_ends_even_on_an_error_and_the_outer_one_resumes(gpu):
    with pytest.raises(ValueError, match="is nan"), ge.use_backend("numpy"):
        CALLS["confusion"]([1], [np.nan])
    assert CALLS["confusion"](TRUTH, SCORES).backend == "cupy"


@every_call
def test_auto_counts_data_where_it_lies(gpu, call):
    on_gpu = gpu.asarray(SCORES)
    assert call(TRUTH, on_gpu, backend="auto").backend == "cupy"
    assert call(TRUTH, SCORES, backend="auto").backend == "numpy"
    assert call(TRUTH, on_gpu, backend="numpy").backend == "numpy"


def test_auto_sends_host_data_to_a_gpu_only_for_work_that_repays_the_copy(gpu, monkeypatch):
    monkeypatch.setattr(choice, "GPU_WORK", 1)
    used = {name: call(TRUTH, SCORES, backend="auto").backend for name, call in CALLS.items()}
    assert [name for name in used if used[name] == "numpy"] == ["confusion", "grid", "meter"]


@every_call
def test_without_cupy_auto_stays_on_numpy_and_cupy_gives_the_install_line(
    no_cupy, monkeypatch, call
):
    monkeypatch.setattr(choice, "GPU_WORK", 1)
    assert call(TRUTH, SCORES).backend == "numpy"
    with pytest.raises(RuntimeError, match=r"cannot run here: CuPy .*pip install 'cupy-cuda13x"):
        call(TRUTH, SCORES, backend="cupy")


@pytest.mark.parametrize("gpu", ["emulated"], indirect=True)
def test_a_failing_kernel_is_an_error_and_no_quiet_fallback(gpu, monkeypatch):
    def fail(*_):
        raise RuntimeError("an illegal memory access")

    scores = gpu.asarray(SCORES)
    monkeypatch.setattr(kernels.Function, "launch", fail)
    with pytest.raises(RuntimeError, match="illegal memory access"):
        CALLS["confusion"](TRUTH, scores, backend="auto")


@every_call
def test_an_unknown_name_is_refused_with_its_source(monkeypatch, call):
    with pytest.raises(ValueError, match=r"^backend is 'cuda'\. Use 'auto', 'cupy' or 'numpy'"):
        call(TRUTH, SCORES, backend="cuda")
    with pytest.raises(ValueError, match="use_backend's name is 'gpu'"), ge.use_backend("gpu"):
        pass
    monkeypatch.setenv("GPUEVAL_BACKEND", "CuPy")
    with pytest.raises(ValueError, match="GPUEVAL_BACKEND is 'CuPy'"):
        call(TRUTH, SCORES)
