"""Public calls that, between them, launch every kernel and take every route to an area."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import gpueval as ge

Put = Callable[[np.ndarray], Any]  # places an array where the backend works
Probe = Callable[[Put], Sequence[Any]]

_ROWS = 4099  # several blocks, and rows that no vector load divides
_MODELS, _CLASSES, _MANY_CLASSES = 2, 5, 300
_LONG = 1 << 18  # 16-bit scores that are counted by their own values, and not sorted
_TOP = ["accuracy", "top50_accuracy"]
_LOSSES = ["log_loss", "brier", "ece"]
_AREAS = ["roc_auc", "average_precision"]
_OF_A_CURVE = ["pr_curve", "best_mcc", "roc_auc@fpr<=0.1", "eer", "precision@100"]


def probes() -> dict[str, Probe]:
    random = np.random.default_rng(0)
    binary = random.integers(2, size=_ROWS)
    scores = random.random((_MODELS, _ROWS), np.float32).round(3)  # with ties
    classes = random.integers(_CLASSES, size=_ROWS)
    columns = random.random((_MODELS, _ROWS, _CLASSES), np.float32)
    tags = random.random((_ROWS, _CLASSES)) < 0.3
    many = random.integers(_MANY_CLASSES, size=(1 + _MODELS, _ROWS))
    weights = random.lognormal(size=_ROWS)
    rare = random.random((70, 64)) < 0.003
    long_truth = random.integers(2, size=_LONG)
    halves = random.normal(size=_LONG).astype(np.float16)
    logits = random.normal(size=(3, 20_000)).astype(np.float16)
    logits_by_class = random.random((1024, 64), np.float32)
    logits[:, :_CLASSES] += 3
    logits_by_class[:_CLASSES] += 0.5
    wide_scores = random.random((70, 6500), np.float32)
    wide_tags = (wide_scores > 0.5) ^ (random.random(wide_scores.shape) < 1e-4)

    sites = random.integers(7, size=_ROWS)
    masks, mask_scores = classes[:4096].reshape(2, -1), columns[0, :4096].reshape(2, -1, _CLASSES)

    def rows_and_matrix(result: ge.Confusion) -> list:
        return [result.accuracy(), result.matrix]

    def matrix(result: ge.Confusion) -> list:
        return [result.matrix]

    def cells(result: ge.Sweep) -> list:
        return [result.thresholds, result.tp, result.fp, result.fn, result.tn]

    def best(result: ge.Sweep) -> list:
        return list(result.best_threshold("f1_macro", at_least={"recall": 0.3}))

    def values(result: ge.Report) -> list:
        return list(result.values())

    def samples(result: ge.Report) -> list:
        return [interval.samples for interval in result.values()]

    def areas(truth: np.ndarray, pred: np.ndarray, **options: Any) -> Probe:
        return _probe(ge.evaluate, values, truth, pred, metrics=_AREAS, **options)

    def compared(truth: np.ndarray, pred: np.ndarray, **options: Any) -> Probe:
        return _probe(ge.compare, lambda result: [result.low, result.high], truth, pred, **options)

    def resamples(**options: Any) -> Probe:
        options = {"metrics": _AREAS, "n_resamples": 6, "progress": False} | options
        return _probe(ge.bootstrap, samples, binary, scores, **options)

    def meter(put: Put) -> list:
        running = ge.Meter(task="binary", metrics=["f1", "mcc"])
        for scale in (1.0, 1e9):  # heavier weights move the fixed point
            running.update(put(binary), put(scores), put(weights * scale))
        return [running.confusion().matrix]

    multiclass, multilabel = {"task": "multiclass"}, {"task": "multilabel"}
    by_class = multiclass | {"class_axis": 0}
    return {
        "binary decisions": _probe(ge.confusion, matrix, binary, scores),
        "multi-label decisions": _probe(ge.confusion, matrix, tags, columns, **multilabel),
        "argmax": _probe(ge.confusion, matrix, classes, columns, ignore_index=0, **multiclass),
        "top-k": _probe(
            ge.evaluate, values, classes, columns, metrics="top2_accuracy", **multiclass
        ),
        "labels of many classes": _probe(ge.confusion, matrix, many[0], many[1:], **multiclass),
        "few, long rows": _probe(
            ge.evaluate, values, classes[:3], logits, metrics=_TOP, **multiclass
        ),
        "few, long columns": _probe(
            ge.evaluate, values, classes[:64], logits_by_class, metrics="f1", **by_class
        ),
        "many labels": _probe(ge.confusion, rows_and_matrix, wide_tags, wide_scores, **multilabel),
        "wide grid": _probe(
            ge.sweep, cells, wide_tags[:, :64], wide_scores[:, :64], thresholds=1000, **multilabel
        ),
        "float weights": _probe(ge.confusion, matrix, binary, scores, sample_weight=weights),
        "losses": _probe(ge.evaluate, values, binary, scores, metrics=_LOSSES),
        "losses with weights": _probe(
            ge.evaluate, values, tags, columns, metrics=_LOSSES, sample_weight=weights, **multilabel
        ),
        "losses of long rows": _probe(
            ge.evaluate, values, many[0, :70], wide_scores / 3250, metrics=_LOSSES, **multiclass
        ),
        "grid sweep": _probe(ge.sweep, cells, tags, columns, thresholds=101, **multilabel),
        "exact curves": _probe(ge.sweep, cells, binary, scores),
        "best thresholds": _probe(ge.sweep, best, binary, scores, by=sites),
        "areas": areas(binary, scores),
        "areas with weights": areas(binary, scores, sample_weight=weights),
        "areas of logits": areas(binary, scores - 0.5),
        "areas of rare positives": areas(rare, wide_scores[:, :64], **multilabel),
        "areas of 16-bit scores": areas(long_truth, halves),
        "slices": _probe(ge.confusion, matrix, tags, columns, by=sites, **multilabel),
        "slices with weights": _probe(
            ge.confusion, matrix, binary, scores, by=sites, sample_weight=weights
        ),
        "ids on the GPU": lambda put: matrix(
            ge.confusion(put(binary), put(scores), task="binary", by=put(many[0] * sites))
        ),
        "cases": _probe(ge.confusion, matrix, masks, mask_scores, by="case", **multiclass),
        "one-vs-one": _probe(
            ge.evaluate, values, classes, columns, metrics="roc_auc_ovo", **multiclass
        ),
        "areas of slices": areas(binary, scores, by=many[0]),
        "areas of slices with weights": areas(binary, scores, by=sites, sample_weight=weights),
        "bootstrap": resamples(),
        "bootstrap of given resamples": lambda put: resamples(
            n_resamples=2, resamples=put(many[1:])
        )(put),
        "bootstrap with weights": resamples(sample_weight=weights),
        "bootstrap of few kinds of row": resamples(metrics="f1", stratify=True),
        "bootstrap of losses": resamples(metrics=_LOSSES, sample_weight=weights, groups=sites),
        "bootstrap of many classes": _probe(
            ge.bootstrap, samples, many[0], many[1:], n_resamples=6, progress=False, **multiclass
        ),
        "metrics of a curve": _probe(ge.evaluate, values, binary, scores, metrics=_OF_A_CURVE),
        "bootstrap of those": resamples(metrics=_OF_A_CURVE, sample_weight=weights),
        "DeLong's test": compared(binary, scores, metric="roc_auc", test="delong"),
        "McNemar's test": compared(
            classes, columns, metric="top2_accuracy", test="mcnemar", **multiclass
        ),
        "meter with growing weights": meter,
    }


def _probe(
    call: Callable, read: Callable, truth: np.ndarray, pred: np.ndarray, **options: Any
) -> Probe:
    return lambda put: read(call(put(truth), put(pred), **{"task": "binary"} | options))
