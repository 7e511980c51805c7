"""Intervals from resamples, and what a bootstrap prints, shows and refuses."""

import io
import itertools
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpueval as ge
from gpueval.backends.cpu import resampler
from gpueval.verbs import progress
from tests.resampling.problems import PROBLEMS, make

METHODS = ["percentile", "basic", "bca"]


def auc(y, scores, axis=-1):
    positives = y.sum(axis)
    won = (stats.rankdata(scores, axis=axis) * y).sum(axis) - positives * (positives + 1) / 2
    return won / (positives * (y.shape[axis] - positives))


def f1(y, scores, axis=-1):
    return 2 * (y & (scores > 1.5)).sum(axis) / (y.sum(axis) + (scores > 1.5).sum(axis))


def skewed(rows):
    """Few positives, nearly separated: BCa is then far from the percentile interval."""
    y = np.arange(rows) < 30
    return y, 2.2 * y + np.random.default_rng(rows).normal(size=rows)


def scipy_interval(data, statistic, samples, method, confidence=0.95, paired=True):
    """SciPy's interval from the same resampled values, with its own jackknife."""
    known = type("Known", (), {"bootstrap_distribution": samples})
    return stats.bootstrap(
        data,
        statistic,
        paired=paired,
        n_resamples=0,
        bootstrap_result=known,
        method=method,
        confidence_level=confidence,
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("confidence", [0.8, 0.95])
@pytest.mark.parametrize(("metric", "statistic"), [("roc_auc", auc), ("f1", f1)])
def test_intervals_equal_scipys_from_the_same_samples(metric, statistic, confidence, method):
    data = skewed(300)
    interval = ge.bootstrap(
        *data, task="binary", metrics=metric, threshold=1.5, method=method, confidence=confidence
    )[metric]
    expected = scipy_interval(data, statistic, interval.samples, method, confidence)
    # SciPy's AUC can differ from ours in its last bit, which moves a tie with the estimate.
    tolerance = 1e-4 if (metric, method) == ("roc_auc", "bca") else 1e-12
    assert (interval.low, interval.high) == pytest.approx(
        tuple(expected.confidence_interval), abs=tolerance
    )
    assert interval.std_error == pytest.approx(expected.standard_error, abs=1e-14)


def test_bca_of_count_metrics_leaves_one_out_at_any_size():
    data = skewed(2500)
    interval = ge.bootstrap(*data, task="binary", metrics="f1", threshold=1.5, method="bca")["f1"]
    expected = scipy_interval(data, f1, interval.samples, "bca").confidence_interval
    assert (interval.low, interval.high) == pytest.approx(tuple(expected), abs=1e-12)


def test_the_grouped_jackknife_is_close_to_leaving_one_out():
    data = skewed(2500)
    options = {"task": "binary", "metrics": "roc_auc", "n_resamples": 4000}
    interval = ge.bootstrap(*data, method="bca", **options)["roc_auc"]
    low, high = scipy_interval(data, auc, interval.samples, "bca").confidence_interval
    correction = abs(np.quantile(interval.samples, 0.025) - low)
    assert abs(interval.low - low) < correction / 10
    assert abs(interval.high - high) < correction / 10


@pytest.mark.parametrize(("rows", "tolerance"), [(200, 1e-4), (1500, 1e-3)])
def test_stratified_bca_is_scipys_two_sample_interval(rows, tolerance):
    y, scores = skewed(rows)
    interval = ge.bootstrap(
        y, scores, task="binary", metrics="roc_auc", method="bca", stratify=True
    )["roc_auc"]

    def two_sample_auc(positives, negatives, axis):
        won = stats.mannwhitneyu(positives, negatives, axis=axis, method="asymptotic").statistic
        return won / (positives.shape[axis] * negatives.shape[axis])

    data = (scores[y], scores[~y])
    expected = scipy_interval(data, two_sample_auc, interval.samples, "bca", paired=False)
    assert (interval.low, interval.high) == pytest.approx(
        tuple(expected.confidence_interval), abs=tolerance
    )


def test_bca_with_groups_leaves_out_whole_groups():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 25, 400)
    right = rng.random(400) < rng.beta(5, 1, 25)[groups]
    interval = ge.bootstrap(
        np.ones(400, bool), right, task="binary", metrics="accuracy", method="bca", groups=groups
    )["accuracy"]
    data = (np.bincount(groups, right), np.bincount(groups))
    expected = scipy_interval(
        data, lambda hits, rows, axis: hits.sum(axis) / rows.sum(axis), interval.samples, "bca"
    )
    assert (interval.low, interval.high) == pytest.approx(
        tuple(expected.confidence_interval), abs=1e-12
    )


