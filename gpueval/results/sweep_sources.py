"""Where a `Sweep` gets its counts and areas. Arrays here are (models, columns, ...)."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np

from gpueval import limits
from gpueval.backends.protocol import Curves
from gpueval.formulas.areas import Pooled, curve_sums, grid_curves, pooled_columns
from gpueval.formulas.counts import Cells
from gpueval.formulas.points import ListedPoints
from gpueval.formulas.readings import Choice, Read, Reading, read_curves
from gpueval.inputs.stack import sample_blocks
from gpueval.inputs.thresholds import Grid
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.numerics.counts import Counts
from gpueval.numerics.limbs import from_limbs

_PIECE_CELLS = 1 << 16
_KEPT_CHOICES = 8  # each ranks the whole sweep; after so many, listing its curves once is cheaper
NO_PAIRS_ON_A_GRID = (
    "The one-vs-one AUC needs each class's scores apart, which a grid does not keep. "
    "Leave out thresholds."
)


class Areas(Protocol):
    def sums(self, pooled: Any) -> AreaSums:
        """Of each column or, as `Pooled` says, of one column that pools them."""

    def read(self, pooled: Any, readings: tuple[Reading, ...]) -> Read:
        """Of the same curves as `sums`."""

    def one_vs_one(self) -> np.ndarray:
        """(models, C, C): the AUC of each class's scores against each other class alone."""


class Ranker(Areas, Protocol):
    """Ranks scores of its own on request."""

    dtypes: list[np.dtype]

    @property
    def float_weights(self) -> bool: ...

    def curves(self) -> Curves: ...

    def best_points(self, choice: Choice) -> np.ndarray:
        """(curves, 3). The curves are numbered by model and then by column, as any bounds are."""


