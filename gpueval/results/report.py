"""`Report`: metrics by name, printed as a leaderboard."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpueval.formulas.curve_names import WHOLE_CURVES
from gpueval.results import text
from gpueval.results.census import Census
from gpueval.results.comparison import rank
from gpueval.results.display import Block, Displayed, Table, exclusion_note, long_table
from gpueval.results.frames import long_frame
from gpueval.results.interval import Interval
from gpueval.results.naming import Named, Naming, joined_names

_MOST_COLUMNS = 8


class WholeCurve(NamedTuple):
    """What a plot needs to know of a metric that is a whole curve."""

    kind: str  # "roc_curve" or "pr_curve"
    average: str | None
    area: Any  # its values or its `Interval`; None if it was not computed


class Report(Named, Displayed, Mapping[str, Any]):
    """A read-only mapping from each metric's name to its values, or to its `Interval`.

    Values have the shape (*models, [slices,] [classes]). It prints as a leaderboard or, with
    slices, in their order.

    Attributes
    ----------
    models, slices, labels
        The names along those axes.
    notes : list of str
        What a reader must know, in plain sentences.
    skipped : ndarray
        The bad rows that each model left out. Only a meter on a GPU, read with `skip_bad=True`,
        can have any.

    Examples
    --------
    >>> models = {"old": [0, 0, 0, 1], "new": [0, 1, 1, 1]}
    >>> report = ge.evaluate([0, 1, 1, 1], models, task="binary", metrics="accuracy")
    >>> report["accuracy"].tolist()
    [0.5, 1.0]
    >>> print(report)
         accuracy
    new    1.0000
    old    0.5000
    """

    def __init__(
        self,
        values: dict[str, Any],
        naming: Naming,
        lower_is_better: Collection[str] = (),
        skipped: np.ndarray | None = None,
        curves: Mapping[str, WholeCurve] | None = None,
    ) -> None:
        self._curves = curves or {}
        self._values, self._naming, self._lower_is_better = values, naming, set(lower_is_better)
        for name, value in values.items():
            if isinstance(value, Interval):  # so that it can name its slices and classes
                values[name] = replace(value, _naming=self._naming_of(name))
        self.notes: list[str] = []
        self._census: Census | None = None  # of a bootstrap's data
        skipped = np.zeros(naming.model_shape, np.int64) if skipped is None else skipped
        self.skipped = skipped.reshape(naming.model_shape)[()]

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(
                f"This report has no {name!r}, only {list(self)}. Ask for it in metrics."
            )
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _naming_of(self, name: str) -> Naming:
        if name not in self._curves:
            return self._naming
        return replace(self._naming, curve=WHOLE_CURVES[self._curves[name].kind].along)

    def _columns(self, name: str) -> list[tuple[str, tuple[int, ...]]]:
        """A heading and an index for each value that one model has of a metric in one slice."""
        shape = np.shape(_estimate(self[name]))
        axes = self._naming_of(name).value_axes(shape)
        places = zip(
            joined_names(axes, ", "), np.ndindex(shape[len(self._naming.shape) :]), strict=True
        )
        return [(f"{name}[{place}]" if index else name, index) for place, index in places]

    def to_dict(self, prefix: str = "") -> dict[str, float]:
        """Every value under a flat key, for loggers and JSON.

        Parameters
        ----------
        prefix : str
            The start of every key. One that ends in a letter or a digit gains a "/".

        Returns
        -------
        dict
            Python floats by model, slice, metric and class, as far as there are any, joined by
            "/". An interval adds keys whose metric ends in "_low" and "_high". A key that is taken
            gains " (2)".

        Examples
        --------
        >>> y, guess = ["cat", "dog", "dog"], ["cat", "cat", "dog"]
        >>> ge.evaluate(y, guess, task="multiclass", metrics="recall").to_dict("val/")
        {'val/recall/cat': 1.0, 'val/recall/dog': 0.5}
        """
        prefix, axes = read_prefix(prefix), self._naming.axes()
        heads = [prefix + head + "/" * bool(axes) for head in joined_names(axes, "/")]
        keys: list[str] = []
        values: list[float] = []
        chosen: set[int] = set()  # the keys that end in a name of the caller's
        for name, value in self.items():
            axes = self._naming_of(name).value_axes(np.shape(_estimate(value)))
            tails = ["/" * bool(axes) + tail for tail in joined_names(axes, "/")]
            for suffix, array in _fields(value, "low", "high").items():
                if not (suffix or axes):
                    chosen.update(range(len(keys), len(keys) + len(heads)))
                keys += [f"{head}{name}{suffix}{tail}" for head in heads for tail in tails]
                values += np.ravel(array).astype(np.float64).tolist()
        return dict(zip(text.distinct(keys, chosen), values, strict=True))

    def to_pandas(self) -> Any:
        """A data frame with a row for each model and slice, and a column for each metric and class.

        Rows keep the order given, and a slice has its `rows` and, if binary, its `positives`. An
        interval adds columns that end in "_low", "_high", "_std_error" and "_n_undefined".

        Examples
        --------
        >>> report = ge.evaluate([0, 1], [0, 0], task="multiclass", metrics=["accuracy", "recall"])
        >>> list(report.to_pandas())
        ['accuracy', 'recall[0]', 'recall[1]']
        """
        headings: list[str] = []
        columns, chosen = [], set()
        for name, value in self.items():
            fields = _fields(value, "low", "high", "std_error", "n_undefined")
            for heading, index in self._columns(name):
                if not index:
                    chosen.add(len(headings))
                headings += [f"{heading}{suffix}" for suffix in fields]
                columns += [array[(..., *index)] for array in fields.values()]
        named = dict(zip(text.distinct(headings, chosen), columns, strict=True))
        return long_frame(self._naming.axes(), self._naming, named)

    def _single_metrics(self) -> list[str]:
        """Those with one value for each model and slice."""
        return [name for name in self if np.ndim(_estimate(self[name])) == len(self._naming.shape)]

    def _best_first(self, metric: str | None = None) -> np.ndarray:
        """The models' places by such a metric: by default the first, if any. Not for slices."""
        metric = next(iter(self._single_metrics()), None) if metric is None else metric
        if metric is None:
            return np.arange(math.prod(self._naming.model_shape))
        values = np.ravel(_estimate(self[metric])).astype(np.float64)
        return rank(values, higher_is_better=metric not in self._lower_is_better)

    def _blocks(self) -> list[Block]:
        naming, first = self._naming, next(iter(self.values()))
        single = self._single_metrics()
        tables = self._by_model(single) if naming.slices is None else self._by_slice(single)
        data = [] if self._census is None else [self._census.caption()]
        caption = []
        if isinstance(first, Interval):
            main = next((value for value in self.values() if not value._by_gamma), first)
            others = [str(name) for name in self if self[name]._by_gamma != main._by_gamma]
            caption = [*data, main._caption()]
            caption += [f"Those of {', '.join(others)} are by the gamma method."] * bool(others)
        return [*tables, caption, exclusion_note(naming) + self.notes]

    def _skipped_at(self, model: tuple[int, ...]) -> list[str]:
        return [_text_at(self.skipped, model)] if np.any(self.skipped) else []

    def _by_model(self, single: list[str]) -> list[Table]:
        """A leaderboard of the `single` metrics, and a table for each metric of many values."""
        names, places = self._naming.model_names(), list(np.ndindex(self._naming.model_shape))
        order = self._best_first()
        shown, more = order[:_MOST_COLUMNS], ["..."] * (len(order) > _MOST_COLUMNS)

        def of_model(model: int) -> list:
            cells = [_text_at(self[name], places[model]) for name in single]
            return [names[model], *cells, *self._skipped_at(places[model])]

        def of_class(name: str, column: tuple[str, tuple[int, ...]]) -> list:
            return [column[0], *(_text_at(self[name], places[m] + column[1]) for m in shown)]

        headings = ["", *single, *["skipped"] * bool(np.any(self.skipped))]
        tables = [Table([headings, *text.shortened(order, of_model)])] if single else []
        for name in self:
            if name not in single:
                rows = text.shortened(self._columns(name), partial(of_class, name))
                tables.append(Table([["", *(names[model] for model in shown), *more], *rows]))
        return tables

    def _by_slice(self, single: list[str]) -> list[Table]:
        """The same tables with a row for each model and slice, in their order."""

        def table(columns: list[tuple[str, str, tuple[int, ...]]], more: bool) -> Table:
            def cells_at(row: tuple[int, ...]) -> list[str]:
                cells = [_text_at(self[name], row + index) for name, _, index in columns]
                return cells + self._skipped_at(row[:-1])

            headings = [heading for _, heading, _ in columns]
            headings += ["skipped"] * bool(np.any(self.skipped)) + ["..."] * more
            return long_table(self._naming.axes(), self._naming, headings, cells_at)

        tables = [table([(name, name, ()) for name in single], False)] if single else []
        for name in self:
            if name not in single:
                columns = self._columns(name)
                shown = [(name, *column) for column in columns[:_MOST_COLUMNS]]
                tables.append(table(shown, len(columns) > _MOST_COLUMNS))
        return tables


def read_prefix(prefix: Any) -> str:
    if not isinstance(prefix, str):
        raise TypeError(f"prefix is {prefix!r}. Pass a string, such as 'val/'.")
    return prefix + "/" * prefix[-1:].isalnum()


def _estimate(value: Any) -> Any:
    return value.estimate if isinstance(value, Interval) else value


def _fields(value: Any, *names: str) -> dict[str, Any]:
    """The estimate and, of an interval, these fields, by the endings that their names get."""
    if not isinstance(value, Interval):
        return {"": value}
    return {"": value.estimate} | {f"_{name}": getattr(value, name) for name in names}


def _text_at(value: Any, index: tuple[int, ...]) -> str:
    if isinstance(value, Interval):
        return value.text_at(index)
    return text.number(np.asarray(value)[index])
