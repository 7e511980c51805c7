"""Workloads that count: confusions, grids and meters."""

from functools import partial

import numpy as np
import sklearn.metrics as sk
import torch
import torchmetrics.classification as tm
import torchmetrics.functional.classification as tmf

import gpueval as ge
from benchmarks.contest import Contest, Peer, optional

te, tef = optional("torcheval.metrics"), optional("torcheval.metrics.functional")


def _by_slice(count, predictions, truth, parts):
    """A peer's `count` of each model and slice. The slices' truths are gathered only once."""
    truths = [truth[part] for part in parts]
    return [count(p[part], y) for p in predictions for part, y in zip(parts, truths, strict=True)]


def _sliced(ids, parts):
    return "" if ids is None else f", {len(parts):,} slices"


def labels(
    bench, models, rows, classes, dtype="int64", right=0.8, skew=0.0, form="plain", slices=0
):
    rows = bench.rows(rows)
    ids, parts = bench.slices(rows, slices)
    y = bench.rng.integers(0, classes, rows) * (bench.rng.random(rows) >= skew)
    pred = bench.predictions(y, classes, models, right).astype(dtype, copy=False)
    y, ignore = y.astype(dtype), None
    weights = bench.rng.random(rows) if form == "weights" else None
    if form == "ignore":
        ignore, y[::7] = -100, -100
    pred = np.asfortranarray(pred) if form == "fortran" else pred
    ty, tp = bench.tensor(y), bench.tensor(pred)
    given = (ty, tp) if bench.gpu or form == "tensors" else (y, pred)
    if form == "frame":
        import pandas as pd

        frame = pd.DataFrame(pred.T)
        given = (pd.Series(y), dict(frame))
    options = {"num_classes": classes, "ignore_index": ignore}
    names = np.arange(classes)
    peers = {}
    if weights is not None or (bench.both_modes and rows < 1e6 and not slices):
        some = pred[:1]
        peers["scikit-learn"] = Peer(
            lambda: [sk.confusion_matrix(y, p, labels=names, sample_weight=weights) for p in some],
            checks_input=True,
            scale=models / len(some),
        )
    if weights is None:
        peers |= bench.torchmetrics(
            lambda check: _by_slice(
                partial(tmf.multiclass_confusion_matrix, validate_args=check, **options),
                tp,
                ty,
                parts,
            )
        )
    if bench.gpu:
        xp = bench.xp
        xy, xpred = xp.from_dlpack(ty), xp.from_dlpack(tp)

        def by_bincount():
            starts = (xy if ids is None else xp.from_dlpack(ids) * classes + xy) * classes
            return [xp.bincount(starts + p, minlength=len(parts) * classes**2) for p in xpred]

        peers["cupy.bincount"] = Peer(by_bincount)
    given_options = options | {"task": "multiclass", "sample_weight": weights, "by": ids}
    return Contest(
        f"{models:,} x {rows:,}, {classes:,} classes, {dtype}" + _sliced(ids, parts),
        lambda: ge.confusion(*given, **given_options).matrix,
        peers,
        y.nbytes + pred.nbytes,
    )


def macro_f1(bench, rows, classes):
    rows = bench.rows(rows)
    y = bench.rng.integers(0, classes, rows)
    pred = bench.predictions(y, classes, 1)[0]
    ty, tp = bench.tensor(y), bench.tensor(pred)
    peers = bench.torch_peers(
        "TorchEval", lambda: tef.multiclass_f1_score(tp, ty, num_classes=classes, average="macro")
    )
    given, options = (y, pred), {"task": "multiclass", "metrics": "f1_macro"}
    if bench.gpu:
        given, options["num_classes"] = (ty, tp), classes
        peers |= bench.torchmetrics(
            lambda check: tmf.multiclass_f1_score(tp, ty, classes, validate_args=check)
        )
    else:
        peers["scikit-learn"] = Peer(lambda: sk.f1_score(y, pred, average="macro"), True)
    return Contest(
        f"{rows:,} rows, {classes:,} classes",
        lambda: ge.evaluate(*given, **options)["f1_macro"],
        peers,
        y.nbytes + pred.nbytes,
    )


