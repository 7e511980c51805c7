"""After Ctrl-C or a MemoryError at any line, a meter holds whole batches only, and goes on."""

import itertools
import os

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.cpu import backlog, chunks, ledger
from tests.interrupting import interrupted

RNG = np.random.default_rng(0)
Y, SCORES = RNG.integers(0, 3, 12), RNG.integers(0, 9, (2, 12, 3)) / 8
NAMED = {"a": SCORES[0], "b": SCORES[1].astype(np.float32)}
COUNTS = {"task": "multiclass", "metrics": ["accuracy", "top2_accuracy"]}
EXACT = {"task": "multiclass", "metrics": ["accuracy", "roc_auc"]}
KINDS = {
    "counts": (COUNTS | {"thresholds": 3}, (Y, SCORES)),
    "named and exact": (EXACT, (Y, NAMED)),
    "sliced": (EXACT, (Y, SCORES, None, np.arange(12) % 2)),
    "weighted": (COUNTS, (Y, SCORES, np.arange(12) / 3)),
}


def fed(options, batch, times):
    meter = ge.Meter(**options, backend="numpy")
    for _ in range(times):
        meter.update(*batch)
    return meter


def held(meter):
    """The tables, the kept scores and the number of updates."""
    return meter.state_dict()["contents"]


def assert_whole(options, batch, before, act, after, error=KeyboardInterrupt):
    """`act` takes a meter from `before` batches to `after`, or leaves it as it was."""
    whole = {times: held(fed(options, batch, times)) for times in range(max(before, after) + 2)}
    for line in itertools.count():
        meter = fed(options, batch, before)
        if not interrupted(lambda: act(meter), line, error):  # noqa: B023
            break
        if line % 2:  # a read must not be what mends it
            assert held(meter) in (whole[before], whole[after]), line
        meter.update(*batch)
        assert held(meter) in (whole[before + 1], whole[after + 1]), line
    assert line > 10


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_an_update_of_a_small_batch(kind, before, monkeypatch):
    monkeypatch.setattr(backlog, "_WAITING_VALUES", 2 * SCORES.size)  # the third one flushes
    options, batch = KINDS[kind]
    assert_whole(options, batch, before, lambda meter: meter.update(*batch), before + 1)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_update_that_is_counted_at_once(error, monkeypatch):
    monkeypatch.setattr(backlog, "_SMALL_BATCH", 0)
    batch = (Y, NAMED)
    assert_whole(COUNTS, batch, 1, lambda meter: meter.update(*batch), 2, error)


def test_a_read():
    assert_whole(*KINDS["counts"], 2, ge.Meter.confusion, 2)


@pytest.mark.parametrize("saved", [1, 3])
def test_loading_a_state(saved):
    options, batch = KINDS["named and exact"]
    state = fed(options, batch, saved).state_dict()
    assert_whole(options, batch, 2, lambda meter: meter.load_state_dict(state), saved)


def test_a_reset(backend):
    for line in itertools.count():
        meter = ge.Meter(**COUNTS)
        meter.update(Y, NAMED)
        if not interrupted(meter.reset, line):
            break
        meter.update(Y, NAMED)
        assert meter.confusion().support.sum(axis=-1).tolist() in ([12, 12], [24, 24]), line


def test_a_threaded_call_leaves_the_pool_working(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 1 << 14)
    monkeypatch.setattr(ledger, "_PENDING_BYTES", 0)
    y = np.arange(70_000, dtype=np.int32) % 2

    def count():
        return ge.confusion(y, y, task="multiclass", num_classes=2, backend="numpy").tp.tolist()

    for line in range(600):
        interrupted(count, line)
        assert count() == [35_000] * 2
