"""A per-class ratio under scikit-learn's `average`, `labels`, `pos_label` and `zero_division`."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.counts import Cells, Ratio, divide, mean_of_defined, sum_classes
from gpueval.inputs.options import one_of
from gpueval.metrics.counters import Counter, chosen_labels, counter_for, per_row
from gpueval.metrics.labels import check_pos_label, read_pos_label
from gpueval.metrics.undefined import stand_in, warn

_LACKING = {"precision": "predicted", "recall": "true"}


class Averager(NamedTuple):
    cells: Cells  # of each class; for the average "samples", of each row
    average: str | None
    row_weights: np.ndarray | None = None

    def of(self, name: str, ratio: Ratio, zero_division: Any, warns: bool = True) -> Any:
        """A float; with no average, an array."""
        cells, average, undefined = self.cells, self.average, stand_in(zero_division)
        if average == "micro":
            cells = Cells(*(sum_classes(cell[None]) for cell in cells))
        numerator, denominator = ratio(cells)
        if denominator.all():
            values = numerator / denominator
        else:
            values = divide(numerator, denominator, undefined)
            if warns and isinstance(zero_division, str):
                _warn_of(name, average)
        if average is None:
            return values
        if average in ("binary", "micro"):
            return float(values[0])
        if self.row_weights is not None:
            return float(mean_of_defined(values, self.row_weights))
        mean = mean_of_defined(values, cells.tp + cells.fn) if average == "weighted" else np.nan
        # Classes with no support at all count equally.
        return float(mean_of_defined(values) if np.isnan(mean) else mean)


def _warn_of(name: str, average: str | None) -> None:
    holder, held = ("row", "labels") if average == "samples" else ("class", "samples")
    warn(
        f"{name.capitalize()} is 0 / 0 for a {holder} with no "
        f"{_LACKING.get(name, 'true or predicted')} {held}, and counts as 0. "
        "Pass zero_division to choose the value and end this warning."
    )


def over_rows(counter: Counter, chosen: list | None) -> Averager:
    cells, weight = per_row(counter, chosen, "average='samples'"), counter.inputs.weight
    return Averager(cells, "samples", None if weight is None else weight.numbers())


def averager_for(
    y_true: Any, y_pred: Any, labels: Any, pos_label: Any, average: str | None, sample_weight: Any
) -> Averager:
    one_of(average, "average", ("binary", "micro", "macro", "weighted", "samples", None))
    counter = counter_for(y_true, y_pred, sample_weight)
    positive = read_pos_label(pos_label)
    if average == "binary":  # which has no use for `labels`
        _check_binary(counter, positive)
        return Averager(counter.per_class([positive]), average)
    chosen = chosen_labels(counter, labels)
    if positive not in (None, 1):
        warn(
            f"pos_label is {pos_label!r}, but average={average!r} has no positive class. To score "
            f"that class alone, pass labels=[{pos_label!r}].",
            UserWarning,
        )
    if average == "samples":
        return over_rows(counter, chosen)
    return Averager(counter.per_class(chosen), average)


def _check_binary(counter: Counter, positive: Any) -> None:
    multilabel = counter.inputs.multilabel
    if multilabel or len(counter.classes) > 2:
        found = "is multi-label" if multilabel else f"has {len(counter.classes):,} classes"
        others = "'macro', 'micro', 'weighted'" + ", 'samples'" * multilabel
        raise ValueError(f"average is 'binary', but the data {found}. Use {others} or None.")
    check_pos_label(positive, counter.classes)
