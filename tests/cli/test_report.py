"""`gpueval report` gives the numbers of the Python calls."""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import gpueval as ge

pytest.importorskip("duckdb")
pandas = pytest.importorskip("pandas")

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 3, 60)
PROBABILITIES = RNG.dirichlet(np.ones(3), (2, 60)) * 0.7 + 0.3 * np.eye(3)[Y]
ANIMALS = np.array(["cat", "dog", "fox"])
FRAME = pandas.DataFrame(
    {
        "class": Y,
        "animal": ANIMALS[Y],
        "sick": Y == 1,
        "state": np.where(Y == 1, "ill", "well"),
        "guess": ANIMALS[PROBABILITIES[1].argmax(1)],
        "site": RNG.choice([9, 10], 60),
        "patient": np.arange(60) // 2,
        "weight": RNG.random(60),
        **{f"is_{name}": (n == Y) * 1 for n, name in enumerate(ANIMALS)},
        **{f"a_{name}": PROBABILITIES[0, :, n] for n, name in enumerate(ANIMALS)},
        **{f"b_{name}": PROBABILITIES[1, :, n] for n, name in enumerate(ANIMALS)},
    }
)
DOGS = {"a_dog": PROBABILITIES[0, :, 1], "b_dog": PROBABILITIES[1, :, 1]}
BOTH = dict(zip("ab", PROBABILITIES, strict=True))
A, B = "a=a_cat,a_dog,a_fox", "b=b_cat,b_dog,b_fox"
BINARY = "--task binary --truth sick --models a_dog b_dog"


@pytest.fixture
def report(command):
    FRAME.to_csv("t.csv", index=False)
    return lambda flags: command(f"report t.csv {flags} --n-resamples 50")


def document(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out, parse_constant=pytest.fail)


def assert_rows_are(rows, expected):
    found = {}
    for row in rows:
        for field, ending in (("estimate", ""), ("low", "_low"), ("high", "_high")):
            tail = row["class"] if isinstance(row["class"], list) else [row["class"]]
            key = [row["model"], row["slice"], row["metric"] + ending, *tail]
            value = np.nan if row[field] is None else row[field]
            found["/".join(str(part) for part in key if part is not None)] = value
    np.testing.assert_equal(found, expected)


@pytest.mark.parametrize(
    ("flags", "truth", "models", "options"),
    [
        (BINARY, Y == 1, DOGS, {}),
        (
            "--task binary --truth state --pos-label ill --models a_dog b_dog --threshold 0.3",
            Y == 1,
            DOGS,
            {"threshold": 0.3},
        ),
        (
            f"{BINARY} --groups patient --sample-weight weight --metrics f1,roc_auc --thresholds 9",
            Y == 1,
            DOGS,
            {"groups": FRAME.patient, "sample_weight": FRAME.weight}
            | {"metrics": ["f1", "roc_auc"], "thresholds": 9},
        ),
        (f"{BINARY} --metrics ece pr_curve", Y == 1, DOGS, {"metrics": ["ece", "pr_curve"]}),
        (f"--task multiclass --truth class --models {A} {B}", Y, BOTH, {}),
        (
            f"--task multiclass --truth animal --models {A} {B} --metrics brier roc_curve",
            ANIMALS[Y],
            BOTH,
            {"labels": list(ANIMALS), "metrics": ["brier", "roc_curve"]},
        ),
        (
            f"--task multiclass --truth animal --models {A} b=b_fox,b_cat,b_dog --metrics mcc f1",
            ANIMALS[Y],
            BOTH,
            {"labels": list(ANIMALS), "metrics": ["mcc", "f1"]},
        ),
        (
            f"--task multiclass --truth animal --models {A} guess --ignore-index fox "
            "--labels cat,dog,fox --exclude-classes cat",
            ANIMALS[Y],
            {"a": BOTH["a"], "guess": FRAME.guess},
            {"labels": list(ANIMALS), "ignore_index": "fox", "exclude_classes": ["cat"]},
        ),
        (
            f"--task multilabel --truth is_cat,is_dog,is_fox --models {A} {B} "
            "--metrics f1_macro f1",
            FRAME[["is_cat", "is_dog", "is_fox"]],
            BOTH,
            {"metrics": ["f1_macro", "f1"]},
        ),
    ],
)
def test_the_json_has_the_numbers_of_the_python_calls(flags, truth, models, options, report):
    found = document(report(f"{flags} --by site --json"))
    options = options | {"task": flags.split()[1], "n_resamples": 50}
    overall = ge.bootstrap(truth, models, **options)
    sliced = ge.bootstrap(truth, models, by=FRAME.site, **options)
    assert_rows_are(found["rows"], overall.to_dict() | sliced.to_dict())
    counted = FRAME[FRAME.animal != options.get("ignore_index")]
    sizes = {None: len(counted), **counted.site.value_counts().sort_index()}
    assert list({row["slice"]: row["n"] for row in found["rows"]}.items()) == list(sizes.items())
    metric = next(iter(overall))
    options = {k: v for k, v in options.items() if k not in ("metrics", "thresholds")}
    expected = ge.compare(truth, models, metric=metric, **options)
    assert found["comparison"]["metric"] == metric
    assert found["comparison"]["pairs"][0]["p_value"] == expected.p_value[0, 1]


