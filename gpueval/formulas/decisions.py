"""A count metric's values: its formula, with the task's averages and its rule for 0 / 0."""

import numpy as np

from gpueval.formulas.counts import (
    PER_CLASS,
    PER_MODEL,
    Cells,
    Fill,
    Ratio,
    divide,
    mean_of_defined,
    per_class,
    sum_classes,
)
from gpueval.formulas.names import Metric
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL


def of_confusion(metric: Metric, cells: Cells, classes: Classes, fill: Fill) -> np.ndarray:
    """From float cells that end in any class axis. An array for `fill` applies to MCC as well."""
    task = classes.task
    if metric.ratio is not None:
        if metric.average is None:
            return per_class(metric.ratio, cells, fill)
        cells = cells.both_sides() if task == BINARY else cells
        included = classes.averaged
        if task != MULTILABEL and metric.average != "micro":
            seen = cells.tp + cells.fp + cells.fn > 0
            if classes.ignored_class is not None:
                seen[..., classes.ignored_class] = False
            included = seen & included if classes.excluded else seen
        return _averaged(metric.ratio, cells, metric.average, fill, included, classes)
    name = metric.overall
    assert name is not None
    if metric.average is not None and task != MULTILABEL:
        raise _no_labels(name)
    if name == "balanced_accuracy" and classes.excluded and task != MULTILABEL:
        cells = cells.both_sides() if task == BINARY else cells
        recall = per_class(PER_CLASS["recall"].ratio, cells, np.nan)
        return mean_of_defined(recall, classes.averaged)
    row = PER_MODEL[name]
    if task == MULTILABEL and not row.per_label:
        cells = Cells(*map(sum_classes, cells))
    values = row.multiclass(cells) if task == MULTICLASS else row.binary(cells)
    if row.denominator is not None and isinstance(fill, np.ndarray):
        undefined = row.denominator(cells, sum_classes if task == MULTICLASS else np.asarray) == 0
        values = np.where(undefined, values + fill, values)  # with no rows it stays NaN
    return values if metric.average is None else mean_of_defined(values, classes.averaged)


def of_sweep(
    metric: Metric, cells: Cells, floats: Cells, classes: Classes, fill: Fill
) -> np.ndarray:
    """From cells (..., [classes,] thresholds). Each class has decisions of its own."""
    if metric.ratio is None and metric.average is not None:
        raise _no_labels(str(metric.overall))
    if classes.task == BINARY:
        return of_confusion(metric, floats, classes, fill)
    if metric.ratio is None:
        return PER_MODEL[str(metric.overall)].binary(floats)
    if metric.average is None:
        return per_class(metric.ratio, floats, fill)
    floats = Cells(*(cell.swapaxes(-1, -2) for cell in cells)).as_floats(class_axis=True)
    return _averaged(metric.ratio, floats, metric.average, fill, classes.averaged, classes)


def of_whole_rows(name: str, rows: np.ndarray) -> np.ndarray:
    """Multi-label accuracy or error, from the rows (..., 2) that are wrong and right."""
    return divide(rows[..., int(name == "accuracy")], rows.sum(axis=-1))


def _averaged(
    ratio: Ratio,
    cells: Cells,
    average: str,
    fill: Fill,
    included: np.ndarray | bool,
    classes: Classes,
) -> np.ndarray:
    """`included` says which classes a macro average runs over."""
    kept = Cells(*(cell * classes.averaged for cell in cells)) if classes.excluded else cells
    if average == "micro":
        return per_class(ratio, Cells(*map(sum_classes, kept)), fill)
    values = per_class(ratio, cells, fill)
    macro = mean_of_defined(values, included)
    if average == "macro":
        return macro
    weighted = mean_of_defined(values, kept.tp + kept.fn)
    return np.where(np.isnan(weighted), macro, weighted)  # no support: as scikit-learn does


def _no_labels(name: str) -> ValueError:
    return ValueError(
        f"{name}_macro is the mean over the labels of a multi-label confusion. Use {name}."
    )
