"""Workloads by slice: a result for each site or user, and a mean over cases."""

from functools import partial

import numpy as np
import sklearn.metrics as sk

import gpueval as ge
from benchmarks.contest import Contest, Peer


def sliced_rows(bench, rows, slices):
    """Truth, scores and ids in no order. Every slice has both classes."""
    rows = bench.rows(rows, least=70)
    slices = min(slices, rows // 30)
    y, ids = bench.binary_truth(rows, 0.3), bench.rng.integers(0, slices, rows)
    some = bench.rng.choice(rows, 2 * slices, replace=False)
    y[some], ids[some] = np.divmod(np.arange(2 * slices), slices)
    return y, bench.probabilities(y, 1)[0], ids, slices


def polars_peers(metrics, y, scores, ids=None):
    """polarbearings on a ready frame, in an eager query and in a lazy one."""
    import polarbearings as pb
    import polars as pl

    functions = {
        "f1": pb.f1_score,
        "brier": pb.brier_score,
        "ece": partial(pb.expected_calibration_error, n_bins=15),
    }
    columns = [
        (functions.get(name) or getattr(pb, name))("y", "score").alias(name) for name in metrics
    ]
    frame = pl.DataFrame({"y": y, "score": scores} | ({} if ids is None else {"slice": ids}))

    def query(table):
        if ids is None:
            found = table.select(columns).lazy().collect()
        else:
            found = table.group_by("slice").agg(columns).sort("slice").lazy().collect()
        return [found[name].to_numpy() for name in metrics]

    return {
        "polarbearings": Peer(lambda: query(frame)),
        "polarbearings, lazy": Peer(lambda: query(frame.lazy())),
    }


def by_slice(bench, metrics, rows, slices, dtype="float32"):
    y, scores, ids, slices = sliced_rows(bench, rows, slices)
    scores = scores.astype(dtype)

    def ours():
        report = ge.evaluate(y, scores, task="binary", metrics=metrics, by=ids)
        return [report[name] for name in metrics]

    peers = polars_peers(metrics, y, scores, ids)
    return Contest(f"{len(y):,} rows, {slices:,} slices, {dtype}", ours, peers)


def mean_dice(bench, cases, side, classes, dtype="uint8"):
    from monai.metrics import compute_dice

    side = bench.rows(side * bench.stretch**-0.5, least=32)
    y = bench.rng.integers(0, classes, (cases, side, side))
    y, pred = y.astype(dtype), bench.predictions(y, classes, 1)[0].astype(dtype)
    ty, tp = bench.tensor(y[:, None]), bench.tensor(pred[:, None])
    options = {"by": "case", "summary": "mean", "exclude_classes": [0], "num_classes": classes}
    return Contest(
        f"{cases:,} x {side} x {side}, {classes} classes, {dtype}",
        lambda: ge.evaluate(y, pred, task="multiclass", metrics="f1_macro", **options)["f1_macro"],
        bench.torch_peers(
            "MONAI",
            lambda: compute_dice(tp, ty, False, num_classes=classes).nanmean(dim=1).mean(),
        ),
    )


def bootstrap_auc(bench, rows, slices, resamples=1000):
    from fairlearn.metrics import MetricFrame

    y, scores, ids, slices = sliced_rows(bench, rows, slices)
    resamples = 20 if bench.rehearsal else resamples
    some = min(resamples, 5)

    def ours():
        options = {"metrics": "roc_auc", "by": ids, "n_resamples": resamples}
        return ge.bootstrap(y, scores, task="binary", **options)["roc_auc"].estimate

    def by_fairlearn():
        data = {"y_true": y, "y_pred": scores, "sensitive_features": ids}
        draws = {"n_boot": some, "ci_quantiles": [0.025, 0.975], "random_state": 0}
        return MetricFrame(metrics=sk.roc_auc_score, **data, **draws).by_group.to_numpy()

    # It makes one pass for the estimates, and one for each resample.
    peer = Peer(by_fairlearn, checks_input=True, scale=(resamples + 1) / (some + 1))
    size = f"{len(y):,} rows, {slices} slices x {resamples:,} resamples"
    return Contest(size, ours, {"fairlearn": peer})
