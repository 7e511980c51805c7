"""Resamples on a GPU: draw multiplicities, tally each incidence, and sum the areas."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory, out_of_memory
from gpueval.backends.gpu.incidence import DeviceIncidence
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import RunningSums
from gpueval.backends.gpu.tables import lowest_positions
from gpueval.backends.protocol import Draws, Rankings
from gpueval.formulas.readings import Read, width
from gpueval.numerics.areas import AreaSums

_BUNDLE = 32  # as in resample.cu
_WAY_OUT = "Use fewer models or metrics in a call"


class GpuResampler:
    threads = 1

    def __init__(
        self,
        device: Device,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Rankings],
        kinds: Collection[str],
    ) -> None:
        self._device, self._units, self._kinds = device, units, kinds
        self._memory = memory = Memory(device)
        try:
            with device.queue():
                self._tables = [DeviceIncidence(device, memory, table, units) for table in tables]
                self._rankings = [_Ranked(device, memory, each, units) for each in rankings]
        except MemoryError as error:
            raise out_of_memory(device, "the rows of a bootstrap", _WAY_OUT) from error
        tallies = [*self._tables, *(ranked.tally for ranked in self._rankings)]
        on_device = 4 * units + max((tally.bytes_each for tally in tallies), default=0)
        on_host = sum(tally.bytes_each for tally in self._tables) + units // 8192
        on_host += sum(ranked.host_bytes for ranked in self._rankings)
        batch = min(
            tuning.BATCH_BYTES // max(1, on_device), tuning.HOST_BATCH_BYTES // (on_host + 256)
        )
        self.batch = max(1, batch // _BUNDLE * _BUNDLE or batch)

    def run(self, draws: Draws | np.ndarray) -> tuple[list[np.ndarray], list[Any]]:
        count = len(draws.landed if isinstance(draws, Draws) else draws)
        try:
            return self._run(draws, count)
        except MemoryError as error:
            if count <= 1:
                raise out_of_memory(self._device, "one resample", _WAY_OUT) from error
        # Outside the handler, whose traceback would keep the failed attempt's arrays alive.
        self.batch = min(self.batch, count // 2)
        halves = [self.run(_part(draws, *ends)) for ends in ((0, count // 2), (count // 2, count))]
        tables, sums = (zip(*parts, strict=True) for parts in zip(*halves, strict=True))
        return [np.concatenate(t, axis=1) for t in tables], [s[0].concatenate(s) for s in sums]

    def _run(self, draws: Draws | np.ndarray, count: int) -> tuple[list[np.ndarray], list[Any]]:
        with self._device.queue() as queue:
            self._memory.follow(queue.stream)
            drawn = self._draw(draws) if isinstance(draws, Draws) else self._upload(draws)
            tables = [table.apply(drawn, count).get() for table in self._tables]
            queued = [ranked.areas(drawn, count, self._kinds) for ranked in self._rankings]
            return tables, [fetch() for fetch in queued]

    def _upload(self, multiplicities: np.ndarray) -> Any:
        bundles = _bundled(multiplicities, np.uint32).reshape(-1, _BUNDLE, self._units)
        return self._device.upload(bundles.swapaxes(1, 2), np.uint32)

    def _draw(self, draws: Draws) -> Any:
        device, ends = self._device, np.cumsum(_bundled(draws.landed, np.int64), axis=1)
        step = min(tuning.PIECE_UNITS, device.shared_bytes // 4)
        starts, sizes = draws.block_starts.tolist(), np.diff(draws.block_starts).tolist()
        pieces = [
            (block, size, offset, starts[block] + offset)
            for block, size in enumerate(sizes)
            for offset in range(0, size, step)
        ]
        drawn = device.cupy.empty((len(ends) // _BUNDLE, self._units, _BUNDLE), np.uint32)
        if drawn.size:
            constants = device.upload(np.concatenate([ends.reshape(-1), np.ravel(pieces)]))
            job = struct("Drawing", multiplicities=address(drawn), key=tuple(draws.key.tolist()))
            job.ends, job.pieces = address(constants), address(constants) + ends.nbytes
            job.first, job.units, job.blocks = draws.first, self._units, len(sizes)
            job.piece_count, job.piece_units = len(pieces), step
            blocks, shared_bytes = len(ends) * len(pieces), 4 * min(step, max(sizes))
            device.prepare("resample.cu", "draw_units", blocks, job, shared_bytes=shared_bytes)()
        return drawn


def _bundled(rows: np.ndarray, dtype: Any) -> np.ndarray:
    """The rows, and enough rows of zeros to make whole bundles."""
    padded = np.zeros((-(-len(rows) // _BUNDLE) * _BUNDLE, rows.shape[1]), dtype)
    padded[: len(rows)] = rows
    return padded


def _part(draws: Draws | np.ndarray, start: int, stop: int) -> Draws | np.ndarray:
    if isinstance(draws, Draws):
        return replace(draws, first=draws.first + start, landed=draws.landed[start:stop])
    return draws[start:stop]


class _Ranked:
    def __init__(self, device: Device, memory: Memory, rankings: Rankings, units: int) -> None:
        self._device, self._low = device, rankings.incidence.low
        self.tally = DeviceIncidence(device, memory, rankings.incidence, units)
        starts = np.append(0, np.cumsum(rankings.lengths))
        steps, count = int(starts[-1]), len(rankings.lengths)
        self._starts = memory.keep(device.upload(starts))
        self._fields = {
            "below": steps,
            "level": 2 * steps if self.tally.cells > 2 * steps else -1,
            "length": steps // max(1, count),  # only a guide to how many warps each needs
            "limbs": self.tally.limbs,
            "rankings": count,
            "rankings_per_model": count,
            "resample_stride": self.tally.cells,
        }
        self._tracing, self.host_bytes = rankings.tracing, 112 * count
        low: np.ndarray | int | None = self._low
        if self._tracing is not None:
            self._barred = address(memory.keep(device.upload(self._tracing.barred, np.int32)))
            self.host_bytes += 48 * count * sum(map(width, self._tracing.readings))
            low, self._fields["rankings_per_model"] = self._tracing.lows, 1
        if low is not None:
            top = low - lowest_positions(np.zeros(1))
            self._fields["tops"] = address(memory.keep(device.upload(top, np.int32)))

    def areas(self, drawn: Any, resamples: int, kinds: Collection[str]) -> Callable[[], Any]:
        """Queues the areas or, for a tracing, its readings. The function waits for them."""
        fields = {"resamples": resamples, "limb_stride": resamples * self.tally.cells}
        table = self.tally.apply(drawn, resamples)
        steps = RunningSums(self._device, table, None, self._starts, **self._fields, **fields)
        fetch: Callable[[], AreaSums | Read]
        if self._tracing is None:
            fetch = steps.areas(kinds, self._low)
        else:
            lows = None if self._tracing.lows is None else np.tile(self._tracing.lows, resamples)
            fetch = steps.read(self._tracing.readings, lows, barred=self._barred)
        return lambda: fetch().reshape((resamples, self._fields["rankings"]))
