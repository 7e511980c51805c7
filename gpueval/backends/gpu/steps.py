"""From a table of positives and negatives at each step, to areas, readings or points."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.groups import Coding, Loaded
from gpueval.backends.gpu.readings import choosing, merits_from, queue_readings
from gpueval.backends.gpu.source import address, struct
from gpueval.formulas.readings import Choice, Read, Reading
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.limbs import from_limbs

WORDS = {4: "unsigned", 8: "u64"}  # by their bytes


class RunningSums:
    """A group's table turned into its running sums.

    `arrays` and `sizes` are fields of the struct `Steps`, and `coding` is that of its keys. Results
    are in the order of the group's sliced rankings.
    """

    def __init__(
        self, loaded: Loaded, table: Any, coding: Coding, arrays: dict[str, Any], **sizes: int
    ) -> None:
        group = loaded.group
        self._device, self._low, self._dtype = loaded.device, loaded.low, group.stack.pred.dtype
        self._coding, self._count = coding, group.sliced_rankings
        self._arrays = arrays = arrays | {"tops": loaded.tops, "sums": table.cumsum()}
        steps = self._steps = struct("Steps", rankings=self._count, limbs=loaded.limbs, **sizes)
        for name, array in arrays.items():
            setattr(steps, name, address(array))
        steps.slices = group.stack.slices
        steps.rankings_per_model = self._count // group.stack.models
        self._cells = group.rankings * steps.length  # a length takes in all the slices
        if steps.keys:
            steps.key_size, steps.key_mask = arrays["keys"].itemsize, coding.mask
            steps.least_key = 2 * coding.starts_at_minus_infinity(self._dtype)

    def _warps(self, warp_steps: int) -> int:
        """Shares the steps out as `Walker` in steps.cuh expects, and gives the warps in all."""
        steps = self._steps
        steps.warp_steps = warp_steps
        steps.warps = max(1, min(tuning.RANKING_WARPS, steps.length // warp_steps))
        if steps.starts:
            return self._count + self._cells // warp_steps
        return self._count * steps.warps

    def areas(self, kinds: Collection[str]) -> AreaSums:
        steps, count = self._steps, self._count
        results = self._device.zeros(count * (4 + 2 * steps.limbs))
        areas = struct("Areas", sums=address(results), roc=ROC in kinds, pr=PR in kinds)
        areas.totals = areas.sums + 8 * 4 * count
        # A lane takes 32 masked steps at a time, and so its warp needs more of them.
        name, factor = ("sum_masked_areas", 8) if steps.masks else ("sum_areas", 1)
        threads = 32 * self._warps(factor * tuning.WARP_STEPS)
        self._device.launch_threads("areas.cu", name, threads, steps, areas)
        words = results.get()
        return area_sums(words[4 * count :], words[: 4 * count], steps.limbs, self._low)

    def read(self, readings: Sequence[Reading]) -> Read:
        def launch(kernel: str, job: Any) -> None:
            threads = self._count if kernel == "crossings" else 32 * self._warps(tuning.WARP_STEPS)
            self._device.launch_threads("readings.cu", kernel, threads, self._steps, job)

        return queue_readings(self._device, self._count, readings, launch)(self.areas(()))

    def best_points(self, choice: Choice) -> np.ndarray:
        if self._steps.limbs > 1:
            self.areas(())  # refuses weights whose sum is too large
        device, warps = self._device, self._warps(tuning.WARP_STEPS)
        words, fields = choosing(choice)
        criteria, results = device.upload(words), device.zeros(self._count, 4)
        leaders = device.cupy.empty((warps, 2), np.int64)
        job = struct("Choosing", criteria=address(criteria), leaders=address(leaders), **fields)
        job.results = address(results)
        device.launch_threads("readings.cu", "leading_points", 32 * warps, self._steps, job)
        device.launch_threads("readings.cu", "best_points", 32 * self._count, self._steps, job)
        merits, lower, upper, has_lower = results.get().T
        lower, upper = np.where(has_lower, lower, 1), np.where(merits, upper, 1)  # any valid key
        lower, upper = self._coding.scores(np.array([lower, upper]), self._dtype)
        return np.stack([merits_from(merits), np.where(has_lower, lower, -np.inf), upper], axis=1)

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each curve's length, and the table of `list_points`. The last plane marks the points."""
        steps, sums, starts = self._steps, self._arrays["sums"], self._arrays["starts"]
        marks = sums.size - self._cells
        before = sums[marks - 1 :]
        ends = before[:: steps.length] if starts is None else before.take(starts)
        lengths = np.diff(ends.get()) + 1
        # The kernel leaves out the one point of an empty slice.
        make = self._device.cupy.empty if starts is None else self._device.cupy.zeros
        table = make((1 + 2 * steps.limbs, int(lengths.sum())), np.int64)
        points = struct("Points", table=address(table), marks=marks, count=table.shape[1])
        self._device.launch_threads("areas.cu", "list_points", self._cells, steps, points)
        return lengths, table.get()


def area_sums(totals: np.ndarray, sums: np.ndarray, limbs: int, low: np.ndarray | None) -> AreaSums:
    """From a kernel's words: totals as (limbs, rankings, 2), and sums as (rankings, 4)."""
    sides = from_limbs(totals.reshape(limbs, -1, 2), low).astype(np.float64)
    sums = sums.reshape(-1, 2, 2)
    return AreaSums(sides[:, 0], sides[:, 1], sums[:, 0], sums[:, 1])


def slice_starts(loaded: Loaded, words: Any, shift: int) -> Any:
    """Where each sliced ranking starts among sorted words; None if they are all as long."""
    device, group = loaded.device, loaded.group
    if group.stack.slices == 1:
        return None
    starts = device.cupy.empty(group.sliced_rankings + 1, np.int64)
    job = struct("Bounds", words=address(words), starts=address(starts), shift=shift)
    job.cells, job.rankings = words.size, group.sliced_rankings
    device.launch_threads("sorting.cu", f"find_starts<{WORDS[words.itemsize]}>", starts.size, job)
    return starts
