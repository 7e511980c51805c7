"""How much data a metric rests on, from the counts. Every array may have any leading axes."""

from typing import NamedTuple

import numpy as np

from gpueval.formulas import basis as bases
from gpueval.formulas.basis import Basis
from gpueval.formulas.counts import PER_MODEL, Cells, divide, sum_classes
from gpueval.formulas.names import Metric
from gpueval.formulas.readings import BestValue
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL

UNSEEN_ERRORS = 4.0  # about z² at 95%: so many errors may be missing from the data by chance
FEWEST_DEGREES = 0.1  # one unit has none, and Student's t is then as good as infinite


class Sides(NamedTuple):
    """Effective numbers of rows, or of groups: Kish's (sum of weights)² / (sum of squares)."""

    positives: np.ndarray  # (..., classes)
    negatives: np.ndarray
    whole: np.ndarray  # (...)


class Totals(NamedTuple):
    """What intervals need to know of the data. A binary task has a class axis of one."""

    task: str
    cells: Cells  # floats of any scale; with no decisions, the positives are tp and the rest tn
    rows: Sides | None  # None if the cells are plain counts of rows
    units: Sides | None  # None if rows are drawn, and not groups or images
    whole: np.ndarray  # the effective number of all the rows
    averaged: np.ndarray | bool = True  # for each class, whether averages take it in

    def both_sides(self) -> "Totals":
        """Binary totals as those of two classes."""

        def turned(sides: Sides) -> Sides:
            pair = np.concatenate([sides.negatives, sides.positives], axis=-1)
            return Sides(pair, pair[..., ::-1], sides.whole)

        cells = Cells(*(cell[..., 0] for cell in self.cells)).both_sides()
        rows, units = (sides and turned(sides) for sides in (self.rows, self.units))
        return Totals(MULTICLASS, cells, rows, units, self.whole, self.averaged)

    def of_classes(self, classes: np.ndarray) -> "Totals":
        rows, units = (
            sides
            and Sides(sides.positives[..., classes], sides.negatives[..., classes], sides.whole)
            for sides in (self.rows, self.units)
        )
        cells = Cells(*(cell[..., classes] for cell in self.cells))
        averaged = self.averaged if isinstance(self.averaged, bool) else self.averaged[classes]
        return Totals(self.task, cells, rows, units, self.whole, averaged)


class Evidence(NamedTuple):
    """Each array broadcasts to the metric's shape."""

    size: np.ndarray  # the rows of a plain proportion that one error would move as far
    rows: np.ndarray  # the effective number of rows that the metric rests on
    units: np.ndarray  # the same of independent units: `rows`, or fewer if rows come in groups

    def degrees(self) -> np.ndarray:
        """The degrees of freedom of a standard error."""
        return np.maximum(self.units - 1, FEWEST_DEGREES)

    def degrees_beyond_rows(self) -> np.ndarray | float:
        """Those that a score interval still needs, since it allows for few rows by itself."""
        if self.units is self.rows:
            return np.inf
        excess = 1 / self.degrees() - 1 / np.maximum(self.rows - 1, FEWEST_DEGREES)
        return 1 / np.maximum(excess, 1e-12)

    def size_given(self, errors_seen: np.ndarray | float) -> np.ndarray:
        """`size`, lowered towards one row for each group while few groups have shown errors.

        Until then nothing shows that a group's rows do not all err together.
        """
        if self.units is self.rows:
            return self.size
        doubt = UNSEEN_ERRORS / (UNSEEN_ERRORS + errors_seen)
        return self.size * divide(self.units, self.rows, 1.0) ** doubt


def is_proportion(metric: Metric, task: str) -> bool:
    """Whether a metric counts some rows out of others, so that its variance is binomial."""
    of_cells = task == MULTILABEL and metric.overall == "hamming_loss"
    return metric.basis.proportion and metric.average is None and not of_cells


def takes_exclusions(metric: Metric) -> bool:
    """Whether a metric is an average that `exclude_classes` leaves classes out of."""
    return metric.average is not None or metric.overall == "balanced_accuracy"


def evidence_for(metric: Metric, totals: Totals, per_class: bool) -> Evidence:
    """`per_class`: whether the metric's values end in a class axis."""
    basis, average, task = metric.basis, metric.average, totals.task
    if not takes_exclusions(metric):
        totals = totals._replace(averaged=True)
    if task == MULTILABEL and metric.overall == "hamming_loss":
        average = "micro"
    elif basis == bases.ALL_ROWS or (basis == bases.MEAN_OF_ROWS and task != MULTILABEL):
        units = totals.whole if totals.units is None else totals.units.whole
        return Evidence(totals.whole, totals.whole, units)
    elif task == MULTICLASS and metric.overall == "balanced_accuracy":
        basis = bases.POSITIVES
    elif task == BINARY and metric.overall == "balanced_accuracy" and totals.averaged is not True:
        basis, average = bases.POSITIVES, "macro"
    elif task == MULTICLASS and metric.overall is not None:
        average = "weighted"
    if task == BINARY and (average is None or metric.area is not None):
        size, rows, units = of_each_class(basis, totals)
        shown = rows[..., 0]
        return Evidence(size[..., 0], shown, shown if units is rows else units[..., 0])
    totals = totals.both_sides() if task == BINARY else totals
    each = of_each_class(basis, totals)
    return each if per_class else _of_average(each, basis, totals, average)


