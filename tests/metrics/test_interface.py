"""Signatures, containers, types, warnings and refusals."""

import inspect
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from gpueval import metrics
from tests.memory import peak_bytes
from tests.metrics.support import assert_like_scikit_learn

TRUTH, PRED = np.array([0, 1, 1, 0, 1, 0]), np.array([0, 1, 0, 0, 1, 1])
SCORE = np.array([0.125, 0.75, 0.25, 0.25, 1.0, 0.5])
WEIGHT = np.array([1.0, 2.0, 0.5, 1.0, 3.0, 0.0])
ROWS = np.array([[1, 0, 1], [0, 1, 0], [1, 1, 0]])


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name.islower()])
def test_signatures_are_scikit_learns(name):
    def described(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(p.name, p.kind, repr(p.default)) for p in parameters if p.kind != p.VAR_POSITIONAL]

    assert described(metrics) == described(sklearn.metrics)


@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("f1_score", "predict", {"pos_label": "no"}),
        ("recall_score", "predict", {"average": "macro", "pos_label": None}),
        ("roc_auc_score", "decision_function", {}),
        ("average_precision_score", "predict_proba", {"pos_label": "no"}),
    ],
)
def test_make_scorer(name, method, options):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 2))
    target = np.where(features[:, 0] > rng.normal(size=60), "yes", "no")

    def scored(module):
        function = getattr(module, name)
        scorer = sklearn.metrics.make_scorer(function, response_method=method, **options)
        return cross_val_score(LogisticRegression(), features, target, scoring=scorer, cv=2)

    np.testing.assert_allclose(scored(metrics), scored(sklearn.metrics), equal_nan=False)


def tensor(values):
    return pytest.importorskip("torch").tensor(values)


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        pd.Series,
        pd.DataFrame,
        pd.array,
        pl.Series,
        tensor,
        np.ma.masked_array,
        lambda x: pd.Series(x, dtype="category"),
        lambda x: x[:, None],
        lambda x: x.astype(object),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x[::-1].copy()[::-1],
    ],
)
def test_every_container_gives_the_same_bits(form):
    for function, pred in [
        (metrics.accuracy_score, PRED),
        (metrics.f1_score, PRED),
        (metrics.roc_auc_score, SCORE),
        (metrics.roc_curve, SCORE),
    ]:
        found = function(form(TRUTH), form(pred), sample_weight=form(WEIGHT))
        np.testing.assert_array_equal(found, function(TRUTH, pred, sample_weight=WEIGHT))


