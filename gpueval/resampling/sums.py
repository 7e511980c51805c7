"""Sparse tables of sums that have the same bits in any order, and so on either backend."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpueval.backends.encoded import largest_by_key, module_of, on_host

_HALF_BITS = 31  # a term is two integers of this size, so that 2^32 terms fit an int64
_LEAST_EXPONENT = -960  # the unit of smaller terms would not be a float


class Sums(NamedTuple):
    """The cells of a (rows, width) table that have any terms."""

    cells: np.ndarray  # int64, ascending in row-major order
    width: int
    fields: np.ndarray  # (fields, cells) float64

    @classmethod
    def of(cls, cells: np.ndarray, rows: int, width: int, terms: np.ndarray | None) -> "Sums":
        """Adds up float64 terms (fields, n), none negative. A last field counts them.

        A cell equal to the table's size stands for none.
        """
        xp, size = module_of(cells), rows * width
        if size > 4 * len(cells) > 0:
            distinct, cells = np.unique(cells, return_inverse=True)
        else:
            distinct = xp.arange(size + 1 if len(cells) else 1)
        counts = xp.zeros(len(distinct), np.int64)
        np.add.at(counts, cells, 1)
        fields = counts.astype(np.float64)[None]
        if terms is not None:
            fields = np.concatenate([_added(terms, cells, len(distinct)), fields])
        used = np.flatnonzero((counts > 0) & (distinct < size))
        return cls(distinct.take(used).astype(np.int64), width, fields.take(used, axis=1))

    @classmethod
    def joined(cls, parts: Sequence["Sums"]) -> "Sums":
        """The sum of some tables on the host."""
        cells, width = np.concatenate([part.cells for part in parts]), parts[0].width
        terms = np.concatenate([part.fields for part in parts], axis=1)
        found = cls.of(cells, int(cells.max(initial=0)) // width + 1, width, terms)
        return found._replace(fields=found.fields[:-1])

    def moved(self, new_rows: Callable[[np.ndarray], np.ndarray]) -> "Sums":
        """On the host, with other numbers for its rows. They may be out of order until `joined`."""
        rows, columns = np.divmod(on_host(self.cells), self.width)
        return Sums(new_rows(rows) * self.width + columns, self.width, on_host(self.fields))

    def dense(self, rows: int) -> np.ndarray:
        """(fields, rows, width), on the host."""
        table = np.zeros((len(self.fields), rows * self.width))
        table[:, on_host(self.cells)] = on_host(self.fields)
        return table.reshape(len(table), rows, self.width)


def _added(terms: np.ndarray, cells: np.ndarray, size: int) -> np.ndarray:
    """Each term is cut to the 62 bits that its cell's largest has, and those add as integers."""
    xp, fields = module_of(terms), len(terms)
    cells, terms = (size * xp.arange(fields)[:, None] + cells).reshape(-1), terms.reshape(-1)
    exponents = np.frexp(largest_by_key(terms, cells, fields * size))[1]
    factors = np.ldexp(1.0, 2 * _HALF_BITS - np.maximum(exponents, _LEAST_EXPONENT))
    scaled = factors.take(cells)
    scaled *= terms
    whole, (high, low) = scaled.astype(np.int64), xp.zeros((2, fields * size), np.int64)
    np.add.at(low, cells, whole)  # this wraps around, but the high halves are taken off again
    whole >>= _HALF_BITS
    np.add.at(high, cells, whole)
    low -= high << _HALF_BITS
    return ((high * 2.0**_HALF_BITS + low) / factors).reshape(fields, size)
