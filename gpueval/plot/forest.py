"""Estimates with their intervals, as a forest plot."""

from itertools import product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gpueval.formulas.counts import mean_of_defined
from gpueval.plot.canvas import PLAIN, legend, name_ticks, new_axes, shown
from gpueval.plot.thinning import spread_by_rank
from gpueval.results.comparison import UNDEFINED, Comparison
from gpueval.results.interval import Interval
from gpueval.results.naming import Naming, axes_of, joined_names, names_at, size_text
from gpueval.results.report import Report

_VERDICT_COLOURS = {"reference": "k", "inconclusive": "C0", "worse": "C1", "test undefined": "C7"}
_VERDICT_COLOURS |= {"best": "C2", "better": "C2"}
_MOST_SLICES = 60


class _Row(NamedTuple):
    name: str
    estimate: float
    low: float
    high: float
    kind: str  # its colour's entry in the legend


def intervals(
    result: Interval | Report | Comparison, ax: Axes | None = None, *, metric: str | None = None
) -> Axes:
    """A row for each model and slice, with a dot at its estimate and a bar over its interval.

    Parameters
    ----------
    result : Interval, Report or Comparison
        A comparison is ranked, and coloured by its verdicts. A bootstrap's report shows each of
        its metrics in turn: ranked or, with slices, in their order.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    metric : str, optional
        The one metric of a report to show.

    Returns
    -------
    Axes

    Examples
    --------
    >>> auc = ge.delong([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> ge.plot.intervals(auc).get_xlabel()
    'Estimate, with 95% interval'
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
        rows, what, interval = _of_interval(result), "Estimate", result
    if not rows:
        raise ValueError("This result has no slices, so there is nothing to draw.")

    ax = ax or new_axes(6.8, min(14, 1.6 + 0.28 * len(rows)))[0]
    kinds: dict[str, list[int]] = {}
    for place, row in enumerate(rows):
        kinds.setdefault(row.kind, []).append(place)
    for number, (kind, places) in enumerate(kinds.items()):
        estimate, low, high = np.array([rows[place][1:4] for place in places]).T
        colour = _VERDICT_COLOURS[kind] if isinstance(result, Comparison) else f"C{number}"
        # Not `errorbar`, which refuses an estimate outside its interval, as a bootstrap can give.
        ax.hlines(places, low, high, colors=colour, linewidth=2)
        ax.plot(estimate, places, "o", color=colour, markersize=5, label=shown(kind) or None)
    for place, row in enumerate(rows):
        if np.isnan(row.estimate):
            ax.text(0.02, place, "undefined", va="center", transform=ax.get_yaxis_transform())
    name_ticks(ax, "y", [row.name for row in rows])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlabel(f"{shown(what)}, with {100 * interval.confidence:g}% interval", **PLAIN)
    naming = getattr(result, "_naming", None)
    if naming is not None and len(naming.slices or ()) > _MOST_SLICES:
        ax.set_ylabel(f"{_MOST_SLICES} of {naming.shape[-1]:,} slices, with the best and the worst")
    ax.grid(True, axis="x", alpha=0.3)
    if len(kinds) > 1 or isinstance(result, Comparison):
        legend(ax, "best")
    return ax


def _of_interval(interval: Interval) -> list[_Row]:
    naming = interval._naming
    if naming is not None and naming.slices is not None:
        return _by_slice(interval, naming, "", "", lower_is_better=False)
    axes = axes_of(np.shape(interval.estimate), naming, interval.models)
    return _rows(interval, [name or "model" for name in joined_names(axes, ", ")], "")


def _by_slice(
    interval: Interval, naming: Naming, metric: str, kind: str, lower_is_better: bool
) -> list[_Row]:
    """Each slice's models stand together. Without a `kind`, a few models get a colour each."""
    models, slice_axis = naming.model_names(), naming.axes()[-1:]
    classes = joined_names(naming.value_axes(np.shape(interval.estimate)), ", ")
    shape = (len(models), naming.shape[-1], len(classes))
    fields = [np.reshape(f, shape) for f in (interval.estimate, interval.low, interval.high)]
    sizes = [size.reshape(shape[:2]) for size in naming.sizes().values()]
    means = mean_of_defined(mean_of_defined(fields[0]).T)
    places = spread_by_rank(-means if lower_is_better else means, _MOST_SLICES)
    coloured, rows = not kind and 1 < len(models) <= 10, []
    for place, column, model in product(places, range(len(classes)), range(len(models))):
        names = list(map(str, names_at(slice_axis, (place,))))
        if classes[column]:
            names.append(f"{metric}[{classes[column]}]" if metric else classes[column])
        names += [models[model]] if len(models) > 1 else []
        name = ", ".join(names) + size_text([size[model, place] for size in sizes])
        estimate, low, high = (field[model, place, column] for field in fields)
        rows.append(_Row(name, estimate, low, high, models[model] if coloured else kind))
    return rows


def _rows(interval: Interval, names: list[str], kind: str) -> list[_Row]:
    fields = map(np.ravel, (interval.estimate, interval.low, interval.high))
    return [
        _Row(name, estimate, low, high, kind)
        for name, estimate, low, high in zip(names, *fields, strict=True)
    ]


def _of_comparison(comparison: Comparison) -> list[_Row]:
    rows, verdicts = _rows(comparison.interval, comparison._names(), ""), comparison.verdicts
    kinds = ["test undefined" if verdict == UNDEFINED else verdict for verdict in verdicts]
    return [rows[i]._replace(kind=kinds[i]) for i in comparison.ranking]


def _of_report(report: Report, metric: str | None) -> tuple[list[_Row], str, Interval]:
    # A whole curve would take 101 rows, and has `roc` or `pr` to draw it.
    metrics = [name for name in report if name not in report._curves] or list(report)
    metrics, rows = metrics if metric is None else [metric], []
    models = report._naming.model_names()
    for name in metrics:
        interval = report[name]
        if not isinstance(interval, Interval):
            raise TypeError("This report has no intervals. Make it with gpueval.bootstrap().")
        headings = [heading for heading, index in report._columns(name) if index]
        if report.slices is not None:
            kind, lower = name if len(metrics) > 1 else "", name in report._lower_is_better
            rows += _by_slice(interval, report._naming_of(name), name, kind, lower)
        elif headings:  # a value for each class
            prefixes = [f"{model}, " for model in models] if len(models) > 1 else [""]
            rows += _rows(interval, [p + heading for p in prefixes for heading in headings], name)
        else:
            unranked = _rows(interval, models, name)
            rows += [unranked[i] for i in report._best_first(name)]
    return rows, metrics[0] if len(metrics) == 1 else "Estimate", interval
