"""`confusion` against brute force, however the problem is written."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests import reference
from tests.reference import assert_close, assert_counts, cells_of, numbers
from tests.strategies import ANY_DTYPE, cases, thresholds

THRESHOLDED = ["binary", "multilabel"]


def matrix_of(case, predicted):
    size = max(2, case.classes)

    def matrix(model):
        counts = np.zeros((size, size), object)
        rows = zip(case.truth[model], predicted[model], case.row_weights(model), strict=True)
        for true, guess, weight in rows:
            counts[true, guess] += weight * int(true >= 0)
        return counts

    return case.each_model(matrix)


@given(cases(THRESHOLDED, ANY_DTYPE), thresholds)
def test_positive_means_above_the_threshold(case, threshold):
    result, expected = case.confusion(threshold=threshold), case.cells(threshold)
    assert_counts(cells_of(result), expected)
    assert_counts(result.matrix, expected[..., [[3, 1], [2, 0]]])
    assert_counts(result.support, expected[..., 0] + expected[..., 2])


@given(cases(THRESHOLDED, kinds=["probabilities", "ties"]))
def test_the_default_threshold_is_a_half(case):
    assert_counts(cells_of(case.confusion()), case.cells(0.5))


@given(cases(THRESHOLDED), st.integers(0, 99))
def test_each_model_and_label_may_have_its_own_threshold(case, seed):
    shape = case.model_shape + (case.classes,) * (case.task == "multilabel")
    chosen = np.random.default_rng(seed).integers(0, 2, shape)
    expected = np.where(chosen[..., None], case.cells(0.3), case.cells(0.5))
    assert_counts(cells_of(case.confusion(threshold=np.where(chosen, 0.3, 0.5))), expected)


@given(cases(["multiclass"]))
def test_the_lowest_class_wins_a_tied_argmax(case):
    predicted = [[reference.ranking(row)[0] for row in model] for model in numbers(case.scores)]
    expected = matrix_of(case, predicted)
    assert_counts(case.confusion().matrix, expected)
    tp = np.diagonal(expected, axis1=-2, axis2=-1)
    fn, fp = expected.sum(-1) - tp, expected.sum(-2) - tp
    tn = expected.sum(-1).sum(-1, keepdims=True) - tp - fn - fp
    assert_counts(cells_of(case.confusion(matrix=False)), np.stack([tp, fp, fn, tn], axis=-1))


@given(cases(["binary", "multiclass"]).filter(lambda case: case.truth_dtype.kind in "iub"))
def test_predicted_labels_are_counted_as_they_are(case):
    size = max(2, case.classes)
    predicted = np.random.default_rng(0).integers(0, size, case.truth.shape)
    result = case.confusion(hard=predicted, num_classes=size)
    assert_counts(result.matrix, matrix_of(case, predicted))
    assert result.labels.tolist() == list(case.labels or range(size))


@given(cases(["multilabel"]))
def test_multilabel_accuracy_is_the_share_of_wholly_right_rows(case):
    def accuracy(model):
        truth, said = case.truth[model], case.scores[model].astype(np.float64) > 0.5
        right = ((truth == said) | (truth < 0)).all(axis=1).tolist()
        seen = (truth >= 0).any(axis=1).tolist()
        weights = [w * s for w, s in zip(case.row_weights(model), seen, strict=True)]
        return reference.mean_of_defined(right, weights)

    assert_close(case.confusion(threshold=0.5).accuracy(), case.each_model(accuracy))


@given(cases().filter(lambda case: case.model_shape != (1,)), st.integers(0, 36))
def test_counts_of_two_parts_add_up_to_those_of_the_whole(case, cut):
    options = {} if case.task == "multiclass" else {"threshold": 0.5}
    first, rest = (case.rows(part).confusion(**options) for part in (slice(cut), slice(cut, None)))
    assert_counts((first + rest).matrix, case.confusion(**options).matrix)
