"""Where a block's rows are counted. Slices, weights and the order of tables are known only here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import Ledger, count_cells
from gpueval.backends.cpu.masks import count_along
from gpueval.backends.cpu.scratch import converted
from gpueval.backends.encoded import Truth
from gpueval.inputs.stack import Stack
from gpueval.numerics.extremes import largest, smallest
from gpueval.numerics.keys import narrow_dtype
from gpueval.numerics.limbs import to_digits

_FEW_CELLS = 1024  # a table that costs nothing, however few its entries
_LONG_ROW = 32  # columns; fewer are turned, so that each sum runs along memory


@dataclass
class Destination:
    """A block reaches only the `span` slices from `lowest` on, and pays nothing for the others.

    Its tables have the shape (models, span, ...).
    """

    ledger: Ledger
    rows: int
    slices: int
    lowest: int
    span: int
    numbers: np.ndarray | None  # each row's slice, less the lowest; None if the span is 1
    digits: dict[int, Any]  # each row's weight, for the limbs in use; {0: None} with no weights

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        stack: Stack,
        block: tuple[slice, ...],
        truth: Truth,
        low: np.ndarray | int | None,
    ) -> "Destination":
        """`low` is the position of limb 0, and an array of them has one for each slice."""
        lowest, span, numbers = (0, 1, None) if stack.slicing is None else _reach(stack, block)
        digits: dict[int, Any] = {0: None}
        if truth.weights is not None:
            if isinstance(low, np.ndarray):
                low = int(low[lowest]) if numbers is None else low[lowest:].take(numbers)
            found = enumerate(to_digits(truth.weights, low))
            digits = {limb: digit for limb, digit in found if digit is not None}
        return cls(ledger, len(truth.codes), stack.slices, lowest, span, numbers, digits)

    @property
    def weighted(self) -> bool:
        return self.digits.get(0, True) is not None

    def of_rows(self, kept: np.ndarray) -> "Destination":
        numbers = None if self.numbers is None else self.numbers.take(kept)
        return replace(self, rows=len(kept), numbers=numbers, digits=_taken(self.digits, kept))

    def post_tables(self, name: str, model: int, tables: np.ndarray, limb: int = 0) -> None:
        """Adds the tables of some models in a row."""
        if self.span == self.slices:
            return self.ledger.post_counts(name, model * self.slices, tables, limb)
        for number, part in enumerate(tables, model):
            self.ledger.post_counts(name, number * self.slices + self.lowest, part, limb)

    def post_cells(
        self,
        name: str,
        model: int,
        cells: np.ndarray,
        known: np.ndarray | None = None,
        part: range | None = None,
    ) -> None:
        """Adds each row's weight to its `cells` (models, rows, entries), where they are `known`.

        For one model with no slices, they may be numbered within a `part` of the table.
        """
        size, start = (self.ledger.size(name), 0) if part is None else (len(part), part.start)
        reach = ((len(cells) - 1) * self.slices + self.span) * size
        table = model * self.slices + self.lowest
        if reach <= max(cells.size // 2, _FEW_CELLS):
            for limb, counts in self._counted(cells, size, self.slices, known).items():
                self.ledger.post_counts(name, table, counts, limb, start)
            return
        places, digits = self._entries(cells, size, self.slices, known)
        for limb, digit in digits.items():
            amounts = 1 if digit is None else digit
            self.ledger.post_amounts(name, table, places, amounts, limb, start)

    def count(
        self, cells: np.ndarray, size: int, known: np.ndarray | None
    ) -> dict[int, np.ndarray]:
        """For each limb, the tables of `size` cells that those would fill, end to end."""
        return self._counted(cells, size, self.span, known)

    def _counted(
        self, cells: np.ndarray, size: int, spacing: int, known: np.ndarray | None
    ) -> dict[int, np.ndarray]:
        reach = ((len(cells) - 1) * spacing + self.span) * size
        # A few unknown entries go to a spare cell, which is quicker than taking them out.
        spare = known is not None and 2 * int(np.count_nonzero(known)) > known.size
        places, digits = self._entries(cells, size, spacing, None if spare else known)
        if known is not None and spare:
            places = or_spare(places.reshape(cells.shape), known, reach).reshape(-1)
        return {k: count_cells(places, reach + spare, d)[:reach] for k, d in digits.items()}

    def _entries(
        self, cells: np.ndarray, size: int, spacing: int, known: np.ndarray | None
    ) -> tuple[np.ndarray, dict[int, Any]]:
        """The cells as places in tables end to end, `spacing` to a model; and their digits."""
        models, _, entries = shape = cells.shape
        dtype = narrow_dtype(((models - 1) * spacing + self.span) * size + 1)
        flat: np.ndarray = cells.reshape(models, self.rows * entries)
        if self.numbers is not None:
            starts = np.multiply(self.numbers, size, dtype=dtype, casting="unsafe")
            starts = starts if entries == 1 else starts.repeat(entries)
            flat = np.add(flat, starts, dtype=dtype, casting="unsafe")
        if models > 1:
            starts = np.arange(0, models * spacing * size, spacing * size, dtype=dtype)[:, None]
            flat = np.add(flat, starts, dtype=dtype, casting="unsafe")
        flat, digits = flat.reshape(-1), self.digits
        if self.weighted and models * entries > 1:
            digits = {k: np.broadcast_to(d[:, None], shape).ravel() for k, d in digits.items()}
        if known is None:
            return flat, digits
        kept = np.flatnonzero(known if known.shape == shape else np.broadcast_to(known, shape))
        return flat.take(kept), _taken(digits, kept)

    def total(self, mask: np.ndarray | None) -> Any:
        """For each limb, the tables of the weight of the true values in (models, rows, columns).

        None is one column of true values. No product here uses BLAS, whose own threads would wait
        on ours. Each is exact, since a block's digits add up to far less than 2^53.
        """
        if mask is None:
            if self.numbers is None and not self.weighted:
                return self.rows
            sums = [self._sizes(digit) for digit in self.digits.values()]
            return np.array(sums).reshape(-1, 1, self.span, 1)
        if self.numbers is not None:
            models, rows, columns = mask.shape
            values = mask.view(np.uint8).swapaxes(0, 1).astype(self._summing.dtype, "C", copy=False)
            sums = (self._summing @ values.reshape(rows, -1)).astype(np.int64)
            return sums.reshape(len(self.digits), self.span, models, columns).swapaxes(1, 2)
        if not self.weighted:
            return count_along(mask, axis=1)[None, :, None]
        values = mask.view(np.uint8).swapaxes(1, 2)
        values = np.ascontiguousarray(values) if mask.shape[2] < _LONG_ROW else values
        values = converted("wide", values, float)
        return np.einsum("ln,mcn->lmc", self._floats, values).astype(np.int64)[:, :, None]

    def _sizes(self, digit: Any) -> Any:
        return digit.sum() if self.numbers is None else count_cells(self.numbers, self.span, digit)

    @cached_property
    def _floats(self) -> np.ndarray:
        return np.array(list(self.digits.values()), np.float64)

    @cached_property
    def _summing(self) -> Any:
        """A sparse matrix (limbs * span, rows) that adds each row to its slice."""
        from scipy.sparse import csc_array

        assert self.numbers is not None
        limbs, places = len(self.digits), self.numbers.astype(np.int32)
        if self.weighted:
            amounts = self._floats.ravel("F")
            places = (places + self.span * np.arange(limbs, dtype=np.int32)[:, None]).ravel("F")
        else:  # the narrower the sums, the more SciPy takes at once
            amounts = np.ones(self.rows, narrow_dtype(int(self._sizes(None).max()) + 1))
        bounds = np.arange(0, amounts.size + 1, limbs, dtype=np.int32)
        return csc_array((amounts, places, bounds), (limbs * self.span, self.rows))


def _taken(digits: dict[int, Any], kept: np.ndarray) -> dict[int, Any]:
    return {limb: None if digit is None else digit.take(kept) for limb, digit in digits.items()}


def or_spare(cells: np.ndarray, known: np.ndarray, spare: int) -> np.ndarray:
    """`np.where(known, cells, spare)` for cells below `spare`, in a fraction of the time."""
    dtype = narrow_dtype(spare + 1)
    return np.maximum(cells, ~known * dtype.type(spare), dtype=dtype, casting="unsafe")


def _reach(stack: Stack, block: tuple[slice, ...]) -> tuple[int, int, np.ndarray | None]:
    """A block's `lowest`, `span` and `numbers`."""
    numbers = chunks.read_slices(stack, block)
    given = numbers[tuple(slice(None if stride else 1) for stride in numbers.strides)]
    # Narrowed first, since that leaves less to read twice.
    given = given.astype(narrow_dtype(stack.slices), copy=False)
    lowest, highest = smallest(given), int(largest(given))
    if lowest == highest:
        return lowest, 1, None
    given = given - lowest if lowest else given
    given = given if given.shape == numbers.shape else np.broadcast_to(given, numbers.shape)
    return lowest, highest - lowest + 1, given.reshape(-1)
