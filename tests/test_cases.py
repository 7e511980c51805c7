"""Faults that users of other libraries have met, each with its right answer."""

import numpy as np
import pandas as pd
import pytest

import gpueval as ge
from tests.memory import peak_bytes
from tests.reference import BFLOAT16, assert_same_bits

pytestmark = pytest.mark.usefixtures("backend")


def auc(y, scores):
    exact = ge.sweep(y, scores, task="binary").roc_auc()
    assert_same_bits(ge.evaluate(y, scores, task="binary", metrics="roc_auc")["roc_auc"], exact)
    return exact


def peak_megabytes(call):
    call()  # imports and compilation are not the call's own memory
    return peak_bytes(call) / 1e6


@pytest.mark.parametrize(("low", "dtype"), [(20, np.float32), (9, np.float16), (7, BFLOAT16)])
def test_scores_that_would_saturate_a_sigmoid(low, dtype):
    assert auc([0, 1], np.array([low, low + 1], dtype)) == 1


def test_logits_against_the_default_threshold():
    with pytest.raises(ValueError, match=r"y_pred\[0\] is -2.0.*threshold=0"):
        ge.confusion([0, 1], [-2.0, 0.3], task="binary")
    assert ge.confusion([0, 1], [-2.0, 0.3], task="binary", threshold=0).accuracy() == 1


def test_counts_go_past_what_a_float32_counter_holds():
    total = ge.confusion([1], [1], task="binary", sample_weight=[2**24])
    for _ in range(3):
        total += ge.confusion([1], [1], task="binary")
    assert total.tp == 16_777_219


def test_narrow_labels_do_not_wrap():
    y = np.array([19], np.uint8)
    matrix = ge.confusion(y, y, task="multiclass", num_classes=20).matrix
    assert matrix[19, 19] == matrix.sum() == 1


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_products_of_counts_do_not_overflow(task):
    weights = [60_000, 60_000, 20_000, 20_000]
    assert ge.confusion([1, 0, 0, 1], [1, 0, 1, 0], task=task, sample_weight=weights).mcc() == 0.5


def test_an_absent_class_is_not_averaged_in():
    assert ge.confusion([0, 2], [0, 2], task="multiclass", num_classes=3).recall("macro") == 1


def test_an_absent_class_has_no_area():
    sweep = ge.sweep([0, 1], np.eye(3)[:2], task="multiclass")
    assert_same_bits(sweep.roc_auc(), np.array([1, 1, np.nan]))
    assert sweep.roc_auc("macro") == 1


def test_the_ignored_class_is_not_averaged_in():
    result = ge.confusion([0, 1, 1], [1, 1, 0], task="multiclass", ignore_index=0)
    assert result.recall("macro") == 0.5


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_nothing_to_count_is_nan(task, rows):
    y = np.full((rows, 3) if task == "multilabel" else rows, -1)
    scores = np.full(rows if task == "binary" else (rows, 3), 0.25)
    assert not ge.confusion(y, scores, task=task, ignore_index=-1).matrix.any()
    assert np.isnan(list(ge.evaluate(y, scores, task=task, ignore_index=-1).values())).all()


def test_top_k_ties_go_to_the_lowest_classes():
    report = ge.evaluate([0, 1, 2, 3], np.ones((4, 4)), task="multiclass", metrics="top2_accuracy")
    assert report["top2_accuracy"] == 0.5


def test_a_nan_score_is_an_error_that_says_where():
    with pytest.raises(ValueError, match=r"y_score\[1\] is nan"):
        ge.sweep([0, 1], [0.25, np.nan], task="binary")
    with pytest.raises(ValueError, match=r"y_pred\[1, 0\] is nan"):
        ge.confusion([0, 1], [[1, 2.0], [np.nan, np.nan]], task="multiclass")


def test_one_class_has_no_area():
    assert np.isnan(auc([1, 1], [0.25, 0.75]))


