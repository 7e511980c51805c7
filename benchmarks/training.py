"""Workloads of a training loop."""

import torchmetrics
import torchmetrics.classification as tm

from benchmarks.contest import Contest
from gpueval.torch import Metrics


def collection(bench, rows, classes, updates=200):
    """The four metrics have the same state in TorchMetrics, which therefore updates only one."""
    updates = bench.rows(updates, least=8)
    truths = bench.rng.integers(0, classes, (8, rows))
    pairs = [(bench.tensor(bench.logits(y, classes, 1)[0]), bench.tensor(y)) for y in truths]
    kinds = {
        "f1_macro": tm.MulticlassF1Score,
        "precision_macro": tm.MulticlassPrecision,
        "recall_macro": tm.MulticlassRecall,
        "specificity_macro": tm.MulticlassSpecificity,
    }

    def epoch(metrics):
        metrics.reset()
        for number in range(updates):
            metrics.update(*pairs[number % len(pairs)])
        values = metrics.compute()
        return [values[name] for name in kinds]

    ours = Metrics(task="multiclass", num_classes=classes, metrics=list(kinds), from_logits=True)
    theirs = {
        checks: torchmetrics.MetricCollection(
            {name: kind(classes, validate_args=checks) for name, kind in kinds.items()}
        ).to(bench.device)
        for checks in (False, True)
    }
    return Contest(
        f"{rows} x {classes:,}, 4 metrics, each of {updates} updates",
        lambda: epoch(ours),
        bench.torchmetrics(lambda checks: epoch(theirs[checks])),
        calls=updates,
    )
