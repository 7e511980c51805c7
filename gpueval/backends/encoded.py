"""The part of a backend's duties that lists rows one by one, so that they can be resampled.

These lists stay in the backend's own memory, as NumPy or CuPy arrays. NumPy's functions pass a
CuPy array on to CuPy, so one function serves both if it makes new arrays with `module_of`. It
must run inside `Encoder.listing`, and `on_host` whatever it hands on.
"""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import narrow_dtype
from gpueval.numerics.limbs import DIGIT_BITS, lowest_position
from gpueval.statistics.wanted import Wanted


class Truth(NamedTuple):
    """Some samples' checked truth. Ignored samples have class 0 and weight 0."""

    codes: np.ndarray  # (n,), or (n, labels) for multi-label
    skipped: np.ndarray | None  # the same shape; may be None if nothing is ignored
    weights: np.ndarray | None  # (n,)


class Outcomes(NamedTuple):
    """Of some models that share a truth. A cell equal to its table's size stands for none."""

    cells: dict[str, np.ndarray]  # by table: (models, samples, cells that a sample can fall in)
    shapes: dict[str, tuple[int, ...]]
    # For tables of amounts, the digits (models, samples, entries, PLACES) that go in each cell and
    # in the ones after it.
    amounts: Mapping[str, np.ndarray]
    weights: np.ndarray | None
    low: int | None = None  # the position of limb 0 under float weights

    def take(self, samples: np.ndarray) -> "Outcomes":
        cells, amounts = (
            {name: table.take(samples, axis=1) for name, table in tables.items()}
            for tables in (self.cells, self.amounts)
        )
        weights = None if self.weights is None else self.weights.take(samples)
        return self._replace(cells=cells, weights=weights, amounts=amounts)

    def in_slices(self, numbers: np.ndarray | None, slices: int) -> "Outcomes":
        """With `low` found and, given each sample's slice, a first axis of slices in each table."""
        weights, low = at_one_scale(self.weights, numbers, slices)
        if numbers is None:
            return self._replace(low=low)
        cells = {
            name: offset_cells(self.cells[name], numbers[:, None], math.prod(shape), slices)
            for name, shape in self.shapes.items()
        }
        shapes = {name: (slices, *shape) for name, shape in self.shapes.items()}
        return Outcomes(cells, shapes, self.amounts, weights, low)


class Kinds(NamedTuple):
    """The kinds of row, in ascending order of their traits."""

    of_row: np.ndarray  # numbered in that order, with no gaps if the only trait is of bools
    examples: np.ndarray  # a row of each kind
    copies: np.ndarray  # how many rows each has, on the host


@dataclass(frozen=True)
class Incidence:
    """A sparse matrix (CSR) of how much one draw of each unit adds to each cell."""

    starts: np.ndarray  # (cells + 1,): where each cell's entries start
    units: np.ndarray  # (entries,) int32; a unit may stand in a cell more than once
    amounts: np.ndarray | None  # (limbs, entries) int64, or None for one limb of ones
    low: int | None  # the position of limb 0 under float weights
    stays: bool = False  # whether a resampler may leave its table in the backend's own memory


class Encoder(Protocol):
    def listing(self, arrays: Iterable[Array]) -> AbstractContextManager:
        """The place for the calls below on these arrays, and for all work on what they give."""

    def numbers(self, numbers: Array) -> np.ndarray:
        """Numbers of groups or slices from anywhere, as flat int32 in row-major order."""

    def as_array(self, values: np.ndarray) -> Array:
        """Values of this backend's own, as a part of a stack that outlives the `listing`."""

    def truth(self, stack: Stack) -> Truth:
        """Of every sample in row-major order, for a checked stack with one truth."""

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        """The cells of a checked stack's samples, with one entry for each truth."""

    def kinds(self, traits: Sequence[np.ndarray], most: int) -> Kinds | None:
        """Rows that agree in every trait are of one kind. None if there are more than `most` kinds.

        Each trait is (models, rows, entries), and none is negative. Kinds are ordered by the first
        trait's first model's first entry, then by its second entry, and so on.
        """

    def incidence(
        self, outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
    ) -> Incidence:
        """One table of all the models. `units` is each sample's unit, or None if it is its own."""


def module_of(values: Any) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["cupy"]


def on_host(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.get()


def slice_numbers(stack: Stack, encoder: Encoder) -> np.ndarray | None:
    return None if stack.slicing is None else encoder.numbers(stack.slicing.numbers)


def outcomes_by_truth(
    find: Callable[[Stack, Wanted], Outcomes], stack: Stack, wanted: Wanted, encoder: Encoder
) -> list[Outcomes]:
    """`Encoder.outcomes`, from a function for stacks of one truth that passes over slices."""
    numbers, found = slice_numbers(stack, encoder), []
    for first, part in stack.by_truth():
        of_models = wanted.for_models(slice(first, first + part.models))
        found.append(find(part, of_models).in_slices(numbers, stack.slices))
    return found


def offset_cells(cells: np.ndarray, tables: np.ndarray, size: int, count: int) -> np.ndarray:
    """Cells of a table of `size`, as cells of `count` such tables, with `tables` saying which."""
    largest, dtype = (count + 1) * size, cells.dtype
    dtype = dtype if largest <= np.iinfo(dtype).max else narrow_dtype(largest + 1)
    offset = cells.astype(dtype, copy=False) + tables.astype(dtype) * size
    np.copyto(offset, dtype.type(count * size), where=cells == size)
    return offset


def largest_by_key(values: np.ndarray, keys: Any, size: int) -> np.ndarray:
    """Of float64 values that are not negative, or 0 of none. With no `keys`, there is one key."""
    if keys is None and len(values):
        return values.max(keepdims=True)
    largest = module_of(values).zeros(size, np.int64)
    if len(values):  # as integers, the values' bits order as they do
        np.maximum.at(largest, keys, values.view(np.int64))
    return largest.view(np.float64)


def at_one_scale(
    weights: np.ndarray | None, numbers: np.ndarray | None, slices: int
) -> tuple[Any, int | None]:
    """Checked weights, and one position of limb 0 for them all. `numbers` are their slices.

    Each slice's floats are multiplied by a power of two, so that they keep the digits that they
    would have if the slice were alone.
    """
    if weights is None or weights.dtype.kind != "f":
        return weights, None
    weights, low = weights.astype(np.float64, copy=False), int(lowest_position(1.0))
    lows = lowest_position(on_host(largest_by_key(weights, numbers, slices)))
    if numbers is None:
        return weights, lows.item()
    exponents = module_of(weights).asarray(DIGIT_BITS * (low - lows), np.int32)
    with np.errstate(under="ignore"):
        return np.ldexp(weights, exponents.take(numbers)), low
