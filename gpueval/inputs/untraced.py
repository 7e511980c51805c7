"""Keeps `torch.compile` out of our code, which reads values and so cannot be traced."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Result = TypeVar("Result")
Parameters = ParamSpec("Parameters")

_disabled: dict[Callable, Any] = {}


def eager(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`torch.compiler.disable(function)` once that compiler is loaded; until then `function`."""
    if "torch._dynamo" not in sys.modules:
        return function
    if function not in _disabled:
        _disabled[function] = sys.modules["torch"].compiler.disable(function)
    return _disabled[function]


def untraced(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """A decorator for public calls, which asks `eager` each time."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        return eager(function)(*args, **kwargs)

    return call
