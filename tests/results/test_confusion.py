"""Picking models from a confusion, merging confusions, and starting from a matrix."""

import pickle

import numpy as np
import pytest
from sklearn import metrics

import gpueval as ge
from tests.reference import assert_close, assert_same_bits
from tests.resampling.problems import PROBLEMS, make
from tests.strategies import TASKS

TRUTH = [0, 1, 1, 1]
MODELS = {"a": [0, 0, 0, 0], "b": [0, 1, 0, 0], "c": [0, 1, 1, 0]}  # tp is 0, 1 and 2


def counted(problem, **options):
    given = {name: own for name, own in problem.options.items() if name != "metrics"} | options
    return ge.confusion(problem.y_true, problem.y_pred, sample_weight=problem.weights, **given)


@pytest.mark.parametrize(
    ("key", "tp", "models"),
    [
        ("b", 1, None),
        (-1, 2, None),
        (np.int64(0), 0, None),
        (slice(1, None), [1, 2], ["b", "c"]),
        (["c", 0], [2, 0], ["c", "a"]),
        (np.array([True, False, True]), [0, 2], ["a", "c"]),
    ],
)
def test_models_are_picked_by_name_place_slice_list_or_mask(backend, key, tp, models):
    picked = ge.confusion(TRUTH, MODELS, task="binary")[key]
    assert (picked.tp.tolist(), picked.models) == (tp, models)
    swept = ge.sweep(TRUTH, MODELS, task="binary", thresholds=[0.5])[key]
    assert (swept.tp[..., 0].tolist(), swept.models) == (tp, models)


@pytest.mark.parametrize("verb", [ge.confusion, ge.sweep])
def test_a_pick_of_nothing_says_what_there_is(verb):
    result = verb(TRUTH, MODELS, task="binary")
    with pytest.raises(KeyError, match=r"no model 'd'.*\['a', 'b', 'c'\]"):
        result["d"]
    with pytest.raises(IndexError, match="no model 3: there are 3"):
        result[3]
    with pytest.raises(TypeError, match="one model here"):
        result["a"][0]
    with pytest.raises(TypeError, match="one model here"):
        list(result["a"])


@pytest.mark.parametrize("name", ["two-model-axes", "folds-float-weights", "many-classes"])
def test_iterating_goes_along_the_first_model_axis(backend, name):
    result = counted(PROBLEMS[name])
    assert_same_bits(np.array([own.matrix for own in result]), result.matrix)
    assert_same_bits(np.array([own.mcc() for own in result]), result.mcc())


def test_sum_merges_weighted_and_unweighted_counts_and_changes_neither():
    parts = [
        ge.confusion([1, 0], [1, 1], task="binary", sample_weight=weights)
        for weights in (None, [2**40, 1], [0.5, 0.25])
    ]
    assert_same_bits(sum(parts[:2]).matrix, np.array([[0, 2], [0, 2**40 + 1]]))
    assert_same_bits(sum(parts).matrix, np.array([[0, 2.25], [0, 2**40 + 1.5]]))
    assert parts[0].matrix.tolist() == [[0, 1], [0, 1]]


def test_counts_with_and_without_a_matrix_merge_into_counts_without():
    problem = make("multiclass")
    whole, margins = counted(problem), counted(problem, matrix=False)
    for total in (whole + margins, margins + whole):
        assert_same_bits(total.fp, 2 * whole.fp)
        with pytest.raises(ValueError, match=r"3 x 3 matrix was not built.*matrix=True"):
            _ = total.matrix


def test_a_part_that_saw_only_positives_learns_the_negative_label_from_the_other():
    first, second = (ge.confusion(y, y, task="binary", pos_label="ill") for y in (["ill"], ["ok"]))
    for total in (first + second, second + first):
        assert (total.labels.tolist(), total.tp, total.tn) == (["ok", "ill"], 1, 1)


@pytest.mark.parametrize(
    ("pred", "options", "message"),
    [
        ([0, 1], {"num_classes": 3}, "different classes"),
        ([0, 1], {"labels": [1, 0]}, "different classes"),
        ([0, 1], {"ignore_index": 0}, "different classes"),
        ([0, 1], {"task": "binary"}, "different classes"),
        ([[0, 1]], {}, "different models"),
        ({"a": [0, 1]}, {}, "different models"),
    ],
)
def test_counts_of_other_classes_or_models_are_not_merged(pred, options, message):
    ours = ge.confusion([0, 1], [0, 1], task="multiclass")
    with pytest.raises(ValueError, match=message):
        ours + ge.confusion([0, 1], pred, **{"task": "multiclass"} | options)


def test_a_number_is_not_added_to_counts():
    result = ge.confusion(TRUTH, TRUTH, task="binary")
    for pair in ((result, 1), (1, result)):
        with pytest.raises(TypeError, match="unsupported operand"):
            pair[0] + pair[1]


@pytest.mark.parametrize("weights", [None, "large", "float"])
@pytest.mark.parametrize("task", TASKS)
def test_a_matrix_gives_back_its_counts_and_metrics(task, weights):
    source = counted(make(task, weights=weights))
    result = ge.Confusion.from_matrix(source.matrix, task=task)
    assert_same_bits(result.matrix, source.matrix)
    assert_same_bits((result + source).matrix, 2 * source.matrix)
    for metric in ("precision", "npv", "mcc", "kappa", "hamming_loss"):
        assert_close(getattr(result, metric)(), getattr(source, metric)())


def test_a_matrix_has_true_classes_in_rows_and_is_copied():
    y, pred = list("aabbbcc"), list("abbbaca")
    matrix = metrics.confusion_matrix(y, pred)
    result = ge.Confusion.from_matrix(matrix, task="multiclass", labels=list("abc"))
    matrix[:] = 0
    assert result.labels.tolist() == list("abc")
    assert_close(result.recall(), metrics.recall_score(y, pred, average=None))
    assert_close(result.kappa("linear"), metrics.cohen_kappa_score(y, pred, weights="linear"))


def test_matrices_of_labels_cannot_tell_how_many_rows_were_wholly_right():
    result = ge.Confusion.from_matrix([[[1, 0], [2, 3]]] * 3, task="multilabel")
    assert "accuracy" not in str(result)
    with pytest.raises(ValueError, match="Use hamming_loss"):
        result.accuracy()


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.eye(3), {"task": "binary"}, r"shape \(3, 3\).*\(\.\.\., 2, 2\)"),
        (np.ones((2, 3)), {"task": "multiclass"}, "C, C"),
        (np.ones((0, 0)), {"task": "multiclass"}, "C, C"),
        (np.eye(2), {"task": "multilabel"}, "L, 2, 2"),
        ([[1, -1], [0, 1]], {"task": "binary"}, "negative"),
        ([[1, np.nan], [0, 1]], {"task": "binary"}, "missing"),
        ([[1, None], [0, 1]], {"task": "binary"}, "missing"),
        (np.eye(3), {"task": "multiclass", "labels": [1, 2]}, "labels has 2 classes"),
    ],
)
def test_what_is_no_matrix_of_counts_is_refused(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        ge.Confusion.from_matrix(matrix, **options)


def test_a_confusion_survives_pickle(backend):
    result = counted(PROBLEMS["mixed-dtypes-float-weights"])
    copy = pickle.loads(pickle.dumps(result))
    assert copy.models == result.models
    assert_same_bits(copy.matrix, result.matrix)
