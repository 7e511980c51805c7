"""Every argument of the functions of labels, against scikit-learn."""

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

from gpueval import metrics
from tests.metrics.support import (
    alphabets,
    assert_like_scikit_learn,
    indicators,
    quietly,
    seeds,
    sizes,
    weight_kinds,
    weights,
)

zero_divisions = st.sampled_from(["warn", 0, 1.0, np.nan])
PER_CLASS = [
    "precision_score",
    "recall_score",
    "f1_score",
    "fbeta_score",
    "jaccard_score",
    "precision_recall_fscore_support",
]


@st.composite
def problems(draw, multilabel=None, classes=None):
    """Truth, predictions, weights and a `labels` argument, which may hold absent classes."""
    rng, rows = draw(seeds), draw(sizes)
    if draw(st.booleans()) if multilabel is None else multilabel:
        forms = st.sampled_from([np.asarray, np.asarray, sparse.csr_array, sparse.coo_matrix])
        truth, pred = (draw(forms)(indicators(rng, rows).astype(np.int8)) for _ in range(2))
        alphabet = np.arange(4)
    else:
        alphabet = draw(alphabets)
        used = rng.permutation(alphabet)[: classes or draw(st.integers(1, 5))]
        truth, pred = rng.choice(used, (2, rows))
    labels = rng.permutation(alphabet)[: rng.integers(1, 6)] if draw(st.booleans()) else None
    return truth, pred, weights(rng, rows, draw(weight_kinds)), labels


def own_options(name, data):
    options = {"zero_division": data.draw(zero_divisions)}
    if name == "jaccard_score" and options["zero_division"] is np.nan:
        options = {}
    if name in ("fbeta_score", "precision_recall_fscore_support"):
        options["beta"] = data.draw(st.sampled_from([0, 0.3, 1, 2, np.inf]))
    return options


@pytest.mark.parametrize("name", PER_CLASS)
@given(problems(), st.sampled_from([None, "micro", "macro", "weighted", "samples"]), st.data())
def test_per_class_scores(name, problem, average, data):
    truth, pred, weight, labels = problem
    options = own_options(name, data)
    assert_like_scikit_learn(
        name, truth, pred, sample_weight=weight, labels=labels, average=average, **options
    )


@pytest.mark.parametrize("name", PER_CLASS)
@given(problems(multilabel=False, classes=2), st.data())
def test_the_binary_average_scores_pos_label(name, problem, data):
    truth, pred, weight, labels = problem
    positive = data.draw(st.sampled_from([*truth, *pred, *([] if labels is None else labels)]))
    positive = positive.item() if isinstance(positive, np.generic) else positive
    options = own_options(name, data)
    assert_like_scikit_learn(
        name, truth, pred, sample_weight=weight, pos_label=positive, average="binary", **options
    )


@given(problems(), st.booleans())
def test_overall_scores(problem, option):
    truth, pred, weight, _ = problem
    for name in ("accuracy_score", "zero_one_loss"):
        assert_like_scikit_learn(name, truth, pred, sample_weight=weight, normalize=option)
    assert_like_scikit_learn("hamming_loss", truth, pred, sample_weight=weight)


@given(problems(multilabel=False), st.booleans())
def test_balanced_accuracy_and_mcc(problem, adjusted):
    truth, pred, weight, _ = problem
    options = {"sample_weight": weight}
    assert_like_scikit_learn("balanced_accuracy_score", truth, pred, adjusted=adjusted, **options)
    # scikit-learn's MCC subtracts rounded sums, so it is exact only for weights that add exactly.
    options = {"sample_weight": None if weight is None else np.ceil(weight * 8) / 8}
    assert_like_scikit_learn("matthews_corrcoef", truth, pred, **options)


@given(
    problems(multilabel=False),
    st.sampled_from([None, "linear", "quadratic"]),
    st.sampled_from([np.nan, -1.0, 0.5]),
)
def test_kappa(problem, cost, stand_in):
    truth, pred, weight, labels = problem
    options = {"labels": labels, "weights": cost, "replace_undefined_by": stand_in}
    assert_like_scikit_learn("cohen_kappa_score", truth, pred, sample_weight=weight, **options)


@given(problems(multilabel=False), st.sampled_from([None, "true", "pred", "all"]))
def test_confusion_matrix(problem, normalize):
    truth, pred, weight, labels = problem
    options = {"labels": labels, "normalize": normalize, "sample_weight": weight}
    assert_like_scikit_learn("confusion_matrix", truth, pred, **options)


@given(problems(), st.booleans())
def test_multilabel_confusion_matrix(problem, samplewise):
    truth, pred, weight, labels = problem
    options = {"labels": labels, "samplewise": samplewise, "sample_weight": weight}
    assert_like_scikit_learn("multilabel_confusion_matrix", truth, pred, **options)


@given(problems(), zero_divisions, st.booleans())
def test_report_as_a_dictionary(problem, zero_division, named):
    truth, pred, weight, labels = problem
    options = {"labels": labels, "zero_division": zero_division, "sample_weight": weight}
    options["target_names"] = ["one", "a rather long name", "three"] if named else None
    assert_like_scikit_learn("classification_report", truth, pred, output_dict=True, **options)


@given(problems(), st.integers(0, 13))
def test_report_as_text(problem, digits):
    truth, pred, weight, labels = problem
    assume(truth.ndim == 2 or (truth == pred).any())  # or scikit-learn prints supports as floats
    weight = None if weight is None else np.ceil(weight * 8) / 8
    options = {"labels": labels, "digits": digits, "sample_weight": weight}
    found, expected = (
        quietly(module.classification_report, truth, pred, **options)
        for module in (metrics, sklearn.metrics)
    )
    assert found == expected


@given(seeds, sizes, weight_kinds, st.sampled_from([None, "macro", "samples"]))
def test_sparse_and_dense_matrices_give_the_same_bits(rng, rows, kind, average):
    truth, pred = indicators(rng, rows), indicators(rng, rows)
    options = {"average": average, "sample_weight": weights(rng, rows, kind), "zero_division": 0}
    expected = metrics.f1_score(truth, pred, **options)
    for form in (sparse.csr_array, sparse.csc_matrix, sparse.lil_array):
        np.testing.assert_array_equal(metrics.f1_score(form(truth), pred, **options), expected)
