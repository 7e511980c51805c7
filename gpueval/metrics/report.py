"""`classification_report`, from one count."""

from typing import Any

from gpueval.inputs.containers import listed
from gpueval.inputs.options import whole_number
from gpueval.inputs.untraced import untraced
from gpueval.metrics.arguments import flag, read_column
from gpueval.metrics.averaging import Averager, over_rows
from gpueval.metrics.classes import ClassCounter
from gpueval.metrics.counters import Counter, chosen_labels, counter_for
from gpueval.metrics.labels import as_written
from gpueval.metrics.per_class import THREE_SCORES, support_of, three_scores
from gpueval.metrics.undefined import warn
from gpueval.types import ArrayLike

_COLUMNS = ("precision", "recall", "f1-score", "support")

Row = tuple[Any, tuple]  # a name, and a value for each column


@untraced
def classification_report(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    target_names: Any = None,
    sample_weight: ArrayLike | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> str | dict[str, Any]:
    """Each class's precision, recall, F1 and support, and their averages.

    The result is a table rounded to `digits`, or with `output_dict` a dictionary of exact values.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels of shape (samples,), or multi-label indicators of shape (samples, labels).
    labels : array-like, optional
        The classes to use, in order; for multi-label data, column numbers.
    target_names : sequence of str, optional
        A name for each class.
    sample_weight : array-like, optional
        A weight of 0 or more for each sample.
    digits : int
        Decimal places in the table.
    output_dict : bool
        Give a dictionary in place of the table.
    zero_division : "warn", 0, 1 or NaN
        What 0 / 0 counts as. NaN is left out of averages, and "warn" is 0 with a warning.

    Returns
    -------
    str or dict

    Examples
    --------
    >>> y_true, y_pred = [0, 1, 1, 0], [0, 1, 0, 0]
    >>> print(ge.metrics.classification_report(y_true, y_pred, output_dict=True)["1"]["recall"])
    0.5
    """
    digits = whole_number(digits, "digits", 0, 1000)
    counter, labels = counter_for(y_true, y_pred, sample_weight), listed(labels)
    chosen, multilabel = chosen_labels(counter, labels), counter.inputs.multilabel
    names = _names(counter, labels, chosen, target_names)
    each = Averager(counter.per_class(chosen), None)
    support = support_of(each, sample_weight is not None)
    columns = [
        column.tolist() for column in (*three_scores(each, 1, zero_division, THREE_SCORES), support)
    ]
    classes = list(zip(names, zip(*columns, strict=True), strict=False))

    averagers = [Averager(each.cells, average) for average in ("micro", "macro", "weighted")]
    averagers += [over_rows(counter, chosen)] if multilabel else []
    total, averages = support.sum().item(), []
    for averager in averagers:
        warned = THREE_SCORES if averager.average == "samples" else ()  # the classes have warned
        scores = three_scores(averager, 1, zero_division, warned)
        averages.append((f"{averager.average} avg", (*scores, total)))
    if not multilabel and (chosen is None or set(chosen) >= set(counter.classes)):
        averages[0] = ("accuracy", (None, None, averages[0][1][0], total))  # what micro is then
    if flag(output_dict, "output_dict"):
        return {name: _entry(values) for name, values in classes + averages}
    return _table(classes, averages, digits)


def _names(counter: Counter, labels: Any, chosen: list | None, target_names: Any) -> list:
    shown = counter.classes if chosen is None else chosen
    if target_names is None:
        if chosen is not None:
            shown = as_written(chosen, read_column(labels, "labels").array)
        elif isinstance(counter, ClassCounter):
            # As in scikit-learn, the predictions' type matters only if they add a class.
            sides = 1 if shown == counter.true_classes else 2
            shown = as_written(shown, *(column.array for column in counter.inputs[:2][:sides]))
        return list(map(str, shown))
    names = list(target_names)
    if len(names) != len(shown):
        message = f"target_names has {len(names)} names for {len(shown)} classes."
        if chosen is None:
            raise ValueError(f"{message} Say which classes they name with labels.")
        warn(f"{message} The report lists only the classes that have a name.", UserWarning)
    return names


def _entry(values: tuple) -> Any:
    return values[2] if values[0] is None else dict(zip(_COLUMNS, map(float, values), strict=True))


def _table(classes: list[Row], averages: list[Row], digits: int) -> str:
    width = max(digits, *(len(str(name)) for name, _ in classes + averages))

    def line(name: Any, cells: Any) -> str:
        return f"{name!s:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(rows: list[Row]) -> str:
        return "".join(
            line(name, [*("" if x is None else f"{x:.{digits}f}" for x in values[:3]), values[3]])
            for name, values in rows
        )

    return "\n".join([line("", _COLUMNS), block(classes), block(averages)])
