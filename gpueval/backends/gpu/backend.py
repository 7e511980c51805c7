"""The backend protocol, on the pieces beside this file."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gpueval.backends.counters import CounterTally, joined
from gpueval.backends.cpu import CpuBackend
from gpueval.backends.cpu.rankings import pair_tables
from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import products, ranking, transfer, tuning
from gpueval.backends.gpu.counter import GpuCounter, add_together
from gpueval.backends.gpu.device import Queue, device_for
from gpueval.backends.gpu.encoding import GpuEncoding
from gpueval.backends.gpu.entries import fits, rank_entries
from gpueval.backends.gpu.highest import highest_label
from gpueval.backends.gpu.ids import number_ids, renumbered
from gpueval.backends.gpu.layout import named_arrays
from gpueval.backends.gpu.readings import can_choose, in_kernel
from gpueval.backends.gpu.resampler import GpuResampler
from gpueval.backends.gpu.walking import undrawn_areas
from gpueval.backends.protocol import PAIRS, Counted, Curves, Job, Resampler, Result, Tally
from gpueval.formulas.delong import PlacementSums
from gpueval.formulas.readings import Choice, Read, Reading
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import TORCH
from gpueval.inputs.ids import Ids
from gpueval.inputs.stack import Rules, Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.areas import AreaSums
from gpueval.statistics.wanted import Wanted

_CHEAPEST = Wanted.of(matrix=False, threshold=np.zeros((1, 1)))  # a kernel checks as it counts
_NUMPY = CpuBackend()  # for statistics and formulas that have no kernel
_EXACT = "exact areas and curves", "Pass thresholds= for a grid"


class GpuBackend(GpuEncoding):
    """Works on the device that holds `arrays`, or on the current one. Keeps none of them."""

    name = "cupy"

    def __init__(self, arrays: list[Array]) -> None:
        self._device = device_for(arrays)
        self._from_torch = TORCH in [a.data.source for a in arrays if a.place == "gpu"]
        self.device: int | None = self._device.id

    def describe(self) -> dict[str, str]:
        cupy = self._device.cupy
        runtime = cupy.cuda.runtime
        properties = runtime.getDeviceProperties(self.device)

        def version(number: int) -> str:
            return f"{number // 1000}.{number % 1000 // 10}"

        return {
            "device": f"{properties['name'].decode()} (GPU {self.device})",
            "compute capability": f"{properties['major']}.{properties['minor']}",
            "memory": f"{properties['totalGlobalMem'] / 2**30:.0f} GiB",
            "CuPy": cupy.__version__,
            "CUDA runtime": version(runtime.runtimeGetVersion()),
            "CUDA driver": version(runtime.driverGetVersion()),
            "NVRTC": "{}.{}".format(*cupy.cuda.nvrtc.getVersion()),
        }

    def highest_label(self, stack: Stack, with_pred: bool) -> int:
        labels = Stack(stack.truth, stack.pred, None, stack.rules)
        if not with_pred:
            labels = Stack(stack.truth, stack.truth, None, stack.rules.for_labels)
        return highest_label(self._device, labels) if 0 not in labels.pred.shape else -1

    def number_ids(
        self, ids: Array, within: Array | None = None, size: int = 0, listed: bool = True
    ) -> Ids:
        work = f"numbering {ids.data.size:,} ids", "Pass the ids as a NumPy array"
        with self._device.queue([ids, within or ids], self._from_torch, work):
            return number_ids(self._device, ids, within, size, listed)

    def renumbered(self, numbers: Array, places: np.ndarray, size: int) -> Array:
        with self._device.queue([numbers]):
            return renumbered(self._device, numbers, places, size)

    def check(self, stack: Stack) -> None:
        if self.count([(Stack.of(stack.arrays, stack.rules), _CHEAPEST)])()[1] is not None:
            raise BadValues

    def counter(self, wanted: Wanted, rules: Rules, models: int) -> GpuCounter:
        return GpuCounter(self._device, wanted, rules, models)

    def count(self, jobs: Sequence[Job]) -> Callable[[], Counted]:
        if len(jobs) == 1:
            return self._start(jobs[0], 0)
        waits = [self._start(job, number) for number, job in enumerate(jobs)]
        models = [stack.models for stack, _ in jobs]
        return lambda: joined([wait() for wait in waits], models)

    def _start(self, job: Job, number: int) -> Callable[[], Counted]:
        stack, wanted = job
        if not wanted.fused:
            try:
                return _NUMPY.count([job])
            except BadValues as bad:
                raise BadValues(bad.fault, number) from None
        counter = GpuCounter(self._device, wanted, stack.rules, stack.models)
        counter.add(stack)
        counter.close()
        return counter.finish

    def tally(self, jobs: Sequence[Job]) -> Tally:
        if not all(wanted.fused for _, wanted in jobs):
            return _NUMPY.tally(jobs)
        return CounterTally(self.counter, add_together, jobs)

    def each(self, work: Callable[[Stack], Result], stacks: list[Stack]) -> list[Result]:
        """Short stacks that are alike are copied into one: their launches would outlast them."""
        first, *others = stacks
        size = sum(stack.pred.data.size for stack in stacks)
        alike = first.truth.shape[0] == 1 and all(map(first.is_like, others))
        if others and alike and 0 < size <= tuning.JOINED_SCORES:
            preds = [stack.pred for stack in stacks]
            with suppress(MemoryError), self._device.queue(preds, self._from_torch):
                stacks = [transfer.joined(self._device, stacks)]
        return [work(stack) for stack in stacks]

    def _ranking(self, stack: Stack) -> Queue:
        return self._device.queue(named_arrays(stack).values(), work=_EXACT)

    def areas(self, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
        with self._ranking(stack):
            return ranking.exact_areas(self._device, stack, kinds, pooled)

    def curves(self, stack: Stack) -> Curves:
        with self._ranking(stack):
            return ranking.exact_curves(self._device, stack)

    def read(self, stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
        if not in_kernel(readings):
            return _NUMPY.read(stack, readings, pooled)
        with self._ranking(stack):
            return ranking.exact_readings(self._device, stack, readings, pooled)

    def best_points(self, stack: Stack, choice: Choice) -> np.ndarray:
        if not can_choose(choice):
            return self.curves(stack).best_points(choice)
        with self._ranking(stack):
            return ranking.best_points(self._device, stack, choice)

    def one_vs_one(self, stack: Stack) -> np.ndarray:
        def areas() -> list[np.ndarray]:
            self.check(stack)
            with self._device.queue(named_arrays(stack).values()):
                then = partial(undrawn_areas, self._device)
                return rank_entries(self._device, stack, PAIRS, None, None, (), then)

        return pair_tables(stack, areas) if fits(stack, PAIRS) else _NUMPY.one_vs_one(stack)

    def placement_sums(self, stacks: list[Stack], pairwise: bool) -> PlacementSums:
        for stack in stacks:
            self.check(stack)
        with self._device.queue(array for stack in stacks for array in stack.arrays):
            return products.placement_sums(self._device, stacks, pairwise)

    def right_together(self, jobs: Sequence[Job]) -> np.ndarray:
        with self._device.queue(array for stack, _ in jobs for array in stack.arrays):
            return products.right_together(self._device, jobs)

    def rankings(
        self,
        stack: Stack,
        mode: str,
        units: Any,
        grid: np.ndarray | None,
        roc_only: bool,
        readings: Sequence[Reading],
    ) -> list:
        if not (in_kernel(readings) and fits(stack, mode)):
            units = None if units is None else self._device.cupy.asnumpy(units)
            return _NUMPY.rankings(stack, mode, units, grid, roc_only, readings)
        with self._device.queue(named_arrays(stack).values()):
            return rank_entries(self._device, stack, mode, units, grid, readings)

    def resampler(
        self, units: int, tables: Sequence[Incidence], rankings: Sequence, kinds: Collection[str]
    ) -> Resampler:
        return GpuResampler(self._device, units, tables, rankings, kinds)

    def refuse_capture(self, arrays: Sequence[Array], why: str) -> None:
        with self._device.queue(arrays) as queue:
            if queue.capturing:
                raise RuntimeError(f"This cannot be captured in a CUDA graph. {why}.")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        with self._device.queue((), self._from_torch, _EXACT) as queue:
            if queue.capturing:
                raise _not_in_a_graph()
            return transfer.empty(self._device, shape, dtype)

    def copy(self, source: Array, target: Array) -> None:
        if source.place == "gpu" and source.data.device != self.device:
            source = Array(source.stored(), source.dtype)
        with self._device.queue([source, target]) as queue:
            if queue.capturing:
                raise _not_in_a_graph()
            transfer.copy(self._device, source, target)


def _not_in_a_graph() -> RuntimeError:
    return RuntimeError(
        "Exact areas keep a copy of every score, which a CUDA graph's replays would overwrite. "
        "Pass thresholds= for a grid, or update outside the graph."
    )