@pytest.mark.parametrize("name", PROBLEMS)
def test_bca_gives_ordered_ends_of_the_metrics_shape(name):
    report = PROBLEMS[name].call(ge.bootstrap, method="bca", n_resamples=20)
    for metric, interval in report.items():
        shape = np.shape(interval.estimate)
        assert interval.samples.shape == (*shape, 20)
        assert np.shape(interval.low) == np.shape(interval.n_undefined) == shape
        assert np.all((interval.low <= interval.high) | (interval.n_undefined == 20)), metric
        assert metric in str(report)


@pytest.mark.parametrize("method", METHODS)
def test_one_class_resamples_are_left_out_and_counted(method, backend):
    y, scores = np.arange(10) == 9, np.arange(10) / 10
    report = ge.bootstrap(
        y, scores, task="binary", metrics="roc_auc", n_resamples=200, method=method
    )
    interval = report["roc_auc"]
    assert (interval.low, interval.high, interval.std_error) == (1, 1, 0)
    assert interval.n_undefined == np.isnan(interval.samples).sum()
    assert interval.n_undefined == pytest.approx(200 * 0.9**10, abs=25)
    assert f"({interval.n_undefined} undefined)" in str(report)


def test_each_class_leaves_out_its_own_undefined_resamples():
    problem = make("multiclass", (7,), classes=4, seed=3)
    report = problem.call(ge.bootstrap, metrics="average_precision", method="percentile")
    interval = report["average_precision"]
    kept = ~np.isnan(interval.estimate)
    samples = interval.samples[kept]
    assert len(set(interval.n_undefined[kept].tolist())) > 1
    np.testing.assert_allclose(interval.low[kept], np.nanquantile(samples, 0.025, axis=-1))
    np.testing.assert_allclose(interval.std_error[kept], np.nanstd(samples, axis=-1, ddof=1))


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("y", [[], [-1, -1, -1], [-1] * 100, [1, 1]])
def test_an_undefined_metric_has_an_undefined_interval(y, stratify, method, backend):
    for metric in ["roc_auc"] + ["accuracy"] * (1 not in y):
        interval = ge.bootstrap(
            np.array(y, int),
            np.full(len(y), 0.25),
            task="binary",
            metrics=metric,
            ignore_index=-1,
            n_resamples=10,
            method=method,
            stratify=stratify,
        )[metric]
        assert np.isnan([interval.estimate, interval.low, interval.high, interval.std_error]).all()
        assert interval.n_undefined == 10


def test_the_default_metrics_are_those_of_evaluate():
    for name in ("binary", "multiclass", "multilabel", "hard-labels"):
        problem = PROBLEMS[name].but(metrics=None)
        assert list(problem.call(ge.bootstrap, n_resamples=5)) == list(problem.evaluate())


def test_a_report_prints_best_first_and_converts_to_pandas():
    y = np.arange(50) % 2
    report = ge.bootstrap(
        y, {"wrong": 1 - y, "right": y}, task="binary", metrics="error", confidence=0.9
    )
    lines = str(report).splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["right", "wrong"]
    assert lines[-2] == "50 rows, 25 positive."
    assert lines[-1].startswith("90% intervals from 1,000 resamples, by Wilson's method")
    assert report.to_pandas().loc["wrong", "error_high"] == 1


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "show", "slow", "shown"),
    [
        (Terminal, None, True, True),
        (Terminal, None, False, False),
        (Terminal, False, True, False),
        (io.StringIO, None, True, False),
        (io.StringIO, True, False, True),
    ],
)
def test_progress_shows_on_a_terminal_once_the_work_is_slow(stream, show, slow, shown, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0 if slow else 1e9)
    monkeypatch.setattr(sys, "stderr", stream())
    make("binary").call(ge.bootstrap, metrics="roc_auc", progress=show)
    assert ("resamples" in sys.stderr.getvalue()) == shown


