"""All that a meter holds at one moment, as a value that can be added to others."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpueval.inputs.stack import Stack
from gpueval.numerics.counts import Counts
from gpueval.results.adding import add_counts
from gpueval.results.naming import Naming
from gpueval.streaming.kept import renumbered, reordered


@dataclass(frozen=True)
class Contents:
    naming: Naming
    counts: Counts
    kept: list[list[Stack]]  # parts, each with all the models; their arrays never change
    updates: int

    @property
    def is_empty(self) -> bool:
        # Not by `updates`, which misses the replays of a CUDA graph.
        if self.kept or self.naming.slices:
            return False
        return not any(self.counts[name].any() for name in self.counts)

    @property
    def kept_rows(self) -> int:
        return sum([part[0].samples for part in self.kept])


def total(parts: Sequence[Contents]) -> Contents:
    """Models are matched by name and slices by id. Cases follow one another."""
    if len(parts) == 1:
        return parts[0]
    counts, naming, places = add_counts([(part.counts, part.naming) for part in parts])
    kept = []
    for number, part in enumerate(parts):
        order = naming.places_in(part.naming.models)
        for stacks in part.kept:
            if order is not None:
                stacks = reordered(stacks, order)
            if naming.slices is not None:
                stacks = renumbered(stacks, places[number], len(naming.slices))
            kept.append(stacks)
    return Contents(naming, counts, kept, sum(part.updates for part in parts))
