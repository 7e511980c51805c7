"""Fewer points for the same picture."""

from itertools import pairwise

import numpy as np

STRIPS = 2048  # across the axes: more than they have pixels
_LOG_STRIPS = 512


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
