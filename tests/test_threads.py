"""The thread pool: its cap, its errors, and calls from threads and from forked processes."""

import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpueval as ge
from gpueval.threads import run_all, thread_count
from tests.memory import peak_bytes
from tests.reference import assert_same_bits

PATIENCE = 120  # seconds; only a deadlock waits so long


@pytest.fixture(autouse=True)
def four_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.delenv("GPUEVAL_THREADS", raising=False)


def evaluated(seed):
    rng = np.random.default_rng(seed)
    y, scores, weights = rng.random(150_000) < 0.3, rng.random((3, 150_000)), rng.random(150_000)
    return dict(ge.evaluate(y, scores, task="binary", sample_weight=weights, backend="numpy"))


def threads_that_meet(count):
    """The threads that ran some tasks, each of which waits until `count` are running."""
    barrier = threading.Barrier(count, timeout=PATIENCE)

    def meet(_):
        barrier.wait()
        return threading.get_ident()

    return set(run_all(meet, range(5 * count)))


@pytest.mark.parametrize(("cap", "count"), [("1", 1), ("3", 3), ("64", 4), ("", 4)])
def test_the_variable_caps_the_threads_and_the_caller_is_one_of_them(monkeypatch, cap, count):
    monkeypatch.setenv("GPUEVAL_THREADS", cap)
    used = threads_that_meet(count)
    assert len(used) == thread_count() == count
    assert threading.get_ident() in used


@pytest.mark.parametrize("cap", ["0", "-1", "two", "1.5"])
def test_a_bad_cap_is_refused(monkeypatch, cap):
    monkeypatch.setenv("GPUEVAL_THREADS", cap)
    with pytest.raises(ValueError, match=f"GPUEVAL_THREADS is '{cap}'"):
        evaluated(0)


def test_work_within_a_task_stays_on_its_thread_and_results_keep_their_order():
    def outer(number):
        return number, set(run_all(lambda _: threading.get_ident(), range(9))), thread_count()

    results = run_all(outer, iter(range(50)))
    assert [(n, len(used), count) for n, used, count in results] == [(n, 1, 1) for n in range(50)]


def test_an_error_on_another_thread_reaches_the_caller_and_the_pool_goes_on():
    caller, barrier = threading.get_ident(), threading.Barrier(2, timeout=PATIENCE)

    def work(_):
        barrier.wait()
        if threading.get_ident() != caller:
            raise KeyError("elsewhere")

    with pytest.raises(KeyError, match="elsewhere"):
        run_all(work, range(2))
    assert len(threads_that_meet(4)) == 4


def test_calls_from_several_threads_give_the_bits_of_one_thread(monkeypatch):
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(evaluated, [0, 1] * 3))
    monkeypatch.setenv("GPUEVAL_THREADS", "1")
    for own, expected in zip(found, [evaluated(0), evaluated(1)] * 3, strict=True):
        assert_same_bits(own, expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_threads_of_its_own():
    expected = evaluated(0)
    threads_that_meet(4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_bits(pool.apply_async(evaluated, [0]).get(PATIENCE), expected)
        assert len(pool.apply_async(threads_that_meet, [4]).get(PATIENCE)) == 4


def many_classes_all_wrong(rng):
    y = rng.integers(0, 1000, 8_000_000, np.int16)
    return lambda: ge.confusion(y, y[::-1], task="multiclass", matrix=False, ignore_index=0)


def bins_beside_losses(rng):
    y, scores, by = rng.random(4_000_000) < 0.5, rng.random(4_000_000), np.arange(4_000_000) % 10
    names = ["log_loss", "brier", "ece", "f1", "roc_auc"]
    grid = rng.random(200)
    return lambda: ge.evaluate(y, scores, task="binary", metrics=names, thresholds=grid, by=by)


@pytest.mark.parametrize("workload", [many_classes_all_wrong, bins_beside_losses])
def test_sixteen_threads_count_within_64_mb(workload, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    call, interval = workload(np.random.default_rng(0)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # so that all threads hold a chunk at once, even on few cores
    try:
        with ge.use_backend("numpy"):
            assert peak_bytes(call) < 64 << 20
    finally:
        sys.setswitchinterval(interval)
