import numpy as np
import pytest
from matplotlib import pyplot

import gpueval as ge
from gpueval import plot
from gpueval.plot.thinning import thinned
from tests.plot.looking import legend_of, pixels_of

random = np.random.default_rng(0)
TRUTH = (random.random(400) < 0.3).astype(int)
SCORES = (0.3 * TRUTH + 0.7 * random.random((2, 400))).round(2)
TAGS = random.random((400, 3)) < 0.3
COLUMNS = (0.3 * TAGS + 0.7 * random.random((2, 400, 3))).round(2)
CURVES = [plot.roc, plot.pr, plot.thresholds]


def area_under(line):
    x, y = line.get_data()
    return np.trapezoid(y, x) if line.get_drawstyle() == "default" else np.diff(x) @ y[1:]


@pytest.mark.parametrize("grid", [None, 11])
@pytest.mark.parametrize(
    ("draw", "name", "method"), [(plot.roc, "AUC", "roc_auc"), (plot.pr, "AP", "average_precision")]
)
class TestAreas:
    def test_each_model_has_a_line_with_the_area_in_its_legend(self, draw, name, method, grid):
        sweep = ge.sweep(TRUTH, {"a": SCORES[0], "b": SCORES[1]}, task="binary", thresholds=grid)
        ax, areas = draw(sweep), getattr(sweep, method)()
        *lines, no_skill = ax.get_lines()
        assert legend_of(ax)[:2] == [f"a ({name} {areas[0]:.4f})", f"b ({name} {areas[1]:.4f})"]
        assert [area_under(line) for line in lines] == pytest.approx(areas)
        assert no_skill.get_linestyle() == "--"
        assert area_under(no_skill) == pytest.approx(0.5 if name == "AUC" else TRUTH.mean())

    def test_classes_are_averaged_picked_or_drawn_each(self, draw, name, method, grid):
        sweep = ge.sweep(TAGS, COLUMNS, task="multilabel", labels=list("xyz"), thresholds=grid)
        areas = getattr(sweep, method)()
        for ax, expected in [
            (draw(sweep), areas.mean(axis=1)),
            (draw(sweep, for_class="y"), areas[:, 1]),
            (draw(sweep[1]), areas[1]),
            (draw(sweep[1], average="macro"), [areas[1].mean()]),
            (draw(sweep[1]["z"]), [areas[1, 2]]),
        ]:
            lines = ax.get_lines()[:-1]
            assert [area_under(line) for line in lines] == pytest.approx(expected, abs=1e-3)
            for line, area in zip(lines, expected, strict=True):
                assert line.get_label().endswith(f"({name} {area:.4f})")

    def test_a_class_with_no_positives_is_undefined_and_left_out(self, draw, name, method, grid):
        sweep = ge.sweep(TRUTH, COLUMNS[0], task="multiclass", thresholds=grid)
        assert f"2 ({name} undefined)" in legend_of(draw(sweep))
        line = draw(sweep, average="macro").get_lines()[0]
        assert area_under(line) == pytest.approx(getattr(sweep, method)("macro"), abs=1e-3)


@pytest.mark.parametrize("grid", [None, [0.7, 0.2, 0.5]])
def test_a_threshold_plot_shows_what_each_threshold_gives(grid):
    ax = plot.thresholds(ge.sweep(TRUTH, SCORES[0], task="binary", thresholds=grid))
    assert legend_of(ax) == ["precision", "recall", "f1"]
    cuts, f1 = ax.get_lines()[2].get_data()
    assert (np.diff(cuts) > 0).all()
    assert list(f1) == [
        ge.confusion(TRUTH, SCORES[0], task="binary", threshold=t).f1() for t in cuts
    ]


def test_a_threshold_plot_of_many_models_and_metrics():
    sweep = ge.sweep(TAGS, COLUMNS, task="multilabel")
    ax = plot.thresholds(sweep, metrics=["f1", {"cost": lambda s: s.fp + 5 * s.fn}])
    assert legend_of(ax) == ["model 0", "model 1", "f1", "cost"]
    cuts, f1 = ax.get_lines()[1].get_data()
    at = ge.confusion(TAGS, COLUMNS[1], task="multilabel", threshold=cuts[2000])
    assert f1[2000] == pytest.approx(at.f1("macro"))


