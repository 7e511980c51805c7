"""The confusion matrix as a heat map."""

import math
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from gpueval.formulas.counts import divide
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import MULTILABEL
from gpueval.plot.canvas import PLAIN, check_result, name_ticks, new_axes, shown, size_in_points
from gpueval.results.confusion import Confusion

_SUMMED_AXES: dict[str, Any] = {"true": -1, "pred": -2, "all": (-2, -1)}
_SHARES = {"true": "true class", "pred": "predicted class", "all": "samples"}
_MOST_PANELS = 16
_SMALLEST_TEXT = 6  # points


def confusion(
    result: Confusion,
    ax: Any = None,
    *,
    normalize: Literal["true", "pred", "all"] | None = None,
    cmap: Any = "Blues",
) -> Any:
    """True classes in rows and predicted ones in columns; for multi-label, a row for each label.

    Parameters
    ----------
    result : Confusion
        Several models or slices get a panel each, on one colour scale.
    ax : Axes or array of Axes, optional
        One for each panel. By default, a new figure has up to 16.
    normalize : {"true", "pred", "all"}, optional
        Shows shares of each true class, of each predicted class or of all samples.
    cmap : str or Colormap
        Matplotlib's colour map.

    Returns
    -------
    Axes or array of Axes

    Examples
    --------
    >>> c = ge.confusion([0, 1, 1], [0, 1, 0], task="binary")
    >>> ge.plot.confusion(c, normalize="true").get_xlabel()
    'Predicted'
    """
    check_result(result, Confusion, "confusion", "confusion")
    one_of(normalize, "normalize", (None, *_SUMMED_AXES))
    naming, labels, values = result._naming, result.labels.tolist(), result.matrix
    if normalize:
        values = divide(values, values.sum(axis=_SUMMED_AXES[normalize], keepdims=True), 0.0)
    multilabel = result.task == MULTILABEL
    values = values.reshape(-1, len(labels), 4 if multilabel else len(labels))
    panels = _panels(ax, "model" if naming.slices is None else "slice", *values.shape)
    # On a linear scale the diagonal would wash out the errors, which are what one looks for.
    norm = PowerNorm(0.5, vmin=0, vmax=values.max() or 1)
    for place, (panel, cells) in enumerate(zip(panels, values, strict=True)):
        image = panel.imshow(cells, cmap=cmap, norm=norm, aspect="auto")
        scale = f"Share of the {_SHARES[normalize]}" if normalize else "Count"
        panel.figure.colorbar(image, cax=panel.inset_axes((1.03, 0, 0.04, 1)), label=scale)
        name_ticks(panel, "x", ["TN", "FP", "FN", "TP"] if multilabel else labels)
        name_ticks(panel, "y", labels)
        panel.set(xlabel="Outcome" if multilabel else "Predicted")
        panel.set(ylabel="Label" if multilabel else "True")
        panel.grid(False)
        if naming.shape:
            panel.set_title(shown(naming.table_name(place)), **PLAIN)
        _write_values(panel, cells, image, shares=normalize is not None)
    return panels[0] if len(panels) == 1 else np.array(panels, object)


def _panels(ax: Any, what: str, count: int, rows: int, columns: int) -> list[Axes]:
    pick = f"Pick one {what}, as result[0] or result['name']"
    pick += " (after the model, if there are several)" * (what == "slice")
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) != count:
            raise ValueError(
                f"There are {count} {what}s and {len(given)} axes. {pick}, or pass axes for each."
            )
        return given
    if not count:
        raise ValueError("This confusion has no slices, so there is nothing to draw.")
    if count > _MOST_PANELS:
        raise ValueError(f"{count:,} {what}s are too many panels. {pick}, or up to {_MOST_PANELS}.")
    across = math.ceil(math.sqrt(count)) if count > 3 else count
    width, height = (min(13, max(4.4, 2 + 0.11 * cells)) for cells in (columns, rows))
    panels = new_axes(width + 1, height, math.ceil(count / across), across)
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def _write_values(ax: Axes, cells: np.ndarray, image: Any, shares: bool) -> None:
    """Each cell's value, if the cells have room for text that can be read."""
    width, height = np.divide(size_in_points(ax), cells.shape[::-1])
    if width < 2 * _SMALLEST_TEXT or height < _SMALLEST_TEXT:
        return
    texts = [_text(value, shares) for value in cells.flat]
    size = min(11, 0.85 * height, 1.2 * width / max(map(len, texts)))
    if size < _SMALLEST_TEXT:
        return
    dark = image.to_rgba(cells)[..., :3] @ (0.299, 0.587, 0.114) < 0.5
    for (row, column), text in zip(np.ndindex(cells.shape), texts, strict=True):
        look: dict[str, Any] = {"color": "white" if dark[row, column] else "black", "size": size}
        faint = 1 if cells[row, column] else 0.3
        ax.text(column, row, text, ha="center", va="center", alpha=faint, in_layout=False, **look)


def _text(value: Any, share: bool) -> str:
    if share:
        return "<0.01" if 0 < value < 0.005 else f"{value:.2f}"
    whole = value < 1e15 and (value >= 100 or value == int(value))
    return f"{value:,.0f}" if whole else f"{value:.3g}"
