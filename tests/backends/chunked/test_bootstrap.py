"""A bootstrap on Dask chunks is the bootstrap of the rows in memory, with other draws."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

import gpueval as ge
from tests.backends.chunked.cutting import NUMERIC, chunked, cut, da, dask, on_a_grid
from tests.resampling.problems import PROBLEMS, make


def assert_same_distribution(found, expected):
    """Of samples with the resamples last. Undefined ones count as the lowest."""
    assert found.shape == expected.shape
    both = np.nan_to_num(np.stack([found, expected]), nan=-1e9).round(9)
    first, second = both.reshape(2, -1, found.shape[-1])
    distance = stats.ks_2samp(first, second, axis=1, method="asymp").statistic.max()
    assert distance < math.sqrt(-math.log(1e-7) / found.shape[-1])  # by chance, once in millions


def caption(report):
    (line,) = [line for line in str(report).splitlines() if re.match(r"\d[\d, to]* rows", line)]
    return line


def few(problem):
    """With a metric of each kind of table."""
    names = ("f1", "f1_macro", "accuracy", "roc_auc", "average_precision_micro", "top2_accuracy")
    problem = on_a_grid(problem)
    kept = [name for name in problem.options["metrics"] if name in names]
    return problem.but(metrics=kept or problem.options["metrics"])


def assert_like_in_memory(problem, lazy, **options):
    options = {"n_resamples": 2000} | options
    found, expected = lazy.call(ge.bootstrap, **options), problem.call(ge.bootstrap, **options)
    assert (found.backend, found.notes) == ("dask", expected.notes)
    assert caption(found) == caption(expected)
    for name, interval in expected.items():
        np.testing.assert_allclose(found[name].estimate, interval.estimate, 1e-12)
        assert_same_distribution(found[name].samples, interval.samples)
    return found, expected


@pytest.mark.parametrize("name", NUMERIC)
def test_resamples_have_the_distribution_of_those_in_memory(name):
    problem = few(PROBLEMS[name])
    assert_like_in_memory(problem, chunked(problem))


@pytest.mark.parametrize("shape", [(4,), (4, 2)])
def test_each_multiset_of_rows_or_images_has_its_exact_probability(shape):
    """The weights spell out in base 5 how often each was drawn. An image spans two chunks."""
    weights = 5 ** np.arange(math.prod(shape)).reshape(shape[::-1]).T
    y = da.ones(shape, int, chunks=((1, 0, 3), 1)[: len(shape)])
    options = {"task": "binary", "metrics": {"tp": lambda c: c.tp}, "n_resamples": 4000}
    seen = Counter(ge.bootstrap(y, y, sample_weight=weights, **options)["tp"].samples.tolist())
    ways = Counter(map(sum, product(weights.reshape(4, -1).sum(axis=1).tolist(), repeat=4)))
    assert set(seen) == set(ways)
    expected = [count * 4000 / 4**4 for count in ways.values()]
    assert stats.chisquare([seen[total] for total in ways], expected).pvalue > 1e-4


@pytest.mark.parametrize("weights", [None, "float"])
def test_sorted_rows_vary_as_much_as_any(weights):
    """Each chunk has one class, so fixed shares of the draws would leave the prevalence fixed."""
    problem = make("binary", (3000,), weights=weights)
    problem = problem.take(problem.y_true.argsort()).but(metrics={"all": lambda c: c.tp + c.fn})
    assert_like_in_memory(problem, chunked(problem, 700, 700, 700), n_resamples=500)


@pytest.mark.parametrize(
    ("task", "shape", "weights"),
    [("binary", (60,), None), ("multiclass", (60,), "float"), ("multilabel", (90,), "integer")],
)
@pytest.mark.parametrize("by", [None, 3])
def test_default_intervals_rest_on_the_same_effective_sizes(task, shape, weights, by):
    """A perfect model never varies, so those sizes all but decide its interval."""
    for samples in (shape, (shape[0] // 6, 2, 3)):
        problem = make(task, samples, weights=weights, ignore=-1)
        perfect = np.maximum(problem.y_true, 0)[None]
        problem = replace(problem, y_pred=perfect).but(metrics=["recall", "npv", "accuracy"])
        ids = by and np.arange(shape[0]).reshape(samples) % 7 % by
        sizes = 17 if samples == shape else 2
        found = chunked(problem, sizes, sizes, 5).call(ge.bootstrap, by=ids)
        expected = problem.call(ge.bootstrap, by=ids)
        assert found.notes == expected.notes
        for name, interval in expected.items():
            np.testing.assert_allclose(found[name].low, interval.low, 0, 1e-3)


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("rows", [120, 2400])
def test_stratify_keeps_the_class_sizes_over_all_chunks(task, rows):
    problem = few(make(task, (rows,), classes=2, ignore=None if task == "multilabel" else -1))
    problem = problem.take(problem.y_true.reshape(rows, -1)[:, 0].argsort())
    problem = problem.but(metrics=["f1", {"support": lambda c: c.tp + c.fn}], thresholds=None)
    lazy = chunked(problem, None, rows // 4 + 1)
    found, _ = assert_like_in_memory(problem, lazy, stratify=True, n_resamples=400)
    assert (found["support"].samples == found["support"].estimate[..., None]).all()


def test_stratify_knows_an_image_by_any_of_its_chunks():
    problem = make("binary", (12, 4)).but(metrics={"support": lambda c: c.tp + c.fn})
    problem.y_true[:] = np.arange(12)[:, None] % 2
    problem.y_true[:, :2] = -1
    found = chunked(problem, 2, 2).call(ge.bootstrap, stratify=True, ignore_index=-1)
    assert (found["support"].samples == 12).all()


@pytest.mark.parametrize("summary", [None, "mean", "worst", "gap"])
@pytest.mark.parametrize("stratify", [False, True])
@pytest.mark.parametrize("weights", [None, "float"])
def test_slices_are_resampled_as_in_memory(summary, stratify, weights):
    problem, ids = few(make("binary", (90,), weights=weights, ignore=-1)), np.arange(90) // 25
    lazy = chunked(problem).but(by=cut(ids, 40))
    assert_like_in_memory(problem.but(by=ids), lazy, summary=summary, stratify=stratify)


@pytest.mark.parametrize("summary", [None, "mean"])
def test_cases_that_span_chunks_are_resampled_as_in_memory(summary):
    problem = few(make("multiclass", (9, 4, 3))).but(by="case", summary=summary)
    assert_like_in_memory(problem, chunked(problem, 4, (2, 4, 2, 3, 3)))


@pytest.mark.parametrize("together", [0, 1 << 25])
def test_models_in_chunks_of_their_own_share_their_resamples(together, monkeypatch):
    monkeypatch.setattr("gpueval.backends.chunked.graph._TOGETHER_VALUES", together)
    problem = make("binary", (900,), models=3).but(metrics="accuracy")
    problem.y_pred[2] = problem.y_pred[0]
    lazy = chunked(problem, 500, (1, 400))
    samples = assert_like_in_memory(problem, lazy)[0]["accuracy"].samples
    assert (samples[0] == samples[2]).all()
    options = {"task": "binary", "metric": "accuracy"}
    found = ge.compare(lazy.y_true, lazy.y_pred, **options)
    expected = ge.compare(problem.y_true, problem.y_pred, **options)
    assert found.test == "mcnemar"
    np.testing.assert_array_equal(found.p_value, expected.p_value)


def test_large_tables_are_resampled_in_rounds_with_draws_of_their_own():
    problem = make("binary", models=1).but(metrics="roc_auc", thresholds=5000)
    found, _ = assert_like_in_memory(problem, chunked(problem, 20, 20), n_resamples=1000)
    assert (
        len(
            np.unique(
                np.lib.stride_tricks.sliding_window_view(found["roc_auc"].samples[0], 5), axis=0
            )
        )
        == 996
    )


@pytest.mark.parametrize("name", ["multiclass-float-weights", "binary-masks"])
def test_a_seed_gives_the_same_bits_on_any_scheduler_and_backend(name, backend):
    lazy = chunked(few(PROBLEMS[name]), 20, 20 if "weights" in name else 2)

    def samples(**options):
        report = lazy.call(ge.bootstrap, **{"n_resamples": 12, "seed": 5} | options)
        return np.concatenate(
            [report[name].samples.reshape(-1, report[name].samples.shape[-1]) for name in report]
        )

    found = samples()
    with dask.config.set(scheduler="threads"):
        np.testing.assert_array_equal(samples(backend="numpy", n_resamples=200)[:, :12], found)
    assert not np.array_equal(samples(backend="numpy", seed=6), found, equal_nan=True)


@pytest.mark.parametrize(
    ("task", "metric"),
    [("binary", "error"), ("multiclass", "top2_accuracy"), ("multilabel", "accuracy")],
)
@pytest.mark.parametrize("test", ["auto", "mcnemar"])
def test_mcnemars_test_equals_that_in_memory(task, metric, test):
    problem = make(task, models=3, ignore=-1)
    options = {"task": task, "metric": metric, "test": test, "ignore_index": -1}
    models = dict(zip("abc", problem.y_pred, strict=True))
    lazy = {"a": cut(models["a"], 17), "b": cut(models["b"], 9), "c": models["c"]}
    found = ge.compare(cut(problem.y_true, 11), lazy, **options)
    expected = ge.compare(problem.y_true, models, **options)
    assert (found.test, found.verdicts, found.backend) == ("mcnemar", expected.verdicts, "dask")
    for field in ("p_value", "low", "high"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    np.testing.assert_array_equal(found.interval.low, expected.interval.low)


@pytest.mark.parametrize("runs", [False, True])
def test_a_comparison_of_areas_is_paired(runs):
    problem = make("binary", (400,), models=4)
    scores = problem.y_pred[0] * 0.9 + problem.y_pred * 0.1
    scores = scores.reshape(2, 2, -1) if runs else scores
    options = {"task": "binary", "metric": "roc_auc", "thresholds": 50, "runs": runs}
    found = ge.compare(cut(problem.y_true, 150), cut(scores, 150), **options)
    expected = ge.compare(problem.y_true, scores, **options)
    np.testing.assert_allclose(found.high - found.low, expected.high - expected.low, 0.15)


def test_default_metrics_and_no_rows():
    for rows in (40, 0):
        problem = make("binary", (rows,), weights="float").but(metrics=None)
        found = chunked(problem).call(ge.bootstrap, n_resamples=5)
        assert list(found) == ["accuracy", "precision", "recall", "f1", "mcc"]
        assert found["f1"].samples.shape == (2, 5)


def test_excluded_classes_stay_out_of_the_resamples_averages():
    metrics = ["f1_macro", "f1_micro", "roc_auc_micro"]
    problem = make("multiclass", (200,)).but(metrics=metrics, thresholds=9, exclude_classes=[0])
    problem.y_pred[:, problem.y_true == 0] = [1, 0, 0]
    assert_like_in_memory(problem, chunked(problem, 70, 70))


@pytest.mark.parametrize("stratify", [False, True])
def test_only_some_chunks_of_the_truth_may_be_masked(stratify):
    problem = few(make("multiclass", weights="integer"))
    problem = replace(problem, y_true=np.ma.masked_where(np.arange(40) < 12, problem.y_true))
    lazy = replace(chunked(problem), y_true=da.from_array(problem.y_true, 17, asarray=False))
    assert_like_in_memory(problem, lazy, stratify=stratify)


def test_chunks_and_slices_may_have_weights_of_very_different_sizes():
    problem, rows = few(make("binary", (60,), weights="float")), np.arange(60)
    problem.weights[:] *= np.where(rows % 2, 1e-250, 1e250) * 2.0 ** (rows // 20 * 12)
    assert_like_in_memory(problem.but(by=rows % 2), chunked(problem, 20, 20, 20).but(by=rows % 2))


@pytest.mark.parametrize("stratify", [False, True])
def test_empty_chunks_draw_nothing(stratify):
    problem, sizes = few(make("binary", weights="float")), (0, 30, 0, 10)
    problem = problem.but(by=np.arange(40) // 16)
    lazy = chunked(problem, (sizes,), ((2,), sizes), (sizes,))
    assert_like_in_memory(problem, lazy, stratify=stratify)


@pytest.mark.parametrize(
    ("task", "options"),
    [("multilabel", {}), ("binary", {"by": "case", "summary": "mean"})],
)
def test_strata_that_cannot_vary_get_the_error_of_one_call(task, options):
    problem = make(task, classes=9).but(metrics="accuracy", stratify=True, **options)
    with pytest.raises(ValueError) as expected:
        problem.call(ge.bootstrap)
    with pytest.raises(ValueError) as found:
        chunked(problem).call(ge.bootstrap)
    assert str(found.value) == str(expected.value)
