import numpy as np
import pytest
from scipy import stats

import gpueval as ge
from tests.resampling.problems import make


def accuracy(right, sizes, verb=ge.bootstrap, **options):
    """Of slices with so many rows, of which so many are right."""
    pred = np.concatenate([np.arange(n) < k for k, n in zip(right, sizes, strict=True)])
    by = np.repeat(np.arange(len(sizes)), sizes)
    return verb(np.ones(len(by), bool), pred, task="binary", metrics="accuracy", by=by, **options)


def dice_cases(cases=12, models=2):
    rng = np.random.default_rng(0)
    masks = rng.integers(0, 3, (cases, 6, 6))
    wrong = rng.random((models, *masks.shape)) < rng.random((models, cases, 1, 1)) / 2
    options = {"task": "multiclass", "by": "case", "summary": "mean"}
    return masks, np.where(wrong, (masks + 1) % 3, masks), options


def test_a_plain_proportion_gets_wilsons_interval_of_its_own_slice():
    right, sizes = [5, 50, 500], [10, 80, 600]
    found = accuracy(right, sizes)["accuracy"]
    expected = [
        stats.binomtest(*pair).proportion_ci(method="wilson")
        for pair in zip(right, sizes, strict=True)
    ]
    np.testing.assert_allclose(np.transpose([found.low, found.high]), expected)


