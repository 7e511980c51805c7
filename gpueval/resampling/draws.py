"""Resamples as batches for a backend: seeded draws, the caller's own rows, and the jackknife."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpueval import limits
from gpueval.backends.batches import Batch, Draws, LeftOut, Picks
from gpueval.inputs.array import Array
from gpueval.inputs.containers import to_column
from gpueval.resampling.units import Units

_BLOCK_BITS = 15
JACKKNIFE_GROUPS = 1000
# A backend sizes its batch for multiplicities of a byte. These limit the numbers of wider forms.
_DRAWN_NUMBERS, _GIVEN_NUMBERS = 1 << 23, 1 << 28


def _generator(seed: int, stream: int) -> tuple[np.ndarray, "np.random.Generator"]:
    """Streams differ in the counter's top word; the row draws have stream 0."""
    key = np.random.SeedSequence(seed).generate_state(2, np.uint64)
    return key, np.random.Generator(np.random.Philox(key=key, counter=[0, 0, 0, stream]))


def _limited(batch: int, numbers_each: int, most: int) -> int:
    """A limit is a multiple of 32, since a GPU takes that many resamples side by side."""
    return min(batch, 32 * max(1, most // (32 * max(1, numbers_each))))


def seeded_draws(
    units: Units,
    seed: int,
    total: int,
    batch: int,
    drawn: np.ndarray | None = None,
    exact: bool = False,
) -> Iterator[Batch]:
    """The classical bootstrap, by multinomials over interchangeable rows or over blocks of units.

    The multinomials come from one stream in resample order, so no batch size changes them.
    `drawn` (resamples, strata) gives the strata other numbers of draws than their sizes. Unless
    `batch` is `exact`, batches are smaller where there are very many multinomial cells.
    """
    key, generator = _generator(seed, 1)
    sizes, per_stratum = units.copies, units.strata
    if sizes is None:
        sizes, per_stratum = _power_of_two_blocks(units.strata)
    # One row for each stratum, padded in front, since a multinomial's last cell takes the rest.
    filled = np.arange(per_stratum.max()) >= per_stratum.max() - per_stratum[:, None]
    table = np.zeros(filled.shape, np.int64)
    table[filled] = sizes
    totals = table.sum(axis=1)
    shares, starts = table / totals[:, None], np.concatenate([[0], np.cumsum(sizes)])
    batch = batch if exact else _limited(batch, table.size, _DRAWN_NUMBERS)
    for first in range(0, total, batch):
        count = min(batch, total - first)
        if drawn is not None:
            landed = generator.multinomial(drawn[first : first + count], shares)[:, filled]
        elif len(totals) == 1:
            landed = generator.multinomial(totals[0], shares[0], size=count)
        else:
            landed = generator.multinomial(totals, shares, size=(count, len(totals)))[:, filled]
        yield (
            landed
            if units.copies is not None
            else Draws(key, starts, first, np.ascontiguousarray(landed))
        )


def drawn_runs(counts: list[int], seed: int, total: int) -> list[np.ndarray]:
    """For each method, how often each resample draws each of its runs: (runs, resamples)."""
    return [
        _generator(seed, 3 + method)[1].multinomial(runs, np.full(runs, 1 / runs), total).T
        for method, runs in enumerate(counts)
    ]


def _power_of_two_blocks(strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sizes of each stratum's blocks in turn, largest first; and how many each has."""
    bits = np.arange(_BLOCK_BITS, -1, -1)
    copies = strata[:, None] >> bits
    copies[:, 1:] &= 1
    return np.tile(1 << bits, len(strata)).repeat(copies.reshape(-1)), copies.sum(axis=1)


def read_resamples(resamples: Any, rows: int) -> Array:
    column = to_column(resamples, "resamples")
    array, shape = column.array, column.array.shape
    if array.dtype.kind not in "iu" or column.strings is not None or column.missing is not None:
        raise TypeError("resamples must hold row numbers. Pass integers, with none missing.")
    if (
        len(shape) != 2
        or shape[1] != rows
        or not 0 < shape[0] <= limits.RESAMPLES
        or array.place == "dask"
    ):
        raise ValueError(
            f"resamples has shape {shape}. Pass an array in memory of shape (resamples, {rows}), "
            f"with 1 to {limits.RESAMPLES:,} resamples."
        )
    return array


def given_draws(resamples: Array, batch: int) -> Iterator[Batch]:
    batch = _limited(batch, resamples.shape[1], _GIVEN_NUMBERS)
    for first in range(0, resamples.shape[0], batch):
        yield Picks(resamples[first : first + batch], first)


class LeaveOuts:
    """The jackknife's replicates: each unit left out in turn, or beyond 1,000 units each of 1,000
    groups. Groups are dealt at random within the strata, so each holds its share of every one.
    """

    def __init__(self, units: Units, seed: int) -> None:
        count = units.size
        strata = np.repeat(np.arange(len(units.strata)), units.strata)
        self._merged, self._group, self.strata = units.copies, np.arange(count), strata
        self.copies = np.ones(count, np.int32) if units.copies is None else units.copies
        if units.copies is None and count > JACKKNIFE_GROUPS:
            dealt = np.lexsort((_generator(seed, 2)[1].permutation(count), strata))
            self._group[dealt] = np.arange(count) % JACKKNIFE_GROUPS
            self.copies, self.strata = (
                np.ones(JACKKNIFE_GROUPS, int),
                np.zeros(JACKKNIFE_GROUPS, int),
            )

    def draws(self, batch: int) -> Iterator[Batch]:
        if self._merged is not None:
            batch = _limited(batch, len(self._merged), _DRAWN_NUMBERS)
        for first in range(0, len(self.copies), batch):
            groups = np.arange(first, min(first + batch, len(self.copies)))
            if self._merged is None:
                yield LeftOut(self._group, groups)
            else:
                yield self._merged - (self._group == groups[:, None])
