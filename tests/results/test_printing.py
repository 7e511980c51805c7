"""Results as text and as data frames, whatever their models and classes are called."""

import numpy as np
import pytest

import gpueval as ge
from tests.reference import assert_same_bits

TRUTH = [0, 0, 1, 1, 1]
MODELS = {"poor": [0.6, 0.7, 0.2, 0.9, 0.1], "good": [0.1, 0.6, 0.7, 0.8, 0.9]}
ODD_NAMES = {
    "two\nlines": r"two\nlines",
    "\x1b[31mred": r"\x1b[31mred",
    "{0} %s $x$": "{0} %s $x$",
    "模型": "模型",
    ("lr", 0.1): "('lr', 0.1)",
    7: "7",
    None: "None",
}
RESULTS = {
    "confusion": lambda models: ge.confusion(TRUTH, models, task="binary"),
    "sweep": lambda models: ge.sweep(TRUTH, models, task="binary"),
    "report": lambda models: ge.evaluate(TRUTH, models, task="binary"),
    "bootstrap": lambda models: ge.bootstrap(TRUTH, models, task="binary", n_resamples=9),
    "interval": lambda models: ge.delong(TRUTH, models),
    "comparison": lambda models: ge.compare(TRUTH, models, task="binary", metric="f1"),
}


def words(result):
    return [line.split() for line in str(result).splitlines() if line]


def test_a_confusion_prints_each_class_and_the_averages():
    result = ge.confusion(list("nnyyy"), MODELS["good"], task="binary", pos_label="y")
    assert str(result).splitlines() == [
        "              precision  recall      f1  support",
        "n                1.0000  0.5000  0.6667        2",
        "y                0.7500  1.0000  0.8571        3",
        "",
        "accuracy                         0.8000",
        "macro avg        0.8750  0.7500  0.7619        5",
        "weighted avg     0.8500  0.8000  0.7810        5",
    ]


@pytest.mark.parametrize(("lead", "values"), [("accuracy", [0.8, 0.2]), ("error", [0.2, 0.8])])
def test_a_leaderboard_is_ranked_by_its_first_metric_in_that_metrics_direction(lead, values):
    report = ge.evaluate(TRUTH, MODELS, task="binary", metrics=[lead, {"misses": lambda c: c.fn}])
    good, poor = (f"{value:.4f}" for value in values)
    assert words(report) == [[lead, "misses"], ["good", good, "0"], ["poor", poor, "2"]]


def test_a_metric_of_each_class_has_a_row_or_a_column_for_each():
    models = {"poor": list("aaaa"), "good": list("abbb")}
    report = ge.evaluate(list("aabb"), models, task="multiclass", metrics=["accuracy", "recall"])
    assert words(report)[3:] == [
        ["good", "poor"],
        ["recall[a]", "0.5000", "1.0000"],
        ["recall[b]", "1.0000", "0.0000"],
    ]
    assert report.to_pandas().to_dict("index") == {
        "poor": {"accuracy": 0.5, "recall[a]": 1, "recall[b]": 0},
        "good": {"accuracy": 0.75, "recall[a]": 0.5, "recall[b]": 1},
    }


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_any_name_prints_on_one_line_with_no_control_characters(make):
    text = str(make(dict.fromkeys(ODD_NAMES, MODELS["good"])))
    lines = text.splitlines()
    assert all(line.isprintable() for line in lines)
    assert all(any(line.startswith(shown) for line in lines) for shown in ODD_NAMES.values())


def test_columns_line_up_beside_wide_and_combining_characters():
    models = dict.fromkeys(["abcd", "模型", "cafe\u0301"], MODELS["good"])
    lines = str(ge.evaluate(TRUTH, models, task="binary", metrics="accuracy")).splitlines()
    assert lines[1:] == [f"{name}    0.8000" for name in models]


@pytest.mark.parametrize("names", [list(ODD_NAMES), [("a", 1), ("a", 2)], [1, 0]])
def test_a_data_frame_keeps_the_names_as_they_were_given(names):
    models = dict.fromkeys(names, MODELS["good"])
    frame = RESULTS["report"](models).to_pandas()
    assert (frame.index.nlevels, frame.index.tolist()) == (1, names)
    assert RESULTS["comparison"](models).to_pandas()["second"].tolist()[0] == names[1]


def test_a_data_frame_has_a_level_for_each_model_axis():
    scores = np.random.default_rng(0).random((2, 3, 5))
    report = ge.evaluate(TRUTH, {"a": scores[0], "b": scores[1]}, task="binary")
    frame = report.to_pandas()
    assert frame.index.tolist() == [(name, fold) for name in "ab" for fold in range(3)]
    assert_same_bits(frame["roc_auc"].to_numpy(), report["roc_auc"].ravel())
    assert ["b,", "2"] in [line[:2] for line in words(report)]


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_many_models_print_shortened(make):
    text = str(make(np.tile(MODELS["good"], (150, 1))))
    assert "..." in text
    assert len(text.splitlines()) < 110


def test_many_classes_print_shortened_and_keep_both_ends():
    y = np.arange(5000)
    names = [line[0] for line in words(ge.confusion(y, y, task="multiclass"))]
    assert len(names) < 70
    assert {"0", "...", "4999"} <= set(names)
    names = [line[0] for line in words(ge.evaluate(y, y, task="multiclass", metrics="f1"))]
    assert {"f1[0]", "...", "f1[4999]"} <= set(names)


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0, "0.0000"), (3e-7, "3.00e-07"), (2.5e9, "2.50e+09"), (12345, "12,345"), (np.nan, "nan")],
)
def test_no_value_prints_as_a_zero_that_it_is_not(value, text):
    report = ge.evaluate(TRUTH, TRUTH, task="binary", metrics={"value": lambda c: value})
    assert words(report)[1][-1] == text


def test_a_missing_metric_lists_those_that_the_report_has():
    with pytest.raises(KeyError, match=r"no 'mcc', only \['f1'\]"):
        ge.evaluate(TRUTH, TRUTH, task="binary", metrics="f1")["mcc"]


def test_a_caption_counts_one_of_a_thing_in_the_singular():
    report = ge.bootstrap([1, 1], [1, 1], task="multiclass", by=[0, 1], n_resamples=1)
    assert "2 rows, 1 class, in 2 slices of 1 row.\n95% intervals from 1 resample," in str(report)
    assert "\n1 row, 1 label.\n" in str(ge.bootstrap([[1]], [[1]], task="multilabel"))
