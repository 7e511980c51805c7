"""What a seed draws: the stream, its distribution, strata and groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gpueval as ge
from gpueval.backends.cpu import resampler
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS, make

SUPPORT = {"support": lambda c: c.support}
UNLIKELY = 1e-4


def times_drawn(rows, n_resamples, **options):
    """(resamples, rows): each row is a class of its own, so its support is its multiplicity."""
    y = np.arange(rows)
    report = ge.bootstrap(
        y, y, task="multiclass", metrics=SUPPORT, n_resamples=n_resamples, **options
    )
    return report["support"].samples.T.astype(int)


def philox_resamples(rows, count, seed):
    """The documented stream, from NumPy's generators alone."""
    key = np.random.SeedSequence(seed).generate_state(2, np.uint64)
    sizes = [2**15] * (rows >> 15) + [2**bit for bit in range(14, -1, -1) if rows >> bit & 1]
    starts, stride = np.cumsum([0, *sizes[:-1]]), 16 * -(-rows // 16)
    blocks = np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, 1]))
    words = np.random.Philox(key=key).random_raw(stride * count // 4).view("<u2")
    resamples = []
    for own in words.reshape(count, stride)[:, :rows]:
        landed = blocks.multinomial(rows, np.divide(sizes, rows))
        resamples.append(np.repeat(starts, landed) + own % np.repeat(sizes, landed))
    return np.array(resamples)


@pytest.mark.parametrize(("rows", "seed"), [(1, 0), (16, 1), (37, 2**100), (1000, 3), (33_001, 4)])
def test_draws_are_numpys_philox_stream(rows, seed, backend):
    rng = np.random.default_rng(rows)
    y, scores = rng.random(rows) < 0.5, rng.random(rows)
    options = {"task": "binary", "metrics": ["average_precision", "accuracy"]}
    assert_same_bits(
        ge.bootstrap(y, scores, n_resamples=3, seed=seed, **options),
        ge.bootstrap(
            y, scores, resamples=philox_resamples(rows, 3, seed), backend="numpy", **options
        ),
    )


@pytest.mark.parametrize("rows", [3, 13, 100])
def test_rows_are_drawn_uniformly_and_independently(rows):
    drawn = times_drawn(rows, 3000)
    assert (drawn.sum(axis=1) == rows).all()
    assert stats.chisquare(drawn.sum(axis=0)).pvalue > UNLIKELY
    # If the blocks had fixed shares, the last rows would vary too little.
    np.testing.assert_allclose(drawn.var(axis=0), 1 - 1 / rows, rtol=0.15)
    assert abs(np.corrcoef(drawn[1:].ravel(), drawn[:-1].ravel())[0, 1]) < 0.04


def test_seeds_differ_and_more_resamples_extend_fewer():
    drawn = times_drawn(20, 50, seed=5)
    np.testing.assert_array_equal(times_drawn(20, 7, seed=np.int64(5)), drawn[:7])
    assert not (times_drawn(20, 50, seed=6) == drawn).all(axis=1).any()


WAYS = {
    "rows": {},
    "bca": {"method": "bca"},
    "strata": {"stratify": True},
    "groups": {"groups": np.arange(600) % 37},
    "cells": {"metrics": ["f1", "mcc"]},
    "cells-in-strata": {"metrics": ["f1", "mcc"], "stratify": True, "method": "bca"},
}


def seeded(way, **options):
    problem = make("binary", (600,)).but(metrics=["roc_auc", "average_precision", "f1"])
    return problem.call(ge.bootstrap, n_resamples=41, **WAYS[way], **options)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("batch", "threads"), [(1, 1), (7, 2), (16, 4)])
def test_batches_and_threads_change_no_bit(way, batch, threads, monkeypatch):
    expected = seeded(way)
    monkeypatch.setattr(resampler, "_BATCH_VALUES", 0)
    monkeypatch.setattr(resampler, "_LANE_BYTES", 2 * batch)
    monkeypatch.setenv("GPUEVAL_THREADS", str(threads))
    assert_same_bits(seeded(way), expected)


@pytest.mark.parametrize("way", WAYS)
def test_both_backends_draw_alike(way, gpu):
    report = seeded(way)
    assert report.backend == "cupy"
    assert_same_bits(report, seeded(way, backend="numpy"))


@pytest.mark.parametrize("name", PROBLEMS)
def test_seeded_intervals_have_the_same_bits_on_both_backends(name, gpu):
    report = PROBLEMS[name].call(ge.bootstrap, n_resamples=5)
    assert_same_bits(report, PROBLEMS[name].call(ge.bootstrap, n_resamples=5, backend="numpy"))


def test_models_and_metrics_share_their_resamples():
    problem = make("binary", (900,), models=1)
    twins = {"a": problem.y_pred[0], "b": problem.y_pred[0].astype(np.float64)}
    for metrics in (["recall", "fnr"], ["recall", "fnr", "roc_auc"]):
        report = ge.bootstrap(problem.y_true, twins, task="binary", metrics=metrics, n_resamples=30)
        recall = report["recall"].samples
        np.testing.assert_array_equal(recall[0], recall[1])
        np.testing.assert_allclose(recall + report["fnr"].samples, 1, rtol=0, atol=1e-15)


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("areas", [[], ["roc_auc_macro"]])
@pytest.mark.parametrize("ignore", [None, -100])
def test_stratify_keeps_the_class_sizes(rows, areas, ignore):
    problem = make("multiclass", (rows,), models=1, ignore=ignore)
    report = problem.call(
        ge.bootstrap, metrics=[SUPPORT, "accuracy", *areas], stratify=True, n_resamples=40
    )
    sizes = np.bincount(problem.y_true[problem.y_true >= 0])
    assert (report["support"].samples == sizes[:, None]).all()
    assert report["accuracy"].std_error > 0


