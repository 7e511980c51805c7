"""What the classes are, and how the caller's labels map to them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from gpueval import limits
from gpueval.inputs.array import Array
from gpueval.inputs.containers import check_column_order, columns_differ
from gpueval.inputs.layout import SWAPPED
from gpueval.inputs.missing import Ignore, stand_in
from gpueval.inputs.objects import Column
from gpueval.inputs.options import Label, Options
from gpueval.inputs.stack import BINARY, MULTILABEL, Rules, sample_blocks

_NOT_A_CLASS = -2  # a string that is no class has this code less its place among the strings


@dataclass(frozen=True)
class Classes:
    task: str
    size: int
    values: tuple[Label | None, ...] | None = None  # None: 0 to size - 1
    ignore: Ignore = None
    inferred: bool = False  # from the data, so strings have no stated order
    excluded: tuple[int, ...] = ()  # the numbers of the classes that averages leave out, ascending
    names: tuple[Label, ...] | None = None  # what results call the classes, if not their values
    # The column names of each argument that was a frame. Counts that are added must agree on them.
    headers: dict[str, list] | None = field(default=None, compare=False)

    @cached_property
    def labels(self) -> np.ndarray:
        """The classes as results show them."""
        shown = self.names or self.values
        if shown is None:
            return np.arange(self.size)
        return np.array(shown, object if None in shown else None)

    @cached_property
    def averaged(self) -> np.ndarray | bool:
        """For each class, whether averages take it in; or just True if they take in all."""
        return ~np.isin(np.arange(self.size), self.excluded) if self.excluded else True

    def only(self, kept: np.ndarray) -> "Classes":
        """Some of the classes, by their numbers."""
        values, names = (
            each and tuple(each[number] for number in kept.tolist())
            for each in (self.values or range(self.size), self.names)
        )
        excluded = tuple(np.flatnonzero(np.isin(kept, self.excluded)).tolist())
        return replace(self, size=len(kept), values=values, names=names, excluded=excluded)  # type: ignore[arg-type]

    def described(
        self, names: Sequence[Label] | None, excluded: Sequence[Label] | None
    ) -> "Classes":
        """With the options `class_names` and `exclude_classes`."""
        named = self if names is None else replace(self, names=self._in_class_order(names))
        return named if excluded is None else replace(named, excluded=named._numbers_of(excluded))

    def _in_class_order(self, names: Sequence[Label]) -> tuple[Label, ...]:
        if len(names) != self.size:
            raise ValueError(
                f"class_names has {len(names)} names, but there are {self.size} classes. "
                "Name each class."
            )
        values = self.values or range(self.size)
        if self.task == BINARY and values[0] is None and values[1] in (0, 1):
            values = (values[1] ^ 1, values[1])
        if self.task != MULTILABEL and set(values) == set(range(self.size)):
            return tuple(names[value] for value in values)  # type: ignore[index]
        if self.task == BINARY or self.inferred:
            raise ValueError(
                f"class_names names the classes 0 to {self.size - 1}, but these are "
                f"{self.labels[:8].tolist()}. Leave it out, or number the classes from 0."
            )
        return tuple(names)

    def _may_lack(self, label: Label) -> bool:
        """Inferred classes may lack one that other data has. A near miss is likelier a slip."""
        if not (self.inferred and self.is_text):
            return False
        spellings = [str(value).casefold() for value in self.values or ()]
        return not difflib.get_close_matches(str(label).casefold(), spellings, cutoff=0.88)

    def _numbers_of(self, excluded: Sequence[Label]) -> tuple[int, ...]:
        numbers: dict[Label | None, int] = {}
        for known in (range(self.size) if self.task == MULTILABEL else (), self.names, self.values):
            numbers |= {label: number for number, label in enumerate(known or ())}
        found = set()
        for label in excluded:
            same_kind = isinstance(label, str) == self.is_text
            if self.values is None and same_kind and label in range(self.size or limits.CLASSES):
                found.add(int(label))
            elif label in numbers:
                found.add(numbers[label])
            elif same_kind and None in numbers:
                found.add(0)  # the negative class, which no row has shown yet
            elif label != self.ignore and not (same_kind and self._may_lack(label)):
                first = self.labels[:8].tolist() if self.size else "numbers from 0"
                raise ValueError(
                    f"exclude_classes has {label!r}, but the classes are {first}"
                    f"{'...' * (self.size > 8)}. Pass some of those, or state all with labels."
                )
        if self.size and len(found) == self.size and not self.inferred:
            raise ValueError("exclude_classes has every class. Keep at least one to average.")
        return tuple(sorted(found))

    @cached_property
    def is_text(self) -> bool:
        return self.task != MULTILABEL and isinstance((self.values or [0])[-1], str)

    @cached_property
    def ignored_class(self) -> int | None:
        values: Sequence = self.values or range(self.size)
        if self.task == MULTILABEL or self.ignore is None or self.ignore not in values:
            return None
        return values.index(self.ignore)

    def rules(self, scores: bool) -> Rules:
        if self.is_text:
            ignore = None if self.ignore is None else self._codes[self.ignore]
            return Rules(self.task, self.size, None, ignore, scores)
        values: tuple | None = None if self.task == MULTILABEL else self.values
        if values is not None and values[0] is None:
            values = (values[1] ^ 1, values[1])  # no negative has been seen, so any stand-in does
        assert not isinstance(self.ignore, str)
        return Rules(self.task, self.size, values, self.ignore, scores)

    @cached_property
    def kept_rules(self) -> Rules:
        """For scores that a meter has kept, some of whose truth may have been masked."""
        return replace(self, ignore=stand_in(self.ignore, self.is_text)).rules(scores=True)

    @cached_property
    def _codes(self) -> dict[Ignore, int]:
        return {self.ignore: -1} | {value: code for code, value in enumerate(self.values or ())}

    def encode(self, column: Column) -> Array:
        """A column's array, with strings as the numbers of their classes."""
        if column.strings is None:
            return column.array
        codes = [self._codes.get(text, _NOT_A_CLASS - i) for i, text in enumerate(column.strings)]
        dtype = np.min_scalar_type(-max(self.size, len(codes) + 2))
        # A place of -1 is a cell to skip, so the last code is the ignored one.
        return Array(np.array([*codes, -1], dtype)[column.array.data], dtype)

    def decode(self, column: Column, value: float) -> object:
        """What the caller wrote, for a value of `encode`'s array that is no class."""
        if column.strings is None:
            return value
        return self.ignore if value == -1 else column.strings[_NOT_A_CLASS - int(value)]

    def merged(self, other: "Classes") -> "Classes":
        """The classes of two sets of counts that are to be added, which must agree.

        Binary counts that have seen no negative yet take the other side's negative label.
        """
        for known, open_ended in ((self, other), (other, self)):
            values = open_ended.values
            if values is not None and values[0] is None and known.task == BINARY:
                values = ((known.values or (0,))[0], values[1])
            found = (open_ended.task, open_ended.size, None if values == (0, 1) else values)
            same_ignored = known.ignored_class == open_ended.ignored_class
            if found == (known.task, known.size, known.values) and same_ignored:
                self._check_same_description(other)
                if self.headers != other.headers:
                    headers = _agreed_headers(self.headers or {}, other.headers or {})
                    return replace(known, headers=headers)
                return known
        ours, theirs = (
            f"{c.task} with {c.size} classes {c.labels[:8].tolist()} and ignore_index={c.ignore!r}"
            for c in (self, other)
        )
        raise ValueError(
            f"These counts have different classes: {ours}, and {theirs}. Count both with the "
            "same task, ignore_index, and num_classes or labels."
        )

    def _check_same_description(self, other: "Classes") -> None:
        for option, ours, theirs in (
            ("exclude_classes", self.excluded, other.excluded),
            ("class_names", self.names, other.names),
        ):
            if ours != theirs:
                raise ValueError(
                    f"These counts have different {option}, {ours!r:.100} and {theirs!r:.100}. "
                    "Count both with the same."
                )

    def grown_to(self, highest_label: int) -> "Classes":
        size = max(highest_label + 1, 1)
        excluded = self.excluded and tuple(number for number in self.excluded if number < size)
        return _resized(self, size=size, excluded=excluded)


