"""Ids of groups and slices. They need only be told apart and sorted, so dates and UUIDs will do."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.containers import to_column
from gpueval.inputs.gpu_view import GpuView
from gpueval.inputs.objects import Column, is_absent
from gpueval.numerics.keys import narrow_dtype

_BLOCK = 1 << 15  # ids, which stay in cache
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # times 2^64: it spreads even runs of ids


class Ids(NamedTuple):
    numbers: Any  # each id's place in `distinct`, shaped as given: NumPy, Dask or a `GpuView`
    distinct: np.ndarray  # those that occur, in order
    order: tuple | None = None  # all the categories of an ordered categorical


class Numberer(Protocol):
    """What a backend with a `device` does for the ids that lie there."""

    def number_ids(
        self, ids: Array, within: Array | None = None, size: int = 0, listed: bool = True
    ) -> Ids:
        """As `numbered`, with numbers that stay on the device. There is at least one id.

        With `within`, both hold numbers in one shape, and the ids are `within * size + ids`. Then
        one of the two may lie on the host. If not `listed`, the distinct ids stay on the device
        too, and their numbers stand for them, unless one is NaN.
        """

    def renumbered(self, numbers: Array, places: np.ndarray, size: int) -> Array:
        """`places[numbers]`, on the device. The places are below `size`."""


def read_ids(
    given: Any, name: str, backend: Any = None, count_only: bool = False
) -> tuple[Ids, Column]:
    """The ids, and a column with their shape and any pandas index.

    Those on the `device` of a backend are numbered there, and all others on the host. With
    `count_only`, `distinct` need only have the right length, so a GPU need not send it back.
    """
    codes, categories, ordered = _categorical(given)
    if codes is None:
        column, categories = _plain_column(given, name)
    else:
        column = Column(Array(codes, codes.dtype), missing=codes < 0)
    column.indexes = [given.index] if hasattr(given, "iloc") else column.indexes
    if _lie_with(column.array, backend):
        ids = backend.number_ids(column.array, listed=not count_only)
        if not np.isnan(ids.distinct).any():  # or else the host will say where the NaN is
            return ids, column
    chunked = column.array.place == "dask"
    values: Any = column.array.data if chunked else column.array.numbers()
    if not chunked and (column.missing is not None or values.dtype.kind in "fMm"):
        missing = values != values if column.missing is None else column.missing
        if missing.any():
            raise _missing(f"{name}[{', '.join(map(str, np.argwhere(missing)[0]))}]")
    if chunked:
        values = values.map_blocks(_known, name, meta=np.empty(0, values.dtype))
    numbers, distinct = numbered(values)
    if categories is None:
        return Ids(numbers, distinct), column
    if ordered:
        return Ids(numbers, categories[distinct], tuple(categories.tolist())), column
    if codes is None:
        return Ids(numbers, categories[distinct]), column
    places, distinct = numbered_objects(categories[distinct], name)
    return Ids(places.take(numbers), distinct), column


def _lie_with(ids: Array, backend: Any) -> bool:
    on_gpu = backend is not None and ids.place == "gpu"
    return on_gpu and ids.data.device == backend.device and ids.data.size > 0 and ids.shape != ()


def as_array(numbers: Any) -> Array:
    """`Ids.numbers`, with their place."""
    if isinstance(numbers, GpuView):
        return Array(numbers, numbers.dtype, "gpu")
    return Array(numbers, numbers.dtype, "host" if isinstance(numbers, np.ndarray) else "dask")


def _known(chunk: Any, name: str) -> np.ndarray:
    """A Dask chunk of ids, on the host."""
    column = _plain_column(chunk, name)[0]
    values = column.array.numbers()
    if column.missing is not None or np.ma.is_masked(chunk) or (values != values).any():
        raise _missing(f"An id in {name}")
    return values


def _missing(place: str) -> ValueError:
    return ValueError(f"{place} is missing. Give that row an id of its own, or drop it.")


def _several_columns(name: str) -> str:
    return " Several columns go in a mapping or a frame." * (name == "by")


def _categorical(given: Any) -> tuple[np.ndarray | None, Any, bool]:
    """The codes (-1 where missing) and categories of a categorical, and whether it is ordered."""
    pandas, polars, arrow = map(sys.modules.get, ("pandas", "polars", "pyarrow"))
    dtype = getattr(given, "dtype", None)
    if pandas and isinstance(dtype, pandas.CategoricalDtype):
        codes = pandas.Categorical(given).codes
        return codes, as_objects(dtype.categories.tolist()), bool(dtype.ordered)
    if polars and isinstance(dtype, polars.Enum):
        codes = given.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return codes, as_objects(dtype.categories.to_list()), True
    if arrow and isinstance(getattr(given, "type", None), arrow.DictionaryType):
        whole = given.combine_chunks() if isinstance(given, arrow.ChunkedArray) else given
        codes = whole.indices.cast(arrow.int64()).fill_null(-1).to_numpy()
        return codes, as_objects(whole.dictionary.to_pylist()), whole.type.ordered
    return None, None, False


def _plain_column(given: Any, name: str) -> tuple[Column, np.ndarray | None]:
    """A column of numbers or dates; or of places among some sorted objects, and those."""
    listed = isinstance(given, list | tuple)
    try:
        column = to_column(given, name)
        if not (listed and column.array.dtype.kind == "f"):  # large integers may have been rounded
            return column, None if column.strings is None else as_objects(column.strings)
    except (TypeError, ValueError):
        lazy = hasattr(given, "__dask_graph__")
        if lazy and hasattr(given, "chunks") and given.dtype.kind in "Mm" and given.size >= 0:
            return Column(Array(given, given.dtype, "dask")), None
        tensor = hasattr(type(given), "__cuda_array_interface__")  # which never holds objects
        if lazy or tensor or (not listed and np.ndim(given) == 0):  # nothing is gathered unasked
            raise
    values = np.asarray(given, object if listed else None)
    if values.dtype.kind in "Mm":
        return Column(Array(values, values.dtype)), None
    numbers, distinct = numbered_objects(values.astype(object), name)
    return Column(Array(numbers, numbers.dtype), missing=numbers < 0), distinct


def as_objects(items: list) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def numbered_objects(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each object's place among the sorted distinct ones, or -1 if it is missing; and those."""
    items = values.reshape(-1).tolist()
    try:
        distinct = sorted(item for item in set(items) if not is_absent(item))
    except TypeError as error:
        raise TypeError(
            f"{name} cannot be sorted: {error}. Pass ids of one kind.{_several_columns(name)}"
        ) from error
    places = {item: place for place, item in enumerate(distinct)}
    numbers = np.array([places.get(item, -1) for item in items], np.int64)
    return numbers.reshape(values.shape), as_objects(distinct)


