"""With the caller's own resamples, a bootstrap is a plain loop over those rows."""

import numpy as np
import pytest
from sklearn import metrics as sk

import gpueval as ge
from gpueval.backends.cpu import resampled_areas
from tests.resampling.problems import PROBLEMS, Problem, make


def assert_equals_a_loop(problem, count=6):
    resamples = np.random.default_rng(1).integers(0, problem.rows, (count, problem.rows))
    resamples[0] = 1  # one row, drawn every time
    report = problem.call(ge.bootstrap, resamples=resamples, zero_division=0)
    loop = [problem.take(rows).evaluate() for rows in resamples]
    for name, estimate in problem.evaluate().items():
        expected = np.stack([own[name] for own in loop], axis=-1).astype(np.float64)
        np.testing.assert_array_equal(report[name].samples, expected, name, strict=True)
        np.testing.assert_array_equal(report[name].estimate, estimate, name)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_metric_equals_a_loop_over_the_resamples(name, backend):
    assert_equals_a_loop(PROBLEMS[name])


@pytest.mark.parametrize("metrics", [["roc_auc"], ["average_precision", "f1"]])
def test_long_rankings_of_two_models_equal_a_loop(metrics):
    rng = np.random.default_rng(0)
    y = rng.random(70_000) < 0.4
    scores = np.stack([y + rng.normal(size=len(y)), np.round(y + rng.normal(size=len(y)), 1)])
    options = {"task": "binary", "metrics": metrics, "threshold": 0.5}
    assert_equals_a_loop(Problem(y, scores, options=options), count=3)


def test_weighted_resamples_agree_with_scikit_learn(backend):
    problem = make("binary", (80,), models=1, weights="float")
    y, scores, weights = problem.y_true, problem.y_pred[0], problem.weights
    resamples = np.random.default_rng(2).integers(0, 80, (5, 80))
    report = problem.call(ge.bootstrap, resamples=resamples)
    for name, function, pred in [
        ("roc_auc", sk.roc_auc_score, scores),
        ("average_precision", sk.average_precision_score, scores),
        ("f1", sk.f1_score, scores > 0.5),
        ("mcc", sk.matthews_corrcoef, scores > 0.5),
    ]:
        expected = [function(y[r], pred[r], sample_weight=weights[r]) for r in resamples]
        np.testing.assert_allclose(report[name].samples[0], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.uint8, np.uint64, np.asfortranarray])
def test_resamples_may_be_integers_of_any_kind(convert):
    resamples = convert(np.array([[0, 0, 0], [2, 1, 0], [1, 1, 2]]))
    report = ge.bootstrap([0, 1, 1], [0, 0, 1], task="binary", resamples=resamples)
    assert report["accuracy"].samples.tolist() == [1, 2 / 3, 1 / 3]


def test_a_function_sees_one_resample_with_the_models_names():
    def lead(c):
        return c.tp - c["old"].tp

    y, models = [1, 1, 0], {"old": [1, 0, 0], "new": [1, 1, 0]}
    report = ge.bootstrap(y, models, task="binary", metrics=lead, resamples=[[1, 1, 1], [0, 1, 2]])
    assert report["lead"].samples.tolist() == [[0, 0], [3, 1]]


@pytest.mark.parametrize("metrics", [["roc_auc"], ["roc_auc", "average_precision"]])
@pytest.mark.parametrize("weights", [None, "small", "large", "float"])
@pytest.mark.parametrize("scores", ["spread", "tied", "separated"])
def test_long_rankings_equal_a_loop(scores, weights, metrics):
    """Several slabs of steps, and cells too full for narrow lanes."""
    rng, size = np.random.default_rng(0), 70_000
    y = rng.random(size) < 0.4
    values = rng.normal(size=size) + y * (6 if scores == "separated" else 1)
    values = np.where(values > 0, values, values.round()) if scores == "tied" else values
    top = {"small": 5, "large": 1 << 40}.get(weights)
    w = None if weights is None else rng.integers(top, size=size) if top else rng.random(size)
    rows = rng.integers(size, size=(3, size))
    rows[2, :40_000] = rows[2, 0]
    call = {"task": "binary", "metrics": metrics}
    for picked in (rows[:2], rows[2:]):
        report = ge.bootstrap(y, values, resamples=picked, sample_weight=w, **call)
        for number, i in enumerate(picked):
            expected = ge.evaluate(y[i], values[i], sample_weight=w if w is None else w[i], **call)
            assert [report[m].samples[number] for m in metrics] == list(expected.values())


def test_a_resample_too_large_for_whole_numbers_of_pairs(monkeypatch):
    monkeypatch.setattr(resampled_areas, "whole_pairs_fit", lambda total: total < 0)
    with ge.use_backend("numpy"):
        assert_equals_a_loop(PROBLEMS["roc-alone"])
