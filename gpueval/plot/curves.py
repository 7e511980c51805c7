"""ROC and precision-recall curves, and metrics against the threshold."""

from functools import lru_cache, partial
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from gpueval.formulas.counts import mean_of_defined
from gpueval.formulas.curve_names import CURVE_STEPS
from gpueval.formulas.names import Metric, read_metrics
from gpueval.plot.bands import of_report
from gpueval.plot.canvas import PLAIN, check_result, guide, legend, new_axes, shown
from gpueval.plot.series import STEP_AFTER, STEP_BEFORE, STRAIGHT, Drawing, Selection, draw, joined
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.types import MetricsLike

_SIZE = (5.6, 5.0)
_RATES = (-0.02, 1.02)
_DASHES = ("-", "--", ":", "-.")


def roc(
    result: Sweep | Report,
    ax: Axes | None = None,
    *,
    average: Literal["macro"] | None = None,
    for_class: Any = None,
) -> Axes:
    """A ROC curve for each model and slice, with its area in the legend.

    Parameters
    ----------
    result : Sweep or Report
        With classes, one model gets a line for each class, and several get their macro averages.
        A bootstrap's report of "roc_curve" or "roc_curve_macro" is drawn with a band around each
        line, and with the area's interval in the legend.
    ax : Axes, optional
        Where to draw. By default, in a new figure.
    average : {"macro"}, optional
        Asks for the macro average of one model too.
    for_class : label, optional
        Draws this class of each model.

    Returns
    -------
    Axes

    Examples
    --------
    >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
    >>> ge.plot.roc(s).get_ylabel()
    'True positive rate'
    >>> y, scores = [0, 1, 0, 1] * 10, np.arange(40.0)
    >>> len(ge.plot.roc(ge.bootstrap(y, scores, task="binary", metrics="roc_curve")).collections)
    1
    """
    drawing = _drawing(result, "roc", average, for_class)
    ax = _draw(ax, drawing, "AUC")
    guide(ax, 0, 1, "no skill")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    legend(ax, "lower right", drawing.note)
    return ax


def pr(
    result: Sweep | Report,
    ax: Axes | None = None,
    *,
    average: Literal["macro"] | None = None,
    for_class: Any = None,
) -> Axes:
    """Precision against recall, in steps whose area is the average precision.

    Parameters
    ----------
    result, ax, average, for_class
        As in `roc`. A report's "pr_curve" is the best precision at each recall or above, so it
        never rises.

    Returns
    -------
    Axes

    Examples
    --------
    >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
    >>> ge.plot.pr(s).get_ylabel()
    'Precision'
    """
    drawing = _drawing(result, "pr", average, for_class)
    ax, shares = _draw(ax, drawing, "AP"), drawing.shares[~np.isnan(drawing.shares)]
    if shares.size:
        mean = shares.mean()
        label = f"no skill ({'' if np.allclose(shares, mean) else 'mean '}{mean:.3g})"
        guide(ax, mean, mean, label)
    ax.set(xlabel="Recall", ylabel="Precision")
    legend(ax, "best", drawing.note)
    return ax


def thresholds(
    result: Sweep,
    ax: Axes | None = None,
    *,
    metrics: MetricsLike | None = None,
    average: Literal["macro"] | None = None,
    for_class: Any = None,
) -> Axes:
    """Count metrics against the threshold.

    Parameters
    ----------
    result, ax, average, for_class
        As in `roc`.
    metrics : str, callable, list or mapping, optional
        As in `evaluate`, with functions of the sweep. By default precision, recall and F1 or, for
        several lines, F1.

    Returns
    -------
    Axes

    Examples
    --------
    >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
    >>> ge.plot.thresholds(s, metrics="mcc").get_ylabel()
    'mcc'
    """
    check_result(result, Sweep, "thresholds", "sweep")
    selection = Selection(result._naming, result.roc_auc, average, for_class)
    alone = len(selection.series) == 1
    if metrics is None:
        metrics = ["precision", "recall", "f1"] if alone else "f1"
    chosen = read_metrics(metrics)
    order = slice(None) if result.exact else np.argsort(result.thresholds)
    xs = selection.rows(
        result, lambda part: np.broadcast_to(_finite(part.thresholds[..., order]), part.tp.shape)
    )
    style = STEP_AFTER if result.exact else STRAIGHT
    curves = {}
    for name, metric in chosen.items():
        ys = selection.rows(result, partial(_at_each_threshold, name, metric, order))
        curves[name] = [joined(x, y, style) for x, y in zip(xs, ys, strict=True)]

    ax = ax or new_axes(*_SIZE)[0]
    (lead, first), *others = curves.items()
    if alone:
        for name, (curve,) in curves.items():
            ax.plot(*curve, label=shown(name), drawstyle=style, linewidth=1.4)
    else:
        sign = 1 if chosen[lead].higher_is_better else -1
        merit = np.array([np.fmax.reduce(sign * y, initial=np.nan) for _, y in first])
        names = [line.name for line in selection.series]
        lines = draw(ax, first, names, merit, selection.kind, style)
        for (name, of_metric), dashes in zip(curves.items() if others else (), cycle(_DASHES)):
            ax.plot([], [], color="black", linestyle=dashes, label=shown(name))
            for line, curve in zip(lines, of_metric, strict=True) if name != lead else ():
                look: dict[str, Any] = {"color": line.get_color(), "zorder": line.get_zorder()}
                ax.plot(*curve, linestyle=dashes, drawstyle=style, linewidth=1, **look)
    ax.set_xlabel("Threshold (positive above it)")
    ax.set_ylabel(shown(", ".join(map(str, curves))), **PLAIN)
    ax.grid(True, alpha=0.3)
    legend(ax, "best", selection.note)
    return ax


