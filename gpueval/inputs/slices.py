"""The `by` argument: which slice each sample is in, and what the slices are called."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpueval.inputs.gpu_view import GpuView
from gpueval.inputs.ids import (
    Ids,
    Numberer,
    as_array,
    as_objects,
    for_each_sample,
    numbered,
    numbered_objects,
    read_ids,
)
from gpueval.inputs.objects import Column
from gpueval.inputs.stack import Slicing

CASE = "case"


@dataclass(frozen=True, eq=False)
class Slices:
    """What a result's slice axis stands for."""

    names: tuple[str, ...]  # of the columns of ids
    columns: tuple[np.ndarray, ...]  # each has an id for each slice
    orders: tuple[tuple | None, ...]  # for each column, its categories if they have an order
    cases: bool = False  # the ids are only numbers in order of arrival
    # (*models, slices, 2): the rows that are not ignored and, if binary, the positives among them.
    sizes: np.ndarray | None = None

    @classmethod
    def of_cases(cls, count: int, first: int = 0) -> "Slices":
        return cls((CASE,), (np.arange(first, first + count),), (None,), cases=True)

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def ids(self) -> list:
        # `tolist` would turn dates with nanoseconds into integers.
        lists = [list(c) if c.dtype.kind in "Mm" else c.tolist() for c in self.columns]
        return lists[0] if len(lists) == 1 else list(zip(*lists, strict=True))

    def check_same_columns(self, other: "Slices") -> None:
        several = max(len(self.names), len(other.names)) > 1
        if self.cases != other.cases or (several and sorted(self.names) != sorted(other.names)):
            raise ValueError(
                f"These counts are sliced by different things, {list(self.names)} and "
                f"{list(other.names)}. Pass the same columns as by each time."
            )

    def check_sortable_with(self, other: "Slices") -> None:
        """Refuses ids that cannot be sorted among the other's, as judged by one of each."""
        Slices.union(
            [
                replace(part, columns=tuple(column[:1] for column in part.columns), sizes=None)
                for part in (self, other)
            ]
        )

    @staticmethod
    def union(parts: Sequence["Slices"]) -> tuple["Slices", list[np.ndarray]]:
        """All the parts' slices, and where each part's stand among them. Cases follow in turn."""
        first, lengths = parts[0], [len(part) for part in parts]
        for part in parts[1:]:
            first.check_same_columns(part)
        if first.cases:
            whole, numbers = Slices.of_cases(sum(lengths)), np.arange(sum(lengths))
        else:
            several = len(first.names) > 1
            ids = [
                _joined_ids([(p, p.names.index(name) if several else 0) for p in parts])
                for name in first.names
            ]
            numbers, whole = _combinations(first.names, ids)
        places = np.split(numbers.astype(np.intp), np.cumsum(lengths)[:-1])
        if first.sizes is None:
            return whole, places
        sizes = np.zeros((*first.sizes.shape[:-2], len(whole), 2), np.int64)
        for part, where in zip(parts, places, strict=True):
            assert part.sizes is not None
            sizes[..., where, :] += part.sizes.reshape(*sizes.shape[:-2], len(part), 2)
        return replace(whole, sizes=sizes), places


def read_slices(
    by: Any, samples: tuple[int, ...], backend: Any
) -> tuple[Slicing, Slices, dict[str, Column]]:
    """Each sample's slice, the slices, and the columns of ids by the names that errors use."""
    columns: dict[str, Column] = {}
    if isinstance(by, str):
        if by != CASE:
            raise ValueError(
                f"by is {by!r}. Pass the ids themselves, as in frame[{by!r}], or 'case' for a "
                "slice at each place along the first axis."
            )
        numbers = for_each_sample(np.arange(samples[0], dtype=np.int32), "by", samples)
        slices = Slices.of_cases(samples[0])
    else:
        named = _named_columns(by)
        if any(hasattr(given, "__dask_graph__") for _, given in named.values()):
            backend = None  # the other columns must meet its chunks on the host
        all_ids = []
        for label, (_, given) in named.items():
            ids, columns[label] = read_ids(given, label, backend)
            for_each_sample(ids.numbers, label, samples)  # refuses another shape
            all_ids.append(ids)
        if len({ids.numbers.shape for ids in all_ids}) > 1:
            all_ids = [
                i._replace(numbers=for_each_sample(i.numbers, "by", samples)) for i in all_ids
            ]
        names = tuple(name for name, _ in named.values())
        numbers, slices = _combinations(names, all_ids, backend)
        numbers = for_each_sample(numbers, "by", samples)
    return Slicing(as_array(numbers[None]), len(slices)), slices, columns


