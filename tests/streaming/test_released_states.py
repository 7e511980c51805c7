"""What any release saved opens whole, and counting goes on from it."""

import pickle

import numpy as np
import pytest

import gpueval as ge
from gpueval.streaming.state import FORMAT
from tests.streaming.released import FIXTURES, KINDS, KINDS_OF_FORMAT, ROWS, SAVED_ROWS, batch, read

each_fixture = pytest.mark.parametrize(
    ("version", "kind"),
    [(version, kind) for version in range(1, FORMAT + 1) for kind in KINDS_OF_FORMAT[version]],
)


def assert_holds(meter, kind, rows):
    y_true, y_pred, weights, *ids = batch(kind, slice(rows))
    options = KINDS[kind][0] | ({"by": ids[0]} if ids else {})
    expected = ge.evaluate(y_true, y_pred, sample_weight=weights, **options)
    report = meter.compute()
    assert (list(report), report.models) == (list(expected), expected.models)
    assert report.slices == expected.slices
    for name in expected:
        assert np.isfinite(expected[name]).all()
        np.testing.assert_array_equal(report[name], expected[name], name, strict=True)


@each_fixture
def test_a_released_state_opens_and_carries_on(version, kind, backend):
    state = read(FIXTURES / f"format{version}" / f"{kind}.json")
    assert state["format"] == version
    meter = ge.Meter(**KINDS[kind][0])
    meter.load_state_dict(state)
    assert_carries_on(meter, kind)


@each_fixture
def test_a_released_pickle_opens_and_carries_on(version, kind, backend):
    saved = FIXTURES / f"format{version}" / f"{kind}.pickle"
    assert_carries_on(pickle.loads(saved.read_bytes()), kind)


def assert_carries_on(meter, kind):
    assert_holds(meter, kind, SAVED_ROWS)
    meter.update(*batch(kind, slice(SAVED_ROWS, ROWS)))
    assert_holds(meter, kind, ROWS)
