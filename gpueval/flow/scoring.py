"""A set of metrics: what it needs counted and ranked, and its values from those."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpueval.flow.counting import Counting
from gpueval.flow.curve_values import (
    check_average,
    check_enough_rows,
    curve_values,
    missing_areas,
    unreached,
    whole_curves,
)
from gpueval.flow.ranking import check_pairs
from gpueval.formulas.areas import average_columns, average_pairs, pooling
from gpueval.formulas.counts import Fill, divide
from gpueval.formulas.losses import MULTICLASS_BRIER, loss_values
from gpueval.formulas.names import ONE_VS_ONE, Metric, read_metrics
from gpueval.formulas.readings import Reading
from gpueval.formulas.summaries import SUMMARIES, summarise
from gpueval.inputs.memo import remembered
from gpueval.inputs.options import one_of
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.thresholds import Grid, read_grid, read_threshold
from gpueval.numerics.counts import Counts
from gpueval.results.confusion import Confusion
from gpueval.results.count_metrics import read_zero_division
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.results.sweep_sources import NO_PAIRS_ON_A_GRID, Areas
from gpueval.statistics.probabilities import BRIER


@dataclass(frozen=True, eq=False)
class Scoring:
    metrics: dict[str, Metric]
    task: str
    threshold: Any
    grid: Grid | None
    # What 0 / 0 gives. None: 0 in the data, and NaN in a resample if the data defines the ratio.
    zero_division: float | None = None
    summary: str | None = None

    def __post_init__(self) -> None:
        one_of(self.summary, "summary", SUMMARIES)
        if self.zero_division is not None:
            object.__setattr__(self, "zero_division", read_zero_division(self.zero_division))
        object.__setattr__(self, "metrics", {n: self._for_task(m) for n, m in self.metrics.items()})
        self.counting.check(self.task)
        for name, metric in self.metrics.items():
            check_average(name, metric, self.task)
        if ONE_VS_ONE in self.averages:
            check_pairs(self.task)
            if self.grid is not None:
                raise ValueError(NO_PAIRS_ON_A_GRID)

    def _for_task(self, metric: Metric) -> Metric:
        if metric.loss and metric.average and self.task != MULTILABEL:
            raise ValueError(
                f"{metric.name} is an average over labels, but a {self.task} task has one "
                f"{metric.loss}. Use {metric.loss!r}, or task='multilabel' with one-hot truth."
            )
        whole_rows = metric.loss == BRIER and self.task == MULTICLASS
        return replace(metric, bounds=MULTICLASS_BRIER) if whole_rows else metric

    @cached_property
    def kinds(self) -> set[str]:
        """The kinds of area wanted."""
        return {metric.area for metric in self.metrics.values() if metric.area}

    @cached_property
    def averages(self) -> set[str | None]:
        return {metric.average for metric in self.metrics.values() if metric.area}

    @cached_property
    def readings(self) -> tuple[Reading, ...]:
        """What is read off each curve."""
        return tuple(dict.fromkeys(m.reading for m in self.metrics.values() if m.reading))

    @property
    def exact(self) -> bool:
        return bool(self.kinds) and self.grid is None

    @cached_property
    def counting(self) -> Counting:
        metrics = self.metrics.values()
        matrix: bool | None = any(metric.kappa_weights for metric in metrics)
        if not matrix and any(metric.custom for metric in metrics):
            matrix = None  # a function may or may not read it
        return Counting(
            decisions=any(metric.area is None for metric in metrics),
            matrix=matrix,
            threshold=self.threshold,
            top_k=tuple(sorted({metric.top_k for metric in metrics if metric.top_k})),
            grid=self.grid if self.kinds else None,
            ranked=bool(self.kinds),
            others=tuple(dict.fromkeys(s for metric in metrics for s in metric.statistics)),
        )

    def values(
        self,
        counts: Counts | None,
        areas: Areas | None,
        naming: Naming,
        call: Callable[[str, Metric, Confusion], Any] | None = None,
        fills: Mapping[str, Fill] | None = None,
        confusion: Confusion | None = None,
        whole: bool = True,
    ) -> dict[str, Any]:
        """Each metric's values.

        `call` takes the place of `call_function`, and `fills` that of `zero_division` for the
        metrics that it names. `confusion` is that of `counts`, if the caller has made it already.
        Unless the rows are the `whole` data, too few for a precision at k give NaN and no error.
        """
        if confusion is None and counts is not None:
            confusion = Confusion(counts, naming)
        values, fill, classes = {}, self.zero_division or 0.0, naming.classes
        for name, metric in self.metrics.items():
            if metric.from_confusion:
                assert confusion is not None
                values[name] = (
                    (call or call_function)(name, metric, confusion)
                    if metric.custom
                    else confusion.metric(metric, fills.get(name, fill) if fills else fill)
                )
                continue
            if metric.of_tables is not None:
                assert counts is not None
                flat = metric.of_tables(counts)
            elif metric.loss is not None:
                assert counts is not None
                flat = loss_values(counts, metric.loss, metric.average, classes.excluded)
            elif metric.top_k is not None:
                assert counts is not None
                hits = counts["hits"][..., self.counting.top_k.index(metric.top_k)]
                rows = counts.margins()[:, :, :2].sum(axis=(2, 3))
                flat = divide(counts.value(hits), counts.value(rows))
            elif metric.reading is not None:
                assert areas is not None
                read = areas.read(pooling(metric.average, classes), self.readings)
                if whole:
                    check_enough_rows(name, metric, read)
                lacking = fills.get(name, fill) if fills else fill
                flat = curve_values(metric, read, self.readings, classes, lacking)
            elif metric.average == ONE_VS_ONE:
                assert areas is not None
                pairs = areas.one_vs_one()
                flat = average_pairs(pairs.reshape(-1, classes.size**2), classes)
            else:
                assert areas is not None and metric.area is not None
                sums = areas.sums(pooling(metric.average, classes))
                area = sums.area(metric.area)
                flat = average_columns(area, sums.positives, metric.average, classes)
            values[name] = naming.shaped(flat)
        return values

    def report(
        self, values: dict[str, Any], naming: Naming, skipped: np.ndarray | None = None
    ) -> Report:
        """With slices summarised, if that was asked for. `values` may be of `with_areas`."""
        lower, notes = self.lower_is_better, []
        if self.summary is not None and naming.slices is not None:
            notes = self.undefined_slices(values, naming)
            values = {name: self.summarised(name, values[name], naming) for name in values}
            naming = replace(naming, slices=None)
        curves = None
        if self.readings:
            curves, notes = whole_curves(self.metrics, values), notes + unreached(self.metrics)
            values = {name: values[name] for name in self.metrics}
        report = Report(values, naming, lower, skipped, curves)
        report.notes += notes
        return report

    @property
    def with_areas(self) -> "Scoring":
        """With the area under each whole curve, which a plot's legend shows."""
        areas = {} if self.summary or not self.readings else missing_areas(self.metrics)
        return replace(self, metrics=self.metrics | areas) if areas else self

    @cached_property
    def lower_is_better(self) -> list[str]:
        gap = self.summary == "gap"
        return [name for name, metric in self.metrics.items() if gap or not metric.higher_is_better]

    def check_slices(self, sliced: bool) -> None:
        if self.summary is not None and not sliced:
            raise ValueError(
                f"summary is {self.summary!r}, but there are no slices to summarise. Pass by, "
                "with an id for each row or 'case'; or leave summary out."
            )

    def summarised(self, name: str, values: Any, naming: Naming) -> Any:
        """One metric's values, less their slice axis."""
        assert self.summary is not None
        higher_is_better = self.metrics[name].higher_is_better
        return summarise(values, len(naming.model_shape), self.summary, higher_is_better)[()]

    def undefined_slices(self, values: dict[str, Any], naming: Naming) -> list[str]:
        """A note for each metric that a summary leaves some slices out of."""
        notes, size = [], naming.shape[-1]
        for name, value in values.items():
            undefined: Any = np.isnan(np.asarray(value, np.float64))
            in_part = undefined.ndim > len(naming.shape)
            undefined = undefined.any(axis=tuple(range(len(naming.shape), undefined.ndim)))
            counts = undefined.sum(axis=-1).reshape(-1).tolist()
            if not any(counts):
                continue
            said = f"{counts[0]:,} of {size:,} slices"
            if len(set(counts)) > 1:
                pairs = [
                    f"{n:,} for {m}" for m, n in zip(naming.model_names(), counts, strict=True)
                ]
                said = f"some of the {size:,} slices ({', '.join(pairs[:10])}"
                said += ", ...)" if pairs[10:] else ")"
            notes.append(
                f"{name} is undefined{' for some class' * in_part} in {said}, which the summary "
                "leaves out."
            )
        return notes


