"""Counts of two dense multi-label 0/1 matrices."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpueval.formulas.counts import Cells
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTILABEL, Rules
from gpueval.metrics import engine
from gpueval.metrics.arguments import Inputs
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float

_ROWS = 1 << 15  # counted at once, when each has counts of its own


class IndicatorCounter:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.classes = list(range(inputs.truth.array.shape[1]))

    @cached_property
    def _counts(self) -> Counts:
        """Every column's counts. Making them checks every value."""
        truth, pred = self.inputs.truth.array, self.inputs.pred.array
        rules = Rules(MULTILABEL, len(self.classes), probabilities=True)
        stack = engine.one_model(truth, pred, self.inputs.weight, rules)
        as_labels = engine.one_model(truth, pred, None, engine.BINARY_LABELS)
        with engine.explaining(self.inputs.names, as_labels, stack):
            if is_float(pred.dtype):  # a backend would threshold 0.3, which is no label
                engine.count(as_labels, engine.MATRIX)
            return engine.count(stack, engine.AT_HALF)

    def per_class(self, chosen: list | None = None) -> Cells:
        matrix = self._counts.value(self._counts["matrix"])[0]
        return Cells.of_matrices(matrix if chosen is None else matrix[chosen])

    def right_and_wrong(self) -> tuple[float, float]:
        wrong, right = self._counts.value(self._counts["rows"])[0].tolist()
        return float(right), float(wrong)

    def per_row(self, chosen: list | None = None) -> Cells:
        """Each row's unweighted counts over its labels: a column's, with the axes swapped."""
        _ = self._counts
        matrix = np.zeros((self.inputs.rows, 2, 2), np.int64)
        for start in range(0, len(matrix), _ROWS):
            rows = slice(start, start + _ROWS)
            for truth, pred in self._pieces(rows, chosen):
                swapped = truth.transpose((1, 0)), pred.transpose((1, 0))
                stack = engine.one_model(*swapped, None, Rules(MULTILABEL, truth.shape[0]))
                matrix[rows] += engine.count(stack, engine.AT_HALF)["matrix"][0, 0]
        return Cells.of_matrices(matrix)

    def _pieces(self, rows: slice, chosen: list | None) -> Iterator[tuple[Array, Array]]:
        truth, pred = self.inputs.truth.array[rows], self.inputs.pred.array[rows]
        if chosen is None:
            yield truth, pred
        elif truth.place == pred.place == "host":
            yield truth[:, chosen], pred[:, chosen]
        else:  # a view of GPU memory can only be sliced
            ordered = np.sort(chosen)
            for run in np.split(ordered, np.flatnonzero(np.diff(ordered) != 1) + 1):
                columns = slice(int(run[0]), int(run[-1]) + 1)
                yield truth[:, columns], pred[:, columns]
