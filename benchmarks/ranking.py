"""Workloads that rank: exact areas, curves and operating points."""

import numpy as np
import sklearn.metrics as sk
import torch
import torchmetrics.functional.classification as tmf

import gpueval as ge
from benchmarks.contest import Contest, Peer, optional

scors, tef = optional("scors"), optional("torcheval.metrics.functional")
AREAS = ["roc_auc", "average_precision"]


def areas(bench, models, rows, rate=0.3, decimals=None, dtype="float32", lead=1.5, form="evaluate"):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, rate)
    scores = bench.probabilities(y, models, lead).astype(dtype)
    if form == "logits":
        scores = np.log(scores / (1 - scores))
    scores = scores if decimals is None else scores.round(decimals)
    weights = bench.rng.random(rows) if form == "weights" else None
    ty, ts = bench.tensor(y), bench.tensor(scores)
    given = (ty, ts) if bench.gpu else (y, scores)

    def ours():
        if form == "sweep":
            sweep = ge.sweep(*given, task="binary")
            return np.transpose([sweep.roc_auc(), sweep.average_precision()])
        report = ge.evaluate(*given, task="binary", metrics=AREAS, sample_weight=weights)
        return np.transpose([report[name] for name in AREAS])

    def by_scors(model):
        model = model.astype(np.promote_types(model.dtype, np.float32), copy=False)
        options = {"weights": None if weights is None else weights.astype(model.dtype)}
        return [
            area(bytes_y, model, **options) for area in (scors.roc_auc, scors.average_precision)
        ]

    some = max(1, min(models, 200_000 // rows))
    peers = {}
    if bench.gpu:
        peers |= bench.torchmetrics(
            lambda check: [
                [
                    area(s.float(), ty, validate_args=check)
                    for area in (tmf.binary_auroc, tmf.binary_average_precision)
                ]
                for s in ts
            ],
            tolerance=1e-3,
        )
        peers["TorchEval"] = Peer(
            lambda: [[tef.binary_auroc(s, ty), tef.binary_auprc(s, ty)] for s in ts.float()],
            tolerance=1e-3,
        )
        peers["cupy.argsort"] = Peer(lambda: [_by_argsort(bench.xp, ty, s) for s in ts])
    else:
        bytes_y = y.astype(np.uint8)
        peers["scors"] = Peer(lambda: [by_scors(model) for model in scores])
    if bench.both_modes and rows < 3e6:  # it is several times slower, but checks its input
        peers["scikit-learn"] = Peer(
            lambda: [
                [
                    area(y, model, sample_weight=weights)
                    for area in (sk.roc_auc_score, sk.average_precision_score)
                ]
                for model in scores[:some]
            ],
            checks_input=True,
            scale=models / some,
        )
    return Contest(f"{models:,} x {rows:,}, {dtype}", ours, peers, scores.nbytes)


def _by_argsort(xp, y, scores):
    """Both areas of one model, in plain array operations."""
    y, scores = xp.from_dlpack(y), xp.from_dlpack(scores.float())
    order = xp.argsort(-scores)
    ends = xp.append(xp.flatnonzero(xp.diff(scores[order])), len(y) - 1)
    tp = xp.cumsum(y[order])[ends].astype(float)
    fp, gain = ends + 1 - tp, xp.diff(tp, prepend=0)
    auc = (xp.diff(fp, prepend=0) * (tp - gain / 2)).sum() / (tp[-1] * fp[-1])
    return [auc, (gain * tp / (ends + 1)).sum() / tp[-1]]


def _class_probabilities(bench, rows, classes):
    y = bench.rng.permutation(np.arange(bench.rows(rows, least=2 * classes)) % classes)
    return y, torch.from_numpy(bench.logits(y, classes, 1)[0]).softmax(-1).numpy()


def one_vs_rest(bench, rows, classes):
    y, scores = _class_probabilities(bench, rows, classes)
    ty, ts = bench.tensor(y), bench.tensor(scores)
    given = (ty, ts) if bench.gpu else (y, scores)
    peers = {}
    if bench.gpu or bench.both_modes:
        peers["TorchEval"] = Peer(lambda: tef.multiclass_auroc(ts, ty, num_classes=classes))
        peers |= bench.torchmetrics(
            lambda check: tmf.multiclass_auroc(ts, ty, classes, validate_args=check)
        )
    if not bench.gpu:
        peers["scors"] = Peer(
            lambda: np.mean(
                [
                    scors.roc_auc((y == c).view(np.uint8), np.ascontiguousarray(scores[:, c]))
                    for c in range(classes)
                ]
            )
        )
    return Contest(
        f"{len(y):,} x {classes:,}",
        lambda: ge.evaluate(*given, task="multiclass", metrics="roc_auc_macro")["roc_auc_macro"],
        peers,
        scores.nbytes,
    )


def one_vs_one(bench, rows, classes):
    y, scores = _class_probabilities(bench, rows, classes)
    return Contest(
        f"{len(y):,} x {classes:,}",
        lambda: ge.evaluate(y, scores, task="multiclass", metrics="roc_auc_ovo")["roc_auc_ovo"],
        {"scikit-learn": Peer(lambda: sk.roc_auc_score(y, scores, multi_class="ovo"), True)},
    )


def best_threshold(bench, rows):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, 0.3)
    scores = bench.probabilities(y, 1)[0]
    ty, ts = bench.tensor(y), bench.tensor(scores)

    def by_sklearn():
        precision, recall, _ = sk.precision_recall_curve(y, scores)
        return recall[precision >= 0.501].max()

    peers = {"scikit-learn": Peer(by_sklearn, True)} if rows < 3e6 else {}  # it is the slower
    peers["TorchEval"] = Peer(
        lambda: tef.binary_recall_at_fixed_precision(ts, ty, min_precision=0.501)[0]
    )
    return Contest(
        f"{rows:,} rows",
        lambda: (
            ge.sweep(y, scores, task="binary")
            .best_threshold("recall", at_least={"precision": 0.501})
            .value
        ),
        peers,
        rows=rows,
    )


def wrapper(bench, name, rows, strings=False):
    rows = bench.rows(rows, least=10)
    y = bench.binary_truth(rows, 0.4)
    second, options = bench.probabilities(y, 1)[0].astype(np.float64), {}
    if name == "f1_score":
        second = (second > 0.5).astype(np.int64)
    if strings:
        names = np.array(["ham", "spam"])
        y, second, options = names[y], names[second], {"average": "macro"}
    return Contest(
        f"{rows:,} rows",
        lambda: getattr(ge.metrics, name)(y, second, **options),
        {"scikit-learn": Peer(lambda: getattr(sk, name)(y, second, **options), True)},
    )
