"""Every argument of the functions of scores, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpueval.metrics import precision_recall_curve
from tests.metrics.support import (
    alphabets,
    assert_like_scikit_learn,
    indicators,
    probabilities,
    scores,
    seeds,
    sizes,
    weight_kinds,
    weights,
)

averages = st.sampled_from([None, "micro", "macro", "weighted", "samples"])
max_fprs = st.sampled_from([None, 1, 0.01, 0.25, 0.7])


@pytest.mark.parametrize(
    "name", ["roc_curve", "precision_recall_curve", "det_curve", "confusion_matrix_at_thresholds"]
)
@given(seeds, sizes, alphabets, weight_kinds, st.sampled_from([2, 2, 3]), st.data())
def test_curves(name, rng, rows, alphabet, kind, classes, data):
    options = {"pos_label": data.draw(st.sampled_from([None, *alphabet[:3].tolist()]))}
    if name != "confusion_matrix_at_thresholds":
        options["drop_intermediate"] = data.draw(st.booleans())
    if name == "roc_curve" and options["drop_intermediate"] and kind == "float":
        kind = "dyadic"  # which points are exactly in line depends on how sums were rounded
    truth, weight = rng.choice(alphabet[:classes], rows), weights(rng, rows, kind)
    assert_like_scikit_learn(name, truth, scores(rng, rows), sample_weight=weight, **options)


@given(seeds, sizes, alphabets, weight_kinds, max_fprs, averages, st.integers(0, 2))
def test_binary_areas(rng, rows, alphabet, kind, max_fpr, average, positive):
    truth, score = rng.choice(alphabet[:2], rows), scores(rng, rows)
    options = {"sample_weight": weights(rng, rows, kind), "average": average}
    pos_label = alphabet.tolist()[positive]
    assert_like_scikit_learn(
        "average_precision_score", truth, score, pos_label=pos_label, **options
    )
    if max_fpr not in (None, 1) and kind is not None:
        options["sample_weight"] += 1  # scikit-learn's partial area crashes on a weightless class
    assert_like_scikit_learn("roc_auc_score", truth, score, max_fpr=max_fpr, **options)


@given(seeds, sizes, weight_kinds, max_fprs, averages)
def test_multilabel_areas(rng, rows, kind, max_fpr, average):
    truth, score = indicators(rng, rows).astype(int), scores(rng, (rows, 4))
    options = {"sample_weight": weights(rng, rows, kind), "average": average}
    assert_like_scikit_learn("average_precision_score", truth, score, **options)
    if max_fpr not in (None, 1) and kind is not None:
        options["sample_weight"] += 1
    assert_like_scikit_learn("roc_auc_score", truth, score, max_fpr=max_fpr, **options)


@pytest.mark.parametrize("multi_class", ["ovr", "ovo"])
@given(seeds, sizes, alphabets, weight_kinds, averages, st.booleans())
def test_multiclass_roc_auc(multi_class, rng, rows, alphabet, kind, average, named):
    truth = rng.choice(alphabet[:4], rows)
    assume(len(set(truth)) > 1)
    weight = weights(rng, rows, kind) if multi_class == "ovr" or kind == "float" else None
    options = {"labels": alphabet[:4] if named else None, "sample_weight": weight}
    score = probabilities(rng, rows, 4)
    assert_like_scikit_learn(
        "roc_auc_score", truth, score, multi_class=multi_class, average=average, **options
    )


@given(seeds, sizes, alphabets, weight_kinds, averages)
def test_multiclass_average_precision(rng, rows, alphabet, kind, average):
    truth, score = rng.choice(alphabet[:4], rows), scores(rng, (rows, 4))
    options = {"sample_weight": weights(rng, rows, kind), "average": average}
    assert_like_scikit_learn("average_precision_score", truth, score, **options)


@given(seeds, sizes, alphabets, weight_kinds, st.integers(2, 5), st.data())
def test_top_k(rng, rows, alphabet, kind, classes, data):
    truth = rng.choice(alphabet[:classes], rows)
    options = {
        "k": data.draw(st.sampled_from([1, 1, 2, 3, 6])),
        "normalize": data.draw(st.booleans()),
        "labels": alphabet[:classes] if data.draw(st.booleans()) else None,
        "sample_weight": weights(rng, rows, kind),
    }
    score = scores(rng, rows if classes == 2 else (rows, classes))
    assert_like_scikit_learn("top_k_accuracy_score", truth, score, **options)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_thresholds_of_huge_integers_are_exact(dtype):
    score = np.iinfo(dtype).max - np.array([3, 2, 1, 0], dtype)
    thresholds = precision_recall_curve([0, 1, 0, 1], score, sample_weight=[1, 0, 1, 1])[2]
    assert thresholds.tolist() == score[[0, 2, 3]].tolist()
