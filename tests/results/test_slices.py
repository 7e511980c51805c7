"""Results with slices: picking, printing and frames."""

import numpy as np
import pandas as pd
import pytest

import gpueval as ge
from tests.reference import assert_same_bits

ORDER = ["low", "mid", "high"]
rng = np.random.default_rng(0)
SITE = pd.Series(pd.Categorical(rng.choice(ORDER, 90), ORDER, ordered=True), name="site")
Y = rng.integers(2, size=90)
MODELS = {"old": rng.random(90), "new": 0.3 * Y + 0.7 * rng.random(90)}
ROWS = {site: (site == SITE).to_numpy() for site in ORDER}
RESULTS = {
    "confusion": ge.confusion,
    "sweep": ge.sweep,
    "report": ge.evaluate,
    "point": lambda *arrays, **options: ge.sweep(*arrays, **options).best_threshold("f1"),
}


def test_a_picked_slice_of_a_confusion_is_that_of_its_rows():
    result = ge.confusion(Y, MODELS, task="binary", by=SITE)["new"]
    for (site, rows), part in zip(ROWS.items(), result, strict=True):
        alone = ge.confusion(Y[rows], MODELS["new"][rows], task="binary")
        assert str(part) == str(result[site]) == str(alone)
    some = result[["high", "low"]]
    assert (some.slices, some.tp.tolist()) == (["high", "low"], result.tp[[2, 0]].tolist())
    assert some.to_pandas()["rows"].tolist() == [ROWS["high"].sum(), ROWS["low"].sum()]
    with pytest.raises(KeyError, match="no slice 'top'"):
        result["top"]


@pytest.mark.parametrize("grid", [None, 7])
def test_a_picked_slice_of_a_sweep_is_that_of_its_rows(grid):
    truth = np.stack([Y, 1 - Y], axis=1)
    scores = np.stack(list(MODELS.values()), axis=1)
    options = {"task": "multilabel", "thresholds": grid, "labels": ["a", "b"]}
    result = ge.sweep(truth, {"x": 1 - scores, "y": scores}, by=SITE, **options)
    point = result.best_threshold("f1")
    assert (point.slices, point.labels) == (ORDER, ["a", "b"])
    for place, (site, rows) in enumerate(ROWS.items()):
        part, alone = result["y"][site], ge.sweep(truth[rows], scores[rows], **options)
        assert part.to_pandas().equals(alone.to_pandas())
        assert part["b"].roc_auc() == alone.roc_auc()[1] == result.roc_auc()[1, place, 1]
        assert part.average_precision("micro") == alone.average_precision("micro")
        assert_same_bits(point.threshold[1, place], alone.best_threshold("f1").threshold)


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
def test_tables_and_frames_keep_the_order_and_show_the_sizes(make):
    result = make(Y, MODELS, task="binary", by=SITE)
    expected = [
        [model, site, str(rows.sum()), str(Y[rows].sum())]
        for model in MODELS
        for site, rows in ROWS.items()
    ]
    assert [line.split()[:4] for line in str(result).splitlines()[-6:]] == expected
    frame = result.to_pandas().reset_index()[["model", "site", "rows", "positives"]]
    assert frame.drop_duplicates().astype(str).to_numpy().tolist() == expected


def test_several_columns_name_a_slice_together():
    by = {"site": SITE, "odd": np.arange(90) % 2}
    metrics = {"rows": lambda c: c.tp, "f1": "f1"}
    report = ge.evaluate(Y, MODELS["new"], task="binary", metrics=metrics, by=by)
    frame = report.to_pandas()
    assert frame.index.tolist() == report.slices
    assert frame["rows"].tolist() == report["rows"].tolist()
    assert frame["rows (2)"].sum() == 90
    assert report.to_dict()["mid/1/f1"] == frame.loc[("mid", 1), "f1"] == report["f1"][3]


@pytest.mark.parametrize(
    ("ids", "shown"),
    [
        (np.array(["2024-03-01"], "M8[ns]"), "2024-03-01"),
        (np.array(["2024-03-01T08:30"], "M8[us]"), "2024-03-01T08:30:00"),
        (np.float16([0.5]), "0.5"),
    ],
)
def test_ids_show_plainly(ids, shown):
    report = ge.evaluate([1], [1], task="binary", metrics="f1", by=ids)
    assert report.to_dict() == {f"{shown}/f1": 1}
    assert report.to_pandas().loc[ids[0], "f1"] == 1


def test_a_metric_function_must_keep_the_slices():
    with pytest.raises(ValueError, match=r"\(2, 3\) first"):
        ge.evaluate(Y, MODELS, task="binary", by=SITE, metrics={"all": lambda c: c.tp.sum(axis=1)})


@pytest.mark.parametrize("make", RESULTS.values(), ids=RESULTS)
@pytest.mark.parametrize("count", [0, 5000])
def test_any_number_of_slices_shows_briefly(make, count):
    ids = np.arange(2 * count) // 2
    result = make(np.arange(2 * count) % 2, rng.random(2 * count), task="binary", by=ids)
    assert len(str(result).splitlines()) < 65
    assert result._repr_html_().count("<tr>") == (61 if count else 1)
    assert result.to_pandas().index.get_level_values("slice").nunique() == count


def test_an_interval_names_its_slices_and_classes():
    truth = np.array(["cat", "dog"])[Y]
    options = {"task": "multiclass", "metrics": "recall", "n_resamples": 9}
    interval = ge.bootstrap(truth, truth[::-1], by=SITE, **options)["recall"]
    frame = interval.to_pandas()
    assert frame.index.tolist() == [(site, name) for site in ORDER for name in ("cat", "dog")]
    assert frame["low"].tolist() == interval.low.ravel().tolist()
    assert interval.slices == ORDER
    assert str(interval).splitlines()[1].split()[:3] == ["low", "cat", str(ROWS["low"].sum())]
