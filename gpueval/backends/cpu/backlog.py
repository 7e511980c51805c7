"""A counter for small batches, on which Python's cost for each call outweighs the counting."""

from functools import partial

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.counter import CpuCounter
from gpueval.backends.cpu.ledger import Step, take_steps
from gpueval.backends.cpu.pairs import FEW_CLASSES, argmax_unless_nan
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, Rules, Stack
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import WIDE_FLOATS, storage_dtype
from gpueval.statistics.wanted import Wanted

_SMALL_BATCH = 1 << 15  # values
_WAITING_VALUES = 1 << 18
_LABELS = np.dtype(np.intp)


class Backlog:
    """Checks and copies each small batch at once, and counts many of them together later."""

    def __init__(self, wanted: Wanted, rules: Rules, models: int) -> None:
        self._counter = CpuCounter(wanted, rules, models)
        self._only_argmax = (
            rules.task == MULTICLASS
            and rules.classes >= FEW_CLASSES
            and wanted.fused
            and wanted.grid is None
            and not wanted.top_k
        )
        self._kind: tuple = ()  # what the waiting batches have in common
        self._buffers: list[np.ndarray] = []  # like a stack's arrays, with one sample axis
        self._dtypes: list[np.dtype] = []
        self._used = self._room = 0

    def add(self, stack: Stack) -> None:
        take_steps(self.steps(stack))

    def steps(self, stack: Stack) -> list[Step]:
        """Checks a stack, and gives the steps that add it. Until they are taken, it is not in."""
        if self._only_argmax:
            stack = _as_labels(stack)
        truth, pred, weight, rules = stack.truth, stack.pred, stack.weight, stack.rules
        if pred.place != "host" or not 0 < pred.data.size <= _SMALL_BATCH:
            return self._counter.steps(stack)
        if weight is None and chunks.plainly_valid(truth, pred, rules):
            given = [truth.data, pred.data]
        else:
            for _, part in stack.by_truth():
                chunks.check_block(part, ())
            given = [array.stored() for array in stack.arrays]
        samples = given[1].size // (len(given[1]) * rules.columns)
        kind = (rules, truth.dtype, pred.dtype, weight and (weight.dtype, len(given[2])))
        if kind != self._kind:
            self._start(stack, kind)
        elif self._used + samples > self._room:
            self._flush()
        start = self._used
        end = start + samples
        buffers = self._buffers
        if weight is None and given[1].ndim == buffers[1].ndim:  # the commonest, with no loop
            buffers[0][:, start:end], buffers[1][:, start:end] = given
        else:
            for values, buffer in zip(given, buffers, strict=True):
                buffer[:, start:end].reshape(values.shape, copy=False)[...] = values
        return [partial(setattr, self, "_used", end)]

    def _start(self, stack: Stack, kind: tuple) -> None:
        self._flush()
        self._kind = ()  # the buffers suit no batch until they are all made
        axes = len(stack.sample_shape)
        self._room = _WAITING_VALUES // (stack.models * stack.rules.columns)
        self._dtypes = [array.dtype for array in stack.arrays]
        self._buffers = [
            np.empty(
                (array.shape[0], self._room, *array.shape[1 + axes :]), storage_dtype(array.dtype)
            )
            for array in stack.arrays
        ]
        self._kind = kind

    def _flush(self) -> None:
        if self._used:
            arrays = map(Array, [buffer[:, : self._used] for buffer in self._buffers], self._dtypes)
            steps = self._counter.steps(Stack.of(arrays, self._kind[0]))
            take_steps([*steps, partial(setattr, self, "_used", 0)])

    def read(self) -> tuple[Counts, None]:
        self._flush()
        return self._counter.read()

    finish = read

    def reset(self) -> None:
        self._used = 0
        self._counter.reset()


def _as_labels(stack: Stack) -> Stack:
    """Plain logits as their argmax, which is all that has to wait. Other stacks as they are."""
    pred, rules = stack.pred, stack.rules
    if (
        pred.place != "host"
        or pred.data.dtype not in WIDE_FLOATS
        or not (pred.data.ndim == 3 and 0 < pred.data.size <= 2 * chunks.CHUNK_VALUES)
        or not rules.scores
        or rules.probabilities
        or rules.values
    ):
        return stack
    labels = argmax_unless_nan(pred.data)
    if labels is None:
        return stack
    labelled = Array(labels.astype(_LABELS, copy=False), _LABELS)
    return Stack(stack.truth, labelled, stack.weight, rules.for_labels)
