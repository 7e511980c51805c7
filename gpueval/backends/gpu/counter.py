"""Counting on a GPU. Once a batch's shape has been seen, adding one is a single launch."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Launch, Memory, Queue, out_of_memory
from gpueval.backends.gpu.layout import class_table, describe, mantissa_bits
from gpueval.backends.gpu.plan import ARGMAX, DECISIONS, GRID, LABELS, Task, plan_count, plan_search
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.tables import Tables
from gpueval.backends.gpu.transfer import launchable_parts
from gpueval.backends.protocol import Skipped, Wanted
from gpueval.inputs.stack import MULTICLASS, Rules, Stack
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float, threshold_keys

STATUS_WORDS = 3  # `Status` in arguments.cuh; each model's skipped rows follow it


def status_report(status: Any, kind: int = 0) -> Any:
    start = address(status)
    return struct("Report", status=start, skipped=start + 8 * STATUS_WORDS, kind=kind)


class _Plan(NamedTuple):
    """The launches for stacks of one layout, and the parts of their arguments that change."""

    truth: Any
    pred: Any
    weight: Any
    report: Any
    launches: list[Launch]

    def run(self, stack: Stack, last: bool) -> None:
        self.truth.data, self.pred.data = stack.truth.data.pointer, stack.pred.data.pointer
        if stack.weight is not None:
            self.weight.data = stack.weight.data.pointer
        self.report.ticks = last
        for launch in self.launches:
            launch()


def _layout(stack: Stack) -> Hashable:
    arrays = [(a.place, a.dtype, a.data.shape, a.data.strides) for a in stack.arrays]
    return stack.rules, *arrays


class GpuCounter:
    def __init__(self, device: Device, wanted: Wanted, rules: Rules, models: int) -> None:
        self._device, self._wanted, self._rules, self._models = device, wanted, rules, models
        self._memory = Memory(device)
        self._status: Any = None
        self._tables: dict[int, Tables] = {}  # by their number of limbs
        self._constants: dict[Hashable, Any] = {}
        self._plans: dict[Hashable, _Plan] = {}
        self._from_torch = False
        self._lock = threading.Lock()

    def add(self, stack: Stack) -> None:
        with self._lock, Queue(self._device, stack.arrays, False) as queue:
            self._from_torch = queue.from_torch
            self._memory.follow(queue.stream)
            plan = self._plans.get(_layout(stack))
            if plan is not None:
                plan.run(stack, True)
                return
            if any(array.place != "gpu" for array in stack.arrays) and queue.capturing:
                raise RuntimeError(
                    "An update from host arrays cannot be captured in a CUDA graph. "
                    "Put every input on the GPU."
                )
            self._state(stack, queue)  # before any upload, which can shrink to fit what is left
            for part, last in launchable_parts(self._device, stack):
                self._plan(part, queue).run(part, last)
                del part

    def _plan(self, stack: Stack, queue: Queue) -> _Plan:
        key = _layout(stack)
        if key not in self._plans:
            if len(self._plans) >= tuning.PLANS:
                del self._plans[next(iter(self._plans))]
            self._plans[key] = self._new_plan(stack, queue)
        return self._plans[key]

    def _new_plan(self, stack: Stack, queue: Queue) -> _Plan:
        tables, values, tasks = self._state(stack, queue)
        counting = struct("Counting", inputs=describe(stack, values, tables.tops))
        counting.report = status_report(self._status, tables.limbs)
        inputs, launches = counting.inputs, []
        if self._models and tables.tops is not None:
            own, tops = stack.truth.shape[0], address(tables.tops)
            launches += [plan_search(self._device, "heaviest_weight", inputs, own, tops=tops)]
            launches += tables.realignments
        if self._models:
            launches += [plan_count(self._device, counting, stack.pred.dtype, tasks)]
        return _Plan(inputs.truth, inputs.pred, inputs.weight, counting.report, launches)

    def _state(self, stack: Stack, queue: Queue) -> tuple[Tables, Any, list[Task]]:
        """The tables, class values and tasks for a stack, allocated the first time."""
        rules, values = stack.rules, None
        try:
            tables = self._tables_for(stack.limbs, queue)
            if rules.values is not None:
                values = self._constant(rules.values, lambda: class_table(rules), queue)
            return tables, values, self._tasks(stack, tables, queue)
        except MemoryError as error:
            way_out = "Use fewer models or thresholds in a call, or matrix=False"
            raise out_of_memory(self._device, "the tables of counts", way_out) from error

    def _tasks(self, stack: Stack, tables: Tables, queue: Queue) -> list[Task]:
        wanted, rules, dtype = self._wanted, stack.rules, stack.pred.dtype

        def keys(name: str, thresholds: np.ndarray) -> Any:
            return self._constant((name, dtype), lambda: threshold_keys(thresholds, dtype), queue)

        tasks = []
        if wanted.decisions:
            task = Task(ARGMAX if rules.scores else LABELS, tables.decisions)
            task.first_cell, task.margins = tables.first_cell, tables.margins
            task.hot_cells = tables.hot_cells
            if rules.scores and rules.task != MULTICLASS:
                assert wanted.threshold is not None
                task.role, task.column_cells = DECISIONS, 4
                task.thresholds = keys("threshold", wanted.threshold[:, :, None])
            elif wanted.top_k:
                task.thresholds = self._constant("top_k", lambda: wanted.top_k, queue)
            tasks.append(task)
        if wanted.grid is not None:
            steps = len(wanted.grid)
            # A guess is of no use where rounding to the dtype moves thresholds by whole steps.
            even = wanted.even_grid and 2 <= steps <= 2 << mantissa_bits(dtype) and is_float(dtype)
            grid = keys("grid", wanted.grid[None, None])
            tasks.append(Task(GRID, tables.grid, grid, even, column_cells=2 * (steps + 1)))
        return tasks

    def _tables_for(self, limbs: int, queue: Queue) -> Tables:
        if limbs not in self._tables:
            _refuse_capture(queue)
            device, memory, models = self._device, self._memory, self._models
            if self._status is None:
                self._status = memory.keep(device.zeros(STATUS_WORDS + models))
            self._tables[limbs] = Tables(device, memory, self._wanted, self._rules, models, limbs)
        return self._tables[limbs]

    def _constant(self, key: Hashable, make: Callable[[], Any], queue: Queue) -> Any:
        if key not in self._constants:
            _refuse_capture(queue)
            self._constants[key] = self._memory.keep(self._device.upload(make()))
        return self._constants[key]

    def read(self) -> tuple[Counts, Skipped | None]:
        return self._results(final=False)

    def finish(self) -> tuple[Counts, Skipped | None]:
        return self._results(final=True)

    def _results(self, final: bool) -> tuple[Counts, Skipped | None]:
        with self._lock, self._device.queue(from_torch=self._from_torch) as queue:
            self._memory.follow(queue.stream)
            if not final:  # a graph may have been replayed on any stream
                self._device.cupy.cuda.Device(self._device.id).synchronize()
            status = (
                np.zeros(STATUS_WORDS, np.int64) if self._status is None else self._status.get()
            )
            _, first_bad, kinds = status[:STATUS_WORDS].tolist()
            parts = [t.counts(final) for limbs, t in self._tables.items() if kinds >> limbs & 1]
            if not final:
                queue.stream.synchronize()  # a large matrix's copy may be read on any stream
        if not parts:
            shapes = self._wanted.shapes(self._rules).items()
            parts = [Counts({n: np.zeros((1, self._models, *s), np.int64) for n, s in shapes})]
        skipped = None
        if first_bad:
            skipped = Skipped(status[STATUS_WORDS:], *divmod(~first_bad, 256))
        return sum(parts[1:], parts[0]), skipped

    def reset(self) -> None:
        with self._lock, self._device.queue(from_torch=self._from_torch) as queue:
            self._memory.follow(queue.stream)
            if self._status is not None:
                self._status.fill(0)
            for tables in self._tables.values():
                tables.clear()


def add_together(
    counters: Sequence[GpuCounter], stacks: Sequence[Stack], commit: Callable[[], object]
) -> None:
    """Add each stack to its counter, and then call `commit`."""
    for counter, stack in zip(counters, stacks, strict=True):
        counter.add(stack)
    commit()


def _refuse_capture(queue: Queue) -> None:
    if queue.capturing:
        raise RuntimeError(
            "The first update with these dtypes allocates memory, so it cannot be captured in a "
            "CUDA graph. Make one such update before the capture, and then call reset()."
        )
