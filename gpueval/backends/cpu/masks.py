"""Counting true values as sums of bytes, which NumPy vectorises and `bincount` cannot match."""

import math

import numpy as np

_SMALL = 4096
_FOLDS = 128
_LONG_ROW = 200  # values, beside which the cost for each row no longer shows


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
    if mask.strides[2] != 1 or mask.size < _SMALL or mask.shape[2] > _LONG_ROW:
        return np.logical_or.reduce(mask, axis=2)
    flat, word = mask.reshape(-1), math.gcd(mask.shape[2], 8)
    flat = flat if word == 1 else flat.view(f"u{word}") != 0
    # Each place comes to cover more and more of those after it, until a row's first covers the row.
    width, covered = mask.shape[2] // word, 1
    while step := min(covered, width - covered):
        flat, covered = flat[:-step] | flat[step:], covered + step
    return np.ascontiguousarray(flat[::width]).reshape(mask.shape[:2])