def token_accuracy(bench, samples, classes, class_axis=-1):
    """A language model's logits, made where they lie: they may be too large to come from NumPy."""
    classes = bench.rows(classes)
    shape = list(samples)
    shape.insert(class_axis % (len(samples) + 1), classes)
    random = torch.Generator(bench.device).manual_seed(0)
    scores = torch.randn(shape, generator=random, dtype=torch.bfloat16, device=bench.device)
    y = torch.randint(classes, samples, generator=random, device=bench.device)
    scores.scatter_(class_axis, y.unsqueeze(class_axis), 4.5)
    options = {"task": "multiclass", "metrics": "accuracy", "class_axis": class_axis}
    by_class = scores.movedim(class_axis, 1)
    peers = bench.torchmetrics(
        lambda check: tmf.multiclass_accuracy(by_class, y, classes, "micro", validate_args=check)
    )
    peers |= bench.torch_peers(
        "torch.argmax", lambda: (scores.argmax(class_axis) == y).double().mean()
    )
    return Contest(
        f"{tuple(shape)}, bfloat16",
        lambda: ge.evaluate(y, scores, **options)["accuracy"],
        peers,
        y.nbytes + scores.nbytes,
    )


def logits(bench, models, rows, classes, dtype="float32", slices=0):
    rows = bench.rows(rows)
    ids, parts = bench.slices(rows, slices)
    y = bench.rng.integers(0, classes, rows)
    ty, scores = bench.tensor(y), bench.tensor(bench.logits(y, classes, models))
    scores = scores.to(getattr(torch, dtype))
    given = (ty, scores) if bench.gpu or dtype == "bfloat16" else (y, scores.numpy())
    peers = bench.torchmetrics(
        lambda check: _by_slice(
            partial(tmf.multiclass_confusion_matrix, num_classes=classes, validate_args=check),
            (s.argmax(1) for s in scores) if slices else scores,
            ty,
            parts,
        )
    )
    return Contest(
        f"{models} x {rows:,} x {classes:,}, {dtype}" + _sliced(ids, parts),
        lambda: ge.confusion(*given, task="multiclass", matrix=True, by=ids).matrix,
        peers,
        scores.nbytes,
    )


def top_k(bench, rows, classes):
    rows = bench.rows(rows)
    y = bench.rng.integers(0, classes, rows)
    scores = bench.logits(y, classes, 1)[0]
    ty, ts = bench.tensor(y), bench.tensor(scores)
    peers = bench.torch_peers("TorchEval", lambda: tef.multiclass_accuracy(ts, ty, k=5))
    peers |= bench.torchmetrics(
        lambda check: tmf.multiclass_accuracy(ts, ty, classes, "micro", 5, validate_args=check)
    )
    return Contest(
        f"{rows:,} x {classes:,}",
        lambda: ge.evaluate(y, scores, task="multiclass", metrics="top5_accuracy")["top5_accuracy"],
        peers,
    )


def masks(bench, images, classes, side, background=0.0, by=None):
    side = bench.rows(side * bench.stretch**-0.5, least=8)
    y = bench.rng.integers(0, classes, (images, side, side))
    y *= bench.rng.random(y.shape) >= background
    scores = np.ascontiguousarray(np.moveaxis(bench.logits(y, classes, 1)[0], -1, 1))
    y[bench.rng.random(y.shape) < 0.05] = 255
    ty, ts = bench.tensor(y), bench.tensor(scores)
    given = (ty, ts) if bench.gpu else (y, scores)
    parts = [slice(i, i + 1) for i in range(images)] if by else [slice(None)]
    peers = bench.torchmetrics(
        lambda check: [
            tmf.multiclass_confusion_matrix(ts[part], ty[part], classes, None, 255, check)
            for part in parts
        ]
    )
    options = {"task": "multiclass", "class_axis": 1, "ignore_index": 255, "by": by}
    if not bench.gpu:
        names = np.arange(classes)
        peers["scikit-learn"] = Peer(
            lambda: sk.confusion_matrix(y.ravel(), scores.argmax(1).ravel(), labels=names), True
        )
    return Contest(
        f"{scores.shape}, with ignore_index",
        lambda: ge.confusion(*given, **options).matrix,
        peers,
        y.nbytes + scores.nbytes,
    )


def binary(bench, models, rows):
    rows = bench.rows(rows)
    y = bench.binary_truth(rows, 0.3)
    scores = bench.probabilities(y, models)
    ty, ts = bench.tensor(y), bench.tensor(scores)
    peers = bench.torchmetrics(
        lambda check: [tmf.binary_confusion_matrix(s, ty, validate_args=check) for s in ts]
    )
    return Contest(
        f"{models:,} x {rows:,}", lambda: ge.confusion(y, scores, task="binary").matrix, peers
    )


