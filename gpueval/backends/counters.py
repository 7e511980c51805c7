"""`count` and `tally` for a backend that has a counter for each stack."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from gpueval.backends.protocol import Counted, Job, Skipped
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.counts import Counts


class Counter(Protocol):
    """Counts that are added to. Stacks may differ in all but their models, task and classes."""

    def add(self, stack: Stack) -> None:
        """Count more samples, and keep no reference to them."""

    def read(self) -> Counted:
        """The counts so far, which later calls of `add` do not change."""

    def finish(self) -> Counted:
        """`read`, for a counter that is not used again: it need not copy its tables."""

    def reset(self) -> None: ...


def count_each(counter: Callable[..., Any], jobs: Sequence[Job]) -> Callable[[], Counted]:
    """`Backend.count`. All the stacks are started before any is waited for."""
    counters = []
    for stack, wanted in jobs:
        counters.append(counter(wanted, stack.rules, stack.models))
        try:
            counters[-1].add(stack)
        except BadValues as bad:
            raise BadValues(bad.fault, len(counters) - 1) from None
    if len(counters) == 1:
        return counters[0].finish
    models = [stack.models for stack, _ in jobs]
    return lambda: joined([counter.finish() for counter in counters], models)


def joined(parts: Sequence[Counted], models: Sequence[int]) -> Counted:
    """What several stacks gave, with so many models each, as one."""
    counts = Counts.concatenate([counts for counts, _ in parts])
    faults = [skipped for _, skipped in parts if skipped is not None]
    if not faults:
        return counts, None
    rows = [
        np.zeros(size, np.int64) if skipped is None else skipped.rows
        for (_, skipped), size in zip(parts, models, strict=True)
    ]
    first_add, cause = min((fault.first_add, fault.cause) for fault in faults)
    return counts, Skipped(np.concatenate(rows), first_add, cause)


class CounterTally:
    """A `Tally` whose `add` is the backend's own way to add to all its counters at once."""

    def __init__(self, counter: Callable[..., Counter], add: Callable, jobs: Sequence[Job]) -> None:
        self._counters = [counter(wanted, stack.rules, stack.models) for stack, wanted in jobs]
        self._models = [stack.models for stack, _ in jobs]
        self.add = partial(add, self._counters)

    def read(self) -> Counted:
        return joined([counter.read() for counter in self._counters], self._models)

    def reset(self) -> None:
        for counter in self._counters:
            counter.reset()
