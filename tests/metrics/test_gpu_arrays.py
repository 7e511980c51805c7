"""GPU arrays give the bits of host arrays, and are counted where they lie."""

import numpy as np
import pytest

import gpueval as ge
from gpueval import metrics
from tests.emulator import ledger
from tests.metrics.support import probabilities, quietly

rng = np.random.default_rng(0)
N = 40
TRUTH, PRED = rng.integers(0, 2, (2, N))
CLASS, GUESS = rng.integers(0, 4, (2, N))
FAR = np.array([-5, 2, 10**9, 10**12])
ROWS, GUESSED_ROWS = rng.integers(0, 2, (2, N, 4))
SCORE, SCORES, WEIGHT = rng.random(N).round(1), probabilities(rng, N, 4), rng.random(N)

CALLS = [
    ("accuracy_score", CLASS, GUESS, {}),
    ("accuracy_score", ROWS, GUESSED_ROWS, {}),
    ("f1_score", TRUTH, PRED, {}),
    ("f1_score", FAR[CLASS], FAR[GUESS], {"average": None, "labels": [10**9, 7, -5]}),
    ("f1_score", CLASS + 2**60, GUESS + 2**60, {"average": "macro"}),
    ("f1_score", ROWS, GUESSED_ROWS * 1.0, {"average": "samples", "labels": [3, 0, 1]}),
    ("confusion_matrix", CLASS * 2.0, GUESS * 2, {}),
    ("cohen_kappa_score", CLASS, GUESS, {"weights": "linear"}),
    ("multilabel_confusion_matrix", ROWS, GUESSED_ROWS, {"samplewise": True}),
    ("classification_report", CLASS, GUESS, {}),
    ("top_k_accuracy_score", FAR[CLASS], SCORES, {}),
    ("top_k_accuracy_score", TRUTH, SCORE - 0.5, {"k": 1}),
    ("log_loss", FAR[CLASS], SCORES, {}),
    ("log_loss", TRUTH, SCORE.astype(np.float32), {"normalize": False}),
    ("brier_score_loss", 2 * TRUTH - 1, SCORE, {}),
    ("brier_score_loss", ROWS, SCORES, {}),
    ("roc_curve", 2 * TRUTH - 1, SCORE, {}),
    ("precision_recall_curve", CLASS, SCORE, {"pos_label": 2}),
    ("average_precision_score", TRUTH, SCORE, {"pos_label": 0}),
    ("average_precision_score", CLASS, SCORES, {"average": "samples"}),
    ("roc_auc_score", TRUTH, SCORE, {}),
    ("roc_auc_score", CLASS, SCORES, {"multi_class": "ovr", "average": "micro"}),
    ("roc_auc_score", CLASS, SCORES, {"multi_class": "ovo", "sample_weight": None}),
    ("roc_auc_score", ROWS, SCORES, {"average": "micro", "max_fpr": 0.5}),
]


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(("name", "truth", "pred", "options"), CALLS, ids=[c[0] for c in CALLS])
def test_gpu_arrays_give_the_same_bits(gpu, name, truth, pred, options, weight):
    function = getattr(metrics, name)
    with ge.use_backend("numpy"):
        expected = quietly(function, truth, pred, **{"sample_weight": weight} | options)
    options = {"sample_weight": None if weight is None else gpu.asarray(weight)} | options
    found = quietly(function, gpu.asarray(truth), gpu.asarray(pred), **options)
    np.testing.assert_equal(found, expected)


def test_strings_on_the_host_go_with_scores_on_a_gpu(gpu):
    names = np.array(["no", "yes"])[TRUTH]
    assert metrics.roc_auc_score(names, gpu.asarray(SCORE)) == metrics.roc_auc_score(TRUTH, SCORE)


def test_bad_values_on_a_gpu_are_named(gpu):
    with pytest.raises(ValueError, match=r"y_pred\[1\] is 0.5"):
        metrics.f1_score(gpu.asarray([0, 1]), gpu.asarray([0, 0.5]))
    with pytest.raises(ValueError, match=r"y_score\[1\] is nan"):
        metrics.roc_auc_score(gpu.asarray([0, 1]), gpu.asarray([0, np.nan]))


@pytest.mark.parametrize("name", ["accuracy_score", "f1_score", "roc_auc_score"])
@pytest.mark.parametrize("gpu", ["emulated"], indirect=True)
@pytest.mark.parametrize("negative", [0, -1])
def test_gpu_arrays_are_not_copied_to_the_host(gpu, name, negative):
    truth = np.where(np.arange(2000) % 3, 1, negative)
    on_gpu = gpu.asarray(truth)
    ledger.reset()
    with ge.use_backend("auto"):
        assert getattr(metrics, name)(on_gpu, on_gpu) == 1
    assert ledger.bytes_to_host < len(truth)
