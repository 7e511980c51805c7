"""`Report`: metrics by name, printed as a leaderboard."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from gpueval.results import text
from gpueval.results.census import Census
from gpueval.results.interval import Interval
from gpueval.results.naming import Named, Naming, joined_names


class Report(Named, Mapping[str, Any]):
    """Maps each metric's name to its values, or from a bootstrap to its `Interval`.

    `skipped` is the number of bad rows that each model left out. Only a meter on a GPU, read with
    `skip_bad=True`, can have any. `notes` lists what a reader must know, in plain sentences.
    """

    def __init__(
        self,
        values: dict[str, Any],
        naming: Naming,
        lower_is_better: Collection[str] = (),
        skipped: np.ndarray | None = None,
    ) -> None:
        self._values, self._naming, self._lower_is_better = values, naming, set(lower_is_better)
        self.notes: list[str] = []
        self._census: Census | None = None  # of a bootstrap's data
        self.skipped = (
            np.zeros(naming.model_shape, np.int64)[()]
            if skipped is None
            else skipped.reshape(naming.model_shape)[()]
        )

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

    def _columns(self, name: str) -> Iterator[tuple[str, tuple[int, ...]]]:
        """A heading and an index for each value that one model has of a metric."""
        shape = np.shape(_estimate(self[name]))[len(self._naming.model_shape) :]
        labels = self.labels if shape == self.labels.shape else None
        for index in np.ndindex(shape):
            place = ", ".join(map(str, index)) if labels is None else labels[index[0]]
            yield (f"{name}[{place}]" if index else name), index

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
        if not isinstance(prefix, str):
            raise TypeError(f"prefix is {prefix!r}. Pass a string, such as 'val/'.")
        prefix += "/" * prefix[-1:].isalnum()
        axes = self._naming.axes()
        heads = [prefix + head + "/" * bool(axes) for head in joined_names(axes, "/")]
        keys: list[str] = []
        values: list[float] = []
        chosen: set[int] = set()  # the keys that end in a name of the caller's
        for name, value in self.items():
            axes = self._naming.value_axes(np.shape(_estimate(value)))
            tails = ["/" * bool(axes) + tail for tail in joined_names(axes, "/")]
            for suffix, array in _fields(value, "low", "high").items():
                if not (suffix or axes):
                    chosen.update(range(len(keys), len(keys) + len(heads)))
                keys += [f"{head}{name}{suffix}{tail}" for head in heads for tail in tails]
                values += np.ravel(array).astype(np.float64).tolist()
        return dict(zip(text.distinct(keys, chosen), values, strict=True))

    def to_pandas(self) -> Any:
        """A row for each model, in the order given, and a column for each metric and class."""
        import pandas as pd

        data: dict[str, np.ndarray] = {}
        names = set(map(str, self))
        for name, value in self.items():
            fields = {"": value}
            if isinstance(value, Interval):
                fields = {"": value.estimate}
                fields |= {
                    f"_{f}": getattr(value, f) for f in ("low", "high", "std_error", "n_undefined")
                }
            for heading, index in self._columns(name):
                for suffix, array in fields.items():
                    column, copy = f"{heading}{suffix}", 1
                    # A name that was made up here gives way to one of the caller's.
                    while column in data or (column != str(name) and column in names):
                        copy += 1
                        column = f"{heading}{suffix} ({copy})"
                    data[column] = np.ravel(array[(..., *index)])
        shape = self._naming.model_shape or (1,)
        levels = [self.models or range(shape[0]), *map(range, shape[1:])]
        if len(shape) > 1:
            return pd.DataFrame(data, index=pd.MultiIndex.from_product(levels))
        return pd.DataFrame(data, index=pd.Index(levels[0], name="model", tupleize_cols=False))

    def __repr__(self) -> str:
        shape, names = self._naming.model_shape, self._naming.model_names()
        single = [name for name in self if np.ndim(_estimate(self[name])) == len(shape)]
        order = np.arange(len(names))
        if single:
            lead = np.ravel(_estimate(self[single[0]])).astype(np.float64)
            order = np.argsort(lead if single[0] in self._lower_is_better else -lead, kind="stable")
        places = list(np.ndindex(shape))
        tables = []
        if single:
            extra = ["skipped"] * bool(np.any(self.skipped))
            rows: list[list] = [["", *single, *extra]]
            for model in text.shortened(order):
                if model is None:
                    rows.append(["..."])
                    continue
                cells = [_text_at(self[name], places[model]) for name in single]
                rows.append(
                    [names[model], *cells, *(_text_at(self.skipped, places[model]) for _ in extra)]
                )
            tables.append(text.table(rows))
        for name in self:
            if name not in single:
                rows = [["", *(names[model] for model in order[:8]), *["..."] * (len(order) > 8)]]
                for column in text.shortened(list(self._columns(name))):
                    cells = [
                        _text_at(self[name], places[m] + column[1]) for m in order[:8] if column
                    ]
                    rows.append([column[0] if column else "...", *cells])
                tables.append(text.table(rows))
        first = next(iter(self.values()))
        if isinstance(first, Interval):
            data = [] if self._census is None else [self._census.caption()]
            tables.append("\n".join([*data, first._caption()]))
        if self.notes:
            tables.append("\n".join(map(text.printable, self.notes)))
        return "\n\n".join(tables)


def _estimate(value: Any) -> Any:
    return value.estimate if isinstance(value, Interval) else value


def _fields(value: Any, *names: str) -> dict[str, Any]:
    """The estimate and, of an interval, these fields, by the endings that their names get."""
    if not isinstance(value, Interval):
        return {"": value}
    return {"": value.estimate} | {f"_{name}": getattr(value, name) for name in names}


def _text_at(value: Any, index: tuple[int, ...]) -> str:
    return (
        value.text_at(index)
        if isinstance(value, Interval)
        else text.number(np.asarray(value)[index])
    )
