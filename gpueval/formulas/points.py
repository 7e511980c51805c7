"""The points of many curves, in many resamples, which are only counted where they are asked for."""

from collections.abc import Callable, Iterator

import numpy as np

from gpueval.formulas.counts import Cells

_PIECE_VALUES = 1 << 15  # so that the formulas' temporaries stay in cache
# Curves are steady if they weigh less than so many of their lightest rows. A rate is off by ten
# roundings at most, which is then less than half of what one row adds to it.
STEADY_RANGE = 2.0**48


class CurvePoints:
    """Curves end to end, each from "everything is positive" up the thresholds to "nothing is".

    A place is a point's number among them all. Resamples lie along the last axis of every count.
    `barred` (curves, 2) says whether no threshold gives a curve's first point, and its last.
    `steady` promises that rounding cannot put the recalls or FPRs of two points in the wrong order.
    """

    positives: np.ndarray  # (curves, resamples): int64, or float64 under float weights
    negatives: np.ndarray

    def __init__(self, lengths: np.ndarray, barred: np.ndarray, steady: bool) -> None:
        self.steady = steady
        self.lengths, self.starts = lengths, lengths.cumsum() - lengths
        ends = self.starts + barred[:, 0], self.starts + lengths - 1 - barred[:, 1]
        self.reachable = np.stack(ends, axis=1)  # the first and last place that a threshold gives

    @property
    def resamples(self) -> int:
        return self.positives.shape[1]

    def at(self, places: np.ndarray) -> Cells:
        """The counts at places (curves, any, 1 or resamples), as (curves, any, resamples)."""
        raise NotImplementedError

    def along(self, places: np.ndarray) -> Cells:
        """The counts (places, resamples) at the same places in every resample."""
        raise NotImplementedError

    def within(self, places: np.ndarray) -> np.ndarray:
        """Places (curves, any, any), moved to the nearest point of their own curves."""
        starts = self.starts[:, None, None]
        return np.minimum(np.maximum(places, starts), starts + self.lengths[:, None, None] - 1)

    def first_where(self, holds: Callable[[Cells], np.ndarray], tests: int = 1) -> np.ndarray:
        """(curves, tests, resamples): the first place where each test holds, by bisection.

        A test that holds must hold at every later point. If it never does, its place is the one
        after the curve's last.
        """
        failed = np.empty((len(self.lengths), tests, self.resamples), np.intp)
        failed[...] = self.starts[:, None, None] - 1
        last = (self.starts + self.lengths - 1)[:, None, None]
        for bit in reversed(range(int(self.lengths.max(initial=0)).bit_length())):
            tried = np.minimum(failed + (1 << bit), last)
            failed = np.where(holds(self.at(tried)), failed, tried)
        return failed + 1

    def pieces(
        self, first: np.ndarray, last: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each curve's places from `first` to `last`, a few at a time.

        Gives the curves in a piece, how many places each has there, and those places.
        """
        curves = np.flatnonzero(first <= last)
        sizes = (last + 1 - first)[curves]
        ends, step = sizes.cumsum(), max(1, _PIECE_VALUES // self.resamples)
        starts, total = ends - sizes, int(sizes.sum())
        for start in range(0, total, step):
            stop = min(start + step, total)
            part = slice(ends.searchsorted(start, "right"), starts.searchsorted(stop))
            lengths = np.minimum(ends[part], stop) - np.maximum(starts[part], start)
            shifts = (first[curves[part]] - starts[part]).repeat(lengths)
            yield curves[part], lengths, np.arange(start, stop) + shifts


class ListedPoints(CurvePoints):
    """The data's own curves, as one resample. fn and tn are empty if they follow from the rest."""

    def __init__(self, lengths: np.ndarray, barred: np.ndarray, cells: Cells) -> None:
        whole = cells.tp.dtype.kind != "f"
        firsts = lengths.cumsum() - lengths
        rows = cells.tp.take(firsts) + cells.fp.take(firsts)
        super().__init__(lengths, barred, bool(whole and rows.max(initial=0) < STEADY_RANGE))
        self._cells = cells
        self.positives, self.negatives = (side.take(firsts)[:, None] for side in cells[:2])

    def _counts(self, places: np.ndarray, starts: np.ndarray) -> Cells:
        tp, fp, fn, tn = self._cells
        if len(fn):
            return Cells(*(cell.take(places) for cell in (tp, fp, fn, tn)))
        hits, alarms = tp.take(places), fp.take(places)
        return Cells(hits, alarms, tp.take(starts) - hits, fp.take(starts) - alarms)

    def at(self, places: np.ndarray) -> Cells:
        return self._counts(places, self.starts[:, None, None])

    def along(self, places: np.ndarray) -> Cells:
        curves = self.starts.searchsorted(places, "right") - 1
        return self._counts(places[:, None], self.starts.take(curves)[:, None])
