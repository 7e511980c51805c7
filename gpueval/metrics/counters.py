"""Which counter reads a pair of targets, and the counts that `labels` and `average` ask of it."""

from typing import Any

import numpy as np

from gpueval.formulas.counts import Cells
from gpueval.metrics.arguments import NAMES, check_same_shape, read_inputs
from gpueval.metrics.classes import ClassCounter
from gpueval.metrics.indicators import IndicatorCounter
from gpueval.metrics.labels import read_labels
from gpueval.metrics.sparse import SparseCounter

Counter = ClassCounter | IndicatorCounter | SparseCounter


def counter_for(y_true: Any, y_pred: Any, sample_weight: Any) -> Counter:
    inputs = read_inputs(y_true, y_pred, sample_weight)
    check_same_shape(inputs)
    if not inputs.multilabel:
        return ClassCounter(inputs)
    if "sparse" in (inputs.truth.array.place, inputs.pred.array.place):
        return SparseCounter(inputs)
    return IndicatorCounter(inputs)


def match_counter_for(y_true: Any, y_pred: Any, sample_weight: Any) -> Counter:
    """For metrics that ask only which rows match, so that strings are compared and not encoded."""
    text = all(type(side) is np.ndarray and side.dtype.kind == "U" for side in (y_true, y_pred))
    if text and y_true.shape == y_pred.shape == (y_true.size,):
        y_true, y_pred = np.ones(y_true.shape, bool), y_true == y_pred
    return counter_for(y_true, y_pred, sample_weight)


def class_counter_for(
    function: str, y_true: Any, y_pred: Any, sample_weight: Any, names: tuple[str, str] = NAMES
) -> ClassCounter:
    inputs = read_inputs(y_true, y_pred, sample_weight, names)
    check_same_shape(inputs)
    if inputs.multilabel:
        raise ValueError(
            f"{inputs.names[0]} has shape {inputs.truth.array.shape}, but {function} takes one "
            "label for each row. For one-hot rows pass argmax(1); for multi-label data use "
            "gpueval.confusion."
        )
    return ClassCounter(inputs)


def chosen_labels(counter: Counter, labels: Any) -> list | None:
    if labels is None:
        return None
    chosen, size = read_labels(labels, counter.classes), len(counter.classes)
    if counter.inputs.multilabel and not 0 <= min(chosen) <= max(chosen) < size:
        raise ValueError(
            f"labels runs from {min(chosen)} to {max(chosen)}, but the labels of multi-label data "
            f"are its column numbers, 0 to {size - 1}."
        )
    return chosen


def per_row(counter: Counter, chosen: list | None, option: str) -> Cells:
    if isinstance(counter, ClassCounter):
        raise ValueError(f"{option} needs multi-label data, and y_true has one label for each row.")
    return counter.per_row(chosen)
