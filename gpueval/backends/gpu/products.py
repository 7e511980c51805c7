"""The sums that the tests of DeLong and McNemar need. Only those come back from the device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.groups import Loaded
from gpueval.backends.gpu.layout import row_team
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import WORDS
from gpueval.backends.protocol import Job
from gpueval.formulas.delong import PlacementSums
from gpueval.inputs.stack import MULTICLASS, Stack, sample_blocks
from gpueval.numerics.keys import narrow_dtype, threshold_keys
from gpueval.statistics.wanted import Wanted


def placement_sums(device: Device, stacks: list[Stack], pairwise: bool) -> PlacementSums:
    """`Backend.placement_sums` of checked stacks, inside a queue."""
    models, rows = sum(stack.models for stack in stacks), stacks[0].samples
    # A long ranking fills the GPU alone, and then needs no second sort by model.
    step = max(1, tuning.LARGE_SORT // max(1, rows))
    sums = _ProductSums(device, models, pairwise)
    parts = [s.part(slice(i, i + step)) for s in stacks for i in range(0, s.models, step)]
    sums.add(parts, lambda _, inputs, found: _place(device, inputs, found))
    counted, values, low, high = sums.fetch()
    products = low + (high.astype(object) << 32) if high.any() else low
    if pairwise:
        counted, values = (np.diagonal(each, axis1=1, axis2=2) for each in (counted, values))
    return PlacementSums(counted, values, products)


def right_together(device: Device, jobs: Sequence[Job]) -> np.ndarray:
    """`Backend.right_together`, inside a queue."""
    stacks = [stack for stack, _ in jobs]
    models = sum(stack.models for stack in stacks)
    step = max(1, tuning.GROUP_CELLS // sum(s.models * s.rules.columns for s in stacks))
    sums = _ProductSums(device, models, pairwise=True)
    for block in sample_blocks(stacks[0].sample_shape, step):
        parts = [stack.part(slice(None), block) for stack in stacks]
        sums.add(parts, lambda job, inputs, found: _judge(device, *jobs[job], inputs, found))
    counted, _, both, _ = sums.fetch()[:, 0]
    alone = np.diagonal(both)[None]
    return np.block([[both, alone.T], [alone, counted[:1, :1]]])


class _ProductSums:
    """Over rows, for each pair of models or for each model with itself."""

    def __init__(self, device: Device, models: int, pairwise: bool) -> None:
        self._device, self._models, self._pairwise = device, models, pairwise
        self._pairs = np.triu_indices(models) if pairwise else (np.arange(models),) * 2
        self._on_device = device.upload(self._pairs, np.int32)
        self._sums = device.zeros(len(self._pairs[0]), 2, 4)

    def add(self, stacks: list[Stack], fill: Callable[[int, Any, Any], None]) -> None:
        """Some rows of all the models. `fill` takes a stack's place, `Inputs` and `RowValues`."""
        device, rows, pairs = self._device, stacks[0].samples, len(self._sums)
        if not rows:
            return
        values, sides = (device.cupy.empty((self._models, rows), dtype) for dtype in ("u4", "i1"))

        def from_model(first: int) -> Any:
            return struct("RowValues", values=address(values[first]), sides=address(sides[first]))

        first = 0
        for place, stack in enumerate(stacks):
            loaded = Loaded.whole(device, stack)
            fill(place, loaded.inputs(), from_model(first))
            first += stack.models
        job = struct("Multiplying", given=from_model(0), pair_count=pairs, rows=rows)
        job.pairs, job.sums = address(self._on_device), address(self._sums)
        job.warps = max(1, min(rows // tuning.WARP_STEPS, tuning.RANKING_WARPS // pairs))
        device.launch_threads("products.cu", "sum_products", 32 * job.warps * pairs, job)

    def fetch(self) -> np.ndarray:
        """The four sums of `sum_products`: (4, sides, models), or (4, sides, models, models)."""
        sums = self._sums.get().T
        if not self._pairwise:
            return sums
        first, second = self._pairs
        square = np.empty((4, 2, self._models, self._models), np.int64)
        square[..., first, second] = square[..., second, first] = sums
        return square


def _place(device: Device, inputs: Any, found: Any) -> None:
    cupy, scores, size = device.cupy, inputs.models * inputs.samples, max(4, inputs.pred.size)
    keys = cupy.empty(scores, f"u{size}")
    job = struct("Placing", found=found, keys=address(keys), scores=scores)
    device.launch_threads("products.cu", f"list_sided_keys<{WORDS[size]}>", scores, inputs, job)
    order = keys.argsort()
    if inputs.models > 1:
        order = order.take((order // inputs.samples).astype(narrow_dtype(inputs.models)).argsort())
    keys, passed = keys.take(order), cupy.empty(scores, np.int64)
    job.keys, job.order, job.passed = address(keys), address(order), address(passed)
    device.launch_threads("products.cu", "mark_sides", scores, job)
    passed = passed.cumsum()
    job.passed = address(passed)
    device.launch_threads("products.cu", f"place_scores<{WORDS[size]}>", scores, inputs, job)


def _judge(device: Device, stack: Stack, wanted: Wanted, inputs: Any, found: Any) -> None:
    job = struct("Judging", found=found, team=row_team(inputs))
    if stack.rules.scores and stack.rules.task == MULTICLASS:
        job.top_k = wanted.top_k[0] if wanted.top_k else 1
    elif stack.rules.scores:
        assert wanted.threshold is not None
        keys = threshold_keys(wanted.threshold, stack.pred.dtype)
        thresholds = device.upload(np.broadcast_to(keys, (stack.models, inputs.columns)))
        job.thresholds = address(thresholds)
    threads = job.team * stack.models * inputs.samples
    device.launch_threads("products.cu", "judge_rows", threads, inputs, job)
