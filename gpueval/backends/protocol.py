"""What a backend must do. Every answer is on the host, and has the same bits on every backend."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from gpueval.backends.batches import Batch
from gpueval.backends.encoded import Encoder, Incidence
from gpueval.formulas.delong import PlacementSums
from gpueval.formulas.operating_points import best_listed
from gpueval.formulas.readings import Choice, Read, Reading
from gpueval.inputs.array import Array
from gpueval.inputs.stack import Stack
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.counts import Counts
from gpueval.statistics.wanted import Wanted


class Skipped(NamedTuple):
    """The bad rows that a counter met and left out of every table."""

    rows: np.ndarray  # (models,) int64: how many, whatever their weights
    first_add: int  # the first call of `add` that had one, from 1; a graph's replay is a call
    cause: int  # the lowest `Cause` in that call


Job = tuple[Stack, Wanted]
Counted = tuple[Counts, Skipped | None]
Result = TypeVar("Result")

# What is ranked: each column alone, a model's columns as one, or each ordered pair of classes.
EACH, POOLED, PAIRS = "each", "pooled", "pairs"


class Tally(Protocol):
    """Running counts of batches that are alike in their stacks' models, task and classes."""

    @property
    def add(self) -> Callable[[Sequence[Stack], Callable[[], object]], None]:
        """`add(stacks, commit)` counts a batch and calls `commit`: all of that, or else none.

        Python raises Ctrl-C only in Python code, so the changes are made by one call into C.
        `commit` must be written in C too, as `partial(setattr, owner, name, value)` is. Bad values
        are treated as in `Backend.count`.
        """

    def read(self) -> Counted:
        """The counts so far, which later batches do not change."""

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

    def take(self, numbers: np.ndarray, ends: np.ndarray | None = None) -> "Curves":
        """Some of the curves. `ends` is the running sum of the lengths, if that is known."""
        ends, lengths = self.lengths.cumsum() if ends is None else ends, self.lengths[numbers]
        points = np.arange(lengths.sum()) + (ends[numbers] - lengths.cumsum()).repeat(lengths)
        return Curves(lengths, *(field[points] if len(field) else field for field in self[1:]))

    def best_points(self, choice: Choice) -> np.ndarray:
        """As `Backend.best_points` gives them."""
        lengths, *fields = self
        if not len(self.fn):
            firsts = lengths.cumsum() - lengths
            fields[3:] = [above[firsts].repeat(lengths) - above for above in (self.tp, self.fp)]
        return best_listed(choice, lengths, fields)


class Resampler(Protocol):
    batch: int  # how many resamples to ask for at once
    threads: int  # how many batches may run side by side

    def run(self, draws: Batch) -> tuple[list[np.ndarray], list[Any]]:
        """Count a batch of resamples, whose multiplicities are below 2^31.

        Returns int64 (limbs, resamples, cells) for each table, and for each set of rankings an
        `AreaSums` or a `Read` of shape (resamples, rankings).
        """


class Backend(Encoder, Protocol):
    """It accumulates statistics, ranks scores and counts resamples.

    For a stack with slices, every model below stands for its slices in turn, each of which has
    the bits of its rows alone. So under float weights each has its own position of limb 0.
    """

    name: str
    device: int | None  # the GPU whose memory it works in

    def highest_label(self, stack: Stack, with_pred: bool) -> int:
        """The highest label of the samples that are not ignored, or -1: for inferring classes.

        Looks at the truth and, if asked, at predicted labels. Values that are not whole numbers
        from 0 to 2^63 - 1 are passed over; counting will refuse them.
        """

    def check(self, stack: Stack) -> None:
        """Raises `BadValues` if there are any."""

    def count(self, jobs: Sequence[Job]) -> Callable[[], Counted]:
        """Starts counting, and gives a function that waits for the counts of all the jobs' models.

        No reference to the stacks is kept. On bad values a backend either raises `BadValues`, or
        leaves the bad rows out and goes on without waiting. The function may be called again.
        """

    def tally(self, jobs: Sequence[Job]) -> Tally:
        """Empty counts for batches like these stacks, which have no slices."""

    def each(self, work: Callable[[Stack], Result], stacks: list[Stack]) -> list[Result]:
        """Some ranking work on the stacks' models, in order. The backend may first join stacks."""

    def areas(self, stack: Stack, kinds: Collection[str], pooled: bool) -> AreaSums:
        """Exact one-vs-rest areas, (models, columns); or (models, 1) with the columns pooled.

        Raises `BadValues`.
        """

    def curves(self, stack: Stack) -> Curves:
        """Raises `BadValues`."""

    def read(self, stack: Stack, readings: Sequence[Reading], pooled: bool) -> Read:
        """Of the exact curves, shaped as `areas` are. Raises `BadValues`."""

    def best_points(self, stack: Stack, choice: Choice) -> np.ndarray:
        """(models * columns, 3) of a checked stack, as `formulas.operating_points` describes them.

        A bound that is an array has one value for each of those curves.
        """

    def one_vs_one(self, stack: Stack) -> np.ndarray:
        """(models, C, C): the AUC of each class's scores against each other class alone."""

    def placement_sums(self, stacks: list[Stack], pairwise: bool) -> PlacementSums:
        """For DeLong's test, of binary stacks with one sample axis and no weights or slices.

        With `pairwise` the products are those of every pair of models, which must share a truth.
        Raises `BadValues`.
        """

    def right_together(self, jobs: Sequence[Job]) -> np.ndarray:
        """For McNemar's test: on how many rows both of two models are right, or in their top k.

        The stacks are checked, share a truth, and have one sample axis and no weights or slices.
        One more model, which comes last, is right on every row that is not ignored.
        """

    def rankings(
        self,
        stack: Stack,
        mode: str,
        units: np.ndarray | None,
        grid: np.ndarray | None,
        roc_only: bool,
        readings: Sequence[Reading],
    ) -> list:
        """A checked stack's rankings, in the order model, column, other class (for pairs), slice.

        They come in groups, which only this backend's `resampler` can read.

        A `grid` ranks scores by their bins. `units` is each sample's unit; None if each is one.
        With `readings`, the rankings give those in place of their areas.
        """

    def resampler(
        self,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence,
        kinds: Collection[str],
    ) -> Resampler: ...

    def refuse_capture(self, arrays: Sequence[Array], why: str) -> None:
        """Raises a `RuntimeError` if work on these arrays would now go into a CUDA graph."""

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """Row-major memory of this backend's own."""

    def copy(self, source: Array, target: Array) -> None:
        """Copy (models, *samples[, classes]) from anywhere into (models, samples[, classes]).

        `target` is a slice, along its second axis, of what `empty` gave, and has `source`'s dtype.
        On a GPU this does not wait; and it refuses to be captured in a graph, whose replays would
        all write to the same place.
        """
