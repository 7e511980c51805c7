"""The `threshold` and `thresholds` arguments, as float64."""

import sys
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


class _Indexed(dict):
    """Keys that came with the values, and may name the models or the labels, or neither."""


Threshold = np.ndarray | dict[Any, "Threshold"]


def read_threshold(given: Any) -> Threshold | None:
    return None if given is None else _read_nested(given)


def _read_nested(given: Any) -> Threshold:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, pandas.Series | pandas.DataFrame) and given.index.is_unique:
        rows = (given.iloc[place] for place in range(len(given)))
        given = _Indexed(zip(given.index.tolist(), rows, strict=True))
    elif getattr(given, "models", None) and hasattr(given, "threshold"):  # an OperatingPoint
        given = _Indexed(zip(given.models, given.threshold, strict=True))
    if isinstance(given, Mapping):
        kind = _Indexed if isinstance(given, _Indexed) else dict
        return kind({key: _read_nested(value) for key, value in given.items()})
    return read_numbers(given, "threshold")


def spread_threshold(
    threshold: Threshold | None,
    model_shape: tuple[int, ...],
    models: Sequence | None,
    labels: Sequence | None,
) -> np.ndarray:
    """As (1 or models, 1 or labels). `labels` is None unless the task is multi-label."""
    if threshold is None:
        return np.full((1, 1), DEFAULT_THRESHOLD)
    shape = model_shape if labels is None else (*model_shape, len(labels))
    values = _by_position(threshold, shape, models, labels)
    spread = _fitted(values, shape)
    if values.size == 1 or (labels is not None and values.ndim == 1):
        return values.reshape(1, -1)
    return spread.reshape(-1, 1 if labels is None else len(labels))


def _by_position(
    threshold: Threshold, shape: tuple[int, ...], models: Sequence | None, labels: Sequence | None
) -> np.ndarray:
    if not isinstance(threshold, dict):
        return threshold
    keyed = {str(key): value for key, value in threshold.items()}
    model_names, label_names = (list(map(str, names or ())) for names in (models, labels))
    if keyed and set(keyed) == set(model_names):
        parts = [_by_position(keyed[name], shape[1:], None, labels) for name in model_names]
        return np.stack([_fitted(part, shape[1:]) for part in parts])
    nested = any(isinstance(value, dict) or value.ndim for value in keyed.values())
    if keyed and set(keyed) == set(label_names) and not nested:
        return np.array([keyed[name] for name in label_names])
    numbered = list(threshold) == list(range(len(threshold)))
    named = model_names if nested else (*model_names, *label_names)
    if isinstance(threshold, _Indexed) and (numbered or set(keyed).isdisjoint(named)):
        return np.array([_by_position(own, shape[1:], None, labels) for own in keyed.values()])
    of_labels = "" if labels is None else f" and the labels are {list(labels[:8])}"
    raise ValueError(
        f"threshold has the keys {list(threshold)[:8]}, but the models' names are {models}"
        f"{of_labels}. Give one threshold for each name, or pass a list to go by position."
    )


def _fitted(threshold: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(threshold, shape)
    except ValueError:
        raise ValueError(
            f"threshold has shape {threshold.shape}. Pass one number, or an array that "
            f"broadcasts to {shape}: the models, then any labels."
        ) from None
