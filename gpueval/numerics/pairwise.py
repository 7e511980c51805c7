"""NumPy's order of adding floats, for arrays that lie on a GPU.

NumPy halves a row, at a multiple of 8, until a piece has at most 128 values. In a piece, each of 8
running sums takes every eighth value. Those are added as a tree, and then any values left over.
"""

from functools import lru_cache
from typing import Any

import numpy as np

_LANES, _PIECE = 8, 128


def pairwise_sums(values: Any, xp: Any) -> Any:
    """`np.add.reduce` of contiguous rows, bit for bit, in the arrays of the module `xp`."""
    size = values.shape[-1]
    whole = size - size % _LANES
    padded = xp.concatenate([values, xp.zeros((*values.shape[:-1], 1), values.dtype)], axis=-1)
    steps = padded.take(xp.asarray(_places(size)), axis=-1)  # (..., pieces, steps, lanes)
    lanes = steps[..., 0, :]
    for step in range(1, steps.shape[-2]):
        lanes = lanes + steps[..., step, :]
    while lanes.shape[-1] > 1:
        lanes = lanes[..., ::2] + lanes[..., 1::2]
    pieces = lanes[..., 0]
    for place in range(whole, size):
        pieces[..., -1] += values[..., place]

    def joined(first: int, length: int) -> tuple[Any, int]:
        """The sum of so many values from a piece on, and the piece after them."""
        if length <= _PIECE:
            return pieces[..., first], first + 1
        left, middle = joined(first, _half(length))
        right, end = joined(middle, length - _half(length))
        return left + right, end

    return 0 + joined(0, size)[0]


def _half(length: int) -> int:
    return length // 2 - length // 2 % _LANES


def _lengths(length: int) -> list[int]:
    half = _half(length)
    return [length] if length <= _PIECE else _lengths(half) + _lengths(length - half)


@lru_cache(16)
def _places(size: int) -> np.ndarray:
    """What each lane of each piece takes in each step. Past its end, that is a 0 at `size`."""
    lengths = np.array(_lengths(size))[:, None]
    starts, whole = lengths.cumsum(0) - lengths, lengths - lengths % _LANES
    within = np.arange(max(_LANES, whole.max()))
    places = np.where(within < whole, starts + within, size)
    return places.reshape(len(lengths), -1, _LANES)
