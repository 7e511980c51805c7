"""Which labels a column holds. As in scikit-learn, the classes are the values that occur."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from gpueval import limits
from gpueval.backends.choice import choose_backend
from gpueval.inputs.array import Array
from gpueval.inputs.containers import listed
from gpueval.inputs.objects import Column, decoded
from gpueval.inputs.stack import MULTICLASS, Rules
from gpueval.inputs.values import BadValues, look_up
from gpueval.metrics import engine
from gpueval.metrics.arguments import read_column
from gpueval.numerics.keys import as_numbers, is_float, storage_dtype

_BLOCK = 1 << 16
_TABLE = 1 << 16  # labels that span less than this are ticked off in a table, not sorted


def distinct(column: Column, name: str) -> list:
    """A vector's labels in ascending order: strings, or Python integers whatever the dtype."""
    if column.strings is not None:
        return column.strings
    found = _distinct_on_gpu(column.array) if column.array.place == "gpu" else None
    if found is None:
        found = _distinct_on_host(whole_numbers(column.array, name))
    if len(found) > limits.CLASSES:
        raise ValueError(f"{name} has {len(found):,} classes, and the limit is {limits.CLASSES:,}.")
    return found


def whole_numbers(array: Array, name: str) -> np.ndarray:
    """Labels on the host, in a dtype that int64 holds."""
    values = array.numbers()
    if values.dtype.kind == "f":
        with np.errstate(invalid="ignore"):
            whole = values.astype(np.int64)
        if not (whole == values).all() or values.max() >= np.float64(2.0**63):
            _refuse(values, name)
        return whole
    if values.dtype == np.uint64:
        if values.max() >= 1 << 63:
            _refuse(values, name)
        return values.view(np.int64)
    return values


def _refuse(values: np.ndarray, name: str) -> NoReturn:
    row = int((~((np.abs(values) < np.float64(2.0**63)) & (values == np.floor(values)))).argmax())
    raise ValueError(
        f"{name}[{row}] is {values[row]}, but a label is a string or a whole number that fits "
        "int64. Drop rows with no label, and turn scores into labels first."
    )


def _distinct_on_host(values: np.ndarray) -> list[int]:
    low, high = int(values.min()), int(values.max())
    if high - low < 2:
        return list(range(low, high + 1))
    if high - low >= min(_TABLE, 16 * len(values)):
        ordered = np.sort(values)
        return [low, *ordered[1:][ordered[1:] != ordered[:-1]].tolist()]
    seen = np.zeros(high - low + 1, bool)
    for start in range(0, len(values), _BLOCK):
        seen[np.subtract(values[start : start + _BLOCK], low, dtype=np.int64)] = True
        if seen.all():
            break
    return (np.flatnonzero(seen) + low).tolist()


def _distinct_on_gpu(array: Array) -> list[int] | None:
    """None if the labels must be looked at on the host: they are bad, or beyond float64."""
    stack = engine.one_model(array, array, None, engine.numbered(1, False))
    size = choose_backend(None, [array]).highest_label(stack, with_pred=False) + 1
    with suppress(BadValues):
        if 0 < size <= _TABLE:
            counts = engine.count(stack.ruled(classes=size), engine.MARGINS)
            return np.flatnonzero(counts.margins()[0, 0, 0]).tolist()
    with suppress(BadValues):
        # Ranked as if they were scores, the labels are the thresholds of their own curve.
        nothing = engine.on_host(np.broadcast_to(False, array.shape))
        values = engine.curves(engine.one_model(nothing, array, None, engine.BINARY_SCORES))[1][1:]
        if ((np.abs(values) < 2.0**53) & (values == np.floor(values))).all():
            return values.astype(np.int64).tolist()
    return None


def class_rules(classes: list, scores: bool) -> Rules:
    """The rules that read `coded` labels as places in `classes`."""
    size = len(classes)
    if isinstance(classes[0], str) or classes == list(range(size)):
        return engine.numbered(size, scores)
    return Rules(MULTICLASS, size, tuple(classes), scores=scores)


def coded(column: Column, classes: list) -> Array:
    """A column whose labels are all among `classes`, with strings as their places there."""
    if column.strings is None or column.strings == classes:
        return column.array
    return engine.on_host(places_of(column.strings, classes).take(column.array.data))


def places_of(labels: Iterable, classes: list) -> np.ndarray:
    """Each label's place in `classes`, or the place after the last if it has none."""
    places = {label: place for place, label in enumerate(classes)}
    return np.array([places.get(label, len(classes)) for label in labels], np.int32)


def coded_with_rest(column: Column, classes: list) -> Array:
    """Places in `classes`, on the host, with every other label in one more class."""
    if column.strings is not None:
        return coded(column, classes)
    places, known = look_up(column.array.numbers(), Rules(MULTICLASS, len(classes), tuple(classes)))
    return engine.on_host(np.where(known, places, np.intp(len(classes))))


def read_labels(labels: Any, like: list) -> list:
    """The `labels` argument, which must be written as the data's labels `like` are."""
    column = read_column(listed(labels), "labels")
    if len(column.array.shape) != 1 or not column.array.shape[0]:
        raise ValueError(f"labels has shape {column.array.shape}. List at least one class.")
    if column.strings is None:
        found = whole_numbers(column.array, "labels").astype(np.int64).tolist()
    else:
        found = column.as_objects().tolist()
    check_same_kind(found, like, ("labels", "the data"))
    return found


def check_same_kind(first: list, second: list, names: tuple[str, str]) -> None:
    if isinstance(first[0], str) != isinstance(second[0], str):
        raise ValueError(
            f"{names[0]} has labels such as {first[0]!r}, but {names[1]} has {second[0]!r}. "
            "Use strings for both, or numbers for both."
        )


def read_pos_label(pos_label: Any) -> Any:
    label = pos_label.item() if hasattr(pos_label, "item") else pos_label
    if isinstance(label, bytes):
        return decoded(label, "pos_label")
    if not isinstance(label, int | float | str | None):
        raise ValueError(f"pos_label is {pos_label!r}. Pass one number or string.")
    return label


def check_pos_label(pos_label: Any, classes: list) -> None:
    """Beside a single class, the positive one may be absent."""
    if len(classes) == 2 and pos_label not in classes:
        raise ValueError(f"pos_label is {pos_label!r}, but the labels are {classes}. Pick one.")


def as_written(classes: list, *arrays: Array) -> list:
    """Classes in the type that the data gave them: 1, 1.0 or True."""
    if isinstance(classes[0], str):
        return classes
    if any(is_float(array.dtype) for array in arrays):
        return [float(label) for label in classes]
    return list(map(bool, classes)) if all(a.dtype.kind == "b" for a in arrays) else classes


def numbers_dtype(array: Array) -> np.dtype:
    """The dtype that `array.numbers()` has."""
    return as_numbers(np.empty(0, storage_dtype(array.dtype)), array.dtype).dtype
