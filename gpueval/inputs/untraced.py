"""Keeps `torch.compile` out of our code, which reads values and so cannot be traced."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Result = TypeVar("Result")
Parameters = ParamSpec("Parameters")


def untraced(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """`torch.compiler.disable`, without importing PyTorch or its compiler."""
    disabled: list[Callable[..., Result]] = []

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Result:
        if not disabled:
            if "torch._dynamo" not in sys.modules:
                return function(*args, **kwargs)
            disabled.append(sys.modules["torch"].compiler.disable(function))
        return disabled[0](*args, **kwargs)

    return call
