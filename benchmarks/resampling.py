"""Workloads that resample or compare. Libraries draw differently, so intervals agree loosely."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.stats
import sklearn.metrics as sk

import gpueval as ge
from benchmarks.contest import Contest, Peer


def _loosely(rows):
    return 3 / np.sqrt(rows)


def _rapidstats(run, resamples, scale, rows):
    """Both of its sampling methods, on 1/scale of the work."""
    import rapidstats

    def with_sampling(sampling):
        interval = run(rapidstats.Bootstrap(resamples, sampling_method=sampling))
        return [interval[0], interval[2]]

    return {
        f"rapidstats ({sampling})": Peer(
            lambda s=sampling: with_sampling(s), scale=scale, tolerance=_loosely(rows)
        )
        for sampling in ("multinomial", "poisson")
    }


def _loop(bench, metric, rows, resamples, models):
    """A scikit-learn loop over a few resamples of the first model."""
    some = min(resamples, max(2, 300_000 // rows), 50)
    return Peer(
        lambda: [metric(bench.rng.integers(0, rows, rows)) for _ in range(some)],
        checks_input=True,
        scale=models * resamples / some,
        tolerance=None,
    )


def _ends(y, pred, task, metric, **options):
    interval = ge.bootstrap(y, pred, task=task, metrics=[metric], **options)[metric]
    return np.transpose([interval.low, interval.high])


def auc(bench, models, rows, resamples=1000, metric="roc_auc", form="plain"):
    rows, resamples = bench.rows(rows), 20 if bench.rehearsal else resamples
    y = bench.binary_truth(rows, 0.3)
    scores = bench.probabilities(y, models)
    options = {
        "bca": {"method": "bca"},
        "strata": {"stratify": True},
        "groups": {"groups": bench.rng.integers(0, rows // 10, rows)},
        "weights": {"sample_weight": bench.rng.random(rows)},
    }.get(form, {})
    area = sk.roc_auc_score if metric == "roc_auc" else sk.average_precision_score
    if bench.gpu:
        peers = {"TorchMetrics BootStrapper": _bootstrapper(bench, y, scores, resamples)}
    else:
        loop = _loop(bench, lambda i: area(y[i], scores[0, i]), rows, resamples, models)
        peers = {"a scikit-learn loop": loop}
        if form in ("plain", "weights") and rows * resamples <= 2e8:
            weights = options.get("sample_weight")
            # Its one sort is a hundredth of the time that so many resamples take.
            some = min(resamples, max(250, 10_000_000 // rows))
            scale = models * resamples / some
            peers |= _rapidstats(
                lambda b: getattr(b, metric)(y, scores[0], weights), some, scale, rows
            )
    given = bench.held(y), bench.held(scores)
    return Contest(
        f"{models:,} x {rows:,} x {resamples:,} resamples",
        lambda: _ends(*given, "binary", metric, n_resamples=resamples, **options),
        peers,
    )


def operating_point(bench, rows, metric, resamples=1000, weighted=False):
    """`metric` is "recall@fpr<=0.01" or "roc_curve". The peer reads scikit-learn's curves."""
    rows, resamples = bench.rows(rows), 20 if bench.rehearsal else resamples
    y = bench.binary_truth(rows, 0.3)
    (scores,), weights = bench.probabilities(y, 1), bench.rng.random(rows) if weighted else None
    bounds = np.arange(101) / 100 if metric == "roc_curve" else 0.01

    def recall(i):
        weight = None if weights is None else weights[i]
        fpr, tpr, _ = sk.roc_curve(y[i], scores[i], sample_weight=weight, drop_intermediate=False)
        return tpr[fpr.searchsorted(bounds, "right") - 1]

    # Resamples are drawn differently, so the two are checked on the rows themselves.
    found = ge.evaluate(y, scores, task="binary", metrics=metric, sample_weight=weights)[metric]
    np.testing.assert_allclose(found, recall(slice(None)), atol=1e-9)
    given = bench.held(y), bench.held(scores)
    return Contest(
        f"{rows:,} x {resamples:,} resamples",
        lambda: _ends(*given, "binary", metric, n_resamples=resamples, sample_weight=weights),
        {"a scikit-learn loop": _loop(bench, recall, rows, resamples, 1)},
    )