@pytest.mark.parametrize("weight", [None, WEIGHT, np.arange(6)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_arrays_have_scikit_learns_dtypes_and_can_be_written(weight, dtype):
    score = (SCORE * 8).astype(dtype)
    for name, pred in [
        ("confusion_matrix", PRED),
        ("multilabel_confusion_matrix", PRED),
        ("precision_recall_fscore_support", PRED),
        ("confusion_matrix_at_thresholds", score),
        ("roc_curve", score),
        ("precision_recall_curve", score),
        ("det_curve", score),
    ]:
        found, expected = (
            getattr(module, name)(TRUTH, pred, sample_weight=weight)
            for module in (metrics, sklearn.metrics)
        )
        assert [part.dtype for part in found] == [part.dtype for part in expected], name
        assert all(part.flags.writeable for part in found)


@pytest.mark.parametrize("dtype", [bool, float, int])
def test_a_report_names_classes_as_the_data_writes_them(dtype):
    assert_like_scikit_learn("classification_report", TRUTH.astype(dtype), PRED.astype(dtype))


@pytest.mark.parametrize("name", ["accuracy_score", "zero_one_loss", "hamming_loss"])
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_string_arrays_of_any_width_match_as_their_codes_do(name, weight):
    truth, pred = np.array(["a", "ab"])[TRUTH], np.array(["a", "ab", "unused"])[PRED]
    function = getattr(metrics, name)
    expected = function(TRUTH, PRED, sample_weight=weight)
    assert function(truth, pred, sample_weight=weight) == expected
    assert function(truth[:, None], pred, sample_weight=weight) == expected
    with pytest.raises(ValueError, match="1 rows"):
        function(truth, pred[:1])


def test_zero_division_warns_at_the_callers_line_unless_it_is_set():
    with pytest.warns(metrics.UndefinedMetricWarning, match="Precision.*zero_division") as record:
        assert metrics.precision_score([1, 0], [0, 0]) == 0
    assert [warning.filename for warning in record] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert metrics.precision_score([1, 0], [0, 0], zero_division=1) == 1
        metrics.precision_recall_fscore_support([1, 0], [0, 0], warn_for=("recall",))


def test_an_overflowing_matrix_warns():
    with pytest.warns(RuntimeWarning, match="overflows int64"):
        metrics.confusion_matrix([0, 1, 1], [0, 1, 1], sample_weight=np.full(3, 2**62))


def test_options_of_confusion_matrix_at_thresholds_still_work_by_position():
    expected = metrics.confusion_matrix_at_thresholds(
        TRUTH, SCORE, pos_label=0, sample_weight=WEIGHT
    )
    with pytest.warns(FutureWarning):
        found = metrics.confusion_matrix_at_thresholds(TRUTH, SCORE, 0, WEIGHT)
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(TypeError, match="each option once"):
        metrics.confusion_matrix_at_thresholds(TRUTH, SCORE, 0, pos_label=1)


def test_infinite_scores_are_ordinary_scores():
    score = [-np.inf, np.inf, 0.0, -np.inf]
    assert metrics.roc_auc_score([0, 1, 0, 1], score) == 0.625
    assert metrics.precision_recall_curve([0, 1, 0, 1], score)[2].tolist() == [-np.inf, 0, np.inf]


def test_sparse_matrices_stay_sparse():
    truth = sparse.eye_array(20_000, format="csr")
    for average in ("micro", "samples"):
        assert peak_bytes(lambda a=average: metrics.f1_score(truth, truth, average=a)) < 10e6


def test_stored_zeros_are_no_labels_and_are_left_in_place():
    truth = sparse.csr_array(ROWS)
    truth.data[0] = 0
    assert metrics.hamming_loss(truth, ROWS) == 1 / 9
    assert truth.nnz == 5


def test_a_few_of_very_many_classes_need_no_large_matrix():
    truth = np.arange(50_000) * 3
    pred, labels = np.roll(truth, 1), [3, 0, 1, 6]
    assert peak_bytes(lambda: metrics.confusion_matrix(truth, pred, labels=labels)) < 50e6
    assert_like_scikit_learn("confusion_matrix", truth, pred, labels=labels)
    assert metrics.cohen_kappa_score(truth, truth) == metrics.matthews_corrcoef(truth, truth) == 1
    with pytest.raises(ValueError, match="50,000 classes"):
        metrics.confusion_matrix(truth, pred)


def test_long_inputs_are_read_to_their_end():
    rng = np.random.default_rng(0)
    truth, pred = rng.integers(0, 2, (2, 70_000)) * 4
    pred[-1] = 2
    assert_like_scikit_learn("confusion_matrix", truth, pred)
    truth, pred = rng.integers(0, 2, (2, 40_000, 3))
    assert_like_scikit_learn("multilabel_confusion_matrix", truth, pred, samplewise=True)


FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])
THIRDS = np.full((3, 3), 1 / 3)
SPARSE = sparse.csr_array(ROWS)
WORDS = np.arange(2000).astype(str)


