"""What the draws of each resample add to each cell of a table."""

from typing import Any

import numpy as np

from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Memory
from gpueval.backends.gpu.source import address, struct


class DeviceIncidence:
    """An incidence on the device, cut into segments so that no thread gets a long cell."""

    def __init__(self, device: Device, memory: Memory, incidence: Incidence, units: int) -> None:
        def kept(values: np.ndarray | None, dtype: Any) -> int:
            return 0 if values is None else address(memory.keep(device.upload(values, dtype)))

        starts, step = incidence.starts.astype(np.int64), tuning.SEGMENT_ENTRIES
        each = np.maximum(1, -(-np.diff(starts) // step))
        cells = np.repeat(np.arange(len(each)), each)
        places = np.arange(len(cells)) - (np.cumsum(each) - each)[cells]
        self._device, self._has_long_cells = device, len(cells) > len(each)
        self.limbs = 1 if incidence.amounts is None else len(incidence.amounts)
        self.cells, self.bytes_each = len(each), 8 * self.limbs * len(each)
        self._kernel = f"tally_cells<{'false' if incidence.amounts is None else 'true'}>"
        self._fields = {
            "starts": kept(np.append(starts[cells] + step * places, starts[-1]), np.int64),
            "cells": kept(np.where(each[cells] > 1, ~cells, cells), np.int32),
            "units": kept(incidence.units, np.int32),
            "amounts": kept(incidence.amounts, np.int64),
            "entries": len(incidence.units),
            "segments": len(cells),
            "cell_count": self.cells,
            "unit_count": units,
            "limbs": self.limbs,
        }

    def apply(self, drawn: Any, resamples: int) -> Any:
        """The (limbs, resamples, cells) table."""
        cupy = self._device.cupy
        make = cupy.zeros if self._has_long_cells else cupy.empty
        table = make((self.limbs, resamples, self.cells), np.int64)
        job = struct("Tally", multiplicities=address(drawn), table=address(table), **self._fields)
        job.resamples = resamples
        threads = 32 * job.segments * drawn.shape[0]
        self._device.launch_threads("tally.cu", self._kernel, threads, job)
        return table