_resized = lru_cache(maxsize=64)(replace)


def _agreed_headers(ours: dict[str, list], theirs: dict[str, list]) -> dict[str, list]:
    for name in ours.keys() & theirs.keys():
        check_column_order({"another part or an earlier batch": theirs[name], name: ours[name]})
    return theirs | ours


def find_classes(
    options: Options,
    labelled: dict[str, Column],
    columns: dict[str, int],
    headers: dict[str, list],
    infer: bool,
) -> Classes:
    """`labelled` are the arguments that hold labels, and `columns` the others' numbers of columns.

    Multi-class integers with nothing to fix their number get a size of 0, to be inferred later.
    """
    task, labels, ignore = options.task, options.labels, options.ignore_index
    names, excluded = options.class_names, options.exclude_classes
    text = _holds_text(options, labelled)
    if task == BINARY:
        pair = _binary_pair(options, labelled, text, infer)
        return Classes(task, 2, pair, ignore).described(names, excluded)
    sizes = {f"{name} has {count} columns": count for name, count in columns.items()}
    if labels is not None:
        sizes[f"labels has {len(labels)} classes"] = len(labels)
    elif options.num_classes is not None:
        sizes[f"num_classes is {options.num_classes}"] = options.num_classes
    if names is not None and not text:
        sizes[f"class_names has {len(names)} names"] = len(names)
    inferred = labels is None and (text or not sizes)
    if inferred and (not infer or (text and columns)):
        what = "labels=[...], the classes in column order" if text else "num_classes or labels"
        why = "their order in the score columns" if columns else "them from some of the data"
        raise ValueError(
            f"The classes of y_true are not stated, and nothing can tell {why}. Pass {what}."
        )
    if labels is None and text:
        found = {value for column in labelled.values() for value in column.strings or ()}
        labels = tuple(sorted(found - {ignore})) or ("",)
        sizes[f"the data has {len(labels)} classes"] = len(labels)
    if len(set(sizes.values())) > 1:
        raise ValueError(
            f"The number of classes is unclear: {', but '.join(sizes)}. Make them agree."
            + _ways_to_agree(options)
        )
    size = next(iter(sizes.values()), 0)
    if size > limits.CLASSES:
        raise ValueError(f"{next(iter(sizes))}, and the limit is {limits.CLASSES:,} classes.")
    if task == MULTILABEL:
        labels = _label_columns(labels or names, size, headers)
    else:
        _check_score_columns(labels or range(size), labels is not None, headers)
        _check_score_columns(names if names and not labels else (), True, headers)
    plain = labels is None or (isinstance(labels[0], int) and labels == tuple(range(size)))
    values = None if plain else labels
    classes = Classes(task, size, values, ignore, inferred, headers=headers or None)
    return classes.described(names, excluded)


