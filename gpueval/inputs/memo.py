"""Remembering decisions. On small inputs, reading the options and shapes outweighs the counting."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Value = TypeVar("Value")
Parameters = ParamSpec("Parameters")

_MOST_ENTRIES = 128
_IMMUTABLE = frozenset((type(None), bool, int, float, str))
_LARGEST_NUMBER = 1 << 16  # a larger count of thresholds would keep a large array alive


class Memo(dict[Hashable, Value]):
    """Starts again when it is full, so that batches of ever new shapes cannot grow it."""

    def keep(self, key: Hashable, value: Value) -> None:
        if len(self) >= _MOST_ENTRIES:
            self.clear()
        self[key] = value


def remembered(read: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
    """For a pure function: arguments that are all plain numbers or strings are read only once."""
    known: Memo[Value] = Memo()

    @wraps(read)
    def reader(*args: Any, **kwargs: Any) -> Value:
        values = (*args, *kwargs.values())
        types = tuple(map(type, values))  # True equals 1, but is not read as 1
        if not _IMMUTABLE.issuperset(types):
            return read(*args, **kwargs)
        key = (values, types, *kwargs)
        found = known.get(key)
        if found is None:
            found = read(*args, **kwargs)
            if not any(type(value) is int and value > _LARGEST_NUMBER for value in values):
                known.keep(key, found)
        return found

    return reader
