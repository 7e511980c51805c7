"""What a backend must do. Every answer is on the host, and has the same bits on every backend."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.counts import Counts


@dataclass(frozen=True, eq=False)
class Wanted:
    """Which tables of `Counts` to fill. Thresholds are float64, not yet rounded to any dtype."""

    decisions: bool = True  # the confusion: "matrix" or "margins", and for multi-label "rows"
    matrix: bool = True  # False: a multi-class confusion is "margins" alone
    threshold: np.ndarray | None = None  # (1 or models, 1 or labels), unless multi-class
    top_k: tuple[int, ...] = ()  # ascending; a class loses ties to lower classes. Needs decisions
    grid: np.ndarray | None = None  # (T,) ascending; rounding may make neighbours equal
    even_grid: bool = False  # the grid is i / (T - 1)

    @cached_property
    def prepared(self) -> dict[Any, Any]:
        """Where a backend keeps the thresholds in forms of its own, for the next call."""
        return {}

    def shapes(self, rules: Rules) -> dict[str, tuple[int, ...]]:
        """One model's shape of each table."""
        size = rules.classes
        shapes: dict[str, tuple[int, ...]] = {}
        if self.decisions and rules.task == MULTILABEL:
            shapes = {"matrix": (size, 2, 2), "rows": (2,)}
        elif self.decisions and rules.task == MULTICLASS and not self.matrix:
            shapes = {"margins": (3, size)}
        elif self.decisions:
            shapes = {"matrix": (size, size)}
        if self.top_k:
            shapes["hits"] = (len(self.top_k),)
        if self.grid is not None:
            shapes["grid"] = (rules.columns, 2, len(self.grid) + 1)
        return shapes


class Skipped(NamedTuple):
    """The bad rows that a counter met and left out of every table."""

    rows: np.ndarray  # (models,) int64: how many, whatever their weights
    first_add: int  # the first call of `add` that had one, from 1; a graph's replay is a call
    cause: int  # the lowest `Cause` in that call


class Counter(Protocol):
    """Counts that are added to. Stacks may differ in all but their models, task and classes."""

    def add(self, stack: Stack) -> None:
        """Count more samples, and keep no reference to them.

        On bad values, either raise `BadValues` and change nothing (NumPy), or leave the bad rows
        out and go on without waiting (GPU).
        """

    def read(self) -> tuple[Counts, Skipped | None]:
        """The counts so far, which later calls of `add` do not change."""

    def finish(self) -> tuple[Counts, Skipped | None]:
        """`read`, for a counter that is not used again: it need not copy its tables."""

    def reset(self) -> None:
        """Start again, in the same memory, so that a captured CUDA graph stays valid."""


class Curves(NamedTuple):
    """Exact sweeps, end to end: model by model, and column by column within a model.

    Each has a point for -inf that holds every sample, then one for each distinct score, ascending,
    that holds the samples above it. Samples of weight 0 have no point of their own.
    """

    lengths: np.ndarray  # (models * columns,)
    thresholds: np.ndarray  # float64
    tp: np.ndarray  # as `from_limbs` gives them
    fp: np.ndarray
    # Under float weights these come from limbs too, since P - tp would round. Otherwise empty.
    fn: np.ndarray
    tn: np.ndarray

    @staticmethod
    def concatenate(parts: Sequence["Curves"]) -> "Curves":
        if len(parts) == 1:
            return parts[0]
        return Curves(*(np.concatenate(field) for field in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Incidence:
    """A sparse matrix (CSR) of how much one draw of each unit adds to each cell."""

    starts: np.ndarray  # (cells + 1,): where each cell's entries start
    units: np.ndarray  # (entries,) int32; a unit may stand in a cell more than once
    amounts: np.ndarray | None  # (limbs, entries) int64, or None for one limb of ones
    low: int | None  # the position of limb 0 under float weights


@dataclass(frozen=True)
class Rankings:
    """Rankings whose areas are wanted for each resample, as steps of ascending score.

    With S steps in all, the incidence has two or three planes of S cells: the positives of each
    step; the negatives below it (and above the step before); and, if any ranking has such ties,
    the negatives level with it.
    """

    incidence: Incidence
    lengths: np.ndarray  # (rankings,): each one's steps, at least 1


@dataclass(frozen=True)
class Draws:
    """Resamples `first` onwards, each of which draws as many units as there are.

    The units are cut into blocks whose sizes are powers of two, up to 2^16. `landed` says how many
    draws fall in each block: the first `landed[r, 0]` of resample r in block 0, and so on. Draw j
    of resample b takes 16-bit word `16 * ceil(units / 16) * b + j` of
    `np.random.Philox(key=key).random_raw()` (little-endian), and picks the unit
    `block_starts[block] + (word & (block size - 1))`. No draw is rejected, and none is biased.
    """

    key: np.ndarray  # (2,) uint64
    block_starts: np.ndarray  # (blocks + 1,) int64, ending with the number of units
    first: int
    landed: np.ndarray  # (resamples, blocks) int64


class Resampler(Protocol):
    batch: int  # how many resamples to ask for at once
    threads: int  # how many batches may run side by side

    def run(self, draws: Draws | np.ndarray) -> tuple[list[np.ndarray], list[AreaSums]]:
        """Count resamples, given as draws or as (resamples, units) multiplicities below 2^31.

        Returns int64 (limbs, resamples, cells) for each table, and sums of shape
        (resamples, rankings) for each set of rankings.
        """


class Backend(Protocol):
    name: str

    def highest_label(self, stack: Stack, with_pred: bool) -> int:
        """The highest label of the samples that are not ignored, or -1: for inferring classes.

        Looks at the truth and, if asked, at predicted labels. Values that are not whole numbers
        from 0 to 2^63 - 1 are passed over; counting will refuse them.
        """

    def check(self, stack: Stack) -> None:
        """Raises `BadValues` if there are any."""

    def counter(self, wanted: Wanted, rules: Rules, models: int) -> Counter: ...

    def add_together(
        self, counters: Sequence[Any], stacks: Sequence[Stack], commit: Callable[[], object]
    ) -> None:
        """Add each stack to its counter and call `commit`: all of that or, on any error, none.

        Python raises Ctrl-C only in Python code, so the changes are made by one call into C.
        `commit` must be written in C too, as `partial(setattr, owner, name, value)` is.
        """

    def areas(self, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
        """Exact one-vs-rest areas, (models, columns); or (models, 1) with the columns pooled.

        Raises `BadValues`.
        """

    def curves(self, stack: Stack) -> Curves:
        """Raises `BadValues`."""

    def resampler(
        self,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Rankings],
        kinds: Collection[str],
    ) -> Resampler: ...

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """Row-major memory of this backend's own."""

    def copy(self, source: Array, target: Array) -> None:
        """Copy (models, *samples[, classes]) from anywhere into (models, samples[, classes]).

        `target` is a slice, along its second axis, of what `empty` gave, and has `source`'s dtype.
        On a GPU this does not wait; and it refuses to be captured in a graph, whose replays would
        all write to the same place.
        """
