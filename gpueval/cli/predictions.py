"""The columns that `gpueval report` names, as the arguments of the library's calls."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpueval.cli import cells
from gpueval.cli.headers import distinct_parts, named_classes
from gpueval.cli.table import TableFile, Texts
from gpueval.cli.values import comma_list
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL

_IGNORED = -(1 << 31)  # stands for an ignored label that is a word among numbers


@dataclass
class Predictions:
    truth: Any = None
    rows: int = 0  # that are not ignored
    models: dict[str, Any] = field(default_factory=dict)
    by: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # those that come from the table
    notes: list[str] = field(default_factory=list)
    # The columns of each argument, by the name that the library's errors give it.
    places: dict[str, list[int]] = field(default_factory=dict)

    def located(self, message: str, table: TableFile) -> str:
        """The library's message, with rows and columns in place of its arrays."""

        def instead(match: re.Match[str]) -> str:
            places = self.places[match[1]]
            if match[2] is None:
                return f"column {', '.join(repr(table.header[place]) for place in places[:5])}"
            return table.where(places[int(match[3] or 0)], int(match[2]))

        names = "|".join(map(re.escape, self.places))
        return re.sub(rf"\b({names})(?:\[(\d+)(?:, (\d+))?\]|(?!\w))", instead, message)


def read_predictions(table: TableFile, arguments: Namespace) -> Predictions:
    task, runs = arguments.task, "runs" in arguments
    truth = _places(table, arguments.truth, "--truth")
    models = _models(table, arguments.models)
    _check_widths(task, runs, truth, models)
    if task == MULTILABEL and "labels" in arguments:
        raise ValueError("Multi-label classes are the columns of --truth. Leave --labels out.")
    slicing = {name: table.place(name, "--by") for name in arguments.by}
    by = list(slicing.values())
    extras = {
        name: table.place(getattr(arguments, name), flag)
        for name, flag in (("groups", "--groups"), ("sample_weight", "--sample-weight"))
        if name in arguments
    }
    every = [place for places in models.values() for place in places]
    table.choose_rows([*truth, *every, *by, *extras.values()])

    hard = [p for ps in models.values() if task == MULTICLASS and (runs or not ps[1:]) for p in ps]
    as_text = [*hard, *by, *truth * (task != MULTILABEL)]
    as_text += [extras["groups"]] if "groups" in extras else []
    as_number = [place for place in every if place not in hard] + truth * (task == MULTILABEL)
    as_number += [extras["sample_weight"]] if "sample_weight" in extras else []
    texts = dict(zip(as_text, table.texts(as_text), strict=True))
    numbers = dict(zip(as_number, table.numbers(as_number), strict=True))

    def scores(place: int) -> np.ndarray:
        return cells.checked_numbers(table, place, numbers[place])

    found = Predictions()
    if task == MULTILABEL:
        word = getattr(arguments, "ignore_index", None)
        ignored = cells.whole(word or "")
        if word is not None and ignored is None:
            ignored = _IGNORED
            for place, (words, codes) in zip(truth, table.texts(truth), strict=True):
                marked = np.array([text == word for text in words])[codes]
                numbers[place] = np.where(marked, ignored, numbers[place])
        found.truth = np.stack([scores(place) for place in truth], axis=1)
        found.options["class_names"] = [table.header[place] for place in truth]
        models = _in_order(table, models, distinct_parts(found.options["class_names"]))
        if "ignore_index" in arguments:
            found.options["ignore_index"] = ignored
        if "exclude_classes" in arguments:
            found.options["exclude_classes"] = comma_list(arguments.exclude_classes)
        found.rows = int(np.count_nonzero((found.truth != ignored).any(axis=1)))
        columns = {place: _whole_if_binary(scores(place)) for place in every}
    else:
        if task == BINARY:  # a model with few numbers gives the truth's words
            hard = [place for place in every if np.isnan(numbers[place]).mean() > 0.5]
            hard = [place for place in hard if not cells.has_other_mark(table, place)]
            texts |= zip(hard, table.texts(hard), strict=True)
        labels = _labels(table, {p: texts[p] for p in (*truth, *hard)}, arguments, found)
        found.truth = labels[truth[0]]
        columns = {p: labels[p] if p in hard else scores(p) for p in every}
        if task == BINARY:
            columns |= {p: _whole_if_binary(columns[p]) for p in every if p not in hard}
        elif not runs:
            models = _by_class(table, models, texts[truth[0]], found)

    for name, places in models.items():
        parts = [columns[place] for place in places]
        one = len(parts) == 1 and task != MULTILABEL
        found.models[name] = parts if runs else parts[0] if one else np.stack(parts, axis=1)
        found.places[f"y_pred[{name!r}]"] = places
    for name, place in slicing.items():
        found.by[name] = cells.ids(table, place, texts[place])
        found.notes += cells.doubts("slices", texts[place].distinct)
    if (place := extras.get("groups", -1)) >= 0:
        found.options["groups"] = cells.ids(table, place, texts[place])
        found.notes += cells.doubts("groups", texts[place].distinct)
    if "sample_weight" in extras:
        found.options["sample_weight"] = _whole_if_possible(scores(extras["sample_weight"]))
        found.places["sample_weight"] = [extras["sample_weight"]]
    found.places |= {"y_true": truth, "y_pred": every}
    return found


