"""Python's own time in repeated GPU calls, with no GPU: `python -m benchmarks.host_time`.

The real CuPy runs on the tests' stand-in driver, and kernels are not run. The stand-in is written
in Python, and its time is in the figures. A real driver's is not.
"""

import time
from functools import partial

import numpy as np

import gpueval as ge
from tests.emulator import H100, ledger
from tests.emulator.install import switch_on

ROUNDS, REPEATS = 30, 100


def calls(cupy):
    rows = 4096
    labels = cupy.zeros(rows, np.int64)
    models = cupy.zeros((8, rows), np.int64)
    logits = cupy.zeros((rows, 100), np.float32)
    tags, scores = cupy.zeros((rows, 256), np.uint8), cupy.zeros((rows, 256), np.float32)
    probabilities = cupy.zeros(rows, np.float32)
    meter = ge.Meter(task="multiclass", num_classes=100, metrics="accuracy")
    multiclass = {"task": "multiclass"}
    truth, ranked = cupy.zeros(100_000, np.int64), cupy.zeros((8, 100_000), np.float32)
    auc = partial(ge.bootstrap, truth, task="binary", metrics="roc_auc")
    return {
        "confusion, labels": partial(ge.confusion, labels, models, num_classes=10, **multiclass),
        "confusion, labels, inferred classes": partial(ge.confusion, labels, models, **multiclass),
        "confusion, logits": partial(ge.confusion, labels, logits, **multiclass),
        "confusion, binary": partial(ge.confusion, labels, probabilities, task="binary"),
        "confusion, multi-label": partial(ge.confusion, tags, scores, task="multilabel"),
        "sweep, a grid": partial(ge.sweep, labels, probabilities, task="binary", thresholds=100),
        "evaluate, accuracy": partial(
            ge.evaluate, labels, logits, metrics="accuracy", **multiclass
        ),
        "Meter.update": partial(meter.update, labels, logits),
        "bootstrap AUC, 8 x 100,000 x 1,000": partial(auc, ranked),
        "the same, of named models": partial(auc, dict(zip("abcdefgh", ranked, strict=True))),
    }


def seconds(call):
    """Of one call, in the quickest round."""
    rounds = []
    for _ in range(ROUNDS):
        ledger.reset()
        start = time.perf_counter()
        for _ in range(REPEATS):
            call()
        rounds.append(time.perf_counter() - start)
    return min(rounds) / REPEATS


def main():
    cupy = switch_on(**H100, stub_launches=True)
    print("| Call | With the stand-in driver |\n| --- | --- |")
    for title, call in calls(cupy).items():
        print(f"| {title} | {1e6 * seconds(call):.0f} µs |")


if __name__ == "__main__":
    main()
