"""However the rows come in, a meter gives the bits of one `evaluate`."""

import gc
import tracemalloc
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS, make
from tests.strategies import TASKS
from tests.streaming.feeding import assert_matches_evaluate, feed, meter_of


@pytest.mark.parametrize("name", PROBLEMS)
def test_uneven_batches_equal_one_evaluate(name, backend):
    problem = PROBLEMS[name]
    batches = np.split(np.arange(problem.rows), [0, 1, 2, 2, 5, 8])
    report = meter_of(problem, *batches).compute()
    assert_matches_evaluate(report, problem)
    assert report.backend == backend


@given(st.sampled_from(sorted(PROBLEMS)), st.data())
def test_any_split_in_any_order_equals_one_evaluate(name, data):
    problem = PROBLEMS[name]
    order = np.array(data.draw(st.permutations(range(problem.rows))))
    cuts = sorted(data.draw(st.lists(st.integers(0, problem.rows), max_size=8)))
    meter = meter_of(problem)
    for rows in np.split(order, cuts):
        feed(meter, problem, rows)
        if data.draw(st.booleans()):
            meter.compute()
    assert_matches_evaluate(meter.compute(), problem)


@pytest.mark.parametrize("thresholds", [None, 9, [0.5, 0.25, 0.5]])
@pytest.mark.parametrize("task", TASKS)
def test_the_confusion_and_the_sweep_equal_one_call(task, thresholds, backend):
    problem = make(task, weights="integer", ignore=-1)
    meter = meter_of(problem, range(25), range(25, 40), metrics="roc_auc", thresholds=thresholds)
    data, options = (problem.y_true, problem.y_pred), {"task": task, "ignore_index": -1}
    options |= {"sample_weight": problem.weights, "backend": "numpy"}
    sweep, expected = meter.sweep(), ge.sweep(*data, thresholds=thresholds, **options)
    for name in ("thresholds", "tp", "fp", "fn", "tn"):
        np.testing.assert_array_equal(getattr(sweep, name), getattr(expected, name), strict=True)
    matrix = meter_of(problem, range(25), range(25, 40), metrics=None).confusion().matrix
    np.testing.assert_array_equal(matrix, ge.confusion(*data, **options).matrix, strict=True)


def test_scores_are_never_guessed_to_be_logits(backend):
    meter = ge.Meter(task="binary", metrics=["roc_auc"])
    meter.update([0], [0.875])
    meter.update([1], [1.5])
    assert meter.compute()["roc_auc"] == 1


def test_counts_pass_the_last_whole_float32():
    meter, ones = ge.Meter(task="binary"), np.ones(2**24, bool)
    meter.update(ones, ones)
    for _ in range(3):
        meter.update([1], [1])
    assert meter.confusion().tp == 16_777_219


@pytest.mark.parametrize("task", TASKS)
def test_metrics_are_nan_until_rows_arrive(task, backend):
    problem = make(task, ignore=-1).but(metrics=["accuracy", "f1_macro", "roc_auc_macro"])
    meter = meter_of(problem)
    for step in [
        lambda: None,
        lambda: meter.update([], []),
        lambda: feed(meter, problem, []),
        lambda: meter.update(np.full_like(problem.y_true, -1), problem.y_pred),
    ]:
        step()
        assert all(np.isnan(value).all() for value in meter.compute().values())
        assert not meter.confusion().matrix.any()
    assert_matches_evaluate(feed(meter, problem, range(40)).compute(), problem)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_new_meter_of_any_settings_can_be_read(name):
    report = meter_of(PROBLEMS[name]).compute()
    assert all(np.isnan(value).all() for metric, value in report.items() if metric != "cost")


