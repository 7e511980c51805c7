"""A report's "roc_curve" or "pr_curve", as lines with a band around each."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpueval.formulas.counts import mean_of_defined
from gpueval.formulas.curve_names import CURVE_STEPS
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY
from gpueval.plot.series import STRAIGHT, Drawing, Selection
from gpueval.results.interval import Interval
from gpueval.results.report import Report, WholeCurve


def of_report(report: Report, kind: str, average: str | None, for_class: Any) -> Drawing:
    """`kind` is the curve's name with no average. The rest is as in `plot.roc`."""
    naming, census = report._naming, report._census
    name, curve = _chosen(report, kind, average, for_class)
    values, averaged = report[name], curve.average if naming.has_class_axis else None
    if averaged:
        naming, average = replace(naming, classes=Classes(BINARY, 2)), None
    heights = mean_of_defined(_fields(values)[0])
    selection = Selection(naming, lambda: heights, average, for_class)
    middle, *bands = ([rows[0] for rows in selection.parts(field)] for field in _fields(values))
    curves = [(np.array(CURVE_STEPS), y) for y in middle]
    if kind == "roc_curve":  # it starts by rising straight up
        curves = [(np.append(0, x), np.append(0 * y[0], y)) for x, y in curves]
    areas = [] if curve.area is None else list(map(selection.means, _fields(curve.area)))
    shares = np.empty(0)  # no one number describes a summary or an average
    if census is not None and census.shares is not None and not (census.summary or averaged):
        shares = selection.means(census.shares)
    notes = [f"{averaged} average" if averaged else "", selection.note]
    notes += [f"{100 * values.confidence:g}% intervals, point by point"] if bands else []
    merit, note = selection.means(heights), ", ".join(filter(None, notes))
    return Drawing(selection, curves, STRAIGHT, merit, areas, bands, shares, note)


def _chosen(
    report: Report, kind: str, average: str | None, for_class: Any
) -> tuple[str, WholeCurve]:
    naming = report._naming
    found = {name: curve for name, curve in report._curves.items() if curve.kind == kind}
    crowded = naming.has_class_axis and int(np.prod(naming.shape)) > 1
    # In order of preference. A band around an average cannot be made from the classes' bands.
    fitting: list[str | None] = [None, "macro", "weighted", "micro"]
    if for_class is not None:
        fitting = [None]
    elif average is not None:
        fitting = [average]
    elif crowded:
        fitting = fitting[1:]
    for wanted in fitting:
        for name, curve in found.items():
            if curve.average == wanted or not naming.has_class_axis:
                return name, curve
    needed = kind if fitting[0] is None else f"{kind}_{fitting[0]}"
    or_one = ", or pass for_class" if found and crowded and for_class is None else ""
    raise ValueError(
        f"This report has no {needed!r}, only {list(report)}. Ask bootstrap() for it in "
        f"metrics{or_one}."
    )


def _fields(value: Any) -> list[np.ndarray]:
    fields = (value.estimate, value.low, value.high) if isinstance(value, Interval) else (value,)
    return list(map(np.asarray, fields))