def of_each_class(basis: Basis, totals: Totals) -> Evidence:
    rows, units = zip(*(_of_part(part, totals) for part in basis.parts), strict=True)
    sizes = rows
    if basis.hit_weight != 1:
        shares = (_share_left(part, basis.hit_weight, totals.cells) for part in basis.parts)
        sizes = tuple(count * share for count, share in zip(rows, shares, strict=True))
    if len(rows) == 1:
        return Evidence(basis.worth * sizes[0], rows[0], units[0])
    both = of_two_sides(rows[0], rows[1], basis.worth)
    if sizes is not rows:
        both = both._replace(size=of_two_sides(sizes[0], sizes[1], basis.worth).size)
    if totals.units is None:
        return both
    fewest = np.minimum(both.rows, totals.units.whole[..., None])
    return both._replace(units=np.minimum(of_two_sides(*units).rows, fewest))


def _share_left(part: tuple[str, ...], hit_weight: float, cells: Cells) -> np.ndarray:
    """How much of a perfect model's size is left, since a row moves a weak model's value further.

    Of n rows, one error takes 1 / 2n from an F1 of 1, but one hit adds 2 / n to an F1 of 0.
    """
    hits = divide(getattr(cells, part[0]), _amount(cells, part, cells._fields), 0.0)
    return ((1 + (hit_weight - 1) * hits) / hit_weight) ** 2


def of_two_sides(first: np.ndarray, second: np.ndarray, worth: float = 1.0) -> Evidence:
    """For the mean of two proportions, of so many rows each. A side with none is left out."""
    first, second = np.where(first > 0, first, 1e100), np.where(second > 0, second, 1e100)
    one, other = 1 / first, 1 / second  # how much of the variance each side is likely to hold
    variance = one + other
    some = variance > 1e-99
    rows = some * variance * variance / (one**3 + other**3)  # by Satterthwaite's rule
    return Evidence(some * 4 * worth / variance, rows, rows)


def _amount(cells: Cells, names: tuple[str, ...], among: tuple[str, ...]) -> np.ndarray:
    chosen = [getattr(cells, name) for name in names if name in among]
    return sum(chosen[1:], chosen[0]) if chosen else np.zeros(cells.tp.shape)


def _of_part(part: tuple[str, ...], totals: Totals) -> tuple[np.ndarray, np.ndarray]:
    """A part's effective rows and units, if its rows are spread like the others of their side."""
    cells = totals.cells
    amount = _amount(cells, part, cells._fields)
    if totals.rows is None:
        return amount, amount
    shares = [divide(_amount(cells, part, side), amount, 0.0) for side in bases.BOTH_SIDES.parts]
    sides = cells.tp + cells.fn, cells.fp + cells.tn
    inverse = sum(
        share * divide(divide(side, amount, 0.0), count, 0.0)
        for share, side, count in zip(shares, sides, totals.rows[:2], strict=True)
    )
    rows = divide(np.ones(1), inverse, 0.0)
    if totals.units is None:
        return rows, rows
    inverse = sum(
        divide(share * share, count, 0.0)
        for share, count in zip(shares, totals.units[:2], strict=True)
    )
    units = np.minimum(divide(np.ones(1), inverse, 0.0), totals.units.whole[..., None])
    return rows, np.minimum(units, rows)


def _of_average(each: Evidence, basis: Basis, totals: Totals, average: str | None) -> Evidence:
    cells = totals.cells
    weights = _amount(cells, basis.parts[0], cells._fields)
    if average == "weighted":
        weights = (weights > 0) * (cells.tp + cells.fn)
    elif average != "micro":
        seen = totals.task == MULTILABEL or cells.tp + cells.fp + cells.fn > 0
        weights = 1.0 * ((weights > 0) & seen)
    weights = weights * totals.averaged
    squares = divide(weights, sum_classes(weights)[..., None], 0.0) ** 2
    size, rows, units = (
        divide(np.ones(()), sum_classes(divide(squares, count, 0.0)), 0.0) for count in each
    )
    if totals.task == MULTICLASS:  # a row has one prediction, where a multi-label row has many
        size, rows = size / (1 + basis.both_errors), np.minimum(rows, totals.whole)
    # The classes share their rows, so together they have no more units than the data.
    whole = totals.whole if totals.units is None else totals.units.whole
    return Evidence(size, rows, np.minimum(units, whole))


def fill_in_resamples(metric: Metric, totals: Totals) -> np.ndarray | None:
    """What 0 / 0 gives in a resample: NaN if the data defines the ratio, and else the data's 0."""
    cells, task = totals.cells, totals.task
    if isinstance(metric.reading, BestValue):
        cells = Cells(*map(sum_classes, cells)) if metric.average == "micro" else cells
        lacking = metric.reading.lacks_rows(cells.tp + cells.fn, cells.fp + cells.tn)
        return np.where(lacking, 0.0, np.nan)
    if task == BINARY:
        cells = Cells(*(cell[..., 0] for cell in cells))
    if metric.ratio is not None:
        cells = cells.both_sides() if task == BINARY and metric.average else cells
        if metric.average == "micro":
            cells = Cells(*(sum_classes(cell * totals.averaged) for cell in cells))
        return np.where(metric.ratio(cells)[1] == 0, 0.0, np.nan)
    if metric.overall is None or (denominator := PER_MODEL[metric.overall].denominator) is None:
        return None
    add_up = sum_classes if task == MULTICLASS else np.asarray
    return np.where(denominator(cells, add_up) == 0, 0.0, np.nan)
