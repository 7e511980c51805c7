"""The counts behind a `Metrics` and all its keys, on this rank and over all ranks."""

import copy
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import torch.distributed as distributed

from gpueval.flow.defaults import DEFAULT_COUNT_METRICS
from gpueval.formulas.names import Metric, read_metrics
from gpueval.inputs.options import read_options, whole_number
from gpueval.inputs.stack import BINARY, MULTICLASS
from gpueval.streaming.meter import Meter
from gpueval.streaming.ranks import in_a_group
from gpueval.torch.batches import Batch, reword
from gpueval.torch.logits import check_thresholds, needs_probabilities, with_probabilities
from gpueval.torch.padding import EpochPlace

# A meter's own options. The others say how its input is read.
_METER_OPTIONS = ("threshold", "thresholds", "by", "summary", "zero_division", "backend")
_STATING_CLASSES = ("num_classes", "labels", "class_names")
# There is one meter, unless `from_logits` finds metrics for both of these.
_CONVERTED, _AS_GIVEN = "probabilities", "scores"
Meters = dict[str, Meter]


class SharedCounts:
    """It is no module, so every key can hold it, and a copy of them all still shares one."""

    def __init__(
        self,
        task: str,
        metrics: Any,
        from_logits: bool,
        dataset_size: int | None,
        sync: bool,
        group: Any,
        options: dict[str, Any],
    ) -> None:
        reading = {name: value for name, value in options.items() if name not in _METER_OPTIONS}
        self._options = read_options(task, reading)
        named = read_metrics(DEFAULT_COUNT_METRICS[task] if metrics is None else metrics)
        # Only the names are kept, since a metric's formula cannot be pickled.
        self._names = {key: metric.name for key, metric in named.items()}
        given = options | self._options._asdict()
        self._arguments = self._meter_arguments(named, given, from_logits)
        self._sync, self._group = sync, group
        self._progress: EpochPlace | None = None
        if dataset_size is not None:
            self.start_a_pass(dataset_size)
        self._meters = self._new_meters()
        self._batch_meters: Meters = {}
        # A checkpoint's counts are those of all ranks, so they are added after the ranks' sum.
        self._resumed: Meters = {}
        self._read_by_keys: dict[str, float] | None = None  # None once the counts have changed
        self.is_empty = True
        self.is_logged = False  # the keys were handed out, as they are to Lightning

    def __deepcopy__(self, memo: dict) -> "SharedCounts":
        memo[id(self._group)] = self._group  # a process group cannot be copied, so it is shared
        duplicate = copy.copy(self)
        vars(duplicate).update(copy.deepcopy(vars(self), memo))
        return duplicate

    def _meter_arguments(
        self, named: dict[str, Metric], given: dict[str, Any], from_logits: bool
    ) -> dict[str, dict]:
        threshold, thresholds = given.get("threshold"), given.get("thresholds")
        arguments: dict[str, dict] = {
            side: given | {"metrics": {}} for side in (_CONVERTED, _AS_GIVEN)
        }
        if from_logits:
            check_thresholds(threshold, thresholds)
            cut = threshold if self._options.task == MULTICLASS else 0
            arguments[_AS_GIVEN] |= {"threshold": cut, "thresholds": None}
        for name, metric in named.items():
            needs = needs_probabilities(metric, self._options, threshold, thresholds)
            side = _CONVERTED if from_logits and needs else _AS_GIVEN
            arguments[side]["metrics"][name] = metric.of_counts if metric.custom else metric.name
        return {side: settings for side, settings in arguments.items() if settings["metrics"]}

    def start_a_pass(self, dataset_size: int) -> None:
        if self._options.batch_dims or self._options.class_axis == 0:
            raise ValueError(
                "dataset_size counts rows along the first axis, where batch_dims or "
                "class_axis=0 puts something else. Move the rows first, or leave it out."
            )
        self._progress = EpochPlace(whole_number(dataset_size, "dataset_size", 1, 1 << 62))

    def _new_meters(self) -> Meters:
        return {side: Meter(**settings) for side, settings in self._arguments.items()}

    def keys(self) -> list[str] | None:
        """The keys of one model's values, or None if only the batches can tell."""
        options, settings = self._options, next(iter(self._arguments.values()))
        if settings.get("by") and not settings.get("summary"):
            return None
        if options.task == BINARY or any(map(settings.get, _STATING_CLASSES)):
            return list(self._values(self._meters))
        # The caller's functions may not work before there are classes, so they are not tried.
        named = [name for name in self._names.values() if name]
        blank = Meter(task=settings["task"], metrics=named).compute() if named else {}
        if any(map(np.ndim, blank.values())):
            return None
        return list(map(str, self._names))

    def add(self, batch: Batch) -> Batch:
        """Counts a batch, and returns it without any repeated row."""
        progress = self._progress
        try:
            if progress is not None:
                rows, place = len(batch.target), self._rank_and_ranks()
                real, progress = progress.after(rows, *place)
                batch = batch if real == rows else batch.first_rows(real, self._options)
            self._count(self._meters, batch)
        except (TypeError, ValueError) as error:
            reword(error)
            raise
        self._progress, self._read_by_keys, self.is_empty = progress, None, False
        return batch

    def _count(self, meters: Meters, batch: Batch) -> None:
        # Probabilities come first: a batch that passes as those cannot be refused as logits.
        for side, meter in meters.items():
            given = with_probabilities(batch, self._options) if side == _CONVERTED else batch
            meter.update(*given)

    def _rank_and_ranks(self) -> tuple[int, int]:
        if not in_a_group():
            return 0, 1
        return distributed.get_rank(self._group), distributed.get_world_size(self._group)

    def _from_every_rank(self, value: Any) -> list:
        if not (self._sync and in_a_group()):
            return [value]
        values = [None] * distributed.get_world_size(self._group)
        distributed.all_gather_object(values, value, self._group)
        return values

    def _totals(self) -> Meters:
        totals = self._meters
        if self._sync and in_a_group():
            totals = {side: meter.all_reduce(self._group) for side, meter in totals.items()}
        return totals | {side: meter + totals[side] for side, meter in self._resumed.items()}

    def _values(self, meters: Meters, whole: bool = True) -> dict[str, float]:
        """In the order of the metrics, whichever meter has each."""
        pairs: dict[str, list[tuple[str, float]]] = {}
        for meter in meters.values():
            report = meter._report(skip_bad=False, whole=whole)
            flat = iter(report.to_dict().items())
            pairs |= {name: list(islice(flat, np.size(report[name]))) for name in report}
        return {key: value for name in self._names for key, value in pairs[name]}

    def values(self, batch: Batch | None = None) -> dict[str, float]:
        """Of all batches on all ranks, or of one batch alone."""
        try:
            if batch is None:
                return self._values(self._totals())
            meters = self._batch_meters = self._batch_meters or self._new_meters()
            try:
                self._count(meters, batch)
                return self._values(meters, whole=False)
            finally:
                for meter in meters.values():
                    meter.reset()
        except ValueError as error:
            reword(error)
            raise

    def _has_been_read(self) -> bool:
        # A rank with no new batch must still join the exchange that the others need.
        return all(self._from_every_rank(self._read_by_keys is not None))

    def values_for_keys(self) -> dict[str, float]:
        """As `values`, but the ranks exchange their counts once, however many keys ask."""
        if not self._has_been_read() or self._read_by_keys is None:
            self._read_by_keys = self.values()
        return self._read_by_keys

    def reset(self) -> None:
        for meter in self._meters.values():
            meter.reset()
        self._progress = self._progress and EpochPlace(self._progress.dataset_size)
        self._resumed, self._read_by_keys, self.is_empty = {}, None, True

    def saved(self, unless_finished: bool) -> dict[str, Any]:
        """The counts of all ranks, and how many rows of the current pass they hold.

        Lightning resets what it logs only after it has saved a checkpoint. `unless_finished` leaves
        out such an epoch's counts, or a resumed run would add the next epoch to them.
        """
        progress, rows = self._progress, 0
        if progress is not None:
            rows = progress.resumed_at + sum(self._from_every_rank(progress.seen))
        finished = False
        if unless_finished and any(self._from_every_rank(self.is_logged)):
            finished = self._has_been_read() or (progress is not None and not rows)
        meters = self._new_meters() if finished else self._totals()
        states = {side: meter.state_dict() for side, meter in meters.items()}
        return {"meters": states, "rows": 0 if finished else rows}

    def load(self, saved: Mapping[str, Any]) -> None:
        resumed = self._new_meters()
        if set(saved["meters"]) != set(resumed):
            raise ValueError(
                "The settings differ: the saved counts have other metrics, or another from_logits. "
                "Make Metrics with the same settings."
            )
        for side, meter in resumed.items():
            meter.load_state_dict(saved["meters"][side])
        self.reset()
        self._resumed, self.is_empty = resumed, False
        if self._progress is not None:
            size = self._progress.dataset_size
            self._progress = EpochPlace(size, saved["rows"] % size)
