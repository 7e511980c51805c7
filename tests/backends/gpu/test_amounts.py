"""The tables of losses and bins are NumPy's, for any dtype, layout, slices and bad rows."""

import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.gpu.device import device_for
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, TASKS
from gpueval.statistics.probabilities import Probabilities
from tests.backends.gpu.cases import Case, check_counts
from tests.backends.gpu.limits import FORCED_SMALL, tuned
from tests.backends.gpu.strategies import cases, seeded
from tests.emulator import ledger

ALL = Probabilities(True, True, 10)
statistics = st.sampled_from(
    [ALL, Probabilities(log_loss=True), Probabilities(brier=True), Probabilities(bins=1)]
)


def small_cases(cupy):
    for case in (
        Case(BINARY, ties=True, faults=9),
        Case(MULTICLASS, 40, ties=True, faults=9, samples=(150,), weight="int32"),
        Case(MULTILABEL, 9, faults=9, samples=(90,), ignore=-1),
        Case(BINARY, slices=40, samples=(700,)),
    ):
        for statistic in (ALL, Probabilities(brier=True)):
            check_counts(cupy, replace(case, probabilities=True), others=(statistic,))


def running_sums_of_slices(cupy):
    check_counts(cupy, Case(BINARY, slices=3, probabilities=True), others=(ALL,))


def split_rows_twice(cupy):
    """The second call finds the rows' records as the first left them."""
    for faults in (2, 0):
        case = Case(classes=9000, samples=(3,), faults=faults, probabilities=True)
        check_counts(cupy, case, others=(ALL,), matrix=False)


def rows_far_from_summing_to_one(cupy):
    """Their losses, times a heavy weight, pass the highest digit and a 32-bit counter."""
    y, p, weights = np.zeros(4, int), np.ones((4, 20_000), np.float32), np.full(4, 2**24 - 1)
    with tuned(VALUES_PER_WORD=1 << 20):
        options = {"metrics": "brier", "sample_weight": weights, "backend": "cupy"}
        assert ge.evaluate(y, p, task="multiclass", **options)["brier"] == 19_999


def sums_past_64_bits(cupy):
    """One thread meets so many of the largest log loss that their sum outgrows its registers."""
    y = np.full(32 * 120_000, 2, np.uint8)
    y.reshape(-1, 32 * 4)[:, :4] = 1  # the first lane's runs; the other lanes' are ignored
    options = {"task": "binary", "metrics": "log_loss", "ignore_index": 2, "backend": "cupy"}
    with tuned(THREADS=32, WAVES=1), mock.patch.object(device_for([]), "multiprocessors", 1):
        found = ge.evaluate(y, np.zeros(len(y), np.float16), **options)["log_loss"]
    assert found == pytest.approx(52 * math.log(2), rel=1e-14)


@pytest.mark.parametrize(
    "check",
    [
        small_cases,
        running_sums_of_slices,
        split_rows_twice,
        rows_far_from_summing_to_one,
        sums_past_64_bits,
    ],
)
def test_cases(gpu, check):
    check(gpu)


@seeded(40)
@given(
    cases(labels=False, faults=True) | cases(labels=False, sliced=True),
    statistics,
    st.booleans(),
    st.booleans(),
)
def test_tables_are_numpys(gpu, case, statistic, small, with_others):
    top_k = (1, 2) if with_others and case.task == MULTICLASS else ()
    options = {"others": (statistic,), "top_k": top_k, "grid": 5 if with_others else None}
    with tuned(**FORCED_SMALL if small else {}):
        check_counts(gpu, replace(case, probabilities=True), **options)


@pytest.mark.parametrize("extra", [None, "sample_weight", "by"])
@pytest.mark.parametrize("task", TASKS)
def test_counts_and_losses_are_one_launch_and_a_meter_never_waits(emulated, task, extra):
    random = np.random.default_rng(0)
    y = random.integers(-1, 2, (50, 3) if task == MULTILABEL else 50)
    p = random.dirichlet([1, 1, 1], 50).astype(np.float32)
    p = p[:, 0] if task == BINARY else p
    extras = {extra: random.integers(1, 4, 50)} if extra else {}
    metrics = ["accuracy", "f1", "log_loss", "brier", "ece"]
    options = {"task": task, "metrics": metrics, "ignore_index": -1}
    expected = ge.evaluate(y, p, backend="numpy", **options, **extras)
    y, p = emulated.asarray(y), emulated.asarray(p)
    ledger.reset()
    found = ge.evaluate(y, p, **options, **extras)
    assert sum(launch.name.startswith("count") for launch in ledger.launches) == 1
    np.testing.assert_equal(dict(found), dict(expected))
    if extra == "by":
        return  # a meter numbers its slices on the host
    meter, extras = ge.Meter(**options), {k: emulated.asarray(v) for k, v in extras.items()}
    meter.update(y, p, **extras)
    ledger.reset()
    for _ in range(3):
        meter.update(y, p, **extras)
    assert (len(ledger.launches), ledger.syncs, ledger.allocations) == (3, [], [])
    assert ledger.bytes_to_device == ledger.bytes_to_host == 0
    assert meter.compute()["log_loss"] == pytest.approx(expected["log_loss"], rel=1e-15)


@pytest.mark.parametrize("batch_dims", [0, 1])
def test_a_weighted_calibration_leaves_its_rows_on_the_device(emulated, batch_dims):
    def traffic(rows):
        random = np.random.default_rng(0)
        y, (scores, weights) = random.integers(2, size=(2, rows)), random.random((2, 2, rows))

        def calibrated(put):
            options = {"sample_weight": put(weights), "batch_dims": batch_dims}
            return ge.calibration(put(y), put(scores), task="binary", **options).to_pandas()

        ledger.reset()
        assert calibrated(emulated.asarray).equals(calibrated(np.asarray))
        return ledger.bytes_to_host, len(ledger.syncs)

    assert traffic(100) == traffic(400)
