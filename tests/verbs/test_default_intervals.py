"""The default interval, resamples that leave a ratio undefined, and what a table says of them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint

import gpueval as ge
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS, make
from tests.strategies import TASKS


def one(y, pred, metric, task="binary", **options):
    return ge.bootstrap(y, pred, task=task, metrics={"m": metric}, **options)["m"]


def ends(interval):
    return np.array([interval.low, interval.high])


def found(hits, positives, negatives=80):
    places = np.arange(positives + negatives)
    return places < positives, places < hits


def assert_sound(report):
    for name, interval in report.items():
        defined = ~np.isnan(interval.estimate)
        assert (np.isnan(ends(interval)) == ~defined).all(), name
        estimate, low, high = (
            np.asarray(each)[defined] for each in (interval.estimate, interval.low, interval.high)
        )
        assert (low <= estimate).all() and (estimate <= high).all(), name
        if name != "cost":
            lowest = -1 if name.startswith(("mcc", "kappa", "youden")) else 0
            assert (low >= lowest).all() and (high <= 1).all() and (low < high).all(), name


@given(
    st.sampled_from(TASKS),
    st.integers(2, 30),
    st.sampled_from([None, "integer", "large", "float"]),
    st.sampled_from([None, -1]),
    st.sampled_from([0, 2, 5]),
    st.sampled_from([1, 2, 30]),
    st.sampled_from([1e-3, 0.5, 0.95, 1 - 1e-9]),
    st.integers(0, 99),
)
def test_an_interval_holds_its_estimate_in_range_and_has_width(
    task, rows, weights, ignore, groups, n_resamples, confidence, seed
):
    problem = make(task, (rows,), weights=weights, ignore=ignore, seed=seed)
    ids = np.arange(rows) % groups if groups else None
    assert_sound(
        problem.call(ge.bootstrap, groups=ids, n_resamples=n_resamples, confidence=confidence)
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_kind_of_problem_has_sound_intervals(name):
    report = PROBLEMS[name].call(ge.bootstrap, n_resamples=20)
    assert_sound(report)
    assert " rows" in str(report)


@pytest.mark.parametrize(("hits", "positives"), [(20, 20), (3, 3), (0, 7), (14, 20), (900, 1000)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_a_plain_proportion_gets_wilsons_interval(hits, positives, confidence, backend):
    y, pred = found(hits, positives)
    options = {"confidence": confidence, "n_resamples": 20}
    expected = proportion_confint(hits, positives, 1 - confidence, "wilson")
    np.testing.assert_allclose(ends(one(y, pred, "recall", **options)), expected, atol=1e-12)
    np.testing.assert_allclose(ends(one(pred, y, "precision", **options)), expected, atol=1e-12)
    expected = proportion_confint(hits + 80, positives + 80, 1 - confidence, "wilson")
    np.testing.assert_allclose(ends(one(y, pred, "accuracy", **options)), expected, atol=1e-12)


@pytest.mark.parametrize("misses", [1, 2, 3])
def test_with_few_misses_the_near_end_is_poissons(misses):
    interval = one(*found(100 - misses, 100), "recall")
    assert interval.high == pytest.approx(1 - stats.chi2.ppf(0.05, 2 * misses) / 200)
    assert interval.low == pytest.approx(proportion_confint(100 - misses, 100, method="wilson")[0])


@pytest.mark.parametrize("options", [{}, {"stratify": True}, {"groups": np.arange(20_000) // 4}])
def test_on_large_data_the_width_is_the_percentile_intervals(options):
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.3
    scores = 2.8 * (y - 0.5) + rng.normal(size=len(y))
    names = ["roc_auc", "average_precision", "f1", "mcc", "recall", "balanced_accuracy"]
    report = ge.bootstrap(y, scores, task="binary", metrics=names, threshold=0, **options)
    for name, interval in report.items():
        width = 2 * stats.norm.ppf(0.975) * interval.samples.std()
        assert interval.high - interval.low == pytest.approx(width, rel=0.06), name


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_weights_count_by_kishs_number_whatever_their_scale(scale):
    (y, pred), weights = found(20, 20), np.random.default_rng(0).lognormal(size=100)
    for metric, rows in (("recall", weights[:20]), ("specificity", weights[20:])):
        kish = rows.sum() ** 2 / (rows**2).sum()
        low = one(y, pred, metric, sample_weight=weights * scale).low
        assert low == pytest.approx(proportion_confint(kish, kish, method="wilson")[0], abs=1e-3)


def test_an_f_score_near_recall_is_about_as_sure_as_recall():
    y, pred = found(50, 20)
    assert one(y, pred, "f30").low == pytest.approx(one(y, pred, "recall").low, abs=0.01)


def test_copies_within_a_group_do_not_make_a_perfect_score_surer():
    y, pred = found(20, 20)
    rows = np.arange(1000) // 10
    assert 0.75 < one(y[rows], pred[rows], "recall", groups=rows).low <= one(y, pred, "recall").low


def test_a_metric_rests_only_on_the_groups_that_hold_its_rows():
    groups = np.arange(2000) // 20
    y = groups < 3
    pred = y & (np.arange(2000) % 20 < 12 + 2 * groups)
    hits = np.array([12, 14, 16]) / 20
    _, student_high = stats.t.interval(0.95, 2, hits.mean(), stats.sem(hits))
    interval = one(y, pred, "recall", groups=groups)
    assert interval.high - interval.low > 1.5 * (student_high - hits.mean())


def test_resamples_of_blocks_are_not_taken_for_those_of_rows():
    right = np.repeat(np.arange(50) % 5 > 0, 10)
    blocks = np.random.default_rng(0).integers(0, 50, (500, 50))
    resamples = (10 * blocks[..., None] + np.arange(10)).reshape(500, -1)
    interval = one(np.ones(500, bool), right, "accuracy", resamples=resamples)
    assert ends(interval) == pytest.approx(proportion_confint(40, 50, method="wilson"), abs=0.015)


def test_delongs_ends_stay_in_range_and_have_width():
    y, _ = found(0, 10, 40)
    interval = ge.delong(y, 1.0 * y)
    assert interval.std_error == 0
    assert ends(interval) == pytest.approx(proportion_confint(32, 32, method="wilson"))


def test_a_function_gets_students_interval_or_keeps_to_its_bounds():
    def share(c):
        return c.tp / c.support

    y, pred = found(19, 20)
    free = one(y, pred, share)
    assert free.high > 1 and free.high - 0.95 == pytest.approx(0.95 - free.low)
    assert "function.bounds" in ge.bootstrap(y, y, task="binary", metrics=share).notes[0]
    share.bounds = (0, 1)
    assert one(y, pred, share).high <= 1 and one(y, y, share).low < 0.85
    share.bounds = (0.9, math.inf)
    assert ends(one(y, pred, share)).tolist() == [0.9, free.high]
    for share.bounds in [(1, 0), (0,), "01", (0, math.nan)]:
        with pytest.raises(ValueError, match="share has bounds"):
            one(y, pred, share)


@pytest.mark.parametrize("method", ["auto", "percentile", "bca"])
def test_a_resample_that_lacks_a_label_leaves_it_out(method, backend):
    y = np.eye(100, dtype=int).repeat(2, 0)
    interval = one(y, y, "f1_macro", "multilabel", method=method, n_resamples=10)
    assert (interval.samples == 1).all() and interval.high == 1


@pytest.mark.parametrize("metric", ["recall", "f1", "mcc", "youden"])
def test_a_resample_with_no_positives_is_counted_and_left_out(metric, backend):
    y, pred = found(3, 3, 197)
    interval = one(y, pred, metric, n_resamples=200)
    assert interval.n_undefined > 0 and np.nanmin(interval.samples) == 1
    zeroed = one(y, pred, metric, n_resamples=200, zero_division=0)
    assert zeroed.n_undefined == 0 and (zeroed.samples == 0).sum() == interval.n_undefined


@pytest.mark.parametrize("zero_division", [None, 0, 1, np.nan])
@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_undefined_ratios_agree_with_scikit_learn(average, zero_division):
    rng = np.random.default_rng(0)
    y, pred = rng.random((2, 12, 4)) < 0.25
    y[:, 1], pred[:, 0] = True, False  # so the data itself leaves the first precision undefined
    resamples = rng.integers(0, 12, (15, 12))
    options = {"resamples": resamples, "zero_division": zero_division}
    interval = one(y, pred, f"precision_{average}", "multilabel", **options)
    for rows, value in [
        (slice(None), interval.estimate),
        *zip(resamples, interval.samples, strict=True),
    ]:
        kept, fill = None, zero_division
        if zero_division is None:
            kept, fill = [0, *np.flatnonzero(pred[rows].any(axis=0))], 0
        expected = sk.precision_score(
            y[rows], pred[rows], labels=kept, average=average, zero_division=fill
        )
        assert value == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("options", [{}, {"sample_weight": np.arange(300) % 7, "ignore_index": 1}])
def test_a_stray_label_gives_the_resamples_of_a_loop(options, backend):
    rng = np.random.default_rng(0)
    y, pred = rng.integers(0, 3, (2, 300))
    y[5], pred[7] = 4999, 70
    names = [
        "f1",
        "specificity",
        "f1_macro",
        "fpr_micro",
        "npv_weighted",
        "mcc",
        "balanced_accuracy",
    ]
    resamples, call = rng.integers(0, 300, (3, 300)), {"task": "multiclass", "metrics": names}
    report = ge.bootstrap(y, pred, resamples=resamples, zero_division=0, **call, **options)
    assert_sound(report)
    for number, rows in enumerate(resamples):
        taken = {name: value[rows] if np.ndim(value) else value for name, value in options.items()}
        expected = ge.evaluate(y[rows], pred[rows], num_classes=5000, **call, **taken)
        for name in names:
            np.testing.assert_allclose(report[name].samples[..., number], expected[name], 1e-14)


def test_a_stray_label_is_only_one_more_class():
    y, pred = np.random.default_rng(0).integers(0, 3, (2, 1000))
    y[0] = 3
    near = ge.bootstrap(y, pred, task="multiclass", metrics="f1_macro")
    y[0] = 999_999
    far = ge.bootstrap(y, pred, task="multiclass", metrics="f1_macro")
    assert ends(far["f1_macro"]) == pytest.approx(ends(near["f1_macro"]), abs=0.02)
    assert "999999 (1)" in far.notes[0]


def test_a_table_names_its_data_and_method_and_flags_what_is_few():
    y, pred = found(6, 8, 92)
    call = {"task": "binary", "metrics": "f1"}
    report = ge.bootstrap(y, pred, **call, groups=np.arange(100) % 2, method="bca")
    assert "100 rows, 8 positive, in 2 groups." in str(report) and "BCa" in str(report)
    assert "only 2 groups" in report.notes[0] and "only 8 positive rows" in report.notes[1]
    assert str(report).endswith("\n".join(report.notes))
    assert ge.bootstrap(*found(60, 80), **call, groups=np.arange(160) // 2).notes == []


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("dice", "f1"),
        ("iou_weighted", "jaccard_weighted"),
        ("miou", "jaccard_macro"),
        ("sensitivity_micro", "recall_micro"),
        ("ppv_macro", "precision_macro"),
        ("auroc_ovo", "roc_auc_ovo"),
    ],
)
def test_an_alias_is_its_metric_under_the_name_asked_for(alias, name):
    report = make("multiclass").call(ge.bootstrap, metrics=[alias, name], n_resamples=9)
    assert_same_bits(report[alias], report[name])


def test_no_column_of_a_frame_takes_anothers_place():
    metrics = {"f1": "f1", "f1[0]": "accuracy", "f1[1]_low": "mcc"}
    report = make("multiclass").call(ge.bootstrap, metrics=metrics, n_resamples=9)
    frame = report.to_pandas()
    assert frame.shape == (2, 5 * 5)
    assert frame["f1[0]"].tolist() == report["f1[0]"].estimate.tolist()
    assert frame["f1[0] (2)"].tolist() == report["f1"].estimate[:, 0].tolist()
    assert frame["f1[1]_low"].tolist() == report["f1[1]_low"].estimate.tolist()


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_large_masks_are_groups_of_their_pixels(task):
    masks = make(task, (5, 32, 32), ignore=-1).but(metrics=["f1", "mcc"], n_resamples=20)
    masks.y_true[0, 4:] = -1
    pixels = masks.y_true.reshape(-1), masks.y_pred.reshape(2, 5120, *masks.y_pred.shape[4:])
    expected = ge.bootstrap(*pixels, groups=np.arange(5120) // 1024, **masks.options)
    assert_same_bits(masks.call(ge.bootstrap), expected)


def test_an_average_rests_only_on_the_classes_that_it_takes_in():
    y = np.repeat([0, 1, 2], [5000, 30, 3])
    names = ["recall", "recall_micro", "recall_macro", "recall_weighted", "balanced_accuracy"]
    report = ge.bootstrap(y, y, task="multiclass", metrics=names, exclude_classes=[0, 2])
    for name in names[1:]:
        assert report[name].low == pytest.approx(report["recall"].low[1], abs=1e-3)
    assert "2 (3)" in report.notes[0] and "biased" not in report.notes[0]
    assert not ge.bootstrap(y, y, task="multiclass", metrics=names[1:], exclude_classes=[2]).notes
    binary = ge.bootstrap(y == 1, y == 1, task="binary", metrics=names[2:], exclude_classes=[0])
    for interval in binary.values():
        assert interval.low == pytest.approx(report["recall"].low[1], abs=1e-3)


def test_a_micro_average_of_excluded_rows_alone_is_zero_in_every_resample():
    y = [0, 0, 0, 1]
    options = {"task": "multiclass", "metrics": "precision_micro", "exclude_classes": [0]}
    assert not ge.bootstrap(y, [0] * 4, **options)["precision_micro"].samples.any()


@pytest.mark.parametrize("positives", [10, 100])
def test_a_model_that_found_nothing_may_still_have_the_f1_and_mcc_of_its_recall(positives):
    y, nothing = found(0, positives, negatives=5000)
    recall = proportion_confint(0, positives, method="wilson")[1]
    assert one(y, nothing, "f1").high == pytest.approx(2 * recall / (1 + recall), rel=0.01)
    assert 0.7 < one(y, nothing, "mcc").high / math.sqrt(recall) < 1.1


def test_a_gap_is_unknown_where_only_one_slice_is_defined():
    y, pred = found(15, 20)
    gap = one(y, pred, "recall", by=np.arange(100) < 50, summary="gap")
    assert (gap.estimate, gap.low, gap.high) == (0, 0, 1)
