"""Counting true values as sums of bytes, which NumPy vectorises and `bincount` cannot match."""

import numpy as np

_SMALL = 4096
_FOLDS = 128


def count_along(mask: np.ndarray, axis: int) -> np.ndarray:
    """The int64 number of true values along axis 1 or 2 of a 3-D mask, in any memory order."""
    length = mask.shape[axis]
    if mask.size < _SMALL:
        return np.add.reduce(mask, axis=axis, dtype=np.int64)
    if mask.size == length:
        return np.full((1, 1), np.count_nonzero(mask))
    if mask.strides[axis] == 1 and length >= 64:
        return np.bitwise_count(np.packbits(mask, axis=axis)).sum(axis=axis, dtype=np.int64)
    data = (mask if axis == 1 else mask.swapaxes(1, 2)).view(np.uint8)
    models, _, width = data.shape
    if length <= 255:
        if width >= 64:
            data = np.ascontiguousarray(data)
        return data.sum(axis=1, dtype=np.uint8).astype(np.int64)
    # A byte holds 255 ones: fold the rows into fewer, longer ones, so that each addition is wide.
    folded, rest = divmod(length, _FOLDS)
    head = data[:, rest:].reshape(models, _FOLDS, folded, width)
    counts = np.add.reduce(np.add.reduce(head, 1, np.uint8), 1, np.int64)
    return counts + np.add.reduce(data[:, :rest], 1, np.uint8) if rest else counts


def any_in_row(mask: np.ndarray) -> np.ndarray:
    """`mask.any(axis=2)`, without its cost for each short row."""
    if mask.strides[2] != 1 or mask.size < _SMALL:
        return np.logical_or.reduce(mask, axis=2)
    if mask.shape[2] <= 16:
        return np.logical_or.reduce(np.ascontiguousarray(mask.swapaxes(1, 2)), axis=1)
    return (mask.argmax(axis=2) > 0) | mask[:, :, 0]


def weigh_along_rows(mask: np.ndarray, digits: np.ndarray) -> np.ndarray:
    """The sums (limbs, models, columns) of float64 `digits` (limbs, n) where `mask` is true."""
    # Exact, whatever the order: a chunk's digits add up to far less than 2^53.
    return np.matmul(digits, mask.view(np.uint8).astype(np.float64)).swapaxes(0, 1).astype(np.int64)