def read_scoring(
    metrics: Any,
    task: str,
    threshold: Any = None,
    thresholds: Any = None,
    zero_division: Any = None,
    summary: Any = None,
    sliced: bool = False,
) -> Scoring:
    """In a call that is `sliced`, a ratio of 0 / 0 is NaN unless `zero_division` is given."""
    if sliced and zero_division is None:
        zero_division = math.nan
    listed = metrics if type(metrics) in (list, tuple) else [metrics]
    return _read_scoring(task, threshold, thresholds, zero_division, summary, *listed)


@remembered
def _read_scoring(
    task: str, threshold: Any, thresholds: Any, zero_division: Any, summary: Any, *metrics: Any
) -> Scoring:
    named = read_metrics(metrics[0] if len(metrics) == 1 else metrics)
    scoring = Scoring(
        named, task, read_threshold(threshold), read_grid(thresholds), zero_division, summary
    )
    if scoring.grid is not None and not scoring.kinds:
        raise ValueError(
            "thresholds is a grid for areas, and metrics has none. Pass threshold (with no s) for "
            "the cut of count metrics, or use sweep() for their values along a grid."
        )
    return scoring


def call_function(name: str, metric: Metric, confusion: Confusion) -> Any:
    """The value of a function of the caller's, which must keep the model axes."""
    assert metric.of_counts is not None
    value = np.array(metric.of_counts(confusion))
    shape = np.shape(confusion.tp)[: -1 if confusion.task != BINARY else None]
    if value.dtype.kind not in "biuf" or value.shape[: len(shape)] != shape:
        raise ValueError(
            f"The metric {name!r} gave {value.dtype} of shape {value.shape}, but must give numbers "
            f"with the model and slice axes {shape} first. Index counts as c.matrix[..., i, j], "
            "and sum them with axis=-1."
        )
    return value[()]