class GridSource:
    """Counts in the bins between a grid's thresholds."""

    def __init__(self, counts: Counts, grid: Grid) -> None:
        self._counts, self._grid = counts, grid
        self.thresholds = grid.values
        self._sums: dict[Pooled, AreaSums] = {}

    @cached_property
    def cells(self) -> Cells:
        bins, low = self._counts["grid"], self._counts.low
        places: Any = slice(-1)
        if not self._grid.even:
            places = self._grid.ascending.searchsorted(self.thresholds)
        shape = (*bins.shape[1:3], len(self.thresholds))
        cells = np.empty((4, *shape), np.int64 if low is None else np.float64)
        # In pieces, since under weights each count is several limbs until it is done.
        for block in sample_blocks(shape[:2], max(1, _PIECE_CELLS // shape[2])):
            passed = bins[:, *block].cumsum(axis=-1)
            below = passed[..., places]
            block_low = None if low is None else low[block[:1]]
            for first, limbs in ((0, passed[..., -1:] - below), (2, below)):
                counts = from_limbs(limbs, block_low)
                cells[first][block], cells[first + 1][block] = counts[:, :, 1], counts[:, :, 0]
        return Cells(*cells)

    def curve(self, pooled: Pooled = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """tp, fp and thresholds, from nothing predicted to everything."""
        thresholds = np.concatenate([[np.inf], self._grid.ascending[::-1], [-np.inf]])
        return *grid_curves(self._counts, pooled), thresholds

    def sums(self, pooled: Pooled) -> AreaSums:
        if pooled not in self._sums:
            self._sums[pooled] = curve_sums(*grid_curves(self._counts, pooled), (ROC, PR))
        return self._sums[pooled]

    def read(self, pooled: Pooled, readings: tuple[Reading, ...]) -> Read:
        bins, low = pooled_columns(self._counts["grid"], pooled, axis=2), self._counts.low
        bins = bins.sum(axis=2, keepdims=True) if pooled else bins
        points, parts = bins.shape[-1] + 1, []
        for block in sample_blocks(bins.shape[1:3], max(1, _PIECE_CELLS // points)):
            part = bins[:, *block]
            below = np.zeros((*part.shape[:-1], points), np.int64)
            np.cumsum(part, axis=-1, out=below[..., 1:])
            sides = [
                from_limbs(limbs[..., side, :], None if low is None else low[block[:1]]).reshape(-1)
                for limbs in (below[..., -1:] - below, below)
                for side in (1, 0)
            ]
            count = len(sides[0]) // points
            # The grid's thresholds give every point but the two ends.
            listed = ListedPoints(np.full(count, points), np.ones((count, 2), bool), Cells(*sides))
            parts.append(read_curves(listed, readings).reshape((count,)))
        return Read.concatenate(parts).reshape(bins.shape[1:3])

    def one_vs_one(self) -> np.ndarray:
        raise ValueError(NO_PAIRS_ON_A_GRID)


class ExactSource:
    """Ranks a private copy of the scores when it is asked, so that an area never builds a curve."""

    def __init__(self, ranker: Ranker) -> None:
        self.ranker, self.dtypes = ranker, ranker.dtypes
        self.sums, self.read, self.one_vs_one = ranker.sums, ranker.read, ranker.one_vs_one
        self._chosen: dict[tuple, np.ndarray] = {}

    def only(self, tables: np.ndarray, columns: int) -> "ExactSource":
        """Of these models' slices alone, whose curves are then not padded to the others' length."""
        return ExactSource(_PickedRanker(self, tables, columns))

    @cached_property
    def _listed(self) -> tuple[Curves, np.ndarray]:
        curves = self.ranker.curves()
        return curves, curves.lengths.cumsum()

    def some_curves(self, numbers: np.ndarray) -> Curves:
        curves, ends = self._listed
        return curves.take(numbers, ends)

    def longest_curves(self) -> np.ndarray:
        """How many points the longest curve of each model's slice has."""
        return self._listed[0].lengths.reshape(len(self.dtypes), -1).max(axis=1)

    def some_best_points(self, choice: Choice, numbers: np.ndarray, columns: int) -> np.ndarray:
        """Of some curves, which any bounds are for. A loop over all curves ranks them only once."""

        def for_all(bounds: np.ndarray) -> np.ndarray:
            spread = np.zeros(len(self.dtypes) * columns)
            spread[numbers] = bounds
            return spread

        # A curve that was picked twice may have two bounds.
        repeats = choice.by_curve and len(np.unique(numbers)) < len(numbers)
        if not repeats and len(self._chosen) < _KEPT_CHOICES:
            whole = choice.with_bounds(for_all)
            key = (
                whole.objective,
                *((*x[:2], np.asarray(x.bound).tobytes()) for x in whole.limits),
            )
            if key not in self._chosen:
                self._chosen[key] = self.ranker.best_points(whole)
            return self._chosen[key][numbers]
        return self.some_curves(numbers).best_points(choice)

    @cached_property
    def _padded(self) -> list[np.ndarray]:
        lengths, *fields = self.ranker.curves()
        tables = len(self.dtypes)
        shape = (tables, len(lengths) // tables if tables else 1, int(lengths.max(initial=1)))
        fields = fields if len(fields[-1]) else fields[:3]
        if lengths.min(initial=shape[2]) < shape[2]:
            way_out = "Pass thresholds=1000 for a grid, sweep fewer models, or pick one slice."
            limits.check_result_size(len(lengths) * shape[2], "Each array of this sweep", way_out)
            repeats = np.ones(lengths.sum(), np.intp)
            repeats[np.cumsum(lengths) - 1] += shape[2] - lengths
            fields = [np.repeat(field, repeats) for field in fields]
        return [field.reshape(shape) for field in fields]

    @property
    def thresholds(self) -> np.ndarray:
        return self._padded[0]

    @cached_property
    def cells(self) -> Cells:
        _, tp, fp, *rest = self._padded
        return Cells(tp, fp, *(rest or (tp[..., :1] - tp, fp[..., :1] - fp)))

    def curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        thresholds, tp, fp = (field[..., ::-1] for field in self._padded[:3])
        return tp, fp, thresholds


Source = GridSource | ExactSource


class _PickedRanker:
    """Some tables of an exact sweep, which does the ranking once for all who pick from it."""

    def __init__(self, whole: ExactSource, tables: np.ndarray, columns: int) -> None:
        self._whole, self._tables, self._columns = whole, tables, columns
        self._curves = (columns * tables[:, None] + np.arange(columns)).reshape(-1)
        self.dtypes = [whole.dtypes[table] for table in tables]
        self.float_weights = whole.ranker.float_weights

    def sums(self, pooled: Pooled) -> AreaSums:
        sums = self._whole.sums(pooled)
        fields = sums.positives, sums.negatives, sums.roc, sums.pr
        return AreaSums(*(field[self._tables] for field in fields))

    def read(self, pooled: Pooled, readings: tuple[Reading, ...]) -> Read:
        return Read(*(field[self._tables] for field in self._whole.read(pooled, readings)))

    def one_vs_one(self) -> np.ndarray:
        return self._whole.one_vs_one()[self._tables]

    def curves(self) -> Curves:
        return self._whole.some_curves(self._curves)

    def best_points(self, choice: Choice) -> np.ndarray:
        return self._whole.some_best_points(choice, self._curves, self._columns)
