"""What any release saved opens whole, and counting goes on from it."""

import pickle

import numpy as np
import pytest

import gpueval as ge
from gpueval.streaming.state import FORMAT
from tests.streaming.released import FIXTURES, KINDS, ROWS, SAVED_ROWS, batch, read


def assert_holds(meter, kind, rows):
    y_true, y_pred, weights = batch(kind, slice(rows))
    expected = ge.evaluate(y_true, y_pred, sample_weight=weights, **KINDS[kind][0])
    report = meter.compute()
    assert (list(report), report.models) == (list(expected), expected.models)
    for name in expected:
        assert np.isfinite(expected[name]).all()
        np.testing.assert_array_equal(report[name], expected[name], name, strict=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_state_opens_and_carries_on(version, kind, backend):
    state = read(FIXTURES / f"format{version}" / f"{kind}.json")
    assert state["format"] == version
    meter = ge.Meter(**KINDS[kind][0])
    meter.load_state_dict(state)
    assert_carries_on(meter, kind)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_released_pickle_opens_and_carries_on(version, kind, backend):
    saved = FIXTURES / f"format{version}" / f"{kind}.pickle"
    assert_carries_on(pickle.loads(saved.read_bytes()), kind)


def assert_carries_on(meter, kind):
    assert_holds(meter, kind, SAVED_ROWS)
    meter.update(*batch(kind, slice(SAVED_ROWS, ROWS)))
    assert_holds(meter, kind, ROWS)
