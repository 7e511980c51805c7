"""Strings and Python objects as numbers: strings become codes into their sorted distinct values."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from numbers import Integral, Number
from typing import Any

import numpy as np

from gpueval.inputs.array import Array

_BLOCK = 1 << 16
NARROW_FLOATS = frozenset((np.float16, np.float32))


@dataclass(slots=True)
class Column:
    """One argument as an `Array`, with what its container knew besides."""

    array: Array
    strings: list[str] | None = None  # sorted; the array then holds places in this list
    missing: np.ndarray | None = None  # where the container had no value; None if nowhere
    indexes: Sequence[Any] = ()  # pandas row indexes
    headers: list[Any] | None = None  # a data frame's column names
    masked: bool = False  # `missing` is a mask that the caller put on
    # Where a float64 array holds narrower floats: for each dtype, a mask that broadcasts to it.
    widened: dict[np.dtype, np.ndarray] | None = None

    @property
    def coarsest_dtype(self) -> np.dtype:
        return min(
            self.widened or [self.array.dtype], key=lambda dtype: (dtype.itemsize, dtype.kind)
        )

    @property
    def bare(self) -> bool:
        """Whether it is only numbers in memory, so that its array's form decides how it is read."""
        said = self.strings is self.missing is self.headers is self.widened is None
        return said and not self.indexes and self.array.place != "dask"

    def as_objects(self) -> np.ndarray:
        """The values on the host, with None for those that are missing."""
        values = self.array.numbers()
        values = np.array(self.strings, object)[values] if self.strings else values.astype(object)
        return values if self.missing is None else np.where(self.missing, np.array(None), values)


def decoded(label: bytes, name: str) -> str:
    try:
        return label.decode()
    except UnicodeDecodeError:
        raise ValueError(
            f"{name} has the bytes {bytes(label)!r:.60}, which are not UTF-8. Decode them first."
        ) from None


def from_strings(values: np.ndarray, name: str) -> Column:
    """A NumPy string array. Searching among the few distinct values beats sorting them all."""
    flat = values.reshape(-1)
    known = np.unique(flat[:: max(1, len(flat) // 256)])
    codes = np.empty(len(flat), np.int32)
    for start in range(0, len(flat), _BLOCK):
        part = flat[start : start + _BLOCK]
        places = known[:-1].searchsorted(part)
        unknown = known.take(places) != part
        if unknown.any():
            earlier, known = known, np.union1d(known, part[unknown])
            codes[:start] = known.searchsorted(earlier).take(codes[:start])
            places = known.searchsorted(part)
        codes[start : start + _BLOCK] = places
    strings = [decoded(item, name) if isinstance(item, bytes) else item for item in known.tolist()]
    return Column(Array(codes.reshape(values.shape), codes.dtype), strings)


def from_objects(values: np.ndarray, name: str) -> Column:
    items = values.reshape(-1).tolist()
    types = set(map(type, items))
    missing = None
    if any(issubclass(kind, bytes) for kind in types):
        items = [decoded(item, name) if isinstance(item, bytes) else item for item in items]
    if any(issubclass(kind, str | bytes) for kind in types):
        return _from_text(items, values.shape, name)
    if not all(issubclass(kind, Number | np.bool_) for kind in types):
        missing = np.array([_is_missing(item, name) for item in items]).reshape(values.shape)
        items = values[~missing].tolist()
        types = set(map(type, items))
    whole = all(issubclass(kind, Integral | np.bool_) for kind in types)
    dtype: np.dtype = np.dtype(np.int64 if whole else np.float64)
    if len(types) == 1 and issubclass(only := next(iter(types)), bool | np.generic):
        dtype = np.dtype(only)
    numbers = np.zeros(values.shape, dtype)
    try:
        numbers[np.ones(values.shape, bool) if missing is None else ~missing] = items
    except (OverflowError, TypeError) as error:
        raise ValueError(f"{name} has a number that does not fit {dtype}: {error}.") from error
    column = Column(Array(numbers, dtype), missing=missing)
    if dtype == np.float64 and (narrow := types & NARROW_FLOATS):
        kinds = np.frompyfunc(type, 1, 1)(values).reshape(-1).tolist()
        column.widened = {
            np.dtype(scalar_type): np.reshape([kind is scalar_type for kind in kinds], values.shape)
            for scalar_type in narrow
        }
    return column


def _from_text(items: list, shape: tuple[int, ...], name: str) -> Column:
    try:
        distinct = set(items)
    except TypeError as error:
        raise TypeError(f"{name} mixes strings with an {error}. Pass one label each.") from error
    strings = sorted(str.__str__(item) for item in distinct if isinstance(item, str))
    places = dict(zip(strings, count()))
    for item in distinct:
        if not isinstance(item, str):
            if isinstance(item, Number) and item == item:
                raise TypeError(
                    f"{name} mixes strings ({strings[0]!r}) with numbers ({item!r}). "
                    "Convert them all to one or the other."
                )
            places[item] = -_is_missing(item, name)
    codes = np.fromiter(map(places.__getitem__, items), np.int32, len(items)).reshape(shape)
    missing = codes < 0 if len(places) > len(strings) else None
    return Column(
        Array(codes if missing is None else codes * ~missing, codes.dtype), strings, missing
    )


def is_absent(item: Any) -> bool:
    """Whether an item stands for no value."""
    pandas = sys.modules.get("pandas")
    return item is None or (pandas is not None and item is pandas.NA) or bool(item != item)


def _is_missing(item: Any, name: str) -> bool:
    """`is_absent` of an item that is not a string. Refuses what is no number either."""
    if isinstance(item, Number | np.bool_):
        return is_absent(item)
    if np.ndim(item) == 0 and is_absent(item):
        return True
    raise TypeError(
        f"{name} holds a {type(item).__name__}, {item!r:.60}. Labels must be numbers or strings, "
        "and scores numbers; stack a column of arrays with np.stack."
    )