def _bootstrapper(bench, y, scores, resamples):
    from torchmetrics.classification import BinaryAUROC
    from torchmetrics.wrappers import BootStrapper

    some, ty, ts = min(resamples, 100), bench.tensor(y), bench.tensor(scores[0])

    def run():
        state = BootStrapper(BinaryAUROC(validate_args=False), some).to(bench.device)
        state.update(ts, ty)
        return state.compute()

    return Peer(run, scale=len(scores) * resamples / some, tolerance=None)


def binary_f1(bench, rows, resamples=1000):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, 0.3)
    pred = bench.predictions(y, 2, 1)[0]
    truth, said = y.astype(bool), pred.astype(bool)
    peers = _rapidstats(lambda b: b.confusion_matrix(truth, said).fbeta, resamples, 1, rows)
    return Contest(
        f"{rows:,} x {resamples:,} resamples",
        lambda: _ends(y, pred, "binary", "f1", n_resamples=resamples),
        peers,
    )


def macro_f1(bench, models, rows, classes, resamples=1000):
    rows, resamples = bench.rows(rows), 20 if bench.rehearsal else resamples
    y = bench.rng.integers(0, classes, rows)
    pred = bench.predictions(y, classes, models)
    loop = _loop(
        bench, lambda i: sk.f1_score(y[i], pred[0, i], average="macro"), rows, resamples, models
    )
    return Contest(
        f"{models} x {rows:,}, {classes:,} classes x {resamples:,} resamples",
        lambda: _ends(y, pred, "multiclass", "f1_macro", n_resamples=resamples),
        {"a scikit-learn loop": loop},
    )


def multilabel_f1(bench, rows, width, resamples=1000):
    rows = bench.rows(rows)
    y = bench.binary_truth((rows, width), 0.1)
    pred = bench.probabilities(y, 1, lead=3)[0] > 0.5
    loop = _loop(bench, lambda i: sk.f1_score(y[i], pred[i], average="macro"), rows, resamples, 1)
    return Contest(
        f"{rows:,} x {width} labels x {resamples:,} resamples",
        lambda: _ends(y, pred, "multilabel", "f1_macro", n_resamples=resamples),
        {"a scikit-learn loop": loop},
    )


def delong(bench, models, rows):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, 0.3)
    scores = bench.probabilities(y, models)

    def by_midranks():
        everyone, variance = scipy.stats.rankdata(scores, axis=1), 0
        for side in (y == 1, y == 0):
            within = scipy.stats.rankdata(scores[:, side], axis=1)
            variance += ((everyone[:, side] - within) / (~side).sum()).var(1, ddof=1) / side.sum()
        return np.sqrt(variance)

    return Contest(
        f"{models:,} x {rows:,}",
        lambda: ge.delong(y, scores).std_error,
        {"SciPy midranks": Peer(by_midranks)},
    )


def compare(bench, models, rows, command_line=False):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, 0.3)
    scores = bench.probabilities(y, models)
    loop = _loop(bench, lambda i: sk.roc_auc_score(y[i], scores[0, i]), rows, 1000, models)
    folder = tempfile.TemporaryDirectory()

    def ours():
        if not command_line:
            return ge.compare(y, scores, task="binary", metric="roc_auc").p_adjusted
        files = sorted(map(str, Path(folder.name).iterdir()))
        options = ["--task", "binary", "--metric", "roc_auc"]
        command = [sys.executable, "-m", "gpueval", "compare", *files, *options]
        return subprocess.run(command, check=True, capture_output=True).returncode

    for number, values in enumerate([y, *scores] if command_line else []):
        np.save(Path(folder.name, f"{number:03}.npy"), values)
    return Contest(f"{models} x {rows:,} x 1,000 resamples", ours, {"a scikit-learn loop": loop})
