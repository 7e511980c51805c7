"""The mean of slices that are drawn whole. It needs only their values, and never the rows."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from gpueval.backends.batches import Batch
from gpueval.backends.encoded import Incidence
from gpueval.backends.protocol import Backend
from gpueval.formulas.counts import divide
from gpueval.numerics.limbs import scale
from gpueval.resampling.units import Units
from gpueval.verbs.estimating import Estimates
from gpueval.verbs.progress import Progress
from gpueval.verbs.resampled import run_batches
from gpueval.verbs.resampled_metrics import Samples

_HALF_BITS = 27  # a value is two integers of this size, whose sums are exact on any backend


class SliceMeans:
    """Here the samples of `units` are the slices. The rest is as in `Resampled`."""

    def __init__(
        self, measured: Estimates, units: Units, backend_for: Callable[[int], Backend]
    ) -> None:
        axis, tables = len(measured.naming.model_shape), []
        self._scales: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for name, given in measured.values.items():
            values = np.moveaxis(np.asarray(given, np.float64), axis, -1)
            defined = np.isfinite(values)
            finite = np.where(defined, values, np.nan)
            least = np.fmin.reduce(finite, axis=-1, keepdims=True)
            above = np.where(defined, finite - least, 0.0)
            exponent = np.frexp(above.max(axis=-1, keepdims=True))[1] - 2 * _HALF_BITS
            whole = scale(above, -exponent).astype(np.int64)
            amounts = np.array([*np.divmod(whole, 1 << _HALF_BITS), defined]).reshape(3, -1)
            cells, slices = math.prod(values.shape[:-1]), values.shape[-1]
            owners = np.arange(slices) if units.of_sample is None else units.of_sample
            starts = np.arange(cells + 1) * slices
            tables.append(Incidence(starts, np.tile(owners.astype(np.int32), cells), amounts, None))
            # A mean with an infinite value in it has no spread to speak of.
            least[np.isinf(values).any(axis=-1)] = np.nan
            self._scales[name] = least, exponent
        backend = backend_for(sum(len(table.units) for table in tables))
        self.units, self.backend = units, backend.name
        self._resampler = backend.resampler(units.size, tables, [], ())
        self.batch = self._resampler.batch

    def values(
        self, batches: Iterable[Batch], total: int, progress: Progress
    ) -> dict[str, Samples]:
        return run_batches(self._resampler, self._means, batches, total, progress)

    def _means(
        self, _first: int, count: int, tables: list[np.ndarray], _sums: list
    ) -> Iterator[dict[str, Samples]]:
        means = {}
        for (name, (least, exponent)), table in zip(self._scales.items(), tables, strict=True):
            high, low, drawn = table.swapaxes(1, 2).reshape(3, *least.shape[:-1], count)
            above = divide(high * float(1 << _HALF_BITS) + low, drawn)
            means[name] = Samples(least + scale(above, exponent))
        yield means
