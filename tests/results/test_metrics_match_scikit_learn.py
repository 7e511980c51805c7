"""Every metric and average, within 1e-12 of scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

import gpueval as ge
from tests.reference import assert_close, assert_same_bits
from tests.strategies import TASKS, random_weights

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PER_CLASS = ["precision", "recall", "specificity", "fpr", "fnr", "npv", "f1", "jaccard", "youden"]


@pytest.fixture(params=[None, "small", "wide"])
def weights(request):
    return random_weights(np.random.default_rng(1), 200, request.param)


def problem(task):
    """Truth, tied scores and their decisions. The last class is never predicted."""
    rng = np.random.default_rng(0)
    scores = rng.integers(1, 9, (200, 4)) / [9, 9, 9, 100]
    if task == "multiclass":
        scores /= scores.sum(axis=1, keepdims=True)
        return rng.integers(0, 4, 200), scores, scores.argmax(axis=1)
    y = rng.random(scores.shape) < scores + 0.1
    return (
        (y, scores, scores > 0.5)
        if task == "multilabel"
        else (y[:, 0], scores[:, 0], scores[:, 0] > 0.5)
    )


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("average", [None, "macro", "micro", "weighted"])
def test_per_class_metrics(task, average, weights):
    y, scores, pred = problem(task)
    result = ge.confusion(y, scores, task=task, sample_weight=weights)
    options = {"average": average or ("binary" if task == "binary" else None)}
    options["sample_weight"] = weights
    assert_close(result.jaccard(average), metrics.jaccard_score(y, pred, **options))
    assert_close(result.f1(average), metrics.f1_score(y, pred, **options))
    for undefined in (0.0, 1.0, np.nan):
        *expected, _ = metrics.precision_recall_fscore_support(
            y, pred, beta=2.5, zero_division=undefined, **options
        )
        ours = average, undefined
        found = [result.precision(*ours), result.recall(*ours), result.fbeta(2.5, *ours)]
        assert_close(found, expected)


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_rates_of_the_negative_side(task, weights):
    y, scores, pred = problem(task)
    result = ge.confusion(y, scores, task=task, sample_weight=weights)
    matrices = metrics.multilabel_confusion_matrix(y, pred, sample_weight=weights)
    tn, fp, fn, tp = matrices.reshape(-1, 4).T
    assert_close(result.specificity(), tn / (tn + fp))
    assert_close(result.fpr(), fp / (tn + fp))
    assert_close(result.fnr(), fn / (tp + fn))
    assert_close(result.npv(), tn / (tn + fn))
    assert_close(result.youden(), tp / (tp + fn) - fp / (tn + fp))


@pytest.mark.parametrize("task", TASKS)
def test_per_model_metrics(task, weights):
    y, scores, pred = problem(task)
    result = ge.confusion(y, scores, task=task, sample_weight=weights)

    def each(metric, **options):
        if task != "multilabel":
            return metric(y, pred, sample_weight=weights, **options)
        return [metric(y[:, i], pred[:, i], sample_weight=weights, **options) for i in range(4)]

    assert_close(result.accuracy(), metrics.accuracy_score(y, pred, sample_weight=weights))
    assert_close(result.error(), metrics.zero_one_loss(y, pred, sample_weight=weights))
    assert_close(result.hamming_loss(), metrics.hamming_loss(y, pred, sample_weight=weights))
    assert_close(result.balanced_accuracy(), each(metrics.balanced_accuracy_score))
    assert_close(result.mcc(), each(metrics.matthews_corrcoef))
    for cost in (None, "linear", "quadratic"):
        assert_close(result.kappa(cost), each(metrics.cohen_kappa_score, weights=cost))


@pytest.mark.parametrize("task", ["binary", "multilabel"])
@pytest.mark.parametrize("average", [None, "macro", "micro", "weighted"])
def test_partial_areas(task, average, weights):
    y, scores, _ = problem(task)
    sweep = ge.sweep(y, scores, task=task, sample_weight=weights)
    for max_fpr in (0.01, 0.3, 1):
        expected = metrics.roc_auc_score(
            y, scores, average=average, max_fpr=max_fpr, sample_weight=weights
        )
        assert_close(sweep.roc_auc(average, max_fpr), expected)


def test_the_one_vs_one_area_weighs_rows_as_repeats():
    y, scores, _ = problem("multiclass")
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    expected = metrics.roc_auc_score(
        y.repeat(repeats), scores.repeat(repeats, 0), multi_class="ovo"
    )
    for weights in (repeats, repeats / 7):
        options = {"task": "multiclass", "metrics": "roc_auc_ovo", "sample_weight": weights}
        assert_close(ge.evaluate(y, scores, **options)["roc_auc_ovo"], expected)


def test_the_roc_curve(weights):
    y, scores, _ = problem("binary")
    fpr, tpr, _ = ge.sweep(y, scores, task="binary", sample_weight=weights).roc_curve()
    expected = metrics.roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    assert_close([fpr, tpr], expected[:2])


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_a_sweep_has_the_metrics_of_a_confusion(task, weights):
    y, scores, _ = problem(task)
    sweep = ge.sweep(y, scores, task=task, thresholds=3, sample_weight=weights)
    single = ge.confusion(y, scores, task=task, sample_weight=weights)
    for name in PER_CLASS:
        for average in (None, "macro", "micro", "weighted"):
            assert_same_bits(getattr(sweep, name)(average)[..., 1], getattr(single, name)(average))
    for name in ("balanced_accuracy", "mcc", "kappa"):
        assert_same_bits(getattr(sweep, name)()[..., 1], getattr(single, name)())


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**-500, 2.0**950, 2**52])
def test_the_scale_of_the_weights_does_not_matter(task, scale):
    y, scores, _ = problem(task)
    scaled = ge.evaluate(y, scores, task=task, sample_weight=np.full(len(y), scale))
    assert_close(list(scaled.values()), list(ge.evaluate(y, scores, task=task).values()))
