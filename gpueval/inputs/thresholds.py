"""The `threshold` and `thresholds` arguments, as float64."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpueval import limits
from gpueval.inputs.containers import is_longer, to_column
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
    if _is_too_long(thresholds):
        raise ValueError(f"thresholds has too many values: the limit is {limits.THRESHOLDS:,}.")
    values = read_numbers(thresholds, "thresholds")
    if values.ndim != 1 or not 0 < len(values) <= limits.THRESHOLDS:
        raise ValueError(
            f"thresholds has shape {values.shape}. Pass a count, or a list of 1 to "
            f"{limits.THRESHOLDS:,} values."
        )
    return Grid(values, even=False)


def _is_too_long(thresholds: Any) -> bool:
    """Known before a range is listed, or an array copied."""
    if isinstance(thresholds, range | list | tuple):
        return is_longer(thresholds, limits.THRESHOLDS)
    return math.prod(getattr(thresholds, "shape", ())) > limits.THRESHOLDS


def _is_point(given: Any) -> bool:
    """Whether it is an `OperatingPoint`, and not a frame with columns of these names."""
    return "reachable" in getattr(type(given), "__dataclass_fields__", ())


def read_numbers(given: Any, name: str) -> np.ndarray:
    given = given.threshold if _is_point(given) else given
    if isinstance(given, list | tuple) and given and _is_point(given[0]):
        given = [item.threshold if _is_point(item) else item for item in given]
    if isinstance(given, Real):
        values = np.array(float(given))
    else:
        column = to_column(given, name)
        if column.strings is not None or column.missing is not None:
            raise TypeError(f"{name} has strings or missing values. Pass numbers.")
        values = column.array.numbers().astype(np.float64)
    if np.isnan(values).any():
        raise ValueError(f"{name} has NaN, which no score exceeds. Pass a number, or inf.")
    return values


class Labelled(NamedTuple):
    """Numbers whose axes came with keys, which may name the models or the labels, or neither."""

    values: np.ndarray
    keys: list[list | None]  # for each axis


Threshold = np.ndarray | Labelled | dict[Any, "Threshold"]


def read_threshold(given: Any) -> Threshold | None:
    return None if given is None else _read_nested(given)


def _read_nested(given: Any) -> Threshold:
    if isinstance(given, Labelled):
        return given
    if isinstance(given, Mapping):
        return {key: _read_nested(value) for key, value in given.items()}
    values, pandas = read_numbers(given, "threshold"), sys.modules.get("pandas")
    keys: list[list | None] = [None] * values.ndim
    if pandas and isinstance(given, pandas.Series | pandas.DataFrame):
        keys = [axis.tolist() for axis in given.axes]
    elif _is_point(given):
        if given.slices is not None:
            raise ValueError(
                "threshold has a value for each slice, but a call applies one to all slices. Pick "
                "a slice before best_threshold, as sweep[id]; or pass decisions, as "
                "scores > point.threshold[place of each row's slice]."
            )
        if values.ndim:
            keys[0] = given.models
            keys[-1] = given.labels or keys[-1]
    elif values.ndim == 2:
        keys[1] = to_column(given, "threshold").headers
    return Labelled(values, keys) if any(keys) else values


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
    if values.size == 1:
        return values.reshape(1, 1)
    spread = _fitted(values, shape)
    if labels is not None and values.ndim == 1:
        return values.reshape(1, -1)
    return spread.reshape(-1, 1 if labels is None else len(labels))


def _by_position(
    threshold: Threshold, shape: tuple[int, ...], models: Sequence | None, labels: Sequence | None
) -> np.ndarray:
    if isinstance(threshold, np.ndarray):
        return threshold
    names = {"models": list(map(str, models or ())), "labels": list(map(str, labels or ()))}
    if isinstance(threshold, Labelled):
        return _aligned(threshold, len(shape), names)
    keyed = {str(key): value for key, value in threshold.items()}
    if keyed and set(keyed) == set(names["models"]):
        parts = [_by_position(keyed[name], shape[1:], None, labels) for name in names["models"]]
        return np.stack([_fitted(part, shape[1:]) for part in parts])
    single = all(isinstance(value, np.ndarray) and not value.ndim for value in keyed.values())
    if keyed and set(keyed) == set(names["labels"]) and single:
        return np.array([keyed[name] for name in names["labels"]])
    raise _unknown_keys(list(threshold), names)


def _aligned(threshold: Labelled, axes: int, names: dict[str, list[str]]) -> np.ndarray:
    """An axis whose keys are the models' or the labels' names goes by them; others by position."""
    values, roles = threshold.values, []
    for axis, given in enumerate(threshold.keys):
        keys = list(map(str, given or ()))
        order = ("labels", "models") if axis else ("models", "labels")
        role = next((what for what in order if keys and sorted(keys) == sorted(names[what])), None)
        if given == list(range(len(keys))) and (role is None or keys == names[role]):
            # The index 0, 1, 2... that pandas gives by default is no choice of the caller's, so it
            # is no reason to reorder or transpose the values.
            role = role if role == order[0] else None
        elif role is not None:
            places = {key: place for place, key in enumerate(keys)}
            if keys != names[role]:
                values = values.take([places[name] for name in names[role]], axis)
        elif not set(keys).isdisjoint(names["models"] + names["labels"]):
            raise _unknown_keys(given or [], names)
        roles.append(role)
    if roles == ["models"]:
        return values.reshape(-1, *[1] * (axes - 1))
    if axes == 1 and values.shape[:-1] == (1,) and roles[1]:  # a frame of one row
        return values[0]
    turned = len(roles) == 2 and (roles[0] == "labels" or roles[1] == "models")
    return values.T if turned else values


def _unknown_keys(keys: list, names: dict[str, list[str]]) -> ValueError:
    known = " and ".join(f"the {role} are {listed[:8]}" for role, listed in names.items() if listed)
    return ValueError(
        f"threshold has the keys {keys[:8]}, but {known or 'the models have no names'}. "
        "Give one threshold for each name, or pass a list to go by position."
    )


def _fitted(threshold: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.broadcast_to(threshold, shape)
    except ValueError:
        raise ValueError(
            f"threshold has shape {threshold.shape}. Pass one number, or an array that "
            f"broadcasts to {shape}: the models, then any labels."
        ) from None