def numbered(values: Any) -> tuple[Any, np.ndarray]:
    """Each number's place among the sorted distinct ones, and those. Integers are seldom sorted."""
    if not isinstance(values, np.ndarray):
        distinct = (
            sys.modules["dask.array"]
            .reduction(
                values,
                _distinct,
                _distinct,
                dtype=values.dtype,
                concatenate=False,
                meta=values._meta,
            )
            .compute()
        )
        return values.map_blocks(partial(np.searchsorted, distinct), dtype=np.intp), distinct
    if values.dtype.kind in "biu" and values.size:
        flat = (values.view(np.uint8) if values.dtype.kind == "b" else values).reshape(-1)
        low = flat.min()
        span = int(flat.max()) - int(low) + 1
        near = span <= min(max(4 * flat.size, 256), np.iinfo(flat.dtype).max)
        numbers, distinct = _by_offset(flat, low, span) if near else _by_hash(flat)
        return numbers.reshape(values.shape), distinct.astype(values.dtype)
    distinct, numbers = np.unique(values.reshape(-1), return_inverse=True)
    if values.dtype.kind == "f":
        distinct[distinct == 0] = 0  # either of -0.0 and 0.0 may have stood for both
    return numbers.reshape(values.shape), distinct


def _distinct(chunks: Any, **_: Any) -> np.ndarray:
    """Of a Dask chunk, or of nested lists of them. Dask's own `unique` would first rechunk."""
    if isinstance(chunks, list):
        chunks = np.concatenate([_distinct(chunk) for chunk in chunks])
    return numbered(chunks)[1]


def _by_offset(ids: np.ndarray, low: Any, span: int) -> tuple[np.ndarray, np.ndarray]:
    present, step = np.zeros(span, bool), max(_BLOCK, min(16 * span, 1 << 20))
    for start in range(0, len(ids), step):
        present[ids[start : start + step] - low] = True
        if not start and present.all():  # a few distinct ids nearly always all show at once
            break
    distinct = np.flatnonzero(present).astype(ids.dtype) + low
    if len(distinct) == span:
        return _in_blocks(lambda block: block - low, ids, span) if low else ids, distinct
    places = (np.cumsum(present) - 1).astype(narrow_dtype(len(distinct)))
    return _in_blocks(lambda block: places.take(block - low), ids, len(distinct)), distinct


def _by_hash(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For ids that lie far apart. A table finds most, and a binary search the few that collide."""

    def sorted_distinct(values: np.ndarray) -> np.ndarray:
        values = np.sort(values)
        return values[np.append(True, values[1:] != values[:-1])]

    blocks = np.array_split(ids, 1 + (len(ids) >> 21))
    distinct = sorted_distinct(np.concatenate([sorted_distinct(block) for block in blocks]))
    bits = len(distinct).bit_length() + 3

    def slots(values: np.ndarray) -> np.ndarray:
        return (values.astype(np.uint64) * _GOLDEN_RATIO >> np.uint64(64 - bits)).view(np.int64)

    table = np.zeros(1 << bits, narrow_dtype(len(distinct)))
    table[slots(distinct)] = np.arange(len(distinct))

    def places(block: np.ndarray) -> np.ndarray:
        found = table.take(slots(block))
        missed = np.flatnonzero(distinct.take(found) != block)
        found[missed] = distinct.searchsorted(block[missed])
        return found

    return _in_blocks(places, ids, len(distinct)), distinct


def _in_blocks(places: Callable, ids: np.ndarray, count: int) -> np.ndarray:
    """The ids' `places` in the narrowest dtype, with no wide copy of them all on the way."""
    numbers = np.empty(len(ids), narrow_dtype(count))
    for start in range(0, len(ids), _BLOCK):
        numbers[start : start + _BLOCK] = places(ids[start : start + _BLOCK])
    return numbers


def for_each_sample(numbers: Any, name: str, samples: tuple[int, ...]) -> Any:
    """Ids of the samples, or of the places along their first axis, in the samples' shape."""
    if numbers.shape not in (samples, samples[:1], (samples[0], 1)):
        raise ValueError(
            f"{name} has shape {numbers.shape}, but the samples have shape {samples}. Pass an id "
            f"for each sample, or for each place along the first axis.{_several_columns(name)}"
        )
    if numbers.shape == samples:
        return numbers
    if isinstance(numbers, GpuView):
        return numbers.restrided(samples, (numbers.strides[0], *[0] * (len(samples) - 1)))
    if numbers.size == math.prod(samples):
        return numbers.reshape(samples)
    return np.broadcast_to(numbers.reshape(samples[0], *[1] * (len(samples) - 1)), samples)
