"""From the counts and areas of a batch of resamples to their metrics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpueval.backends.encoded import module_of, on_host
from gpueval.flow.scoring import Scoring, call_function
from gpueval.formulas.counts import PER_MODEL
from gpueval.formulas.evidence import Totals, fill_in_resamples
from gpueval.formulas.names import Metric
from gpueval.inputs.stack import MULTILABEL
from gpueval.numerics.counts import Counts
from gpueval.results.confusion import Confusion
from gpueval.results.naming import Naming
from gpueval.results.sweep_sources import Areas
from gpueval.verbs.present import PresentClasses, PresentConfusion

# A worst value or a gap needs only the spread of each slice. So with very many slices, their own
# values are kept for the first resamples alone: this many values, but at least so many resamples.
_SLICE_VALUES, _FEWEST_KEPT = 1 << 24, 100


class Samples(NamedTuple):
    """A metric in some resamples, which lie along the last axis."""

    values: np.ndarray  # summarised, if that was asked for
    of_slices: np.ndarray | None = None  # behind a worst value or a gap, in the first resamples


class ResampledMetrics:
    """`naming` and `totals` are the data's. With `present`, the counts have only those classes."""

    def __init__(
        self,
        scoring: Scoring,
        naming: Naming,
        totals: Totals,
        present: PresentClasses | None = None,
    ) -> None:
        if present is not None:
            naming, totals = present.naming(naming), totals.of_classes(present.kept)
            totals = totals._replace(cells=present.with_absent(totals.cells))
        self._scoring, self._naming, self._present = scoring, naming, present
        self.totals = totals  # of the classes that the resamples have
        # With slices a ratio of 0 / 0 is NaN by default. MCC is still 0 there, and needs its fill.
        sliced = naming.slices is not None and math.isnan(scoring.zero_division or 0.0)
        self._fills = {
            name: fill
            for name, metric in scoring.metrics.items()
            if (scoring.zero_division is None or (sliced and metric.overall is not None))
            and (fill := fill_in_resamples(metric, totals)) is not None
        }
        # These fills meet each class's cells, and so must lie where those do.
        self._by_class = [
            name
            for name, metric in scoring.metrics.items()
            if name in self._fills and metric.ratio and metric.average != "micro"
        ]

    def work_anywhere(self) -> bool:
        """Whether the formulas take CuPy's tables as well, and so bring back only their results."""
        classes = self._naming.classes

        def works(metric: Metric) -> bool:
            if metric.area or metric.top_k or metric.ratio:
                return True
            row = PER_MODEL.get(metric.overall or "")
            return row is not None and not (classes.task == MULTILABEL and row.per_label)

        plain = self._present is None and not classes.excluded
        return plain and all(map(works, self._scoring.metrics.values()))

    def of_batch(
        self, first: int, count: int, counts: Counts | None, areas: Areas | None
    ) -> dict[str, Samples]:
        """Of `count` resamples from number `first` on, as one more model axis, in front.

        So `counts` and `areas` have resamples x models x slices tables, in that order.
        """
        scoring = self._scoring
        naming = replace(self._naming, model_shape=(count, *self._naming.model_shape), models=None)

        def one_at_a_time(name: str, metric: Metric, _: Confusion) -> np.ndarray:
            assert counts is not None
            tables = np.arange(math.prod(naming.shape)).reshape(count, -1)
            confusions = (Confusion(counts.take(places), self._naming) for places in tables)
            return np.array([call_function(name, metric, each) for each in confusions])

        confusion = None
        if counts is not None and self._present is not None:
            confusion = PresentConfusion(counts, naming, self._present)
        xp = np if counts is None else module_of(counts[next(iter(counts))])
        fills = self._fills | {name: xp.asarray(self._fills[name]) for name in self._by_class}
        found = scoring.values(counts, areas, naming, one_at_a_time, fills, confusion, whole=False)
        samples = {}
        for name, given in found.items():
            values, of_slices = on_host(given), None
            if scoring.summary in ("worst", "gap"):
                kept = max(_FEWEST_KEPT, _SLICE_VALUES // values[0].size)
                of_slices = np.moveaxis(values[: max(0, kept - first)].copy(), 0, -1)
            if scoring.summary is not None:
                values = scoring.summarised(name, values, naming)
            samples[name] = Samples(np.moveaxis(values, 0, -1), of_slices)
        return samples


def joined(batches: Sequence[dict[str, Samples]]) -> dict[str, Samples]:
    def end_to_end(*parts: np.ndarray | None) -> np.ndarray | None:
        return None if parts[0] is None else np.concatenate(parts, axis=-1, dtype=np.float64)  # type: ignore[arg-type]

    return {
        name: Samples._make(map(end_to_end, *(batch[name] for batch in batches)))
        for name in batches[0]
    }
