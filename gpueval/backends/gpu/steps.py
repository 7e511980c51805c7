"""From a table of positives and negatives at each step, to areas or to the points of curves."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.source import address, struct
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.limbs import from_limbs


class Steps:
    """A table turned, in place, into its running sums. `fields` are those of the struct `Steps`."""

    def __init__(self, device: Device, table: Any, keys: Any = None, **fields: int) -> None:
        flat = table.reshape(-1)
        self._device, self._keys = device, keys
        self._sums = device.cupy.cumsum(flat, out=flat)
        absent = {"level": -1, "below": -1, "resamples": 1, "rankings_per_top": 1}
        self._struct = struct("Steps", sums=address(flat), keys=address(keys), **absent | fields)
        self._struct.key_size = 0 if keys is None else keys.itemsize

    def areas(self, kinds: Collection[str], low: np.ndarray | int | None) -> Callable[[], AreaSums]:
        """Queue the sums, and give a function that waits for them: more can be queued first.

        They have shape (resamples * rankings,). An array `low` has a position for each of them.
        """
        steps = self._struct
        count = steps.resamples * steps.rankings
        results = self._device.zeros(count * (4 + 2 * steps.limbs))
        warps = max(1, min(tuning.RANKING_WARPS, steps.length // tuning.WARP_STEPS))
        areas = struct("Areas", warps=warps, roc=ROC in kinds, pr=PR in kinds)
        areas.sums, areas.totals = address(results), address(results) + 8 * 4 * count
        self._device.launch_threads("areas.cu", "sum_areas", 32 * warps * count, steps, areas)

        def fetch() -> AreaSums:
            sums, limbs = np.split(results.get(), [4 * count])
            totals = from_limbs(limbs.reshape(steps.limbs, count, 2), low).astype(np.float64)
            sums = sums.reshape(count, 2, 2)
            return AreaSums(totals[:, 0], totals[:, 1], sums[:, 0], sums[:, 1])

        return fetch

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each curve's length, and the table of `list_points`. The last plane marks the points."""
        steps = self._struct
        cells = steps.rankings * steps.length
        marks = self._sums.size - cells
        lengths = np.diff(self._sums[marks - 1 :: steps.length].get()) + 1
        table = self._device.cupy.empty((1 + 2 * steps.limbs, int(lengths.sum())), np.int64)
        points = struct("Points", table=address(table), marks=marks, count=table.shape[1])
        self._device.launch_threads("areas.cu", "list_points", cells, steps, points)
        return lengths, table.get()
