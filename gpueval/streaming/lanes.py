"""The live counters of a meter: one lane for each place where its batches are counted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpueval.backends.choice import CPU
from gpueval.backends.cpu.backlog import Backlog
from gpueval.backends.protocol import Backend, Skipped, Wanted
from gpueval.inputs.stack import Stack
from gpueval.numerics.counts import Counts


class Lane:
    """A counter for each stack of a batch, all on one backend."""

    def __init__(self, jobs: Sequence[tuple[Stack, Wanted]], backend: Backend) -> None:
        self.backend = backend
        counter: Any = Backlog if backend is CPU else backend.counter
        self.counters = [counter(wanted, stack.rules, stack.models) for stack, wanted in jobs]
        self._models = [stack.models for stack, _ in jobs]

    def reset(self) -> None:
        for counter in self.counters:
            counter.reset()

    def read(self) -> tuple[Counts, Skipped | None]:
        """The counts of all models. `Skipped.first_add` goes by this lane's own batches."""
        counts, faults = zip(*(counter.read() for counter in self.counters), strict=True)
        found = [fault for fault in faults if fault is not None]
        if not found:
            return Counts.concatenate(counts), None
        rows = [
            np.zeros(n, np.int64) if f is None else f.rows
            for f, n in zip(faults, self._models, strict=True)
        ]
        add, cause = min((fault.first_add, fault.cause) for fault in found)
        return Counts.concatenate(counts), Skipped(np.concatenate(rows), add, cause)
