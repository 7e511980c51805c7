"""A report's "roc_curve" or "pr_curve", as lines with a band around each."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpueval.formulas.counts import mean_of_defined
from gpueval.formulas.curve_names import CURVE_STEPS
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY
from gpueval.plot.series import STRAIGHT, Selection, draw
from gpueval.results.interval import Interval
from gpueval.results.report import Report, WholeCurve


class Bands:
    """`kind` is the curve's name with no average. The rest is as in `plot.roc`."""

    def __init__(self, report: Report, kind: str, average: str | None, for_class: Any) -> None:
        naming = report._naming
        name, self._curve = _chosen(report, kind, average, for_class)
        self._kind, self._values, self._census = kind, report[name], report._census
        averaged = self._curve.average if naming.has_class_axis else None
        if averaged:
            naming, average = replace(naming, classes=Classes(BINARY, 2)), None
        heights = mean_of_defined(_fields(self._values)[0])
        self.selection = selection = Selection(naming, lambda: heights, average, for_class)
        self._merit, self._averaged = selection.means(heights), bool(averaged)
        notes = [f"{averaged} average" if averaged else "", selection.note]
        if isinstance(self._values, Interval):
            notes.append(f"{100 * self._values.confidence:g}% intervals, point by point")
        self.note = ", ".join(filter(None, notes))

    def draw(self, ax: Axes, area_name: str) -> None:
        selection, x = self.selection, np.array(CURVE_STEPS)
        middle, *ends = ([rows[0] for rows in selection.parts(f)] for f in _fields(self._values))
        curves = [(x, y) for y in middle]
        if self._kind == "roc_curve":  # it starts by rising straight up
            curves = [(np.append(0, x), np.append(0 * y[0], y)) for y in middle]
        labels = [line.name for line in selection.series]
        if self._curve.area is not None:
            areas = zip(*map(selection.means, _fields(self._curve.area)), strict=True)
            labels = [
                f"{label} ({area_name} {_area_text(*area)})"
                for label, area in zip(labels, areas, strict=True)
            ]
        lines = draw(ax, curves, labels, self._merit, selection.kind, STRAIGHT)
        shade = 0.2 if len(lines) <= 3 else 0.12
        for line, label, low, high in zip(lines, labels, *ends, strict=True) if ends else ():
            if line.get_label() == label:  # the grey lines of a crowd get no band
                ax.fill_between(x, low, high, color=line.get_color(), alpha=shade, linewidth=0)

    def shares(self) -> np.ndarray:
        """Each line's share of positives, where it is known and one number describes the line."""
        census = self._census
        if census is None or census.shares is None or census.summary or self._averaged:
            return np.empty(0)
        return self.selection.means(census.shares)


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


def _area_text(estimate: float, *ends: float) -> str:
    if np.isnan(estimate):
        return "undefined"
    return f"{estimate:.4f}" + (" [{:.4f}, {:.4f}]".format(*ends) if ends else "")
