"""What the chunks of one call have counted, held apart until all have passed their checks."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import call
from typing import Any

import numpy as np

from gpueval.backends.cpu.scratch import converted
from gpueval.threads import one_at_a_time, side_by_side

Step = Callable[[], object]  # a change to a counter, written in C and with its memory at hand
Digits = Sequence[np.ndarray | None]
_PENDING_BYTES = 4 << 20
FEW_ENTRIES = 1 << 14  # too few to repay any NumPy call that can be done without
_LONG_COUNT = 1 << 15  # entries that repay a call of SciPy
_JOINT_CELLS = 1 << 16  # a joint table must stay in the second-level cache


def take_steps(steps: Iterable[Step]) -> None:
    """Takes all the steps. No Python code runs between them, so Ctrl-C cannot come between."""
    list(map(call, steps))


def count_cells(cells: np.ndarray, size: int, digit: np.ndarray | None) -> np.ndarray:
    """How much falls in each of `size` cells. With no `digit`, each entry counts 1."""
    if digit is None and len(cells) < FEW_ENTRIES:
        return np.bincount(cells, None, size)
    if digit is None and (parts := joint_parts(1, size, len(cells) // 2)) > 1:
        whole = len(cells) - len(cells) % parts
        counts = count_jointly(None, 1, list(cells[:whole].reshape(parts, -1)), size).sum((0, 1))
        for cell in cells[whole:].tolist():
            counts[cell] += 1
        return counts
    return _counted(cells, size, 1 if digit is None else digit)


def _counted(cells: np.ndarray, size: int, amounts: np.ndarray | int) -> np.ndarray:
    narrow = cells.dtype.char in "BH" and size <= 1 << 8 * cells.itemsize
    if narrow and len(cells) >= _LONG_COUNT and side_by_side():
        return _counted_without_gil(cells, amounts)[:size].astype(np.int64)
    # `bincount` would first look for the ends of the cells, slowly and while it holds the GIL.
    counts = np.zeros(size, np.int64)
    np.add.at(counts, converted("cells", cells, np.intp), amounts)
    return counts


def _counted_without_gil(cells: np.ndarray, amounts: np.ndarray | int) -> np.ndarray:
    """NumPy holds the GIL while it adds at places, and SciPy does not, so threads gain a quarter.

    SciPy checks no place, so the table has a cell for every value of their dtype.
    """
    row, entries = copy.copy(_empty_row(cells.itemsize)), len(cells)
    row.data = _ones((entries - 1).bit_length())[:entries] if isinstance(amounts, int) else amounts
    row.indices, row.indptr = converted("cells", cells, np.int32), np.array([0, entries], np.int32)
    return row.toarray()[0]


@cache
def _empty_row(itemsize: int) -> Any:
    """Its copies are filled in, since making a matrix anew would cost half of what it saves."""
    from scipy.sparse import csr_array

    return csr_array((1, 1 << 8 * itemsize))


@cache
def _ones(bits: int) -> np.ndarray:
    return np.ones(1 << bits, np.int32)


def joint_parts(shared_size: int, size: int, length: int) -> int:
    """How many parts of this length repay a joint table, if each has `size` cells."""
    parts, most = 1, min(_JOINT_CELLS, length // 3) if 2 * length >= FEW_ENTRIES else 0
    while size > 1 and shared_size * size ** (parts + 1) <= most:
        parts += 1
    return parts


def count_jointly(
    shared: np.ndarray | None, shared_size: int, parts: list[np.ndarray], size: int
) -> np.ndarray:
    """Each part's cells against the `shared` ones, as tables (parts, shared_size, size).

    An addition to a table costs far more than arithmetic on narrow integers. So the parts become
    the digits of one number, which is counted once, and their tables are sums of that one's.
    """
    first, *others = parts if shared is None else [shared, *parts]
    joint = first.astype(np.uint16)
    for part in others:
        joint *= size
        np.add(joint, part, out=joint, casting="unsafe")
    table = _counted(joint, shared_size * size ** len(parts), 1)
    tables = np.empty((len(parts), shared_size, size), np.int64)
    for marginal in tables:
        table = table.reshape(shared_size, size, -1)
        np.add.reduce(table, 2, out=marginal)
        table = np.add.reduce(table, 1)
    return tables


class Ledger:
    """Additions to tables of shape (limbs, models, ...). The tasks of one `run_all` post to it.

    A small batch never pays for a large table: its cells `may_wait` in a list, and only a long call
    adds them up in tables of the ledger's own.
    """

    def __init__(
        self, shapes: dict[str, tuple[int, ...]], limbs: int, models: int, may_wait: bool = False
    ) -> None:
        self.shapes, self._lead = shapes, (limbs, models)
        self._sizes = {name: math.prod(shape) for name, shape in shapes.items()}
        self._pending: list[tuple] = []  # the arguments of `_step`
        self._room = may_wait and min(
            8 * limbs * models * sum(self._sizes.values()), _PENDING_BYTES
        )
        self._summed: dict[str, np.ndarray] = {}

    def size(self, name: str) -> int:
        """The cells of one model's table."""
        return self._sizes[name]

    def post_counts(
        self, name: str, model: int, counts: np.ndarray, limb: int = 0, start: int = 0
    ) -> None:
        """Add to consecutive cells, from the cell `start` of one model's table on."""
        start += model * self._sizes[name]
        self._post(name, limb, start, None, counts.reshape(-1))

    def post_amounts(
        self,
        name: str,
        model: int,
        cells: np.ndarray,
        amounts: np.ndarray | int,
        limb: int = 0,
        start: int = 0,
    ) -> None:
        """Add to some cells, which are numbered from that same cell on. They may be scratch."""
        start += model * self._sizes[name]
        self._post(name, limb, start, converted("cells", cells, np.intp), amounts)

    def _post(self, name: str, limb: int, start: int, cells: Any, amounts: Any) -> None:
        with one_at_a_time():
            self._room -= amounts.nbytes if cells is None else 16 * len(cells)
            if self._room <= 0:
                _step(self.tables(), name, limb, start, cells, amounts)()
            else:  # amounts may be a view of the caller's weights, but no entry outlives the call
                cells = None if cells is None else cells.copy()
                self._pending.append((name, limb, start, cells, amounts))

    def tables(self) -> dict[str, np.ndarray]:
        """Everything so far, in tables of the ledger's own."""
        if not self._summed:
            shapes = self.shapes.items()
            self._summed = {name: np.zeros(self._lead + shape, np.int64) for name, shape in shapes}
        while self._pending:
            _step(self._summed, *self._pending.pop())()
        return self._summed

    def steps_into(self, tables: dict[str, np.ndarray]) -> list[Step]:
        """The steps that add everything to `tables`."""
        summed = self._summed.items()
        sums = [partial(np.add, tables[name], table, tables[name]) for name, table in summed]
        return [*sums, *(_step(tables, *entry) for entry in self._pending)]


def _step(
    tables: dict[str, np.ndarray], name: str, limb: int, start: int, cells: Any, amounts: Any
) -> Step:
    """Adds to `cells` of a limb's tables, counted from `start`; or if None, to consecutive ones."""
    flat = tables[name][limb].reshape(-1)
    if cells is not None:
        return partial(np.add.at, flat[start:], cells, amounts)
    flat = flat[start : start + len(amounts)]
    return partial(np.add, flat, amounts, flat)
