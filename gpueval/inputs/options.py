"""The options that every call shares: how to read the labels and the shapes."""

import difflib
import math
import operator
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from itertools import islice
from typing import Any, NamedTuple, TypedDict

import numpy as np

from gpueval import limits
from gpueval.inputs.containers import listed, to_column
from gpueval.inputs.memo import remembered
from gpueval.inputs.objects import decoded, is_absent
from gpueval.inputs.stack import BINARY, TASKS
from gpueval.types import ArrayLike

Label = int | str


class SharedOptions(TypedDict, total=False):
    """The options of every call, which docs/reference.md explains."""

    num_classes: int | None
    labels: ArrayLike | None
    class_names: ArrayLike | None
    exclude_classes: ArrayLike | Set[Any] | None
    pos_label: Any
    ignore_index: Any
    class_axis: int
    batch_dims: int
    raw_scores: bool


class Options(NamedTuple):
    task: str
    num_classes: int | None = None
    labels: tuple[Label, ...] | None = None
    pos_label: Label | None = None
    ignore_index: Any = None  # a label, or `math.nan`
    class_axis: int = -1
    batch_dims: int = 0
    raw_scores: bool = False
    exclude_classes: tuple[Label, ...] | None = None  # sorted
    class_names: tuple[Label, ...] | None = None

    @property
    def passed(self) -> frozenset[str]:
        """The options that are not at their defaults, which an error must not advise."""
        defaults = self._field_defaults
        return frozenset(name for name in defaults if getattr(self, name) != defaults[name])


# What users of other libraries reach for.
_ELSEWHERE = {
    "average": " Name it in the metric, as in 'f1_macro', or pass it to the result's method.",
    "metric": " evaluate, bootstrap and Meter take metrics, and compare takes metric.",
    "random_state": " bootstrap and compare take seed.",
    "sample_weight": " A meter takes it in update.",
    "by": " delong has no slices; bootstrap has.",
    "summary": " evaluate, bootstrap, compare and Meter take it.",
    "zero_division": " Pass it to a method of the result, as in f1(zero_division=1).",
    "target_names": " It is called class_names here.",
    "include_background": " Pass exclude_classes=[0] to leave the background out of averages.",
    "top_k": " Name it in the metric, as in 'top5_accuracy'.",
}
_PLAIN = {task: Options(task) for task in TASKS}


def read_options(task: str, given: Mapping[str, Any]) -> Options:
    plain = None if given or type(task) is not str else _PLAIN.get(task)
    return plain or _read_options(task, **given)


@remembered
def _read_options(task: str, /, **given: Any) -> Options:
    one_of(task, "task", TASKS)
    if given.pop("task", task) != task:
        raise ValueError(f"task is given, but this call is for a {task} task. Use bootstrap().")
    values = {name: value for name, value in given.items() if value is not None}
    for name in given:
        if name not in Options._fields:
            near = _ELSEWHERE.get(name) or did_you_mean(name, (*Options._fields, "sample_weight"))
            raise TypeError(f"This call has no option {name!r}.{near}")
    if "num_classes" in values:
        values["num_classes"] = whole_number(
            values["num_classes"], "num_classes", 1, limits.CLASSES
        )
    if "batch_dims" in values:
        values["batch_dims"] = whole_number(values["batch_dims"], "batch_dims", 0, 32)
    if "class_axis" in values:
        values["class_axis"] = whole_number(values["class_axis"], "class_axis", -32, 32)
    if "pos_label" in values:
        values["pos_label"] = _label(values["pos_label"], "pos_label")
    if (ignore := values.get("ignore_index")) is not None:
        unlabelled = np.ndim(ignore) == 0 and is_absent(ignore)
        values["ignore_index"] = math.nan if unlabelled else _label(ignore, "ignore_index")
    for name in ("labels", "class_names"):
        if name in values:
            values[name] = _labels(values[name], name)
    if "exclude_classes" in values:
        values["exclude_classes"] = _excluded(values["exclude_classes"])
    values["raw_scores"] = bool(flag(values.get("raw_scores"), "raw_scores"))
    options = Options(task, **values)
    _check_together(options)
    return options


def _check_together(options: Options) -> None:
    labels, count = options.labels, options.num_classes
    if labels is not None and count is not None and len(labels) != count:
        raise ValueError(f"num_classes is {count}, but labels has {len(labels)}. Pass only labels.")
    if options.task != BINARY:
        if options.pos_label is not None:
            raise ValueError(
                f"pos_label is {options.pos_label!r}, but a {options.task} task has no positive "
                "class. Leave it out, or use task='binary'."
            )
    elif count not in (None, 2) or (labels is not None and len(labels) != 2):
        name = "labels" if count is None else "num_classes"
        raise ValueError(
            f"{name} gives {count or len(labels or ())} classes, but a binary task has 2. "
            "Leave it out, or use task='multiclass'."
        )


def one_of(value: Any, name: str, choices: tuple) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(repr, choices[:-1]))
        raise ValueError(f"{name} is {value!r}. Use {listed} or {choices[-1]!r}.")


def flag(value: Any, name: str) -> bool | None:
    if not (value is None or (isinstance(value, int | np.bool_) and value in (0, 1))):
        raise TypeError(f"{name} is {value!r:.60}. Pass True or False.")
    return None if value is None else bool(value)


def did_you_mean(name: str, valid: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, list(valid), n=3, cutoff=0.5)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def whole_number(value: Any, name: str, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}. Pass a whole number.")
    number = operator.index(value)
    if not lowest <= number <= highest:
        raise ValueError(f"{name} is {number}, but the limits are {lowest:,} to {highest:,}.")
    return number


def _label(value: Any, name: str) -> Label:
    if hasattr(value, "item") and np.ndim(value) == 0:
        value = value.item()
    if isinstance(value, str | bytes):
        return decoded(value, name) if isinstance(value, bytes) else str.__str__(value)
    if isinstance(value, int | float) and abs(value) < 1 << 63 and value == int(value):
        return int(value)
    raise ValueError(
        f"{name} has {value!r}. A label is a whole number that fits int64, or a string."
    )


def _labels(given: Any, name: str) -> tuple[Label, ...]:
    if name == "class_names" and isinstance(given, Mapping):  # such as a model's id2label
        if set(given) != set(range(len(given))):
            raise ValueError(
                f"class_names has the keys {list(given)[:8]}. Pass a name for each class from 0 on."
            )
        given = [given[number] for number in range(len(given))]
    column = to_column(listed(given), name)
    shape = column.array.shape
    if len(shape) != 1 or not 0 < shape[0] <= limits.CLASSES:
        raise ValueError(
            f"{name} has shape {shape}. Pass a list of 1 to {limits.CLASSES:,} classes."
        )
    labels = tuple(_label(value, name) for value in column.as_objects().tolist())
    if len(set(labels)) < len(labels):
        repeated = next(label for label, count in Counter(labels).items() if count > 1)
        raise ValueError(f"{name} has {repeated!r} twice. List each class once.")
    return labels


def _excluded(given: Any) -> tuple[Label, ...] | None:
    """One class or several, in an order that lets two meters' settings be compared."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        given = [given]
    items = list(islice(given, limits.CLASSES + 1))
    if len(items) > 1 and all(isinstance(item, bool | np.bool_) for item in items):
        raise ValueError("exclude_classes looks like a mask. List the classes to leave out.")
    return tuple(sorted({_label(item, "exclude_classes") for item in items}, key=repr)) or None
