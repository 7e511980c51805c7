"""The live counters of a meter: one lane for each place where its batches are counted."""

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpueval.backends.cpu.backlog import Backlog
from gpueval.backends.protocol import Backend, Skipped, Wanted
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.counts import Counts
from gpueval.streaming.kept import KeptRows


class BadStack(Exception):
    """Which of a batch's stacks has a bad value."""


class Lane:
    def __init__(
        self, jobs: Sequence[tuple[Stack, Wanted]], backend: Backend, keep: bool, shared_truth: bool
    ) -> None:
        self.backend, self._keep, self._shared_truth = backend, keep, shared_truth
        self._on_host = backend.name == "numpy"
        counter: Any = Backlog if self._on_host else backend.counter
        self._counters = [counter(wanted, stack.rules, stack.models) for stack, wanted in jobs]
        self._models = [stack.models for stack, _ in jobs]
        self._clear()

    def _clear(self) -> None:
        self._kept: dict[tuple, KeptRows] = {}
        self._adds = 0
        # From this lane's add number `first` on, the meter's update number is `ahead` greater.
        self._firsts, self._ahead = [1], [0]

    def reset(self) -> None:
        self._clear()
        for counter in self._counters:
            counter.reset()

    def add(self, stacks: Sequence[Stack], update: int) -> None:
        """Counts and keeps the meter's batch number `update`: all of it or, on an error, none."""
        kept, number = None, 0
        if self._keep and stacks[0].samples:
            key = tuple((stack.rules, *(array.dtype for array in stack.arrays)) for stack in stacks)
            kept = self._kept.get(key) or KeptRows(stacks, self.backend, self._shared_truth)
            kept.write(stacks)
            self._kept[key] = kept
        try:
            if len(stacks) == 1:
                self._counters[0].add(stacks[0])
            else:
                for number in range(len(stacks) if self._on_host else 0):
                    self.backend.check(stacks[number])
                for number, counter in enumerate(self._counters):
                    counter.add(stacks[number])
        except BadValues:
            raise BadStack(number) from None
        if kept is not None:
            kept.commit()
        self._adds += 1
        if not self._on_host and update - self._adds != self._ahead[-1]:
            self._firsts.append(self._adds)
            self._ahead.append(update - self._adds)

    def read(self) -> tuple[Counts, list[list[Stack]], Skipped | None]:
        counts, faults = zip(*(counter.read() for counter in self._counters), strict=True)
        kept = [stacks for own in self._kept.values() if (stacks := own.stacks())]
        found = [fault for fault in faults if fault is not None]
        if not found:
            return Counts.concatenate(counts), kept, None
        rows = [
            np.zeros(n, np.int64) if f is None else f.rows
            for f, n in zip(faults, self._models, strict=True)
        ]
        add, cause = min((fault.first_add, fault.cause) for fault in found)
        update = add + self._ahead[bisect.bisect_right(self._firsts, add) - 1]
        return Counts.concatenate(counts), kept, Skipped(np.concatenate(rows), update, cause)