@pytest.mark.parametrize("draw", CURVES)
def test_names_stay_text_and_calls_add_to_one_legend(draw):
    names, ax = ["_hidden", r"$\nothing{$", "two\nlines", "d"], pyplot.subplots()[1]
    for pair in (names[:2], names[2:]):
        assert draw(ge.sweep(TRUTH, dict(zip(pair, SCORES, strict=True)), task="binary"), ax) is ax
    shown = [text.split(" (")[0] for text in legend_of(ax) if not text.startswith("no skill")]
    assert shown == ["_hidden", r"$\nothing{$", r"two\nlines", "d"]


@pytest.mark.parametrize("draw", CURVES)
@pytest.mark.parametrize("scores", [[], [0.5] * 4, [-np.inf, 1, 2, np.inf], [1, 2, 3, 4]])
def test_degenerate_scores_draw_only_finite_points(draw, scores):
    ax = draw(ge.sweep(np.arange(len(scores)) % 2, np.array(scores), task="binary"))
    assert legend_of(ax)
    assert all(np.isfinite(line.get_xydata()).all() for line in ax.get_lines())


def test_of_a_hundred_classes_the_worst_are_named():
    truth = np.arange(3000) % 100
    scores = 0.7 * random.random((3000, 100)) + 0.3 * np.eye(100)[truth]
    sweep = ge.sweep(truth, scores, task="multiclass")
    ax = plot.roc(sweep)
    *named, others, _ = legend_of(ax)
    assert [int(text.split()[0]) for text in named] == list(sweep.roc_auc().argsort()[:10])
    assert others == "90 other classes" and len(ax.get_lines()) == 101


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_thinning_leaves_the_picture_as_it_was(scale):
    truth = random.random(300_000) < 0.2
    sweep = ge.sweep(truth, truth + random.normal(size=len(truth)), task="binary")
    ax = plot.pr(sweep)
    ax.set(xlim=(1e-4, 1), xscale=scale)
    ax.get_legend().remove()
    line, before = ax.get_lines()[0], pixels_of(ax)
    assert len(line.get_xdata()) < 11_000
    precision, recall, _ = sweep.pr_curve()
    line.set_data(recall, precision)
    assert (abs(pixels_of(ax) - before).max(axis=-1) > 64).mean() < 1e-3


def test_thinning_keeps_the_ends_and_lone_spikes_of_ten_million_points():
    x, y = np.linspace(0, 1, 10_000_000, dtype=np.float32), np.zeros(10_000_000, np.float32)
    y[[1_234_567, 7_654_321]] = 1, -1
    x, y = thinned(x, y)
    assert len(x) < 11_000 and (x[0], x[-1], y.min(), y.max()) == (0, 1, -1, 1)


def test_mistakes_name_the_way_out_and_open_no_figure():
    sweep = ge.sweep(TAGS, COLUMNS, task="multilabel", thresholds=5)
    with pytest.raises(TypeError, match=r"gpueval\.sweep\(\), but got a Confusion"):
        plot.roc(ge.confusion(TRUTH, SCORES, task="binary"))
    with pytest.raises(ValueError, match=r"one of the labels, \[0, 1, 2\]"):
        plot.pr(sweep, for_class="x")
    with pytest.raises(ValueError, match="Leave out average"):
        plot.pr(sweep[0][0], average="macro")
    with pytest.raises(ValueError, match="Use 'macro' or None"):
        plot.roc(sweep, average="micro")
    with pytest.raises(ValueError, match="Pass only one"):
        plot.roc(sweep, average="macro", for_class=0)
    for metric in ("roc_auc", "f1_macro"):
        with pytest.raises(ValueError, match="Name a count metric"):
            plot.thresholds(sweep, metrics=metric)
    assert not pyplot.get_fignums()
