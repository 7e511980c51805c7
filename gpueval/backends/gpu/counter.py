"""Counting on a GPU. Once a batch's layout has been seen, adding one is a single launch."""

import operator
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpueval.backends.gpu.device import Device, Memory, Queue, out_of_memory
from gpueval.backends.gpu.idle import keep_idle, take_idle
from gpueval.backends.gpu.launches import (
    Planner,
    Step,
    not_captured,
    planner_key,
)
from gpueval.backends.gpu.layout import named_arrays
from gpueval.backends.gpu.tables import STATUS_WORDS, Tables
from gpueval.backends.gpu.transfer import launchable_parts
from gpueval.backends.gpu.words import Words
from gpueval.backends.protocol import Skipped
from gpueval.inputs.gpu_runtime import enter_device, leave_device
from gpueval.inputs.stack import Rules, Stack
from gpueval.numerics.counts import Counts
from gpueval.statistics.wanted import Wanted


class GpuCounter:
    """Tables on the device. It is for one thread at a time, and for one number of slices."""

    def __init__(self, device: Device, wanted: Wanted, rules: Rules, models: int) -> None:
        self.device, self._wanted, self._rules, self._models = device, wanted, rules, models
        self._key = planner_key(device, wanted, rules, models)
        self._planner: Any = take_idle(self._key) or Planner(device, wanted, rules, models)
        self._memory = Memory(device)
        # The memory of the tables for each kind of weights. The first holds the status.
        self._words: dict[Tables, Words] = {}
        self._slices = 1
        self._from_torch = False
        self._stream: Any = None  # of the last `add`

    def add(self, stack: Stack) -> None:
        with Queue(self.device, named_arrays(stack).values(), False) as queue:
            for steps in self.launches(stack, queue, None):
                _run(steps)

    def launches(self, stack: Stack, queue: Queue, held: list | None) -> Iterator[list[Step]]:
        """The launches that count each part of a stack.

        Run each part's before asking for the next; or pass a list that will hold their uploads.
        """
        self._from_torch, self._stream = queue.from_torch, queue.stream
        self._memory.follow(queue.stream)
        self._planner.follow(queue.stream)
        tables, self._slices = self._planner.tables(stack), stack.slices
        plan = self._planner.known(stack, tables)
        if plan is None and queue.capturing and any(a.place != "gpu" for a in stack.arrays):
            raise RuntimeError(
                "An update from host arrays cannot be captured in a CUDA graph. "
                "Put every input on the GPU."
            )
        bases = self._bases(tables, queue)  # before any upload, which can shrink to fit
        if plan is not None:
            yield plan.aimed(bases + _pointers(stack), True)
            return
        for part, last in launchable_parts(self.device, stack):
            try:
                plan = self._planner.plan(part, tables, queue, shared=not held)
            except MemoryError as error:
                raise self._out_of_memory() from error
            yield plan.aimed(bases + _pointers(part), last)
            if held is not None:
                held.append(part)
            del part

    def _bases(self, tables: Tables, queue: Queue) -> list[int]:
        """The addresses of the status and of the tables, which are allocated the first time."""
        words = self._words.get(tables)
        if words is None:
            if queue.capturing:
                raise not_captured("with these dtypes allocates memory")
            try:
                words = Words(self.device, tables.words)
            except MemoryError as error:
                raise self._out_of_memory() from error
            words.clear(queue.stream)
            self._words[tables] = self._memory.keep(words, queue.stream)
        return [next(iter(self._words.values())).address, words.address]

    def _out_of_memory(self) -> MemoryError:
        way_out = "Use fewer models, slices or thresholds in a call, or matrix=False"
        return out_of_memory(self.device, "the tables of counts", way_out)

    def read(self) -> tuple[Counts, Skipped | None]:
        with Queue(self.device, (), self._from_torch) as queue:
            self._memory.follow(queue.stream)
            # A graph may have been replayed on any stream.
            self.device.cupy.cuda.runtime.deviceSynchronize()
            results = self._results(queue.stream, final=False)
            queue.stream.synchronize()  # a large matrix's copy may be read on any stream
        return results

    def close(self) -> None:
        """Take no more stacks. The planner is free for another counter, while our launches run."""
        planner, self._planner = self._planner, None
        keep_idle(self._key, planner)

    def finish(self) -> tuple[Counts, Skipped | None]:
        """Waits for the stream of the last `add`. It may be called again, and on any stream."""
        if self._planner is not None:
            self.close()
        previous = enter_device(self.device.cupy, self.device.id)
        try:
            return self._results(self._stream, final=True)
        finally:
            leave_device(self.device.cupy, previous)

    def _results(self, stream: Any, final: bool) -> tuple[Counts, Skipped | None]:
        parts: list[Counts] = []
        status, first_bad, kinds = None, 0, 0
        for tables, words in self._words.items():
            read = words.download(tables.read_words, stream)
            if status is None:
                status = read
                _, first_bad, kinds = read[:STATUS_WORDS].tolist()
            # Since a reset, these weights may not have come again.
            if final or kinds >> tables.limbs & 1:
                parts.append(tables.counts(read, words, self._slices, final))
        if not parts:
            shapes = self._wanted.shapes(self._rules).items()
            parts = [Counts({n: np.zeros((1, self._models, *s), np.int64) for n, s in shapes})]
        skipped = None
        if status is not None and first_bad:
            rows = status[STATUS_WORDS : STATUS_WORDS + self._models]
            skipped = Skipped(rows, *divmod(~first_bad, 256))
        return sum(parts[1:], parts[0]), skipped

    def reset(self) -> None:
        with Queue(self.device, (), self._from_torch) as queue:
            _run(self.clearing(queue))

    def clearing(self, queue: Queue) -> list[Step]:
        """The steps that empty the tables."""
        self._memory.follow(queue.stream)
        return [partial(words.array().fill, 0) for words in self._words.values()]


def add_together(counters: Sequence[GpuCounter], stacks: Sequence[Stack], commit: Step) -> None:
    """Add each stack to its counter and call `commit`: all of that or, if interrupted, none."""
    arrays = [array for stack in stacks for array in stack.arrays]
    with Queue(counters[0].device, arrays, False) as queue:
        steps, uploads = [], []
        for counter, stack in zip(counters, stacks, strict=True):
            uploads.append(held := list[Stack]())
            for part in counter.launches(stack, queue, held):
                steps += part
        _run([*steps, commit])


def _pointers(stack: Stack) -> list[int]:
    """Of `named_arrays`, spelt out since each update asks."""
    pointers = [stack.truth.data.pointer, stack.pred.data.pointer]
    if stack.weight is not None:
        pointers.append(stack.weight.data.pointer)
    if stack.slicing is not None:
        pointers.append(stack.slicing.numbers.data.pointer)
    return pointers


def _run(steps: list[Step]) -> None:
    """Python looks for a Ctrl-C only while it runs Python code, and there is none in here."""
    deque(map(operator.call, steps), maxlen=0)
