"""`Sweep`: one-vs-rest counts at many thresholds, with curves, areas and operating points."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

from gpueval.formulas import areas
from gpueval.formulas.counts import AVERAGES, Cells, Fill, divide
from gpueval.formulas.decisions import of_sweep
from gpueval.formulas.names import Metric
from gpueval.formulas.readings import PartialArea
from gpueval.inputs.classes import Classes
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.inputs.untraced import untraced
from gpueval.numerics.areas import PR, ROC, AreaSums
from gpueval.results.best_thresholds import best_thresholds, read_request
from gpueval.results.count_metrics import CountMetrics, read_only
from gpueval.results.display import Block, Displayed, Table
from gpueval.results.frames import long_frame
from gpueval.results.naming import Naming, Place, axes_of, numbered_axes, place_of
from gpueval.results.operating_point import OperatingPoint
from gpueval.results.report import Report
from gpueval.results.sweep_sources import ExactSource, GridSource, Source
from gpueval.types import Average, Floats, MetricLike


class Sweep(CountMetrics, Displayed):
    """Each class against the rest at many thresholds, where positive means `score > threshold`.

    Counts and their metrics are those of a `Confusion`, in the shape
    (*models, [slices,] [classes,] thresholds). `s[key]` picks along the first of these axes, and
    iterating goes through it.

    Attributes
    ----------
    thresholds, tp, fp, fn, tn, support : ndarray
        In an exact sweep, a shorter row is filled up with its last point.
    models, slices, labels
        The names along the axes.

    Examples
    --------
    >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary", thresholds=[0.2, 0.5])
    >>> s.recall().tolist()
    [1.0, 0.5]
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
        return isinstance(self._source, ExactSource)

    @property
    @untraced
    def thresholds(self) -> Floats:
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
        tp, fp, thresholds = self._source.curve()
        thresholds = self._shown(thresholds) if self.exact else thresholds
        return self._shown(tp), self._shown(fp), thresholds.copy()

    @untraced
    def roc_curve(self) -> tuple[Floats, Floats, Floats]:
        """The ROC curve, from (0, 0) to (1, 1).

        Returns
        -------
        fpr, tpr, thresholds : ndarray
            Of shape (*models, [slices,] [classes,] points). A grid's thresholds are (points,), and
            gain inf and -inf as their ends.

        Examples
        --------
        >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
        >>> s.roc_curve()[1].tolist()
        [0.0, 0.5, 0.5, 1.0, 1.0]
        """
        tp, fp, thresholds = self._curve()
        return divide(fp, fp[..., -1:]), divide(tp, tp[..., -1:]), thresholds

    @untraced
    def pr_curve(self) -> tuple[Floats, Floats, Floats]:
        """The precision-recall curve, from recall 0 to 1. With no alarms, precision is 1.

        Returns
        -------
        precision, recall, thresholds : ndarray
            Shaped as in `roc_curve`.

        Examples
        --------
        >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
        >>> s.pr_curve()[0][:3].tolist()
        [1.0, 1.0, 0.5]
        """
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
        # Picking comes first, so that a loop over many slices does not work out all each time.
        sums = AreaSums(*map(self._picked, (sums.positives, sums.negatives, sums.roc, sums.pr)))
        classes = self._naming.classes
        return areas.average_columns(sums.area(kind), sums.positives, average, classes)[()]

    @untraced
    def roc_auc(
        self, average: Average | Literal["ovo"] | None = None, max_fpr: float | None = None
    ) -> Floats:
        """The area under the ROC curve.

        Parameters
        ----------
        average : {"macro", "micro", "weighted", "ovo"}, optional
            How to join the classes. "ovo" is Hand and Till's one-vs-one area, and needs an exact
            multi-class sweep.
        max_fpr : float, optional
            Gives the standardised partial area, up to this false positive rate.

        Returns
        -------
        ndarray
            Of shape (*models, [slices,] [classes]). NaN without both positives and negatives.

        Examples
        --------
        >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
        >>> print(s.roc_auc())
        0.75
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
        if isinstance(self._source, GridSource):
            tp, fp, _ = self._source.curve(self._pools(average))
            return self._averaged(areas.partial_auc(tp, fp, max_fpr), tp[..., -1], average)
        read = self._source.read(self._pools(average), (PartialArea(float(max_fpr)),))
        return self._averaged(read.values[..., 0], read.positives, average)

    @untraced
    def average_precision(self, average: Average | None = None) -> Floats:
        """The mean, over the positives, of the precision at each one's score.

        Parameters
        ----------
        average : {"macro", "micro", "weighted"}, optional
            How to join the classes. Without it, each class has a value.

        Returns
        -------
        ndarray
            Of shape (*models, [slices,] [classes]). NaN without positives.

        Examples
        --------
        >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary")
        >>> print(s.average_precision().round(4))
        0.8333
        """
        return self._area(PR, average)

    @untraced
    def roc_auc_bounds(self, average: Average | None = None) -> tuple[Floats, Floats]:
        """Bounds that are certain to hold the exact AUC, which a grid does not show.

        Parameters
        ----------
        average : {"macro", "micro", "weighted"}, optional
            How to join the classes. Without it, each class has a value.

        Returns
        -------
        low, high : ndarray
            Shaped as `roc_auc`. They are equal for an exact sweep.

        Examples
        --------
        >>> s = ge.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9], task="binary", thresholds=[0.5])
        >>> print(*s.roc_auc_bounds())
        0.25 0.75
        """
        if isinstance(self._source, ExactSource):
            return self.roc_auc(average), self.roc_auc(average)
        tp, fp, _ = self._source.curve(self._pools(average))
        low, high = (self._averaged(end, tp[..., -1], average) for end in areas.roc_bounds(tp, fp))
        return low, high

    @untraced
    def best_threshold(
        self,
        metric: MetricLike,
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
            For each model, slice and class. Of equally good thresholds, the highest wins.

        Examples
        --------
        >>> import gpueval as ge
        >>> s = ge.sweep([0] * 50 + [1] * 50, range(100), task="binary")
        >>> float(s.best_threshold("precision", {"recall": 0.9}).threshold)
        54.0
        >>> float(s.best_threshold("precision", {"recall": 0.9}, confidence=0.95).threshold)
        50.0
        """
        request = read_request(metric, at_least, at_most, confidence)
        threshold, value, reachable = best_thresholds(self, request)
        by_label = self.task == MULTILABEL and value.ndim > len(self._naming.shape)
        labels = list(self._naming.classes.values or ()) if by_label else None
        return OperatingPoint(
            threshold[()], value[()], reachable[()], self.models, labels or None, self.slices,
            self._naming,
        )  # fmt: skip

    def __getitem__(self, key: Any) -> "Sweep":
        """Picks models; once there is one model, slices; and then a class."""
        naming, index = self._naming, None
        if naming.shape or not naming.has_class_axis:
            index, naming = naming.pick(key)
            if self._has_ragged_slices and not self._naming.model_shape:
                return self._of_tables(self._tables[index], naming)
        else:
            place = place_of(key, self.labels.tolist(), len(self.labels), "class")
            if not isinstance(place, int | np.integer):
                raise TypeError(f"[{key!r}] picks several classes. Pick one, by number or name.")
            index, naming = [place], replace(naming, classes=Classes(BINARY, 2))
        return Sweep(self._source, naming, (*self._picks, index), self._whole)

    @property
    def _has_ragged_slices(self) -> bool:
        """Slices differ so much in size that a short one must not be padded to the longest."""
        return self.exact and bool(self._naming.slices)

    @cached_property
    def _tables(self) -> np.ndarray:
        """Each model's and slice's place in the source."""
        return self._picked(np.arange(math.prod(self._whole.shape)))

    @property
    def _columns(self) -> int:
        """How many curves each model's slice has in the source."""
        return self._whole.classes.size if self._whole.has_class_axis else 1

    def _of_tables(self, tables: np.ndarray, naming: Naming) -> "Sweep":
        assert isinstance(self._source, ExactSource)
        return Sweep(self._source.only(np.ravel(tables), self._columns), naming)

    def _alone(self, place: int) -> "Sweep":
        """One model's slice, by its place among all in row-major order."""
        naming = replace(self._naming, model_shape=(), models=None, slices=None)
        return self._of_tables(self._tables.flat[place], naming)

    def __iter__(self) -> Iterator["Sweep"]:
        return (self[Place(i)] for i in range((*self._naming.shape, len(self.labels))[0]))

    @untraced
    def to_pandas(self) -> Any:
        """A data frame of counts and rates: a row for each model, slice, class and threshold.

        Examples
        --------
        >>> frame = ge.sweep([0, 1], [0.2, 0.7], task="binary").to_pandas()
        >>> frame[["threshold", "tp", "fp"]].to_numpy().tolist()
        [[-inf, 1.0, 1.0], [0.2, 1.0, 0.0], [0.7, 0.0, 0.0]]
        """
        shape, columns = self.tp.shape, {"threshold": self.thresholds, **self._cells._asdict()}
        kept = np.ones(shape, bool)
        if self.exact:  # the repeats that fill up a shorter row are left out
            kept[..., 1:] = np.any([c[..., 1:] != c[..., :-1] for c in columns.values()], axis=0)
        columns |= {name: self.metric(name) for name in ("precision", "recall", "fpr", "f1")}
        axes = axes_of(shape[:-1], self._naming, None) + numbered_axes(shape[-1:], "point")
        return long_frame(axes, self._naming, columns, kept)

    def _blocks(self) -> list[Block]:
        average: Average | None = "macro" if self._naming.has_class_axis else None
        suffix = "_macro" if average else ""
        values = {
            "roc_auc": self.roc_auc(average),
            "average_precision": self.average_precision(average),
        }
        report = Report({name + suffix: value for name, value in values.items()}, self._naming)
        kind = "An exact sweep" if self.exact else f"A sweep of {len(self.thresholds):,} thresholds"
        table, *rest = report._blocks()
        assert isinstance(table, Table)
        return [table._replace(title=f"{kind}, {self.task}"), *rest]
