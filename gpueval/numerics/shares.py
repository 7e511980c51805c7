"""Counts of only some models or slices, as one chunk of the rows has them."""

from typing import NamedTuple

import numpy as np

from gpueval.numerics.counts import Counts


class Share(NamedTuple):
    counts: Counts
    places: np.ndarray  # ascending: which of all the models' slices each of its own is

    @staticmethod
    def added(shares: list["Share"]) -> "Share":
        parts, places = zip(*shares, strict=True)
        if all(np.array_equal(where, places[0]) for where in places[1:]):
            return Share(sum(parts[1:], parts[0]), places[0])
        union = np.unique(np.concatenate(places))
        among_union = [union.searchsorted(where) for where in places]
        return Share(Counts.gathered(parts, among_union, len(union)), union)

    def among(self, size: int) -> Counts:
        """The counts of all `size` places, with none in those that it lacks."""
        if len(self.places) == size:
            return self.counts
        return Counts.gathered([self.counts], [self.places], size)