@pytest.mark.parametrize(
    ("name", "args", "options", "message"),
    [
        ("accuracy_score", (TRUTH, SCORE), {}, r"y_pred\[0\] is 0.125"),
        ("accuracy_score", ([0, np.nan], [0, 1]), {}, r"y_true\[1\] is nan"),
        ("accuracy_score", (["a", None], ["a", "b"]), {}, r"y_true\[1\] is missing"),
        ("accuracy_score", (["0", "1"], [0, 1]), {}, "strings for both"),
        ("accuracy_score", (TRUTH, PRED[1:]), {}, "5 rows"),
        ("accuracy_score", ([], []), {}, "at least one row"),
        ("accuracy_score", (pd.Series(TRUTH), pd.Series(PRED)[::-1]), {}, "index of y_pred"),
        ("accuracy_score", (FRAME, FRAME[["b", "a", "c"]]), {}, "same order"),
        ("accuracy_score", (ROWS, ROWS / 2), {}, r"y_pred\[0, 0\] is 0.5"),
        ("accuracy_score", (ROWS, ROWS * 2), {}, r"y_pred\[0, 0\] is 2"),
        ("accuracy_score", (ROWS * 2 - 1, ROWS), {}, r"y_true\[0, 1\] is -1"),
        ("accuracy_score", (ROWS, sparse.csr_array(ROWS * 2)), {}, r"y_pred\[0, 0\] is 2"),
        ("f1_score", (TRUTH, PRED), {"sample_weight": -WEIGHT}, r"sample_weight\[0\] is -1"),
        ("f1_score", (TRUTH, PRED), {"sample_weight": 0 * WEIGHT}, "0 in every row"),
        ("f1_score", (TRUTH, PRED), {"zero_division": 0.5}, "zero_division is 0.5"),
        ("confusion_matrix", (TRUTH, PRED), {"labels": [0, 1, 0]}, "twice"),
        ("roc_curve", (TRUTH, SCORE), {"sample_weight": 0 * WEIGHT}, "0 in every row"),
        ("roc_auc_score", (TRUTH, SCORE), {"sample_weight": 0 * WEIGHT}, "0 in every row"),
        ("roc_auc_score", ([0, 1], [0.5, np.nan]), {}, r"y_score\[1\] is nan"),
        ("top_k_accuracy_score", (TRUTH, SCORE), {"labels": [1, 0]}, "ascending"),
        ("roc_auc_score", ([0, 1, 2], 2 * THIRDS), {"multi_class": "ovr"}, "adds up to 2"),
        ("top_k_accuracy_score", (["a", "b", "c"], FRAME[["b", "a", "c"]]), {}, "same order"),
        ("top_k_accuracy_score", ([0, 1, 2], THIRDS * [np.nan, 1, 1]), {}, r"y_score\[0, 0\]"),
        ("top_k_accuracy_score", ([0, 1, 2], [0.1, 0.2, 0.3]), {}, "one column of scores"),
        ("top_k_accuracy_score", ([0, 1, 7], THIRDS), {"labels": [0, 1, 2]}, "7, which labels"),
        ("accuracy_score", (TRUTH, PRED), {"sample_weight": list("abcdef")}, "one number for"),
        ("accuracy_score", (TRUTH, PRED), {"normalize": "no"}, "True or False"),
        ("accuracy_score", (np.array([[1], [0, 1]], object), [0, 1]), {}, "a 0/1 matrix"),
        ("accuracy_score", (ROWS, ROWS[:, :2]), {}, "the same columns"),
        ("accuracy_score", (ROWS.astype(str), ROWS), {}, "this one has strings"),
        ("accuracy_score", (np.uint64([0, 2**63]), [0, 1]), {}, r"y_true\[1\].*fits int64"),
        ("matthews_corrcoef", (ROWS, ROWS), {}, "matthews_corrcoef takes one label"),
        ("fbeta_score", (TRUTH, PRED), {"beta": -1}, "beta is -1"),
        ("f1_score", ([0, 1, 2], [0, 1, 2]), {}, "has 3 classes. Use 'macro'"),
        ("f1_score", (TRUTH, PRED), {"pos_label": [1]}, "one number or string"),
        ("f1_score", (TRUTH, PRED), {"labels": [], "average": "macro"}, "at least one class"),
        ("f1_score", (ROWS, ROWS), {"labels": [3], "average": None}, "column numbers, 0 to 2"),
        ("hamming_loss", (SPARSE, ROWS), {"sample_weight": [1, -1, 1]}, r"weight\[1\] is -1"),
        ("hamming_loss", (SPARSE, ROWS), {"sample_weight": [0, 0, 0]}, "0 in every row"),
        ("roc_curve", (ROWS, THIRDS), {}, "one column at a time"),
        ("roc_curve", ([0, 1], ["a", "b"]), {}, "y_score has strings"),
        ("roc_auc_score", (TRUTH, SCORE), {"max_fpr": 0}, "leaves no area"),
        ("roc_auc_score", ([0, 1, 2], THIRDS), {}, "Pass multi_class"),
        ("roc_auc_score", ([0, 1, 2], THIRDS), {"multi_class": "ovr", "max_fpr": 0.5}, "partial"),
        ("average_precision_score", (ROWS, THIRDS), {"pos_label": 0}, "not binary"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, args, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(*args, **options)


def test_arrays_that_would_have_to_be_gathered_or_filled_are_refused():
    with pytest.raises(TypeError, match=r"y_score is sparse.*toarray"):
        metrics.roc_auc_score(ROWS, SPARSE)
    with pytest.raises(TypeError, match="y_true is a Dask array"):
        metrics.f1_score(pytest.importorskip("dask.array").from_array(TRUTH), PRED)


@pytest.mark.parametrize("labels", [range(2), iter([0, 1]), {0: "no", 1: "yes"}.keys()])
def test_labels_may_be_any_ordered_iterable(labels):
    expected = sklearn.metrics.classification_report(TRUTH, PRED)
    assert metrics.classification_report(TRUTH, PRED, labels=labels) == expected


@pytest.mark.parametrize(
    ("name", "args", "options"),
    [
        ("f1_score", (TRUTH.astype(np.uint64), PRED), {}),
        ("f1_score", (TRUTH, PRED), {"pos_label": 0, "average": "macro"}),
        ("average_precision_score", (0 * ROWS, THIRDS), {"average": "weighted"}),
        ("roc_auc_score", (ROWS, ROWS[::-1]), {"average": "micro", "max_fpr": 0.5}),
        (
            "roc_auc_score",
            (ROWS, ROWS[::-1]),
            {"average": "micro", "max_fpr": 0.5, "sample_weight": [1, 0.5, 3]},
        ),
        ("confusion_matrix", (WORDS, WORDS[::-1]), {"labels": ["7", "none", "1992", "1"]}),
    ],
)
def test_rare_combinations_of_options(name, args, options):
    assert_like_scikit_learn(name, *args, **options)


def test_one_class_has_no_pair_to_rank():
    with pytest.warns(metrics.UndefinedMetricWarning, match="no pair of classes"):
        area = metrics.roc_auc_score([1, 1, 1], THIRDS, multi_class="ovo", labels=[0, 1, 2])
    assert np.isnan(area)
