"""Whole calls whose inputs are still being written on two streams, or whose GPU is nearly full."""

import itertools
import sys

import numpy as np
import pytest

import gpueval as ge
from gpueval.inputs.gpu_runtime import borrowed_stream
from tests.emulator import ledger
from tests.emulator.driver import memory

from .limits import leave_free, tuned
from .test_listing import CALLS, assert_same_intervals, on_device, problem, weights

ROWS = 96
EXTRAS = {
    "groups": {"groups": np.arange(ROWS) % 12},
    "by": {"by": np.arange(ROWS) % 3},
    "groups of slices": {
        "groups": np.arange(ROWS) % 3,
        "by": np.arange(ROWS) % 6,
        "summary": "mean",
    },
    "resamples": {"resamples": np.random.default_rng(0).integers(ROWS, size=(4, ROWS))},
}


@pytest.mark.parametrize("rows_are_tensors", [False, True])
@pytest.mark.parametrize("extra", EXTRAS)
def test_each_input_is_read_after_its_own_streams_work(
    emulated, cuda_tensor, extra, rows_are_tensors
):
    call = problem(ROWS) | {"metrics": ["f1", "roc_auc"], "n_resamples": 4} | EXTRAS[extra]
    placed, writes = {}, []
    with emulated.cuda.Device(1):
        side = emulated.cuda.Stream(non_blocking=True)
        for name in (name for name in call if isinstance(call[name], np.ndarray)):
            values, stale = emulated.asarray(call[name]), np.zeros_like(call[name])
            if name.startswith("y_") == rows_are_tensors:
                placed[name] = cuda_tensor(sys.modules["torch"].from_numpy(stale))
                target, stream = placed[name].memory, borrowed_stream(emulated, 77)
            else:
                target, stream = placed.setdefault(name, emulated.asarray(stale)), side
            writes.append((stream, target.view(np.uint8).ravel(), values.view(np.uint8).ravel()))
        for stream, target, values in writes:
            stream.use()
            target[...] = values  # this stays pending
        side.use()
    ledger.reset()
    try:
        found = ge.bootstrap(**call | placed)
    finally:
        with emulated.cuda.Device(1):
            emulated.cuda.Stream.null.use()
    assert {launch.device for launch in ledger.launches} == {1}
    assert_same_intervals(found, ge.bootstrap(**call))


def sliced_meter(y_true, y_pred, by, **options):
    meter = ge.Meter(**options | {"metrics": "roc_auc"})
    meter.update(y_true, y_pred, by=by)
    meter.update(y_true, y_pred, by=by[::-1])
    return meter.compute()["roc_auc"]


def samples(**call):
    (interval,) = ge.bootstrap(**call, n_resamples=2).values()
    return interval.samples


def named_areas(y_true, y_pred, task, **_):
    return ge.evaluate(y_true, dict(enumerate(y_pred)), task=task, metrics="roc_auc")["roc_auc"]


SHORT_OF_MEMORY = {
    "kinds of row": (samples, problem(ROWS)),
    "ranked groups": (samples, CALLS["areas of groups"](ROWS) | {"metrics": "roc_auc"}),
    "named models": (named_areas, problem(ROWS)),
    "a sliced meter": (sliced_meter, CALLS["cases"](ROWS) | {"by": np.arange(8), "summary": None}),
    "delong": (lambda y_true, y_pred, **_: ge.delong(y_true, y_pred).std_error, problem(ROWS)),
}


@pytest.mark.parametrize("name", SHORT_OF_MEMORY)
def test_any_allocation_may_fail(emulated, monkeypatch, name):
    work, call = SHORT_OF_MEMORY[name]
    expected, placed = work(**call), on_device(emulated, call)
    for failing in itertools.count():
        asked = itertools.count()
        monkeypatch.setattr(memory, "has_room", lambda _, a=asked, f=failing: next(a) != f)
        try:
            np.testing.assert_array_equal(work(**placed), expected)
        except MemoryError as error:
            assert "backend='numpy'" in str(error)
        if next(asked) <= failing:
            break
    assert failing > 5


@pytest.mark.parametrize("metric", ["roc_auc_macro", "roc_auc_ovo"])
def test_a_bootstrap_ranks_fewer_models_at_once_when_memory_is_short(emulated, metric):
    call = problem(1000, "multiclass") | {"metrics": metric, "n_resamples": 2}
    call["y_pred"] = np.tile(call["y_pred"], (4, 1, 1))
    placed, cells = on_device(emulated, call), call["y_pred"].size * (1 + metric.endswith("ovo"))
    leave_free(20 * cells)  # one sort of them all takes 40 bytes for each
    assert_same_intervals(ge.bootstrap(**placed), ge.bootstrap(**call))


def test_models_take_turns_at_one_vs_one(emulated):
    call = problem(500, "multiclass") | {"metrics": "roc_auc_ovo"}
    call["y_pred"] = np.tile(call["y_pred"], (10, 1, 1))
    placed = on_device(emulated, call)
    leave_free(8 * call["y_pred"].size)  # half of what all the models' entries take
    found, expected = (ge.evaluate(**each)["roc_auc_ovo"] for each in (placed, call))
    np.testing.assert_array_equal(found, expected)


def test_numpy_reads_strided_data_from_a_full_gpu(emulated):
    call = problem(ROWS)
    placed = on_device(emulated, call) | {"y_pred": emulated.asarray(call["y_pred"].T.copy()).T}
    leave_free(0)
    found = ge.evaluate(**placed, backend="numpy")
    np.testing.assert_array_equal(found["f1"], ge.evaluate(**call)["f1"])


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_weights_of_more_samples_than_one_launch_takes(gpu, task):
    call = problem(4, task, (5, 7), ignore=True) | {"sample_weight": weights((4, 5, 7))}
    call["n_resamples"] = 3
    with tuned(LAUNCH_SAMPLES=15):
        found = ge.bootstrap(**on_device(gpu, call))
    assert_same_intervals(found, ge.bootstrap(**call, backend="numpy"))
