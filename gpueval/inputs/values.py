"""Which values are bad. Backends only notice that there is one; this module finds it."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gpueval.inputs.stack import MULTILABEL, Rules, Stack, sample_blocks
from gpueval.numerics.keys import highest_probability, is_float

_BLOCK_VALUES = 1 << 18


class Cause(IntEnum):
    TRUE_LABEL = 1
    WEIGHT = 2
    PREDICTED_LABEL = 3
    NAN_SCORE = 4
    SCORE_RANGE = 5


@dataclass(frozen=True)
class Fault:
    cause: Cause
    model: int  # within its stack
    sample: tuple[int, ...]
    column: int | None
    value: float


class BadValues(Exception):
    """A backend met a bad value. It never reaches the caller, who is told which and where."""

    def __init__(self, fault: Fault | None = None, job: int | None = None) -> None:
        super().__init__(fault, job)
        self.fault, self.job = fault, job  # which value, and in which of several stacks, if known


def ignored(truth: np.ndarray, rules: Rules) -> np.ndarray | None:
    """Where the truth is `ignore_index`; None if there is no such index."""
    if rules.ignore is None:
        return None
    if rules.ignore != rules.ignore:
        return truth != truth
    if truth.dtype.kind == "f":
        return truth == np.float64(rules.ignore)  # a narrower float would round the index
    return (truth.view(np.uint8) if truth.dtype.kind == "b" else truth) == rules.ignore


def look_up(labels: np.ndarray, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The class of each label (anything where it has none), and whether it has one."""
    valid: np.ndarray | bool = True
    if labels.dtype.kind == "f":
        valid = (np.abs(labels) < np.float64(2.0**63)) & (labels == np.floor(labels))
        labels = np.where(valid, labels, 0)
    elif labels.dtype == np.uint64:
        valid = labels < 1 << 63
    whole = labels.astype(np.int64, copy=False)
    if rules.values is None:
        return whole, (whole.view(np.uint64) < rules.label_count) & valid
    values, classes = rules.sorted_values
    if len(values) == 2:
        second = whole == rules.values[1]
        return second.view(np.uint8), (second | (whole == rules.values[0])) & valid
    span = int(values[-1]) - int(values[0])
    if span < whole.size:
        table = np.zeros(span + 1, np.intp)
        table[values - values[0]] = np.arange(len(values))
        place = table.take(whole - values[0], mode="clip")
    else:
        place = np.searchsorted(values[:-1], whole)
    return classes.take(place), (values.take(place) == whole) & valid


def bad_weights(weights: np.ndarray) -> np.ndarray:
    if weights.dtype.kind == "f":
        return ~((weights >= 0) & (weights < np.inf))
    return weights.astype(np.int64, copy=False) < 0


def find_fault(stack: Stack) -> Fault | None:
    """The first bad value of the first model that has one."""
    for model, block, masks in _bad_masks(stack):
        for cause, values, bad in masks:
            if bad.any():
                where = np.unravel_index(bad.argmax(), bad.shape)
                axes = len(stack.sample_shape)
                starts = [part.start for part in block] + [0] * axes
                sample = tuple(
                    int(i + start) for i, start in zip(where[:axes], starts, strict=False)
                )
                column = int(where[axes]) if len(where) > axes else None
                return Fault(cause, model, sample, column, values[where].item())
    return None


def bad_rows(stack: Stack) -> np.ndarray:
    """Which samples hold a bad value, as (models, *samples)."""
    rows = np.zeros((stack.models, *stack.sample_shape), bool)
    for model, block, masks in _bad_masks(stack):
        part = rows[model][block]
        for _, _, bad in masks:
            part |= bad if bad.ndim == part.ndim else bad.any(axis=-1)
    return rows


_Masks = list[tuple[Cause, np.ndarray, np.ndarray]]


def _bad_masks(stack: Stack) -> Iterator[tuple[int, tuple[slice, ...], _Masks]]:
    rules = stack.rules
    for model in range(stack.models):
        for block in sample_blocks(stack.sample_shape, max(1, _BLOCK_VALUES // rules.columns)):
            part = stack.part(slice(model, model + 1), block)
            truth, pred = part.truth.numbers(0), part.pred.numbers(0)
            skipped = ignored(truth, rules)
            seen = np.ones(truth.shape, bool) if skipped is None else ~skipped
            masks = [(Cause.TRUE_LABEL, truth, seen & ~look_up(truth, rules)[1])]
            if part.weight is not None:
                weight = part.weight.numbers(0)
                looked_at = True if rules.task == MULTILABEL else seen
                masks.append((Cause.WEIGHT, weight, bad_weights(weight) & looked_at))
            if pred.ndim > seen.ndim:
                seen = seen[..., None]
            if not rules.scores:
                masks.append((Cause.PREDICTED_LABEL, pred, seen & ~look_up(pred, rules)[1]))
            elif is_float(part.pred.dtype):
                masks.append((Cause.NAN_SCORE, pred, seen & np.isnan(pred)))
            if rules.scores and rules.probabilities:
                outside = (pred < 0) | (pred > highest_probability(part.pred.dtype))
                masks.append((Cause.SCORE_RANGE, pred, seen & outside))
            yield model, block, masks
