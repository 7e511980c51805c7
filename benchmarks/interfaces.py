"""Slices, losses, calibration and curve metrics of a binary model, through each interface.

A peer is timed on rows that are ready in memory and, for a bootstrap, on one pass that is
multiplied by the resamples. So it pays nothing for batches, chunks or draws.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import sklearn.metrics as sk
import torch
import torchmetrics.classification as tm

import gpueval as ge
from benchmarks.contest import Contest, Peer
from benchmarks.slices import polars_peers, sliced_rows

_BATCH_ROWS = 1 << 14
_CHUNK_ROWS = 1 << 20


class Feature(NamedTuple):
    metric: str
    sliced: bool = False
    # TorchMetrics' class for it, from `validate_args`; and its value, from what that computes.
    torchmetrics: Callable | None = None
    value: Callable = lambda computed: computed


FEATURES = {
    "F1 by slice": Feature("f1", sliced=True),
    "AUC by slice": Feature("roc_auc", sliced=True),
    "Log loss": Feature("log_loss"),
    "ECE": Feature(
        "ece", torchmetrics=lambda check: tm.BinaryCalibrationError(validate_args=check)
    ),
    "Recall at 1% FPR": Feature(
        "recall@fpr<=0.01",
        # A little below 0.99, since its rates are float32.
        torchmetrics=lambda check: tm.BinarySensitivityAtSpecificity(
            0.9899999, validate_args=check
        ),
        value=lambda computed: computed[0],
    ),
}


def _pieces(arrays, rows):
    return [[array[i : i + rows] for array in arrays] for i in range(0, len(arrays[0]), rows)]


def _peers(bench, feature, y, scores, ids, batch):
    peers = {}
    if feature.metric != "recall@fpr<=0.01":
        peers = polars_peers([feature.metric], y, scores, ids if feature.sliced else None)
    if feature.torchmetrics:
        batches = _pieces([bench.tensor(scores), bench.tensor(y)], batch)
        states = {check: feature.torchmetrics(check) for check in (False, True)}

        def epoch(check):
            states[check].reset()
            for pair in batches:
                states[check].update(*pair)
            return feature.value(states[check].compute())

        # Its float32 sums drift over many rows.
        peers |= bench.torchmetrics(epoch, tolerance=1e-2)
    return peers


def through(bench, interface, feature, rows, slices=100):
    """`interface` is "evaluate", "bootstrap", "Meter", "torch.Metrics" or "Dask"."""
    feature = FEATURES[feature]
    y, scores, ids, slices = sliced_rows(bench, rows, slices)
    name, options = feature.metric, {"task": "binary", "metrics": feature.metric}
    size = f"{len(y):,} rows" + f", {slices} slices" * feature.sliced
    arrays, batch = [y, scores, ids][: 2 + feature.sliced], len(y)
    resamples = 20 if bench.rehearsal or len(y) > 1e6 else 1000
    if interface in ("Meter", "torch.Metrics"):
        batch = min(-(-len(y) // 4), _BATCH_ROWS)
        size += f", batches of {batch:,}"
    peers = _peers(bench, feature, y, scores, ids, batch)

    def evaluate(y, scores, by=None):
        return ge.evaluate(y, scores, by=by, **options)[name]

    def bootstrap(y, scores, by=None):
        with warnings.catch_warnings(action="ignore"):  # that 20 resamples are few
            return ge.bootstrap(y, scores, by=by, n_resamples=resamples, **options)[name].estimate

    def meter(*batches):
        state.reset()
        for y, scores, *by in batches:
            state.update(y, scores, None, *by)
        return state.compute()[name]

    def collection(*batches):
        state.reset()
        for y, scores in batches:
            state.update(scores, y)
        return next(iter(state.compute().values()))

    run = evaluate
    if interface == "bootstrap":
        run, size = bootstrap, f"{size} x {resamples:,} resamples"
        for peer in peers.values():
            peer.scale = resamples + 1
    elif interface == "Meter":
        run, state, arrays = meter, ge.Meter(**options), _pieces(arrays, batch)
    elif interface == "torch.Metrics":
        from gpueval.torch import Metrics

        run, state = collection, Metrics(**options)
        arrays = _pieces(list(map(torch.from_numpy, arrays)), batch)
    elif interface == "Dask":
        import dask.array as da

        arrays = [da.from_array(a, min(-(-len(y) // 2), _CHUNK_ROWS)) for a in arrays]
    return Contest(size, lambda: run(*arrays), peers)


def calibration_curve(bench, rows):
    from sklearn.calibration import calibration_curve

    y, scores, _, _ = sliced_rows(bench, rows, 1)

    def ours():
        table = ge.calibration(y, scores, task="binary", bins=15)
        return table.observed[table.count > 0]

    peer = Peer(lambda: calibration_curve(y, scores, n_bins=15)[0], checks_input=True)
    return Contest(f"{len(y):,} rows", ours, {"scikit-learn": peer})


def loss_function(bench, name, rows):
    """One of `gpueval.metrics`, against its namesake."""
    y, scores, _, _ = sliced_rows(bench, rows, 1)
    peers = polars_peers([name.removesuffix("_score_loss")], y, scores)
    peers["scikit-learn"] = Peer(lambda: getattr(sk, name)(y, scores), checks_input=True)
    return Contest(f"{len(y):,} rows", lambda: getattr(ge.metrics, name)(y, scores), peers)
