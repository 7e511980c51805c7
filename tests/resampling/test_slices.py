"""Resamples of sliced data, against `evaluate` on the rows that were drawn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from tests.resampling.problems import PROBLEMS, make

FIELDS = ("estimate", "low", "high", "std_error", "samples", "n_undefined")


def ids_for(problem):
    return np.random.default_rng(1).permutation(np.arange(problem.rows) % 3)


def rows_within(ids, count=3):
    """Resamples in which every slice keeps a row, so that `evaluate` finds the same slices."""
    rows = np.random.default_rng(2).integers(0, len(ids), (count, len(ids)))
    rows[:, :3] = np.unique(ids, return_index=True)[1]
    return rows


@pytest.mark.parametrize("summary", [None, "mean", "worst", "gap"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_resample_equals_evaluate_on_its_rows(name, summary):
    problem = PROBLEMS[name].but(summary=summary, zero_division=1)
    ids = ids_for(problem)
    rows = rows_within(ids, 2)
    report = problem.call(ge.bootstrap, by=ids, resamples=rows)
    for metric, value in problem.but(by=ids).evaluate().items():
        np.testing.assert_array_equal(report[metric].estimate, value, metric)
        inside = (report[metric].low <= value) & (value <= report[metric].high)
        assert (inside | np.isnan(value)).all(), metric
    for number, drawn in enumerate(rows):
        for metric, value in problem.take(drawn).but(by=ids[drawn]).evaluate().items():
            found = report[metric].samples[..., number]
            np.testing.assert_allclose(found, value, 1e-12, 1e-14, err_msg=metric)
    assert (report.slices is None) == (summary is not None)


@given(st.integers(0, 2**32), st.integers(1, 12), st.sampled_from([None, "large", "float"]))
def test_a_slice_has_the_one_vs_one_auc_of_its_rows_alone(seed, slices, weights):
    problem = make("multiclass", (60,), weights=weights, ignore=-1, seed=seed)
    ids = np.random.default_rng(seed).integers(0, slices, 60)
    if weights == "float":
        problem.weights[:] *= 1e40 ** (ids - 6.0)
    problem = problem.but(metrics="roc_auc_ovo")
    together = problem.but(by=ids).evaluate()
    for place, name in enumerate(together.slices):
        alone = problem.take(np.flatnonzero(ids == name)).evaluate()
        np.testing.assert_array_equal(together["roc_auc_ovo"][:, place], alone["roc_auc_ovo"])


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_each_slice_keeps_its_own_scale_of_weights(task):
    problem, ids = make(task, weights="float", ignore=-1), np.arange(40) % 3
    problem.weights[:] *= 1e70 ** (ids - 1.0)
    report = problem.call(ge.bootstrap, by=ids, resamples=[np.arange(40)])
    for metric, interval in report.items():
        np.testing.assert_array_equal(interval.samples[..., 0], interval.estimate, metric)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"summary": "gap", "groups": np.arange(40) // 2},
        {"summary": "mean", "method": "bca"},
        {"summary": "mean", "stratify": True},
    ],
)
def test_both_backends_give_the_same_bits(gpu, options):
    problem = make("multiclass", weights="float", ignore=-1)
    metrics = ["f1", "mcc", "roc_auc_ovo", "average_precision_micro"]
    problem = problem.but(by=np.arange(40) % 5, n_resamples=9, metrics=metrics, **options)
    ours, theirs = (problem.call(ge.bootstrap, backend=name) for name in ("cupy", "numpy"))
    assert ours.backend == "cupy"
    for metric in metrics:
        for field in FIELDS:
            found, expected = (getattr(report[metric], field) for report in (ours, theirs))
            np.testing.assert_array_equal(found, expected, metric)


def test_given_rows_are_whole_cases_under_a_mean():
    problem = PROBLEMS["multiclass-masks"].but(by="case", summary="mean")
    rows = np.random.default_rng(0).integers(0, 8, (3, 8))
    report = problem.call(ge.bootstrap, resamples=rows)
    for number, drawn in enumerate(rows):
        for metric, value in problem.take(drawn).evaluate().items():
            found = report[metric].samples[..., number]
            np.testing.assert_allclose(found, value, 1e-12, 1e-14, err_msg=metric)


def test_a_stray_large_label_among_slices():
    y, ids = np.tile([0, 1, 2, 5000], 15), np.arange(60) % 3
    pred, rows = np.where(np.arange(60) % 7 == 0, 1, y), rows_within(ids)
    options = {"task": "multiclass", "metrics": ["f1", "specificity_micro"], "num_classes": 5001}
    options["exclude_classes"] = [0, 3]
    for summary in (None, "worst"):
        report = ge.bootstrap(y, pred, by=ids, resamples=rows, summary=summary, **options)
        drawn = rows[1]
        expected = ge.evaluate(y[drawn], pred[drawn], by=ids[drawn], summary=summary, **options)
        for metric, value in expected.items():
            np.testing.assert_allclose(report[metric].samples[..., 1], value, 1e-12)
