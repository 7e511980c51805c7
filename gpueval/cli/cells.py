"""What a table's cells mean: scores, class labels or ids."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gpueval.cli.table import TableFile, Texts
from gpueval.inputs.array import Array
from gpueval.inputs.objects import Column

_WHOLE = re.compile(r"([-+]?\d{1,18})([.,]0{0,2}|\.0+(e\+00)?)?")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", re.IGNORECASE)
_TRUTHS = {"false": 0, "true": 1}
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-"}


def checked_numbers(table: TableFile, place: int, values: np.ndarray) -> np.ndarray:
    bad = np.isnan(values)
    if not bad.any():
        return values
    row, advice = bad.argmax(), "Correct it, or delete that row."
    cell = table.cell(place, row)
    if _NUMBER.fullmatch(cell):
        mark, name = (",", "comma") if "," in cell else (".", "point")
        advice = f"If that is a decimal {name}, pass --decimal {mark}"
    elif cell.endswith("%"):
        advice = "Save shares, as in 0.25, and not percentages."
    raise table.refusal(place, row, f"which is not a number. {advice}")


def whole(text: str) -> int | None:
    """The label that 1, 1.0, 01 or TRUE stands for, or None."""
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else _TRUTHS.get(text.lower())


def holds_numbers(truth: Texts, stated: Collection[str]) -> bool:
    """Whether the classes are numbers: the stated ones are distinct numbers, as most rows are."""
    numeric = np.array([whole(text) is not None for text in truth.distinct])
    numbers = {whole(text) for text in stated} - {None}
    return len(numbers) == len(set(stated)) and numeric[truth.codes].mean() > 0.5


def check_one_spelling(table: TableFile, place: int, truth: Texts) -> None:
    """In a list of codes, 250 and 250.0 may be two classes; so may 1 and 01."""
    first: dict[int | None, str] = {}
    for code, text in enumerate(truth.distinct):
        other = first.setdefault(whole(text), text)
        if other != text and whole(text) is not None:
            reason = (
                f"and other rows have {other!r}. Write one class in one way or, if these are two, "
                "list all the classes in --labels."
            )
            raise table.refusal(place, (truth.codes == code).argmax(), reason)


def numeric_labels(
    table: TableFile, place: int, texts: Texts, ignored: str | None, mark: int
) -> np.ndarray:
    """Whole numbers, with `mark` in place of the text that is `ignored`."""
    values = [mark if text == ignored else whole(text) for text in texts.distinct]
    if None in values:
        row = np.array([value is None for value in values])[texts.codes].argmax()
        raise table.refusal(
            place,
            row,
            "but the other labels are whole numbers. Correct it, or delete that row; if it is a "
            "class, list all the classes in --labels.",
        )
    labels = np.array(values, np.int64)[texts.codes]
    if (
        np.count_nonzero(labels[:-1]) > 3
        and labels[-1] == labels[:-1].sum() > 3 * labels[:-1].max()
    ):
        raise table.refusal(place, -1, "the sum of the rows above. Delete that row of totals.")
    return labels


def text_labels(table: TableFile, place: int, texts: Texts) -> Column:
    header = table.header[place]
    if header in texts.distinct and not table.typed:
        row = (texts.codes == texts.distinct.index(header)).argmax()
        if all(table.cell(other, row) == name for other, name in enumerate(table.header[:3])):
            raise table.refusal(place, row, "so the header is repeated there. Delete that row.")
    return _as_column(texts)


def ids(table: TableFile, place: int, texts: Texts) -> Any:
    """Numbers if written as Python writes them, so that 9 sorts before 10, and 007 stays text."""
    order = {word: rank for rank, word in enumerate(table.categories(place))}
    if order.keys() >= set(texts.distinct):
        from pyarrow import DictionaryArray

        ranks = np.array([order[word] for word in texts.distinct], np.int32)
        return DictionaryArray.from_arrays(ranks[texts.codes], list(order), ordered=True)
    for kind in () if table.is_text(place) else (int, float):
        try:
            values = np.array([kind(text) for text in texts.distinct], kind)
        except (ValueError, OverflowError):
            continue
        written = list(map(str, values.tolist()))
        if written == texts.distinct and all(map(math.isfinite, values)):
            rounded = kind is float and all(
                value % 1 == 0 and abs(value) < 1e15 for value in values
            )
            return (values.astype(int) if rounded else values)[texts.codes]
    return _as_column(texts)


def _as_column(texts: Texts) -> Column:
    return Column(Array(texts.codes, texts.codes.dtype), texts.distinct)


def doubts(what: str, words: Collection[str], missing_way_out: str = "") -> list[str]:
    """Notes on words that are counted apart, but may not have been meant so."""
    spellings: dict[str, list[str]] = {}
    for word in sorted(words):
        plain = unicodedata.normalize("NFKC", word).casefold().rstrip(".")
        spellings.setdefault(plain, []).append(word)
    alike = [" and ".join(map(repr, group)) for group in spellings.values() if len(group) > 1]
    notes = []
    if alike:
        way = "in case, letter width or a full stop"
        notes.append(f"The {what} {_some(alike)} differ only {way}, and are counted apart.")
    missing = [repr(word) for word in words if word.casefold() in _MISSING]
    if missing and missing_way_out:
        notes.append(f"{_some(missing)} is counted among the {what}. {missing_way_out}")
    return notes


def _some(items: Sequence[str]) -> str:
    return "; ".join(items[:5]) + "; ..." * (len(items) > 5)


def has_other_mark(table: TableFile, place: int) -> bool:
    """Whether a column that did not read as numbers starts like one, as 0,5 or 50% does."""
    return bool(_NUMBER.fullmatch(table.cell(place, 0).removesuffix("%").strip()))


def check_two_classes(table: TableFile, columns: dict[int, Texts], ignored: str | None) -> None:
    """Refuses the first cell that is neither of the two commonest words."""
    counts: Counter[str] = Counter()
    for words, codes in columns.values():
        counts.update(dict(zip(words, np.bincount(codes).tolist(), strict=True)))
    del counts[ignored or ""]
    classes = [word for word, _ in counts.most_common(2)]
    for place, (words, codes) in columns.items():
        stray = np.array([word not in (*classes, ignored) for word in words])[codes]
        if stray.any():
            alike = words[codes[stray.argmax()]].casefold() in map(str.casefold, classes)
            advice = "It differs only in case: spell them alike." if alike else "Correct it."
            reason = f"but the two classes are {classes[0]!r} and {classes[1]!r}. {advice}"
            raise table.refusal(place, stray.argmax(), reason)


def check_written_alike(table: TableFile, columns: dict[int, Texts]) -> None:
    """Refuses a model that gives numbers for the words of the truth, which comes first."""
    truth, *_ = columns.values()
    for place, (words, _) in columns.items():
        if set(words).isdisjoint(truth.distinct) and all(map(_NUMBER.fullmatch, words)):
            raise table.refusal(
                place,
                0,
                f"but the classes are words, such as {truth.distinct[0]!r}. Write its labels as "
                "the truth does, or pass a column of scores for each class, as NAME=A,B,C.",
            )
