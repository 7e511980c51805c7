"""The workloads of each table. Building one imports its peers, so that is left until it runs."""

import importlib
from typing import NamedTuple


class Workload(NamedTuple):
    title: str
    builder: str  # a module of this package, and its function
    arguments: dict
    target: float = 1  # times the fastest peer
    bandwidth: float | None = None  # on a GPU, as a share of a device copy's
    reads: float | None = None  # at most the time of so many reads of the input
    bytes_a_row: int | None = None  # of peak memory, at most
    seconds: float | None = None  # of a call, at most

    def build(self, bench):
        module, function = self.builder.split(".")
        builder = getattr(importlib.import_module(f"benchmarks.{module}"), function)
        return builder(bench, **self.arguments)


def row(title, builder, target=1, bandwidth=None, **arguments):
    limits = {name: arguments.pop(name, None) for name in ("reads", "bytes_a_row", "seconds")}
    return Workload(title, builder, arguments, target, bandwidth, **limits)


K, M = 1_000, 1_000_000
LABELS, LOGITS, GRID, AREAS = "counting.labels", "counting.logits", "counting.grid", "ranking.areas"
AUC, METER, WRAPPER = "resampling.auc", "counting.meter", "ranking.wrapper"
TOKENS, SLICED, DICE = "counting.token_accuracy", "slices.by_slice", "slices.mean_dice"
POINT, BEST = "resampling.operating_point", "ranking.best_threshold"
MASKS, MULTILABEL = "counting.masks", "counting.multilabel"

# fmt: off
CPU = [
    row("Confusion from labels", LABELS, 2, reads=2, models=16, rows=M, classes=10),
    row("Labels of one model", LABELS, 2, models=1, rows=100 * K, classes=10),
    row("Labels of many classes", LABELS, 2, models=2, rows=M, classes=K, dtype="int16"),
    row("Labels in a frame", LABELS, 2, models=8, rows=500 * K, classes=10, form="frame"),
    row("Labels as tensors", LABELS, 2, models=8, rows=500 * K, classes=10, form="tensors"),
    row("Confusion from logits", LOGITS, 2, models=1, rows=50 * K, classes=K),
    row("Segmentation", MASKS, 8, reads=2, images=8, classes=21, side=512),
    row("Multi-label confusion", MULTILABEL, 20, reads=2, rows=200 * K, width=100),
    row("Multi-label confusion, narrow truth", MULTILABEL, 20, reads=2, rows=200 * K, width=100,
        truth="uint8"),
    row("Grid sweep", GRID, 10, rows=50 * K, width=100, points=200),
    row("Exact AUC and AP", AREAS, 5, models=8, rows=M),
    row("Exact AUC and AP, through sweep", AREAS, 5, models=8, rows=M, form="sweep"),
    row("Exact AUC and AP, heavy ties", AREAS, 5, models=8, rows=M, decimals=2),
    row("Exact AUC and AP, 0.1% positives", AREAS, 5, models=8, rows=M, rate=0.001),
    row("Exact AUC and AP, weights", AREAS, 4, models=4, rows=M, form="weights"),
    row("Exact AUC and AP, few rows", AREAS, 0.4, models=1, rows=100),
    row("best_threshold, few rows", BEST, 1, rows=100),
    row("best_threshold, many rows", BEST, 2, bytes_a_row=32, rows=10 * M),
    row("One-vs-rest macro AUC", "ranking.one_vs_rest", 8, rows=50 * K, classes=200),
    row("Bootstrap AUC", AUC, 10, models=1, rows=100 * K),
    row("Bootstrap AUC, paired", AUC, 30, models=8, rows=100 * K),
    row("Bootstrap AUC, weights", AUC, 10, models=1, rows=50 * K, form="weights"),
    row("Bootstrap binary F1", "resampling.binary_f1", 200, rows=100 * K),
    row("Bootstrap macro F1", "resampling.macro_f1", 100, models=8, rows=50 * K, classes=K),
    row("Bootstrap recall at 1% FPR", POINT, 30, rows=100 * K, metric="recall@fpr<=0.01"),
    row("Bootstrap ROC band", POINT, 30, rows=100 * K, metric="roc_curve"),
    row("AUC by slice, few", SLICED, 3, metrics=["roc_auc"], rows=M, slices=10),
    row("AUC by slice, many", SLICED, 3, metrics=["roc_auc"], rows=M, slices=10 * K),
    row("F1 and accuracy by slice, few", SLICED, 10, metrics=["f1", "accuracy"], rows=M, slices=10),
    row("F1 and accuracy by slice, many", SLICED, 10, metrics=["f1", "accuracy"], rows=M,
        slices=10 * K),
    row("Mean Dice over cases", DICE, 20, cases=16, side=512, classes=14),
    row("Bootstrap AUC by slice", "slices.bootstrap_auc", 300, rows=100 * K, slices=10),
    row("Log loss and Brier", "losses.log_loss_and_brier", 2, rows=10 * M),
    row("ECE", "losses.ece", 4, rows=10 * M),
    row("ECE of the top class", "losses.ece", 4, rows=50 * K, classes=K),
    row("Meter.update, few classes", METER, 2, rows=256, classes=10),
    row("Meter.update, many classes", METER, 2, rows=256, classes=K),
    row("torch.Metrics.update", "training.collection", 3, rows=256, classes=K),
    row("gpueval report", "reporting.csv", 50, rows=M, models=4),
    row("metrics.roc_auc_score", WRAPPER, 10, name="roc_auc_score", rows=K),
    row("metrics.f1_score", WRAPPER, 10, name="f1_score", rows=K),
]

