"""A meter with slices equals one `evaluate` with them, however its batches come."""

import copy
import datetime
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval import limits
from gpueval.streaming import intake
from tests.emulator import ledger
from tests.memory import peak_bytes
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS
from tests.streaming.feeding import feed_with_ids

pandas = pytest.importorskip("pandas")

NAMES = ["binary", "multiclass", "multilabel-grid", "binary-mixed-dtypes", "strings"]
RNG = np.random.default_rng(0)
Y, SCORES = RNG.integers(0, 2, 12), RNG.integers(0, 9, 12) / 8
BINARY = {"task": "binary", "metrics": ["f1", "roc_auc"]}
MASKS = {"task": "multiclass", "metrics": ["f1", "f1_macro"], "num_classes": 3}
CASES = [RNG.integers(0, 3, (2, *shape)) for shape in [(2, 4, 5), (1, 2, 2), (3, 6, 1)]]


@pytest.mark.parametrize("name", NAMES)
@given(
    ids=st.lists(st.integers(-2, 4), min_size=40, max_size=40),
    cuts=st.lists(st.integers(0, 40), max_size=3),
)
def test_a_slice_in_a_meter_has_the_bits_of_its_rows_alone(name, ids, cuts):
    problem, ids = PROBLEMS[name], np.array(ids)
    meter = ge.Meter(**problem.options)
    for rows in np.split(np.arange(40), sorted(cuts)):
        feed_with_ids(meter, problem, rows, ids)
    report = meter.compute()
    assert report.slices == sorted(set(ids.tolist()))
    for place, slice_id in enumerate(report.slices):
        rows = np.flatnonzero(ids == slice_id)
        alone = problem.take(rows).but(zero_division=np.nan).evaluate()
        for metric in alone:
            found = report[metric].take(place, axis=1)  # after the models
            np.testing.assert_array_equal(found, alone[metric], metric)


@pytest.mark.parametrize("summary", [None, "mean", "worst", "gap"])
@pytest.mark.parametrize("name", NAMES)
def test_batches_merges_and_saved_states_all_equal_one_call(name, summary, backend):
    problem, ids = PROBLEMS[name].but(summary=summary), np.arange(40)[::-1] // 9
    parts = [
        feed_with_ids(ge.Meter(**problem.options), problem, rows, ids)
        for rows in np.split(np.arange(40), [5, 5, 30])
    ]
    resumed = copy.deepcopy(parts[2] + parts[0])
    feed_with_ids(resumed, problem, np.arange(30, 40), ids)
    expected = problem.but(by=ids).evaluate()
    for meter in (sum(parts), resumed):
        assert_same_bits(dict(meter.compute()), dict(expected))
        assert str(meter.compute()) == str(expected)


def test_many_batches_of_the_same_ids_are_added_up_on_the_way(monkeypatch):
    monkeypatch.setattr(intake, "_MERGED_SLICES", 4)
    meter, ids = ge.Meter(task="binary"), np.arange(12) % 3
    for _ in range(20):
        meter.update(Y, SCORES, by=ids)
    expected = 20 * ge.confusion(Y, SCORES, task="binary", by=ids).matrix
    np.testing.assert_array_equal(meter.confusion().matrix, expected, strict=True)


@pytest.mark.parametrize("metric", ["f1_macro", "roc_auc_macro"])
def test_large_tables_of_the_same_ids_do_not_pile_up(monkeypatch, metric):
    monkeypatch.setattr(intake, "_MERGED_CELLS", 1 << 16)
    rng, options = np.random.default_rng(0), {"task": "multiclass", "metrics": metric}
    y, scores = rng.integers(0, 100, (60, 8)), rng.dirichlet(np.ones(100), (60, 8))
    meter, ids = ge.Meter(**options), rng.integers(0, 4, (60, 8))

    def feed():
        for batch in range(60):
            meter.update(y[batch], scores[batch], by=ids[batch])

    assert peak_bytes(feed) < 20 * (4 * 100 * 100 * 8)  # the matrices of 20 batches
    assert_same_bits(dict(meter.compute()), dict(ge.evaluate(y, scores, by=ids, **options)))


@pytest.mark.parametrize("by", ["case", "ids"])
def test_a_meter_gives_up_the_matrix_where_one_call_would(monkeypatch, by, backend):
    monkeypatch.setattr(limits, "MATRIX_CELLS", 4 * 9)
    monkeypatch.setattr(intake, "_MERGED_SLICES", 1)
    y, guess = np.random.default_rng(0).integers(0, 3, (2, 12, 5))
    meter = ge.Meter(by="case" if by == "case" else None, **MASKS)
    for case in range(12):
        meter.update(y[[case]], guess[[case]], by=None if by == "case" else [case])
        if case == 3:
            assert meter.confusion().matrix.sum() == 20
    with pytest.raises(ValueError, match="matrix was not built"):
        _ = meter.confusion().matrix
    assert_same_bits(
        dict(copy.copy(meter).compute()), dict(ge.evaluate(y, guess, by="case", **MASKS))
    )


def dice_of(*batches):
    cases = [case for batch in batches for case in zip(*batch, strict=True)]
    each = [ge.evaluate(y, p, **MASKS, zero_division=np.nan)["f1"] for y, p in cases]
    return np.array(each)


def test_cases_may_differ_in_size_and_merge_in_the_order_of_operands(backend):
    meters = [ge.Meter(**MASKS, by="case") for _ in range(2)]
    for batch in CASES[:2]:
        meters[0].update(*batch)
    meters[1].update(*CASES[2])
    np.testing.assert_array_equal(meters[0].compute()["f1"], dice_of(*CASES[:2]))
    merged = (meters[1] + meters[0]).compute()
    assert merged.slices == list(range(6))
    np.testing.assert_array_equal(merged["f1"], dice_of(CASES[2], *CASES[:2]))


