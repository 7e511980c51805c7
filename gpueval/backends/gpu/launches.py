"""The launches that count a stack, planned once for each layout and aimed again for each batch."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.amounts import loss_rules, losses_at
from gpueval.backends.gpu.device import Device, Memory, Queue
from gpueval.backends.gpu.layout import (
    class_table,
    describe,
    mantissa_bits,
    mixed_slices,
    named_arrays,
    samples_are_closer,
)
from gpueval.backends.gpu.plan import (
    ARGMAX,
    DECISIONS,
    GRID,
    LABELS,
    TableJob,
    plan_count,
    plan_weights,
)
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.tables import STATUS_WORDS, Tables, rounded_slices, status_report
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Slicing, Stack, sample_blocks
from gpueval.numerics.keys import is_float, threshold_keys
from gpueval.statistics.wanted import Wanted

Step = Callable[[], object]

# What a launch's pointers are counted from: the counter's memory, and then a stack's arrays.
_STATUS, _TABLES, _ARRAYS = range(3)
_RECORD_WORDS = 4  # `RowRecord` in arguments.cuh
_CELL_BYTES, _KEY_BYTES = 4.25, 8  # of shared memory at most: a padded counter, and a threshold


class LaunchPlan(NamedTuple):
    steps: list[Step]
    pointers: list[tuple[Any, str, int, int]]  # a struct, its field, a base, and bytes from there
    last_report: Any

    def aimed(self, bases: list[int], ticks: bool) -> list[Step]:
        """`bases` are the addresses of the status, the tables, and each of `named_arrays`."""
        for holder, field, base, offset in self.pointers:
            setattr(holder, field, bases[base] + offset)
        self.last_report.ticks = ticks
        return self.steps


class Planner:
    """All that counters of one kind have in common: thresholds on the device, and plans.

    It serves one counter at a time, since aiming a plan changes it.
    """

    def __init__(self, device: Device, wanted: Wanted, rules: Rules, models: int) -> None:
        self._device, self._wanted, self._rules, self._models = device, wanted, rules, models
        self._memory = Memory(device)
        self._tables: dict[Hashable, Tables] = {}
        self._constants: dict[Hashable, Any] = {}
        self._plans: dict[Hashable, LaunchPlan] = {}

    def follow(self, stream: Any) -> None:
        """Put the next work on `stream` after all earlier uses of the planner's own memory."""
        if self._constants:
            self._memory.follow(stream)

    def tables(self, stack: Stack) -> Tables:
        key = (stack.limbs, 1, False)
        if stack.slicing is not None:
            key = (stack.limbs, rounded_slices(stack.slices), mixed_slices(stack) > 1)
        if key not in self._tables:
            self._tables[key] = Tables(self._device, self._wanted, self._rules, self._models, *key)
        return self._tables[key]

    def known(self, stack: Stack, tables: Tables) -> LaunchPlan | None:
        return self._plans.get((tables, layout_key(stack)))

    def plan(self, stack: Stack, tables: Tables, queue: Queue, shared: bool) -> LaunchPlan:
        """For a stack that one launch can read. Unless `shared`, it is the caller's alone."""
        plan = self.known(stack, tables) if shared else None
        if plan is None:
            plan = self._planned(stack, tables, queue)
            if shared:
                if len(self._plans) >= tuning.PLANS:
                    del self._plans[next(iter(self._plans))]
                self._plans[tables, layout_key(stack)] = plan
        return plan

    def _planned(self, stack: Stack, tables: Tables, queue: Queue) -> LaunchPlan:
        if stack.slicing is not None:
            stack = replace(stack, slicing=Slicing(stack.slicing.numbers, tables.slices))
        steps: list[Step] = []
        pointers: list[tuple[Any, str, int, int]] = []
        report = struct("Report")
        for part in self._parts(stack, tables) if self._models else ():
            countings = self._plan_part(part, tables, queue, steps, pointers)
            for number, (name, whole) in enumerate(named_arrays(stack).items(), _ARRAYS):
                for view in (getattr(counting.inputs, name) for counting in countings):
                    pointers.append((view, "data", number, view.data - whole.data.pointer))
            report = countings[0].report
        return LaunchPlan(steps, pointers, report)

    def _parts(self, stack: Stack, tables: Tables) -> list[Stack]:
        """A launch has records for only so many split rows, so more of those take several."""
        if not (self._wanted.decisions and _needs_split_rows(stack, tables)):
            return [stack]
        blocks = sample_blocks(stack.sample_shape, max(1, tuning.RECORDS // stack.models))
        return [stack.part(slice(None), block) for block in blocks]

    def _plan_part(
        self, stack: Stack, tables: Tables, queue: Queue, steps: list[Step], pointers: list
    ) -> list[Any]:
        """Adds one part's launches to `steps`, and its pointers into the counter's memory.

        Gives the struct of each launch that adds rows. The first reports the bad rows.
        """
        device, rules = self._device, stack.rules

        def point(holder: Any, field: str, name: str) -> None:
            pointers.append((holder, field, _TABLES, 8 * tables.starts[name]))

        values = None
        if rules.values is not None:
            values = self._constant(rules.values, partial(class_table, rules), queue)
        inputs, tasks = describe(stack, values), self._tasks(stack, tables, queue)
        apart = inputs.by_sample or tables.places
        launches = [[name] for name in tasks] if apart else [list(tasks)]
        countings = [struct("Counting", inputs=inputs) for _ in launches]
        first = countings[0]
        first.report = status_report(0, tables.limbs)
        pointers.append((first.report, "status", _STATUS, 0))
        pointers.append((first.report, "skipped", _STATUS, 8 * STATUS_WORDS))
        if tables.realigners:
            search = struct("Search")
            for holder in (search, *(counting.inputs for counting in countings)):
                point(holder, "tops", "tops")
            steps.append(plan_weights(device, first.inputs, stack.truth.shape[0], search).bound())
        for name, shares in tables.realigners.items():
            job = struct("Realignment", tables=tables.count, cells=tables.cells[name])
            point(job, "table", name)
            point(job, "tops", "tops")
            point(job, "settled", f"{name} tops")
            launch = device.prepare("extremes.cu", "realign_limbs", shares * tables.count, job)
            steps.append(launch.bound())

        records = partial(self._records, queue)
        for counting, names in zip(countings, launches, strict=True):
            chosen = [tasks[name] for name in names]
            planned = plan_count(device, counting, stack.pred.dtype, chosen, records)
            if queue.capturing and not device.has_kernel(planned.kernel):
                raise not_captured("with these dtypes and strides loads a kernel")
            for job, name in zip(counting.jobs, names, strict=False):
                point(job, "table", name)
            steps.append(planned.prepared(device, counting).bound())
        if "errors" in tables.cells:
            point(first.jobs[0], "errors", "errors")
        return countings

    def _tasks(self, stack: Stack, tables: Tables, queue: Queue) -> dict[str, TableJob]:
        wanted, rules, dtype = self._wanted, stack.rules, stack.pred.dtype

        def keys(name: str, thresholds: np.ndarray) -> Any:
            return self._constant((name, dtype), lambda: threshold_keys(thresholds, dtype), queue)

        tasks = {}
        if wanted.decisions:
            task = TableJob(
                ARGMAX if rules.scores else LABELS, 0, stack.limbs, tables.cells["decisions"]
            )
            task.first_cell, task.has_margins = tables.first_cell, tables.has_margins
            if rules.scores and rules.task != MULTICLASS:
                assert wanted.threshold is not None
                task.role, task.column_cells = DECISIONS, tables.column_cells
                task.counts_rows = rules.task == MULTILABEL
                task.thresholds = keys("threshold", wanted.threshold[:, :, None])
            elif wanted.top_k:
                task.thresholds = self._constant("top_k", lambda: wanted.top_k, queue)
            if wanted.probabilities is not None:
                kept = partial(self._constant, queue=queue)
                task.losses = losses_at(
                    tables.places, loss_rules(wanted.probabilities, dtype, kept)
                )
            tasks["decisions"] = task
        if wanted.grid is not None:
            steps = len(wanted.grid)
            task = TableJob(
                GRID, 0, stack.limbs, tables.cells["grid"], column_cells=2 * (steps + 1)
            )
            task.thresholds = keys("grid", wanted.grid[None, None])
            task.edge_margin = _edge_margin(steps, dtype) if wanted.even_grid else 0
            tasks["grid"] = task
        return tasks

    def _records(self, queue: Queue) -> int:
        if "records" not in self._constants:
            if queue.capturing:
                raise not_captured("with so few, long rows allocates memory")
            zeros = self._device.zeros(_RECORD_WORDS * tuning.RECORDS)
            self._constants["records"] = self._memory.keep(zeros)
        return address(self._constants["records"])

    def _constant(self, key: Hashable, make: Callable[[], Any], queue: Queue) -> Any:
        if key not in self._constants:
            if queue.capturing:
                raise not_captured("with these dtypes allocates memory")
            self._constants[key] = self._memory.keep(self._device.upload(make()))
        return self._constants[key]


def _needs_split_rows(stack: Stack, tables: Tables) -> bool:
    """Whether whole rows would overflow a block's shared memory, or leave the GPU half empty."""
    multilabel, columns = stack.rules.task == MULTILABEL, stack.rules.columns
    slices = mixed_slices(stack)
    label_bytes = stack.limbs * slices * (tables.column_cells * _CELL_BYTES + _KEY_BYTES)
    # With very many slices, narrow tiles would not fit either.
    tiles_fit = slices == 1 or tuning.SLICED_TILE_COLUMNS * label_bytes <= tuning.LONE_SHARED_BYTES
    room = tuning.LONE_SHARED_BYTES if tables.places else tuning.SHARED_BYTES
    if multilabel and columns * label_bytes > room and tiles_fit:
        return True
    if tables.places and not multilabel:
        return False  # each row has a thread or more to itself
    # Where samples are adjacent a thread takes up to 16 rows, so even many rows are few threads.
    part_columns = tuning.ADJACENT_TILE_COLUMNS if multilabel else tuning.SPAN_COLUMNS
    return (
        columns >= tuning.RECORD_LAUNCHES * part_columns
        and stack.models * stack.samples < tuning.RECORD_LAUNCHES * tuning.RECORDS
        and samples_are_closer(describe(stack))
    )


def layout_key(stack: Stack) -> Hashable:
    """Equal for stacks that differ only in where their arrays start."""
    arrays = named_arrays(stack).values()
    return stack.rules, *[(a.place, a.dtype, a.data.shape, a.data.strides) for a in arrays]


def _edge_margin(steps: int, dtype: np.dtype) -> int:
    """`Job.edge_margin` for the even grid of so many thresholds."""
    mantissa = mantissa_bits(dtype)
    if not (is_float(dtype) and 2 <= steps <= 2 << mantissa):
        return 0  # rounding to the dtype moves thresholds by whole steps, so they are searched
    # In units of 2^-32, the float just below 1 is 2^(31 - mantissa) from it. A threshold is off by
    # half of that at most, and cutting a score to 32 bits costs less than 2.
    margin = (steps - 1) * ((1 << max(0, 31 - mantissa)) + 2)
    return margin if margin < 1 << 31 else -1


def not_captured(reason: str) -> RuntimeError:
    return RuntimeError(
        f"The first update {reason}, so it cannot be captured in a CUDA graph. "
        "Make one such update before the capture, and then call reset()."
    )


_LARGEST_KEY = 1 << 16  # thresholds, or class values


def planner_key(device: Device, wanted: Wanted, rules: Rules, models: int) -> Hashable:
    """Equal for counters that can use the same planner; None if theirs is too large to keep."""
    if len(rules.values or ()) > _LARGEST_KEY:
        return None
    kind = wanted.prepared.get("kind")
    if kind is None:
        arrays = [array for array in (wanted.threshold, wanted.grid) if array is not None]
        if sum(array.size for array in arrays) > _LARGEST_KEY:
            return None
        kind = (wanted.decisions, wanted.matrix, wanted.top_k, wanted.even_grid)
        kind += (wanted.probabilities,)
        kind = wanted.prepared["kind"] = kind + tuple((a.shape, a.tobytes()) for a in arrays)
    # A planner keeps every set of class values that it meets, so each set has its own.
    return device, kind, rules.task, rules.classes, rules.values, rules.scores, models