@pytest.mark.parametrize("weights", [None, "float"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_a_slices_interval_is_about_that_of_its_rows_alone(task, weights):
    problem = make(task, (900,), weights=weights, ignore=-1, models=1)
    ids, groups = 1 * (np.arange(900) >= 200), np.arange(900) % 40
    problem = problem.but(metrics=["f1", "accuracy", "roc_auc_micro"])
    together = problem.call(ge.bootstrap, by=ids, groups=groups)
    for place in range(2):
        rows = np.flatnonzero(ids == place)
        # The same groups and seed draw the same rows, so only rounding may differ.
        alone = problem.take(rows).call(ge.bootstrap, groups=groups[rows], zero_division=np.nan)
        for metric, interval in alone.items():
            np.testing.assert_allclose(together[metric].low[:, place], interval.low, 1e-9)
            np.testing.assert_allclose(together[metric].high[:, place], interval.high, 1e-9)


def test_masks_by_site_rest_on_each_sites_images():
    problem = make("multiclass", (12, 32, 32), ignore=-1, models=1).but(metrics="f1")
    sites, groups = np.arange(12) // 6, np.arange(12) % 6
    together = problem.call(ge.bootstrap, by=sites, groups=groups, n_resamples=50)
    alone = problem.take(np.arange(6, 12)).call(ge.bootstrap, n_resamples=50)
    np.testing.assert_allclose(together["f1"].low[:, 1], alone["f1"].low, 1e-9)
    assert "fewer than 20 groups: 0 (6), 1 (6)" in together.notes[-1]


def test_a_mean_draws_whole_slices_unless_they_are_held_fixed():
    right, sizes = np.array([200, 1500, 900, 2400]), np.array([400, 2000, 1000, 4000])
    shares = right / sizes
    drawn, fixed = (accuracy(right, sizes, summary="mean", stratify=s) for s in (False, True))
    assert drawn["accuracy"].estimate == fixed["accuracy"].estimate == pytest.approx(shares.mean())
    assert drawn["accuracy"].std_error == pytest.approx(shares.std() / 2, rel=0.08)
    within = np.sqrt((shares * (1 - shares) / sizes).sum()) / 4
    assert fixed["accuracy"].std_error == pytest.approx(within, rel=0.08)
    assert fixed["accuracy"].high - fixed["accuracy"].low == pytest.approx(3.92 * within, rel=0.08)
    assert "stratify=True" in drawn.notes[0] and not fixed.notes
    assert "drawn whole" in str(drawn) and "held fixed" in str(fixed)


def test_a_mean_draws_groups_of_whole_slices():
    groups = np.repeat([0, 0, 0, 1], 10)
    samples = accuracy([1, 2, 3, 9], [10] * 4, summary="mean", groups=groups)["accuracy"].samples
    assert set(samples.round(12)) == {0.2, 0.375, 0.9}


def test_the_test_of_two_means_is_a_paired_t_test():
    masks, nets, options = dice_cases()
    each = ge.evaluate(masks, nets, task="multiclass", metrics="f1_macro", by="case")["f1_macro"]
    result = ge.compare(masks, nets, metric="f1_macro", n_resamples=20_000, **options)
    assert result.test == "bootstrap" and result.difference[0, 1] == pytest.approx(
        -np.diff(each.mean(1))[0]
    )
    assert result.p_value[0, 1] == pytest.approx(stats.ttest_rel(*each).pvalue, abs=0.03)
    assert "only 12 cases" in result.notes[0] and "stratify" not in result.notes[0]


def test_equal_slices_have_a_gap_that_reaches_zero_and_unequal_ones_do_not():
    equal = accuracy([78, 83, 80, 75, 86], [100] * 5, summary="gap")["accuracy"]
    assert equal.low == 0 < np.quantile(equal.samples, 0.025) and equal.high > equal.estimate
    unequal = accuracy([800, 700], [1000] * 2, summary="gap")["accuracy"]
    assert 0.05 < unequal.low < 0.063 and unequal.high == pytest.approx(0.1375, abs=1e-3)


def test_the_worst_slice_may_have_been_unlucky():
    right, sizes = [78, 83, 80, 75, 86], [100] * 5
    worst, each = (accuracy(right, sizes, summary=s)["accuracy"] for s in ("worst", None))
    assert worst.low == each.low.min()
    assert worst.high == pytest.approx(stats.binomtest(75, 100).proportion_ci(0.99).high)


@pytest.mark.parametrize("summary", ["mean", "worst", "gap"])
@pytest.mark.parametrize(
    "options", [{}, {"test": "bootstrap"}, {"method": "bca"}, {"stratify": True}, {"runs": True}]
)
def test_compare_on_a_summary(summary, options):
    rng = np.random.default_rng(0)
    y, ids = rng.random(1200) < 0.5, np.arange(1200) % 6
    chances = {"uneven": 0.45 + 0.05 * ids, "even": np.full(1200, 0.95)}
    shape = (6, 1200) if "runs" in options else 1200
    models = {name: y ^ (rng.random(shape) > chance) for name, chance in chances.items()}
    options = options | {"by": ids, "summary": summary, "n_resamples": 200}
    result = ge.compare(y, models, task="binary", metric="accuracy", **options)
    assert result.verdicts == ["worse", "best"] and result.higher_is_better == (summary != "gap")
    assert (result.best_lower_bound > result.interval.estimate[1]) == (summary == "gap")


def test_undefined_slices_are_left_out_and_noted():
    y, pred, ids = [0, 0, 1, 1, 1, 1], [0, 0, 1, 0, 1, 1], [0, 0, 1, 1, 2, 2]
    options = {"task": "binary", "by": ids, "summary": "mean"}
    report = ge.bootstrap(y, pred, metrics="recall", **options)
    assert report["recall"].estimate == 0.75 and "1 of 3 slices" in report.notes[0]
    assert report["recall"].n_undefined == pytest.approx(1000 / 27, abs=20)
    assert (
        ge.bootstrap(y, pred, metrics="recall", zero_division=0, **options)["recall"].estimate
        == 0.5
    )
    assert "1 of 3 slices" in ge.compare(y, [pred, y], metric="recall", **options).notes[0]


def test_an_mcc_that_a_resample_leaves_undefined_is_left_out():
    y = [0, 1, 0, 1] * 2
    found = ge.bootstrap(y, y, task="binary", metrics="mcc", by=np.arange(8) // 4)["mcc"]
    assert found.n_undefined.all() and np.nanmin(found.samples) == 1


def test_a_single_image_shows_nothing_of_its_own_spread():
    masks, nets, _ = dice_cases()
    report = ge.bootstrap(masks, nets, task="multiclass", metrics="f1_macro", by="case")
    assert (report["f1_macro"].high - report["f1_macro"].low > 0.95).all()
    assert "summary='mean'" in report.notes[-1]


@pytest.mark.parametrize("summary", [None, "mean", "worst", "gap"])
@pytest.mark.parametrize("rows", [0, 6])
def test_no_rows_that_count(summary, rows):
    report = ge.bootstrap(
        np.full(rows, -1), np.zeros(rows), task="binary", metrics=["f1", "roc_auc"],
        by=np.arange(rows) % 2, summary=summary, ignore_index=-1, n_resamples=5,
    )  # fmt: skip
    for interval in report.values():
        assert np.isnan([interval.estimate, interval.low, interval.high]).all()
    assert "0 rows" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"summary": None}, "needs one for each model"),
        ({"by": None}, "no slices to summarise"),
        ({"stratify": True}, "each has only one row, group or image"),
        ({"by": np.zeros(12)}, "by has one slice"),
        ({"by": np.arange(12) % 2, "groups": np.arange(12) // 2}, "cuts a slice"),
        (
            {"by": np.arange(12) % 2, "groups": np.arange(12) // 2, "stratify": True},
            "several slices",
        ),
        ({"test": "mcnemar"}, "by cannot be honoured"),
        ({"metric": "f1"}, "value for each class"),
    ],
)
def test_refusals(options, message):
    masks, nets, usual = dice_cases()
    with pytest.raises(ValueError, match=message):
        ge.compare(masks, nets, **usual | {"metric": "accuracy"} | options)


@pytest.mark.parametrize("verb", [ge.bootstrap, ge.compare])
def test_images_are_not_taken_for_models(verb):
    masks, nets, _ = dice_cases()
    metric = {"metrics" if verb is ge.bootstrap else "metric": "accuracy"}
    with pytest.raises(ValueError, match="by='case'"):
        verb(masks, nets[0], task="multiclass", batch_dims=1, **metric)


@pytest.mark.parametrize("metric", ["precision", "roc_auc"])
def test_one_defined_slice_of_several_shows_nothing_of_a_gap(metric):
    rng, ids = np.random.default_rng(0), np.arange(600) % 3
    y = (rng.random(600) < 0.5) & (ids == 0)
    scores = np.where(ids == 0, 0.3 * y + 0.7 * rng.random(600), 0.0)
    options = {"task": "binary", "metrics": metric, "summary": "gap", "n_resamples": 50}
    gap = ge.bootstrap(y, scores, by=ids, **options)[metric]
    assert (gap.estimate, gap.low, gap.high) == (0, 0, 1)
    assert ge.bootstrap(y, scores, by=0 * ids, **options)[metric].high == 0


def test_a_model_that_serves_one_slice_is_not_the_fairest():
    rng, ids = np.random.default_rng(0), np.arange(600) % 3
    y = rng.random(600) < 0.5
    models = {"one site": y & (ids == 0), "all sites": y | (rng.random(600) < 0.3 * ids)}
    result = ge.compare(y, models, task="binary", metric="precision", by=ids, summary="gap")
    assert result.verdicts == ["best", "inconclusive"] and result.best_lower_bound == 1


@pytest.mark.parametrize("method", ["auto", "percentile"])
def test_only_the_default_claims_to_allow_for_the_luck_of_a_gap(method):
    y, ids = np.arange(120) % 2, np.arange(120) % 3
    shown = str(ge.bootstrap(y, y, task="binary", by=ids, summary="gap", method=method))
    assert ("simultaneous" in shown) == (method == "auto") == ("Luck helps" not in shown)


@pytest.mark.parametrize("summary", ["mean", "worst", "gap"])
def test_a_comparison_of_no_slices_is_undefined(summary):
    result = ge.compare([], {"a": [], "b": []}, task="binary", metric="f1", by=[], summary=summary)
    assert result.verdicts == ["undefined"] * 2 and "0 slices" in str(result)
