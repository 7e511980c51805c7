"""The tables of `Probabilities` as kernels/losses.cuh fills them, and what its arithmetic needs."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from gpueval.backends.gpu.source import address, struct
from gpueval.numerics.keys import threshold_keys
from gpueval.numerics.logarithm import log_table
from gpueval.statistics.base import Shapes
from gpueval.statistics.probabilities import BINS, BRIER, LOG_LOSS, PREDICTED, Probabilities

_TABLES = (LOG_LOSS, BRIER, BINS, PREDICTED)  # also fields of `Losses` in arguments.cuh


def loss_places(shapes: Shapes, start: int) -> dict[str, slice]:
    """Where each table's cells for one entry lie, one after another from `start` on."""
    places = {}
    for name in filter(shapes.__contains__, _TABLES):
        places[name] = slice(start, start := start + math.prod(shapes[name][1:]))
    return places


def losses_at(places: dict[str, slice], rules: Any) -> Any:
    """The `Losses` with these places and `LossRules`."""
    starts = {name: places[name].start if name in places else -1 for name in _TABLES}
    return struct("Losses", rules=rules, **starts)


def loss_rules(
    statistic: Probabilities, dtype: np.dtype, kept: Callable[[Hashable, Callable], Any]
) -> Any:
    """The `LossRules` for scores of a dtype.

    `kept(key, make)` uploads the int64 array `make()`, and keeps it alive for the launches.
    """
    rules = struct("LossRules", bins=statistic.bins)
    if statistic.log_loss:
        rules.logs = address(kept("logs", lambda: log_table().view(np.int64)))
        rules.least = int(np.float64(statistic.least).view(np.int64))
    if statistic.bins > 1:
        edges = partial(threshold_keys, statistic.edges[1:-1], dtype)
        rules.edges = address(kept(("edges", dtype), edges))
    return rules
