"""The part of the protocol that lists rows one by one. The other backends borrow it."""

from collections.abc import Sequence

import numpy as np

from gpueval.backends.cpu.outcomes import find_outcomes
from gpueval.backends.cpu.placements import placements
from gpueval.backends.cpu.rankings import one_vs_one_areas, rank_into_steps
from gpueval.backends.cpu.rows import whole_truth
from gpueval.backends.encoded import Outcomes, Truth
from gpueval.backends.protocol import Rankings
from gpueval.formulas.readings import Reading
from gpueval.inputs.stack import Stack
from gpueval.statistics.wanted import Wanted


class HostEncoding:
    def truth(self, stack: Stack) -> Truth:
        return whole_truth(stack)

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        return find_outcomes(stack, wanted)

    def rankings(
        self,
        stack: Stack,
        mode: str,
        units: np.ndarray | None,
        grid: np.ndarray | None,
        roc_only: bool,
        readings: Sequence[Reading] = (),
    ) -> list[Rankings]:
        return rank_into_steps(stack, mode, units, grid, roc_only, readings)

    def one_vs_one(self, stack: Stack) -> np.ndarray:
        return one_vs_one_areas(stack)

    def placements(self, stack: Stack) -> list[tuple[np.ndarray, np.ndarray]]:
        return placements(stack)
