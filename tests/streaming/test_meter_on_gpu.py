"""On a GPU an update never waits, so a bad batch is reported when the meter is read."""

from dataclasses import replace

import numpy as np
import pytest

import gpueval as ge
from tests.emulator import ForeignTensor, ledger, to_device
from tests.resampling.problems import make
from tests.streaming.feeding import assert_matches_evaluate, feed, meter_of

ALL_AT_ONCE = {"metrics": ["accuracy", "f1_macro", "top2_accuracy", "roc_auc"], "thresholds": 5}
on_the_emulator = pytest.mark.parametrize("gpu", ["emulated"], indirect=True)


@on_the_emulator
@pytest.mark.parametrize("foreign", [False, True])
@pytest.mark.parametrize(
    "problem",
    [
        make("multiclass", (16,)).but(**ALL_AT_ONCE),
        make("multiclass", (4, 4), weights="integer", ignore=-100).but(**ALL_AT_ONCE),
        make("multilabel", (16,)).but(metrics=["accuracy", "roc_auc"], thresholds=5),
        make("binary", (16,)).but(metrics=["f1"]),
    ],
    ids=["multiclass", "weighted-tokens", "multilabel", "binary"],
)
def test_each_update_is_one_launch_with_no_sync_and_no_allocation(problem, foreign, gpu):
    arrays = [a for a in (problem.y_true, problem.y_pred, problem.weights) if a is not None]
    batches = [[(ForeignTensor if foreign else to_device)(a) for a in arrays] for _ in range(2)]
    meter = meter_of(problem, backend="auto")
    ledger.reset()
    meter.update(*batches[0])
    assert ledger.syncs == []
    ledger.reset()
    for number in range(100):
        meter.update(*batches[number % 2])
    assert len(ledger.launches) == 100
    assert (ledger.syncs, ledger.allocations) == ([], [])
    assert ledger.bytes_to_device == ledger.bytes_to_host == 0
    assert_matches_evaluate(meter.compute(), problem.take(np.tile(np.arange(problem.rows), 101)))


@on_the_emulator
def test_updates_run_on_the_callers_stream(gpu):
    meter, y = ge.Meter(task="binary"), gpu.asarray(np.array([0, 1, 1]))
    for stream in (gpu.cuda.Stream(non_blocking=True), gpu.cuda.Stream(non_blocking=True)):
        ledger.reset()
        with stream:
            meter.update(y, y)
        assert {launch.stream for launch in ledger.launches} == {stream.ptr}
        assert ledger.syncs == []
    assert meter.confusion().tp == 4


@on_the_emulator
def test_kept_scores_and_float_weights_never_wait_and_seldom_allocate(gpu):
    problem = make("binary", (8,), weights="float")
    batch = [gpu.asarray(a) for a in (problem.y_true, problem.y_pred, problem.weights)]
    meter = meter_of(problem)
    ledger.reset()
    for _ in range(100):
        meter.update(*batch)
    assert ledger.syncs == []
    assert len(ledger.allocations) < 50
    assert_matches_evaluate(meter.compute(), problem.take(np.tile(np.arange(8), 100)))


def diverged(problem):
    """The second model is NaN in rows 22 and 35, which come in updates 3 and 4."""
    bad = problem.take(np.arange(40))
    bad.y_pred[1, [22, 35]] = np.nan
    return meter_of(bad, *np.split(np.arange(40), 4))


@pytest.mark.parametrize("thresholds", [None, 5])
def test_every_read_names_the_first_bad_update_until_reset(thresholds, gpu):
    problem = make("multiclass").but(**ALL_AT_ONCE | {"thresholds": thresholds})
    meter = diverged(problem)
    meter.compute(skip_bad=True)
    reads = [meter.compute, meter.confusion, meter.sweep, meter.state_dict, meter.all_reduce]
    for read in [*reads, lambda: meter + meter_of(problem)]:
        with pytest.raises(ValueError, match=r"update 3\b.*NaN.*skip_bad"):
            read()
    meter.reset()
    assert_matches_evaluate(feed(meter, problem, range(40)).compute(), problem)


@pytest.mark.parametrize("thresholds", [None, 5])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_skip_bad_scores_each_models_good_rows_and_counts_the_rest(task, thresholds, gpu):
    problem = make(task).but(metrics=["accuracy", "f1", "roc_auc"], thresholds=thresholds)
    report = diverged(problem).compute(skip_bad=True)
    assert report.skipped.tolist() == [0, 2]
    assert "skipped" in str(report)
    for model, rows in enumerate([np.arange(40), np.delete(np.arange(40), [22, 35])]):
        for name, value in problem.take(rows).evaluate().items():
            np.testing.assert_array_equal(report[name][model], value[model], name)


@pytest.mark.parametrize(
    ("y", "score", "weight", "cause"),
    [(2, 0.5, 1, "y_true"), (1, 1.5, 1, "threshold=0"), (1, 0.5, -1, "weight")],
)
def test_the_error_gives_the_cause(y, score, weight, cause, gpu):
    meter = ge.Meter(task="binary", metrics=["accuracy", "roc_auc"])
    meter.update(np.array([0, 1, y]), np.array([0.1, 0.9, score]), np.array([1, 1, weight]))
    with pytest.raises(ValueError, match=rf"update 1\b.*{cause}"):
        meter.compute()
    report = meter.compute(skip_bad=True)
    assert (dict(report), report.skipped) == ({"accuracy": 1, "roc_auc": 1}, 1)


def test_updates_are_numbered_across_backends_empty_batches_and_checkpoints(gpu):
    problem = make("binary")
    meter = meter_of(problem)
    meter.load_state_dict(meter_of(problem, range(5), range(5)).state_dict())
    feed(meter, problem, range(5))
    feed(meter, problem, [])
    with ge.use_backend("numpy"):
        feed(meter, problem, range(5))
    feed(meter, replace(problem, y_pred=np.full_like(problem.y_pred, np.nan)), range(5))
    with pytest.raises(ValueError, match=r"update 6\b"):
        meter.compute()


def test_batches_from_the_host_and_the_gpu_add_up(gpu):
    problem = make("multiclass")
    meter, rest = meter_of(problem, range(15), backend="auto"), problem.take(np.arange(15, 40))
    meter.update(gpu.asarray(rest.y_true), gpu.asarray(rest.y_pred))
    assert_matches_evaluate(meter.compute(), problem)
