"""`python -m benchmarks.growth`: how time and memory grow when one size is multiplied by ten.

Memory is the peak that `tracemalloc` sees during the call, so it leaves the inputs out.
"""

import time
import tracemalloc

import numpy as np

import gpueval as ge
from benchmarks.contest import Bench
from benchmarks.showing import duration

K, M = 1_000, 1_000_000
BENCH = Bench()


def labels(models=4, rows=M, classes=10):
    y = BENCH.rng.integers(0, classes, rows)
    pred = BENCH.predictions(y, classes, models)
    return lambda: ge.evaluate(y, pred, task="multiclass", metrics="f1_macro", num_classes=classes)


def logits(rows=50 * K, classes=100):
    y = BENCH.rng.integers(0, classes, rows)
    scores = BENCH.logits(y, classes, 1)
    return lambda: ge.confusion(y, scores, task="multiclass")


def grid(rows=50 * K, labels=50, thresholds=200):
    y = BENCH.binary_truth((rows, labels), 0.2)
    scores = BENCH.probabilities(y, 1)
    return lambda: ge.sweep(y, scores, task="multilabel", thresholds=thresholds).tp


def areas(models=2, rows=M):
    y = BENCH.binary_truth(rows, 0.3)
    scores = BENCH.probabilities(y, models)
    return lambda: ge.evaluate(y, scores, task="binary", metrics=["roc_auc", "average_precision"])


def one_vs_rest(rows=50 * K, classes=100):
    y = BENCH.rng.integers(0, classes, rows)
    scores = BENCH.logits(y, classes, 1)
    return lambda: ge.evaluate(y, scores, task="multiclass", metrics="roc_auc", raw_scores=True)


def bootstrap(models=2, rows=100 * K, resamples=K):
    y = BENCH.binary_truth(rows, 0.3)
    scores = BENCH.probabilities(y, models)
    return lambda: ge.bootstrap(y, scores, task="binary", metrics="roc_auc", n_resamples=resamples)


def by_slice(call, metric, base_rows, base_slices, **options):
    def build(rows=base_rows, slices=base_slices):
        y, ids = BENCH.binary_truth(rows, 0.3), BENCH.rng.integers(0, slices, rows)
        scores = BENCH.probabilities(y, 1)
        return lambda: call(y, scores, task="binary", metrics=metric, by=ids, **options)

    return build


def mean_dice(cases=4 * K, pixels=K, classes=5):
    y = BENCH.rng.integers(0, classes, (cases, pixels), np.uint8)
    pred = BENCH.predictions(y, classes, 1)
    options = {"by": "case", "summary": "mean", "num_classes": classes}
    return lambda: ge.evaluate(y, pred, task="multiclass", metrics="f1_macro", **options)


def meter(updates=10 * K):
    y = BENCH.rng.integers(0, 10, 256)
    scores = np.full((256, 10), 0.1, np.float32)

    def epoch():
        state = ge.Meter(task="multiclass", metrics=["f1_macro", "roc_auc_macro"], thresholds=100)
        for _ in range(updates):
            state.update(y, scores)
        return state.compute()

    return epoch


CALLS = {
    "Macro F1 from labels": labels,
    "Confusion from logits": logits,
    "Grid sweep": grid,
    "Exact AUC and AP": areas,
    "One-vs-rest AUC": one_vs_rest,
    "Bootstrap AUC": bootstrap,
    "F1 by slice": by_slice(ge.evaluate, "f1", M, 10 * K),
    "AUC by slice": by_slice(ge.evaluate, "roc_auc", M, 10 * K),
    "Log loss and ECE by slice": by_slice(ge.evaluate, ["log_loss", "ece"], M, K),
    "Recall at 1% FPR by slice": by_slice(ge.evaluate, "recall@fpr<=0.01", M, K),
    **{
        f"Bootstrap {title} by slice": by_slice(ge.bootstrap, metric, 50 * K, 50, n_resamples=200)
        for title, metric in {
            "F1": "f1",
            "AUC": "roc_auc",
            "log loss": "log_loss",
            "recall at 1% FPR": "recall@fpr<=0.01",
        }.items()
    },
    "Mean Dice over cases": mean_dice,
    "A grid meter": meter,
}


def measure(call):
    """The best of up to five times, and the peak bytes."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 2:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), peak


def main():
    print("| Call | Sizes | Ten times the | Time | Growth | Peak memory |")
    print("|" + " --- |" * 6)
    for title, build in CALLS.items():
        sizes = dict(zip(build.__code__.co_varnames, build.__defaults__, strict=False))
        shown = ", ".join(f"{size:,} {name}" for name, size in sizes.items())
        seconds, peak = measure(build())
        for name, size in sizes.items():
            later, higher = measure(build(**{name: 10 * size}))
            print(
                f"| {title} | {shown} | {name} | {duration(seconds)} to {duration(later)} | "
                f"{later / seconds:.1f}x | {peak / 1e6:.0f} to {higher / 1e6:.0f} MB |",
                flush=True,
            )
            title = shown = ""
    seconds, peak = measure(bootstrap(models=16, rows=M))
    print(
        f"\nBootstrap AUC of 16 models x 1,000,000 rows x 1,000 resamples: {duration(seconds)}, "
        f"{peak / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    main()
