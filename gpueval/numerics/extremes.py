"""The ends of an array, with little overhead on a small one."""

from typing import Any

import numpy as np


def largest(values: np.ndarray) -> Any:
    """The maximum, NaN if there is one, or 0 of nothing."""
    if values.size > 8192:
        return values.max().item()
    return values.item(values.argmax()) if values.size else 0  # a quarter of `max`'s overhead


def smallest(values: np.ndarray) -> Any:
    """The minimum, NaN if there is one, or 0 of nothing."""
    if values.size > 8192:
        return values.min().item()
    return values.item(values.argmin()) if values.size else 0
