"""Resamples on the GPU are NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import GpuBackend
from tests.emulator import ledger, machine

from .cases import check_resamples, some_draws
from .limits import tuned
from .strategies import limits, seeded


@pytest.mark.parametrize(("units", "first"), [(1, 0), (16, 0), (1000, 7), (70_001, 9_999_999)])
def test_draws_follow_numpys_philox(gpu, units, first):
    draws = some_draws(np.random.default_rng(units), units, 3, first)
    identity = Incidence(np.arange(units + 1), np.arange(units, dtype=np.int32), None, None)
    (found,), _ = GpuBackend([]).resampler(units, [identity], [], ()).run(draws)

    counters = -(-units // 16)
    stream = np.random.Philox(key=draws.key).advance(first * counters)
    for drawn, landed in zip(found[0], draws.landed, strict=True):
        words = stream.random_raw(4 * counters).view(np.uint16)[:units]
        block = np.repeat(np.arange(len(landed)), landed)
        picked = draws.block_starts[block] + words % np.diff(draws.block_starts)[block]
        np.testing.assert_array_equal(drawn, np.bincount(picked, minlength=units))


@seeded(50)
@given(
    st.integers(0, 1 << 20),
    st.sampled_from([1, 15, 128, 333]),
    st.integers(1, 9),
    st.sampled_from([None, "integer", "float"]),
    st.booleans(),
    limits,
)
def test_tables_equal_numpy(gpu, seed, units, resamples, weights, given, limits):
    with tuned(**limits):
        check_resamples(seed, units, resamples, weights, given)


def bootstrapped(y, scores, **options):
    report = ge.bootstrap(y, scores, task="binary", metrics=["roc_auc", "f1"], **options)
    return [field for each in report.values() for field in (each.samples, each.low, each.high)]


def some_rows(rows):
    random = np.random.default_rng(0)
    picks = random.integers(rows, size=(35, rows))
    return random.integers(2, size=rows), random.random(rows), picks


def check_picks(cupy, dtype="int64", order="C"):
    y, scores, picks = some_rows(100)
    picks = picks.astype(dtype, order)
    found = bootstrapped(y, scores, resamples=cupy.asarray(picks, order=order), backend="cupy")
    np.testing.assert_equal(found, bootstrapped(y, scores, resamples=picks, backend="numpy"))


def check_bad_picks(cupy, value=100, dtype="int64"):
    y, scores, picks = some_rows(100)
    picks[34, :40] = value
    try:
        bootstrapped(y, scores, resamples=cupy.asarray(picks.astype(dtype)), backend="cupy")
    except ValueError as error:
        assert f"resamples[34, 0] is {value}" in str(error)
    else:
        raise AssertionError("a number that is no row's was taken")


@pytest.mark.parametrize(("dtype", "order"), [("int64", "C"), ("uint8", "F"), ("int16", "F")])
def test_given_resamples_on_the_device_equal_numpy(gpu, dtype, order):
    check_picks(gpu, dtype, order)


@pytest.mark.parametrize(("value", "dtype"), [(100, "int64"), (-1, "int8"), (2**32 + 1, "uint64")])
def test_a_given_number_that_is_no_row_is_named(gpu, value, dtype):
    check_bad_picks(gpu, value, dtype)


def test_given_resamples_stay_on_the_device(emulated):
    def traffic(rows):
        y, scores, picks = map(emulated.asarray, some_rows(rows))
        bootstrapped(y, scores, resamples=picks)  # the first call uploads a threshold
        ledger.reset()
        bootstrapped(y, scores, resamples=picks)
        return ledger.bytes_to_host, ledger.bytes_to_device, len(ledger.syncs)

    assert traffic(100) == traffic(400)


def test_a_jackknife_sends_up_no_table_of_resamples_and_rows(emulated):
    y, scores, _ = some_rows(1100)
    options = {"method": "bca", "n_resamples": 8}
    found = bootstrapped(y, scores, backend="cupy", **options)
    assert ledger.bytes_to_device < 100 * len(y)
    np.testing.assert_equal(found, bootstrapped(y, scores, backend="numpy", **options))


def test_a_thousand_resamples_of_a_million_rows_take_one_batch(emulated):
    def waits(rows):
        arrays = emulated.zeros(rows, bool), emulated.zeros(rows, np.float16)
        ledger.reset()
        ge.bootstrap(*arrays, task="binary", metrics="roc_auc")
        return len(ledger.syncs)

    machine.stub_launches, machine.memory_limit = True, 2 << 30
    assert waits(1_000_000) == waits(1000)


@pytest.mark.parametrize("form", ["kinds", "strata", "given", "bca", "chunks"])
def test_batches_cut_short_for_the_host_change_no_bit(gpu, monkeypatch, form):
    random = np.random.default_rng(0)
    y, scores = random.integers(40, size=800), random.integers(40, size=800)
    options = {"task": "multiclass", "num_classes": 40, "metrics": "f1_macro", "n_resamples": 70}
    options |= {
        "strata": {"stratify": True},
        "given": {"resamples": random.integers(800, size=(70, 800))},
        "bca": {"method": "bca"},
    }.get(form, {})
    scores = y if form in ("kinds", "bca") else scores
    if form == "chunks":
        y, scores = (pytest.importorskip("dask.array").from_array(x, 500) for x in (y, scores))
    expected = ge.bootstrap(y, scores, **options, backend="numpy")["f1_macro"]
    for limit in ("_DRAWN_NUMBERS", "_GIVEN_NUMBERS"):
        monkeypatch.setattr(f"gpueval.resampling.draws.{limit}", 1)
    found = ge.bootstrap(y, scores, **options, backend="cupy")["f1_macro"]
    np.testing.assert_array_equal(found.samples, expected.samples)
    assert (found.low, found.high) == (expected.low, expected.high)
