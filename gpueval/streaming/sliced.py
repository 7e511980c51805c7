"""A meter's batches with slices. Each is counted alone, since it may bring slices of its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpueval.backends.protocol import Backend, Counted, Job, Skipped
from gpueval.flow.sizes import count_sizes, sizes_in, with_sizes
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import Stack
from gpueval.results.naming import Naming
from gpueval.streaming.contents import Contents


class SlicedBatch(NamedTuple):
    """One batch whose counts may still be on their way, and those before it."""

    counted: Callable[[], Counted]
    sizes: Callable[[], np.ndarray] | None  # None if the counts show them
    naming: Naming
    kept: list[Stack]
    update: int
    earlier: "SlicedBatch | None"
    slices_so_far: int  # over this batch and the earlier ones
    rows_so_far: int

    def contents(self) -> tuple[Contents, Skipped | None]:
        counts, skipped = self.counted()
        sizes = self.sizes() if self.sizes else sizes_in(counts, self.naming.classes.task)
        assert sizes is not None
        kept = [self.kept] if self.kept else []
        contents = Contents(with_sizes(self.naming, sizes), counts, kept, 0)
        return contents, skipped and skipped._replace(first_add=self.update)


def start_batch(
    problem: Problem,
    jobs: list[Job],
    backend: Backend,
    naming: Naming,
    kept: list[Stack],
    update: int,
    earlier: SlicedBatch | None,
) -> SlicedBatch:
    """Raises `BadValues`, unless the backend leaves bad rows out."""
    stack, counted = jobs[0][0], backend.count(jobs)
    sizes = None if stack.weight is None else count_sizes(problem, backend)
    slices, rows = (earlier.slices_so_far, earlier.rows_so_far) if earlier else (0, 0)
    rows += stack.samples * bool(kept)
    return SlicedBatch(counted, sizes, naming, kept, update, earlier, slices + stack.slices, rows)


def in_order(last: SlicedBatch | None) -> list[SlicedBatch]:
    batches = []
    while last is not None:
        batches.append(last)
        last = last.earlier
    return batches[::-1]
