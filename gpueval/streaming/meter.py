"""`Meter`."""

import math
import sys
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from gpueval.backends.choice import CPU, choose_backend, requested_backend
from gpueval.backends.protocol import Skipped
from gpueval.formulas.names import read_metrics
from gpueval.inputs.containers import plain_array
from gpueval.inputs.messages import cause_subject, explain_cause
from gpueval.inputs.options import SharedOptions, read_options
from gpueval.inputs.problem import Problem, read_problem
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Stack
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.values import Cause
from gpueval.numerics.areas import PR, ROC
from gpueval.results.confusion import Confusion
from gpueval.results.naming import Naming
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import Areas, ExactSource, GridSource
from gpueval.streaming import state as saved
from gpueval.streaming.kept import good_rows, join_rows, no_rows
from gpueval.streaming.lanes import BadStack, Lane, Route
from gpueval.streaming.state import Contents
from gpueval.verbs.counting import naming_of
from gpueval.verbs.faults import explained, refuse_chunks
from gpueval.verbs.ranking import StackRanker
from gpueval.verbs.scoring import DEFAULT_COUNT_METRICS, Scoring

_MOST_ROUTES = 256  # sequences of ever new lengths must not grow the meter


class Meter:
    """Metrics of data that comes in batches, equal to one `evaluate` over them all.

    It takes `evaluate`'s options; by default it reports count metrics only. Exact areas keep a
    copy of every score, and `thresholds` bounds that memory with a grid. A meter is for one thread.
    """

    def __init__(
        self,
        *,
        task: str,
        metrics: Any = None,
        threshold: Any = None,
        thresholds: Any = None,
        backend: str | None = None,
        **options: Unpack[SharedOptions],
    ) -> None:
        self._options = read_options(task, options)
        cut, grid = read_threshold(threshold), read_grid(thresholds)
        named = read_metrics(DEFAULT_COUNT_METRICS[task] if metrics is None else metrics)
        self._scoring = Scoring(named, task, cut, grid)
        self._backend = None if backend is None else requested_backend(backend)
        counting = self._scoring.counting
        # Decisions are always counted, since that checks the batch. Where only areas are wanted
        # the scores may be logits, so a threshold that assumes nothing stands in for the default.
        self._has_decisions = (
            counting.decisions or task == MULTICLASS or cut is not None or bool(grid and grid.even)
        )
        self._counting = replace(
            counting,
            decisions=True,
            matrix=counting.matrix or None,
            threshold=cut if self._has_decisions else np.array(0.5),
            grid=grid,
        )
        self._arguments = {
            **asdict(self._options),
            "metrics": {
                name: own.of_counts if own.custom else own.name for name, own in named.items()
            },
            "threshold": cut,
            "thresholds": grid and (len(grid.values) if grid.even else grid.values),
        }
        self._lanes: dict[tuple, Lane] = {}
        self._routes: dict[tuple, Route] = {}
        self._naming: Naming | None = None
        self._base: Contents | None = None  # what was loaded or merged in
        self._updates = 0

    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Count a batch. On NumPy a bad one raises and changes nothing; on a GPU, reading does."""
        truth, pred = plain_array(y_true), plain_array(y_pred)
        weight = None if sample_weight is None else plain_array(sample_weight)
        form = None
        if truth is not None and pred is not None and (weight is not None or sample_weight is None):
            form = (
                self._backend or requested_backend(None),
                truth.form,
                pred.form,
                weight and weight.form,
            )
            route = self._routes.get(form)
            if route is not None:
                layout, weight_axes, rules, lane = route
                weight = weight and weight_axes and weight_axes.arrange(weight)
                parts = layout.split(layout.truth.arrange(truth), layout.pred.arrange(pred), weight)
                try:
                    lane.add([Stack(*parts[0], rules)], self._updates + 1)
                    self._updates += 1
                    return
                except BadStack:
                    pass  # the long way names the value
        self._update_afresh(y_true, y_pred, sample_weight, form)

    def _update_afresh(
        self, y_true: Any, y_pred: Any, sample_weight: Any, form: tuple | None
    ) -> None:
        if not isinstance(y_pred, Mapping) and all(_is_empty_list(x) for x in (y_true, y_pred)):
            return
        problem = self._read(y_true, y_pred, sample_weight)
        jobs = self._counting.jobs(problem)
        stacks = [stack for stack, _ in jobs]
        backend = choose_backend(self._backend, problem.arrays)
        naming = self._joined_naming(naming_of(problem, backend))
        key = (backend.name, getattr(backend, "device", None), *(stack.models for stack in stacks))
        starts_over = self._naming is not None and naming is None
        lane = None if starts_over else self._lanes.get(key)
        lane = lane or Lane(jobs, backend, self._scoring.exact, not self._options.batch_dims)
        try:
            lane.add(stacks, self._updates + 1)
        except BadStack as bad:
            raise explained(problem, bad.args[0], stacks[bad.args[0]]) from None
        if starts_over or len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        if starts_over:
            self._lanes.clear()
        self._lanes[key] = lane
        self._naming = replace(naming or naming_of(problem, backend), backend=backend.name)
        self._updates += 1
        if (
            form is not None
            and len(problem.model_shape) <= 1
            and None not in (problem.classes.values or ())
        ):
            weight = problem.origins[0].weight
            self._routes[form] = Route(
                problem.layouts[0], weight and weight.axes, stacks[0].rules, lane
            )

    def _read(self, y_true: Any, y_pred: Any, sample_weight: Any) -> Problem:
        options, known = self._options, self._naming if self._updates else None
        if known is not None:
            values = known.classes.values
            if (
                options.task == BINARY
                and options.pos_label is not None
                and None not in (values or ())
            ):
                options = replace(options, labels=values or (0, 1))  # type: ignore[arg-type]
            elif options.task == MULTICLASS and options.labels is None:
                options = replace(options, num_classes=known.classes.size)
            if isinstance(y_pred, Mapping) and set(y_pred) == set(known.models or ()):
                y_pred = {name: y_pred[name] for name in known.models or ()}
        ranks = self._scoring.needs_scores or self._scoring.grid is not None
        problem = read_problem(y_true, y_pred, sample_weight, options, ranks=ranks, batch=True)
        refuse_chunks(problem, "A meter")
        return problem

    def _joined_naming(self, batch: Naming) -> Naming | None:
        """The naming once a batch is in; None if the meter is empty and this batch sets it anew."""
        known = self._naming
        if known is None:
            return None
        if {batch.model_shape, known.model_shape} == {(), (1,)} and not (
            batch.models or known.models
        ):
            batch = replace(
                batch, model_shape=known.model_shape
            )  # (1, 1) may be a model or a column
        try:
            return known.merged(batch)
        except ValueError:
            if self._updates:
                raise
            return None

    def reset(self) -> None:
        """Forget every batch. The memory on a GPU stays, so a captured CUDA graph stays valid."""
        for lane in self._lanes.values():
            lane.reset()
        self._base, self._updates = None, 0

    def _contents(self, skip_bad: bool = False) -> tuple[Contents | None, Skipped | None]:
        contents, skipped = self._base, None
        for lane in self._lanes.values():
            assert self._naming is not None
            counts, kept, own = lane.read()
            part = Contents(self._naming, counts, kept, 0)
            contents = part if contents is None else part + contents
            if own is not None:
                first = min((own, skipped or own), key=lambda fault: fault.first_add)
                skipped = first._replace(rows=own.rows + (skipped.rows if skipped else 0))
        if contents is None:
            return None, None
        if skipped is not None and not skip_bad:
            cause = Cause(skipped.cause)
            raise ValueError(
                f"In update {skipped.first_add}, {cause_subject(cause)}, "
                f"{explain_cause(cause, contents.naming.classes)} Up to {skipped.rows.max():,} bad "
                "rows a model were not counted: compute(skip_bad=True) scores the others, and "
                "reset() starts again."
            )
        return replace(contents, updates=self._updates), skipped

    def _readable(self, skip_bad: bool = False) -> tuple[Contents, Skipped | None]:
        """The contents; before any batch, those of an empty one."""
        contents, skipped = self._contents(skip_bad)
        if contents is None:
            options = self._options
            size = len(options.labels or ()) or options.num_classes or 1
            columns = () if options.task == BINARY else (size,)
            blank = Meter(
                **self._arguments
                | {"class_axis": -1, "batch_dims": 0, "backend": "numpy", "threshold": None}
            )
            truth = np.empty((0, size) if options.task == MULTILABEL else 0, np.int64)
            blank.update(truth, np.empty((0, *columns)))
            contents = blank._contents()[0]
            assert contents is not None
        return contents, skipped

    def _ranker(self, contents: Contents, skipped: Skipped | None, kinds: Any) -> StackRanker:
        classes = contents.naming.classes
        parts = contents.kept or [
            [no_rows(classes.rules(True), math.prod(contents.naming.model_shape))]
        ]
        if skipped is not None:
            parts = [good_rows(part) for part in parts]
        stacks = [replace(stack, rules=classes.rules(scores=True)) for stack in join_rows(parts)]
        return StackRanker(stacks, choose_backend(self._backend, stacks[0].arrays), kinds)

    def compute(self, skip_bad: bool = False) -> Report:
        """The metrics so far. `skip_bad` scores the good rows, and counts the rest in `skipped`."""
        contents, skipped = self._readable(skip_bad)
        scoring = self._scoring
        areas: Areas | None = scoring.grid and GridSource(contents.counts, scoring.grid)
        if scoring.exact:
            areas = self._ranker(contents, skipped, scoring.kinds)
        values = scoring.values(contents.counts, areas, contents.naming)
        return scoring.report(values, contents.naming, skipped and skipped.rows)

    def confusion(self) -> Confusion:
        if not self._has_decisions:
            raise ValueError(
                "This meter has only areas and no threshold, so it made no decisions. Give it a "
                "threshold or a count metric."
            )
        contents, _ = self._readable()
        return Confusion(contents.counts, contents.naming)

    def sweep(self) -> Sweep:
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
        return saved.plain(self._arguments | {"metrics": sorted(map(str, self._scoring.metrics))})

    def _holding(self, parts: list[Contents | None]) -> "Meter":
        """A new meter like this one, with the sum of some contents."""
        meter = Meter(**self._arguments, backend=self._backend)
        filled = [part for part in parts if part is not None]
        filled = [part for part in filled if part.updates] or filled[:1]
        meter._adopt(sum(filled[1:], filled[0]) if filled else None)
        return meter

    def _adopt(self, contents: Contents | None) -> None:
        self.reset()
        if contents is not None:
            naming = self._joined_naming(contents.naming)
            if naming is None or naming.classes != contents.naming.classes:
                self._lanes.clear()
                self._routes.clear()
            self._naming, self._base, self._updates = contents.naming, contents, contents.updates

    def __add__(self, other: "Meter") -> "Meter":
        if not isinstance(other, Meter):
            return NotImplemented
        saved.check_same_settings(self._settings, other._settings)
        return self._holding([self._contents()[0], other._contents()[0]])

    def __radd__(self, other: int) -> "Meter":
        if isinstance(other, int) and other == 0:  # for sum()
            return self._holding([self._contents()[0]])
        return NotImplemented

    def state_dict(self) -> dict[str, Any]:
        """The settings and contents, in plain Python types, for any backend and later release."""
        return saved.save(self._settings, self._contents()[0])

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Replace the contents. A state that is damaged or has other settings changes nothing."""
        self._adopt(saved.load(state, self._settings, CPU.name))

    def all_reduce(self, group: Any = None) -> "Meter":
        """The sum of every rank's meter, as a new meter. Every rank of the group must call it.

        Where torch.distributed is not running, there is one rank, and the result is a copy.
        """
        distributed = sys.modules.get("torch.distributed")
        if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
            return self._holding([self._contents()[0]])
        own: dict[str, Any] | str
        try:
            own = self.state_dict()
        except Exception as error:  # the other ranks are about to wait for this one
            own = str(error) or repr(error)
        states: list[Any] = [None] * distributed.get_world_size(group)
        distributed.all_gather_object(states, own, group=group)
        for rank, state in enumerate(states):
            if isinstance(state, str):
                raise ValueError(f"On rank {rank}: {state}")
        return self._holding([saved.load(state, self._settings, CPU.name) for state in states])

    def __reduce__(self) -> tuple:
        return partial(Meter, **self._arguments, backend=self._backend), (), self.state_dict()

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.load_state_dict(state)

    def __repr__(self) -> str:
        return f"Meter(task={self._options.task!r}, metrics={list(self._scoring.metrics)})"


def _is_empty_list(values: Any) -> bool:
    return isinstance(values, list | tuple) and not values