def _ways_to_agree(options: Options) -> str:
    ways = {
        "labels": " labels can name classes that the data lacks.",
        "class_axis": " class_axis can say which axis has them.",
    }
    return "".join(way for name, way in ways.items() if name not in options.passed)


def _holds_text(options: Options, labelled: dict[str, Column]) -> bool:
    kinds = {name: c.strings is not None for name, c in labelled.items() if 0 not in c.array.shape}
    if options.task == MULTILABEL:
        kinds["a multi-label task"] = False
    elif options.labels is not None:
        kinds["labels"] = isinstance(options.labels[0], str)
    for name in ("pos_label", "ignore_index"):
        if isinstance(getattr(options, name), int | str):  # NaN suits either kind
            kinds[name] = isinstance(getattr(options, name), str)
    if len(set(kinds.values())) > 1:
        first = {is_text: name for name, is_text in reversed(kinds.items())}
        raise TypeError(
            f"{first[True]} has strings, but {first[False]} has numbers. "
            "Write every class in the same way." + f" {SWAPPED}" * (first[False] == "y_true")
        )
    return any(kinds.values())


def _binary_pair(
    options: Options, labelled: dict[str, Column], text: bool, infer: bool
) -> tuple[Label | None, Label] | None:
    """The negative label (None until one is seen) and the positive one; or None for 0 and 1."""
    labels, positive = options.labels, options.pos_label
    if positive is None:
        if not text and set(labels or (0, 1)) == {0, 1}:
            return None
        found = labels or next((c.strings[:3] for c in labelled.values() if c.strings), ())
        raise ValueError(
            f"y_true has the classes {list(found)}, not 0 and 1. "
            "Say which is positive with pos_label."
        )
    if labels is not None and positive not in labels:
        raise ValueError(
            f"pos_label is {positive!r}, which is not in labels {list(labels)}. Pick one of them."
        )
    negative: Label | None = None if labels is None else labels[labels[0] == positive]
    # A meter on a GPU waits for this look, but only until it has seen a negative.
    visible = [column for column in labelled.values() if column.array.place != "dask"]
    for column in visible:
        if negative is None:
            negative = _other_label(column, positive, options.ignore_index)
    if negative is None and positive in (0, 1) and (infer or not visible):
        negative = 1 - int(positive)
    return None if (negative, positive) == (0, 1) else (negative, positive)


def _other_label(column: Column, positive: Label, ignore: Ignore) -> Label | None:
    """The first whole label that is neither of these. It is nearly always in the first block."""
    if column.strings is not None:
        return next((text for text in column.strings if text not in (positive, ignore)), None)
    for block in sample_blocks(column.array.shape, 1 << 14):
        values = column.array.numbers(block or ...).reshape(-1)
        values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
        other = (values != positive) & (values != ignore) & (values == np.floor(values))
        other &= np.abs(values) < 2.0**63
        if other.any():
            return int(values[other.argmax()])
    return None


def _label_columns(
    labels: tuple[Label, ...] | None, size: int, headers: dict[str, list]
) -> tuple[Label, ...] | None:
    """The names of a multi-label task's labels, on which data frames must agree."""
    named = {name: found for name, found in headers.items() if found != list(range(size))}
    if not named:
        return labels
    name, expected = next(iter(named.items()))
    if labels is not None and set(labels) & set(expected):
        name, expected = "labels", list(labels)
    for other, found in named.items():
        if list(map(str, found)) != list(map(str, expected)):
            raise columns_differ(other, found, f"{name} has {expected[:8]}")
    whole = all(isinstance(header, int) for header in expected)
    return labels or tuple(expected if whole else map(str, expected))


def _check_score_columns(classes: Sequence, stated: bool, headers: dict[str, list]) -> None:
    """Refuses score columns that are named after the classes, but in another order."""
    for name, found in headers.items():
        texts, expected = list(map(str, found)), list(map(str, classes))
        numbered = stated and found == list(range(len(found)))
        if texts != expected and sorted(texts) == sorted(expected) and not numbered:
            raise columns_differ(name, found, f"the classes are {list(classes[:8])}")
