"""From whatever holds the caller's data to an `Array`. To accept a new container, add it here.

A framework is looked at only if the caller has imported it.
"""

import sys
from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.inputs import gpu_view
from gpueval.inputs.array import Array
from gpueval.inputs.objects import NARROW_FLOATS, Column, from_objects, from_strings
from gpueval.numerics.keys import BFLOAT16, is_float

_DLPACK_CUDA = (2, 13)  # device and managed memory
_PLAIN_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefd")


def to_column(obj: Any, name: str) -> Column:
    """`name` is the argument's, for messages."""
    if type(obj) is np.ndarray:
        dtype = obj.dtype
        return Column(Array(obj, dtype)) if dtype in _PLAIN_DTYPES else _from_numpy(obj, name)
    if type(obj) is Column:  # as the command line reads strings from a table
        return replace(obj)
    for module, types, convert in _READERS:
        loaded = sys.modules.get(module)
        for kind in types if loaded is not None else ():
            if isinstance(obj, getattr(loaded, kind)):
                return convert(obj, name)
    if isinstance(obj, list | tuple):
        return _from_sequence(obj, name)
    if _is_on_gpu(obj):
        return _from_gpu(obj, name)
    if isinstance(obj, str | bytes | Mapping | set) or not hasattr(obj, "__len__"):
        raise TypeError(f"{name} is a {type(obj).__name__}. Pass an array, a tensor or a list.")
    if hasattr(obj, "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    column = _from_numpy(np.asarray(obj), name)
    if hasattr(obj, "columns") and len(column.array.shape) == 2:  # some other library's frame
        column.headers = list(obj.columns)
    return column


def plain_array(obj: Any) -> Array | None:
    """A bare array or tensor of numbers where it lies, in little time; None for anything else."""
    if type(obj) is not np.ndarray:
        torch = sys.modules.get("torch")
        if torch is None or type(obj) is not torch.Tensor:
            on_gpu = hasattr(type(obj), "__dlpack_device__") and _is_on_gpu(obj)
            return to_column(obj, "An input").array if on_gpu else None
        if obj.is_cuda:
            return gpu_view.tensor_view(obj, torch)
        try:
            obj = obj.detach().numpy() if obj.requires_grad else obj.numpy()
        except (TypeError, RuntimeError):
            return _from_torch(obj, "An input").array if obj.dtype is torch.bfloat16 else None
    dtype = obj.dtype
    return Array(obj, dtype) if dtype in _PLAIN_DTYPES else None


def _from_numpy(values: np.ndarray, name: str) -> Column:
    dtype = values.dtype
    if dtype.kind in "biuf" and dtype.newbyteorder("=") in _PLAIN_DTYPES:
        return Column(Array(values, dtype if dtype.isnative else dtype.newbyteorder("=")))
    if dtype.name == "bfloat16":
        return Column(Array(values.view(np.uint16), BFLOAT16))
    if dtype.kind in "US":
        return from_strings(values, name)
    if dtype.kind in "OT":
        return from_objects(values.astype(object, copy=False), name)
    raise TypeError(
        f"{name} has dtype {dtype}. Convert it to bools, integers, strings, or floats of 16 to "
        "64 bits."
    )


def listed(labels: Any) -> Any:
    """A range, a dictionary's keys or an iterator as a list; anything else as it is."""
    ordered = isinstance(labels, Iterable) and not isinstance(labels, str | set)
    if not ordered or getattr(labels, "shape", None) == ():
        return labels
    if not isinstance(labels, Sized):
        labels = list(islice(labels, limits.CLASSES + 1))  # it may never end
    if is_longer(labels, limits.CLASSES):
        raise ValueError(f"labels has too many entries: the limit is {limits.CLASSES:,} classes.")
    return labels if hasattr(labels, "shape") else list(labels)


def is_longer(items: Any, most: int) -> bool:
    """Whether a sequence has more than `most` items. A range may be too long even for `len`."""
    return len(items[: most + 1] if isinstance(items, range) else items) > most


def holds_arrays(obj: Any) -> bool:
    first = obj[0] if isinstance(obj, list | tuple) and obj else None
    return hasattr(first, "shape") and not isinstance(first, np.generic)


def _from_sequence(items: list | tuple, name: str) -> Column:
    inner = items
    while inner and isinstance(inner[0], list | tuple):
        inner = inner[0]
    if holds_arrays(inner):
        return _from_arrays([to_column(item, name) for item in items], name)
    try:
        values = np.array(items, dtype=object if items and isinstance(items[0], str) else None)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Make them equal.") from error
    # NumPy turns a stray NaN among strings into "nan", and widens floats of mixed dtypes.
    if values.dtype.kind in "US" or (values.dtype.kind == "f" and _is_widened(items, values)):
        values = np.array(items, dtype=object)
    return _from_numpy(values, name)


def _is_widened(items: Iterable, values: np.ndarray) -> bool:
    for _ in values.shape[1:]:
        items = chain.from_iterable(items)
    types = set(map(type, items))
    return len(types) > 1 and not types.isdisjoint(NARROW_FLOATS)


def _from_arrays(parts: list[Column], name: str) -> Column:
    """A list of arrays: one for each model, or for each row."""
    if len({part.array.shape for part in parts}) > 1:
        shapes = sorted({part.array.shape for part in parts})
        raise ValueError(
            f"{name} holds arrays of different shapes, {shapes[:4]}. If they are batches, "
            "concatenate them or feed them to a Meter."
        )
    if any(part.array.place == "dask" for part in parts):
        raise TypeError(f"{name} is a list of Dask arrays. Pass dask.array.stack({name}).")
    headers = {f"{name}[{place}]": part.headers for place, part in enumerate(parts) if part.headers}
    check_column_order(headers)
    column = join(parts, name, axis=0)
    column.headers = next(iter(headers.values()), None)
    column.indexes = [index for part in parts for index in part.indexes]
    return column


def check_column_order(headers: dict[str, list]) -> None:
    """Refuses frames that have the same columns in different orders."""
    first: dict[frozenset, tuple[str, list[str]]] = {}
    for name, header in headers.items() if len(headers) > 1 else ():
        texts = list(map(str, header))
        other, expected = first.setdefault(frozenset(texts), (name, texts))
        if texts != expected:
            raise columns_differ(name, header, f"{other} has {headers[other][:8]}")


def columns_differ(name: str, found: list, expected: str) -> ValueError:
    return ValueError(
        f"{name} has the columns {found[:8]}, but {expected}. Put the columns in the same order, "
        f"or pass np.asarray({name}) to go by position."
    )


def join(parts: list[Column], name: str, axis: int) -> Column:
    """Columns of one shape, stacked along a new axis on the host."""
    if not parts:
        raise ValueError(f"{name} has no columns. Pass some.")
    masked = all(part.masked for part in parts if part.missing is not None)
    if any(part.strings is not None for part in parts):
        column = from_objects(np.stack([part.as_objects() for part in parts], axis), name)
        column.masked = masked
        return column
    dtypes = {part.array.dtype for part in parts}
    # Stacked first and then moved, so that each part is one straight copy.
    if len(dtypes) == 1:
        values, dtype = np.stack([part.array.stored() for part in parts]), parts[0].array.dtype
    else:
        wide = np.float64 if any(map(is_float, dtypes)) else None
        values = np.stack([part.array.numbers() for part in parts], dtype=wide)
        dtype = values.dtype
    column = Column(Array(np.moveaxis(values, 0, axis), dtype), masked=masked)
    if any(part.missing is not None for part in parts):
        column.missing = _stacked([part.missing for part in parts], values.ndim - 1, axis)
        column.missing = np.broadcast_to(column.missing, column.array.shape)
    if dtype == np.float64:
        each = [part.widened or {part.array.dtype: np.array(True)} for part in parts]
        narrow = {kind for found in each for kind in found if is_float(kind) and kind != dtype}
        masks = {kind: [found.get(kind) for found in each] for kind in narrow}
        column.widened = {
            kind: _stacked(masks[kind], values.ndim - 1, axis) for kind in narrow
        } or None
    return column


def _stacked(masks: list, axes: int, axis: int) -> np.ndarray:
    """The parts' masks as one, no larger than it must be. None is a mask of nothing."""
    nothing = np.zeros((1,) * axes, bool)
    filled = [nothing if mask is None else mask | nothing for mask in masks]
    return np.stack(np.broadcast_arrays(*filled), axis)


def _from_frame(parts: list[Column], headers: Iterable, name: str) -> Column:
    column = join(parts, name, axis=1)
    column.headers = list(headers)
    return column


def _with_missing(column: Column, missing: np.ndarray) -> Column:
    if missing.any():
        column.missing = missing if column.missing is None else missing | column.missing
    return column


def _from_masked(obj: Any, name: str) -> Column:
    values, mask = np.asarray(obj.data), np.ma.getmask(obj)
    if values.dtype.kind in "OUST" and mask.any():  # what lies under the mask is no class
        values = np.where(mask, np.array(None), values.astype(object))
    column = _with_missing(_from_numpy(values, name), mask)
    column.masked = True
    return column


def _is_on_gpu(obj: Any) -> bool:
    if hasattr(obj, "__dlpack_device__"):
        try:
            return obj.__dlpack_device__()[0] in _DLPACK_CUDA
        except BufferError:  # it lies on several devices, and NumPy will gather it
            return False
    return hasattr(obj, "__cuda_array_interface__")


def _from_gpu(obj: Any, name: str) -> Column:
    if gpu_view.cupy_problem() is None:
        return Column(gpu_view.gpu_array(obj))
    return _from_numpy(np.asarray(obj), name)


def _from_torch(tensor: Any, name: str) -> Column:
    torch = sys.modules["torch"]
    if tensor.is_cuda and gpu_view.cupy_problem() is None:
        return Column(gpu_view.tensor_view(tensor, torch))
    if tensor.dtype is torch.bfloat16:
        bits = tensor.detach().view(torch.int16).numpy(force=True)
        return Column(Array(bits.view(np.uint16), BFLOAT16))
    try:
        return _from_numpy(tensor.numpy(force=True), name)
    except TypeError as error:
        raise TypeError(f"{name} cannot be read: {error}") from error


def _from_categories(categories: Column, codes: np.ndarray) -> Column:
    """Codes into categories, with -1 for a missing value."""
    values = categories.array.data
    values = values.take(codes) if len(values) else np.zeros(codes.shape, np.uint8)
    column = Column(Array(values, categories.array.dtype), categories.strings)
    return _with_missing(column, codes < 0)


def _from_pandas(obj: Any, name: str) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(obj, pandas.DataFrame):
        dtypes = set(obj.dtypes)
        if len(dtypes) <= 1 and all(isinstance(dtype, np.dtype) for dtype in dtypes):
            column = _from_numpy(obj.to_numpy(), name)
        else:
            column = join([_from_pandas(part, name) for _, part in obj.items()], name, axis=1)
        column.headers = list(obj.columns)
    elif isinstance(obj.dtype, np.dtype):
        column = _from_numpy(obj.to_numpy(), name)
    elif obj.dtype.kind in "biuf":
        dtype = getattr(obj.dtype, "numpy_dtype", None) or obj.dtype.subtype
        column = _from_numpy(obj.to_numpy(dtype, na_value=dtype.type(0)), name)
        column = _with_missing(column, np.asarray(obj.isna()))
    else:
        codes, categories = obj.factorize()
        values = np.asarray(categories)
        values = values if values.dtype.kind in "biuf" else np.asarray(categories, object)
        column = _from_categories(_from_numpy(values, name), codes)
    if isinstance(obj, pandas.Series | pandas.DataFrame):
        column.indexes = [obj.index]
    return column


def _from_polars(obj: Any, name: str) -> Column:
    polars = sys.modules["polars"]
    if isinstance(obj, polars.DataFrame):
        return _from_frame(
            [_from_polars(child, name) for child in obj.get_columns()], obj.columns, name
        )
    if obj.dtype == polars.Struct:
        return _from_polars(obj.struct.unnest(), name)
    if str(obj.dtype) in ("Int128", "UInt128"):
        wide, obj = obj, obj.cast(polars.Int64, strict=False)
        if obj.null_count() > wide.null_count():
            raise ValueError(f"{name} has a number that does not fit int64. Pass smaller ones.")
    if obj.dtype in (polars.String, polars.Categorical, polars.Enum):
        obj = obj.cast(polars.String)
        categories = obj.drop_nulls().unique()
        codes = obj.cast(polars.Enum(categories)).to_physical().cast(polars.Int32).fill_null(-1)
        return _from_categories(from_objects(categories.to_numpy(), name), codes.to_numpy())
    if obj.null_count() and (obj.dtype.is_numeric() or obj.dtype == polars.Boolean):
        column = _from_numpy(obj.fill_null(strategy="zero").to_numpy(), name)
        return _with_missing(column, obj.is_null().to_numpy())
    return _from_numpy(obj.to_numpy(), name)


def _from_arrow(obj: Any, name: str) -> Column:
    types = sys.modules["pyarrow"].types
    if types.is_struct(obj.type):
        parts = [_from_arrow(child, name) for child in obj.flatten()]
        return _from_frame(parts, [field.name for field in obj.type], name)
    if types.is_dictionary(obj.type):
        obj = obj.cast(obj.type.value_type)
    if not obj.null_count:
        return _from_numpy(np.asarray(obj), name)
    if types.is_floating(obj.type):  # Python's floats would widen them
        return _with_missing(_from_numpy(np.asarray(obj), name), np.asarray(obj.is_null()))
    return from_objects(np.array(obj.to_pylist(), dtype=object), name)


def _from_arrow_table(obj: Any, name: str) -> Column:
    return _from_frame([_from_arrow(child, name) for child in obj.columns], obj.column_names, name)


def _from_dask(obj: Any, name: str) -> Column:
    if np.isnan(obj.size):
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
    sample = _from_numpy(np.empty(0, obj.dtype), name)
    if obj.dtype.kind in "OUST":
        raise TypeError(
            f"{name} is a Dask array of dtype {obj.dtype}. Encode its labels as integers first, "
            "with map_blocks."
        )
    # Checked first, since slicing or rechunking would hide a chunk of the wrong shape.
    obj = obj.map_blocks(_checked_chunk, name, obj.chunks, obj.dtype, meta=obj._meta)
    return Column(
        Array(obj.view(np.uint16) if obj.dtype.kind == "V" else obj, sample.array.dtype, "dask")
    )


def _checked_chunk(
    chunk: Any, name: str, sizes: tuple, dtype: np.dtype, block_id: Any = None
) -> Any:
    """Dask believes the shape and dtype that `map_blocks` is told, and never looks."""
    shape = tuple(lengths[place] for lengths, place in zip(sizes, block_id, strict=True))
    found = getattr(chunk, "dtype", dtype)
    unreadable = getattr(found, "kind", "f") not in "biuf" or dtype.kind == "V"
    if np.shape(chunk) != shape or (unreadable and found != dtype):
        raise ValueError(
            f"Chunk {block_id} of {name} has shape {np.shape(chunk)} and dtype {found}, but its "
            f"Dask array declares {shape} and {dtype}. Declare what the chunks hold, with "
            "map_blocks' chunks, new_axis, drop_axis and dtype."
        )
    return chunk


def _from_dask_frame(obj: Any, name: str) -> Column:
    raise TypeError(f"{name} is a Dask data frame. Pass {name}.to_dask_array(lengths=True).")


_READERS = [
    ("torch", ("Tensor",), _from_torch),
    ("cupy", ("ndarray",), _from_gpu),
    ("pandas", ("Series", "DataFrame", "Index"), _from_pandas),
    ("pandas.api.extensions", ("ExtensionArray",), _from_pandas),
    ("polars", ("Series", "DataFrame"), _from_polars),
    ("numpy.ma", ("MaskedArray",), _from_masked),
    ("pyarrow", ("Array", "ChunkedArray"), _from_arrow),
    ("pyarrow", ("Table", "RecordBatch"), _from_arrow_table),
    ("dask.array", ("Array",), _from_dask),
    ("dask.dataframe", ("Series", "DataFrame"), _from_dask_frame),
]
