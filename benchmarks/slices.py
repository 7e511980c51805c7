"""Workloads by slice: a result for each site or user, and a mean over cases."""

import numpy as np
import sklearn.metrics as sk

import gpueval as ge
from benchmarks.contest import Contest, Peer


def _sliced_rows(bench, rows, slices):
    """Truth, scores and ids in no order. Every slice has both classes."""
    rows = bench.rows(rows, least=200)
    slices = min(slices, rows // 50)
    y, ids = bench.binary_truth(rows, 0.3), bench.rng.integers(0, slices, rows)
    y[: 2 * slices], ids[: 2 * slices] = np.divmod(np.arange(2 * slices), slices)
    order = bench.rng.permutation(rows)
    return y[order], bench.probabilities(y, 1)[0, order], ids[order], slices


def by_slice(bench, metrics, rows, slices, dtype="float32"):
    import polarbearings
    import polars as pl

    y, scores, ids, slices = _sliced_rows(bench, rows, slices)
    scores = scores.astype(dtype)
    frame = pl.DataFrame({"y": y, "score": scores, "slice": ids})
    columns = [
        getattr(polarbearings, {"f1": "f1_score"}.get(name, name))("y", "score").alias(name)
        for name in metrics
    ]

    def ours():
        report = ge.evaluate(y, scores, task="binary", metrics=metrics, by=ids)
        return [report[name] for name in metrics]

    def theirs(table):
        found = table.group_by("slice").agg(columns).sort("slice").lazy().collect()
        return [found[name].to_numpy() for name in metrics]

    peers = {
        "polarbearings": Peer(lambda: theirs(frame)),
        "polarbearings, lazy": Peer(lambda: theirs(frame.lazy())),
    }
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

    y, scores, ids, slices = _sliced_rows(bench, rows, slices)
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
