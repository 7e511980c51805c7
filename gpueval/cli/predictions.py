"""The columns that `gpueval report` names, as the arguments of the library's calls."""

import re
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpueval.cli import cells
from gpueval.cli.flags import reworded
from gpueval.cli.headers import distinct_parts, named_classes
from gpueval.cli.places import find_places
from gpueval.cli.table import TableFile
from gpueval.cli.values import comma_list
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL

_IGNORED = -(1 << 31)  # stands for an ignored label that is a word among numbers


class Predictions:
    """`truth`, `models`, `by` and `options` are for the calls; `notes` are for the reader."""

    truth: Any
    rows: int  # that are not ignored

    def __init__(self, table: TableFile, arguments: Namespace) -> None:
        self._table, self._arguments = table, arguments
        self.options: dict[str, Any] = {}  # those that come from the table
        self.notes: list[str] = []
        self.order_is_known = True  # of the classes; the order in which columns are listed is not
        self._places = places = find_places(table, arguments)
        task, runs = arguments.task, "runs" in arguments
        ids = [*places.by.values(), *places.groups]
        table.choose_rows([*places.truth, *places.predictions, *ids, *places.weight])

        # Each kind of column is read in one pass over the file.
        narrow = [p for each in places.models.values() if runs or len(each) == 1 for p in each]
        hard = narrow if task == MULTICLASS else []
        scores = [place for place in places.predictions if place not in hard]
        self._texts = table.texts([*hard, *ids, *places.truth * (task != MULTILABEL)])
        self._numbers = table.numbers(
            [*scores, *places.weight, *places.truth * (task == MULTILABEL)]
        )
        if task == MULTICLASS:
            columns = self._read_multiclass(hard)
        else:
            columns = self._read_binary() if task == BINARY else self._read_multilabel()

        self.models: dict[str, Any] = {}
        for name, each in places.models.items():
            parts = [columns[place] for place in each]
            one = len(parts) == 1 and task != MULTILABEL
            self.models[name] = parts if runs else parts[0] if one else np.stack(parts, axis=1)
        self.by = {name: self._ids(place, "slices") for name, place in places.by.items()}
        for place in places.groups:
            self.options["groups"] = self._ids(place, "groups")
        for place in places.weight:
            self.options["sample_weight"] = _whole_if_possible(self._scores(place))
        del self._texts, self._numbers  # columns that were stacked would be held twice

    def _scores(self, place: int) -> np.ndarray:
        return cells.checked_numbers(self._table, place, self._numbers[place])

    def _ids(self, place: int, what: str) -> Any:
        self.notes += cells.doubts(what, self._texts[place].distinct)
        return cells.ids(self._table, place, self._texts[place])

    def _read_binary(self) -> dict[int, Any]:
        """Sets the truth, and gives each column of predictions. So do the other tasks' readers."""
        every = self._places.predictions
        # A model with few numbers gives the truth's words.
        hard = [place for place in every if np.isnan(self._numbers[place]).mean() > 0.5]
        hard = [place for place in hard if not cells.has_other_mark(self._table, place)]
        self._texts |= self._table.texts(hard)
        labels = self._read_labels(hard)
        return {p: labels[p] if p in hard else _whole_if_binary(self._scores(p)) for p in every}

    def _read_multiclass(self, hard: list[int]) -> dict[int, Any]:
        labels, header = self._read_labels(hard), self._table.header
        columns = {p: labels[p] if p in hard else self._scores(p) for p in self._places.predictions}
        models = () if "runs" in self._arguments else self._places.models.values()
        wide = [[header[place] for place in places] for places in models if len(places) > 1]
        if "labels" not in self.options:
            self._find_classes(wide, hard)
        if wide:
            self._put_in_order(self.options.get("labels", range(len(wide[0]))))
        return columns

    def _read_multilabel(self) -> dict[int, Any]:
        table, arguments, truth = self._table, self._arguments, self._places.truth
        word = getattr(arguments, "ignore_index", None)
        ignored = cells.whole(word or "")
        if word is not None and ignored is None:
            ignored = _IGNORED
            for place, (words, codes) in table.texts(truth).items():
                marked = np.array([text == word for text in words])[codes]
                self._numbers[place] = np.where(marked, ignored, self._numbers[place])
        self.truth = np.stack([self._scores(place) for place in truth], axis=1)
        self.rows = int(np.count_nonzero((self.truth != ignored).any(axis=1)))
        names = [table.header[place] for place in truth]
        self.options |= {"class_names": names, "ignore_index": ignored}
        if "exclude_classes" in arguments:
            self.options["exclude_classes"] = comma_list(arguments.exclude_classes)
        self._put_in_order(distinct_parts(names))
        return {place: _whole_if_binary(self._scores(place)) for place in self._places.predictions}

    def _read_labels(self, hard: list[int]) -> dict[int, Any]:
        """The truth, the `hard` predictions and the options that name labels, all in one type."""
        table, given, (first,) = self._table, vars(self._arguments), self._places.truth
        texts = {place: self._texts[place] for place in (first, *hard)}
        lists = {n: comma_list(given[n]) for n in ("labels", "exclude_classes") if n in given}
        truth, ignored = texts[first], given.get("ignore_index")
        numeric = cells.holds_numbers(truth, lists.get("labels", ()))
        mark = _IGNORED if (written := cells.whole(ignored or "")) is None else written

        def label(text: str) -> Any:
            number = mark if text == ignored else cells.whole(text)
            return number if numeric and number is not None else text

        counted = np.array([ignored is None or label(t) != label(ignored) for t in truth.distinct])
        self.rows = int(np.count_nonzero(counted[truth.codes]))
        self.options |= {n: label(given[n]) for n in ("pos_label", "ignore_index") if n in given}
        self.options |= {name: list(map(label, listed)) for name, listed in lists.items()}
        labels: dict[int, Any]
        if numeric:
            if given["task"] == MULTICLASS and "labels" not in lists:
                cells.check_one_spelling(table, first, truth)
            labels = {p: cells.numeric_labels(table, p, t, ignored, mark) for p, t in texts.items()}
        else:
            words = {word for column in texts.values() for word in column.distinct} - {ignored}
            way_out = "If it means missing, pass it as --ignore-index." * ("labels" not in lists)
            self.notes += cells.doubts("classes", words, way_out)
            if given["task"] == BINARY:
                cells.check_two_classes(table, texts, ignored)
            else:
                cells.check_written_alike(table, texts)
            labels = {p: cells.text_labels(table, p, column) for p, column in texts.items()}
        self.truth = labels[first]
        return labels

    def _find_classes(self, wide: list[list[str]], hard: list[int]) -> None:
        """Sets `labels` from the headers of the `wide` models, or from an ordered categorical."""
        (first,), numeric = self._places.truth, isinstance(self.truth, np.ndarray)
        ignored = {self.options.get("ignore_index")}
        scale = [] if numeric else self._table.categories(first)
        if not wide:
            words = {word for place in hard for word in self._texts[place].distinct} - ignored
            if scale and words <= set(scale):
                self.options["labels"] = [word for word in scale if word not in ignored]
            return
        present = set(np.unique(self.truth).tolist() if numeric else self.truth.strings) - ignored
        named = named_classes(wide[0], present)
        if not (named and all(len(h) == len(named) and named_classes(h, named) for h in wide)):
            return
        if numeric and set(named) not in (present, set(range(len(named)))):
            self.notes.append(
                f"The column {wide[0][0]!r} is taken for class {named[0]}, and so on by the "
                "headers. If that is wrong, list the columns' classes in --labels."
            )
        self.order_is_known = numeric or set(named) <= set(scale)
        if self.order_is_known:
            named.sort(key=None if numeric else scale.index)
        self.options["labels"] = named

    def _put_in_order(self, classes: Sequence[Any]) -> None:
        """A model whose headers do not name the classes keeps the order in which it was written."""
        for places in self._places.models.values():
            named = named_classes([self._table.header[place] for place in places], classes)
            if named and len(named) == len(classes):
                of_class = dict(zip(named, places, strict=True))
                places[:] = [of_class[label] for label in classes]

    def in_the_tables_words(self, message: str) -> str:
        """The library's message, with columns and flags in place of its arrays and options."""
        table, (truth, models, _, _, weight) = self._table, self._places
        columns = {f"y_pred[{name!r}]": places for name, places in models.items()}
        columns |= {"y_true": truth, "y_pred": self._places.predictions}
        columns |= {"sample_weight": weight} if weight else {}

        def instead(match: re.Match[str]) -> str:
            places = columns[match[1]]
            if match[2] is None:
                return f"column {', '.join(repr(table.header[place]) for place in places[:5])}"
            return table.where(places[int(match[3] or 0)], int(match[2]))

        message = reworded(message, {name: name for name in columns})
        names = "|".join(map(re.escape, columns))
        return re.sub(rf"\b({names})(?:\[(\d+)(?:, (\d+))?\]|(?!\w))", instead, message)


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    small = np.abs(values).max() < 2**53
    return values.astype(np.int64) if small and (values == np.rint(values)).all() else values


def _whole_if_binary(values: np.ndarray) -> np.ndarray:
    """Two whole numbers are labels, as they would be in a frame. More are a scale of scores."""
    low, high = values.min(), values.max()
    return _whole_if_possible(values) if ((values == low) | (values == high)).all() else values