def test_a_score_on_the_threshold_is_negative():
    assert ge.confusion([1], [0.5], task="binary", threshold=0.5).tp == 0
    assert ge.sweep([1], [0.5], task="binary", thresholds=[0.5]).tp.tolist() == [0]
    exact = ge.sweep([1], [0.5], task="binary")
    assert (exact.thresholds.tolist(), exact.tp.tolist()) == ([-np.inf, 0.5], [1, 0])


def test_chosen_thresholds_carry_over(dataset):
    yeast = dataset("yeast")
    sweep = ge.sweep(yeast["y"], yeast["scores"], task="multilabel")
    point = sweep.best_threshold("recall", at_least={"precision": 0.9})
    applied = ge.confusion(
        yeast["y"], yeast["scores"], task="multilabel", threshold=point.threshold
    )
    assert (point.reachable.sum(), point.reachable.size) == (52, 70)
    assert_same_bits(applied.recall()[point.reachable], point.value[point.reachable])
    assert_same_bits(applied.precision() >= 0.9, point.reachable)


def test_a_row_of_weight_zero_is_absent():
    sweep = ge.sweep([0, 1, 0], [3, 2, 1], task="binary", sample_weight=[0, 1, 1])
    assert sweep.average_precision() == 1


def test_a_negative_weight_is_an_error():
    with pytest.raises(ValueError, match=r"sample_weight\[2\] is -1"):
        ge.confusion([0, 1, 0], [0, 1, 0], task="binary", sample_weight=[2, 1, -1])


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_column_is_a_vector(task):
    y = np.array([0, 1, 1])
    for pair in ((y, y[:, None]), (y[:, None], y), (y[:, None], y[:, None])):
        assert_same_bits(ge.confusion(*pair, task=task).accuracy(), np.float64(1))


def test_an_out_of_range_label_does_not_land_in_the_next_row():
    with pytest.raises(ValueError, match=r"y_pred\[0\] is 3.*0 to 2"):
        ge.confusion([0], [3], task="multiclass", num_classes=3)


def test_a_shuffled_pandas_index_is_an_error():
    with pytest.raises(ValueError, match="index of y_score"):
        auc(pd.Series({10: 0, 20: 1}), pd.Series({20: 0.75, 10: 0.25}))


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", object])
def test_nullable_and_object_columns(dtype):
    y = pd.Series([0, 1, 1], dtype=dtype)
    assert ge.confusion(y, [0, 1, 0], task="binary").matrix.tolist() == [[1, 0], [1, 1]]
    with pytest.raises(ValueError, match=r"y_true\[1\] is missing"):
        ge.confusion(pd.Series([0, None, 1], dtype=dtype), [0, 1, 0], task="binary")


def test_average_precision_is_no_trapezoid():
    assert ge.sweep([1, 0, 0, 0], [0.5] * 4, task="binary").average_precision() == 0.25


def test_the_two_zeros_tie():
    assert auc([0, 1], [-0.0, 0.0]) == 0.5


def test_padding_of_weight_zero_does_not_count():
    first = ge.confusion([0, 1], [1, 1], task="binary", sample_weight=[1, 1])
    second = ge.confusion([1, 0], [1, 1], task="binary", sample_weight=[1, 0])
    assert (first + second).accuracy() == 2 / 3


def test_memory_does_not_grow_with_classes_squared():
    def macro_f1():
        return ge.confusion([0, 9999], [0, 5], task="multiclass", num_classes=10_000).f1("macro")

    assert macro_f1() == 1 / 3
    assert peak_megabytes(macro_f1) < 5


def test_memory_does_not_grow_with_rows_times_thresholds():
    scores = np.random.default_rng(0).random(50_000)
    y = scores > 0.5
    assert peak_megabytes(lambda: ge.sweep(y, scores, task="binary", thresholds=1000).f1()) < 8


def test_the_textbook_example():
    result = ge.confusion([1, 0, 1, 0], [1, 0, 0, 1], task="binary", sample_weight=[100, 90, 12, 8])
    metrics = [result.accuracy(), result.recall(), result.precision()]
    assert np.round(metrics, 2).tolist() == [0.90, 0.89, 0.93]
