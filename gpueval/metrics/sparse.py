"""Counts of multi-label matrices of which one or both are SciPy's, from their stored ones alone."""

import sys
from typing import Any

import numpy as np

from gpueval.formulas.counts import Cells
from gpueval.inputs.array import Array
from gpueval.inputs.values import Cause, bad_weights
from gpueval.metrics import engine
from gpueval.metrics.arguments import Inputs
from gpueval.numerics.limbs import (
    FLOAT_LIMBS,
    INTEGER_LIMBS,
    from_limbs,
    lowest_position,
    stacked_digits,
)

_BLOCK = 1 << 14  # weights whose digits stay in cache


class SparseCounter:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.classes = list(range(inputs.truth.array.shape[1]))
        self._truth = _ones(inputs.truth.array, inputs.names[0])
        self._pred = _ones(inputs.pred.array, inputs.names[1])
        self._both = self._truth.multiply(self._pred)
        self._weights = None if inputs.weight is None else _checked(inputs.weight.numbers())

    def per_class(self, chosen: list | None = None) -> Cells:
        matrices, size = (self._both, self._truth, self._pred), len(self.classes)
        if self._weights is None:
            both, true, predicted = (np.bincount(m.indices, minlength=size) for m in matrices)
            cells = _cells(both, true, predicted, self.inputs.rows)
        else:
            # Summed in limbs, as a backend sums them, so that a dense matrix has the same bits.
            digits, low = _digits(self._weights)
            both, true, predicted = ((ones.T @ digits).T for ones in matrices)
            limbs = _cells(both, true, predicted, np.einsum("ij->j", digits)[:, None])
            cells = Cells(*(from_limbs(cell, low) for cell in limbs))
        return cells if chosen is None else Cells(*(cell[chosen] for cell in cells))

    def per_row(self, chosen: list | None = None) -> Cells:
        matrices = (self._both, self._truth, self._pred)
        both, true, predicted = (
            np.diff((ones if chosen is None else ones[:, chosen]).indptr).astype(np.int64)
            for ones in matrices
        )
        return _cells(both, true, predicted, len(chosen or self.classes))

    def right_and_wrong(self) -> tuple[float, float]:
        cells = self.per_row()
        return engine.tally(cells.fp + cells.fn == 0, self.inputs.weight)


def _cells(both: np.ndarray, true: np.ndarray, predicted: np.ndarray, total: Any) -> Cells:
    return Cells(both, predicted - both, true - both, total - true - predicted + both)


def _digits(weights: np.ndarray) -> tuple[np.ndarray, int | None]:
    """Each weight's digits, (rows, limbs), and the position of the lowest."""
    low = int(lowest_position(float(weights.max()))) if weights.dtype.kind == "f" else None
    digits = np.empty((len(weights), INTEGER_LIMBS if low is None else FLOAT_LIMBS), np.int64)
    for start in range(0, len(weights), _BLOCK):
        digits[start : start + _BLOCK] = stacked_digits(weights[start : start + _BLOCK], low).T
    return digits, low


def _ones(array: Array, name: str) -> Any:
    """A CSR matrix that stores each 1 once, and nothing else."""
    data = array.data if array.place == "sparse" else array.numbers()
    data = data.astype(np.float32) if data.dtype == np.float16 else data  # SciPy has no float16
    matrix = sys.modules["scipy.sparse"].csr_array(data)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()  # it may share the caller's memory
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if (bad := matrix.data != 1).any():
        entry = bad.argmax()
        row = matrix.indptr.searchsorted(entry, "right") - 1
        raise ValueError(
            f"{name}[{row}, {matrix.indices[entry]}] is {matrix.data[entry]}, "
            + engine.REASONS[Cause.TRUE_LABEL]
        )
    ones = np.ones(len(matrix.data), np.int8)
    return type(matrix)((ones, matrix.indices, matrix.indptr), matrix.shape)


def _checked(weights: np.ndarray) -> np.ndarray:
    if (bad := bad_weights(weights)).any():
        row = bad.argmax()
        raise ValueError(f"sample_weight[{row}] is {weights[row]}, {engine.REASONS[Cause.WEIGHT]}")
    if not weights.any():
        raise ValueError(engine.NO_WEIGHT)
    return weights
