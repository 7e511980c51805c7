"""How a result shows: tables and paragraphs, as text in a terminal and as HTML in a notebook."""

import html
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpueval.results import text
from gpueval.results.naming import Axis, Naming, names_at


class Table(NamedTuple):
    rows: list[list]  # the first has the headings
    title: str | None = None
    left: int = 1  # how many columns hold names, and not numbers


Block = Table | list[str]  # a table, or the lines of a paragraph


class Displayed:
    """A result that prints, and shows in a notebook, from one list of blocks."""

    def _blocks(self) -> list[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(_as_text(block) for block in self._blocks() if block)

    def _repr_html_(self) -> str:
        # These classes keep a notebook from reading a name between dollar signs as a formula.
        blocks = "\n".join(_as_html(block) for block in self._blocks() if block)
        return f'<div class="gpueval tex2jax_ignore mathjax_ignore">\n{blocks}\n</div>'


def long_table(
    axes: list[Axis],
    naming: Naming | None,
    headings: Sequence[object],
    cells_at: Callable[[tuple[int, ...]], list[str]],
) -> Table:
    """A row for each place of the axes, in order. A slice also shows its size."""
    shape = tuple(len(axis[0][1]) for axis in axes)
    sizes, lead = ({}, 0) if naming is None else (naming.sizes(), len(naming.shape))
    titles = [
        heading if sizes and number == lead - 1 else ""
        for number, axis in enumerate(axes)
        for heading, _ in axis
    ] or [""]

    def row(place: int) -> list:
        index = tuple(map(int, np.unravel_index(place, shape)))
        counts = [text.number(size[index[:lead]]) for size in sizes.values()]
        return [*(names_at(axes, index) or [""]), *counts, *cells_at(index)]

    rows = text.shortened(range(math.prod(shape)), row)
    return Table([[*titles, *sizes, *headings], *rows], left=len(titles))


def exclusion_note(naming: Naming) -> list[str]:
    labels, excluded = naming.classes.labels, naming.classes.excluded
    names = text.listed([str(labels[number]) for number in excluded[:10]], len(excluded))
    return [f"Left out of averages: {names}."] if excluded else []


def _as_text(block: Block) -> str:
    if not isinstance(block, Table):
        return "\n".join(map(text.printable, block))
    title = "" if block.title is None else f"{text.printable(block.title)}\n"
    return title + text.table(block.rows, block.left)


def _as_html(block: Block) -> str:
    if not isinstance(block, Table):
        return f"<p>{'<br>'.join(map(escaped, block))}</p>"
    width = max(map(len, block.rows))

    def line(row: list, heading: bool) -> str:
        cells = ""
        for column, cell in enumerate([*row, *[""] * (width - len(row))]):
            tag = "th" if heading or column < block.left else "td"
            side = "left" if column < block.left else "right"
            cells += f'<{tag} style="text-align: {side}">{escaped(cell)}</{tag}>'
        return f"<tr>{cells}</tr>"

    title = "" if block.title is None else f"<caption>{escaped(block.title)}</caption>"
    head, body = line(block.rows[0], True), "\n".join(line(row, False) for row in block.rows[1:])
    return f"<table>{title}\n<thead>{head}</thead>\n<tbody>\n{body}\n</tbody></table>"


def escaped(cell: object) -> str:
    return html.escape(text.printable(cell))
