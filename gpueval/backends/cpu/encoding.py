"""The part of the protocol that lists rows one by one, on NumPy."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from gpueval.backends.cpu.kinds import find_kinds
from gpueval.backends.cpu.outcomes import find_outcomes
from gpueval.backends.cpu.rankings import one_vs_one_areas, rank_into_steps
from gpueval.backends.cpu.rows import whole_truth
from gpueval.backends.encoded import Incidence, Kinds, Outcomes, Truth, outcomes_by_truth
from gpueval.backends.incidence import as_incidence
from gpueval.backends.protocol import Rankings
from gpueval.formulas.readings import Reading
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack
from gpueval.statistics.wanted import Wanted
from gpueval.threads import thread_count

_ENTRIES_AT_ONCE = 1 << 17  # so that the temporaries stay in cache


class HostEncoding:
    def listing(self, arrays: Iterable[Array]) -> AbstractContextManager:
        return nullcontext()

    def numbers(self, numbers: Array) -> np.ndarray:
        return numbers.stored().astype(np.int32, "C", copy=False).reshape(-1)

    def as_array(self, values: np.ndarray) -> Array:
        return Array(values, values.dtype)

    def truth(self, stack: Stack) -> Truth:
        return whole_truth(stack)

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        return outcomes_by_truth(find_outcomes, stack, wanted, self)

    def kinds(self, traits: Sequence[np.ndarray], most: int) -> Kinds | None:
        return find_kinds(traits, most)

    def incidence(
        self, outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
    ) -> Incidence:
        return as_incidence(outcomes, name, units, unit_count, _ENTRIES_AT_ONCE, thread_count())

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
