"""Which lines a sweep becomes: one for each model and slice, or for each class of a single one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from gpueval.formulas.counts import mean_of_defined
from gpueval.inputs.options import one_of
from gpueval.plot.canvas import shown
from gpueval.plot.thinning import STRIPS, spread_by_rank, thinned
from gpueval.results.naming import Naming
from gpueval.results.sweep import Sweep

# How a curve runs between its points, as Matplotlib's draw styles.
STRAIGHT, STEP_BEFORE, STEP_AFTER = "default", "steps-pre", "steps-post"

_MOST_NAMED = 20  # lines that colours can tell apart
_HIGHLIGHTED = 10  # of more lines than that
_MOST_SLICES = 200  # more lines only blacken the picture

Curve = tuple[np.ndarray, np.ndarray]


class Series(NamedTuple):
    name: str
    table: int  # the place of its model and slice, in row-major order
    columns: list[int]  # several are drawn as their mean


class Selection:
    """The lines to draw, and the way from a sweep's arrays to each line's part of them."""

    def __init__(
        self, naming: Naming, areas: Callable[[], Any], average: str | None, for_class: Any
    ) -> None:
        """`areas` gives a value for each curve, by which too many slices are thinned."""
        count, labels = math.prod(naming.shape), naming.classes.labels.tolist()
        columns = list(range(len(labels) if naming.has_class_axis else 1))
        if not count:
            raise ValueError("This result has no slices, so there is nothing to draw.")
        self._shape = (count, len(columns))
        self.note = ""
        one_of(average, "average", ("macro", None))
        if not naming.has_class_axis and (average or for_class is not None):
            raise ValueError(
                "A binary task has one curve a model. Leave out average and for_class."
            )
        if for_class is not None:
            if average:
                raise ValueError(
                    "for_class picks one class, and average joins them. Pass only one."
                )
            if for_class not in labels:
                listed = f"{labels[:8]}{'...' * (len(labels) > 8)}"
                raise ValueError(f"for_class is {for_class!r}. Pass one of the labels, {listed}.")
            columns, self.note = [labels.index(for_class)], f"class {shown(for_class)}"
        sliced = naming.slices is not None
        by_class = count == 1 and len(columns) > 1 and not average
        self.kind = "classes" if by_class else "slices" if sliced else "models"
        if by_class:
            self.series = [Series(shown(labels[column]), 0, [column]) for column in columns]
            return
        if len(columns) > 1:
            columns = [column for column in columns if column not in naming.classes.excluded]
            self.note = "macro average"
        tables = list(range(count))
        if sliced and count > _MOST_SLICES:
            merit = mean_of_defined(areas().reshape(count, -1)[:, columns])
            tables = spread_by_rank(merit, _MOST_SLICES)
            self.note += ", " * bool(self.note) + f"{len(tables)} of {count:,} slices"
        self.series = [Series(shown(naming.table_name(i)), i, columns) for i in tables]

    def parts(self, values: np.ndarray) -> list[list[np.ndarray]]:
        """For each line, the row of each of its columns, from (*models, [classes,] points)."""
        rows = values.reshape(*self._shape, values.shape[-1])
        return [[rows[line.table, column] for column in line.columns] for line in self.series]

    def rows(self, sweep: Sweep, read: Callable[[Sweep], np.ndarray]) -> list[list[np.ndarray]]:
        """`parts` of what is read from a sweep, with no array of all slices by the longest."""
        if not sweep._has_ragged_slices:
            return self.parts(read(sweep))
        tables = {line.table for line in self.series}
        found = {table: read(sweep._alone(table)).reshape(self._shape[1], -1) for table in tables}
        return [[found[line.table][column] for column in line.columns] for line in self.series]

    def means(self, values: Any) -> np.ndarray:
        """For each line, the mean of its defined columns, from (*models, [classes])."""
        return mean_of_defined(np.array(self.parts(np.asarray(values)[..., None]))[..., 0])


class Drawing(NamedTuple):
    """A ROC or precision-recall plot, from a sweep or a report. Each field goes by line."""

    selection: Selection
    curves: list[Curve]
    style: str
    merit: np.ndarray  # which lines of a crowd get colours
    areas: list[np.ndarray]  # nothing, their estimates, or those and their low and high ends
    bands: list[list[np.ndarray]]  # nothing, or their low and high edges
    shares: np.ndarray  # of positives, as far as they are known
    note: str


def joined(xs: list[np.ndarray], ys: list[np.ndarray], style: str) -> Curve:
    """One curve, thinned; or the mean height of the defined ones, whose area is their mean area."""
    curves = [(x, y) for x, y in zip(xs, ys, strict=True) if not np.isnan(x[-1] + y[-1])]
    if not curves:
        return np.empty(0), np.empty(0)
    if len(curves) == 1:
        return thinned(*curves[0])
    grid = np.linspace(min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves), 2 * STRIPS)
    mean = sum(_heights(x, y, grid, style) for x, y in curves) / len(curves)
    start = np.mean([y[0] for _, y in curves])  # a curve may begin by rising straight up
    return np.append(grid[0], grid), np.append(start, mean)


def _heights(x: np.ndarray, y: np.ndarray, at: np.ndarray, style: str) -> np.ndarray:
    if style == STRAIGHT:
        return np.interp(at, x, y)
    places = x.searchsorted(at) if style == STEP_BEFORE else x.searchsorted(at, "right") - 1
    return y[places.clip(0, len(y) - 1)]


def draw(
    ax: Axes, curves: list[Curve], labels: list[str], merit: np.ndarray, kind: str, style: str
) -> list[Line2D]:
    """Of too many lines, the best models, or the worst classes or slices, get colours."""
    named, others, lines = list(range(len(curves))), [], {}
    if len(curves) > _MOST_NAMED:
        order = np.argsort(-merit if kind == "models" else merit, kind="stable").tolist()
        named, others = order[:_HIGHLIGHTED], order[_HIGHLIGHTED:]
    for place, i in enumerate(named):
        # The ten strong colours of the palette come first, then their pale twins.
        colour = colormaps["tab20"](2 * place % 20 + place // 10) if len(named) > 10 else None
        (lines[i],) = ax.plot(*curves[i], label=labels[i], color=colour, ds=style, lw=1.4)
    rest = f"{len(others):,} other {kind}"
    for i in others:
        label = rest if i == others[0] else None
        (lines[i],) = ax.plot(*curves[i], label=label, color="0.8", ds=style, lw=0.6, zorder=1.6)
    return [lines[i] for i in range(len(curves))]
