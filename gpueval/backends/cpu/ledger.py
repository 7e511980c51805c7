"""What the chunks of one call have counted, held apart until all have passed their checks."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import call

import numpy as np

from gpueval.backends.cpu.scratch import converted
from gpueval.threads import one_at_a_time

Step = Callable[[], object]  # a change to a counter, written in C and with its memory at hand
Digits = Sequence[np.ndarray | None]
_PENDING_BYTES = 4 << 20
_FEW_CELLS = 1024
_PAIRED_ROWS = 1024  # for each cell, to repay a table of pairs


def take_steps(steps: Iterable[Step]) -> None:
    """Takes all the steps. No Python code runs between them, so Ctrl-C cannot come between."""
    list(map(call, steps))


def count_cells(cells: np.ndarray, size: int, digit: np.ndarray | None) -> np.ndarray:
    """How much falls in each of `size` cells. With no `digit`, each entry counts 1."""
    if digit is None:
        return np.bincount(cells, minlength=size)
    counts = np.zeros(size, np.int64)
    np.add.at(counts, cells, digit)
    return counts


def _count_in_pairs(cells: np.ndarray, size: int) -> np.ndarray:
    """The same for cells of one byte. Read two at a time, they leave `bincount` half the work."""
    even = len(cells) & ~1
    pairs = converted("wide", cells[:even].view(np.uint16), np.intp)
    table = np.bincount(pairs, minlength=256 * size).reshape(size, 256)[:, :size]
    counts = table.sum(axis=0) + table.sum(axis=1)
    counts[cells[even:]] += 1
    return counts


class Ledger:
    """Additions to tables of shape (limbs, models, ...). The tasks of one `run_all` post to it.

    A small batch never pays for a large table: its cells wait in a list, and only a long call
    adds them up in tables of the ledger's own.
    """

    def __init__(self, shapes: dict[str, tuple[int, ...]], limbs: int, models: int) -> None:
        self.shapes, self._limbs, self._models = shapes, limbs, models
        self._pending: list[tuple[str, int, int, np.ndarray | None, np.ndarray | int]] = []
        self._pending_bytes = 0
        self._bytes = 8 * limbs * models * sum(map(math.prod, shapes.values()))
        self._summed: dict[str, np.ndarray] | None = None

    def empty_tables(self) -> dict[str, np.ndarray]:
        lead = (self._limbs, self._models)
        return {name: np.zeros(lead + shape, np.int64) for name, shape in self.shapes.items()}

    def size(self, name: str) -> int:
        """The cells of one model's table."""
        return math.prod(self.shapes[name])

    def post_counts(self, name: str, first_model: int, counts: np.ndarray, limb: int = 0) -> None:
        """Add whole tables, for some models in a row."""
        self._post((name, limb, first_model * self.size(name), None, counts), counts.nbytes)

    def post_amounts(
        self, name: str, model: int, cells: np.ndarray, amounts: np.ndarray, limb: int = 0
    ) -> None:
        """Add counts to some cells, which are numbered from one model's table on."""
        self._post((name, limb, model * self.size(name), cells, amounts), 16 * len(cells))

    def post_cells(
        self, name: str, first_model: int, cells: np.ndarray, digits: Digits | None
    ) -> None:
        """Add 1, or a weight's digits, to `cells`: (models, n), numbered within a model's table."""
        models, size = len(cells), self.size(name)
        if models > 1:
            cells = cells + np.arange(0, models * size, size)[:, None]
            if digits is not None:
                digits = [None if digit is None else np.tile(digit, models) for digit in digits]
        self.post_flat(name, first_model, range(models * size), cells.reshape(-1), digits)

    def post_flat(
        self, name: str, first_model: int, part: range, cells: np.ndarray, digits: Digits | None
    ) -> None:
        """The same for 1-D `cells`, numbered within `part` of the tables from `first_model` on."""
        start = first_model * self.size(name) + part.start
        in_bytes = digits is None and cells.dtype == np.uint8 and len(part) <= 256
        if in_bytes and len(cells) >= _PAIRED_ROWS * (len(part) + 16):
            counts = _count_in_pairs(np.ascontiguousarray(cells), len(part))
            return self._post((name, 0, start, None, counts), counts.nbytes)
        at_once = len(cells) > max(len(part), _FEW_CELLS)
        # Cells that wait must be the ledger's own, since the caller's may be scratch.
        cells = converted("wide", cells, np.intp) if at_once else cells.astype(np.intp)
        for limb, digit in enumerate((None,) if digits is None else digits):
            if digit is None and digits is not None:
                continue
            if at_once:
                counts = count_cells(cells, len(part), digit)
                self._post((name, limb, start, None, counts), counts.nbytes)
            else:
                # A digit may be a view of the caller's weights, but no entry outlives the call.
                amounts = 1 if digit is None else digit
                self._post((name, limb, start, cells, amounts), 16 * len(cells))

    def _post(self, entry: tuple, size: int) -> None:
        with one_at_a_time():
            self._pending.append(entry)
            self._pending_bytes += size
            if self._summed is not None or self._pending_bytes > min(self._bytes, _PENDING_BYTES):
                self.tables()

    def tables(self) -> dict[str, np.ndarray]:
        """Everything so far, in tables of the ledger's own."""
        self._summed = self._summed or self.empty_tables()
        take_steps(self._pending_steps(self._summed))
        self._pending, self._pending_bytes = [], 0
        return self._summed

    def steps_into(self, tables: dict[str, np.ndarray]) -> list[Step]:
        """The steps that add everything to `tables`."""
        summed = (self._summed or {}).items()
        sums = [partial(np.add, tables[name], table, tables[name]) for name, table in summed]
        return [*sums, *self._pending_steps(tables)]

    def _pending_steps(self, tables: dict[str, np.ndarray]) -> list[Step]:
        steps: list[Step] = []
        for name, limb, start, cells, amounts in self._pending:
            flat = tables[name][limb].reshape(-1)[start:]
            if cells is None:
                flat = flat[: np.size(amounts)]
                steps.append(partial(np.add, flat, np.reshape(amounts, -1), flat))
            else:
                steps.append(partial(np.add.at, flat, cells, amounts))
        return steps
