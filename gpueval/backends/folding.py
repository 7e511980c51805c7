"""The contract for rows that lie in chunks: work is done on each, and the results are added."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpueval.backends.protocol import Backend, Job, Result
from gpueval.inputs.stack import Stack


class LoadedChunk(NamedTuple):
    """Some samples of some models, in memory. Its stacks have only the slices that occur in it."""

    band: int
    jobs: list[Job]
    places: np.ndarray  # of each of its models' slices, among those of all the jobs
    all_models: bool  # False if other chunks hold other models' predictions for these samples
    backend: Backend
    given: Any  # what the caller of `fold` gave for this band

    def listing(self) -> AbstractContextManager:
        return self.backend.listing([array for stack, _ in self.jobs for array in stack.arrays])


class Chunks(Protocol):
    """A band is a range of the first sample axis. Its chunks split the other axes or the models,
    so together they hold whole images.
    """

    bands: np.ndarray  # each one's length

    def fold(
        self,
        jobs: Sequence[Job],
        work: Callable[[LoadedChunk], Any],
        add: Callable[[list[Result]], Result],
        join: Callable[[list], Result] | None = None,
        given: Sequence | None = None,
    ) -> Result:
        """The sum of `work` on every chunk, added in an order that only the chunks decide.

        `join` first turns the results of one band into one. `given` has an item for each band.
        The functions must be picklable. Raises `BadValues` if `work` does.
        """


def chunks_of(
    backend: Backend, stacks: Sequence[Stack], whole_images: bool = False
) -> Chunks | None:
    """None if the backend has all rows at hand. `whole_images` lets no image span chunks."""
    chunks = getattr(backend, "chunks", None)
    return None if chunks is None else chunks(stacks, whole_images)
