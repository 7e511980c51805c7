"""Plain-text tables."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

MOST_ROWS = 60


def printable(name: object) -> str:
    """A name on one line, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(name))


def number(value: Any) -> str:
    if isinstance(value, int) or getattr(value, "dtype", None) in ("int64", "bool"):
        return f"{int(value):,}"
    tiny_or_huge = 0 < abs(value) < 1e-4 or abs(value) >= 1e6
    return f"{value:.2e}" if tiny_or_huge else f"{value:.4f}"


def interval(low: Any, high: Any) -> str:
    return f"[{number(low)}, {number(high)}]"


def counted(count: str, plural: str) -> str:
    """As in "2 rows", "1 class" and "1 image or sequence"."""
    singular = re.sub(r"(?<=ss)es$|s\b", "", plural)
    return f"{count} {singular if count == '1' else plural}"


def listed(names: Sequence[str], total: int) -> str:
    """The first few of `total` names."""
    return ", ".join(names) + (f" and {total - len(names):,} more" if total > len(names) else "")


def distinct(names: list[str], chosen: Collection[int] = ()) -> list[str]:
    """The names, with " (2)" and so on after repeats. Those at the `chosen` places come first."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    result, copies = list(names), dict.fromkeys(names, 0)
    for place in sorted(range(len(names)), key=lambda place: place not in chosen):
        name = names[place]
        copies[name] += 1
        while copies[name] > 1 and f"{name} ({copies[name]})" in taken:
            copies[name] += 1
        if copies[name] > 1:
            result[place] = f"{name} ({copies[name]})"
    return result


def shortened(items: Sequence | np.ndarray, row: Callable[[Any], list]) -> list[list]:
    """A `row` of cells for each item, with "..." in place of the middle of a long table."""
    if len(items) <= MOST_ROWS:
        return list(map(row, items))
    return [*map(row, items[: MOST_ROWS - 10]), ["..."], *map(row, items[-9:])]


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns to the left, and the others to the right. Rows may be short."""
    cells = [[printable(cell) for cell in row] for row in rows]
    columns = range(max(map(len, cells)))
    widths = [max(_width(row[i]) for row in cells if i < len(row)) for i in columns]
    lines = []
    for row in cells:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False)]
        padded = [
            cell + gap if i < left else gap + cell
            for i, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)
