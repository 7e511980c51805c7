"""The scores that a meter keeps for exact areas."""

import math
from collections.abc import Sequence

import numpy as np

from gpueval.backends.protocol import Backend
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTILABEL, Rules, Stack
from gpueval.inputs.values import bad_rows

_GROWTH = 1.5


class _Buffer:
    """Rows that are only ever appended, so a view of those so far never changes."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._memory: Array | None = None

    def write(self, rows: Array, axes: int, used: int) -> None:
        end = used + math.prod(rows.shape[1 : 1 + axes])
        if self._memory is None or end > self._memory.shape[1]:
            shape = (rows.shape[0], max(end, int(_GROWTH * used)), *rows.shape[1 + axes :])
            larger = self._backend.empty(shape, rows.dtype)
            if used:
                self._backend.copy(self.view(used), larger[:, :used])
            self._memory = larger
        self._backend.copy(rows, self._memory[:, used:end])

    def view(self, used: int) -> Array:
        assert self._memory is not None
        return self._memory[:, :used]


class KeptRows:
    """Batches whose stacks have the same dtypes and models, in the backend's own memory."""

    def __init__(self, stacks: Sequence[Stack], backend: Backend, shared_truth: bool) -> None:
        self._used = self._written = 0
        self._buffers = [[_Buffer(backend) for _ in stack.arrays] for stack in stacks]
        self._shared = shared_truth
        self._rules = [stack.rules for stack in stacks]

    def write(self, stacks: Sequence[Stack]) -> None:
        """Copies a batch, which counts only once `commit` is called."""
        axes = len(stacks[0].sample_shape)
        for number, (stack, buffers) in enumerate(zip(stacks, self._buffers, strict=True)):
            for array, buffer in zip(stack.arrays, buffers, strict=True):
                if array is stack.pred or not (number and self._shared):
                    buffer.write(array, axes, self._used)
        self._written = self._used + stacks[0].samples

    def commit(self) -> None:
        self._used = self._written

    def stacks(self) -> list[Stack]:
        stacks = []
        for buffers, rules in zip(self._buffers, self._rules, strict=True) if self._used else ():
            truth, _, *weight = self._buffers[0] if self._shared else buffers
            weights = weight[0].view(self._used) if weight else None
            stacks.append(
                Stack(truth.view(self._used), buffers[1].view(self._used), weights, rules)
            )
        return stacks


def join_rows(parts: list[list[Stack]]) -> list[Stack]:
    """Parts of the same models, as one. Several are joined on the host, in dtypes that hold all."""
    if len(parts) == 1:
        return parts[0]
    if len({tuple(stack.models for stack in part) for part in parts}) > 1:
        parts = [_single_models(part) for part in parts]
    joined = []
    for stacks in zip(*parts, strict=True):
        weight = None
        if any(stack.weight is not None for stack in stacks):
            ones = [np.ones((1, stack.samples), np.uint8) for stack in stacks]
            weight = _joined(
                [s.weight or Array(own, own.dtype) for s, own in zip(stacks, ones, strict=True)]
            )
        truth, pred = _joined([s.truth for s in stacks]), _joined([s.pred for s in stacks])
        joined.append(Stack(truth, pred, weight, stacks[0].rules))
    return joined


def _joined(arrays: list[Array]) -> Array:
    same = len({array.dtype for array in arrays}) == 1
    models = max(array.shape[0] for array in arrays)
    parts = [array.stored() if same else array.numbers() for array in arrays]
    values = np.concatenate([np.broadcast_to(p, (models, *p.shape[1:])) for p in parts], axis=1)
    return Array(values, arrays[0].dtype if same else values.dtype)


def _single_models(stacks: list[Stack]) -> list[Stack]:
    return [stack.part(slice(i, i + 1)) for stack in stacks for i in range(stack.models)]


def good_rows(stacks: list[Stack]) -> list[Stack]:
    """Each model's rows less its bad ones, on the host."""
    good = []
    for stack in _single_models(stacks):
        kept = np.flatnonzero(~bad_rows(stack)[0])
        arrays = (Array(own.stored().take(kept, axis=1), own.dtype) for own in stack.arrays)
        good.append(Stack.of(arrays, stack.rules))
    return good


def no_rows(rules: Rules, models: int) -> Stack:
    columns = (rules.classes,) * rules.has_columns
    truth = np.empty((1, 0, *(columns if rules.task == MULTILABEL else ())), np.uint8)
    pred = np.empty((models, 0, *columns))
    return Stack(Array(truth, truth.dtype), Array(pred, pred.dtype), None, rules)
