"""`Meter`."""

import math
import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from gpueval.backends.choice import CPU, choose_backend, requested_backend
from gpueval.backends.protocol import Skipped
from gpueval.formulas.names import read_metrics
from gpueval.inputs.messages import cause_subject, explain_cause
from gpueval.inputs.options import SharedOptions, read_options
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.thresholds import read_grid, read_threshold
from gpueval.inputs.values import Cause
from gpueval.numerics.areas import PR, ROC
from gpueval.results.confusion import Confusion
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.results.sweep_sources import Areas, ExactSource, GridSource
from gpueval.streaming import state as saved
from gpueval.streaming.intake import Intake
from gpueval.streaming.kept import good_rows, join_rows, no_rows
from gpueval.streaming.state import Contents
from gpueval.verbs.defaults import DEFAULT_COUNT_METRICS
from gpueval.verbs.ranking import StackRanker
from gpueval.verbs.scoring import Scoring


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
                name: own.of_counts if own.custom else own.name for name, own in named.items()
            },
            "threshold": cut,
            "thresholds": grid and (len(grid.values) if grid.even else grid.values),
        }
        self._intake = Intake(self._options, counting, self._scoring.exact, self._backend)

    def update(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> None:
        """Count a batch. On NumPy a bad one raises and changes nothing; on a GPU, reading does."""
        self._intake.add(y_true, y_pred, sample_weight)

    def reset(self) -> None:
        """Forget every batch. The memory on a GPU stays, so a captured CUDA graph stays valid."""
        self._intake.restart()

    def _contents(self, skip_bad: bool = False) -> tuple[Contents | None, Skipped | None]:
        contents, skipped = self._intake.read()
        if contents is not None and skipped is not None and not skip_bad:
            cause = Cause(skipped.cause)
            raise ValueError(
                f"In update {skipped.first_add}, {cause_subject(cause)}, "
                f"{explain_cause(cause, contents.naming.classes)} Up to {skipped.rows.max():,} bad "
                "rows a model were not counted: compute(skip_bad=True) scores the others, and "
                "reset() starts again."
            )
        return contents, skipped

    def _readable(self, skip_bad: bool = False) -> tuple[Contents, Skipped | None]:
        """The contents; before any batch, those of an empty one."""
        contents, skipped = self._contents(skip_bad)
        if contents is None:
            options = self._options
            size = len(options.labels or ()) or options.num_classes or 1
            columns = () if options.task == BINARY else (size,)
            plain: dict[str, Any] = {"class_axis": -1, "batch_dims": 0}
            plain["num_classes"] = None if options.task == BINARY else size
            plain["threshold"] = None if options.task == MULTICLASS else 0.0
            blank = Meter(**self._arguments | plain, backend=CPU.name)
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
        areas: Areas | None = GridSource(contents.counts, scoring.grid) if scoring.grid else None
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
        metrics = sorted([str(key), own.name or ""] for key, own in self._scoring.metrics.items())
        return saved.plain(self._arguments | {"metrics": metrics})

    def _holding(self, parts: list[Contents | None]) -> "Meter":
        """A new meter like this one, with the sum of some contents."""
        meter = Meter(**self._arguments, backend=self._backend)
        known = [part for part in parts if part is not None]
        # An empty meter may not know its classes and models yet.
        filled = [part for part in known if not part.is_empty] or known[:1]
        meter._intake.restart(sum(filled[1:], filled[0]) if filled else None)
        return meter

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
        self._intake.restart(saved.load(state, self._settings, CPU.name))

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
