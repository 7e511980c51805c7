from itertools import pairwise

import numpy as np
import pytest
from matplotlib import pyplot

import gpueval as ge
from gpueval import plot
from tests.plot.looking import ticks_of

MATRIX = np.array([[6, 2, 0], [1, 3, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    ("normalize", "expected", "corner"),
    [
        (None, MATRIX, "6"),
        ("true", MATRIX / [[8], [4], [1]], "0.75"),
        ("pred", MATRIX / [7, 5, 1], "0.86"),
        ("all", MATRIX / 12, "0.50"),
    ],
)
def test_cells_show_counts_or_shares(normalize, expected, corner):
    ax = plot.confusion(ge.Confusion.from_matrix(MATRIX, task="multiclass"), normalize=normalize)
    assert np.array_equal(ax.images[0].get_array(), expected)
    assert len(ax.texts) == 9 and ax.texts[0].get_text() == corner
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True", "Predicted")


def test_each_model_gets_a_panel_and_names_stay_text():
    labels = [r"$\bad{$", "_b"]
    models = {r"$\worse{$": labels, "b": labels[::-1]}
    result = ge.confusion(labels, models, task="multiclass", labels=labels)
    first, second = plot.confusion(result)
    assert ticks_of(first, "x") == ticks_of(second, "y") == labels
    assert [first.get_title(), second.get_title()] == list(models)
    assert np.array_equal(second.images[0].get_array(), [[0, 1], [1, 0]])
    ax = pyplot.subplots()[1]
    with pytest.raises(ValueError, match="2 models and 1 axes"):
        plot.confusion(result, ax)
    assert plot.confusion(result["b"], ax) is ax


def test_each_label_of_a_multilabel_task_is_a_row():
    result = ge.Confusion.from_matrix(np.arange(12).reshape(3, 2, 2), task="multilabel")
    ax = plot.confusion(result)
    columns = dict(zip(ticks_of(ax, "x"), ax.images[0].get_array().T, strict=True))
    for name in ("tn", "fp", "fn", "tp"):
        assert np.array_equal(columns[name.upper()], getattr(result, name))


@pytest.mark.parametrize(("classes", "named"), [(100, 100), (1000, 50)])
def test_the_names_of_many_classes_are_legible_and_do_not_overlap(classes, named):
    labels = [f"class {i}" for i in range(classes)]
    ax = plot.confusion(ge.confusion(labels, labels, task="multiclass", labels=labels))
    assert len(ticks_of(ax, "x")) >= named and not ax.texts
    for ticks in (ax.get_xticklabels(), ax.get_yticklabels()):
        assert ticks[0].get_fontsize() >= 6
        assert not any(
            a.get_window_extent().overlaps(b.get_window_extent()) for a, b in pairwise(ticks)
        )


def test_a_grid_of_panels_has_no_empty_one_and_too_many_are_refused():
    panels = plot.confusion(ge.Confusion.from_matrix([MATRIX] * 5, task="multiclass"))
    assert panels[0].figure.axes == list(panels)
    with pytest.raises(ValueError, match="17 models are too many panels"):
        plot.confusion(ge.Confusion.from_matrix([MATRIX] * 17, task="multiclass"))


def test_counts_too_long_for_their_cells_are_not_written():
    result = ge.Confusion.from_matrix(np.full((10, 10), 10**12), task="multiclass")
    assert not plot.confusion(result).texts