GPU = [
    row("Confusion from labels", LABELS, 10, 0.7, models=64, rows=10 * M, classes=10),
    row("Confusion from labels, skewed", LABELS, 10, 0.7, models=16, rows=10 * M, classes=10,
        right=0.99, skew=0.95),
    row("Confusion from logits", LOGITS, 2, 0.7, models=8, rows=50 * K, classes=K),
    row("Confusion from labels, by slice", LABELS, 10, 0.7, models=16, rows=10 * M, classes=10,
        slices=10),
    row("Confusion from logits, by slice", LOGITS, 2, 0.7, models=8, rows=50 * K, classes=K,
        slices=4),
    row("Confusion from labels, 200 classes", LABELS, 10, 0.7, models=16, rows=10 * M, classes=200),
    row("Macro F1 from labels", "counting.macro_f1", 10, 0.7, rows=100 * M, classes=K),
    row("Token accuracy", TOKENS, 1, 0.7, samples=(8, 2048), classes=128 * K),
    row("Token accuracy, class_axis=1", TOKENS, 1, 0.7, samples=(8, 2048), classes=128 * K,
        class_axis=1),
    row("Token accuracy, 512 rows", TOKENS, samples=(512,), classes=128 * K),
    row("Token accuracy, 64 rows", TOKENS, samples=(64,), classes=128 * K),
    row("Masks", MASKS, 2, 0.7, images=48, classes=21, side=512, background=0.9),
    row("Masks, by case", MASKS, 2, 0.7, images=48, classes=21, side=512, background=0.9,
        by="case"),
    row("Multi-label confusion", MULTILABEL, 10, 0.7, rows=M, width=256, truth="uint8"),
    row("Multi-label confusion, by slice", MULTILABEL, 10, 0.7, rows=M, width=256, truth="uint8",
        slices=10),
    row("Multi-label confusion, wide", MULTILABEL, 10, rows=256, width=30 * K, truth="uint8"),
    row("Grid sweep", GRID, 10, 0.5, rows=M, width=256, points=K, truth="uint8"),
    row("Exact AUC and AP", AREAS, 3, models=16, rows=10 * M),
    row("Exact AUC and AP, logits", AREAS, 3, models=16, rows=10 * M, form="logits"),
    row("Exact AUC and AP, 16-bit", AREAS, 10, models=16, rows=10 * M, dtype="float16"),
    row("One-vs-rest macro AUC", "ranking.one_vs_rest", 10, rows=50 * K, classes=K),
    row("Bootstrap AUC", AUC, 100, seconds=0.01, models=8, rows=100 * K),
    row("ECE", "losses.ece", rows=100 * M),
    row("ECE of the top class", "losses.ece", rows=250 * K, classes=K),
    row("Meter.update", METER, 5, seconds=20e-6, rows=256, classes=K),
]

SIZES = (100, 100 * K, 10 * M)
# The features that each interface has: torch.Metrics takes no ids, and Dask chunks are not ranked.
COUNTED, RANKED = ["F1 by slice", "Log loss", "ECE"], ["AUC by slice", "Recall at 1% FPR"]
INTERFACES = {
    "evaluate": COUNTED + RANKED,
    "bootstrap": COUNTED + RANKED,
    "Meter": COUNTED + RANKED,
    "torch.Metrics": ["Log loss", "ECE", "Recall at 1% FPR"],
    "Dask": COUNTED,
}

