"""Warnings, and the value that stands in for 0 / 0."""

import sys
import warnings
from numbers import Real
from typing import Any

_NOT_THE_CALLER = (__package__, "gpueval.inputs", "torch._dynamo")  # the last two for `untraced`


class UndefinedMetricWarning(UserWarning):
    """The data does not define a metric, so a stated value stands in for it."""


def warn(message: str, category: type[Warning] = UndefinedMetricWarning) -> None:
    """Warns at the caller's own line, however deep in this package the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__package__") in _NOT_THE_CALLER:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def stand_in(zero_division: Any) -> float:
    if isinstance(zero_division, str) and zero_division == "warn":
        return 0.0
    if isinstance(zero_division, Real):
        value = float(zero_division)
        if value in (0, 1) or value != value:
            return value
    raise ValueError(f"zero_division is {zero_division!r}. Use 'warn', 0, 1 or np.nan.")
