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
from gpueval.results.naming import Naming, Place


class Confusion(CountMetrics):
    """Counts are attributes and metrics are methods. Each has the model axes first."""

    def __init__(self, counts: Counts, naming: Naming) -> None:
        self._counts, self._naming = counts, naming

    @classmethod
    def from_matrix(cls, matrix: Any, *, task: str, labels: Any = None) -> "Confusion":
        """From counts whose rows are true: (..., 2, 2), (..., C, C) or (..., L, 2, 2), by task."""
        names = read_options(task, {"labels": labels}).labels
        column = to_column(matrix, "matrix")
        values, own = column.array.numbers(), 3 if task == MULTILABEL else 2
        side = values.shape[-1] if task == MULTICLASS and values.ndim else 2
        if values.ndim < own or values.shape[-2:] != (side, side) or values.size == 0:
            wanted = {BINARY: "2, 2", MULTICLASS: "C, C", MULTILABEL: "L, 2, 2"}[task]
            raise ValueError(
                f"matrix has shape {values.shape}. A {task} task needs (..., {wanted})."
            )
        if column.strings is not None or column.missing is not None or bad_weights(values).any():
            raise ValueError("matrix has a negative, infinite or missing value. Pass counts.")
        size, model_shape = values.shape[-own], values.shape[:-own]
        if names is not None and len(names) != size:
            raise ValueError(
                f"labels has {len(names)} classes, but matrix has {size}. Make them agree."
            )
        values, low = values.reshape(-1, *values.shape[-own:]), None
        if values.dtype.kind == "f":
            largest = values.max(axis=tuple(range(1, own + 1)), keepdims=True).astype(np.float64)
            low = lowest_position(largest)
        counts = Counts(
            {"matrix": stacked_digits(values, low)}, None if low is None else low.ravel()
        )
        names = None if names == tuple(range(size)) else names
        return cls(counts, Naming(Classes(task, size, names), model_shape, None, "numpy"))

    @property
    def matrix(self) -> Any:
        """Rows are true and columns predicted: (..., 2, 2), (..., C, C) or (..., L, 2, 2)."""
        if "matrix" not in self._counts:
            size = self._naming.classes.size
            raise ValueError(
                f"The {size:,} x {size:,} matrix was not built; per-class counts and metrics work "
                "without it. To have it, pass matrix=True."
            )
        return read_only(self._matrix)

    @property
    def tp(self) -> Any:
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
            matrix = self._matrix
            return Cells(matrix[..., 1, 1], matrix[..., 0, 1], matrix[..., 1, 0], matrix[..., 0, 0])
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
        index, naming = self._naming.pick(key)
        shape = self._naming.shape
        models = np.arange(math.prod(shape)).reshape(shape)[index]
        return Confusion(self._counts.take(np.ravel(models)), naming)

    def __iter__(self) -> Iterator["Confusion"]:
        return (self[Place(i)] for i in range((*self._naming.model_shape, 1)[0]))

    def __repr__(self) -> str:
        names, flat = self._naming.model_names(), replace(self._naming, model_shape=(), models=None)
        if not self._naming.model_shape:
            return self._report()
        parts = [
            f"{text.printable(name)}\n{Confusion(self._counts.take(np.array([i])), flat)._report()}"
            for i, name in enumerate(names[:10])
        ]
        if len(names) > 10:
            parts.append(f"... and {len(names) - 10} more models: pick one with [i].")
        return "\n\n".join(parts)

    def _report(self) -> str:
        source = self
        if self.task == BINARY:
            classes = replace(self._naming.classes, task=MULTICLASS)
            source = Confusion(self._counts, replace(self._naming, classes=classes))
        metrics = (source.precision, source.recall, source.f1)
        columns = [metric() for metric in metrics] + [source.support]
        rows: list[list] = [["", "precision", "recall", "f1", "support"]]
        for i in text.shortened(range(len(self.labels))):
            rows.append(
                ["..."] if i is None else [self.labels[i], *(text.number(c[i]) for c in columns)]
            )
        rows.append([""])
        total = text.number(source.support.sum())
        if self.task != MULTILABEL or "rows" in self._counts:
            rows.append(["accuracy", "", "", text.number(self.accuracy())])
        for average in ("micro", "macro", "weighted")[self.task != MULTILABEL :]:
            rows.append([f"{average} avg", *(text.number(m(average)) for m in metrics), total])
        return text.table(rows)
