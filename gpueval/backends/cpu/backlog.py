"""A counter for small batches, on which Python's cost for each call outweighs the counting."""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.counter import CpuCounter
from gpueval.backends.cpu.pairs import FEW_CLASSES, argmax_unless_nan
from gpueval.backends.protocol import Wanted
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, Rules, Stack
from gpueval.numerics.counts import Counts

_SMALL_BATCH = 1 << 15  # values
_WAITING_VALUES = 1 << 18
_VALUES_FOR_A_BATCH = 256  # what its arrays' own overhead is worth
_LABELS = np.dtype(np.intp)


class Backlog:
    """Checks and copies each small batch at once, and counts many of them together later."""

    def __init__(self, wanted: Wanted, rules: Rules, models: int) -> None:
        self._counter = CpuCounter(wanted, rules, models)
        self._only_argmax = (
            rules.task == MULTICLASS
            and rules.classes >= FEW_CLASSES
            and wanted.grid is None
            and not wanted.top_k
        )
        self._waiting: list[tuple[np.ndarray, ...]] = []
        self._kind: tuple = ()  # what the waiting batches have in common
        self._values = 0

    def add(self, stack: Stack) -> None:
        if self._only_argmax:
            stack = _as_labels(stack)
        truth, pred, weight, rules = stack.truth, stack.pred, stack.weight, stack.rules
        if not 0 < pred.data.size <= _SMALL_BATCH or pred.place != "host":
            self._counter.add(stack)
            return
        if weight is None and chunks.plainly_valid(truth, pred, rules):
            copies: tuple[np.ndarray, ...] = (truth.data.copy(), pred.data.copy())
        else:
            for _, part in stack.by_truth():
                chunks.check_block(part, ())
            copies = tuple(array.stored().copy() for array in stack.arrays)
        weights = weight and (weight.dtype, len(copies[2]))
        kind = (rules, truth.dtype, pred.dtype, weights, copies[0].shape[2:])
        if kind != self._kind or self._values > _WAITING_VALUES:
            self._flush()
            self._kind = kind
        self._waiting.append(copies)
        self._values += copies[1].size + _VALUES_FOR_A_BATCH

    def _flush(self) -> None:
        if self._waiting:
            rules, *dtypes, weights, _ = self._kind
            dtypes += weights[:1] if weights else ()
            truth, pred, *weight = (
                Array(np.concatenate(parts, axis=1), dtype)
                for parts, dtype in zip(zip(*self._waiting, strict=True), dtypes, strict=True)
            )
            self._counter.add(Stack(truth, pred, weight[0] if weight else None, rules))
            self._waiting, self._values = [], 0

    def read(self) -> tuple[Counts, None]:
        self._flush()
        return self._counter.read()

    finish = read

    def reset(self) -> None:
        self._waiting, self._values = [], 0
        self._counter.reset()


def _as_labels(stack: Stack) -> Stack:
    """Plain logits as their argmax, which is all that has to wait. Other stacks as they are."""
    pred, rules = stack.pred, stack.rules
    if (
        pred.place != "host"
        or pred.data.dtype not in (np.float32, np.float64)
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
