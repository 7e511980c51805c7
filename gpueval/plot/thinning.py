"""Fewer points and lines for the same picture."""

from itertools import pairwise

import numpy as np

STRIPS = 2048  # across the axes: more than they have pixels
_LOG_STRIPS = 512
_WORST = 10


def thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first, lowest, highest and last point in each thin vertical strip. `x` is ascending.

    Those four light the same pixels as all of the strip's points, so no spike is lost. Further
    strips narrow towards the left, so that the axis can be made logarithmic afterwards.
    """
    if len(x) <= 4 * STRIPS or np.isnan(x[-1]):
        return x, y
    shares = np.concatenate([np.linspace(0, 1, STRIPS), np.geomspace(1e-8, 1, _LOG_STRIPS)])
    edges = x[0] * (1 - shares) + x[-1] * shares
    starts = np.unique(np.concatenate([[0], np.searchsorted(x, edges), [len(x)]]))
    kept = []
    for start, stop in pairwise(starts.tolist()):
        strip = y[start:stop]
        kept += [start, start + strip.argmin(), start + strip.argmax(), stop - 1]
    places = np.unique(kept)
    return x[places], y[places]


def spread_by_rank(merit: np.ndarray, most: int) -> list[int]:
    """At most so many places, ascending: the ten worst, and others evenly up to the best."""
    if len(merit) <= most:
        return list(range(len(merit)))
    order = np.argsort(merit, kind="stable")
    defined = max(most, int(np.count_nonzero(~np.isnan(merit))))
    steps = np.linspace(_WORST, defined - 1, most - _WORST).round().astype(int)
    return sorted([*order[:_WORST].tolist(), *order[steps].tolist()])