@pytest.mark.parametrize("task", TASKS)
def test_dtypes_and_weights_may_change_between_batches(task, backend):
    problem = make(task, (50,), weights="integer")
    problem.weights[:10] = 1
    meter = meter_of(problem)
    for rows, (truth, score, weight) in zip(
        np.split(np.arange(50), 5),
        [
            ("int64", "float32", None),
            ("uint8", "float16", "uint8"),
            ("float32", "float64", "float32"),
            ("uint64", ">f4", "int64"),
            ("int64", "float32", "float64"),
        ],
        strict=True,
    ):
        batch = problem.take(rows)
        weights = weight and batch.weights.astype(weight)
        meter.update(batch.y_true.astype(truth), batch.y_pred.astype(score), weights)
    assert_matches_evaluate(meter.compute(), replace(problem, weights=1.0 * problem.weights))


@pytest.mark.parametrize("scales", [(1e-200, 1e-190), (1e30, 1.0), (1.0, 1e30), (0.0, 1e-300)])
def test_float_weights_may_change_scale_between_batches(scales, backend):
    problem = make("binary", weights="float").but(metrics=["f1", "mcc", "roc_auc"])
    problem = replace(problem, weights=problem.weights * np.repeat(scales, 20))
    assert_matches_evaluate(meter_of(problem, range(20), range(20, 40)).compute(), problem)


def test_sequences_may_change_length(backend):
    problem = make("multiclass", (60,), models=1, ignore=-100)
    problem = replace(problem, y_pred=problem.y_pred[0], pred_axis=0)
    meter = meter_of(problem)
    for rows in (np.arange(12).reshape(3, 4), np.arange(12, 54).reshape(2, 21), range(54, 60)):
        feed(meter, problem, rows)
    assert_matches_evaluate(meter.compute(), problem)


def test_named_models_may_come_in_any_order(backend):
    meter = ge.Meter(task="binary", metrics=["accuracy", "roc_auc"])
    meter.update([0, 1], {"right": [0.1, 0.9], "wrong": [0.9, 0.1]})
    meter.update([0, 1], {"wrong": [0.8, 0.2], "right": [0.2, 0.8]})
    report = meter.compute()
    assert report.models == ["right", "wrong"]
    assert report["accuracy"].tolist() == report["roc_auc"].tolist() == [1, 0]


@pytest.mark.parametrize("convert", [list, np.array, pd.Series])
@pytest.mark.parametrize(
    ("positive", "negative"), [("ill", "well"), (-1, 1), (2, 5), (0, 1), (1, -1)]
)
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [1, 0, 3, 2], [0, 2, 1, 3], [1, 3, 0, 2]])
def test_pos_label_holds_when_a_batch_has_one_class(order, positive, negative, convert, backend):
    y, scores = [positive, negative, positive, negative], [0.9, 0.6, 0.3, 0.1]
    meter = ge.Meter(task="binary", metrics=["recall", "fpr", "roc_auc"], pos_label=positive)
    for row in order:
        meter.update(convert([y[row]]), convert([scores[row]]))
    assert dict(meter.compute()) == {"recall": 0.5, "fpr": 0.5, "roc_auc": 0.75}
    assert meter.confusion().labels.tolist() == [negative, positive]


@pytest.mark.parametrize("labels", [("ill", "well", "gone"), (2, 5, 7)])
def test_a_third_binary_label_in_a_later_batch_is_refused(labels):
    meter = ge.Meter(task="binary", pos_label=labels[0])
    meter.update(np.array(labels[1:2]), np.array([0.1]))
    with pytest.raises(ValueError, match=str(labels[2])):
        meter.update(np.array(labels[2:]), np.array([0.1]))
    assert meter.confusion().matrix.tolist() == [[1, 0], [0, 0]]


def test_string_predictions_follow_the_given_labels(backend):
    meter = ge.Meter(task="multiclass", labels=["dog", "cat", "eel"])
    meter.update(["eel"], ["cat"])
    meter.update(pd.Series(["cat", "dog"], dtype="category"), np.array(["cat", "eel"]))
    assert meter.confusion().matrix.tolist() == [[0, 0, 1], [0, 1, 0], [0, 1, 0]]


@pytest.mark.parametrize(("y", "way_out"), [([0, 1], "num_classes"), (["a", "b"], "labels")])
def test_classes_are_never_inferred_from_values(y, way_out):
    with pytest.raises(ValueError, match=way_out):
        ge.Meter(task="multiclass").update(y, y)


