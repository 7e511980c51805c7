"""What the draws of each resample add to each cell of a table."""

from typing import Any

import numpy as np

from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory
from gpueval.backends.gpu.source import address, struct


class DeviceIncidence:
    """An incidence on the device, whether it was made there or on the host."""

    def __init__(self, device: Device, memory: Memory, incidence: Incidence, units: int) -> None:
        def kept(values: Any, dtype: Any) -> int:
            if isinstance(values, np.ndarray):
                values = device.upload(values, dtype)
            return address(memory.keep(values.astype(dtype, "C", copy=False)))

        amounts, entries = incidence.amounts, len(incidence.units)
        self.limbs, self.cells = 1 if amounts is None else len(amounts), len(incidence.starts) - 1
        self._device, self.bytes_each = device, 8 * self.limbs * self.cells
        self._stays = incidence.stays
        self._kernel = f"tally_cells<{'false' if amounts is None else 'true'}>"
        self._fields = {
            "starts": kept(incidence.starts, np.int64),
            "units": kept(incidence.units, np.int32),
            "amounts": 0 if amounts is None else kept(amounts, np.int64),
            "entries": entries,
            "segments": -(-entries // tuning.SEGMENT_ENTRIES),
            "segment_entries": tuning.SEGMENT_ENTRIES,
            "cells": self.cells,
            "unit_count": units,
            "limbs": self.limbs,
        }

    def counts(self, drawn: Any, resamples: int) -> Any:
        """The (limbs, resamples, cells) table, on the host unless the incidence lets it stay."""
        table = self._device.zeros(self.limbs, resamples, self.cells)
        job = struct("Tally", multiplicities=address(drawn), table=address(table), **self._fields)
        job.resamples, job.multiplicity_size = resamples, drawn.itemsize
        self._device.launch_threads("tally.cu", self._kernel, 32 * job.segments * len(drawn), job)
        return table if self._stays else table.get()
