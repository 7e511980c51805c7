"""From a table of positives and negatives at each step, to areas or to the points of curves."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.readings import queue_readings
from gpueval.backends.gpu.source import address, struct
from gpueval.formulas.readings import Read, Reading
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.limbs import from_limbs


class RunningSums:
    """A table turned, in place, into its running sums. `fields` are those of the struct `Steps`.

    `starts`, on the device, is where each ranking starts if they differ in length.
    """

    def __init__(
        self, device: Device, table: Any, keys: Any = None, starts: Any = None, **fields: int
    ) -> None:
        flat = table.reshape(-1)
        self._device, self._keys, self._starts = device, keys, starts
        self._sums = device.cupy.cumsum(flat, out=flat)
        absent = {"level": -1, "below": -1, "resamples": 1, "rankings_per_model": 1, "slices": 1}
        self._struct = struct("Steps", sums=address(flat), keys=address(keys), **absent | fields)
        self._struct.starts = address(starts)
        self._struct.key_size = 0 if keys is None else keys.itemsize

    @property
    def _cells(self) -> int:
        """The steps of all the rankings. Their `length` takes in all the slices."""
        return self._struct.rankings // self._struct.slices * self._struct.length

    def areas(self, kinds: Collection[str], low: np.ndarray | int | None) -> Callable[[], AreaSums]:
        """Queue the sums, and give a function that waits for them: more can be queued first.

        They have shape (resamples * rankings,). An array `low` has a position for each of them.
        """
        steps = self._struct
        count = steps.resamples * steps.rankings
        results = self._device.zeros(count * (4 + 2 * steps.limbs))
        areas = struct("Areas", warp_steps=tuning.WARP_STEPS, roc=ROC in kinds, pr=PR in kinds)
        if steps.slices == 1:
            areas.warps = max(1, min(tuning.RANKING_WARPS, steps.length // tuning.WARP_STEPS))
        warps = areas.warps * count or count + self._cells // tuning.WARP_STEPS
        areas.sums, areas.totals = address(results), address(results) + 8 * 4 * count
        self._device.launch_threads("areas.cu", "sum_areas", 32 * warps, steps, areas)

        def fetch() -> AreaSums:
            sums, limbs = np.split(results.get(), [4 * count])
            totals = from_limbs(limbs.reshape(steps.limbs, count, 2), low).astype(np.float64)
            sums = sums.reshape(count, 2, 2)
            return AreaSums(totals[:, 0], totals[:, 1], sums[:, 0], sums[:, 1])

        return fetch

    def read(
        self, readings: Sequence[Reading], low: np.ndarray | None, **reach: int
    ) -> Callable[[], Read]:
        """The same for some readings. `reach` is the fields that say what a threshold can give."""
        totals, steps = self.areas((), low), self._struct
        count = steps.resamples * steps.rankings
        warps = max(1, min(tuning.RANKING_WARPS, steps.length // steps.slices // tuning.WARP_STEPS))

        def launch(kernel: str, job: Any) -> None:
            for name, value in (reach | {"warps": warps}).items():
                setattr(job, name, value)
            threads = count if kernel == "crossings" else 32 * warps * count
            self._device.launch_threads("readings.cu", kernel, threads, steps, job)

        fetch = queue_readings(self._device, count, readings, launch)
        return lambda: fetch(totals())

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each curve's length, and the table of `list_points`. The last plane marks the points."""
        steps, cells = self._struct, self._cells
        marks = self._sums.size - cells
        before = self._sums[marks - 1 :]
        ends = before[:: steps.length] if self._starts is None else before.take(self._starts)
        lengths = np.diff(ends.get()) + 1
        # The kernel leaves out the one point of an empty slice.
        make = self._device.cupy.empty if self._starts is None else self._device.cupy.zeros
        table = make((1 + 2 * steps.limbs, int(lengths.sum())), np.int64)
        points = struct("Points", table=address(table), marks=marks, count=table.shape[1])
        self._device.launch_threads("areas.cu", "list_points", cells, steps, points)
        return lengths, table.get()
