"""Which metrics `evaluate` picks, how it reads their names, and what it refuses."""

import numpy as np
import pytest
from sklearn import metrics as sk

import gpueval as ge
from gpueval.backends.cpu import CpuBackend
from tests.reference import assert_close

TRUTH, SCORES = np.array([0, 1, 1, 0]), np.array([0.25, 0.75, 0.5, 0.625])
AREAS, BINARY = ["roc_auc", "average_precision"], ["accuracy", "precision", "recall", "f1", "mcc"]
MACRO_AREAS = [f"{name}_macro" for name in AREAS]
MULTICLASS = ["accuracy", "balanced_accuracy", "f1_macro", "mcc"]


@pytest.mark.parametrize(
    ("task", "pred", "options", "expected"),
    [
        ("binary", SCORES, {}, AREAS + BINARY),
        ("binary", TRUTH, {}, BINARY),
        ("binary", SCORES - 1, {}, AREAS),
        ("binary", SCORES - 1, {"thresholds": [-0.5]}, AREAS),
        ("binary", SCORES - 1, {"threshold": 0}, AREAS + BINARY),
        ("multiclass", TRUTH, {}, MULTICLASS),
        ("multiclass", np.eye(4), {}, MULTICLASS + MACRO_AREAS),
        ("multiclass", 2 * np.eye(4), {}, MULTICLASS),
        ("multiclass", 2 * np.eye(4, 11), {}, ["accuracy", "top5_accuracy", *MULTICLASS[1:]]),
    ],
)
def test_the_default_metrics_are_all_that_the_input_allows(backend, task, pred, options, expected):
    assert list(ge.evaluate(TRUTH, pred, task=task, **options)) == expected


@pytest.mark.parametrize(("task", "pred"), [("binary", SCORES - 1), ("multiclass", 2 * np.eye(4))])
def test_a_grid_that_does_not_suit_logits_is_not_quietly_dropped(task, pred):
    with pytest.raises(ValueError, match=r"outside \[0, 1\]"):
        ge.evaluate(TRUTH, pred, task=task, thresholds=10)


def test_all_metrics_share_one_count_and_one_ranking_and_build_no_curve(monkeypatch):
    calls = []

    def record(name):
        primitive = getattr(CpuBackend(), name)

        def recorded(_, *arguments, **options):
            calls.append(name)
            return primitive(*arguments, **options)

        monkeypatch.setattr(CpuBackend, name, recorded)

    for name in ("count", "areas", "curves"):
        record(name)
    metrics = [*MULTICLASS, *MACRO_AREAS, "roc_auc", "top2_accuracy", {"misses": lambda c: c.fn}]
    ge.evaluate(TRUTH, np.eye(4), task="multiclass", metrics=metrics, backend="numpy")
    assert calls == ["count", "areas"]


def test_metrics_may_be_renamed_or_be_functions():
    def cost(c):
        return 5 * c.fn + c.fp

    report = ge.evaluate(TRUTH, SCORES, task="binary", metrics=[{"AUC": "roc_auc"}, "f0.5", cost])
    assert list(report) == ["AUC", "f0.5", "cost"]
    expected = [sk.roc_auc_score(TRUTH, SCORES), sk.fbeta_score(TRUTH, SCORES > 0.5, beta=0.5), 6]
    assert_close(list(report.values()), expected)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ("f1_marco", "no metric 'f1_marco'. Did you mean 'f1_macro'"),
        ([], "metrics is empty"),
        ([3], "A metric is 3"),
        (["f1", {"f1": "mcc"}], "two entries named 'f1'"),
        ("top2_accuracy", "Top-k accuracy needs task='multiclass'"),
        ("roc_auc_ovo", "one-vs-one AUC needs task='multiclass'"),
        ({"total": lambda c: c.tp.sum()}, r"'total' gave int64 of shape \(\).*axes \(2,\)"),
    ],
)
def test_bad_metrics_are_refused(metrics, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ge.evaluate(TRUTH, [SCORES, SCORES], task="binary", metrics=metrics)


def test_the_one_vs_one_area_needs_an_exact_ranking():
    with pytest.raises(ValueError, match="Leave out thresholds"):
        ge.evaluate(TRUTH, np.eye(4), task="multiclass", metrics="roc_auc_ovo", thresholds=5)


def test_a_bad_score_is_found_in_a_model_that_is_ranked_apart(backend):
    models = {"bad": np.float32([0, np.nan, 1, 1]), "good": SCORES}
    with pytest.raises(ValueError, match=r"y_pred\['bad'\]\[1\] is nan"):
        ge.evaluate(TRUTH, models, task="binary", metrics="roc_auc")