def _at_each_threshold(name: str, metric: Metric, order: Any, sweep: Sweep) -> np.ndarray:
    values = np.asarray(sweep.metric(metric), float) if metric.from_confusion else None
    if values is None or values.shape != sweep.tp.shape:
        raise ValueError(
            f"{name!r} has no value for each class and threshold. Name a count metric with no "
            "average, such as 'f1'; average='macro' averages it."
        )
    return values[..., order]


def _drawing(result: Sweep | Report, call: str, average: str | None, for_class: Any) -> Drawing:
    if isinstance(result, Report):
        return of_report(result, f"{call}_curve", average, for_class)
    check_result(result, Sweep, call, "bootstrap() or gpueval.sweep")
    selection = Selection(result._naming, result.roc_auc, average, for_class)
    curve = lru_cache(1)(Sweep.roc_curve if call == "roc" else Sweep.pr_curve)
    xs = selection.rows(result, lambda part: curve(part)[0])
    ys = selection.rows(result, lambda part: curve(part)[1])
    if call == "roc":
        style, areas, shares = STRAIGHT, result.roc_auc(), np.empty(0)
    else:
        xs, ys, style, areas = ys, xs, STEP_BEFORE, result.average_precision()
        # Predicting everything has the precision of guessing: the share of positives.
        last = np.array([[row[-1] for row in rows] for rows in ys])
        undefined = np.isnan(selection.parts(np.asarray(areas)[..., None]))[..., 0]
        shares = mean_of_defined(np.where(undefined, np.nan, last))
    curves = [joined(x, y, style) for x, y in zip(xs, ys, strict=True)]
    means = selection.means(areas)
    return Drawing(selection, curves, style, means, [means], [], shares, selection.note)


def _draw(ax: Axes | None, drawing: Drawing, area_name: str) -> Axes:
    selection, curves, style, merit, areas, bands, _, _ = drawing
    ax = ax or new_axes(*_SIZE)[0]
    ax.set(xlim=_RATES, ylim=_RATES)
    ax.grid(True, alpha=0.3)
    labels = [line.name for line in selection.series]
    for place, area in enumerate(zip(*areas, strict=True)):
        labels[place] += f" ({area_name} {_area_text(*area)})"
    lines = draw(ax, curves, labels, merit, selection.kind, style)
    shade = 0.2 if len(lines) <= 3 else 0.12
    for line, label, low, high in zip(lines, labels, *bands, strict=True) if bands else ():
        if line.get_label() == label:  # the grey lines of a crowd get no band
            ax.fill_between(CURVE_STEPS, low, high, color=line.get_color(), alpha=shade, lw=0)
    return ax


def _area_text(estimate: float, *ends: float) -> str:
    if np.isnan(estimate):
        return "undefined"
    return f"{estimate:.4f}" + (" [{:.4f}, {:.4f}]".format(*ends) if ends else "")


def _finite(cuts: np.ndarray) -> np.ndarray:
    """The thresholds, with infinite ones just beyond the others, where they can be drawn."""
    finite = cuts[np.isfinite(cuts)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = 0.01 * (high - low or 1)
    return np.clip(cuts, low - margin, high + margin)
