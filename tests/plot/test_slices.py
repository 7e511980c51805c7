"""Pictures of results with slices."""

import numpy as np
import pytest

import gpueval as ge
from tests.memory import peak_bytes
from tests.plot.looking import legend_of, ticks_of

Y, SITE = [0, 1, 1, 0, 1], ["b", "b", "b", "$a$", "$a$"]
SCORES = [0.5, 0.2, 0.9, 0.1, 0.7]
NAMES = ["$a$ (n=2, 1 pos.)", "b (n=3, 2 pos.)"]


def test_curves_and_panels_name_each_slice_and_its_size():
    ax = ge.plot.roc(ge.sweep(Y, SCORES, task="binary", by=SITE))
    assert legend_of(ax)[:2] == [f"{NAMES[0]} (AUC 1.0000)", f"{NAMES[1]} (AUC 0.5000)"]
    panels = ge.plot.confusion(ge.confusion(Y, SCORES, task="binary", by=SITE))
    assert [panel.get_title() for panel in panels] == NAMES
    assert panels[1].images[0].get_array().tolist() == [[1, 0], [1, 1]]


def test_a_forest_plot_keeps_each_slices_models_together():
    models = {"old": SCORES, "new": Y}
    report = ge.bootstrap(Y, models, task="binary", metrics="recall", by=SITE, n_resamples=9)
    ax = ge.plot.intervals(report)
    expected = [name.replace(" (", f", {model} (") for name in NAMES for model in models]
    assert ticks_of(ax, "y") == expected
    assert ax.get_lines()[0].get_xydata().tolist() == [[1, 0], [0.5, 2]]


def test_of_very_many_slices_the_worst_is_among_those_drawn():
    y, ids = np.arange(4000) % 2, np.arange(4000) // 2
    scores = np.where(ids == 777, 1.0 - y, y)
    ax = ge.plot.roc(ge.sweep(y, scores, task="binary", by=ids))
    assert legend_of(ax)[0] == "777 (n=2, 1 pos.) (AUC 0.0000)"
    assert ax.get_legend().get_title().get_text() == "200 of 2,000 slices"
    ax = ge.plot.intervals(
        ge.bootstrap(y, scores, task="binary", metrics="error", by=ids, n_resamples=9)
    )
    assert "777 (n=2, 1 pos.)" in ticks_of(ax, "y")
    assert ax.get_ylabel().startswith("60 of 2,000 slices")
    with pytest.raises(ValueError, match="2,000 slices are too many"):
        ge.plot.confusion(ge.confusion(y, scores, task="binary", by=ids))


@pytest.mark.parametrize("plot", ["roc", "pr", "thresholds"])
def test_one_long_slice_among_many_short_ones_costs_only_its_rows(plot):
    rng, rows = np.random.default_rng(0), np.arange(10_000)
    ids = np.where(rows < 5000, 0, rows // 2)
    curves = ge.sweep(rows % 2, rng.random(len(rows)), task="binary", by=ids)
    assert peak_bytes(lambda: getattr(ge.plot, plot)(curves)) < 2500 * 5000 * 8 / 4
