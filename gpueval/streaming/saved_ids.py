"""Slices in a saved state, which holds only plain Python types."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np

from gpueval.inputs.ids import as_objects
from gpueval.inputs.slices import SavedId, Slices

# Types that are saved as [their name, their text]. A datetime is a date too, so it comes first.
_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    datetime.time: datetime.time.fromisoformat,
    decimal.Decimal: decimal.Decimal,
    uuid.UUID: uuid.UUID,
}
_BY_NAME: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: read for kind, read in _FROM_TEXT.items()},
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "tuple": lambda parts: tuple(map(_loaded_id, parts)),
    "text": SavedId,
}
_PLAIN = (bool, int, float, str)


def save_slices(slices: Slices | None) -> dict[str, Any] | None:
    if slices is None:
        return None
    assert slices.sizes is not None
    return {
        "names": list(slices.names),
        "cases": slices.cases,
        "dtypes": [column.dtype.str for column in slices.columns],
        "columns": [_saved_column(column) for column in slices.columns],
        "orders": [order and list(map(_saved_id, order)) for order in slices.orders],
        "sizes": slices.sizes.reshape(-1).tolist(),
    }


def load_slices(saved: dict[str, Any] | None, model_shape: tuple[int, ...]) -> Slices | None:
    if saved is None:
        return None
    columns = tuple(map(_loaded_column, saved["columns"], map(np.dtype, saved["dtypes"])))
    orders = tuple(order and tuple(map(_loaded_id, order)) for order in saved["orders"])
    sizes = np.array(saved["sizes"], np.int64).reshape(*model_shape, len(columns[0]), 2)
    return Slices(tuple(saved["names"]), columns, orders, saved["cases"], sizes)


def _saved_column(column: np.ndarray) -> list:
    if column.dtype == object:
        return list(map(_saved_id, column))
    return (column.astype(np.int64) if column.dtype.kind in "Mm" else column).tolist()


def _loaded_column(items: list, dtype: np.dtype) -> np.ndarray:
    return as_objects(list(map(_loaded_id, items))) if dtype.kind == "O" else np.array(items, dtype)


def _saved_id(item: Any) -> Any:
    item = item.item() if isinstance(item, np.generic) else item
    if type(item) in _PLAIN:
        return item
    if isinstance(item, datetime.timedelta):
        return ["timedelta", [item.days, item.seconds, item.microseconds]]
    if isinstance(item, tuple):
        parts = list(map(_saved_id, item))
        if all(type(part) in _PLAIN or part[0] != "text" for part in parts):
            return ["tuple", parts]
    kind = next((kind.__name__ for kind in _FROM_TEXT if isinstance(item, kind)), "text")
    return [kind, str(item)]


def _loaded_id(saved: Any) -> Any:
    return _BY_NAME[saved[0]](saved[1]) if isinstance(saved, list) else saved
