"""From the readings of each class's curve to a metric's values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gpueval.formulas.areas import average_columns
from gpueval.formulas.counts import Fill
from gpueval.formulas.curve_names import WHOLE_CURVES, whole_curve
from gpueval.formulas.names import Metric, read_metric
from gpueval.formulas.readings import ONE_WAY, BestValue, Read, Reading, TopPrecision
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY
from gpueval.results.report import WholeCurve


def check_average(name: str, metric: Metric, task: str) -> None:
    # For a count metric, a binary average is over both classes at one threshold, and this is not.
    if task == BINARY and metric.average and isinstance(metric.reading, BestValue | TopPrecision):
        raise ValueError(
            f"The metric {name!r} averages over classes that each have their own threshold, and a "
            f"binary task has one curve. Leave _{metric.average} out."
        )


def curve_values(
    metric: Metric, read: Read, readings: Sequence[Reading], classes: Classes, fill: Fill
) -> np.ndarray:
    """(models[, classes][, 101]), from the `readings` of (models, columns).

    `fill` is the value of a curve that lacks the positives or negatives which the metric divides
    by. An array has one for each of the data's curves, and repeats for each resample.
    """
    reading = metric.reading
    assert reading is not None
    values = np.moveaxis(read.of(reading, readings), -1, 0)
    if isinstance(reading, BestValue) and np.any(fill):
        if isinstance(fill, np.ndarray):
            fill = np.resize(fill, read.positives.shape)
        values = np.where(reading.objective.lacks_rows(*read[:2]), values + fill, values)
        values = np.where(reading.lacks_rows(*read[:2]) & np.isnan(fill), np.nan, values)
    values = average_columns(values, read.positives, metric.average, classes)
    return values[0] if len(values) == 1 else np.moveaxis(values, 0, -1)


def check_enough_rows(name: str, metric: Metric, read: Read) -> None:
    """A slice or a label may have too few rows, and is then NaN. But some curve must have them."""
    most = (read.positives + read.negatives).max(initial=0)
    if isinstance(metric.reading, TopPrecision) and 0 < most < metric.reading.k:
        raise ValueError(
            f"The metric {name!r} needs {metric.reading.k:,} rows, and no ranking has more than "
            f"{most:,.10g} (each slice is ranked alone, and a row counts as its sample_weight). "
            "Ask for fewer, or pass more rows."
        )


def _area_of(metric: Metric) -> Metric | None:
    kind = whole_curve(metric)
    suffix = "" if metric.average is None else f"_{metric.average}"
    return None if kind is None else read_metric(WHOLE_CURVES[kind].area + suffix)


def _name_of_area(metrics: Mapping[str, Metric], area: Metric) -> str:
    """The name that the caller gave it, or else one of ours."""
    same = (n for n, m in metrics.items() if (m.area, m.average) == (area.area, area.average))
    return next(same, f"{area.name} for a legend")


def missing_areas(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
    named = {_name_of_area(metrics, area): area for area in map(_area_of, metrics.values()) if area}
    return {name: area for name, area in named.items() if name not in metrics}


def whole_curves(metrics: Mapping[str, Metric], values: Mapping[str, Any]) -> dict[str, WholeCurve]:
    return {
        name: WholeCurve(kind, metric.average, values.get(_name_of_area(metrics, area)))
        for name, metric in metrics.items()
        if (kind := whole_curve(metric)) and (area := _area_of(metric))
    }


def unreached(metrics: Mapping[str, Metric]) -> list[str]:
    """A note for each average whose constraint some class may be unable to meet."""
    return [
        f"{name} leaves out any class that has no such threshold. Without _{metric.average}, it "
        "shows those as NaN."
        for name, metric in metrics.items()
        if metric.average in ("macro", "weighted")
        and isinstance(metric.reading, BestValue)
        and metric.reading.constraint is not None
        and metric.reading.constraint.name not in ONE_WAY
    ]
