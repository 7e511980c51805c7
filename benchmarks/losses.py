"""Workloads of probabilities: losses and the calibration error."""

import numpy as np

import gpueval as ge
from benchmarks.contest import Contest, Peer


def log_loss_and_brier(bench, rows):
    import polarbearings
    import polars as pl

    y = bench.binary_truth(bench.rows(rows), 0.3)
    p = bench.probabilities(y, 1)[0]
    frame = pl.DataFrame({"y": y, "p": p})
    columns = [polarbearings.log_loss("y", "p"), polarbearings.brier_score("y", "p")]
    peers = {
        "polarbearings": Peer(lambda: frame.select(columns).row(0)),
        "polarbearings, lazy": Peer(lambda: frame.lazy().select(columns).collect().row(0)),
    }
    return Contest(
        f"{len(y):,} rows, float32",
        lambda: list(ge.evaluate(y, p, task="binary", metrics=["log_loss", "brier"]).values()),
        peers,
    )


def ece(bench, rows, classes=None):
    from scipy.special import softmax
    from torchmetrics.functional.classification import calibration_error

    rows, task = bench.rows(rows), "multiclass" if classes else "binary"
    if classes:
        y = bench.rng.integers(0, classes, rows)
        p = softmax(np.float32(3) * bench.logits(y, classes, 1)[0], axis=1)
    else:
        y = bench.binary_truth(rows, 0.3)
        p = bench.probabilities(y, 1)[0]
    held, tensors = (bench.held(y), bench.held(p)), (bench.tensor(p), bench.tensor(y))
    return Contest(
        f"{rows:,}{f' x {classes:,}' if classes else ' rows'}, float32",
        lambda: ge.evaluate(*held, task=task, metrics="ece")["ece"],
        # Its float32 sums drift over so many rows.
        bench.torchmetrics(
            lambda checks: calibration_error(
                *tensors, task, num_classes=classes, validate_args=checks
            ),
            tolerance=1e-2,
        ),
        y.nbytes + p.nbytes,
    )
