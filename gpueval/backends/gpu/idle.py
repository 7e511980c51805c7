"""Plans of finished calls, kept so that a repeated call plans and uploads nothing.

A plan is changed each time it is used, so a call takes it out, and puts it back when it is done.
"""

from collections.abc import Hashable
from typing import Any

from gpueval.backends.gpu import tuning

_idle: dict[Hashable, Any] = {}


def take_idle(key: Hashable) -> Any:
    return _idle.pop(key, None)


def keep_idle(key: Hashable, plan: Any) -> None:
    """A key of None keeps nothing. The plan that was used longest ago makes room."""
    if key is not None:
        _idle[key] = plan
        if len(_idle) > tuning.IDLE_PLANS:
            _idle.pop(list(_idle)[0], None)  # noqa: RUF015 (another thread may change the dict)


def forget_idle() -> None:
    _idle.clear()
