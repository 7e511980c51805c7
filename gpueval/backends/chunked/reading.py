"""What a worker does: read a chunk's blocks as stacks, and work on them with their backend."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.folding import LoadedChunk
from gpueval.backends.protocol import Backend
from gpueval.inputs.array import Array
from gpueval.inputs.containers import to_column
from gpueval.inputs.ids import numbered
from gpueval.inputs.missing import first_unexcused, unlabelled
from gpueval.inputs.stack import BINARY, Rules, Slicing, Stack
from gpueval.inputs.values import BadValues, find_fault
from gpueval.numerics.keys import is_float
from gpueval.statistics.wanted import Wanted

Choose = Callable[[Sequence[Array]], Backend]


class Models(NamedTuple):
    """Some models of one stack, which share their chunks."""

    first: int  # among the models of all the stacks
    wanted: Wanted
    rules: Rules
    dtypes: list[np.dtype]  # those that the stack's arrays declare
    slices: int | None  # how many the whole stack has, if it has any


class ChunkWork:
    """Some work on a chunk of some models. It is sent to each worker once."""

    def __init__(
        self,
        groups: list[Models],
        all_models: bool,
        work: Callable[[LoadedChunk], Any],
        choose: Choose,
    ) -> None:
        self._groups, self._all_models, self._work, self._choose = groups, all_models, work, choose

    def run(self, band: int, corner: tuple[int, ...], given: Any, *blocks: Any) -> Any:
        """The work's result, or the `Fault` of a bad value. `corner` is the first sample."""
        jobs, places, unread = [], [], iter(blocks)
        slicing, present = None, np.zeros(1, np.intp)
        for group in self._groups:
            stack = _read_stack(group, corner, list(islice(unread, len(group.dtypes))))
            if group.slices is not None:
                numbers = next(unread)  # the same for every group
                if slicing is None:
                    slicing, present = _present_slices(numbers)
                stack.slicing = slicing
            jobs.append((stack, group.wanted))
            models = group.first + np.arange(stack.models)
            places.append((models[:, None] * (group.slices or 1) + present).reshape(-1))
        backend = self._choose([array for stack, _ in jobs for array in stack.arrays])
        chunk = LoadedChunk(band, jobs, np.concatenate(places), self._all_models, backend, given)
        try:
            return self._work(chunk)
        except BadValues:
            for group, (stack, _) in zip(self._groups, jobs, strict=True):
                if fault := find_fault(stack):
                    sample = _among_all(fault.sample, corner)
                    return replace(fault, model=group.first + fault.model, sample=tuple(sample))
            raise


def unbroadcast(values: np.ndarray) -> np.ndarray:
    """With a length of 1 along each axis that only repeats the values."""
    if not values.size:
        return values
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]


def _present_slices(numbers: np.ndarray) -> tuple[Slicing, np.ndarray]:
    """The slices that a chunk has, numbered from 0, so that its tables hold no others."""
    places, present = numbered(unbroadcast(numbers))
    renumbered = Array(np.broadcast_to(places, numbers.shape), places.dtype)
    return Slicing(renumbered, len(present)), present.astype(np.intp)


def _among_all(sample: Sequence[int], corner: tuple[int, ...]) -> list[int]:
    return [place + start for place, start in zip(sample, corner, strict=False)]


def _read_stack(group: Models, corner: tuple[int, ...], blocks: list) -> Stack:
    columns = [to_column(block, "A Dask chunk") for block in blocks]
    columns[0], ignore = unlabelled(columns[0], group.rules.ignore)
    arrays = [column.array for column in columns]
    for place, (array, declared) in enumerate(zip(arrays, group.dtypes, strict=True)):
        if declared.kind == "V" and array.dtype == np.uint16:  # bfloat16 comes as its bits
            arrays[place] = Array(array.data, declared, array.place)
    paired = group.rules.task == BINARY and group.rules.values is not None
    if paired and is_float(group.dtypes[1]) != is_float(arrays[1].dtype):
        raise ValueError(
            f"The chunk of y_pred from sample {list(corner)} has dtype {arrays[1].dtype}, but its "
            f"Dask array declares {group.dtypes[1]}. Floats are scores and integers labels, so "
            "declare the dtype that it has."
        )
    stack = Stack.of(arrays, replace(group.rules, ignore=ignore))
    for name, column in zip(("y_pred", "sample_weight"), columns[1:], strict=False):
        has_columns = name == "y_pred" and stack.rules.has_columns
        if column.missing is not None and (
            where := first_unexcused(column.missing, stack.truth, stack.rules, has_columns)
        ):
            raise ValueError(
                f"{name} is masked in sample {_among_all(where[1:], corner)}. Drop that row, or "
                "mask its truth too."
            )
    return stack