def test_stratify_keeps_the_size_of_every_label():
    problem = make("multilabel", (200,), models=1)
    report = problem.call(ge.bootstrap, metrics=[SUPPORT, "f1"], stratify=True, n_resamples=40)
    assert (report["support"].samples == problem.y_true.sum(axis=0)[:, None]).all()
    assert (report["f1"].std_error > 0).all()


@pytest.mark.parametrize("areas", [[], ["roc_auc"]])
def test_stratified_recall_is_binomial(areas):
    y = np.repeat([0, 1, 1], [900, 70, 30])
    scores = np.repeat([0.2, 0.9, 0.1], [900, 70, 30])
    order = np.random.default_rng(0).permutation(1000)
    recall = ge.bootstrap(
        y[order], scores[order], task="binary", metrics=["recall", *areas], stratify=True
    )["recall"]
    assert recall.samples.mean() == pytest.approx(0.7, abs=0.005)
    assert recall.std_error == pytest.approx(np.sqrt(0.7 * 0.3 / 100), rel=0.08)


@pytest.mark.parametrize("weights", [None, "integer", "halves"])
def test_interchangeable_rows_have_the_distribution_of_drawn_rows(weights):
    problem = make("binary", (1600,), weights=weights and "integer")
    y, right = problem.y_true, (problem.y_pred > 0.5) == problem.y_true
    weight = np.ones(1600, int) if weights is None else problem.weights
    weight = weight / 2 if weights == "halves" else weight
    samples = ge.bootstrap(
        y,
        problem.y_pred,
        task="binary",
        metrics="accuracy",
        sample_weight=weights and weight,
        n_resamples=3000,
    )["accuracy"].samples
    rows = np.random.default_rng(9).integers(0, 1600, (3000, 1600))
    plain = (right * weight)[:, rows].sum(axis=-1) / weight[rows].sum(axis=-1)
    for ours, theirs in [*zip(samples, plain, strict=True), (np.diff(samples.T), np.diff(plain.T))]:
        assert stats.ks_2samp(ours.ravel().round(9), theirs.ravel().round(9)).pvalue > UNLIKELY


def test_groups_are_drawn_whole_and_equally_often():
    groups = np.array([5, -1, 5, 9, 5, 9, 70])
    drawn = times_drawn(7, 2000, groups=groups)
    np.testing.assert_array_equal(drawn, drawn[:, [0, 1, 0, 3, 0, 3, 6]])
    each = drawn[:, [0, 1, 3, 6]]
    assert (each.sum(axis=1) == 4).all()
    assert each.max() == 4
    assert stats.chisquare(each.sum(axis=0)).pvalue > UNLIKELY


@pytest.mark.parametrize("size", [2, 20])
@pytest.mark.parametrize("name", ["binary-float-weights", "multiclass", "multilabel-ignored"])
def test_a_group_bootstrap_equals_a_loop_over_the_drawn_groups(name, size, backend):
    problem = PROBLEMS[name].take(np.arange(120) % 40)
    groups = np.random.default_rng(0).permutation(120) // size
    report = problem.call(ge.bootstrap, groups=groups, n_resamples=4, seed=3)
    for number, drawn in enumerate(philox_resamples(120 // size, 4, seed=3)):
        rows = np.concatenate([np.flatnonzero(groups == group) for group in drawn])
        for metric, value in problem.take(rows).evaluate().items():
            np.testing.assert_array_equal(report[metric].samples[..., number], value, metric)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda g: g[:, None],
        lambda g: g + 0.5,
        lambda g: g.astype(np.uint64) + np.uint64(2**63),
        lambda g: [f"patient {i}" for i in g],
        lambda g: pd.Series([f"patient {i}" for i in g]),
        lambda g: pd.Series(g, dtype="category"),
        lambda g: pd.Series(g, dtype="Int64"),
        lambda g: pd.Series([f"p{i}" for i in g], dtype=pd.CategoricalDtype(["p2", "p1", "p0"])),
    ],
)
def test_groups_draw_alike_in_any_form(convert):
    groups = np.array([2, 0, 1, 0, 2, 2])
    np.testing.assert_array_equal(
        times_drawn(6, 20, groups=convert(groups)), times_drawn(6, 20, groups=groups)
    )


def test_masks_are_drawn_as_whole_images_unless_groups_say_otherwise():
    y = np.arange(12).reshape(4, 3)

    def drawn(**options):
        report = ge.bootstrap(y, y, task="multiclass", metrics=SUPPORT, n_resamples=50, **options)
        return report["support"].samples.T

    images = np.repeat(times_drawn(4, 50), 3, axis=1)
    np.testing.assert_array_equal(drawn(), images)
    np.testing.assert_array_equal(drawn(groups=y), times_drawn(12, 50))
    np.testing.assert_array_equal(drawn(groups=[0, 0, 1, 1]), np.repeat(times_drawn(2, 50), 6, 1))


def test_stratified_groups_keep_the_number_of_groups_in_each_class():
    groups = np.arange(60) % 20
    y = groups < 6
    report = ge.bootstrap(
        y,
        np.arange(60) % 7 < 3,
        task="binary",
        metrics=[SUPPORT, "f1"],
        groups=groups,
        stratify=True,
    )
    assert (report["support"].samples == 18).all()
    assert report["f1"].std_error > 0
