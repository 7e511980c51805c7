"""Resamples on a GPU: draw multiplicities, tally each incidence, and walk each ranking."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from gpueval.backends.batches import Batch
from gpueval.backends.cpu.resampled_areas import Rankings
from gpueval.backends.cpu.resampler import CpuResampler
from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory
from gpueval.backends.gpu.drawing import BUNDLE, multiplicities
from gpueval.backends.gpu.entries import Entries
from gpueval.backends.gpu.incidence import DeviceIncidence
from gpueval.backends.gpu.walking import device_bytes, host_bytes, queue_walk


class GpuResampler:
    """Rankings that no kernel takes were made on the host, and NumPy resamples them alongside."""

    threads = 1

    def __init__(
        self,
        device: Device,
        units: int,
        tables: Sequence[Incidence],
        rankings: Sequence[Entries | Rankings],
        kinds: Collection[str],
    ) -> None:
        self._device, self._units, self._kinds, self._rankings = device, units, kinds, rankings
        self._memory = memory = Memory(device)
        with device.queue():
            self._tables = [DeviceIncidence(device, memory, table, units) for table in tables]
        ranked = [each for each in rankings if isinstance(each, Entries)]
        counted = [table.bytes_each for table in self._tables]
        on_device = units + max([*counted, *map(device_bytes, ranked)], default=0)
        on_device = min(on_device, tuning.BATCH_BYTES // BUNDLE)  # fewer would leave lanes idle
        on_host = sum(counted) + sum(map(host_bytes, ranked)) + 256
        batch = min(tuning.BATCH_BYTES // max(1, on_device), tuning.HOST_BATCH_BYTES // on_host)
        self.batch, self._on_host = max(1, batch // BUNDLE * BUNDLE or batch), None
        if others := [each for each in rankings if isinstance(each, Rankings)]:
            self._on_host = CpuResampler(units, [], others, kinds)
            self.batch = min(self.batch, self._on_host.batch)

    def run(self, draws: Batch) -> tuple[list[np.ndarray], list[Any]]:
        count = len(draws)
        try:
            return self._run(draws)
        except MemoryError:
            if count <= 1:
                raise
        # Outside the handler, whose traceback would keep the failed attempt's arrays alive.
        self.batch = min(self.batch, count // 2)
        halves = [self.run(draws[0 : count // 2]), self.run(draws[count // 2 : count])]
        tables, sums = (zip(*parts, strict=True) for parts in zip(*halves, strict=True))
        return [np.concatenate(t, axis=1) for t in tables], [s[0].concatenate(s) for s in sums]

    def _run(self, draws: Batch) -> tuple[list[np.ndarray], list[Any]]:
        with self._device.queue() as queue:
            self._memory.follow(queue.stream)
            drawn = multiplicities(self._device, draws, self._units)
            tables = [table.counts(drawn, len(draws)) for table in self._tables]
            queued = [
                isinstance(each, Entries)
                and queue_walk(self._device, each, drawn, len(draws), self._kinds)
                for each in self._rankings
            ]
            others = iter(self._on_host.run(draws)[1] if self._on_host else ())
            return tables, [fetch() if fetch else next(others) for fetch in queued]
