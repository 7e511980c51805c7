"""`Sweep`: one-vs-rest counts at many thresholds, with curves, areas and operating points."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np

from gpueval.formulas import areas
from gpueval.formulas.counts import AVERAGES, Cells, Fill, divide
from gpueval.formulas.decisions import of_sweep
from gpueval.formulas.guarantees import holds_on_new_data
from gpueval.formulas.intervals import check_confidence
from gpueval.formulas.names import Metric, read_metric
from gpueval.formulas.operating_points import OperatingPoint, best_point
from gpueval.inputs.classes import Classes
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.inputs.thresholds import read_numbers
from gpueval.inputs.untraced import untraced
from gpueval.numerics.areas import PR, ROC
from gpueval.results.count_metrics import CountMetrics, read_only
from gpueval.results.naming import Naming, Place, place_of
from gpueval.results.report import Report
from gpueval.results.sweep_sources import Source


class Sweep(CountMetrics):
    """Counts and their metrics have the shape (*models, [classes,] thresholds).

    At each threshold, positive means `score > threshold`.
    """

    def __init__(
        self, source: Source, naming: Naming, picks: tuple = (), whole: Naming | None = None
    ) -> None:
        self._source, self._naming = source, naming
        self._picks, self._whole = picks, whole or naming

    def _picked(self, values: np.ndarray) -> np.ndarray:
        """This sweep's part of the source's (models, columns, ...), with the columns kept."""
        values = values.reshape(self._whole.shape + values.shape[1:])
        for index in self._picks:
            values = values[index]
        return values

    def _shown(self, values: np.ndarray) -> np.ndarray:
        values = self._picked(values)
        return values if self._naming.has_class_axis else values[..., 0, :]

    @property
    def exact(self) -> bool:
        """Whether every distinct score is a threshold."""
        return self._source.dtypes is not None

    @property
    @untraced
    def thresholds(self) -> Any:
        """A grid's values (T,); or -inf and the distinct scores, shaped like the counts."""
        thresholds = self._source.thresholds
        return read_only(self._shown(thresholds) if self.exact else thresholds)

    @cached_property
    @untraced
    def _cells(self) -> Cells:
        return Cells(*map(self._shown, self._source.cells))

    @cached_property
    def _floats(self) -> Cells:
        return self._cells.as_floats(class_axis=False)

    @untraced
    def _measure(self, metric: Metric, zero_division: Fill) -> np.ndarray:
        if metric.ratio and metric.average and self.exact and self._naming.has_class_axis:
            raise ValueError(
                f"average is {metric.average!r}, but in an exact sweep each class has thresholds "
                "of its own. Sweep a grid, with thresholds=..., to average over classes."
            )
        return of_sweep(metric, self._cells, self._floats, self._naming.classes, zero_division)

    def _curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tp, fp, thresholds = self._source.curve(pooled=False)
        thresholds = self._shown(thresholds) if self.exact else thresholds
        return self._shown(tp), self._shown(fp), thresholds.copy()

    @untraced
    def roc_curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(fpr, tpr, thresholds), from (0, 0) to (1, 1). A grid gains inf and -inf as its ends."""
        tp, fp, thresholds = self._curve()
        return divide(fp, fp[..., -1:]), divide(tp, tp[..., -1:]), thresholds

    @untraced
    def pr_curve(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(precision, recall, thresholds), from recall 0 to 1. With no alarms, precision is 1."""
        tp, fp, thresholds = self._curve()
        return divide(tp, tp + fp, 1.0), divide(tp, tp[..., -1:]), thresholds

    def _pools(self, average: str | None) -> areas.Pooled:
        one_of(average, "average", AVERAGES)
        return areas.pooling(average, self._naming.classes)

    def _averaged(self, values: np.ndarray, positives: np.ndarray, average: str | None) -> Any:
        columns = (self._picked(values), self._picked(positives).astype(np.float64))
        return areas.average_columns(*columns, average, self._naming.classes)[()]

    def _area(self, kind: str, average: str | None) -> Any:
        sums = self._source.sums(self._pools(average))
        return self._averaged(sums.area(kind), sums.positives, average)

    @untraced
    def roc_auc(self, average: str | None = None, max_fpr: float | None = None) -> Any:
        """The area under the ROC curve, or with `max_fpr` the standardised partial area.

        A multi-class exact sweep also takes `average="ovo"`, for Hand and Till's one-vs-one area.
        """
        if max_fpr is not None and not (isinstance(max_fpr, Real) and 0 < float(max_fpr) <= 1):
            raise ValueError(f"max_fpr is {max_fpr!r}. Pass a rate above 0 and at most 1.")
        if average == "ovo":
            if max_fpr is not None:
                raise ValueError("The one-vs-one area has no partial form. Leave max_fpr out.")
            pairs = self._picked(self._source.one_vs_one())
            flat = pairs.reshape(*pairs.shape[:-2], pairs.shape[-1] ** 2)
            return areas.average_pairs(flat, self._naming.classes)[()]
        if max_fpr is None or max_fpr == 1:
            return self._area(ROC, average)
        tp, fp, _ = self._source.curve(self._pools(average))
        return self._averaged(areas.partial_auc(tp, fp, max_fpr), tp[..., -1], average)

    @untraced
    def average_precision(self, average: str | None = None) -> Any:
        """The mean, over the positives, of the precision at each one's score."""
        return self._area(PR, average)

    @untraced
    def roc_auc_bounds(self, average: str | None = None) -> tuple[Any, Any]:
        """(low, high), certain to hold the exact AUC. They are equal for an exact sweep."""
        if self.exact:
            return self.roc_auc(average), self.roc_auc(average)
        tp, fp, _ = self._source.curve(self._pools(average))
        low, high = (self._averaged(end, tp[..., -1], average) for end in areas.roc_bounds(tp, fp))
        return low, high

    @untraced
    def best_threshold(
        self,
        metric: Any,
        at_least: Mapping[Any, Any] | None = None,
        at_most: Mapping[Any, Any] | None = None,
        confidence: float | None = None,
    ) -> OperatingPoint:
        """The threshold with the best `metric` among those that meet the constraints.

        Parameters
        ----------
        metric
            A count metric's name, or a function of this sweep.
        at_least, at_most
            Constraints: mappings from such metrics to their bounds.
        confidence
            If given, a threshold must meet all the constraints on new data with this confidence,
            and not only on these rows. The rows must be independent.

        Returns
        -------
        OperatingPoint
            For each model and class. Of equally good thresholds, the highest wins.

        Examples
        --------
        >>> import gpueval as ge
        >>> s = ge.sweep([0] * 50 + [1] * 50, range(100), task="binary")
        >>> float(s.best_threshold("precision", {"recall": 0.9}).threshold)
        54.0
        >>> float(s.best_threshold("precision", {"recall": 0.9}, confidence=0.95).threshold)
        50.0
        """
        values, higher_is_better = self._at_each_threshold(metric)
        promises: list[tuple[Metric, np.ndarray, bool]] = []
        allowed = np.ones(values.shape, bool)
        sides = (("at_least", at_least, np.greater_equal), ("at_most", at_most, np.less_equal))
        for argument, constraints, holds in sides:
            if not isinstance(constraints, Mapping | None):
                raise TypeError(
                    f"{argument} is {constraints!r}. Pass a mapping, as {{'recall': 0.9}}."
                )
            for name, bound in (constraints or {}).items():
                bounds = read_numbers(bound, f"{argument}[{name!r}]")[..., None]
                met = holds(self._at_each_threshold(name)[0], bounds)
                if met.shape != values.shape:
                    raise ValueError(
                        f"{argument}[{name!r}] has shape {met.shape[:-1]}, but the metric has "
                        f"{values.shape[:-1]}. Average both over the classes, or neither."
                    )
                allowed &= met
                promises.append((read_metric(name), bounds, argument == "at_least"))
        if confidence is not None:
            allowed &= self._kept_on_new_data(promises, confidence)
        dtypes = None
        if self._source.dtypes is not None:
            each = np.array(self._source.dtypes, object)[:, None, None]
            shape = self._source.thresholds.shape[:2]
            dtypes = self._shown(np.broadcast_to(each, (*shape, 1)))[..., 0]
        point = best_point(self.thresholds, values, allowed, higher_is_better, dtypes)
        by_label = self.task == MULTILABEL and values.ndim == len(self._naming.model_shape) + 2
        labels = list(self._naming.classes.values or ()) if by_label else None
        return replace(point, models=self.models, labels=labels or None)

    def _kept_on_new_data(
        self, promises: list[tuple[Metric, np.ndarray, bool]], confidence: float
    ) -> np.ndarray:
        check_confidence(confidence)
        if not promises:
            raise ValueError(
                "confidence is that of the constraints, and there are none. Pass at_least or "
                "at_most, or leave confidence out."
            )
        if self._cells.tp.dtype.kind == "f":
            raise ValueError(
                "confidence needs the number of rows, which counts under a float sample_weight do "
                "not show. Sweep without weights, or leave confidence out."
            )
        if any(metric.custom for metric, _, _ in promises):
            raise ValueError(
                "confidence cannot be honoured for a constraint that is a function, whose variance "
                "is unknown. Name a metric, as in {'recall': 0.9}, or leave confidence out."
            )
        order = slice(None) if self.exact else self.thresholds.argsort(kind="stable")
        risk = (1 - confidence) / len(promises)
        kept = []
        for metric, bound, at_least in promises:
            cells = Cells(*(cell[..., order] for cell in self._floats))
            if metric.average is not None and self._naming.has_class_axis:
                cells = Cells(*(cell.swapaxes(-1, -2) for cell in cells))
            elif metric.average is not None:
                cells = cells.both_sides()
            if metric.average is not None and self._naming.classes.excluded:
                cells = Cells(*(cell[..., self._naming.classes.averaged] for cell in cells))
            values = self.metric(metric)[..., order]
            kept.append(np.empty(values.shape, bool))
            kept[-1][..., order] = holds_on_new_data(metric, values, cells, bound, at_least, risk)
        return reduce(np.logical_and, kept)

    def _at_each_threshold(self, given: Any) -> tuple[np.ndarray, bool]:
        metric, values = read_metric(given), np.asarray(self.metric(given), np.float64)
        if metric.custom and values.shape != self.tp.shape:
            raise ValueError(
                f"The metric function gave shape {values.shape}. It must give a value for each "
                f"count, {self.tp.shape}."
            )
        return values, metric.higher_is_better

    def __getitem__(self, key: Any) -> "Sweep":
        """Picks models or, once there is one model, a class."""
        naming, index = self._naming, None
        if naming.model_shape or not naming.has_class_axis:
            index, naming = naming.pick(key)
        else:
            place = place_of(key, self.labels.tolist(), len(self.labels), "class")
            if not isinstance(place, int | np.integer):
                raise TypeError(f"[{key!r}] picks several classes. Pick one, by number or name.")
            index, naming = [place], replace(naming, classes=Classes(BINARY, 2))
        return Sweep(self._source, naming, (*self._picks, index), self._whole)

    def __iter__(self) -> Iterator["Sweep"]:
        return (self[Place(i)] for i in range((*self._naming.model_shape, len(self.labels))[0]))

    def __repr__(self) -> str:
        suffix, average = ("_macro", "macro") if self._naming.has_class_axis else ("", None)
        values = {
            "roc_auc": self.roc_auc(average),
            "average_precision": self.average_precision(average),
        }
        report = Report({name + suffix: value for name, value in values.items()}, self._naming)
        kind = "An exact sweep" if self.exact else f"A sweep of {len(self.thresholds):,} thresholds"
        return f"{kind}, {self.task}\n{report!r}"
