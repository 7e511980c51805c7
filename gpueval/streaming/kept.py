"""The scores that a meter keeps for exact areas."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Backend
from gpueval.inputs.array import Array
from gpueval.inputs.ids import Numberer, as_array
from gpueval.inputs.stack import MULTILABEL, Rules, Slicing, Stack
from gpueval.inputs.values import bad_rows

_GROWTH = 1.5


class KeptRows(NamedTuple):
    """Batches whose stacks have the same dtypes and models, in the backend's own memory.

    Rows are only ever written past `used`, so a view of those so far never changes, and a batch
    that is given up leaves no trace.
    """

    backend: Backend
    shared_truth: bool
    buffers: Sequence[Stack] = ()  # with one sample axis, and room to spare
    used: int = 0

    def extended(self, stacks: Sequence[Stack]) -> "KeptRows":
        axes, end = len(stacks[0].sample_shape), self.used + stacks[0].samples
        buffers: list[Stack] = []
        for number, stack in enumerate(stacks):
            earlier = self.buffers[number].arrays if self.buffers else None
            arrays = []
            for place, rows in enumerate(stack.arrays):
                if number and self.shared_truth and place != 1:  # all but the predictions
                    arrays.append(buffers[0].arrays[place])
                else:
                    arrays.append(
                        self._written(earlier[place] if earlier else None, rows, axes, end)
                    )
            buffers.append(Stack.of(arrays, stack.rules))
        return KeptRows(self.backend, self.shared_truth, buffers, end)

    def _written(self, memory: Array | None, rows: Array, axes: int, end: int) -> Array:
        backend, used = self.backend, self.used
        if memory is None or end > memory.shape[1]:
            shape = (rows.shape[0], max(end, int(_GROWTH * used)), *rows.shape[1 + axes :])
            larger = backend.empty(shape, rows.dtype)
            if memory is not None:
                backend.copy(memory[:, :used], larger[:, :used])
            memory = larger
        backend.copy(rows, memory[:, used:end])
        return memory

    def stacks(self) -> list[Stack]:
        return [buffer.part(slice(None), (slice(self.used),)) for buffer in self.buffers]


def join_rows(parts: list[list[Stack]]) -> list[Stack]:
    """Parts of the same models, as one. Arrays that differ in place or dtype meet on the host."""
    if len(parts) == 1:
        return parts[0]
    if len({tuple(stack.models for stack in part) for part in parts}) > 1:
        parts = [_single_models(part) for part in parts]
    joined, slicing = [], parts[0][0].slicing
    if slicing is not None:
        numbers = [part[0].slicing.numbers for part in parts if part[0].slicing is not None]
        slicing = slicing._replace(numbers=_joined(numbers))
    for stacks in zip(*parts, strict=True):
        weight = None
        if any(stack.weight is not None for stack in stacks):
            ones = [np.ones((1, stack.samples), np.uint8) for stack in stacks]
            weight = _joined(
                [s.weight or Array(unit, unit.dtype) for s, unit in zip(stacks, ones, strict=True)]
            )
        truth, pred = _joined([s.truth for s in stacks]), _joined([s.pred for s in stacks])
        joined.append(Stack(truth, pred, weight, stacks[0].rules, slicing))
    return joined


def _joined(arrays: list[Array]) -> Array:
    same = len({array.dtype for array in arrays}) == 1
    models = max(array.shape[0] for array in arrays)
    forms = {(array.shape[0], array.place == "gpu" and (array.data.device,)) for array in arrays}
    if same and len(forms) == 1 and arrays[0].place == "gpu":
        with suppress(MemoryError):  # the host may still have room, as for saving a full GPU's rows
            return _joined_in_place(arrays)
    parts = [array.stored() if same else array.numbers() for array in arrays]
    values = np.concatenate([np.broadcast_to(p, (models, *p.shape[1:])) for p in parts], axis=1)
    return Array(values, arrays[0].dtype if same else values.dtype)


def _joined_in_place(arrays: list[Array]) -> Array:
    backend, (models, _, *columns) = choose_backend("auto", arrays), arrays[0].shape
    ends = list(accumulate(array.shape[1] for array in arrays))
    whole = backend.empty((models, ends[-1], *columns), arrays[0].dtype)
    for array, end in zip(arrays, ends, strict=True):
        backend.copy(array, whole[:, end - array.shape[1] : end])
    return whole


def reordered(stacks: list[Stack], places: Sequence[int]) -> list[Stack]:
    """With the first model axis in another order."""
    singles = _single_models(stacks)
    each = len(singles) // len(places)
    return [single for place in places for single in singles[place * each : (place + 1) * each]]


def renumbered(stacks: list[Stack], places: np.ndarray, size: int) -> list[Stack]:
    """With each slice at its place among `size` slices."""
    assert stacks[0].slicing is not None
    numbers = stacks[0].slicing.numbers
    if numbers.place == "gpu":
        numbers = cast(Numberer, choose_backend("auto", [numbers])).renumbered(
            numbers, places, size
        )
    else:
        numbers = as_array(places.astype(np.int32).take(numbers.stored()))
    slicing = Slicing(numbers, size)
    return [replace(stack, slicing=slicing) for stack in stacks]


def _single_models(stacks: list[Stack]) -> list[Stack]:
    return [stack.part(slice(i, i + 1)) for stack in stacks for i in range(stack.models)]


def good_rows(stacks: list[Stack]) -> list[Stack]:
    """Each model's rows less its bad ones, on the host."""
    good = []
    for stack in _single_models(stacks):
        kept = np.flatnonzero(~bad_rows(stack)[0])
        good.append(stack.mapped(partial(_taken, rows=kept)))
    return good


def _taken(array: Array, rows: np.ndarray) -> Array:
    return Array(array.stored().take(rows, axis=1), array.dtype)


def no_rows(rules: Rules, models: int, slices: int | None) -> Stack:
    columns = (rules.classes,) * rules.has_columns
    truth = np.empty((1, 0, *(columns if rules.task == MULTILABEL else ())), np.uint8)
    pred, numbers = np.empty((models, 0, *columns)), np.empty((1, 0), np.int32)
    slicing = None if slices is None else Slicing(Array(numbers, numbers.dtype), slices)
    return Stack(Array(truth, truth.dtype), Array(pred, pred.dtype), None, rules, slicing)
