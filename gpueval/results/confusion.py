"""`Confusion`: the counts of one or many models, and their metrics."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpueval.formulas.counts import Cells, Fill, weighted_kappa
from gpueval.formulas.decisions import of_confusion, of_whole_rows
from gpueval.formulas.names import KAPPA_POWERS, Metric
from gpueval.inputs.classes import Classes
from gpueval.inputs.containers import to_column
from gpueval.inputs.options import read_options
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.values import bad_weights
from gpueval.numerics.counts import Counts
from gpueval.numerics.limbs import lowest_position, stacked_digits
from gpueval.results import text
from gpueval.results.adding import add_counts
from gpueval.results.count_metrics import CountMetrics, read_only
from gpueval.results.display import Block, Displayed, Table, exclusion_note
from gpueval.results.frames import long_frame
from gpueval.results.naming import Naming, Place, axes_of
from gpueval.results.report import Report
from gpueval.types import ArrayLike, CountArray, Task

_MOST_REPORTS = 10
_SHOWN = ("precision", "recall", "f1")


class Confusion(CountMetrics, Displayed):
    """The counts of one or many models. Counts are attributes, and metrics are methods.

    Each has the shape (*models, [slices,] [classes]). `c[key]` picks models or, once there is one
    model, slices; iterating goes through the same. `a + b` merges the counts of other rows.

    Attributes
    ----------
    tp, fp, fn, tn, support : ndarray
        Each class against the rest: int64, or float64 under float weights.
    matrix : ndarray
        Rows are true and columns predicted.
    models, slices, labels
        The names along the axes.

    Examples
    --------
    >>> c = ge.confusion([0, 1, 1], {"old": [0, 0, 1], "new": [0, 1, 1]}, task="binary")
    >>> c.recall().tolist()
    [0.5, 1.0]
    >>> c["old"].matrix.tolist()
    [[1, 0], [1, 1]]
    """

    def __init__(self, counts: Counts, naming: Naming) -> None:
        self._counts, self._naming = counts, naming

    @classmethod
    def from_matrix(
        cls, matrix: ArrayLike, *, task: Task | str, labels: ArrayLike | None = None
    ) -> "Confusion":
        """Start from counts that you already have.

        Parameters
        ----------
        matrix : array-like
            Rows are true: (*models, 2, 2), (*models, C, C) or (*models, L, 2, 2), by task.
        task : {"binary", "multiclass", "multilabel"}
        labels : array-like, optional
            The classes, in the matrix's order.

        Returns
        -------
        Confusion

        Examples
        --------
        >>> print(ge.Confusion.from_matrix([[5, 1], [1, 3]], task="binary").recall())
        0.75
        """
        names = read_options(task, {"labels": labels}).labels
        column = to_column(matrix, "matrix")
        values, axes = column.array.numbers(), 3 if task == MULTILABEL else 2
        side = values.shape[-1] if task == MULTICLASS and values.ndim else 2
        if values.ndim < axes or values.shape[-2:] != (side, side) or values.size == 0:
            wanted = {BINARY: "2, 2", MULTICLASS: "C, C", MULTILABEL: "L, 2, 2"}[task]
            raise ValueError(
                f"matrix has shape {values.shape}. A {task} task needs (..., {wanted})."
            )
        if column.strings is not None or column.missing is not None or bad_weights(values).any():
            raise ValueError("matrix has a negative, infinite or missing value. Pass counts.")
        size, model_shape = values.shape[-axes], values.shape[:-axes]
        if names is not None and len(names) != size:
            raise ValueError(
                f"labels has {len(names)} classes, but matrix has {size}. Make them agree."
            )
        values, low = values.reshape(-1, *values.shape[-axes:]), None
        if values.dtype.kind == "f":
            largest = values.max(axis=tuple(range(1, axes + 1)), keepdims=True).astype(np.float64)
            low = lowest_position(largest)
        counts = Counts(
            {"matrix": stacked_digits(values, low)}, None if low is None else low.ravel()
        )
        names = None if names == tuple(range(size)) else names
        return cls(counts, Naming(Classes(task, size, names), model_shape, None, "numpy"))

    @property
    def matrix(self) -> CountArray:
        """Rows are true and columns predicted: (..., 2, 2), (..., C, C) or (..., L, 2, 2)."""
        if "matrix" not in self._counts:
            size = self._naming.classes.size
            raise ValueError(
                f"The {size:,} x {size:,} matrix was not built; per-class counts and metrics work "
                "without it. To have it, pass matrix=True."
            )
        return read_only(self._matrix)

    @property
    def tp(self) -> CountArray:
        """Positives predicted positive."""
        if self.task != MULTICLASS or "margins" in self._counts:
            return super().tp
        return read_only(self._values(self._counts["matrix"].diagonal(0, 2, 3)))

    @cached_property
    def _matrix(self) -> np.ndarray:
        return self._values(self._counts["matrix"])

    def _values(self, limbs: np.ndarray) -> np.ndarray:
        return self._naming.shaped(self._counts.value(limbs))

    @cached_property
    def _cells(self) -> Cells:
        if self.task != MULTICLASS:
            return Cells.of_matrices(self._matrix)
        margins = self._counts.margins()
        # In limbs, where it is exact: all the samples, less this class's tp, fn and fp.
        tn = np.add.reduce(margins[:, :, :2], (2, 3))[..., None] - np.add.reduce(margins, 2)
        known = self._values(margins)
        return Cells(known[..., 0, :], known[..., 2, :], known[..., 1, :], self._values(tn))

    @cached_property
    def _floats(self) -> Cells:
        return self._cells.as_floats(self._naming.has_class_axis)

    def _measure(self, metric: Metric, zero_division: Fill) -> np.ndarray:
        classes, name = self._naming.classes, metric.overall
        if metric.kappa_weights and classes.task == MULTICLASS:  # two classes have one distance
            if classes.inferred and classes.is_text:
                raise ValueError(
                    "A weighted kappa needs the order of the classes, and these strings were only "
                    "sorted. Pass labels=[...] from lowest to highest."
                )
            return weighted_kappa(self.matrix, KAPPA_POWERS[metric.kappa_weights])
        if classes.task == MULTILABEL and name in ("accuracy", "error"):
            if "rows" not in self._counts:
                raise ValueError(
                    f"Multi-label {name} counts whole rows, which per-label matrices do not show. "
                    "Use hamming_loss, or count the data with confusion()."
                )
            return of_whole_rows(name, self._values(self._counts["rows"]))
        return of_confusion(metric, self._floats, classes, zero_division)

    def __add__(self, other: "Confusion") -> "Confusion":
        if not isinstance(other, Confusion):
            return NotImplemented
        total = add_counts([(self._counts, self._naming), (other._counts, other._naming)])
        return Confusion(total.counts, total.naming)

    def __radd__(self, other: int) -> "Confusion":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __getitem__(self, key: Any) -> "Confusion":
        tables, naming = self._naming.pick_tables(key)
        return Confusion(self._counts.take(tables), naming)

    def __iter__(self) -> Iterator["Confusion"]:
        return (self[Place(i)] for i in range((*self._naming.shape, 1)[0]))

    def to_pandas(self) -> Any:
        """A data frame of counts, precision, recall and F1: a row for each model, slice and class.

        Examples
        --------
        >>> ge.confusion(list("aab"), list("abb"), task="multiclass").to_pandas()["tp"].to_dict()
        {'a': 1, 'b': 1}
        """
        columns = self._cells._asdict() | {"support": self.support}
        columns |= {name: self.metric(name) for name in _SHOWN}
        return long_frame(axes_of(self.tp.shape, self._naming, None), self._naming, columns)

    def _blocks(self) -> list[Block]:
        naming = self._naming
        if naming.slices is not None:
            names = [name + "_macro" * naming.has_class_axis for name in _SHOWN]
            values = {name: self.metric(name) for name in [*names, "accuracy"]}
            return Report(values, naming)._blocks()
        count, alone = math.prod(naming.shape), replace(naming, model_shape=(), models=None)
        blocks: list[Block] = []
        for place in range(min(count, _MOST_REPORTS)):
            counts = self._counts.take(np.array([place])) if naming.shape else self._counts
            title = naming.table_name(place) if naming.shape else None
            blocks.append(Table(Confusion(counts, alone)._rows_by_class(), title))
        more = [f"... and {count - len(blocks):,} more models: pick one with [i]."]
        return [*blocks, more * (count > len(blocks)), exclusion_note(naming)]

    def _rows_by_class(self) -> list[list]:
        source, classes, labels = self, self._naming.classes, self.labels
        if self.task == BINARY:
            both = replace(classes, task=MULTICLASS)
            source = Confusion(self._counts, replace(self._naming, classes=both))
        columns = [source.metric(name) for name in _SHOWN] + [source.support]
        rows: list[list] = [["", *_SHOWN, "support"]]
        rows += text.shortened(
            range(classes.size), lambda i: [labels[i], *(text.number(c[i]) for c in columns)]
        )
        rows.append([""])
        total = text.number((source.support * classes.averaged).sum())
        if self.task != MULTILABEL or "rows" in self._counts:
            rows.append(["accuracy", "", "", text.number(self.accuracy())])
        micro_is_accuracy = self.task != MULTILABEL and not classes.excluded
        for average in ("micro", "macro", "weighted")[micro_is_accuracy:]:
            means = [text.number(source.metric(f"{name}_{average}")) for name in _SHOWN]
            rows.append([f"{average} avg", *means, total])
        return rows