@pytest.mark.parametrize("threads", ["1", "4"])
def test_an_interrupt_stops_the_work_on_every_thread(threads, monkeypatch):
    monkeypatch.setenv("GPUEVAL_THREADS", threads)
    monkeypatch.setattr(resampler, "_BATCH_VALUES", 0)
    calls = itertools.count()

    def interrupted(c):
        if next(calls) == 100:
            raise KeyboardInterrupt
        return c.tp

    with pytest.raises(KeyboardInterrupt):
        make("binary").call(ge.bootstrap, metrics=interrupted, n_resamples=100_000)
    assert next(calls) < 10_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples is 0"),
        ({"n_resamples": 10**9}, "n_resamples is 1000000000"),
        ({"n_resamples": 10.5}, "n_resamples is 10.5"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": None}, "seed is None"),
        ({"confidence": 95}, "confidence is 95"),
        ({"confidence": float("nan")}, "confidence is nan"),
        ({"method": "studentized"}, "method is 'studentized'"),
        ({"zero_division": "warn"}, "zero_division is 'warn'"),
        ({"stratify": np.array([0, 0, 1, 1])}, "stratify"),
        ({"stratify": True, "groups": [0, 0, 1, 1]}, "several classes"),
        ({"groups": [0, 1]}, r"groups has shape \(2,\)"),
        ({"groups": [0, 1, np.nan, 1]}, r"groups\[2\] is missing"),
        ({"groups": ["a", None, "b", "b"]}, r"groups\[1\] is missing"),
        ({"resamples": [0, 1, 2, 3]}, r"resamples has shape \(4,\)"),
        ({"resamples": [[0, 1, 2]]}, r"resamples has shape \(1, 3\)"),
        ({"resamples": [[0, 1, 2, 3], [0, 4, 2, 3]]}, r"resamples\[1, 1\] is 4"),
        ({"resamples": [[0, 1, -1, 3]]}, r"resamples\[0, 2\] is -1"),
        ({"resamples": [[0.0, 1.0, 2.0, 3.0]]}, "row numbers"),
        ({"resamples": [[True, False, True, True]]}, "row numbers"),
        ({"resamples": [[0, 1, 2, 3]], "n_resamples": 5}, "n_resamples cannot be honoured"),
        ({"resamples": [[0, 1, 2, 3]], "stratify": True}, "stratify cannot be honoured"),
        ({"resamples": [[0, 1, 2, 3]], "groups": np.arange(4)}, "groups cannot be honoured"),
        ({"sample_weight": [2, 1, -1, 1]}, r"sample_weight\[2\]"),
        ({"n_resample": 5}, "no option 'n_resample'"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ge.bootstrap([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.4], task="binary", **options)


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_a_bad_score_is_refused_even_if_no_resample_draws_it(metric, backend):
    with pytest.raises(ValueError, match=r"y_pred\[1\]"):
        ge.bootstrap([0, 1], [0.25, np.nan], task="binary", metrics=metric, resamples=[[0, 0]])


def test_groups_with_another_index_are_refused():
    y, groups = pd.Series([0, 1], [10, 20]), pd.Series([5, 6], [20, 10])
    with pytest.raises(ValueError, match="index of groups"):
        ge.bootstrap(y, y, task="binary", groups=groups)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (PROBLEMS["binary-folds"], "batch_dims"),
        (PROBLEMS["multiclass-masks"], "several classes"),
        (make("multilabel", classes=12), "set of their own"),
    ],
)
def test_strata_that_cannot_be_kept_are_refused(problem, message):
    with pytest.raises(ValueError, match=message):
        problem.call(ge.bootstrap, stratify=True)


def test_a_result_too_large_to_keep_is_refused():
    y = np.arange(1000)
    with pytest.raises(ValueError, match="Lower n_resamples"):
        ge.bootstrap(y, y, task="multiclass", metrics="f1", n_resamples=10**7)


def test_more_rows_than_a_bootstrap_can_number_are_refused():
    y = np.broadcast_to(True, 2**31)
    with pytest.raises(ValueError, match="a bootstrap's limit"):
        ge.bootstrap(y, y, task="binary")
