"""The backend protocol on Dask chunks, each of which has a backend of its own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from gpueval.backends.chunked.agreement import right_together
from gpueval.backends.chunked.graph import DaskChunks, computed
from gpueval.backends.chunked.reading import Choose
from gpueval.backends.folding import LoadedChunk
from gpueval.backends.protocol import Counted, Job
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues
from gpueval.numerics.counts import Counts
from gpueval.numerics.shares import Share
from gpueval.statistics.wanted import Wanted

_GRID = "Pass thresholds=1000 for a grid"


def _refusal(what: str, way_out: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            f"{what} needs all rows in one place, and cannot be done on Dask chunks. {way_out}; "
            "or compute() the arrays first."
        )

    return refuse


class DaskBackend:
    """Counts chunk by chunk. Whatever needs all rows in one place is refused."""

    name = "dask"
    device: int | None = None

    def __init__(self, choose: Choose) -> None:
        self._choose = choose

    def chunks(self, stacks: Sequence[Stack], whole_images: bool = False) -> DaskChunks:
        return DaskChunks(stacks, self._choose, whole_images)

    def count(self, jobs: Sequence[Job]) -> Callable[[], Counted]:
        # Each stack keeps its own chunks, and one run of the scheduler counts them all.
        plans = [self.chunks([job[0]]).planned([job], _count, Share.added) for job in jobs]
        parts = zip(computed(plans), jobs, strict=True)
        counts = Counts.concatenate([share.among(s.models * s.slices) for share, (s, _) in parts])
        return lambda: (counts, None)

    def highest_label(self, stack: Stack, with_pred: bool) -> int:
        work = partial(_highest_label, with_pred=with_pred)
        return self.chunks([stack]).fold([(stack, Wanted(()))], work, max)

    def right_together(self, jobs: Sequence[Job]) -> np.ndarray:
        return right_together(self.chunks([stack for stack, _ in jobs]), jobs)

    def each(self, work: Callable[[Stack], Any], stacks: list[Stack]) -> list:
        return [work(stack) for stack in stacks]

    def refuse_capture(self, arrays: Sequence[Any], why: str) -> None:
        """Dask's tasks never go into the caller's CUDA graph."""

    areas = rankings = _refusal("An exact area", _GRID)
    read = _refusal("An exact metric of a curve", _GRID)
    curves = best_points = check = empty = copy = _refusal("An exact sweep", _GRID)
    one_vs_one = _refusal("The one-vs-one AUC", "Use roc_auc_macro with thresholds=1000")
    placement_sums = _refusal("DeLong's test", "Use bootstrap or compare with thresholds=1000")
    tally = _refusal("A meter", "Use confusion or evaluate, which count by chunks")
    listing = numbers = as_array = truth = outcomes = kinds = incidence = resampler = _refusal(
        "Listing the rows", "Use evaluate or bootstrap"
    )


def _count(chunk: LoadedChunk) -> Share:
    counts, skipped = chunk.backend.count(chunk.jobs)()
    if skipped is not None:
        raise BadValues
    return Share(counts, chunk.places)


def _highest_label(chunk: LoadedChunk, with_pred: bool) -> int:
    return max(chunk.backend.highest_label(stack, with_pred) for stack, _ in chunk.jobs)
