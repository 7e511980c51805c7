"""Bands around a bootstrap's whole curves."""

import numpy as np
import pytest

import gpueval as ge
from gpueval import plot

from .looking import legend_of

RNG = np.random.default_rng(0)
TRUTH = RNG.random(200) < 0.3
MODELS = {"$a$": TRUTH + RNG.normal(size=200), "_b": 2 * TRUTH + RNG.normal(size=200)}
CLASSES = RNG.integers(3, size=150)
SCORES = np.eye(3)[CLASSES] + RNG.normal(size=(2, 150, 3))


def resampled(metrics, y=TRUTH, scores=MODELS, task="binary", **options):
    return ge.bootstrap(y, scores, task=task, metrics=metrics, n_resamples=40, **options)


@pytest.mark.parametrize(
    ("draw", "curve", "area", "word"),
    [(plot.roc, "roc_curve", "roc_auc", "AUC"), (plot.pr, "pr_curve", "average_precision", "AP")],
)
def test_a_band_is_the_interval_and_the_legend_has_the_areas(draw, curve, area, word):
    report, areas = resampled(curve), resampled(area)[area]
    ax = draw(report)
    assert list(report) == [curve]
    assert legend_of(ax)[:2] == [
        f"{m} ({word} {areas.text_at((i,))})" for i, m in enumerate(MODELS)
    ]
    assert "95%" in ax.get_legend().get_title().get_text()
    for model, (line, band) in enumerate(zip(ax.get_lines()[:2], ax.collections, strict=True)):
        np.testing.assert_array_equal(line.get_ydata()[-101:], report[curve].estimate[model])
        corners = set(map(tuple, band.get_paths()[0].vertices))
        ends = report[curve].low[model], report[curve].high[model]
        assert corners == {(i / 100, end[i]) for i in range(101) for end in ends}


def test_the_no_skill_precision_follows_the_weights():
    weights = np.where(TRUTH, 3.0, 1.0)
    ax = plot.pr(resampled("pr_curve", sample_weight=weights))
    assert ax.get_lines()[-1].get_ydata()[0] == pytest.approx(np.average(TRUTH, weights=weights))


def test_classes_get_a_band_each_or_one_around_their_average():
    options = {"y": CLASSES, "task": "multiclass", "raw_scores": True}
    one = resampled("roc_curve", scores=SCORES[0], **options)
    assert len(plot.roc(one).collections) == 3
    both = resampled({"each": "roc_curve", "mean": "roc_curve_macro"}, scores=SCORES, **options)
    for ax, heights in [
        (plot.roc(both), both["mean"].estimate[1]),
        (plot.roc(both, for_class=2), both["each"].estimate[1, 2]),
    ]:
        np.testing.assert_array_equal(ax.get_lines()[1].get_ydata()[1:], heights)
    with pytest.raises(ValueError, match=r"roc_curve_macro.*for_class"):
        plot.roc(resampled("roc_curve", scores=SCORES, **options))
    with pytest.raises(ValueError, match="no 'pr_curve'"):
        plot.pr(one)


@pytest.mark.parametrize(("summary", "bands"), [(None, 4), ("mean", 2), ("worst", 2)])
def test_slices_get_a_band_each_or_one_for_their_summary(summary, bands):
    report = resampled(["roc_curve", "pr_curve"], by=np.arange(200) % 2, summary=summary)
    assert len(plot.roc(report).collections) == len(plot.pr(report).collections) == bands


def test_a_report_with_no_intervals_gets_lines_alone():
    ax = plot.roc(ge.evaluate(TRUTH, MODELS, task="binary", metrics="roc_curve"))
    assert legend_of(ax) == [*MODELS, "no skill"] and not ax.collections


def test_a_curves_values_are_named_by_their_rate():
    report = resampled(["eer", "roc_curve"])
    assert report.to_dict()["_b/roc_curve/0.05"] == report["roc_curve"].estimate[1, 5]
    assert report["roc_curve"].to_pandas().index.names == ["model", "fpr"]
    assert len(plot.intervals(report).get_yticks()) == 2
