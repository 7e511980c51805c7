"""`Calibration`: predicted probabilities against what happened, bin by bin."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gpueval.formulas.basis import SHARE
from gpueval.formulas.counts import AVERAGES, divide
from gpueval.formulas.intervals import check_confidence, score_interval
from gpueval.formulas.losses import ECE, loss_values
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTILABEL
from gpueval.numerics.amounts import relative_counts, relative_sums
from gpueval.numerics.counts import Counts
from gpueval.results import text
from gpueval.results.display import Block, Displayed, Table
from gpueval.results.frames import long_frame
from gpueval.results.naming import Named, Naming, Place, axes_of
from gpueval.statistics.probabilities import BINS, PREDICTED, Probabilities
from gpueval.types import Average, CountArray, Floats

_MOST_TABLES = 10  # that are printed
_ENDS = ("observed_low", "observed_high")


class Calibration(Named, Displayed):
    """What `calibration` gives. Its arrays are (*models, [slices,] [labels,] bins).

    In a multi-class task, a row stands for its highest probability, and is positive if that class
    is the true one. `result[name]` picks a model.

    Examples
    --------
    >>> result = ge.calibration([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.8], task="binary", bins=2)
    >>> result.count, result.observed
    (array([1, 3]), array([0.        , 0.66666667]))
    """

    def __init__(self, counts: Counts, naming: Naming, rows: np.ndarray) -> None:
        """`rows` (models and slices, labels, bins) is the effective number of rows in each bin."""
        self._counts, self._naming, self._rows = counts, naming, rows

    @property
    def _by_label(self) -> bool:
        return self._naming.classes.task == MULTILABEL

    def _shaped(self, values: np.ndarray) -> Any:
        return self._naming.shaped(values if self._by_label else values[:, 0])

    def _share(self, amounts: np.ndarray) -> Floats:
        return self._shaped(divide(amounts, relative_counts(self._counts[BINS].sum(axis=-1))))

    @property
    def edges(self) -> Floats:
        """(bins + 1,): bin i holds the probabilities above edge i, up to and with edge i + 1."""
        return Probabilities(bins=self._rows.shape[-1]).edges

    @property
    def count(self) -> CountArray:
        """The rows in each bin, or the sum of their weights."""
        return self._shaped(self._counts.value(self._counts[BINS].sum(axis=-1)))

    @property
    def predicted(self) -> Floats:
        """The mean probability in each bin; NaN in an empty one."""
        return self._share(relative_sums(self._counts[PREDICTED]))

    @property
    def observed(self) -> Floats:
        """The share of positives in each bin; NaN in an empty one."""
        return self._share(relative_counts(self._counts[BINS][..., 1]))

    def interval(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Wilson's interval of `observed` in each bin, for independent rows.

        Parameters
        ----------
        confidence : float
            The level of each bin's interval.

        Returns
        -------
        low, high : ndarray
            Shaped like `observed`. Under weights, a bin has Kish's effective number of rows.

        Examples
        --------
        >>> ge.calibration([1] * 20, [0.9] * 20, task="binary", bins=1).interval()[0].round(3)
        array([0.839])
        """
        check_confidence(confidence)
        share, rows = self.observed, self._shaped(self._rows)
        std_error = np.sqrt(divide(share * (1 - share), rows))
        return score_interval(share, std_error, SHARE, rows, np.inf, confidence)

    def ece(self, average: Average | None = None) -> Floats:
        """The expected calibration error: the rows' mean |observed - predicted| of their bin.

        Parameters
        ----------
        average : {"macro", "micro", "weighted"}, optional
            For a multi-label task, which otherwise gives a value for each label. "micro" pools
            the labels' bins.

        Returns
        -------
        ndarray
            (*models, [slices,] [labels]).

        Examples
        --------
        >>> print(ge.calibration([0, 1, 1, 1], [0.5] * 4, task="binary").ece())
        0.25
        """
        one_of(average, "average", AVERAGES)
        if average is not None and not self._by_label:
            raise ValueError(
                f"average is {average!r}, but only a multi-label task has an ECE for each label. "
                "Leave average out."
            )
        excluded = self._naming.classes.excluded
        return self._naming.shaped(loss_values(self._counts, ECE, average, excluded))

    def to_pandas(self) -> Any:
        """A data frame with a row for each model, slice, label and bin.

        Examples
        --------
        >>> list(ge.calibration([0, 1], [0.1, 0.6], task="binary").to_pandas())
        ['above', 'up_to', 'count', 'predicted', 'observed', 'observed_low', 'observed_high']
        """
        edges, columns = self.edges, self._columns()
        axes = axes_of(columns["count"].shape[:-1], self._naming, None)
        axes.append([("bin", range(len(edges) - 1))])
        return long_frame(axes, self._naming, {"above": edges[:-1], "up_to": edges[1:]} | columns)

    def _columns(self, confidence: float = 0.95) -> dict[str, np.ndarray]:
        columns = {"count": self.count, "predicted": self.predicted, "observed": self.observed}
        return columns | dict(zip(_ENDS, self.interval(confidence), strict=True))

    def _curve_name(self, place: int) -> str:
        """Of a row of bins, in row-major order; empty if there are no others."""
        table, label = divmod(place, self._rows.shape[1])
        names = [self._naming.table_name(table)] if self._naming.shape else []
        names += [str(self._naming.classes.labels[label])] if self._by_label else []
        return ", ".join(names)

    def __getitem__(self, key: Any) -> "Calibration":
        tables, naming = self._naming.pick_tables(key)
        return Calibration(self._counts.take(tables), naming, self._rows[tables])

    def __iter__(self) -> Iterator["Calibration"]:
        return (self[Place(i)] for i in range((*self._naming.shape, 1)[0]))

    def _blocks(self) -> list[Block]:
        edges, errors = self.edges, np.ravel(self.ece())
        columns = [column.reshape(-1, len(edges) - 1) for column in self._columns().values()]

        def row(curve: int, i: int) -> list:
            *cells, low, high = (column[curve, i] for column in columns)
            name = f"{edges[i]:.3g} to {edges[i + 1]:.3g}"
            return [name, *map(text.number, cells), text.interval(low, high)]

        blocks: list[Block] = []
        for curve, error in enumerate(errors[:_MOST_TABLES]):
            rows = [["bin", "count", "predicted", "observed", "95% interval"]]
            rows += text.shortened(np.flatnonzero(columns[0][curve]), partial(row, curve))
            name = self._curve_name(curve)
            blocks.append(Table(rows, f"{name}: " * bool(name) + f"ECE {text.number(error)}"))
        more = len(errors) - len(blocks)
        return [*blocks, [f"... and {more:,} more: to_pandas() has them all."] * bool(more)]
