"""The tables of losses and bins are NumPy's, for any dtype, layout, slices and bad rows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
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


def rows_far_from_summing_to_one(cupy):
    """Their losses, times a heavy weight, pass the highest digit."""
    y, p, weights = np.zeros(40, int), np.ones((40, 300), np.float32), np.full(40, 2**24 - 1)
    for backend in ("cupy", "numpy"):
        options = {"metrics": "brier", "sample_weight": weights, "backend": backend}
        assert ge.evaluate(y, p, task="multiclass", **options)["brier"] == 299


@pytest.mark.parametrize("check", [small_cases, rows_far_from_summing_to_one])
def test_cases(gpu, check):
    check(gpu)


@seeded(40)
@given(
    cases(labels=False, faults=True) | cases(labels=False, sliced=True), statistics, st.booleans()
)
def test_tables_are_numpys(gpu, case, statistic, small):
    with tuned(**FORCED_SMALL if small else {}):
        check_counts(gpu, replace(case, probabilities=True), others=(statistic,))


@pytest.mark.parametrize("gpu", ["emulated"], indirect=True)
def test_a_meter_with_losses_never_waits_and_does_not_grow(gpu):
    meter = ge.Meter(task="multiclass", metrics=["accuracy", "log_loss", "brier", "ece"])
    batch = gpu.asarray(np.array([0, 1])), gpu.asarray(np.float32([[0.75, 0.25]] * 2))
    ledger.reset()
    meter.update(*batch)
    assert ledger.syncs == []
    ledger.reset()
    for _ in range(10):
        meter.update(*batch)
    assert (len(ledger.launches), ledger.syncs, ledger.allocations) == (20, [], [])
    assert ledger.bytes_to_device == ledger.bytes_to_host == 0
    assert meter.compute()["brier"] == 0.625
