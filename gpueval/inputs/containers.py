"""From whatever holds the caller's data to an `Array`. To accept a new container, add it here.

A framework is looked at only if the caller has imported it.
"""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gpueval.inputs import gpu_view
from gpueval.inputs.array import Array
from gpueval.inputs.objects import Column, from_objects, from_strings
from gpueval.numerics.keys import BFLOAT16

_DLPACK_CUDA = (2, 13)  # device and managed memory
_PLAIN_DTYPES = frozenset(np.dtype(code) for code in "?bBhHiIlLqQefd")


def to_column(obj: Any, name: str) -> Column:
    """`name` is the argument's, for messages."""
    if type(obj) is np.ndarray:
        dtype = obj.dtype
        return Column(Array(obj, dtype)) if dtype in _PLAIN_DTYPES else _from_numpy(obj, name)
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
    return _from_numpy(np.asarray(obj), name)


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
    if dtype.kind in "biuf" and dtype.itemsize <= 8:
        return Column(Array(values, dtype if dtype.isnative else dtype.newbyteorder("=")))
    if dtype.name == "bfloat16":
        return Column(Array(values.view(np.uint16), BFLOAT16))
    if dtype.kind in "US":
        return from_strings(values)
    if dtype.kind in "OT":
        return from_objects(values.astype(object, copy=False), name)
    raise TypeError(
        f"{name} has dtype {dtype}. Convert it to bools, integers, strings, or floats of 16 to "
        "64 bits."
    )


def listed(labels: Any) -> Any:
    """A range, a dictionary's keys or an iterator as a list; anything else as it is."""
    ordered = isinstance(labels, Iterable) and not isinstance(labels, str | set)
    return list(labels) if ordered and not hasattr(labels, "shape") else labels


def holds_arrays(obj: Any) -> bool:
    first = obj[0] if isinstance(obj, list | tuple) and obj else None
    return hasattr(first, "shape") and not isinstance(first, np.generic)


def _from_sequence(items: list | tuple, name: str) -> Column:
    if holds_arrays(items):
        return _from_arrays([to_column(item, name) for item in items], name)
    try:
        values = np.array(items, dtype=object if items and isinstance(items[0], str) else None)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths. Make them equal.") from error
    if values.dtype.kind in "US":
        values = np.array(items, dtype=object)  # NumPy would turn a stray NaN into "nan"
    return _from_numpy(values, name)


def _from_arrays(parts: list[Column], name: str) -> Column:
    """A list of arrays: one for each model, or for each row."""
    if len({part.array.shape for part in parts}) > 1:
        shapes = sorted({part.array.shape for part in parts})
        raise ValueError(
            f"{name} holds arrays of different shapes, {shapes[:4]}. If they are batches, "
            "concatenate them or feed them to a Meter."
        )
    column = join(parts, name, axis=0)
    column.indexes = [index for part in parts for index in part.indexes]
    return column


def join(parts: list[Column], name: str, axis: int) -> Column:
    """Columns of one shape, stacked along a new axis on the host."""
    if any(part.strings is not None for part in parts):
        return from_objects(np.stack([part.as_objects() for part in parts], axis), name)
    dtypes = {part.array.dtype for part in parts}
    # Stacked first and then moved, so that each part is one straight copy.
    values = np.stack([p.array.stored() if len(dtypes) == 1 else p.array.numbers() for p in parts])
    array = Array(np.moveaxis(values, 0, axis), dtypes.pop() if len(dtypes) == 1 else values.dtype)
    missing = None
    if any(part.missing is not None for part in parts):
        masks = [np.zeros(p.array.shape, bool) if p.missing is None else p.missing for p in parts]
        missing = np.stack(masks, axis)
    return Column(array, missing=missing)


def _with_missing(column: Column, missing: np.ndarray) -> Column:
    if missing.any():
        column.missing = missing if column.missing is None else missing | column.missing
    return column


def _from_masked(obj: Any, name: str) -> Column:
    return _with_missing(_from_numpy(np.asarray(obj.data), name), np.ma.getmask(obj))


def _is_on_gpu(obj: Any) -> bool:
    if hasattr(obj, "__dlpack_device__"):
        return obj.__dlpack_device__()[0] in _DLPACK_CUDA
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
    return _with_missing(Column(Array(values, values.dtype), categories.strings), codes < 0)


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
        column = _from_categories(from_objects(np.asarray(categories, object), name), codes)
    if isinstance(obj, pandas.Series | pandas.DataFrame):
        column.indexes = [obj.index]
    return column


def _from_polars(obj: Any, name: str) -> Column:
    polars = sys.modules["polars"]
    if isinstance(obj, polars.DataFrame):
        column = join([_from_polars(part, name) for part in obj.get_columns()], name, axis=1)
        column.headers = obj.columns
        return column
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
    if obj.null_count:
        return from_objects(np.array(obj.to_pylist(), dtype=object), name)
    return _from_numpy(np.asarray(obj), name)


def _from_dask(obj: Any, name: str) -> Column:
    if np.isnan(obj.size):
        raise ValueError(f"{name} has chunks of unknown size. Call {name}.compute_chunk_sizes().")
    sample = _from_numpy(np.empty(0, obj.dtype), name)
    if obj.dtype.kind in "OUST":
        raise TypeError(
            f"{name} is a Dask array of dtype {obj.dtype}. Encode its labels as integers first, "
            "with map_blocks."
        )
    return Column(
        Array(obj.view(np.uint16) if obj.dtype.kind == "V" else obj, sample.array.dtype, "dask")
    )


def _from_dask_frame(obj: Any, name: str) -> Column:
    raise TypeError(f"{name} is a Dask data frame. Pass {name}.to_dask_array(lengths=True).")


_READERS = [
    ("torch", ("Tensor",), _from_torch),
    ("pandas", ("Series", "DataFrame", "Index"), _from_pandas),
    ("pandas.api.extensions", ("ExtensionArray",), _from_pandas),
    ("polars", ("Series", "DataFrame"), _from_polars),
    ("numpy.ma", ("MaskedArray",), _from_masked),
    ("pyarrow", ("Array", "ChunkedArray"), _from_arrow),
    ("dask.array", ("Array",), _from_dask),
    ("dask.dataframe", ("Series", "DataFrame"), _from_dask_frame),
]
