"""The Dask graph of some work: a task for each chunk, and a tree that adds up their results."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from gpueval.backends.chunked.reading import Choose, ChunkWork, Models, unbroadcast
from gpueval.backends.folding import LoadedChunk
from gpueval.backends.protocol import Job, Result
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack
from gpueval.inputs.values import BadValues, Fault

_FAN_IN = 8
_TOGETHER_VALUES = 1 << 25  # one task takes all models' chunks of some rows, if they hold no more

Sizes = tuple[int, ...]


class DaskChunks:
    """The samples are cut as the first predictions in chunks are, or else as any other array."""

    def __init__(self, stacks: Sequence[Stack], choose: Choose, whole_images: bool) -> None:
        self._choose, shape = choose, stacks[0].sample_shape
        arrays = [stack.pred for stack in stacks] + _arrays(stacks[0])
        lead = next((array.data for array in arrays if array.place == "dask"), None)
        # Beside models in chunks, one in memory is a single chunk.
        cuts = [(size,) for size in shape] if lead is None else lead.chunks[1 : 1 + len(shape)]
        if whole_images and math.prod(map(len, cuts[1:])) > 1:
            images = max(1, math.prod(map(max, cuts)) // max(1, math.prod(shape[1:])))
            cuts = da.core.normalize_chunks((images, *shape[1:]), shape)
        self._cuts: tuple[Sizes, ...] = tuple(cuts)
        self.bands = np.array(cuts[0], np.int64)

    def fold(
        self,
        jobs: Sequence[Job],
        work: Callable[[LoadedChunk], Any],
        add: Callable[[list[Result]], Result],
        join: Callable[[list], Result] | None = None,
        given: Sequence | None = None,
    ) -> Result:
        return computed([self.planned(jobs, work, add, join, given)])[0]

    def planned(
        self,
        jobs: Sequence[Job],
        work: Callable[[LoadedChunk], Any],
        add: Callable[[list], Any],
        join: Callable[[list], Any] | None = None,
        given: Sequence | None = None,
    ) -> Any:
        """What `fold` computes, as a Dask `Delayed`."""
        groups = self._model_groups(jobs)
        values = sum(stack.models * stack.rules.columns for stack, _ in jobs)
        together = values * math.prod(map(max, self._cuts)) <= _TOGETHER_VALUES
        teams = [groups] if together else [[group] for group in groups]
        tasks = [
            _opaque(ChunkWork([models for models, _ in team], len(teams) == 1, work, self._choose))
            for team in teams
        ]
        starts = [np.cumsum((0, *sizes)).tolist() for sizes in self._cuts]
        level = []
        for band in range(len(self.bands)):
            results, extra = [], None if given is None else _opaque(given[band])
            for tile in np.ndindex(tuple(map(len, self._cuts[1:]))):
                index = (band, *tile)
                corner = tuple(axis[place] for axis, place in zip(starts, index, strict=True))
                for task, team in zip(tasks, teams, strict=True):
                    blocks = [array[index] for _, arrays in team for array in arrays]
                    results.append(dask.delayed(ChunkWork.run)(task, band, corner, extra, *blocks))
            level += results if join is None else [dask.delayed(_merge)(join, *results)]
        while len(level) > 1:
            firsts = range(0, len(level), _FAN_IN)
            level = [dask.delayed(_merge)(add, *level[i : i + _FAN_IN]) for i in firsts]
        return level[0]

    def _model_groups(self, jobs: Sequence[Job]) -> list[tuple[Models, list[np.ndarray]]]:
        """The models that share a chunk, each group with its arrays' blocks by sample chunk."""
        groups, before = [], 0
        cut: dict[tuple[int, Sizes], np.ndarray] = {}  # so that stacks share their truth's tasks
        for stack, wanted in jobs:
            sizes = stack.pred.data.chunks[0] if stack.pred.place == "dask" else (stack.models,)
            sizes, blocks = tuple(size for size in sizes if size), []
            for array in _arrays(stack):
                key = id(array), (1,) if array.shape[0] == 1 else sizes
                if key not in cut:
                    cut[key] = _blocks(array, (key[1], *self._cuts))
                blocks.append(cut[key])
            dtypes = [array.dtype for array in stack.arrays]
            slices = None if stack.slicing is None else stack.slices
            for group, (first, end) in enumerate(pairwise(np.cumsum((0, *sizes)).tolist())):
                part = wanted.for_models(slice(first, end))
                models = Models(before + first, part, stack.rules, dtypes, slices)
                groups.append((models, [array[group % len(array)] for array in blocks]))
            before += stack.models
        return groups


def computed(plans: list) -> Sequence:
    """Raises `BadValues` for the first plan that met one."""
    results = dask.compute(*plans)
    for number, result in enumerate(results):
        if isinstance(result, Fault):
            raise BadValues(result, number)
    return results


def _arrays(stack: Stack) -> list[Array]:
    return stack.arrays + ([] if stack.slicing is None else [stack.slicing.numbers])


def _opaque(value: Any) -> Any:
    """One node of the graph, which Dask does not look into."""
    return dask.delayed(value, traverse=False)


def _blocks(array: Array, cuts: tuple[Sizes, ...]) -> np.ndarray:
    """Delayed blocks by model group and sample chunk. A row's classes stay together."""
    columns = array.shape[len(cuts) :]
    chunks = (*cuts, *((size,) for size in columns))
    if array.place == "dask":
        chunked = array.data.rechunk(chunks)
    else:  # Dask copies what it is given, which would repeat an image's id for each pixel
        values = unbroadcast(array.stored())
        kept = tuple(
            cut if sum(cut) == size else (1,)
            for cut, size in zip(chunks, values.shape, strict=True)
        )
        chunked = da.broadcast_to(da.from_array(values, kept, name=False), array.shape, chunks)
    blocks = chunked.to_delayed()
    return blocks[..., 0] if columns else blocks


def _merge(add: Callable[[list], Any], *results: Any) -> Any:
    faults = [result for result in results if isinstance(result, Fault)]
    return min(faults, key=lambda fault: fault.model) if faults else add(list(results))