def multilabel(bench, rows, width, truth="int64", weighted=False, slices=0):
    rows = bench.rows(rows)
    ids, parts = bench.slices(rows, slices)
    y = bench.binary_truth((rows, width), 0.2).astype(truth)
    scores = bench.probabilities(y, 1)[0]
    weights = bench.rng.random(rows) if weighted else None
    ty, ts = bench.tensor(y), bench.tensor(scores)
    given = (ty, ts) if bench.gpu else (y, scores)
    peers = {}
    if weighted:
        peers["scikit-learn"] = Peer(
            lambda: sk.multilabel_confusion_matrix(y, scores > 0.5, sample_weight=weights), True
        )
    else:
        peers |= bench.torchmetrics(
            lambda check: _by_slice(
                partial(tmf.multilabel_confusion_matrix, num_labels=width, validate_args=check),
                [ts],
                ty,
                parts,
            )
        )
    return Contest(
        f"{rows:,} x {width:,}, {truth} truth" + _sliced(ids, parts),
        lambda: ge.confusion(*given, task="multilabel", sample_weight=weights, by=ids).matrix,
        peers,
        y.nbytes + scores.nbytes,
    )


def grid(bench, rows, width, points, uneven=False, dtype="float32", truth="int64", slices=0):
    rows = bench.rows(rows, least=40 * max(1, slices))
    ids, parts = bench.slices(rows, slices)
    y = bench.binary_truth((rows, width), 0.2).astype(truth)
    scores = bench.probabilities(y, 1)[0].astype(dtype)
    values = np.geomspace(1e-6, 1, points) if uneven else np.linspace(0, 1, points)
    ty, ts, cuts = bench.tensor(y), bench.tensor(scores), bench.tensor(values.astype(dtype))
    given = (ty, ts) if bench.gpu else (y, scores)
    # The peers count `score >= threshold`, so a score on the grid moves a row.
    close = {"tolerance": max(5 * len(parts) / y.sum(axis=0).min(), 0.01 * (dtype == "float16"))}

    def recalls(scores, y):
        curves = tef.multilabel_binned_precision_recall_curve(
            scores, y.long(), width, cuts, optimization="memory"
        )
        return [recall[:-1] for recall in curves[1]]

    peers = bench.torch_peers(
        "TorchEval", lambda: _by_slice(recalls, [ts], ty, parts), checks_input=True, **close
    )
    if bench.gpu:
        peers["cupy.bincount"] = Peer(lambda: _recall_by_bins(bench.xp, ty, ts, cuts), **close)
    return Contest(
        f"{rows:,} x {width:,} labels x {points:,} thresholds, {dtype}" + _sliced(ids, parts),
        lambda: ge.sweep(
            *given, task="multilabel", thresholds=values if uneven else points, by=ids
        ).recall(),
        peers,
        y.nbytes + scores.nbytes,
    )


def _recall_by_bins(xp, *tensors):
    """Each label's recall along a grid, in plain array operations."""
    y, scores, cuts = map(xp.from_dlpack, tensors)
    width, bins = y.shape[1], len(cuts) + 1
    cells = xp.searchsorted(cuts, scores.ravel()).reshape(y.shape)
    cells += (2 * xp.arange(width) + y) * bins
    counts = xp.bincount(cells.ravel(), minlength=2 * width * bins).reshape(width, 2, bins)
    below = counts[:, 1].cumsum(axis=1)
    return 1 - below[:, :-1] / below[:, -1:]


def meter(bench, rows, classes, updates=500):
    updates = bench.rows(updates, least=8)
    truths = bench.rng.integers(0, classes, (8, rows))
    pairs = [(bench.tensor(y), bench.tensor(bench.logits(y, classes, 1)[0])) for y in truths]
    batches = [pairs[i % len(pairs)] for i in range(updates)]

    def epoch(state, truth_first, read):
        state.reset()
        for y, scores in batches:
            state.update(y, scores) if truth_first else state.update(scores, y)
        return read(state)

    ours = ge.Meter(task="multiclass", num_classes=classes, metrics=["accuracy"])
    theirs = {
        "TorchMetrics": tm.MulticlassConfusionMatrix(classes, validate_args=False),
        "TorchMetrics, accuracy alone": tm.MulticlassAccuracy(
            classes, average="micro", validate_args=False
        ),
    }
    if te:
        theirs["TorchEval, accuracy alone"] = te.MulticlassAccuracy()
    if bench.both_modes:
        theirs["TorchMetrics (checks on)"] = tm.MulticlassConfusionMatrix(classes)

    def accuracy(state):
        value = state.compute()
        return value.trace() / value.sum() if value.ndim else value

    peers = {}
    for name, state in theirs.items():
        state = state.to(bench.device)
        peers |= bench.torch_peers(
            name, lambda s=state: epoch(s, False, accuracy), checks_input="checks on" in name
        )
    return Contest(
        f"{rows} x {classes:,}, each of {updates} updates",
        lambda: epoch(ours, True, lambda state: state.compute()["accuracy"]),
        peers,
        calls=updates,
    )
