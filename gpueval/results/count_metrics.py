"""The metrics that a `Confusion` and a `Sweep` share, as methods."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gpueval.formulas.counts import AVERAGES, PER_CLASS, PER_MODEL, Cells, Fill, fbeta
from gpueval.formulas.names import KAPPA_POWERS, Metric, read_metric
from gpueval.inputs.options import one_of
from gpueval.inputs.untraced import untraced
from gpueval.results.naming import Named
from gpueval.types import Average, CountArray, Floats, MetricLike


class CountMetrics(Named):
    """Counts as attributes, and a method for each row of the tables in `formulas.counts`."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Callable[..., Floats]: ...

    @property
    def _cells(self) -> Cells:
        raise NotImplementedError

    def _measure(self, metric: Metric, zero_division: Fill) -> np.ndarray:
        raise NotImplementedError

    @property
    def task(self) -> str:
        """The task: "binary", "multiclass" or "multilabel"."""
        return self._naming.classes.task

    @property
    def tp(self) -> CountArray:
        """Positives predicted positive."""
        return read_only(self._cells.tp)

    @property
    def fp(self) -> CountArray:
        """Negatives predicted positive."""
        return read_only(self._cells.fp)

    @property
    def fn(self) -> CountArray:
        """Positives predicted negative."""
        return read_only(self._cells.fn)

    @property
    def tn(self) -> CountArray:
        """Negatives predicted negative."""
        return read_only(self._cells.tn)

    @property
    def support(self) -> CountArray:
        """The positives: tp + fn."""
        return (self._cells.tp + self._cells.fn)[()]

    def metric(self, metric: MetricLike | Metric, zero_division: Fill = 0.0) -> Floats:
        """A count metric, by the name that `evaluate` knows it by.

        Parameters
        ----------
        metric : str or callable
            A name such as "f1_macro" or "dice", or a function of this result.
        zero_division : float
            What a per-class ratio of 0 / 0 gives.

        Returns
        -------
        ndarray
            As the metric's own method gives it.

        Examples
        --------
        >>> print(ge.confusion([0, 1, 2], [0, 1, 1], task="multiclass").metric("miou"))
        0.5
        """
        if not isinstance(metric, Metric):
            given, metric = metric, read_metric(metric)
            zero_division = read_zero_division(zero_division)
            if not metric.from_confusion:
                raise ValueError(
                    f"{given!r} does not depend on a threshold. Name a count metric, such as 'f1'."
                )
        if metric.of_counts is not None:
            return metric.of_counts(self)
        return self._measure(metric, zero_division)[()]

    def fbeta(
        self, beta: float, average: Average | None = None, zero_division: float = 0.0
    ) -> Floats:
        """Like F1, with recall `beta` times as important as precision.

        Parameters
        ----------
        beta : float
            0 or more. 0 gives the precision.
        average, zero_division
            As in `f1`.

        Returns
        -------
        ndarray
            Shaped as that of `f1`.

        Examples
        --------
        >>> print(ge.confusion([1, 1, 1, 1], [1, 0, 0, 0], task="binary").fbeta(0.5))
        0.625
        """
        if not isinstance(beta, Real) or not float(beta) >= 0:
            raise ValueError(f"beta is {beta!r}. Pass a number of 0 or more.")
        metric = replace(_with_average("f1", average), ratio=fbeta(float(beta)))
        return self.metric(metric, read_zero_division(zero_division))

    def kappa(self, weights: str | None = None) -> Floats:
        """Cohen's agreement beyond chance; for multi-label, of each label.

        Parameters
        ----------
        weights : {"linear", "quadratic"}, optional
            For classes that have an order: an error costs its distance, or the square of that.

        Returns
        -------
        ndarray
            Shaped as that of `mcc`.

        Examples
        --------
        >>> print(ge.confusion([0, 0, 1, 1], [0, 1, 1, 1], task="binary").kappa())
        0.5
        """
        one_of(weights, "weights", (None, *KAPPA_POWERS))
        return self.metric("kappa" if weights is None else f"kappa_{weights}")


_PER_CLASS_DOC = """{meaning}

Parameters
----------
average : {{"macro", "micro", "weighted"}}, optional
    How to join the classes. Without it, each class has a value; if binary, the positive one.
zero_division : float
    What 0 / 0 gives. Averages leave NaN out.

Returns
-------
ndarray
    Of shape (*models, [slices,] [classes]), and in a sweep with the thresholds last.

Examples
--------
>>> c = ge.confusion([0, 1, 2], [0, 1, 1], task="multiclass")
>>> c.{name}().shape, c.{name}("macro").shape
((3,), ())
"""
_PER_MODEL_DOC = """{meaning}

Returns
-------
ndarray
    Of shape (*models, [slices]); in a sweep, shaped like the counts.

Examples
--------
>>> ge.confusion([0, 1, 2], [[0, 1, 1], [0, 0, 2]], task="multiclass").{name}().shape
(2,)
"""


def _with_average(name: str, average: str | None) -> Metric:
    one_of(average, "average", AVERAGES)
    return read_metric(name if average is None else f"{name}_{average}")


def _add_method(name: str) -> None:
    def per_class(
        self: CountMetrics, average: Average | None = None, zero_division: float = 0.0
    ) -> Floats:
        return self._measure(_with_average(name, average), read_zero_division(zero_division))[()]

    def per_model(self: CountMetrics) -> Floats:
        return self._measure(read_metric(name), 0.0)[()]

    method: Any = per_class if name in PER_CLASS else per_model
    template = _PER_CLASS_DOC if name in PER_CLASS else _PER_MODEL_DOC
    meaning = (PER_CLASS.get(name) or PER_MODEL[name]).meaning
    method.__name__, method.__qualname__ = name, f"CountMetrics.{name}"
    method.__doc__ = template.format(name=name, meaning=meaning)
    setattr(CountMetrics, name, method)


for _name in (PER_CLASS.keys() | PER_MODEL.keys()) - vars(CountMetrics).keys():
    _add_method(_name)


def read_zero_division(given: Any) -> float:
    if not isinstance(given, Real):
        raise TypeError(f"zero_division is {given!r}. Pass a number, such as 0, 1 or nan.")
    return float(given)


@untraced
def read_only(values: np.ndarray) -> Any:
    """A view that cannot change the result it came from; a scalar if it has no axes."""
    view = values[()]
    if view.ndim:
        view.setflags(write=False)
    return view
