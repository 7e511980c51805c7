"""Which columns of a table the flags of `gpueval report` name."""

from argparse import Namespace
from typing import NamedTuple

from gpueval.cli.table import TableFile
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL


class Places(NamedTuple):
    """Columns by their places in the table."""

    truth: list[int]
    models: dict[str, list[int]]
    by: dict[str, int]
    groups: list[int]  # one column or none
    weight: list[int]  # likewise

    @property
    def predictions(self) -> list[int]:
        return [place for places in self.models.values() for place in places]


def find_places(table: TableFile, arguments: Namespace) -> Places:
    truth, models = _several(table, arguments.truth, "--truth"), _models(table, arguments.models)
    _check_task(arguments, truth, models)
    by = {name: table.place(name, "--by") for name in arguments.by}
    groups, weight = (
        [table.place(getattr(arguments, name), flag)] if name in arguments else []
        for name, flag in (("groups", "--groups"), ("sample_weight", "--sample-weight"))
    )
    return Places(truth, models, by, groups, weight)


def _several(table: TableFile, names: str, flag: str) -> list[int]:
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
            places = _several(table, columns, "--models")
        if name in models:
            raise ValueError(f"--models has {name!r} twice. Give each model once.")
        models[name] = places
    return models


def _check_task(arguments: Namespace, truth: list[int], models: dict[str, list[int]]) -> None:
    task, runs = arguments.task, "runs" in arguments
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
    if task == MULTILABEL and "labels" in arguments:
        raise ValueError("Multi-label classes are the columns of --truth. Leave --labels out.")