def test_inputs_are_neither_kept_nor_read_later(backend):
    problem = make("multiclass", weights="integer")
    meter, references = meter_of(problem), []
    for rows in np.split(np.arange(40), 2):
        batch = problem.take(rows)
        arrays = [batch.y_true, batch.y_pred, batch.weights]
        meter.update(*arrays)
        for array in arrays:
            array[...] = 0
            references.append(weakref.ref(array))
    del batch, arrays, array
    gc.collect()
    assert [reference() for reference in references] == [None] * 6
    assert_matches_evaluate(meter.compute(), problem)


@pytest.mark.parametrize("thresholds", [None, 5])
def test_results_do_not_change_with_later_updates(thresholds, backend):
    problem = make("multiclass").but(metrics=["f1", "roc_auc"], thresholds=thresholds)
    batches = [range(10), range(10, 12), range(12, 13)]
    meter, still = meter_of(problem, *batches), meter_of(problem, *batches)
    report, confusion, sweep, copy = meter.compute(), meter.confusion(), meter.sweep(), sum([meter])
    feed(meter, problem, [20])
    meter.reset()
    feed(meter, problem, range(27, 40))
    assert_same_bits(report, still.compute())
    assert_same_bits(copy.compute(), report)
    np.testing.assert_array_equal(confusion.matrix, still.confusion().matrix)
    np.testing.assert_array_equal(sweep.tp, still.sweep().tp)


def test_reset_forgets_rows_weights_and_shapes(backend):
    first = make("multiclass", weights="float").but(num_classes=None)
    meter = meter_of(first, range(40))
    for problem in (make("multiclass", seed=1), make("multiclass", models=3, classes=5), first):
        meter.reset()
        assert np.isnan(meter.compute()["roc_auc_macro"]).all()
        assert_matches_evaluate(feed(meter, problem, range(40)).compute(), problem)


@pytest.mark.parametrize("name", ["multiclass", "multiclass-grid", "binary-mixed-dtypes"])
@pytest.mark.parametrize("fault", ["score", "label", "weight"])
@pytest.mark.parametrize("before", [0, 20])
def test_a_bad_batch_on_numpy_raises_and_changes_nothing(name, fault, before):
    problem = replace(PROBLEMS[name], weights=np.ones(40, int))
    meter = meter_of(problem, *[range(20)] * bool(before), backend="numpy")
    state, bad = meter.state_dict(), problem.take(np.arange(20))
    if fault == "score":
        (bad.y_pred["float32"] if isinstance(bad.y_pred, dict) else bad.y_pred[-1])[19] = np.nan
    else:
        (bad.y_true if fault == "label" else bad.weights)[19] = -7
    argument = {"score": "y_pred", "label": "y_true", "weight": "sample_weight"}[fault]
    with pytest.raises(ValueError, match=rf"{argument}\[.*19"):
        meter.update(bad.y_true, bad.y_pred, bad.weights)
    assert meter.state_dict() == state
    report = feed(meter, problem, range(before, 40)).compute(skip_bad=True)
    assert_matches_evaluate(report, problem)
    assert not report.skipped.any()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (make("multiclass", models=3), "different models"),
        (make("multiclass", classes=4), "classes"),
        (replace(make("multiclass"), y_true=np.zeros(39, int)), "shape"),
    ],
)
def test_a_batch_of_another_shape_is_refused_and_changes_nothing(other, message, backend):
    problem = make("multiclass").but(num_classes=None)
    meter = meter_of(problem, range(40))
    with pytest.raises(ValueError, match=message):
        meter.update(other.y_true, other.y_pred)
    assert_matches_evaluate(meter.compute(), problem)


def test_reading_what_was_not_kept_says_how_to_keep_it():
    with pytest.raises(ValueError, match="thresholds="):
        ge.Meter(task="binary").sweep()
    with pytest.raises(ValueError, match="Give it a threshold"):
        ge.Meter(task="binary", metrics="roc_auc").confusion()


