import numpy as np
import pytest

import gpueval as ge
from gpueval import plot
from tests.plot.looking import legend_of, ticks_of

random = np.random.default_rng(0)
TRUTH = random.integers(2, size=300)
GOOD = 0.3 * TRUTH + 0.7 * random.random(300)
MODELS = {"_guess": random.random(300), r"$\good{$": GOOD, "twin": GOOD}
RANKED = [r"$\good{$", "twin", "_guess"]


def bars_of(ax):
    """The ends of each row's bar, from the top."""
    bars = sorted((s[0, 1], *s[:, 0]) for lines in ax.collections for s in lines.get_segments())
    assert ax.yaxis_inverted()
    return [bar[1:] for bar in bars]


@pytest.mark.parametrize("metric", ["roc_auc", "error"])
def test_a_comparison_is_ranked_and_coloured_by_its_test(metric):
    result = ge.compare(TRUTH, MODELS, task="binary", metric=metric, n_resamples=100)
    ax = plot.intervals(result)
    assert ticks_of(ax, "y") == RANKED
    assert legend_of(ax) == ["best", "inconclusive", "worse"]
    assert bars_of(ax) == [(result.interval.low[i], result.interval.high[i]) for i in (1, 2, 0)]
    assert ax.get_xlabel() == f"{metric}, with 95% interval"


def test_a_comparison_with_a_reference_is_coloured_against_it():
    result = ge.compare(TRUTH, MODELS, task="binary", metric="roc_auc", reference=RANKED[-1])
    assert legend_of(plot.intervals(result)) == ["better", "reference"]


def test_a_report_shows_each_metric_or_one():
    report = ge.bootstrap(TRUTH, MODELS, task="binary", metrics=["f1", "error"], n_resamples=50)
    ax = plot.intervals(report)
    assert ticks_of(ax, "y") == RANKED * 2 and legend_of(ax) == ["f1", "error"]
    error = report["error"]
    assert bars_of(plot.intervals(report, metric="error"))[2] == (error.low[0], error.high[0])


def test_a_metric_of_each_class_has_a_row_for_each():
    truth = np.array(["cat", "dog"])[TRUTH]
    models = {"a": truth, "b": truth[::-1]}
    report = ge.bootstrap(truth, models, task="multiclass", metrics="f1", n_resamples=20)
    names = ["a, f1[cat]", "a, f1[dog]", "b, f1[cat]", "b, f1[dog]"]
    assert ticks_of(plot.intervals(report), "y") == names


def test_an_interval_keeps_its_order():
    assert ticks_of(plot.intervals(ge.delong(TRUTH, MODELS)), "y") == list(MODELS)
    single = ge.delong(TRUTH, GOOD)
    assert bars_of(plot.intervals(single)) == [(single.low, single.high)]


def test_undefined_and_lopsided_intervals_are_drawn():
    estimate, low, high = np.array([[np.nan, 0.9], [np.nan, 0.5], [np.nan, 0.8]])
    ax = plot.intervals(ge.Interval(estimate, low, high, high - low, 0.9))
    assert [text.get_text() for text in ax.texts] == ["undefined"]
    assert ax.get_lines()[0].get_xdata()[1] == 0.9


def test_a_report_with_no_intervals_is_refused():
    with pytest.raises(TypeError, match=r"gpueval\.bootstrap"):
        plot.intervals(ge.evaluate(TRUTH, MODELS, task="binary"))


def test_what_has_no_intervals_or_no_metric_to_pick_is_refused():
    with pytest.raises(TypeError, match="but got a Sweep"):
        plot.intervals(ge.sweep(TRUTH, MODELS, task="binary"))
    with pytest.raises(ValueError, match="only a report has several"):
        plot.intervals(ge.delong(TRUTH, MODELS), metric="roc_auc")
