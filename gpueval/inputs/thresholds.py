"""The `threshold` and `thresholds` arguments, as float64."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.inputs.containers import to_column
from gpueval.inputs.options import whole_number

DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class Grid:
    values: np.ndarray  # in the caller's order
    even: bool  # given as a count, so the scores must be probabilities

    @cached_property
    def ascending(self) -> np.ndarray:
        return self.values if self.even else np.unique(self.values)


def read_grid(thresholds: Any) -> Grid | None:
    if thresholds is None:
        return None
    if isinstance(thresholds, Integral):
        count = whole_number(thresholds, "thresholds", 2, limits.THRESHOLDS)
        return Grid(np.arange(count) / (count - 1), even=True)
    values = read_numbers(thresholds, "thresholds")
    if values.ndim != 1 or not 0 < len(values) <= limits.THRESHOLDS:
        raise ValueError(
            f"thresholds has shape {values.shape}. Pass a count, or a list of 1 to "
            f"{limits.THRESHOLDS:,} values."
        )
    return Grid(values, even=False)


def read_numbers(given: Any, name: str) -> np.ndarray:
    if isinstance(given, Real):
        values = np.array(float(given))
    else:
        column = to_column(getattr(given, "threshold", given), name)
        if column.strings is not None or column.missing is not None:
            raise TypeError(f"{name} has strings or missing values. Pass numbers.")
        values = column.array.numbers().astype(np.float64)
    if np.isnan(values).any():
        raise ValueError(f"{name} has NaN, which no score exceeds. Pass a number, or inf.")
    return values


def read_threshold(given: Any) -> np.ndarray | dict[Any, np.ndarray] | None:
    if isinstance(given, Mapping):
        return {model: read_numbers(value, "threshold") for model, value in given.items()}
    return None if given is None else read_numbers(given, "threshold")


def spread_threshold(
    threshold: np.ndarray | dict[Any, np.ndarray] | None,
    model_shape: tuple[int, ...],
    models: Sequence | None,
    labels: int | None,
) -> np.ndarray:
    """As (1 or models, 1 or labels). `labels` is None unless the task is multi-label."""
    if threshold is None:
        return np.full((1, 1), DEFAULT_THRESHOLD)
    shape = model_shape if labels is None else (*model_shape, labels)
    if isinstance(threshold, dict):
        if set(threshold) != set(models or ()) or not threshold:
            raise ValueError(
                f"threshold has the keys {list(threshold)}, but the models' names are {models}. "
                "Give one threshold for each named model."
            )
        threshold = np.stack([_fitted(threshold[model], shape[1:]) for model in models or ()])
    spread = _fitted(threshold, shape)
    if threshold.size == 1 or (labels is not None and threshold.ndim == 1):
        return threshold.reshape(1, -1)
    return spread.reshape(-1, labels or 1)


def _fitted(threshold: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(threshold, shape)
    except ValueError:
        raise ValueError(
            f"threshold has shape {threshold.shape}. Pass one number, or an array that "
            f"broadcasts to {shape}: the models, then any labels."
        ) from None