@pytest.mark.parametrize("gpu", ["emulated"], indirect=True)
def test_cases_never_wait_for_the_gpu(gpu):
    meter, batch = ge.Meter(**MASKS, by="case"), [gpu.asarray(array) for array in CASES[0]]
    ledger.reset()
    for _ in range(5):
        meter.update(*batch)
    assert ledger.syncs == []
    np.testing.assert_array_equal(meter.compute()["f1"], dice_of(*[CASES[0]] * 5))


def test_a_sliced_meter_refuses_graph_capture(gpu):
    meter, batch = ge.Meter(**MASKS, by="case"), [gpu.asarray(array) for array in CASES[0]]
    with gpu.cuda.Stream(non_blocking=True) as stream:
        meter.update(*batch)
        stream.begin_capture()
        with pytest.raises(RuntimeError, match="grows with each batch"):
            meter.update(*batch)
        stream.end_capture()
    assert meter.compute().slices == [0, 1]


def test_a_gpu_names_the_bad_update_and_can_score_the_rest(gpu):
    meter, ids, bad = ge.Meter(**BINARY), np.arange(12) % 2, SCORES.copy()
    bad[3] = np.nan
    meter.update(Y, SCORES, by=gpu.asarray(ids))
    meter.update(Y, bad, by=gpu.asarray(ids))
    with pytest.raises(ValueError, match="In update 2"):
        meter.compute()
    good = np.delete(np.tile(np.arange(12), 2), 15)
    expected = ge.evaluate(Y[good], SCORES[good], by=ids[good], **BINARY)
    assert_same_bits(dict(meter.compute(skip_bad=True)), dict(expected))


def test_a_bad_batch_leaves_no_slice_behind():
    meter = ge.Meter(**BINARY)
    meter.update(Y, SCORES, by=["a"] * 12)
    with pytest.raises(ValueError, match="NaN"):
        meter.update([1], [np.nan], by=["b"])
    assert meter.compute().slices == ["a"]


IDS = {
    "text": ["b", "NA", "007"],
    "floats": [0.5, -1.0, 2.0],
    "large": [2**63 + 1, 2**63, 5],
    "dates": [datetime.date(2026, month, 1) for month in (3, 1, 2)],
    "times": pandas.to_datetime(["2026-03-01", "2026-01-01", "2026-02-01"]),
    "months": pandas.period_range("2026-11", periods=3, freq="M"),
    "tuples": [(10, "a"), (2, "b"), (2, "a")],
    "waits": pandas.Categorical([datetime.timedelta(days) for days in (10, 2, 3)]),
    "uuids": [uuid.UUID(int=number) for number in (9, 3, 5)],
    "ordered": pandas.Categorical(["mid", "high", "low"], ["low", "mid", "high"], ordered=True),
    "bands": pandas.cut([15, 105, 5], [0, 9, 99, 999]),
}


@pytest.mark.parametrize("kind", IDS)
def test_ids_of_any_kind_come_back_from_a_saved_state_and_meet_new_ones(kind):
    ids = pandas.Series(IDS[kind]).repeat(4).reset_index(drop=True)
    first, second = ge.Meter(**BINARY), ge.Meter(**BINARY)
    first.update(Y[:6], SCORES[:6], by=ids[:6])
    second.load_state_dict(first.state_dict())
    second.update(Y[6:], SCORES[6:], by=ids[6:])
    report, expected = second.compute(), ge.evaluate(Y, SCORES, by=ids, **BINARY)
    as_saved = str if kind in ("months", "bands") else lambda item: item
    assert report.slices == list(map(as_saved, expected.slices))
    assert_same_bits(dict(report), dict(expected))


def test_columns_of_ids_go_by_name():
    site, sex = np.arange(12) % 3, np.array(["f", "m"] * 6)
    meter = ge.Meter(**BINARY)
    meter.update(Y[:5], SCORES[:5], by={"site": site[:5], "sex": sex[:5]})
    meter.update(Y[5:], SCORES[5:], by={"sex": sex[5:], "site": site[5:]})
    expected = ge.evaluate(Y, SCORES, by={"site": site, "sex": sex}, **BINARY)
    assert meter.compute().slices == expected.slices
    assert_same_bits(dict(meter.compute()), dict(expected))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (None, Y, "slice"),
        (Y, None, "slice"),
        ({"a": Y, "b": Y}, {"a": Y, "c": Y}, "sliced by different things"),
        (Y, "case", r"Meter\(by='case'\)"),
        (Y, ["a"] * 12, "one kind"),
    ],
)
def test_batches_that_are_sliced_differently_are_refused_and_nothing_is_lost(
    first, second, message
):
    meter = ge.Meter(**BINARY)
    meter.update(Y, SCORES, by=first)
    before = meter.state_dict()
    with pytest.raises((ValueError, TypeError), match=message):
        meter.update(Y, SCORES, by=second)
    assert meter.state_dict() == before


def test_a_reset_forgets_the_slices():
    meter = ge.Meter(**BINARY)
    meter.update(Y, SCORES, by=Y)
    meter.reset()
    meter.update(Y, SCORES, by=["a"] * 12)
    assert meter.compute().slices == ["a"]


def test_images_as_batch_axes_are_refused_with_the_way_out():
    with pytest.raises(ValueError, match="by="):
        ge.Meter(**MASKS, batch_dims=1).update(*CASES[0])
