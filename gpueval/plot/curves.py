"""ROC and precision-recall curves, and metrics against the threshold."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import cycle
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from gpueval.formulas.counts import mean_of_defined
from gpueval.formulas.names import Metric, read_metrics
from gpueval.plot.bands import Bands
from gpueval.plot.canvas import PLAIN, check_result, legend, new_axes, shown
from gpueval.plot.series import STEP_AFTER, STEP_BEFORE, STRAIGHT, Selection, draw, joined
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.types import MetricsLike

_SIZE = (5.6, 5.0)
_RATES = (-0.02, 1.02)
_NO_SKILL: dict[str, Any] = {"color": "0.35", "linestyle": "--", "linewidth": 1, "zorder": 1.8}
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
    if isinstance(result, Report):
        bands = Bands(result, "roc_curve", average, for_class)
        ax, note = _unit_square(ax), bands.note
        bands.draw(ax, "AUC")
    else:
        check_result(result, Sweep, "roc", "bootstrap() or gpueval.sweep")
        selection = Selection(result._naming, result.roc_auc, average, for_class)
        fpr, tpr = _both_axes(selection, result, Sweep.roc_curve)
        ax = _with_areas(ax, selection, fpr, tpr, STRAIGHT, "AUC", result.roc_auc())
        note = selection.note
    _no_skill(ax, 0, 1, "no skill")
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    legend(ax, "lower right", note)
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
    # Predicting everything has the precision of guessing: the share of positives.
    if isinstance(result, Report):
        bands = Bands(result, "pr_curve", average, for_class)
        ax, shares, note = _unit_square(ax), bands.shares(), bands.note
        bands.draw(ax, "AP")
    else:
        check_result(result, Sweep, "pr", "bootstrap() or gpueval.sweep")
        selection = Selection(result._naming, result.roc_auc, average, for_class)
        precision, recall = _both_axes(selection, result, Sweep.pr_curve)
        areas, note = result.average_precision(), selection.note
        ax = _with_areas(ax, selection, recall, precision, STEP_BEFORE, "AP", areas)
        last = np.array([[row[-1] for row in rows] for rows in precision])
        undefined = np.isnan(selection.parts(np.asarray(areas)[..., None]))[..., 0]
        shares = mean_of_defined(np.where(undefined, np.nan, last))
    shares = shares[~np.isnan(shares)]
    if shares.size:
        mean = shares.mean()
        label = f"no skill ({'' if np.allclose(shares, mean) else 'mean '}{mean:.3g})"
        _no_skill(ax, mean, mean, label)
    ax.set(xlabel="Recall", ylabel="Precision")
    legend(ax, "best", note)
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


def _both_axes(selection: Selection, sweep: Sweep, curve: Callable) -> tuple[list, list]:
    """The first two arrays of a `curve`, as each line's rows."""
    once = lru_cache(1)(curve)
    first = selection.rows(sweep, lambda part: once(part)[0])
    return first, selection.rows(sweep, lambda part: once(part)[1])


def _with_areas(
    ax: Axes | None,
    selection: Selection,
    x: list[list[np.ndarray]],
    y: list[list[np.ndarray]],
    style: str,
    area_name: str,
    areas: Any,
) -> Axes:
    ax = _unit_square(ax)
    pairs = zip(x, y, strict=True)
    curves, means = [joined(*pair, style) for pair in pairs], selection.means(areas)
    labels = [
        f"{line.name} ({area_name} {'undefined' if np.isnan(area) else f'{area:.4f}'})"
        for line, area in zip(selection.series, means, strict=True)
    ]
    draw(ax, curves, labels, means, selection.kind, style)
    return ax


def _unit_square(ax: Axes | None) -> Axes:
    ax = ax or new_axes(*_SIZE)[0]
    ax.set(xlim=_RATES, ylim=_RATES)
    ax.grid(True, alpha=0.3)
    return ax


def _no_skill(ax: Axes, left: float, right: float, label: str) -> None:
    if all(line.get_label() != label for line in ax.get_lines()):
        ax.plot([0, 1], [left, right], label=label, **_NO_SKILL)


def _finite(cuts: np.ndarray) -> np.ndarray:
    """The thresholds, with infinite ones just beyond the others, where they can be drawn."""
    finite = cuts[np.isfinite(cuts)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = 0.01 * (high - low or 1)
    return np.clip(cuts, low - margin, high + margin)
