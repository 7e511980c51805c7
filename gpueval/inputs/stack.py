"""What a backend is handed: models in one array, their truth, and the rules to read them by."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from gpueval.inputs.array import Array
from gpueval.numerics.limbs import limbs_for

BINARY, MULTICLASS, MULTILABEL = TASKS = ("binary", "multiclass", "multilabel")


@dataclass(frozen=True)
class Rules:
    """How values are read, and which are bad.

    A label, of any dtype, must be a whole number: one of `values` (class i is `values[i]`), or
    with no `values` from 0 to `label_count - 1`. A sample whose truth equals `ignore` is not
    looked at, and neither are its prediction and weight; for multi-label that goes cell by cell,
    and a row's weight is always looked at. A score must not be NaN. A weight must be finite, not
    negative (-0.0 is 0) and, if an integer, below 2^63.
    """

    task: str
    classes: int  # 2 for binary; the number of labels for multi-label
    values: tuple[int, ...] | None = None  # distinct, in any order; never for multi-label
    ignore: Any = None  # an integer, or `math.nan` for every NaN
    scores: bool = (
        True  # False: y_pred holds labels. Never so for multi-label, whose 0/1 are scores
    )
    probabilities: bool = False  # a score must also lie from 0 to `highest_probability`

    @cached_property
    def label_count(self) -> int:
        return self.classes if self.task == MULTICLASS else 2

    @cached_property
    def has_columns(self) -> bool:
        """Whether predictions end in a class axis."""
        return self.task == MULTILABEL or (self.task == MULTICLASS and self.scores)

    @cached_property
    def columns(self) -> int:
        """The number of predicted values for each sample."""
        return self.classes if self.has_columns else 1

    @cached_property
    def for_labels(self) -> "Rules":
        return replace(self, scores=False, probabilities=False)

    @cached_property
    def sorted_values(self) -> tuple[np.ndarray, np.ndarray]:
        """`values` ascending, and the class of each."""
        values = np.array(self.values, np.int64)
        order = np.argsort(values)
        return values[order], order


class Slicing(NamedTuple):
    """The slice of each sample."""

    numbers: Array  # integers from 0 to `size - 1`, shaped (1, *samples); an axis may be broadcast
    size: int


@dataclass(slots=True)
class Stack:
    """Views with any strides, and at least one sample axis. An axis of 1 is shared by all models.

    The three arrays need not lie in the same place.
    """

    truth: Array  # (1 or models, *samples), and for multi-label (..., labels)
    pred: Array  # (models, *samples), and (..., classes) if `rules.has_columns`
    weight: Array | None  # (1 or models, *samples); per model only if the truth is
    rules: Rules
    slicing: Slicing | None = None

    @classmethod
    def of(cls, arrays: Iterable[Array], rules: Rules) -> "Stack":
        """The inverse of `arrays`, with no slices."""
        truth, pred, *weight = arrays
        return cls(truth, pred, weight[0] if weight else None, rules)

    @property
    def models(self) -> int:
        return self.pred.shape[0]

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.pred.shape[1 : -1 if self.rules.has_columns else None]

    @property
    def samples(self) -> int:
        return math.prod(self.sample_shape)

    @property
    def slices(self) -> int:
        """How many tables each model has."""
        return 1 if self.slicing is None else self.slicing.size

    @property
    def limbs(self) -> int:
        return limbs_for(None if self.weight is None else self.weight.dtype)

    @property
    def arrays(self) -> list[Array]:
        return [self.truth, self.pred] + ([] if self.weight is None else [self.weight])

    def is_like(self, other: "Stack") -> bool:
        """Whether the two differ only in their models' predicted values."""
        return (
            self.truth is other.truth
            and self.weight is other.weight
            and self.slicing is other.slicing
            and (self.rules, self.pred.dtype) == (other.rules, other.pred.dtype)
        )

    def ruled(self, **changes: Any) -> "Stack":
        """The same arrays under other rules."""
        return Stack(
            self.truth, self.pred, self.weight, _changed(self.rules, **changes), self.slicing
        )

    def mapped(self, change: Callable[[Array], Array]) -> "Stack":
        """With the same change made to every array, the slices' numbers included."""
        weight = None if self.weight is None else change(self.weight)
        slicing = self.slicing and Slicing(change(self.slicing.numbers), self.slicing.size)
        return Stack(change(self.truth), change(self.pred), weight, self.rules, slicing)

    def part(self, models: slice, samples: tuple[slice, ...] = ()) -> "Stack":
        def cut(array: Array) -> Array:
            return array[(models if array.shape[0] > 1 else slice(None), *samples)]

        return self.mapped(cut)

    def by_truth(self) -> Iterator[tuple[int, "Stack"]]:
        """Stacks whose models share one truth, each with the number of its first model."""
        if self.truth.shape[0] == 1:
            yield 0, self
        else:
            for model in range(self.models):
                yield model, self.part(slice(model, model + 1))


_changed = lru_cache(maxsize=256)(replace)


def sample_blocks(shape: tuple[int, ...], most: int) -> list[tuple[slice, ...]]:
    """Indices that cut an array, in row-major order, into even blocks of at most `most` items."""
    inner = 1
    for axis in reversed(range(len(shape))):
        if inner * shape[axis] > most:
            pieces = -(-shape[axis] // max(1, most // inner))
            step = -(-shape[axis] // pieces)
            return [
                (*(slice(i, i + 1) for i in outer), slice(start, start + step))
                for outer in np.ndindex(shape[:axis])
                for start in range(0, shape[axis], step)
            ]
        inner *= shape[axis]
    return [()]
