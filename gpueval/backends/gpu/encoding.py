"""The part of the protocol that lists rows one by one, on the device."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np

from gpueval.backends.cpu.kinds import find_kinds
from gpueval.backends.cpu.outcomes import find_outcomes
from gpueval.backends.encoded import Incidence, Kinds, Outcomes, Truth, outcomes_by_truth
from gpueval.backends.gpu import transfer, tuning
from gpueval.backends.gpu.device import Device, Memory, Queue
from gpueval.backends.gpu.outcomes import list_outcomes, list_truth
from gpueval.backends.incidence import as_incidence
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import OWN, from_cupy
from gpueval.inputs.stack import Stack
from gpueval.statistics.wanted import Wanted


class GpuEncoding:
    _device: Device

    def listing(self, arrays: Iterable[Array]) -> Queue:
        return self._device.queue(arrays)

    def numbers(self, numbers: Array) -> Any:
        device = self._device
        if 0 in numbers.shape:
            return device.zeros(0, dtype=np.int32)
        with device.queue([numbers]):
            bits = transfer.on_device(device, numbers).data.as_bits(device.cupy)
            return bits.astype(np.int32, "C").reshape(-1)

    def as_array(self, values: Any) -> Array:
        memory = Memory(self._device)
        return from_cupy(memory.keep(values), OWN, memory)

    def truth(self, stack: Stack) -> Truth:
        return list_truth(self._device, stack)

    def outcomes(self, stack: Stack, wanted: Wanted) -> list[Outcomes]:
        return outcomes_by_truth(self._outcomes, stack, wanted, self)

    def _outcomes(self, stack: Stack, wanted: Wanted) -> Outcomes:
        if stack.pred.place == "gpu" and stack.samples and wanted.fused:
            return list_outcomes(self._device, stack, wanted)
        # The CPU reads scores of the host sooner than the bus carries them, and cells are fewer.
        found, upload = find_outcomes(stack, wanted), self._device.upload
        cells, amounts = (
            {name: upload(table, np.int32) for name, table in tables.items()}
            for tables in (found.cells, found.amounts)
        )
        weights = None if stack.weight is None else self.truth(stack).weights
        return Outcomes(cells, found.shapes, amounts, weights)

    def kinds(self, traits: Sequence[Any], most: int) -> Kinds | None:
        """One sort of the rows' hashes finds the kinds, and the host orders an example of each."""
        cupy = self._device.cupy
        for seed in count():
            hashes, of_row = cupy.unique(_hashes(self._device, traits, seed), return_inverse=True)
            if len(hashes) > most:
                return None
            examples = cupy.zeros(len(hashes), np.int64)
            cupy.maximum.at(examples, of_row, cupy.arange(len(of_row)))
            like = examples.take(of_row)
            if not any((trait != trait.take(like, axis=1)).any() for trait in traits):
                break  # or else, against all odds, two kinds share a hash
        ordered = find_kinds([trait.take(examples, axis=1).get() for trait in traits], len(hashes))
        assert ordered is not None
        order, copies = self._device.upload(ordered.examples), cupy.zeros(len(hashes), np.int64)
        cupy.add.at(copies, of_row, 1)
        return Kinds(order.argsort().take(of_row), examples.take(order), copies.take(order).get())

    def incidence(self, outcomes: Outcomes, name: str, units: Any, unit_count: int) -> Incidence:
        return as_incidence(outcomes, name, units, unit_count, tuning.LISTED_ENTRIES, threads=1)


def _hashes(device: Device, traits: Sequence[Any], seed: int) -> Any:
    """For each row, the sum of its traits times random odd numbers, modulo 2^64."""
    random, hashes = np.random.default_rng(seed), device.zeros(traits[0].shape[1], dtype=np.uint64)
    for trait in traits:
        step = max(1, tuning.LISTED_ENTRIES // trait[0].size)
        for first in range(0, len(trait), step):
            part = trait[first : first + step]
            if part.itemsize == 8:  # floats may differ in their highest bits alone
                words = part.view(np.uint64) ^ part.view(np.uint64) >> np.uint64(32)
            else:
                words = part.astype(np.uint64)
            factors = random.integers(0, 1 << 64, (len(part), 1, part.shape[2]), np.uint64) | 1
            words *= device.upload(factors, np.uint64)
            hashes += words.sum(axis=(0, 2))
    return hashes
