"""DeLong's standard errors, against pROC and against their definition."""

import numpy as np
import pytest
from scipy import stats

import gpueval as ge
from tests.resampling.problems import PROBLEMS, make

DELONG = {"task": "binary", "metric": "roc_auc", "test": "delong"}


def covariance(y, scores):
    """From every pair of a positive and a negative."""
    positives, negatives = scores[:, y == 1, None], scores[:, None, y == 0]
    won = (positives > negatives) + (positives == negatives) / 2
    sides = [won.mean(axis=2), won.mean(axis=1)]
    return sum(np.atleast_2d(np.cov(side)) / side.shape[1] for side in sides)


def test_procs_variances_are_reproduced(dataset, backend):
    data = dataset("asah")
    interval = ge.delong(data["y"], data["scores"])
    areas = [0.823678861788618, 0.731368563685637, 0.611957994579946]
    variances = [0.00146991470882363, 0.00266868245717244, 0.0031908105493913]
    assert interval.estimate == pytest.approx(areas, abs=1e-12)
    assert interval.std_error**2 == pytest.approx(variances, abs=1e-12)


@pytest.mark.parametrize("test", ["delong", "auto"])
def test_procs_paired_test_is_reproduced(test, dataset, backend):
    data = dataset("asah")
    result = ge.compare(data["y"], data["scores"], **DELONG | {"test": test})
    found = [x[0, 1] for x in (result.statistic, result.p_value, result.low, result.high)]
    published = [2.20898359144091, 0.0271757822291882, 0.0104061769564846, 0.174214419249478]
    assert found == pytest.approx(published, abs=1e-12)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64"])
def test_variances_match_the_pairwise_definition_under_ties(dtype, backend):
    problem = make("binary", (150,), models=3, ignore=-1)
    y, scores = problem.y_true, (16 * problem.y_pred).astype(dtype)
    expected = covariance(y, scores.astype(float))
    interval = ge.delong(y, scores, ignore_index=-1, confidence=0.9, method="normal")
    np.testing.assert_allclose(interval.std_error**2, np.diag(expected), rtol=1e-12)
    reach = stats.norm.ppf(0.95) * interval.std_error
    np.testing.assert_allclose(interval.high, interval.estimate + reach, rtol=1e-12)
    np.testing.assert_allclose(interval.low, interval.estimate - reach, rtol=1e-12)
    result = ge.compare(y, scores, ignore_index=-1, **DELONG)
    variance = expected[0, 0] + expected[2, 2] - 2 * expected[0, 2]
    assert result.statistic[0, 2] == pytest.approx(result.difference[0, 2] / variance**0.5, 1e-12)


@pytest.mark.parametrize(("rows", "decimals"), [(150_000, 3), (600_000, 0), (600_000, 6)])
def test_long_rankings_stay_exact(rows, decimals):
    rng = np.random.default_rng(0)
    y = rng.random(rows) < 0.5
    scores = np.round(y + rng.normal(size=(2, len(y))), decimals)
    ranks, expected = stats.rankdata(scores, axis=1), 0
    for side in (y, ~y):
        placements = (ranks[:, side] - stats.rankdata(scores[:, side], axis=1)) / (~side).sum()
        expected = expected + np.cov(placements) / side.sum()
    result = ge.compare(y, scores, **DELONG)
    np.testing.assert_allclose(result.interval.std_error**2, np.diag(expected), rtol=1e-12)
    assert ge.delong(y, scores).std_error.tolist() == result.interval.std_error.tolist()
    z = result.difference[0, 1] / np.sqrt(np.trace(expected) - 2 * expected[0, 1])
    assert result.statistic[0, 1] == pytest.approx(z, 1e-12)


@pytest.mark.parametrize(
    "name", ["binary-mixed-dtypes", "two-model-axes", "binary-folds", "logits", "positive-string"]
)
def test_a_model_has_the_same_bits_alone_and_in_a_batch(name):
    problem = PROBLEMS[name]
    shared = ("ignore_index", "pos_label", "batch_dims")
    options = {key: problem.options[key] for key in shared if key in problem.options}
    batch = ge.delong(problem.y_true, problem.y_pred, **options)
    np.testing.assert_array_equal(batch.estimate, problem.evaluate()["roc_auc"], strict=True)
    folds = options.pop("batch_dims", 0)
    models = list(problem.y_pred.values()) if batch.models else problem.y_pred
    for index in np.ndindex(batch.estimate.shape):
        y = problem.y_true[index[1]] if folds else problem.y_true
        alone = ge.delong(y, models[index[0]][index[1:]], **options)
        assert (alone.estimate, alone.std_error) == (batch.estimate[index], batch.std_error[index])


@pytest.mark.parametrize("y", [[], [1, 1, 1], [0, 0, 0], [0, 0, 1]])
def test_fewer_than_two_of_a_class_have_no_standard_error(y, backend):
    scores = np.arange(len(y), dtype=float)
    assert np.isnan(ge.delong(np.array(y, int), scores).std_error)
    assert np.isnan(ge.compare(np.array(y, int), [scores, -scores], **DELONG).p_value[0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": np.arange(4)}, "groups cannot be honoured"),
        ({"sample_weight": np.ones(4)}, "sample_weight cannot be honoured"),
        ({"method": "bca"}, "method is 'bca'"),
        ({"confidence": 1}, "confidence is 1"),
        ({"y_true": np.eye(3), "y_score": np.eye(3)}, "sample axes"),
        ({"y_score": [0.1, np.nan, 0.3, 0.4]}, r"y_score\[1\]"),
        ({"y_true": [0, 1, 2, 1]}, r"y_true\[2\]"),
    ],
)
def test_what_delong_cannot_honour_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ge.delong(**{"y_true": [0, 1, 0, 1], "y_score": [0.1, 0.9, 0.6, 0.4]} | options)
