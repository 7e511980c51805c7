"""The reliability diagram of a `Calibration`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from gpueval.inputs.stack import MULTICLASS
from gpueval.plot.canvas import check_result, guide, legend, new_axes, shown
from gpueval.plot.series import STRAIGHT, draw
from gpueval.results.calibration import Calibration

_SIZE = (5.6, 6.2)
_STRIP = 0.3  # the room under the curves for the bins' rows, where the curves have 1
_MOST_DETAILED = 20  # lines that get intervals and bars
_WORST, _MOST_GREY = 10, 190  # of more lines than that


def calibration(result: Calibration, ax: Axes | None = None, *, confidence: float = 0.95) -> Axes:
    """The observed share against the predicted one, with each bin's interval and its rows below.

    Parameters
    ----------
    result : Calibration
        Each of its models, slices and labels is a line, with its ECE in the legend. Of more than
        20 lines, the ten with the highest ECE are drawn in full, and up to 190 others in grey.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure.
    confidence : float
        The level of each bin's interval.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = ge.calibration([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.8], task="binary", bins=2)
    >>> ge.plot.calibration(result).get_xlabel()
    'Predicted probability'
    """
    check_result(result, Calibration, "calibration", "calibration")
    edges, errors = result.edges, np.ravel(result.ece())
    fields = result._columns(confidence).values()
    count, predicted, observed, low, high = (field.reshape(-1, len(edges) - 1) for field in fields)
    ax, filled = ax or new_axes(*_SIZE)[0], count > 0
    drawn, worst_first = np.arange(len(errors)), np.argsort(-errors, kind="stable")
    if len(errors) > _MOST_DETAILED:
        steps = np.unique(np.linspace(_WORST, len(errors) - 1, _MOST_GREY).astype(int))
        drawn = np.append(worst_first[:_WORST], worst_first[steps])
    curves = [(predicted[i, filled[i]], observed[i, filled[i]]) for i in drawn]
    names = {i: shown(result._curve_name(i)) for i in drawn.tolist()}
    labels = [f"{name}: " * bool(name) + f"ECE {errors[i]:.3f}" for i, name in names.items()]
    lines = draw(ax, curves, labels, -errors[drawn], "lines", STRAIGHT)
    detailed = drawn if len(drawn) <= _MOST_DETAILED else drawn[:_WORST]
    strip = _strip_of(ax)
    width = 0.9 * edges[1] / max(1, len(detailed))
    for place, i in enumerate(detailed):
        colour, used = lines[place].get_color(), filled[i]
        lines[place].set(marker="o", markersize=4)
        ax.vlines(predicted[i, used], low[i, used], high[i, used], colour, lw=1, alpha=0.6)
        lefts = edges[:-1][used] + 0.05 * edges[1] + place * width
        strip.bar(lefts, count[i, used], width, align="edge", color=colour)
    guide(ax, 0, 1, "calibrated")
    top_class = result._naming.classes.task == MULTICLASS
    ax.set(xlim=(-0.02, 1.02), ylim=(-_STRIP, 1.02), yticks=np.linspace(0, 1, 6))
    ax.set_xlabel("Probability of the top class" if top_class else "Predicted probability")
    ax.set_ylabel("Share right" if top_class else "Observed share of positives", y=0.61)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    legend(ax, "best", f"Bars: {100 * confidence:g}% intervals")
    box, above_strip = ax.get_legend(), _STRIP / (_STRIP + 1.02)
    assert box is not None
    box.set_bbox_to_anchor((0, above_strip, 1, 1 - above_strip))
    return ax


def _strip_of(ax: Axes) -> Axes:
    """The panel for the bins' rows, inside `ax` and under 0. A second call draws in the same."""
    for strip in ax.child_axes:
        if strip.get_label() == "rows":
            return strip  # type: ignore[return-value]
    height = (_STRIP - 0.05) / (_STRIP + 1.02)
    strip = ax.inset_axes((0, 0, 1, height), sharex=ax, label="rows", yscale="log")
    strip.tick_params(bottom=False, labelbottom=False, labelsize="small")
    strip.yaxis.set(minor_locator=NullLocator(), major_formatter=StrMethodFormatter("{x:,.10g}"))
    strip.yaxis.set_major_locator(LogLocator(numticks=6))
    strip.set_ylabel("Rows")
    return strip
