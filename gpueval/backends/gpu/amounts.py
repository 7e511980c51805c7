"""Planning the launch of amounts.cu, which fills the tables of `Probabilities`."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Launch
from gpueval.backends.gpu.layout import samples_are_closer, scores_type
from gpueval.backends.gpu.source import address, struct
from gpueval.numerics.keys import threshold_keys
from gpueval.numerics.logarithm import log_table
from gpueval.statistics.base import Shapes
from gpueval.statistics.probabilities import BINS, BRIER, LOG_LOSS, PREDICTED, Probabilities

_WARP = 32
_FIELDS = {LOG_LOSS: "log_loss", BRIER: "brier", BINS: "bin_counts", PREDICTED: "predicted"}


def places_of(shapes: Shapes) -> dict[str, slice]:
    """Where each table lies among the cells that one slice has for them all."""
    places, start = {}, 0
    for name in filter(shapes.__contains__, _FIELDS):
        places[name] = slice(start, start := start + math.prod(shapes[name]))
    return places


def loss_rules(
    statistic: Probabilities, dtype: np.dtype, kept: Callable[[Hashable, Callable], Any]
) -> Any:
    """The `LossRules` for scores of a dtype.

    `kept(key, make)` uploads the int64 array `make()`, and keeps it alive for the launches.
    """
    rules = struct("LossRules", bins=statistic.bins)
    if statistic.log_loss:
        rules.logs = address(kept("logs", lambda: log_table().view(np.int64)))
        rules.least = int(np.float64(statistic.least).view(np.int64))
    if statistic.bins > 1:
        edges = partial(threshold_keys, statistic.edges[1:-1], dtype)
        rules.edges = address(kept(("edges", dtype), edges))
    return rules


def amounts_instance(dtype: np.dtype, weighted: bool) -> str:
    return f"sum_amounts<{scores_type(dtype, compared=False)}, {str(weighted).lower()}>"


def plan_amounts(device: Device, job: Any, places: dict[str, slice], dtype: np.dtype) -> Launch:
    """Fills in who reads what, in a `Summing` that has its inputs and limbs."""
    inputs = job.inputs
    for name, field in _FIELDS.items():
        setattr(job, field, places[name].start if name in places else -1)
    job.cells = max(place.stop for place in places.values())
    lanes = inputs.columns // (max(4, 16 // dtype.itemsize) if inputs.one_vs_rest else 1)
    job.team = 1 if samples_are_closer(inputs) else _power_of_two(min(_WARP, lanes))
    sources, values = inputs.models * inputs.cases, inputs.samples * inputs.columns
    most = -(-inputs.samples * job.team // _WARP)  # blocks that would each get a warp's work
    useful = -(-values * dtype.itemsize // tuning.BLOCK_BYTES)
    shares = max(1, min(most, useful, device.resident_blocks // sources))
    room = min(tuning.SHARED_BYTES, device.shared_bytes) // (4 * job.limbs)
    job.local_cells = min(room, job.cells * (inputs.slices if inputs.by_sample else 1))
    if values * tuning.VALUES_PER_WORD < shares * job.local_cells:
        job.local_cells = 0
    words = max(1, job.limbs * job.local_cells)
    job.copies = _power_of_two(min(_WARP, min(tuning.COPIED_WORDS, values // shares) // words))
    name = amounts_instance(dtype, inputs.weight.size > 0)
    shared_bytes = 4 * words * job.copies
    return device.prepare("amounts.cu", name, shares * sources, job, shared_bytes=shared_bytes)


def _power_of_two(most: int) -> int:
    return 1 << max(1, most).bit_length() - 1
