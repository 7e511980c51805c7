"""What it takes to add a metric."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gpueval as ge
from gpueval.formulas import basis, counts, names

ROW = '"fdr": PerClass(lambda c: (c.fp, c.tp + c.fp), basis.PREDICTED_POSITIVES),'
PROGRAM = """
import numpy as np, gpueval as ge
rng = np.random.default_rng(0)
y, scores = rng.integers(3, size=60), rng.dirichlet([1, 1, 1], 60)
task = {"task": "multiclass"}
for average in (None, "macro", "micro", "weighted"):
    name = f"fdr_{average}" if average else "fdr"
    confusion, meter = ge.confusion(y, scores, **task), ge.Meter(metrics=name, **task)
    meter.update(y, scores)
    for value in (
        confusion.fdr(average),
        meter.compute()[name],
        ge.evaluate(y, scores, metrics=name, **task)[name],
        ge.bootstrap(y, scores, metrics=name, n_resamples=9, **task)[name].estimate,
    ):
        np.testing.assert_allclose(value, 1 - confusion.precision(average))
    sweep = ge.sweep(y, scores, thresholds=[0.2, 0.4], **task)
    np.testing.assert_allclose(sweep.fdr(average), 1 - sweep.precision(average))
    assert sweep.best_threshold(name).reachable.all()
"""


def test_a_count_metric_is_one_row_in_one_file(tmp_path):
    package = shutil.copytree(Path(ge.__file__).parent, tmp_path / "gpueval")
    table = package / "formulas" / "counts.py"
    table.write_text(table.read_text().replace("PER_CLASS = {", "PER_CLASS = {" + ROW))
    subprocess.run([sys.executable, "-c", PROGRAM], cwd=tmp_path, check=True)


def test_a_gpu_picks_thresholds_by_a_metric_that_its_kernel_lacks(gpu, monkeypatch):
    monkeypatch.setitem(counts.PER_CLASS, "hit_share", counts.PER_CLASS["jaccard"])
    y, scores = np.arange(40) % 3 == 0, np.sin(np.arange(40.0))
    found, expected = (
        ge.bootstrap(gpu.asarray(y), gpu.asarray(scores), task="binary", metrics=name)[name]
        for name in ("best_hit_share", "best_jaccard")
    )
    assert found.estimate == expected.estimate
    np.testing.assert_array_equal(found.samples, expected.samples)


@dataclass(frozen=True)
class Distances:
    """How many classes away from the truth each prediction is."""

    def shapes(self, rules):
        return {"distances": (rules.classes,)}

    def cells(self, rows):
        distance = np.abs(rows.pred.astype(int) - rows.truth)[..., None]
        return {"distances": rows.unless_ignored(distance, rows.rules.classes)}

    def for_models(self, models):
        return self


def mean_distance(totals):
    table = totals.value(totals["distances"])
    return table @ np.arange(table.shape[1]) / table.sum(axis=1)


def test_a_statistic_is_one_class_and_one_row(monkeypatch):
    row = names.Metric(
        basis.ALL_ROWS._replace(proportion=False),
        higher_is_better=False,
        bounds=(0, np.inf),
        statistics=(Distances(),),
        of_tables=mean_distance,
    )
    monkeypatch.setitem(names.OF_STATISTICS, "distance", row)
    rng = np.random.default_rng(0)
    y, guesses = rng.integers(5, size=80), rng.integers(5, size=(2, 80))
    options = {"task": "multiclass", "num_classes": 5, "metrics": ["distance", "accuracy"]}
    distances = np.abs(guesses - y)
    expected = distances.mean(axis=1).tolist()
    assert ge.evaluate(y, guesses, **options)["distance"].tolist() == expected
    halves = ge.evaluate(y, guesses, by=np.arange(80) // 40, **options)["distance"]
    assert halves.tolist() == distances.reshape(2, 2, 40).mean(axis=2).tolist()
    meter = ge.Meter(**options)
    meter.update(y[:30], guesses[:, :30])
    meter.update(y[30:], guesses[:, 30:])
    assert meter.compute()["distance"].tolist() == expected
    draws = rng.integers(80, size=(5, 80))
    samples = ge.bootstrap(y, guesses, resamples=draws, **options)["distance"].samples
    assert samples.tolist() == distances[:, draws].mean(axis=2).tolist()
