"""`Meter`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from gpueval.backends.choice import choose_for_kept, requested_backend
from gpueval.backends.protocol import Backend, Skipped
from gpueval.flow.defaults import DEFAULT_COUNT_METRICS
from gpueval.flow.ranking import StackRanker, check_ranked_count
from gpueval.flow.scoring import Scoring
from gpueval.formulas.names import read_metrics
from gpueval.inputs.layout import SWAPPED
from gpueval.inputs.messages import cause_subject, explain_cause
from gpueval.inputs.options import SharedOptions, read_options
from gpueval.inputs.slices import CASE
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.untraced import eager, untraced
from gpueval.inputs.values import Cause
from gpueval.numerics.areas import PR, ROC
from gpueval.results.confusion import Confusion
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import Areas, ExactSource, GridSource
from gpueval.streaming import state as saved
from gpueval.streaming.contents import Contents, total
from gpueval.streaming.intake import Intake
from gpueval.streaming.kept import good_rows, join_rows, no_rows
from gpueval.streaming.ranks import every_ranks, in_a_group
from gpueval.types import (
    ArrayLike,
    BackendName,
    MetricsLike,
    Predictions,
    SliceIds,
    Summary,
    Task,
    Thresholds,
)


class Meter:
    """Metrics of data that comes in batches, equal to one `evaluate` over them all.

    Exact areas keep a copy of every score; a grid bounds that memory. A meter is for one thread.

    Parameters
    ----------
    task : {"binary", "multiclass", "multilabel"}
    metrics : str, function, mapping or list, optional
        Names such as "f1_macro", "roc_auc" or "top5_accuracy", or functions of a `Confusion`.
        By default they are the task's count metrics.
    threshold : float, array-like, mapping or OperatingPoint, optional
        A score above it is positive: 0.5, or one for each model and label. Not for multi-class.
    thresholds : int or array-like, optional
        A grid for the areas, which are otherwise exact.
    by : "case", optional
        Makes each place along a batch's first axis a slice. Ids go to `update` instead.
    summary : {"mean", "worst", "gap"}, optional
        Turns the slices in which a metric is defined into one value.
    zero_division : float, optional
        What a ratio of 0 / 0 gives. By default that is 0, or with slices NaN.
    backend : {"auto", "cupy", "numpy"}, optional
        Where to count. By default that is where the data lies.
    **options
        How labels and shapes are read: `num_classes`, `labels`, `class_names`, `exclude_classes`,
        `pos_label`, `ignore_index`, `class_axis`, `batch_dims` and `raw_scores`.

    Examples
    --------
    >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
    >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
    >>> meter.update([1], [0.8])
    >>> print(meter.confusion().tp)
    2
    """

    def __init__(
        self,
        *,
        task: Task,
        metrics: MetricsLike | None = None,
        threshold: Any = None,
        thresholds: Thresholds | None = None,
        by: Literal["case"] | None = None,
        summary: Summary | None = None,
        zero_division: float | None = None,
        backend: BackendName | None = None,
        **options: Unpack[SharedOptions],
    ) -> None:
        self._options = read_options(task, options)
        cut, grid = read_threshold(threshold), read_grid(thresholds)
        named = read_metrics(DEFAULT_COUNT_METRICS[task] if metrics is None else metrics)
        self._scoring = Scoring(named, task, cut, grid, zero_division, summary)
        if not (by is None or (isinstance(by, str) and by == CASE)):
            raise ValueError(
                "by can only be 'case' when a meter is made. Pass each batch's ids to update."
            )
        self._by = by
        self._backend: Any = None if backend is None else requested_backend(backend)
        counting = self._scoring.counting
        # Decisions are always counted, since that checks the batch. Where only areas are wanted
        # the scores may be logits, so a threshold that assumes nothing stands in for the default.
        self._has_decisions = (
            counting.decisions or task == MULTICLASS or cut is not None or bool(grid and grid.even)
        )
        counting = replace(
            counting,
            decisions=True,
            matrix=counting.matrix or None,
            threshold=cut if self._has_decisions else np.array(0.5),
            grid=grid,
        )
        self._arguments: dict[str, Any] = {
            **self._options._asdict(),
            "metrics": {
                name: metric.of_counts if metric.custom else metric.name
                for name, metric in named.items()
            },
            "threshold": cut,
            "thresholds": grid and (len(grid.values) if grid.even else grid.values),
            "by": by,
            "summary": summary,
            "zero_division": self._scoring.zero_division,
        }
        self._counting, self._pooled = counting, "micro" in self._scoring.averages
        exact = self._scoring.exact
        self._intake = Intake(self._options, counting, exact, self._pooled, self._backend)

    def update(
        self,
        y_true: ArrayLike,
        y_pred: Predictions,
        sample_weight: ArrayLike | None = None,
        by: SliceIds | None = None,
    ) -> None:
        """Count a batch: all of it or, after an error or Ctrl-C, none of it.

        Parameters
        ----------
        y_true, y_pred : array-like
            The truth, and the predictions of one or many models, as `evaluate` takes them.
        sample_weight : array-like, optional
            A weight of 0 or more for each sample.
        by : array-like, mapping or frame, optional
            The ids of this batch's slices. New ones may come in any batch.

        Raises
        ------
        ValueError
            On NumPy, for a bad value. A GPU does not wait to find out, so there reading raises.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics="recall")
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> print(meter.compute()["recall"])
        0.5
        """
        if by is None:
            by = self._by
        elif self._by is not None or isinstance(by, str):
            raise ValueError(
                "A meter slices either by ids, which update takes, or by case, which is said when "
                "it is made: Meter(by='case'). Use one of the two."
            )
        if by is None and self._scoring.summary is not None:
            self._scoring.check_slices(sliced=False)
        eager(Intake.add)(
            self._intake, y_true, y_pred, sample_weight, by
        )  # quicker than `untraced`

    @untraced
    def reset(self) -> None:
        """Forget every batch. The memory on a GPU stays, so a captured CUDA graph stays valid.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> meter.reset()
        >>> print(meter.confusion().tp)
        0
        """
        self._intake.restart()

    def _contents(self, skip_bad: bool = False) -> tuple[Contents | None, Skipped | None]:
        contents, skipped = self._intake.read()
        if contents is not None and skipped is not None and not skip_bad:
            cause = Cause(skipped.cause)
            passed = self._options.passed | self._counting.passed
            reason = explain_cause(cause, contents.naming.classes, passed)
            reason += f" {SWAPPED}" * (cause == Cause.TRUE_LABEL)
            raise ValueError(
                f"In update {skipped.first_add}, {cause_subject(cause)}, "
                f"{reason} Up to {skipped.rows.max():,} bad "
                "rows a model were not counted: compute(skip_bad=True) scores the others, and "
                "reset() starts again."
            )
        return contents, skipped

    def _readable(self, skip_bad: bool = False) -> tuple[Contents, Skipped | None]:
        """The contents; before any batch, those of an empty one."""
        contents, skipped = self._contents(skip_bad)
        if contents is None:
            options = self._options
            stated = len(options.labels or options.class_names or ()) or options.num_classes
            size = stated or 1
            columns = () if options.task == BINARY else (size,)
            plain: dict[str, Any] = {"class_axis": -1, "batch_dims": 0}
            plain["num_classes"] = None if options.task == BINARY else size
            plain["exclude_classes"] = options.exclude_classes if stated else None
            plain["threshold"] = None if options.task == MULTICLASS else 0.0
            blank = Meter(**self._arguments | plain, backend="numpy")
            truth = np.empty((0, size) if options.task == MULTILABEL else 0, np.int64)
            no_ids = np.empty(0, int) if self._scoring.summary and not self._by else None
            blank.update(truth, np.empty((0, *columns)), by=no_ids)
            contents = blank._contents()[0]
            assert contents is not None
        return contents, skipped

    def _ranker(self, contents: Contents, skipped: Skipped | None, kinds: Any) -> StackRanker:
        classes = contents.naming.classes
        models, slices = math.prod(contents.naming.model_shape), contents.naming.slices
        size = None if slices is None else len(slices)
        parts = contents.kept or [[no_rows(classes.rules(True), models, size)]]
        if skipped is not None:
            parts = [good_rows(part) for part in parts]
        stacks = [replace(stack, rules=classes.kept_rules) for stack in join_rows(parts)]
        backend = choose_for_kept(self._backend, stacks[0].arrays, self._intake.home)
        return StackRanker(stacks, backend, kinds)

    @untraced
    def compute(self, skip_bad: bool = False) -> Report:
        """The metrics so far.

        Parameters
        ----------
        skip_bad : bool
            On a GPU, score the good rows in place of raising, and count the rest in `skipped`.

        Returns
        -------
        Report

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> print(meter.compute()["recall"])
        0.5
        """
        return self._report(skip_bad, whole=True)

    def _report(self, skip_bad: bool, whole: bool) -> Report:
        contents, skipped = self._readable(skip_bad)
        scoring = self._scoring
        if contents.naming.slices is not None and scoring.zero_division is None:
            scoring = replace(scoring, zero_division=math.nan)
        areas: Areas | None = GridSource(contents.counts, scoring.grid) if scoring.grid else None
        if scoring.exact:
            areas = self._ranker(contents, skipped, scoring.kinds)
        values = scoring.values(contents.counts, areas, contents.naming, whole=whole)
        return scoring.report(values, contents.naming, skipped and skipped.rows)

    @untraced
    def confusion(self) -> Confusion:
        """The counts so far, as a `Confusion`.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> print(meter.confusion().matrix.tolist())
        [[1, 0], [1, 1]]
        """
        if not self._has_decisions:
            raise ValueError(
                "This meter has only areas and no threshold, so it made no decisions. Give it a "
                "threshold or a count metric."
            )
        contents, _ = self._readable()
        return Confusion(contents.counts, contents.naming)

    @untraced
    def sweep(self) -> Sweep:
        """The curves so far, as a `Sweep`. The meter needs a grid, or an area among its metrics.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> print(meter.sweep().roc_auc())
        0.5
        """
        grid = self._scoring.grid
        if grid is None and not self._scoring.exact:
            raise ValueError(
                "This meter keeps no scores. Give it thresholds=... for a grid, or an area among "
                "its metrics for an exact sweep."
            )
        contents, _ = self._readable()
        if grid is not None:
            return Sweep(GridSource(contents.counts, grid), contents.naming)
        return Sweep(ExactSource(self._ranker(contents, None, (ROC, PR))), contents.naming)

    @property
    def _settings(self) -> dict[str, Any]:
        """What two meters must agree on to be merged."""
        metrics = sorted(
            [str(key), metric.name or ""] for key, metric in self._scoring.metrics.items()
        )
        return saved.plain(self._arguments | {"metrics": metrics})

    def _holding(self, parts: list[Contents | None], home: Backend | None) -> "Meter":
        """A new meter like this one, with the sum of some contents, to be ranked on `home`."""
        meter = Meter(**self._arguments, backend=self._backend)
        known = [part for part in parts if part is not None]
        # An empty meter may not know its classes and models yet.
        filled = [part for part in known if not part.is_empty] or known[:1]
        if filled:
            first = filled[0].naming
            for part in filled[1:]:
                self._counting.check_same_thresholds(first, part.naming)
            whole, columns = total(filled), first.classes.kept_rules.columns
            check_ranked_count(whole.kept_rows * (columns if self._pooled else 1))
            meter._intake.restart(whole, home)
        return meter

    def __add__(self, other: "Meter") -> "Meter":
        if not isinstance(other, Meter):
            return NotImplemented
        saved.check_same_settings(self._settings, other._settings)
        ours, theirs = self._intake.home, other._intake.home
        home = ours if ours is not None and ours.device is not None else theirs or ours
        return self._holding([self._contents()[0], other._contents()[0]], home)

    def __radd__(self, other: int) -> "Meter":
        if isinstance(other, int) and other == 0:  # for sum()
            return self._holding([self._contents()[0]], self._intake.home)
        return NotImplemented

    def state_dict(self) -> dict[str, Any]:
        """The settings and contents, in plain Python types, for any backend and later release.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> sorted(meter.state_dict())
        ['checksum', 'contents', 'format', 'settings']
        """
        return saved.save(self._settings, self._contents()[0])

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the contents. A state that is damaged or has other settings changes nothing.

        Parameters
        ----------
        state : mapping
            What `state_dict` gave, in this release or an earlier one.

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> state = meter.state_dict()
        >>> meter.reset()
        >>> meter.load_state_dict(state)
        >>> print(meter.confusion().tp)
        1
        """
        self._intake.restart(saved.load(state, self._settings, "numpy"))

    @untraced
    def all_reduce(self, group: Any = None) -> "Meter":
        """The sum of every rank's meter, as a new meter. Every rank of the group must call it.

        Where torch.distributed is not running, there is one rank, and the result is a copy.

        Parameters
        ----------
        group : torch.distributed.ProcessGroup, optional
            By default, all ranks.

        Returns
        -------
        Meter

        Examples
        --------
        >>> meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"])
        >>> meter.update([1, 1, 0], [0.9, 0.2, 0.4])
        >>> print(meter.all_reduce().compute()["recall"])
        0.5
        """
        home = self._intake.home
        if not in_a_group():
            return self._holding([self._contents()[0]], home)

        def message() -> dict[str, Any]:
            """The state, and the column names of any frames, which a saved state lacks."""
            contents = self._contents()[0]
            headers = contents and contents.naming.classes.headers
            return saved.save(self._settings, contents) | {"headers": headers}

        name = home.name if home else "numpy"
        states = every_ranks(message, group, home.device if home else None)
        parts = [saved.load(s, self._settings, name, s.get("headers")) for s in states]
        return self._holding(parts, home)

    def __reduce__(self) -> tuple:
        return partial(Meter, **self._arguments, backend=self._backend), (), self.state_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.load_state_dict(state)

    def __repr__(self) -> str:
        return f"Meter(task={self._options.task!r}, metrics={list(self._scoring.metrics)})"
