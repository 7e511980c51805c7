"""Launching outcomes.cu, which lists each row's truth and cells. All this runs inside a queue."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpueval.backends.encoded import Outcomes, Truth
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.amounts import loss_rules
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.groups import Loaded
from gpueval.backends.gpu.layout import row_team
from gpueval.backends.gpu.source import address, struct
from gpueval.inputs.stack import MULTILABEL, Stack, sample_blocks
from gpueval.numerics.amounts import PLACES
from gpueval.numerics.keys import is_float, threshold_keys
from gpueval.statistics.probabilities import BINS, BRIER, LOG_LOSS, PREDICTED
from gpueval.statistics.wanted import Wanted


def list_truth(device: Device, stack: Stack) -> Truth:
    rules, weight, samples = stack.rules, stack.weight, stack.samples
    shape = (samples, rules.classes) if rules.task == MULTILABEL else (samples,)
    codes, weights = device.zeros(*shape, dtype=np.int32), None
    skipped = None if rules.ignore is None else device.zeros(*shape, dtype=bool)
    if weight is not None:
        weights = device.zeros(samples, dtype=np.float64 if is_float(weight.dtype) else np.int64)
    alone, first = Stack(stack.truth, stack.truth, weight, rules.for_labels), 0
    for block in sample_blocks(stack.sample_shape, tuning.LAUNCH_SAMPLES) if codes.size else ():
        loaded = Loaded.whole(device, alone.part(slice(None), block), row_major=True)
        job = struct("TruthList", inputs=loaded.inputs(), labels=codes.size // samples)
        job.codes, job.skipped, job.weights = (
            0 if listed is None else address(listed[first:]) for listed in (codes, skipped, weights)
        )
        device.launch_threads("outcomes.cu", "list_truth", job.inputs.samples * job.labels, job)
        first += job.inputs.samples
    return Truth(codes, skipped, weights)


def list_outcomes(device: Device, stack: Stack, wanted: Wanted) -> Outcomes:
    """Of a stack with one truth and some samples, as if it had no slices."""
    rules, dtype, cupy = stack.rules, stack.pred.dtype, device.cupy
    loaded = Loaded.whole(device, Stack(stack.truth, stack.pred, None, rules), row_major=True)
    inputs, alive = loaded.inputs(), []
    shapes, entries = wanted.shapes(rules), rules.classes if rules.task == MULTILABEL else 1
    job = struct("CellList", inputs=inputs, has_scores=rules.scores, top_ks=len(wanted.top_k))
    job.has_margins, job.team = "margins" in shapes, row_team(inputs)

    def constant(_name: Any, make: Callable[[], Any]) -> Any:
        alive.append(device.upload(make()))
        return alive[-1]

    def listed(field: str, *each_row: int) -> Any:
        table = device.zeros(stack.models, stack.samples, *each_row, dtype=np.int32)
        setattr(job, field, address(table))
        return table

    if rules.scores and wanted.threshold is not None:
        keys = np.broadcast_to(threshold_keys(wanted.threshold, dtype), (stack.models, entries))
        job.thresholds = address(constant("thresholds", lambda: keys))
    # The tables come in the order of NumPy's, since that decides the order of the kinds of row.
    decisions = listed("decisions", 2 if job.has_margins else entries)
    cells, amounts = {"margins" if job.has_margins else "matrix": decisions}, {}
    if rules.task == MULTILABEL:
        cells["rows"] = listed("rows", 1)
    if wanted.top_k:
        cells["hits"] = listed("hits", len(wanted.top_k))
        job.ks = address(constant("ks", lambda: [min(k, rules.classes) for k in wanted.top_k]))
    if wanted.probabilities is not None:
        job.losses = loss_rules(wanted.probabilities, dtype, constant)
    for name in filter(shapes.__contains__, (LOG_LOSS, BRIER)):
        firsts = cupy.arange(0, PLACES * entries, PLACES, np.int32)
        cells[name] = cupy.broadcast_to(firsts, (stack.models, stack.samples, entries))
        amounts[name] = listed(f"{name}_amounts", entries, PLACES)
    if BINS in shapes:
        cells[BINS], cells[PREDICTED] = listed("bins", entries), listed("predicted", entries)
        amounts[PREDICTED] = listed("predicted_amounts", entries, PLACES)
    threads = stack.models * stack.samples * job.team
    device.launch_threads("outcomes.cu", "list_outcomes", threads, job)
    weights = None if stack.weight is None else list_truth(device, stack).weights
    return Outcomes(cells, shapes, amounts, weights)
