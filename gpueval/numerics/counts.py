"""Tables of integer counts: what a backend returns, and what a meter stores and merges."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gpueval.numerics.limbs import FLOAT_LIMBS, LOWEST_TOP, from_limbs

Table = np.ndarray | Callable[[], np.ndarray]


class Counts:
    """Named int64 tables, each of shape (limbs, models, ...). They are never changed in place.

    `gpueval.statistics` says what each name holds. With slices, each model stands for its slices
    in turn. Margins may stand beside a matrix.

    A table may be given as a function, which is called when it is first read: a large one can
    wait on the GPU. `low` is each model's position of limb 0 under float weights, else None.
    """

    def __init__(self, tables: dict[str, Table], low: np.ndarray | None = None) -> None:
        self._tables = tables
        self.low = low
        self._total_fits = low is not None

    def __contains__(self, name: str) -> bool:
        return name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __getitem__(self, name: str) -> np.ndarray:
        table = self._tables[name]
        if callable(table):
            table = self._tables[name] = table()
        return table

    def __reduce__(self) -> tuple[type, tuple]:
        return Counts, ({name: self[name] for name in self}, self.low)

    def value(self, limbs: np.ndarray) -> np.ndarray:
        """Counts from limbs of shape (limbs, models, ...), a table or sums of its cells."""
        if len(limbs) > 1:
            self.check_total()
        return from_limbs(limbs, self.low)

    def check_total(self) -> None:
        """Refuses integer weights whose sum is past the limit, even if each cell is within it."""
        names = [table for table in ("margins", "matrix", "grid") if table in self._tables]
        if names and not self._total_fits and len(table := self[names[0]]) > 1:
            from_limbs((table[:, :, :2] if names[0] == "margins" else table).sum((-2, -1)), None)
        self._total_fits = True

    def margins(self) -> np.ndarray:
        return self["margins"] if "margins" in self._tables else margins_of(self["matrix"])

    def _table(self, name: str) -> np.ndarray:
        return self.margins() if name == "margins" else self[name]

    def take(self, models: np.ndarray) -> "Counts":
        low = None if self.low is None else self.low[models]
        return Counts({name: self[name][:, models] for name in self}, low)

    @staticmethod
    def concatenate(parts: Sequence["Counts"]) -> "Counts":
        """The counts of several sets of models, which had the same kind of weights."""
        if len(parts) == 1:
            return parts[0]

        def joined(name: str) -> Table:
            return lambda: np.concatenate([part._table(name) for part in parts], axis=1)

        lows = [part.low for part in parts if part.low is not None]
        tables = {name: joined(name) for name in _shared_names(parts)}
        return Counts(tables, np.concatenate(lows) if lows else None)

    def __add__(self, other: "Counts") -> "Counts":
        names = _shared_names([self, other])
        low, limbs = None, max(len(part._table(names[0])) for part in (self, other))
        if self.low is not None or other.low is not None:
            low, limbs = np.maximum(self._top(), other._top()) - (FLOAT_LIMBS - 1), FLOAT_LIMBS
        return Counts(
            {n: self._aligned(n, low, limbs) + other._aligned(n, low, limbs) for n in names}, low
        )

    @staticmethod
    def gathered(parts: Sequence["Counts"], places: Sequence[np.ndarray], size: int) -> "Counts":
        """The sum of parts that each hold some of `size` models, at distinct `places`."""
        names, low = _shared_names(parts), None
        limbs = max(len(part._table(names[0])) for part in parts)
        if any(part.low is not None for part in parts):
            top = np.full(size, LOWEST_TOP)
            for part, where in zip(parts, places, strict=True):
                if len(where):
                    top[where] = np.maximum(top[where], part._top())
            low, limbs = top - (FLOAT_LIMBS - 1), FLOAT_LIMBS
        tables: dict[str, Table] = {}
        for name in names:
            total = np.zeros((limbs, size, *parts[0]._table(name).shape[2:]), np.int64)
            for part, where in zip(parts, places, strict=True):
                total[:, where] += part._aligned(name, None if low is None else low[where], limbs)
            tables[name] = total
        return Counts(tables, low)

    def _top(self) -> np.ndarray:
        """Each model's position of the leading digit of its largest weight."""
        if self.low is not None:
            return self.low + (FLOAT_LIMBS - 1)
        table = self[next(iter(self))]
        used = table.reshape(*table.shape[:2], -1).any(axis=-1)
        return np.where(used, np.arange(len(table)).reshape(-1, 1), LOWEST_TOP).max(axis=0)

    def _aligned(self, name: str, low: np.ndarray | None, limbs: int) -> np.ndarray:
        """A table with `limbs` limbs from position `low` up."""
        table = self._table(name)
        shift = np.zeros(table.shape[1], np.int64)
        if low is not None:
            shift = low if self.low is None else low - self.low
        if len(table) == limbs and not shift.any():
            return table
        aligned = np.zeros((limbs, *table.shape[1:]), np.int64)
        for limb in range(limbs):
            models = np.flatnonzero((shift + limb >= 0) & (shift + limb < len(table)))
            aligned[limb, models] = table[shift[models] + limb, models]
        return aligned


def margins_of(matrix: np.ndarray) -> np.ndarray:
    """Each class's tp, fn and fp, (..., 3, classes), from matrices with two leading axes."""
    margins = np.empty((*matrix.shape[:2], 3, matrix.shape[2]), np.int64)
    margins[:, :, 0] = matrix.diagonal(0, 2, 3)
    np.add.reduce(matrix, 3, out=margins[:, :, 1])
    np.add.reduce(matrix, 2, out=margins[:, :, 2])
    margins[:, :, 1:] -= margins[:, :, :1].copy()
    return margins


def _shared_names(parts: Sequence[Counts]) -> list[str]:
    names = [name for name in parts[0] if all(name in part for part in parts)]
    if "margins" not in names and any("margins" in part for part in parts):
        names.append("margins")
    return names
