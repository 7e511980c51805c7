"""The kinds of row, by reading each row's traits as the digits of one number."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpueval.backends.encoded import Kinds
from gpueval.numerics.keys import narrow_dtype

_FEW_KINDS = 16  # a pass over the rows for each is then quicker than a search or a table


def find_kinds(traits: Sequence[np.ndarray], most: int) -> Kinds | None:
    """`Encoder.kinds`."""
    rows = traits[0].shape[1]
    kinds: Any = np.zeros(rows, np.uint8)
    span = 1
    for column in _columns(traits):
        size = 0 if column.dtype.kind in "fV" else int(column.max()) + 1
        if not 0 < size <= rows:
            column, size = _without_gaps(column, size, most)
        if span * size > 4 * rows and span > 1:
            kinds, span = _without_gaps(kinds, span, most)
        if kinds is None or column is None:
            return None
        span *= size
        dtype = narrow_dtype(span + 1)
        kinds = kinds.astype(dtype, copy=False) * dtype.type(size)
        kinds += column.astype(dtype, copy=False)
    if span > 4 * rows and (kinds := _without_gaps(kinds, span, most)[0]) is None:
        return None
    copies = np.bincount(kinds)
    used = np.flatnonzero(copies)
    if len(used) > most:
        return None
    if len(used) <= _FEW_KINDS:
        examples = np.array([(kinds == kind).argmax() for kind in used.tolist()])
    else:
        examples = np.empty(len(copies), np.intp)
        examples[kinds] = np.arange(rows)
        examples = examples.take(used)
    return Kinds(kinds, examples, copies.take(used))


def _columns(traits: Sequence[np.ndarray]) -> Iterator[Any]:
    """A model's flags, which may be thousands, come as one column of byte strings."""
    for model in (model for trait in traits for model in trait):
        if model.dtype == bool:
            packed = np.ascontiguousarray(np.packbits(model, axis=1))
            model = packed.view(f"V{packed.shape[1]}")
        yield from model.T


def _without_gaps(values: np.ndarray, span: int, most: int) -> tuple[np.ndarray | None, int]:
    """Each value's place among the distinct ones, unless they are over `most`; and their number.

    The values are whole numbers below `span`, if that is not 0.
    """
    if 0 < span <= 4 * len(values):
        places = np.cumsum(np.bincount(values.astype(np.intp, copy=False)) > 0)
        return None if places[-1] > most else (places - 1).take(values), int(places[-1])
    ascending = np.sort(values)
    distinct = ascending[np.append(True, ascending[1:] != ascending[:-1])]
    if len(distinct) > most:
        return None, len(distinct)
    if len(distinct) > _FEW_KINDS or values.dtype.kind == "V":
        return distinct.searchsorted(values), len(distinct)
    places = np.zeros(len(values), np.uint8)
    for value in distinct[1:]:
        places += values >= value
    return places, len(distinct)