def growth(meter, update, count):
    tracemalloc.start()
    try:
        sizes = []
        for first in (0, count):
            for number in range(first, first + count):
                update(meter, number)
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    return sizes[1] - sizes[0]


def test_the_memory_of_counts_and_grids_stays_flat():
    problem = make("multiclass", (8,), models=1)
    meter = meter_of(problem, metrics=["f1", "top2_accuracy", "roc_auc"], thresholds=10)
    assert growth(meter, lambda m, _: m.update(problem.y_true, problem.y_pred), 1000) < 4000


def test_batches_of_ever_new_lengths_do_not_grow_a_meter():
    y = np.zeros(2000, int)
    assert growth(ge.Meter(task="binary"), lambda m, n: m.update(y[:n], y[:n]), 512) < 50_000


def test_exact_areas_keep_scores_in_their_own_dtype():
    y, scores = np.zeros(10_000, bool), np.zeros(10_000, np.float16)
    meter = ge.Meter(task="binary", metrics="roc_auc")
    assert growth(meter, lambda m, _: m.update(y, scores), 50) < 2 * 50 * (y.nbytes + scores.nbytes)


def test_pos_label_finds_the_negative_label_on_a_gpu(gpu):
    meter = ge.Meter(task="binary", pos_label=1)
    for label, score in [(1, 0.9), (-1, 0.6), (1, 0.3), (-1, 0.1), (-1, 0.2)]:
        meter.update(gpu.asarray(np.array([label])), gpu.asarray(np.array([score])))
    assert meter.confusion().matrix.tolist() == [[2, 1], [1, 1]]


@pytest.mark.parametrize("weights", [None, "integer"])
def test_logits_of_many_classes_wait_as_their_argmax(weights):
    problem = make("multiclass", (90,), classes=70, weights=weights, ignore=-1)
    problem = problem.but(metrics=["accuracy", "f1", {"matrix": lambda c: c.matrix}])
    problem.y_pred[:, (problem.y_true == -1).argmax()] = np.nan
    meter = meter_of(problem, *np.split(np.arange(90), 9), backend="numpy")
    with pytest.raises(ValueError, match=r"y_pred\[0, 0, 0\] is nan"):
        meter.update(problem.y_true[:1] * 0, np.full((2, 1, 70), np.nan, np.float32))
    assert_matches_evaluate(meter.compute(), problem)


def test_large_batches_into_a_large_table_add_up():
    rng = np.random.default_rng(0)
    y, pred = rng.integers(0, 600, (2, 3, 300_000))
    meter = ge.Meter(task="multiclass", num_classes=600, backend="numpy")
    for batch in zip(y, pred, strict=True):
        meter.update(*batch)
    expected = np.bincount((600 * y + pred).ravel(), minlength=600**2).reshape(600, 600)
    assert_same_bits(meter.confusion().matrix, expected)


def test_weights_of_many_sizes_lose_nothing_that_one_call_keeps(backend):
    weights = 2.0 ** np.array([0, -10, 60, 30, -5, 80, 55, -15])
    meter = ge.Meter(task="multiclass", num_classes=8)
    for label, weight in enumerate(weights):
        meter.update([label], [label], [weight])
        meter.compute()  # counts what has been waiting
    assert_same_bits(meter.confusion().tp, weights)


def test_a_last_batch_of_one_row_may_keep_its_column(backend):
    meter = ge.Meter(task="binary")
    meter.update(np.array([0, 1]), np.array([[0.2], [0.7]]))
    meter.update(np.array([1]), np.array([[0.1]]))
    assert meter.confusion().matrix.tolist() == [[1, 0], [1, 1]]


def test_kept_scores_of_a_mapping_and_of_an_array_are_ranked_together():
    problem = make("binary").but(metrics="roc_auc")
    meter = meter_of(problem, range(20))
    meter.update(problem.y_true[20:], list(problem.y_pred[:, 20:]))
    assert_matches_evaluate(meter.compute(), problem)