WIDE = [
    *(
        workload
        for rows in SIZES
        for workload in (
            row("Labels", LABELS, models=1, rows=rows, classes=10),
            row("Binary scores", "counting.binary", models=1, rows=rows),
            row("Logits", LOGITS, models=1, rows=rows, classes=5),
            row("Grid", GRID, rows=rows, width=2, points=100),
            row("Exact areas", AREAS, models=1, rows=rows),
            row("best_threshold", BEST, rows=rows),
            row("Bootstrap AUC", AUC, models=1, rows=rows, resamples=20 if rows > M else K),
            row("delong", "resampling.delong", models=2, rows=rows),
            row("metrics.f1_score, strings", WRAPPER, name="f1_score", rows=min(rows, M),
                strings=True),
            *(
                row(f"{feature}, {interface}", "interfaces.through", interface=interface,
                    feature=feature, rows=rows)
                for interface, features in INTERFACES.items()
                for feature in features
            ),
            row("calibration", "interfaces.calibration_curve", rows=rows),
            row("metrics.log_loss", "interfaces.loss_function", name="log_loss", rows=rows),
            row("metrics.brier_score_loss", "interfaces.loss_function", name="brier_score_loss",
                rows=rows),
        )
    ),
    row("Labels, many models", LABELS, models=K, rows=K, classes=10),
    row("Labels, two classes", LABELS, models=4, rows=M, classes=2, dtype="uint8"),
    row("Labels, near-perfect and skewed", LABELS, models=4, rows=M, classes=20, right=0.999,
        skew=0.95),
    *(
        row(f"Labels, {form}", LABELS, models=8, rows=500 * K, classes=10, form=form)
        for form in ("weights", "ignore", "fortran")
    ),
    row("Labels, by slice", LABELS, models=8, rows=500 * K, classes=10, slices=10),
    row("Macro F1, a vocabulary", "counting.macro_f1", rows=100 * K, classes=50 * K),
    row("Logits, float16", LOGITS, models=1, rows=20 * K, classes=K, dtype="float16"),
    row("Logits, bfloat16", LOGITS, models=1, rows=500, classes=4 * K, dtype="bfloat16"),
    row("Logits, 100 classes", LOGITS, models=4, rows=100 * K, classes=100),
    row("Top-5 accuracy", "counting.top_k", rows=20 * K, classes=K),
    row("Multi-label, few labels", MULTILABEL, rows=M, width=5),
    row("Multi-label, weights", MULTILABEL, rows=100 * K, width=50, weighted=True),
    row("Multi-label, by slice", MULTILABEL, rows=100 * K, width=50, slices=10),
    row("Grid, by slice", GRID, rows=100 * K, width=20, points=100, slices=10),
    row("Grid, uneven", GRID, rows=100 * K, width=20, points=K, uneven=True),
    row("Grid, float64", GRID, rows=100 * K, width=20, points=K, dtype="float64"),
    row("Exact areas, many models", AREAS, models=K, rows=K),
    row("Exact areas, float16", AREAS, models=4, rows=M, dtype="float16"),
    row("Exact areas, float64 logits", AREAS, models=4, rows=M, dtype="float64", form="logits"),
    row("Exact areas, near-perfect", AREAS, models=4, rows=M, lead=7.0),
    row("One-vs-rest, few classes", "ranking.one_vs_rest", rows=M, classes=3),
    row("One-vs-rest, many classes", "ranking.one_vs_rest", rows=5 * K, classes=K),
    row("One-vs-one", "ranking.one_vs_one", rows=100 * K, classes=10),
    row("Bootstrap AP", AUC, models=1, rows=50 * K, metric="average_precision"),
    *(
        row(f"Bootstrap AUC, {form}", AUC, models=1, rows=50 * K, form=form)
        for form in ("bca", "strata", "groups")
    ),
    row("Bootstrap recall at 1% FPR, weights", POINT, rows=50 * K, metric="recall@fpr<=0.01",
        weighted=True),
    row("Bootstrap multi-label F1", "resampling.multilabel_f1", rows=20 * K, width=50),
    row("compare, many models", "resampling.compare", models=100, rows=K),
    row("compare", "resampling.compare", models=5, rows=200 * K),
    row("The command line", "resampling.compare", models=3, rows=100 * K, command_line=True),
    row("AUC by slice, float64", SLICED, metrics=["roc_auc"], rows=M, slices=K, dtype="float64"),
    row("Mean Dice, wide labels", DICE, cases=16, side=512, classes=14, dtype="int64"),
    row("Mean Dice, small cases", DICE, cases=K, side=32, classes=4),
    row("Meter.update, small batches", METER, rows=8, classes=2),
    row("Meter.update, large batches", METER, rows=4096, classes=100, updates=100),
]
# fmt: on

TABLES = {"cpu": CPU, "gpu": GPU, "wide": WIDE}
