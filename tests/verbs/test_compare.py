"""Pairwise tests, their correction and their verdicts."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import gpueval as ge
from tests.resampling.problems import PROBLEMS, make

TESTS = [("bootstrap", "roc_auc"), ("bootstrap", "f1"), ("delong", "roc_auc"), ("mcnemar", "error")]
PAIRWISE = ["difference", "low", "high", "statistic", "p_value", "p_adjusted"]


def graded(rows=300, strengths=(0.5, 1.6, 1.0, 1.55)):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, rows)
    logits = np.multiply.outer(strengths, y - 0.5) + rng.normal(size=(len(strengths), rows))
    return y, 1 / (1 + np.exp(-logits))


def compare(problem, **options):
    shared = {name: value for name, value in problem.options.items() if name != "metrics"}
    return ge.compare(
        problem.y_true, problem.y_pred, sample_weight=problem.weights, **shared | options
    )


def test_the_bootstrap_test_is_the_difference_over_its_standard_error(backend):
    y, scores = graded()
    options = {
        "task": "binary",
        "n_resamples": 60,
        "seed": 4,
        "confidence": 0.9,
        "method": "percentile",
    }
    result = ge.compare(y, scores, metric="roc_auc", **options)
    interval = ge.bootstrap(y, scores, metrics="roc_auc", **options)["roc_auc"]
    np.testing.assert_array_equal(result.interval.samples, interval.samples)
    for row, column in zip(*np.nonzero(~np.eye(4, dtype=bool)), strict=True):
        gaps = interval.samples[row] - interval.samples[column]
        difference = interval.estimate[row] - interval.estimate[column]
        z = difference / gaps.std(ddof=1)
        found = [getattr(result, name)[row, column] for name in PAIRWISE[:5]]
        expected = [difference, *np.quantile(gaps, [0.05, 0.95]), z, 2 * stats.norm.sf(abs(z))]
        assert found == pytest.approx(expected, rel=1e-10, abs=0)
    assert result.p_adjusted[0, 1] < 1e-6  # no floor at 1 / resamples


@pytest.mark.parametrize("method", ["basic", "bca"])
def test_the_interval_of_a_difference_is_scipys(method):
    y, scores = graded(256)
    result = ge.compare(y, scores, task="binary", metric="accuracy", method=method)
    right = (scores > 0.5) == y
    gaps = result.interval.samples[2] - result.interval.samples[0]
    expected = stats.bootstrap(
        (right[2].astype(float) - right[0],),
        np.mean,
        n_resamples=0,
        bootstrap_result=type("Known", (), {"bootstrap_distribution": gaps}),
        method=method,
    ).confidence_interval
    assert (result.low[2, 0], result.high[2, 0]) == pytest.approx(tuple(expected), abs=1e-12)


def right_rows(problem, metric):
    y, ignore = problem.y_true, problem.options.get("ignore_index", -999)
    pred = problem.y_pred
    pred = np.stack(list(pred.values())) if isinstance(pred, dict) else pred
    if problem.options["task"] == "multiclass":
        ranked = pred[..., None] if pred.ndim == 2 else np.argsort(-pred, kind="stable")
        return (ranked[..., : 1 + (metric == "top2_accuracy")] == y[:, None]).any(-1)[
            :, y != ignore
        ]
    right = ((pred > 0.5) == y) | (y == ignore)
    if problem.options["task"] == "binary":
        return right[:, y != ignore]
    return right.all(-1)[:, (y != ignore).any(-1)]


@pytest.mark.parametrize(
    ("name", "metric"),
    [
        ("binary", "accuracy"),
        ("binary-ignored", "error"),
        ("binary-mixed-dtypes", "accuracy"),
        ("multiclass-ignored", "accuracy"),
        ("multiclass-ignored", "top2_accuracy"),
        ("many-classes", "accuracy"),
        ("ignored-class", "error"),
        ("multilabel-ignored", "accuracy"),
        ("multilabel-ignored", "error"),
    ],
)
def test_mcnemar_equals_statsmodels(name, metric, backend):
    result = compare(PROBLEMS[name], metric=metric, test="mcnemar")
    right = right_rows(PROBLEMS[name], metric)
    table = np.bincount(2 * right[0] + right[1], minlength=4).reshape(2, 2)
    expected = mcnemar(table, exact=True)
    assert result.statistic[0, 1] == expected.statistic
    assert result.p_value[0, 1] == pytest.approx(expected.pvalue, rel=1e-12)
    counted = (~right if metric == "error" else right).sum(axis=1)
    np.testing.assert_allclose(result.interval.estimate, counted / right.shape[1], rtol=1e-12)
    wilson = proportion_confint(counted, right.shape[1], method="wilson")
    np.testing.assert_allclose([result.interval.low, result.interval.high], wilson, rtol=1e-12)


def test_mcnemar_keeps_its_digits_far_in_the_tail():
    first = np.arange(100_000) < 52_000
    y = np.ones(100_000, bool)
    result = ge.compare(y, [first, ~first], task="binary", metric="accuracy", test="mcnemar")
    expected = mcnemar([[0, 52_000], [48_000, 0]], exact=True).pvalue
    assert result.p_value[0, 1] == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("correction", ["holm", "bonferroni", None])
@pytest.mark.parametrize(("test", "metric"), TESTS)
def test_corrections_equal_statsmodels(test, metric, correction):
    result = ge.compare(*graded(), task="binary", metric=metric, test=test, correction=correction)
    raw = result.p_value[np.triu_indices(4, 1)]
    expected = multipletests(raw, method=correction)[1] if correction else raw
    np.testing.assert_allclose(result.p_adjusted[np.triu_indices(4, 1)], expected, rtol=1e-15)
    np.testing.assert_array_equal(result.p_adjusted, result.p_adjusted.T)
    np.testing.assert_array_equal(result.low, -result.high.T)
    np.testing.assert_array_equal(result.difference, -result.difference.T)


@pytest.mark.parametrize(("test", "metric"), [*TESTS, ("auto", "f1"), ("auto", "roc_auc")])
def test_both_backends_compare_alike(test, metric, gpu):
    options = {"task": "binary", "metric": metric, "test": test}
    options |= {"n_resamples": 20} if test in ("auto", "bootstrap") else {}
    ours, theirs = (ge.compare(*graded(), backend=b, **options) for b in ("cupy", "numpy"))
    for name in [*PAIRWISE, "p_best", "tied_with_best", "best_lower_bound"]:
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


@pytest.mark.parametrize(("test", "metric"), TESTS)
def test_a_model_is_level_with_itself(test, metric, backend):
    y, scores = graded(60)
    twins = {"a": scores[0], "b": scores[0].copy()}
    result = ge.compare(y, twins, task="binary", metric=metric, test=test)
    assert (result.low == 0).all() and (result.high == 0).all()
    assert (result.p_value == 1).all() and (result.p_adjusted == 1).all()
    assert result.p_best is None if test != "bootstrap" else result.p_best.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("test", ["bootstrap", "delong"])
def test_a_difference_that_never_varies_has_no_p_value(test):
    y = np.arange(40) % 2
    result = ge.compare(y, [y, 1 - y], task="binary", metric="roc_auc", test=test)
    assert result.difference[0, 1] == 1
    assert np.isnan(result.p_value[0, 1]) and np.isnan(result.p_adjusted[0, 1])
    assert "undefined" in str(result)


@pytest.mark.parametrize("method", ["auto", "percentile", "basic", "bca"])
@pytest.mark.parametrize("test", ["auto", "bootstrap", "mcnemar"])
def test_no_rows_give_no_verdict(test, method):
    options = {"method": method} if test != "mcnemar" else {}
    y, pred = np.empty(0, int), np.empty((2, 0))
    result = ge.compare(y, pred, task="binary", metric="accuracy", test=test, **options)
    assert np.isnan(result.p_adjusted).all()
    assert not result.tied_with_best.any()
    assert "undefined" in str(result)


def cost(c):
    return c.fn + c.fp


cost.higher_is_better = False


@pytest.mark.parametrize("metric", ["accuracy", "error", "hamming_loss", cost])
def test_p_best_counts_wins_in_the_metrics_direction(metric):
    y, scores = graded(100)
    resamples = np.random.default_rng(0).integers(0, 100, (200, 100))
    right = ((scores > 0.5) == y)[:, resamples].sum(axis=-1)
    wins = right == right.max(axis=0)
    result = ge.compare(y, scores, task="binary", metric=metric, resamples=resamples)
    assert (wins.sum(axis=0) > 1).any()
    np.testing.assert_allclose(result.p_best, (wins / wins.sum(axis=0)).mean(axis=1), atol=1e-15)
    assert result.ranking[0] == ((scores > 0.5) == y).sum(axis=1).argmax()


def test_p_best_leaves_out_undefined_resamples():
    y = np.arange(10) == 9
    result = ge.compare(y, [np.arange(10), -np.arange(10)], task="binary", metric="roc_auc")
    assert result.interval.n_undefined[0] > 0
    assert result.p_best.tolist() == [1, 0]


@pytest.mark.parametrize(("test", "metric"), TESTS)
def test_the_ranking_says_which_models_cannot_be_told_from_the_best(test, metric):
    y, scores = graded()
    close = np.clip(scores[1] + np.random.default_rng(1).normal(0, 0.03, 300), 0, 1)
    models = {"poor": scores[0], "close": close, "good": scores[1]}
    result = ge.compare(y, models, task="binary", metric=metric, test=test)
    lines = str(result).splitlines()
    verdicts = [(line.split()[0], line.split()[-1]) for line in lines[1:4]]
    first, second = (result.models[i] for i in result.ranking[:2])
    assert verdicts == [(first, "best"), (second, "inconclusive"), ("poor", "worse")]
    assert f"cannot tell {first} from {second}." in lines[-2]


def test_repeating_rows_within_groups_adds_no_evidence():
    y, scores = graded(100)
    options = {"task": "binary", "metric": "roc_auc", "test": "bootstrap"}
    rows = np.arange(500) % 100
    grouped = ge.compare(y[rows], scores[:, rows], groups=rows, **options)
    np.testing.assert_allclose(grouped.p_value, ge.compare(y, scores, **options).p_value, 1e-9)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("binary-one-model", {}, "two or more models"),
        ("two-model-axes", {}, "model axes"),
        ("binary", {"metric": ["f1", "mcc"]}, "one at a time"),
        ("multiclass", {"metric": "f1"}, "f1_macro"),
        ("binary", {"test": "t"}, "test is 't'"),
        ("binary", {"correction": "fdr"}, "correction is 'fdr'"),
        ("binary", {"test": "delong", "metric": "f1"}, "ROC AUC"),
        ("binary", {"test": "delong", "metric": "roc_auc", "thresholds": 10}, "exact"),
        ("multilabel", {"test": "delong", "metric": "roc_auc"}, "binary"),
        ("binary", {"test": "mcnemar", "metric": "f1"}, "right or wrong"),
    ],
)
def test_comparisons_that_make_no_sense_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        compare(PROBLEMS[name], **{"metric": "accuracy"} | options)


@pytest.mark.parametrize(("test", "metric"), TESTS[2:])
@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (make("binary").but(groups=np.arange(40)), "groups"),
        (make("binary").but(stratify=True), "stratify"),
        (make("binary").but(method="bca"), "method"),
        (make("binary").but(n_resamples=10), "n_resamples"),
        (make("binary").but(seed=1), "seed"),
        (make("binary").but(resamples=np.zeros((1, 40), int)), "resamples"),
        (make("binary", weights="integer"), "sample_weight"),
        (make("binary", (8, 5)), "sample axes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_closed_form_tests_refuse_what_only_a_bootstrap_honours(problem, message, test, metric):
    with pytest.raises(ValueError, match=message):
        compare(problem, test=test, metric=metric)


def test_closed_form_tests_need_one_truth():
    y, scores = graded(60)
    with pytest.raises(ValueError, match="Leave batch_dims out"):
        ge.compare([y, y], scores[:2], task="binary", metric="roc_auc", test="delong", batch_dims=1)
