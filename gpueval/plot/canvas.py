"""What every plot shares: its axes, and users' names as text."""

import math
import re
from collections.abc import Sequence
from typing import Any, Literal

from matplotlib.axes import Axes

from gpueval.results.text import printable

# Without these, Matplotlib reads a name between two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 48
_UNLABELLED = re.compile(r"_child\d+|_nolegend_")


def check_result(result: object, kind: type, call: str, maker: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(
            f"plot.{call} draws the result of gpueval.{maker}(), but got a {type(result).__name__}."
        )


def new_axes(width: float, height: float, rows: int = 1, columns: int = 1) -> list[Axes]:
    """A figure with panels of so many inches."""
    from matplotlib import pyplot  # only now, since it starts a display backend

    size = (width * columns, height * rows)
    figure = pyplot.figure(figsize=size, layout="constrained")
    return list(figure.subplots(rows, columns, squeeze=False).flat)


def shown(name: object) -> str:
    """A name on one line. A long one keeps both ends, which is where names differ."""
    text, half = printable(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def size_in_points(ax: Axes) -> tuple[float, float]:
    box = ax.get_window_extent()
    return box.width * 72 / ax.figure.dpi, box.height * 72 / ax.figure.dpi


def name_ticks(ax: Axes, side: Literal["x", "y"], names: Sequence[object]) -> None:
    """Name the places 0, 1, ...; every so many of them, where all would overlap."""
    room = 0.9 * size_in_points(ax)[side == "y"] / len(names)
    step = math.ceil(6 / room)
    size = min(10, room * step)
    texts = [shown(name) for name in names[::step]]
    upright = side == "x" and 0.65 * size * max(map(len, texts)) > room * step
    getattr(ax, f"{side}axis").set_ticks(
        range(0, len(names), step), texts, fontsize=size, rotation=90 * upright, **PLAIN
    )


def guide(ax: Axes, left: float, right: float, label: str) -> None:
    """A dashed line across the unit square, unless an earlier call has drawn it."""
    if all(line.get_label() != label for line in ax.get_lines()):
        ax.plot([0, 1], [left, right], "--", color="0.35", lw=1, zorder=1.8, label=label)


def legend(ax: Axes, place: Any, title: str | None = None) -> None:
    """List every labelled line, those of earlier calls too."""
    lines = [line for line in ax.get_lines() if not _UNLABELLED.fullmatch(str(line.get_label()))]
    size = "small" if len(lines) <= 12 else "x-small"
    # The texts go in afterwards, since Matplotlib drops an entry that starts with an underscore.
    box = ax.legend(
        lines, [""] * len(lines), loc=place, title=title, fontsize=size, title_fontsize=size
    )
    for text, line in zip(box.get_texts(), lines, strict=True):
        text.set(text=line.get_label(), **PLAIN)
    box.get_title().set(**PLAIN)
    box.set_in_layout(False)
