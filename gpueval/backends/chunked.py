"""Dask arrays: each chunk is counted where it lies, and the counts are added in a tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import dask
import dask.array as da
import numpy as np

from gpueval.backends.counters import count_each
from gpueval.backends.protocol import Counted, Job
from gpueval.inputs.array import Array
from gpueval.inputs.containers import to_column
from gpueval.inputs.missing import first_unexcused, unlabelled
from gpueval.inputs.stack import BINARY, Rules, Stack
from gpueval.inputs.values import BadValues, Fault, find_fault
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float
from gpueval.statistics.wanted import Wanted

_FAN_IN = 8


class DaskBackend:
    """Counts chunk by chunk. Whatever needs all rows in one place is refused."""

    name = "dask"
    device: int | None = None

    def __init__(self, choose: Any) -> None:
        self._choose = choose  # from a chunk's arrays to its backend

    def count(self, jobs: Sequence[Job]) -> Callable[[], Counted]:
        return count_each(lambda wanted, *_: _DaskCounter(wanted, self._choose), jobs)

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            "An exact ranking needs all rows in one place, and cannot be done on Dask chunks. "
            "Pass thresholds=1000 for a grid; or compute() the arrays first."
        )

    each = areas = curves = one_vs_one = placements = rankings = empty = copy = check = _refuse
    highest_label = truth = outcomes = resampler = refuse_capture = _refuse

    def tally(self, jobs: Sequence[Job]) -> NoReturn:
        raise ValueError(
            "A meter takes batches that are in memory, and not Dask chunks. Use confusion or "
            "evaluate, which count by chunks; or compute() the arrays first."
        )


class _DaskCounter:
    def __init__(self, wanted: Wanted, choose: Any) -> None:
        self._wanted, self._choose = wanted, choose

    def add(self, stack: Stack) -> None:
        axes = len(stack.sample_shape)
        lead = next((own for own in (stack.pred, *stack.arrays) if own.place == "dask"), None)
        # Beside models in chunks, one in memory is a single chunk.
        chunks = [(n,) for n in stack.pred.shape] if lead is None else lead.data.chunks
        sample_chunks = tuple(chunks[1 : 1 + axes])
        model_chunks = chunks[0] if sum(chunks[0]) == stack.models else (stack.models,)
        blocks = [_blocks(array, model_chunks, sample_chunks) for array in stack.arrays]
        starts = [np.cumsum((0, *sizes)).tolist() for sizes in (model_chunks, *sample_chunks)]
        dtypes = [array.dtype for array in stack.arrays]
        totals = []
        for group in range(len(model_chunks)):
            wanted = self._wanted.for_models(slice(starts[0][group], starts[0][group + 1]))
            job = dask.delayed(_Job(wanted, stack.rules, dtypes, self._choose), traverse=False)
            level = [
                dask.delayed(_count)(
                    job,
                    [first[i] for first, i in zip(starts, (group, *index), strict=True)],
                    *(own[(group if len(own) > 1 else 0, *index)] for own in blocks),
                )
                for index in np.ndindex(tuple(map(len, sample_chunks)))
            ]
            while len(level) > 1:
                level = [
                    dask.delayed(_merge)(*level[i : i + _FAN_IN])
                    for i in range(0, len(level), _FAN_IN)
                ]
            totals.append(level[0])
        results = dask.compute(*totals)
        for result in results:
            if isinstance(result, Fault):
                raise BadValues(result)
        self._counts = Counts.concatenate(results)

    def finish(self) -> tuple[Counts, None]:
        return self._counts, None


def _blocks(array: Array, model_chunks: tuple[int, ...], sample_chunks: tuple) -> np.ndarray:
    """Delayed blocks by model group and sample chunk. A row's classes stay together."""
    columns = array.shape[1 + len(sample_chunks) :]
    chunks = (
        (1,) if array.shape[0] == 1 else model_chunks,
        *sample_chunks,
        *((n,) for n in columns),
    )
    if array.place == "dask":
        chunked = array.data.rechunk(chunks)
    else:
        chunked = da.from_array(array.stored(), chunks=chunks, name=False)
    blocks = chunked.to_delayed()
    return blocks[..., 0] if columns else blocks


class _Job:
    def __init__(self, wanted: Wanted, rules: Rules, dtypes: list[np.dtype], choose: Any) -> None:
        self.wanted, self.rules, self.dtypes, self.choose = wanted, rules, dtypes, choose


def _count(job: _Job, starts: list[int], *blocks: Any) -> Counts | Fault:
    columns = [to_column(block, "A Dask chunk") for block in blocks]
    columns[0], ignore = unlabelled(columns[0], job.rules.ignore)
    # A chunk of bfloat16 comes as its bits.
    arrays = [
        Array(
            column.array.data,
            dtype if dtype.kind == "V" and column.array.dtype == np.uint16 else column.array.dtype,
            column.array.place,
        )
        for column, dtype in zip(columns, job.dtypes, strict=True)
    ]
    paired = job.rules.task == BINARY and job.rules.values is not None
    if paired and is_float(job.dtypes[1]) != is_float(arrays[1].dtype):
        raise ValueError(
            f"The chunk of y_pred from sample {starts[1:]} has dtype {arrays[1].dtype}, but its "
            f"Dask array declares {job.dtypes[1]}. Floats are scores and integers labels, so "
            "declare the dtype that it has."
        )
    stack = Stack.of(arrays, replace(job.rules, ignore=ignore))
    for name, column in zip(("y_pred", "sample_weight"), columns[1:], strict=False):
        has_columns = name == "y_pred" and stack.rules.has_columns
        if column.missing is not None and (
            where := first_unexcused(column.missing, stack.truth, stack.rules, has_columns)
        ):
            place = [i + start for i, start in zip(where[1:], starts[1:], strict=False)]
            raise ValueError(
                f"{name} is masked in sample {place}. Drop that row, or mask its truth too."
            )
    try:
        counts, skipped = job.choose(arrays).count([(stack, job.wanted)])()
        if skipped is None:
            return counts
    except BadValues:
        pass
    fault = find_fault(stack)
    assert fault is not None
    sample = tuple(i + start for i, start in zip(fault.sample, starts[1:], strict=True))
    return replace(fault, model=fault.model + starts[0], sample=sample)


def _merge(*parts: Any) -> Counts | Fault:
    faults = [part for part in parts if isinstance(part, Fault)]
    return min(faults, key=lambda fault: fault.model) if faults else sum(parts[1:], parts[0])
