"""Small seeded problems of every kind, which can be cut along their first sample axis."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import gpueval as ge
from tests.strategies import TASKS

PER_CLASS = ["precision", "recall", "specificity", "fpr", "fnr", "npv", "f1", "f2", "jaccard"]
PER_MODEL = ["accuracy", "error", "balanced_accuracy", "mcc", "kappa", "hamming_loss", "youden"]
AREAS = ["roc_auc", "average_precision"]
COST = {"cost": lambda c: 5 * c.fn + c.fp}


def averaged(names):
    return [name + suffix for name in names for suffix in ("", "_macro", "_micro", "_weighted")]


COUNTS = {
    "binary": [*PER_CLASS, *PER_MODEL],
    "multiclass": [*averaged(PER_CLASS), *PER_MODEL, "kappa_linear", "kappa_quadratic"],
    "multilabel": [*averaged(PER_CLASS), *PER_MODEL],
}
RANKED = {
    "binary": AREAS,
    "multiclass": [*averaged(AREAS), "top1_accuracy", "top2_accuracy"],
    "multilabel": averaged(AREAS),
}


@dataclass(frozen=True)
class Problem:
    y_true: np.ndarray
    y_pred: Any
    weights: np.ndarray | None = None
    options: dict = field(default_factory=dict)
    pred_axis: int = 1  # the first sample axis of each array in y_pred

    @property
    def rows(self):
        return self.y_true.shape[self.options.get("batch_dims", 0)]

    def but(self, **options):
        return replace(self, options=self.options | options)

    def take(self, rows):
        axis = self.options.get("batch_dims", 0)
        if isinstance(self.y_pred, Mapping):
            pred = {name: scores.take(rows, self.pred_axis) for name, scores in self.y_pred.items()}
        else:
            pred = self.y_pred.take(rows, self.pred_axis)
        weights = None if self.weights is None else self.weights.take(rows, axis)
        return replace(self, y_true=self.y_true.take(rows, axis), y_pred=pred, weights=weights)

    def call(self, verb, **options):
        return verb(self.y_true, self.y_pred, sample_weight=self.weights, **self.options | options)

    def evaluate(self):
        return self.call(ge.evaluate, backend="numpy")


def make(task, shape=(40,), *, models=2, classes=3, weights=None, ignore=None, seed=0):
    """Scores are multiples of 1/16, so they tie with each other and with thresholds."""
    rng = np.random.default_rng(seed)
    options = {"task": task, "metrics": [*COUNTS[task], *RANKED[task], COST]}
    if task == "multiclass":
        y = rng.integers(0, classes, shape)
        signal = np.eye(classes)[y]
        options["num_classes"] = classes
        options["metrics"].append("roc_auc_ovo")
    else:
        signal = y = rng.integers(0, 2, shape if task == "binary" else (*shape, classes))
    scores = (rng.integers(0, 13, (models, *signal.shape)) + 4 * signal) / 16
    if ignore is not None:
        y = np.where(rng.random(y.shape) < 0.25, ignore, y)
        options["ignore_index"] = ignore
    if weights == "integer":
        weights = rng.integers(0, 4, shape)
    elif weights == "large":
        weights = rng.integers(0, 2**40, shape)
    elif weights == "float":
        weights = rng.lognormal(0, 3, shape) * (rng.random(shape) < 0.9)
    return Problem(y, scores.astype(np.float32), weights, options)


def _on_a_grid(task, thresholds, **options):
    return make(task, **options).but(metrics=COUNTS[task] + RANKED[task], thresholds=thresholds)


def _labels(classes, **options):
    problem = make("multiclass", classes=classes, **options)
    return replace(problem, y_pred=problem.y_pred.argmax(-1))


def _class_axis_first():
    problem = make("multiclass", (9, 2, 3), ignore=255, weights="integer").but(class_axis=1)
    scores = np.ascontiguousarray(np.moveaxis(problem.y_pred, -1, 2))
    return replace(problem, y_true=problem.y_true.astype(np.uint8), y_pred=scores)


def _mixed_dtypes(task, **options):
    problem = make(task, models=3, **options)
    dtypes = ["float16", "float64", "float32"]
    pred = {
        dtype: scores.astype(dtype) for dtype, scores in zip(dtypes, problem.y_pred, strict=True)
    }
    return replace(problem, y_pred=pred, pred_axis=0)


def _labels_beside_scores():
    problem = make("multiclass").but(metrics=COUNTS["multiclass"])
    pred = {"hard": problem.y_pred[0].argmax(-1), "soft": problem.y_pred[1]}
    return replace(problem, y_pred=pred, pred_axis=0)


def _folds(task, **options):
    return replace(make(task, (3, 30), **options).but(batch_dims=1), pred_axis=2)


def _one_model(task):
    problem = make(task)
    return replace(problem, y_pred=problem.y_pred[0], pred_axis=0)


def _two_model_axes():
    problem = make("binary", models=6)
    return replace(problem, y_pred=problem.y_pred.reshape(2, 3, -1), pred_axis=2)


def _renamed(task, names, **options):
    problem = make(task, classes=len(names))
    return replace(problem, y_true=np.array(names)[problem.y_true]).but(**options)


def _logits():
    problem = make("binary").but(threshold=0)
    scores = 8 * problem.y_pred - 4
    scores[:, :4] = [np.inf, -np.inf, -0.0, np.inf]
    return replace(problem, y_pred=scores)


PROBLEMS = {
    **{task: make(task) for task in TASKS},
    **{f"{task}-one-model": _one_model(task) for task in TASKS},
    **{f"{task}-few-rows": make(task, (3,)) for task in TASKS},
    **{f"{task}-ignored": make(task, ignore=-100) for task in TASKS},
    **{f"{task}-masks": make(task, (8, 2, 3), ignore=-1) for task in TASKS},
    **{f"{task}-grid": _on_a_grid(task, 5) for task in TASKS},
    **{f"{task}-mixed-dtypes": _mixed_dtypes(task) for task in TASKS},
    **{f"{task}-folds": _folds(task, ignore=-1) for task in TASKS},
    **{
        f"{task}-{kind}-weights": make(task, weights=kind, ignore=-1)
        for task in TASKS
        for kind in ("integer", "large", "float")
    },
    "folds-float-weights": _folds("binary", weights="float"),
    "masks-float-weights": make("multilabel", (8, 5), weights="float"),
    "mixed-dtypes-float-weights": _mixed_dtypes("multiclass", weights="float"),
    "uneven-grid": _on_a_grid("multilabel", [0.75, 0.3, 0.5, 0.3], weights="integer"),
    "ignored-class": make("multiclass", classes=4).but(ignore_index=0),
    **{f"{task}-excluded": make(task, ignore=-1).but(exclude_classes=[0]) for task in TASKS},
    "excluded-float-weights": make("multiclass", weights="float").but(exclude_classes=[1]),
    "excluded-on-a-grid": _on_a_grid("multiclass", 5).but(exclude_classes=[2]),
    "excluded-folds": _folds("multilabel").but(exclude_classes=[1]),
    "hard-labels": _labels(4).but(metrics=[*COUNTS["multiclass"], COST]),
    "many-classes": _labels(20, ignore=-1).but(metrics=averaged(PER_CLASS) + PER_MODEL),
    "many-classes-top-k": make("multiclass", classes=20).but(metrics=["top5_accuracy", "mcc"]),
    "class-axis-first": _class_axis_first(),
    "labels-beside-scores": _labels_beside_scores(),
    "two-model-axes": _two_model_axes(),
    "thresholds-by-label": make("multilabel").but(threshold=[[0.3, 0.5, 0.7], [0.6, 0.25, 0.4]]),
    "thresholds-by-name": _mixed_dtypes("binary").but(
        threshold={"float32": 0.3, "float16": 0.75, "float64": 0.5}
    ),
    "logits": _logits(),
    "roc-alone": make("multilabel", (60,)).but(metrics=averaged(["roc_auc"])),
    "strings": _renamed("multiclass", ["b", "c", "a"], labels=["b", "c", "a"]),
    "sparse-labels": _renamed("multiclass", [7, -2, 40], labels=[7, -2, 40]),
    "positive-string": _renamed("binary", ["well", "ill"], pos_label="ill", labels=["well", "ill"]),
    "minus-one": _renamed("binary", [1, -1], pos_label=-1, labels=[1, -1]),
}
