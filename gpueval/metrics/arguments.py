"""The caller's arrays as columns of equal length, by way of the package's one input path."""

import sys
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpueval.inputs.ambiguity import check_indexes
from gpueval.inputs.array import Array
from gpueval.inputs.classes import find_classes
from gpueval.inputs.containers import to_column
from gpueval.inputs.objects import Column
from gpueval.inputs.options import Options
from gpueval.inputs.stack import MULTILABEL

NAMES, SCORE_NAMES = ("y_true", "y_pred"), ("y_true", "y_score")


class Inputs(NamedTuple):
    """Truth and predictions are each (N,), or (N, L) with L > 1."""

    truth: Column
    pred: Column
    weight: Array | None
    names: tuple[str, str]

    @property
    def rows(self) -> int:
        return self.truth.array.shape[0]

    @property
    def multilabel(self) -> bool:
        return len(self.truth.array.shape) == 2


def read_inputs(
    y_true: Any, y_pred: Any, sample_weight: Any, names: tuple[str, str] = NAMES
) -> Inputs:
    truth, pred = _read_rows(y_true, names[0]), _read_rows(y_pred, names[1])
    columns: dict[str, Column | None] = {names[0]: truth, names[1]: pred}
    rows, weight = truth.array.shape[0], None
    if sample_weight is not None:
        columns["sample_weight"] = given = _read_rows(sample_weight, "sample_weight")
        weight = given.array
        if given.strings is not None or len(weight.shape) != 1:
            raise ValueError("sample_weight must hold one number for each row.")
    for name, column in columns.items():
        if column is not None and column.array.shape[0] != rows:
            raise ValueError(
                f"{name} has {column.array.shape[0]:,} rows, but {names[0]} has {rows:,}. "
                "Pass one for each sample."
            )
    check_indexes(columns)
    return Inputs(truth, pred, weight, names)


def read_scores(y_true: Any, y_score: Any, sample_weight: Any, name: str = "y_score") -> Inputs:
    # Scores are dense, so a dense truth beside them takes no more than they do.
    y_true = y_true.toarray() if is_sparse(y_true) else y_true
    inputs = read_inputs(y_true, y_score, sample_weight, ("y_true", name))
    if inputs.pred.strings is not None:
        raise ValueError(f"{name} has strings, which are no scores. Pass numbers.")
    return inputs


def is_sparse(obj: Any) -> bool:
    if type(obj) is np.ndarray:
        return False
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(obj)


def read_column(obj: Any, name: str) -> Column:
    objects = isinstance(obj, np.ndarray) and obj.dtype.kind == "O" and obj.size
    if objects and isinstance(obj.flat[0], list | tuple | set | np.ndarray):
        raise ValueError(f"{name} holds a collection for each row. Pass a 0/1 matrix instead.")
    column = to_column(obj, name)
    if column.array.place == "dask":
        raise TypeError(f"{name} is a Dask array. Use gpueval.evaluate, or call {name}.compute().")
    if column.missing is not None:
        where = ", ".join(map(str, np.argwhere(column.missing)[0]))
        raise ValueError(f"{name}[{where}] is missing. Drop that row.")
    return column


def _read_rows(obj: Any, name: str) -> Column:
    if is_sparse(obj):
        if obj.ndim != 2 or obj.shape[1] < 2 or name not in NAMES:
            raise TypeError(
                f"{name} is sparse, which only a multi-label 0/1 matrix may be. "
                f"Pass {name}.toarray()."
            )
        column = Column(Array(obj, obj.dtype, "sparse"))
    else:
        column = read_column(obj, name)
    shape = column.array.shape
    if len(shape) not in (1, 2) or 0 in shape:
        raise ValueError(
            f"{name} has shape {shape}. Pass at least one row, as a vector or a matrix; "
            "gpueval.evaluate takes masks, sequences and many models."
        )
    if shape[1:] == (1,):
        column.array = column.array[:, 0]
    return column


def check_same_shape(inputs: Inputs) -> None:
    truth, pred, _, names = inputs
    if truth.array.shape != pred.array.shape:
        raise ValueError(
            f"{names[0]} has shape {truth.array.shape}, but {names[1]} has {pred.array.shape}. "
            "Pass two vectors of labels, or two multi-label matrices with the same columns."
        )
    if inputs.multilabel:
        if truth.strings is not None or pred.strings is not None:
            raise ValueError("A multi-label matrix holds 0 and 1, and this one has strings.")
        check_headers(inputs, MULTILABEL)


def check_headers(inputs: Inputs, task: str, labels: list | None = None) -> None:
    """Refuses data frames whose column names show that the columns are out of order."""
    columns = zip(inputs.names, inputs[:2], strict=True)
    headers = {n: c.headers for n, c in columns if c.headers and len(c.array.shape) == 2}
    if headers:
        classes = labels and tuple(x if isinstance(x, str) else int(x) for x in labels)
        sizes = {inputs.names[1]: inputs.pred.array.shape[1]}
        find_classes(Options(task, labels=classes or None), {}, sizes, headers, infer=True)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} is {value!r}. Use True or False.")
    return bool(value)


def number(value: Any, name: str, lowest: float, highest: float) -> float:
    if not (isinstance(value, Real) and lowest <= float(value) <= highest):
        raise ValueError(f"{name} is {value!r}. Pass a number from {lowest} to {highest}.")
    return float(value)