def _named_columns(by: Any) -> dict[str, tuple[str, Any]]:
    """Each column's name and ids, by the name that an error gives it."""
    if isinstance(by, Mapping):
        keys = list(by)
    elif hasattr(by, "column_names") or hasattr(by, "columns"):
        keys = list(by.column_names if hasattr(by, "column_names") else by.columns)
    else:
        name = getattr(by, "name", None) if hasattr(by, "to_frame") else None
        return {"by": (str(name or "slice"), by)}
    if not keys or len(set(map(str, keys))) < len(keys):
        raise ValueError(f"by has the columns {keys}. Pass one or more, each with its own name.")
    return {f"by[{key!r}]": (str(key), by[key]) for key in keys}


def _combinations(
    names: tuple[str, ...], all_ids: list[Ids], backend: Numberer | None = None
) -> tuple[Any, Slices]:
    """Numbers for the combinations of ids that occur, the first column ordering them first."""
    numbers, columns = all_ids[0].numbers, [all_ids[0].distinct]
    for ids in all_ids[1:]:
        size = max(1, len(ids.distinct))
        if backend and (isinstance(numbers, GpuView) or isinstance(ids.numbers, GpuView)):
            numbers, pairs, _ = backend.number_ids(as_array(ids.numbers), as_array(numbers), size)
        else:
            numbers, pairs = numbered(
                numbers.astype(np.int64) * size + ids.numbers.astype(np.int64)
            )
        columns = [*(column[pairs // size] for column in columns), ids.distinct[pairs % size]]
    return numbers, Slices(names, tuple(columns), tuple(ids.order for ids in all_ids))


def _joined_ids(parts: list[tuple[Slices, int]]) -> Ids:
    """One column of several parts, end to end."""
    columns = [slices.columns[place] for slices, place in parts]
    columns = [column for column in columns if len(column)] or columns[:1]
    orders = [order for slices, place in parts if (order := slices.orders[place]) is not None]
    kinds = {column.dtype.kind for column in columns}
    if not orders and len(kinds) == 1 and kinds != {"O"}:
        return Ids(*numbered(np.concatenate(columns)))
    items = [item for column in columns for item in _comparable(column)]
    if any(isinstance(item, SavedId) for item in items + [o[0] for o in orders if o]):
        items = [SavedId(item) for item in items]
        orders = [tuple(map(SavedId, order)) for order in orders]
    if not orders:
        return Ids(*numbered_objects(as_objects(items), "by"))
    # The fullest list of categories leads, and any others come after it.
    known = dict.fromkeys(item for order in sorted(orders, key=len, reverse=True) for item in order)
    order = (*known, *numbered_objects(as_objects([i for i in items if i not in known]), "by")[1])
    places = {item: place for place, item in enumerate(order)}
    numbers, used = numbered(np.array([places[item] for item in items], np.int64))
    return Ids(numbers, as_objects(list(order))[used], order)


def _comparable(column: np.ndarray) -> list:
    """As Python's own values, which compare equal across dtypes."""
    if column.dtype.kind in "Mm" and math.prod(column.shape):
        unit = np.datetime_data(column.dtype)[0]
        column = column.astype(f"{column.dtype.kind}8[us]") if unit == "ns" else column
    return column.tolist()


class SavedId(str):
    """An id that a saved state could hold only as text. Others match it by their text."""