@pytest.mark.parametrize(
    ("name", "truth", "task", "models"),
    [
        ("niamey_rain", "obs", "binary", ["Logistic", "EMOS", "ENS", "EPC"]),
        ("cifar100_two_models", "truth", "multiclass", ["resnet110_pred", "densenet40_pred"]),
    ],
)
def test_published_tables(name, truth, task, models, command, shared):
    Path("t.csv").symlink_to(shared / "data" / f"{name}.csv")
    frame = pandas.read_csv("t.csv", engine="pyarrow")  # which rounds each float correctly
    line = f"report t.csv --truth {truth} --task {task} --models {' '.join(models)} --json"
    expected = ge.bootstrap(frame[truth], dict(frame[models]), task=task)
    assert_rows_are(document(command(line))["rows"], expected.to_dict())


def test_the_text_has_each_table(report):
    options = {"task": "binary", "n_resamples": 50}
    text = report(f"{BINARY} --by site --metrics f1").out
    assert str(ge.bootstrap(Y == 1, DOGS, metrics="f1", **options)) in text
    assert str(ge.compare(Y == 1, DOGS, metric="f1", **options)) in text
    assert str(ge.bootstrap(Y == 1, DOGS, metrics="f1", by=FRAME.site, **options)) in text


def test_one_model_has_no_comparison(report):
    assert (
        document(report("--task binary --truth sick --models a_dog --json"))["comparison"] is None
    )


def test_models_can_be_compared_on_their_worst_slice(report):
    options = {"task": "binary", "metric": "roc_auc", "n_resamples": 50}
    expected = ge.compare(Y == 1, DOGS, by=FRAME.site, summary="worst", **options)
    assert str(expected) in report(f"{BINARY} --by site --summary worst").out


def test_runs_are_columns(report):
    line = "--task binary --truth sick --models a=a_dog,b_dog b=a_cat,b_cat --runs --json"
    runs = {"a": PROBABILITIES[:, :, 1], "b": PROBABILITIES[:, :, 0]}
    expected = ge.compare(Y == 1, runs, task="binary", metric="roc_auc", runs=True, n_resamples=50)
    assert document(report(line))["comparison"]["pairs"][0]["p_value"] == expected.p_value[0, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task binary --truth state --models a_dog", "--pos-label"),
        ("--task binary --truth class --models a_dog", "of column 'class' is 2"),
        (f"--task binary --truth sick --models {A}", "only the positive class's"),
        ("--task binary --truth sick --models a_dog,b_dog", "Put spaces between models"),
        ("--task binary --truth sick --models a_dog a_dog", "twice"),
        ("--task binary --truth sick --models patient --metrics f1", "--threshold"),
        (f"--task multiclass --truth is_cat,is_dog --models {A}", "--task multilabel"),
        (f"{BINARY} --html t.csv", "the table itself"),
        (f"{BINARY} --html nowhere/page.html", "a folder that exists"),
    ],
)
def test_a_mistake_in_the_command_names_the_way_out(flags, message, report):
    assert message in report(flags).refusal


def test_without_the_extra_it_says_what_to_install(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    for module in ("table", "cells", "places", "predictions"):
        monkeypatch.delitem(sys.modules, f"gpueval.cli.{module}", raising=False)
    assert "gpueval[tables]" in report(BINARY).refusal


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    @property
    def figures(self):
        return [found["alt"].partition(",")[0] for tag, found in self.tags if tag == "img"]


CURVES = ["ROC curves", "Precision and recall", "Calibration"]


@pytest.mark.parametrize(
    ("flags", "figures"),
    [
        (f"{BINARY} --by site", [*CURVES, "Confusion matrix", "Each slice"]),
        (f"--task multiclass --truth animal --models {A} {B}", [*CURVES, "Confusion matrix"]),
        ("--task multiclass --truth animal --models guess", ["Confusion matrix"]),
    ],
)
def test_the_page_has_the_figures_that_the_input_allows(flags, figures, report):
    assert report(f"{flags} --html page.html").status == 0
    assert Page("page.html").figures == figures


def test_the_page_is_self_contained_and_names_stay_text(command):
    model, site = "<script>$\\frac$</script>", '"><img/src=x>'
    frame = FRAME.rename(columns={"a_dog": model}).assign(site=np.where(Y, site, "&amp;"))
    frame.to_csv("<b>.csv", index=False)
    line = f"report <b>.csv --task binary --truth sick --models {model} b_dog --by site"
    assert command(f"{line} --n-resamples 20 --html page.html").status == 0
    page = Page("page.html")
    assert all(name in page.text for name in (model, site, "&amp;", "<b>.csv"))
    assert not {"script", "b", "link"} & {tag for tag, _ in page.tags}
    sources = [found["src"] for _, found in page.tags if "src" in found]
    assert len(sources) == 5 and all(source.startswith("data:") for source in sources)
