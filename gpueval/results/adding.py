"""Adding up counts whose models may come in other orders, and whose slices may differ."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpueval.inputs.slices import Slices
from gpueval.numerics.counts import Counts
from gpueval.results.naming import Naming


class Sum(NamedTuple):
    counts: Counts
    naming: Naming  # with the models in the first part's order
    places: list[np.ndarray]  # if there are slices, where each part's stand among them all


def add_counts(parts: Sequence[tuple[Counts, Naming]]) -> Sum:
    naming, tables = parts[0][1], []
    for counts, other in parts:
        if (order := naming.order_in(other)) is not None:
            counts, other = counts.take(order), replace(other, models=naming.models)
        naming = naming.merged(other)
        tables.append(counts)
    if naming.slices is None:
        return Sum(sum(tables[1:], tables[0]), naming, [])
    slices, places = Slices.union([part.slices for _, part in parts if part.slices is not None])
    naming = replace(naming, slices=slices)
    starts = len(slices) * np.arange(math.prod(naming.model_shape))[:, None]
    targets = [(starts + where).reshape(-1) for where in places]
    return Sum(Counts.gathered(tables, targets, math.prod(naming.shape)), naming, places)
