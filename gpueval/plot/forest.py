"""Estimates with their intervals, as a forest plot."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gpueval.plot.canvas import PLAIN, legend, name_ticks, new_axes, shown
from gpueval.results.comparison import Comparison
from gpueval.results.interval import Interval
from gpueval.results.report import Report

# Each verdict's entry in the legend, and its colour.
_VERDICTS = {
    "best": ("best", "C2"),
    "reference": ("reference", "k"),
    "better": ("better", "C2"),
    "inconclusive": ("inconclusive", "C0"),
    "worse": ("worse", "C1"),
    "undefined": ("test undefined", "C7"),
}
_VERDICT_COLOURS = dict(_VERDICTS.values())


class _Row(NamedTuple):
    name: str
    estimate: float
    low: float
    high: float
    kind: str  # its colour's entry in the legend


def intervals(
    result: Interval | Report | Comparison, ax: Axes | None = None, *, metric: str | None = None
) -> Axes:
    """A row for each model, with a dot at its estimate and a bar over its interval.

    A comparison is ranked, and coloured by its verdicts. A bootstrap's report shows each of its
    metrics in turn, ranked, or only `metric`.
    """
    if isinstance(result, Report):
        rows, what, interval = _of_report(result, metric)
    elif not isinstance(result, Interval | Comparison):
        raise TypeError(
            "plot.intervals draws the result of gpueval.bootstrap(), compare() or delong(), but "
            f"got a {type(result).__name__}."
        )
    elif metric is not None:
        raise ValueError(f"metric is {metric!r}, but only a report has several. Leave it out.")
    elif isinstance(result, Comparison):
        rows, what, interval = _of_comparison(result), result.metric, result.interval
    else:
        rows, what, interval = _rows(result, _names(result), ""), "Estimate", result

    ax = ax or new_axes(6.8, min(14, 1.6 + 0.28 * len(rows)))[0]
    kinds = list(dict.fromkeys(row.kind for row in rows))
    for number, kind in enumerate(kinds):
        places = [place for place, row in enumerate(rows) if row.kind == kind]
        estimate, low, high = np.array([rows[place][1:4] for place in places]).T
        colour = _VERDICT_COLOURS.get(kind, f"C{number}")
        # Not `errorbar`, which refuses an estimate outside its interval, as a bootstrap can give.
        ax.hlines(places, low, high, colors=colour, linewidth=2)
        ax.plot(estimate, places, "o", color=colour, markersize=5, label=shown(kind) or None)
    for place, row in enumerate(rows):
        if np.isnan(row.estimate):
            ax.text(0.02, place, "undefined", va="center", transform=ax.get_yaxis_transform())
    name_ticks(ax, "y", [row.name for row in rows])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlabel(f"{shown(what)}, with {100 * interval.confidence:g}% interval", **PLAIN)
    ax.grid(True, axis="x", alpha=0.3)
    if len(kinds) > 1 or isinstance(result, Comparison):
        legend(ax, "best")
    return ax


def _names(interval: Interval) -> list[str]:
    models, names = interval.models, []
    for index in np.ndindex(np.shape(interval.estimate)):
        place = (models[index[0]], *index[1:]) if models else index
        names.append(", ".join(map(str, place)) or "model")
    return names


def _rows(interval: Interval, names: list[str], kind: str) -> list[_Row]:
    fields = map(np.ravel, (interval.estimate, interval.low, interval.high))
    return [
        _Row(name, estimate, low, high, kind)
        for name, estimate, low, high in zip(names, *fields, strict=True)
    ]


def _of_comparison(comparison: Comparison) -> list[_Row]:
    rows, verdicts = _rows(comparison.interval, comparison._names(), ""), comparison.verdicts
    return [rows[i]._replace(kind=_VERDICTS[verdicts[i]][0]) for i in comparison.ranking]


def _of_report(report: Report, metric: str | None) -> tuple[list[_Row], str, Interval]:
    metrics, rows = list(report) if metric is None else [metric], []
    models = report._naming.model_names()
    for name in metrics:
        interval = report[name]
        if not isinstance(interval, Interval):
            raise TypeError("This report has no intervals. Make it with gpueval.bootstrap().")
        headings = [heading for heading, index in report._columns(name) if index]
        if headings:  # a value for each class
            prefixes = [f"{model}, " for model in models] if len(models) > 1 else [""]
            rows += _rows(interval, [p + heading for p in prefixes for heading in headings], name)
        else:
            own, estimate = _rows(interval, models, name), np.ravel(interval.estimate)
            merit = estimate if name in report._lower_is_better else -estimate
            rows += [own[i] for i in np.argsort(merit, kind="stable")]
    return rows, metrics[0] if len(metrics) == 1 else "Estimate", interval
