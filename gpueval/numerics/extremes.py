"""The ends of an array, with little overhead on a small one."""

import numpy as np


def largest(values: np.ndarray) -> float:
    """The maximum, NaN if there is one, or 0 of nothing."""
    if values.size > 8192:
        return values.max()
    return values.item(values.argmax()) if values.size else 0  # a quarter of `max`'s overhead


def smallest(values: np.ndarray) -> int:
    """The minimum of integers, or 0 of none."""
    if values.size > 8192:
        return values.min().item()
    return values.item(values.argmin()) if values.size else 0
