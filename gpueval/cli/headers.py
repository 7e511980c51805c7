"""The classes that the headers of score columns name, as p_cat, P1 and dog_prob do."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from gpueval.cli.cells import whole


def named_classes(headers: Sequence[str], classes: Collection[Any]) -> list[Any] | None:
    """Each column's class, if the headers name all the `classes`. They may name others too."""
    numeric = all(isinstance(label, int) for label in classes)
    readings: list[Callable[[str], Any]] = [whole] if numeric else [str, _letters]
    for read in readings:
        known = {read(str(label)): label for label in classes}
        for stems in _stems(headers):
            keys = list(map(read, stems))
            distinct = len(set(keys) - {None}) == len(keys) and len(known) == len(classes)
            if distinct and known.keys() <= set(keys):
                others = keys if numeric else stems
                return [known.get(key, other) for key, other in zip(keys, others, strict=True)]
    return None


def distinct_parts(headers: Sequence[str]) -> list[str]:
    """Without the start and the end that all share: y_cat and y_dog give cat and dog."""
    return list(_stems(headers))[-1]


def _stems(headers: Sequence[str]) -> Iterator[list[str]]:
    """The headers, with more and more of their shared start and end cut off."""
    for start in range(_shared_length(headers) + 1):
        backwards = [header[start:][::-1] for header in headers]
        for end in range(_shared_length(backwards) + 1):
            yield [header[start : len(header) - end] for header in headers]


def _shared_length(texts: Sequence[str]) -> int:
    differing = (n for n, column in enumerate(zip(*texts, strict=False)) if len(set(column)) > 1)
    return next(differing, min(map(len, texts)))


def _letters(text: str) -> str:
    """R writes the class "Red fox" in a header as Red.fox."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", text)).casefold()
