"""The default test, comparisons with the best or a reference, and methods of several runs."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

import gpueval as ge
from tests.resampling.problems import PROBLEMS, make
from tests.verbs.test_compare import compare, cost, graded

AUC = {"task": "binary", "metric": "roc_auc"}


@pytest.mark.parametrize(
    ("name", "options", "test"),
    [
        ("binary", {"metric": "auroc", "seed": 3, "n_resamples": 50}, "delong"),
        ("binary", {"metric": "error"}, "mcnemar"),
        ("multiclass", {"metric": "top2_accuracy"}, "mcnemar"),
        ("binary", {"metric": "f1"}, "bootstrap"),
        ("binary", {"metric": "roc_auc", "thresholds": 9}, "bootstrap"),
        ("binary", {"metric": "roc_auc", "method": "basic"}, "bootstrap"),
        ("binary", {"metric": "accuracy", "stratify": True}, "bootstrap"),
        ("binary", {"metric": "accuracy", "groups": np.arange(40)}, "bootstrap"),
        ("binary", {"metric": "accuracy", "resamples": np.tri(40, dtype=int)}, "bootstrap"),
        ("binary-float-weights", {"metric": "roc_auc"}, "bootstrap"),
        ("binary-masks", {"metric": "accuracy"}, "bootstrap"),
    ],
)
def test_auto_picks_the_test_that_applies(name, options, test):
    result = compare(PROBLEMS[name], **options)
    assert result.test == test and result.p_best.sum() == pytest.approx(1)


@pytest.mark.parametrize(("only_first", "only_second"), [(4, 0), (6, 0), (3, 12), (40, 55)])
def test_auto_is_mcnemars_exact_test(only_first, only_second, backend):
    places = np.arange(200)
    first, second = (
        (places < only_first) | (places >= only_first + only_second),
        places >= only_first,
    )
    result = ge.compare(np.ones(200, bool), [first, second], task="binary", metric="accuracy")
    expected = mcnemar([[0, only_first], [only_second, 0]], exact=True).pvalue
    assert result.p_value[0, 1] == pytest.approx(expected, rel=1e-12)
    assert (result.low[0, 1] <= 0 <= result.high[0, 1]) == (expected >= 0.05)
    assert result.tied_with_best.all() == (expected >= 0.05)


def test_equal_groups_get_the_paired_t_test():
    rng = np.random.default_rng(0)
    right = rng.random((2, 6, 5000)) < rng.uniform(0.6, 0.9, (2, 6, 1))
    options = {"task": "binary", "metric": "accuracy", "n_resamples": 20_000}
    result = ge.compare(np.ones((6, 5000), bool), right, **options)
    expected = stats.ttest_rel(*right.mean(axis=-1))
    assert result.p_value[0, 1] == pytest.approx(expected.pvalue, abs=0.01)
    ends = result.low[0, 1], result.high[0, 1]
    assert ends == pytest.approx(tuple(expected.confidence_interval()), abs=0.003)


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "f1", "mcc", "average_precision", cost])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(40) // 2}])
def test_always_wrong_is_worse_and_a_twin_is_level(metric, options):
    y = np.arange(40) % 2
    result = ge.compare(y, [y, 1 - y, y], task="binary", metric=metric, **options)
    assert result.verdicts == ["best", "worse", "inconclusive"]
    assert (result.low[0, 2], result.high[0, 2], result.p_value[0, 2]) == (0, 0, 1)


def test_the_correction_for_rivals_is_dunnetts():
    y, scores = graded(2000, [1.2, *[1.0] * 5])
    result = ge.compare(y, scores, **AUC)
    z = np.abs(result.statistic[1:, 0])
    deficits = stats.multivariate_normal(cov=(1 + np.eye(5)) / 2, seed=0)
    expected = [1 - deficits.cdf(np.full(5, each)) for each in z]
    assert result.ranking[0] == 0
    assert result.standing.p_value[1:] == pytest.approx(expected, rel=0.05, abs=1e-4)


@given(
    st.sampled_from(["roc_auc", "accuracy", "f1", "fpr"]),
    st.sampled_from([{}, {"method": "percentile"}, {"test": "bootstrap"}, {"stratify": True}]),
    st.sampled_from([None, 0]),
    st.integers(2, 6),
    st.integers(4, 80),
    st.integers(0, 99),
)
def test_no_row_contradicts_itself(metric, options, reference, models, rows, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    scores = rng.uniform(0, 3, (models, 1)) * (y - 0.5) + rng.normal(size=(models, rows))
    options = options | {"reference": reference, "n_resamples": 50, "threshold": 0}
    result = ge.compare(y, scores, task="binary", metric=metric, **options)
    against, low, high, p_value = result.standing
    decided = np.isin(result.verdicts, ["worse", "better"])
    assert (decided == ((low > 0) | (high < 0))).all() and (decided == (p_value < 0.05)).all()
    assert (result.p_value[decided, against] < 0.05).all()
    assert reference is not None or (decided == ~result.tied_with_best).all()
    printed = re.findall(r"\] +(\S+) +\S+ +(worse|better|inconclusive)", str(result))
    assert len(printed) == models - 1
    assert all((float(p) >= 0.05) == (verdict == "inconclusive") for p, verdict in printed)


def test_the_bound_shares_the_risk_among_the_models():
    y = np.ones(200, bool)
    pred = np.arange(200) < np.array([[150], [170], [160], [120]])
    low, _ = proportion_confint(170, 200, 2 * 0.05 / 4, "wilson")
    for metric, expected, word in (("accuracy", low, "least"), ("error", 1 - low, "most")):
        result = ge.compare(y, pred, task="binary", metric=metric)
        assert result.best_lower_bound == pytest.approx(expected)
        assert f"model 1 scores at {word} {expected:.4f}" in str(result)
        assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_reference_limits_the_pairs_that_are_tested():
    y, scores = graded(1000)
    models = dict(zip([3, 2, 0, 1], scores, strict=True))
    every, result = (ge.compare(y, models, reference=name, **AUC) for name in (None, 0))
    others = [0, 1, 3]
    expected = multipletests(every.p_value[others, 2], method="holm")[1]
    np.testing.assert_allclose(result.p_adjusted[others, 2], expected)
    assert np.isnan([result.p_value[0, 1], result.p_adjusted[3, 1]]).all()
    assert result.verdicts == ["worse", "better", "reference", "better"]
    assert (result.tied_with_best == every.tied_with_best).all()
    assert len(result.to_pandas()) == 3 and "corrected p" in str(result)
    with pytest.raises(ValueError, match=r"reference is 'base', but the models are \[3, 2, 0, 1\]"):
        ge.compare(y, models, reference="base", **AUC)


def test_runs_that_differ_far_more_than_rows_get_welchs_test():
    y, scores = graded(40_000, [0.5, 1.0, 1.5, 0.8, 1.2, 1.2, 2.2, 1.7, 1.4, 2.0])
    runs = {"a": scores[:5], "b": list(scores[5:])}
    result = ge.compare(y, runs, task="binary", metric="accuracy", runs=True)
    each = ((scores > 0.5) == y).mean(axis=1).reshape(2, 5)
    np.testing.assert_allclose(result.interval.estimate, each.mean(axis=1))
    expected = stats.ttest_ind(*each, equal_var=False)
    assert result.p_value[0, 1] == pytest.approx(expected.pvalue, rel=0.05)
    reach = stats.t.ppf(0.975, 4) * stats.sem(each, axis=1)
    assert result.interval.high - result.interval.low == pytest.approx(2 * reach, rel=0.05)
    assert (result.models, result.test) == (["a", "b"], "bootstrap") and "5 runs" in str(result)


@pytest.mark.parametrize("method", ["auto", "bca"])
def test_runs_that_are_copies_add_nothing(method, backend):
    y, scores = graded(100)
    options = {"task": "binary", "metric": "f1", "method": method, "n_resamples": 40}
    single = ge.compare(y, scores[:2], threshold=[0.4, 0.6], **options)
    runs = {"a": scores[[0, 0]], "b": scores[[1, 1, 1, 1]]}
    result = ge.compare(y, runs, runs=True, threshold={"b": 0.6, "a": [0.4, 0.4]}, **options)
    for name in ("estimate", "low", "high", "samples"):
        np.testing.assert_allclose(getattr(result.interval, name), getattr(single.interval, name))
    np.testing.assert_allclose(result.low, single.low, atol=1e-12)


def test_runs_of_several_labels_take_a_threshold_for_each():
    problem, cuts = make("multilabel", models=4), [0.3, 0.5, 0.7]
    options = {"task": "multilabel", "threshold": cuts}
    each = ge.evaluate(problem.y_true, problem.y_pred, metrics="f1_macro", **options)["f1_macro"]
    runs = problem.y_pred.reshape(2, 2, 40, 3)
    result = ge.compare(problem.y_true, runs, metric="f1_macro", runs=True, **options)
    np.testing.assert_allclose(result.interval.estimate, each.reshape(2, 2).mean(axis=1))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, r"y_pred\['b'\] has no axis of runs"),
        ([0], {}, r"y_pred\['b'\] has 1 run"),
        ([0, 1], {"test": "delong"}, "runs cannot be honoured"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(rows, options, message):
    y, scores = graded(30)
    with pytest.raises(ValueError, match=message):
        ge.compare(y, {"a": scores, "b": scores[rows]}, runs=True, **AUC, **options)


@pytest.mark.parametrize("false_alarms", [0, 1])
@pytest.mark.parametrize(("hits", "verdict"), [(3, "inconclusive"), (9, "worse")])
def test_an_mcc_with_no_hit_is_judged_as_a_sign_test_would(false_alarms, hits, verdict):
    rows = np.arange(500)
    models = [rows < hits, rows >= 500 - false_alarms]
    assert ge.compare(rows < 10, models, task="binary", metric="mcc").verdicts == ["best", verdict]


def test_a_model_wins_no_resample_because_a_better_one_is_undefined_there():
    rows = np.arange(100)
    result = ge.compare(rows < 10, [rows < 1, rows >= 50], task="binary", metric="precision")
    assert result.interval.n_undefined[0] > 300
    assert result.p_best.tolist() == [1, 0]