def _places(table: TableFile, names: str, flag: str) -> list[int]:
    """One column, or several with commas between them."""
    parts = [names] if table.matches(names) else names.split(",")
    return [table.place(part, flag) for part in parts]


def _models(table: TableFile, words: list[str]) -> dict[str, list[int]]:
    models: dict[str, list[int]] = {}
    for word in words:
        name, equals, columns = word.partition("=")
        if table.matches(word) or not equals:
            if "," in word and not table.matches(word) and table.matches(word.split(",")[0]):
                raise ValueError(
                    f"--models has {word!r}. Put spaces between models, or write one model's "
                    f"columns as NAME={word}."
                )
            name, places = word.strip(), [table.place(word, "--models")]
        else:
            places = _places(table, columns, "--models")
        if name in models:
            raise ValueError(f"--models has {name!r} twice. Give each model once.")
        models[name] = places
    return models


def _check_widths(task: str, runs: bool, truth: list[int], models: dict[str, list[int]]) -> None:
    if task != MULTILABEL and len(truth) > 1:
        raise ValueError(
            f"--truth has {len(truth)} columns. Name the one that holds the classes or, if a row "
            "may have several labels, pass --task multilabel."
        )
    if runs and task == MULTILABEL:
        raise ValueError("--runs takes one column for each run, which a multi-label model is not.")
    for name, places in models.items():
        if task != MULTICLASS and not runs and len(places) != len(truth):
            raise ValueError(
                f"The model {name!r} has {len(places)} columns, and --truth has {len(truth)}. Give "
                + ("only the positive class's." if task == BINARY else "one for each label.")
            )


def _labels(
    table: TableFile, texts: dict[int, Texts], arguments: Namespace, found: Predictions
) -> dict[int, Any]:
    """Columns of labels, the truth's first; and the options that name labels, in the same type."""
    given = {name: getattr(arguments, name, None) for name in ("pos_label", "ignore_index")}
    lists = {
        name: comma_list(getattr(arguments, name))
        for name in ("labels", "exclude_classes")
        if name in arguments
    }
    ignored = given["ignore_index"]
    truth = next(iter(texts.values()))
    numeric = cells.holds_numbers(truth, lists.get("labels", ()))
    mark = _IGNORED if ignored is None or cells.whole(ignored) is None else cells.whole(ignored)

    def label(text: str) -> Any:
        number = mark if text == ignored else cells.whole(text)
        return number if numeric and number is not None else text

    counted = np.array([ignored is None or label(t) != label(ignored) for t in truth.distinct])
    found.rows = int(np.count_nonzero(counted[truth.codes]))
    found.options |= {name: label(text) for name, text in given.items() if text is not None}
    found.options |= {name: list(map(label, listed)) for name, listed in lists.items()}
    if numeric:
        assert mark is not None
        if arguments.task == MULTICLASS and "labels" not in lists:
            cells.check_one_spelling(table, next(iter(texts)), truth)
        return {p: cells.numeric_labels(table, p, t, ignored, mark) for p, t in texts.items()}
    words = {word for column in texts.values() for word in column.distinct} - {ignored or ""}
    way_out = None if "labels" in lists else "If it means missing, pass it as --ignore-index."
    found.notes += cells.doubts("classes", words, way_out)
    if arguments.task == BINARY:
        cells.check_two_classes(table, texts, ignored)
    else:
        cells.check_written_alike(table, texts)
    return {place: cells.text_labels(table, place, column) for place, column in texts.items()}


def _by_class(
    table: TableFile, models: dict[str, list[int]], truth: Texts, found: Predictions
) -> dict[str, list[int]]:
    """Score columns in one order of classes, if their headers name them, as p_cat and p_dog do."""
    wide = [[table.header[place] for place in places] for places in models.values() if places[1:]]
    if not wide:
        return models
    if "labels" not in found.options:
        numeric = isinstance(found.truth, np.ndarray)
        present = set(np.unique(found.truth).tolist() if numeric else truth.distinct)
        present -= {found.options.get("ignore_index")}
        order = named_classes(wide[0], present)
        if order and all(len(h) == len(order) and named_classes(h, order) for h in wide):
            found.options["labels"] = order
            if numeric and set(order) not in (present, set(range(len(order)))):
                found.notes.append(
                    f"The column {wide[0][0]!r} is taken for class {order[0]}, and so on by the "
                    "headers. If that is wrong, list the columns' classes in --labels."
                )
    return _in_order(table, models, found.options.get("labels", range(len(wide[0]))))


def _in_order(
    table: TableFile, models: dict[str, list[int]], classes: Sequence[Any]
) -> dict[str, list[int]]:
    """A model whose headers do not name the classes keeps the order in which it was written."""
    ordered = dict(models)
    for name, places in models.items():
        named = named_classes([table.header[place] for place in places], classes)
        if named and len(named) == len(classes):
            of_class = dict(zip(named, places, strict=True))
            ordered[name] = [of_class[label] for label in classes]
    return ordered


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    small = np.abs(values).max() < 2**53
    return values.astype(np.int64) if small and (values == np.rint(values)).all() else values


def _whole_if_binary(values: np.ndarray) -> np.ndarray:
    """Two whole numbers are labels, as they would be in a frame. More are a scale of scores."""
    low, high = values.min(), values.max()
    return _whole_if_possible(values) if ((values == low) | (values == high)).all() else values
