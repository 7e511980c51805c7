"""The tables of resamples whose draws are shared among chunks.

Draws with replacement fall among the bands as a multinomial does, and within a band they are again
draws with replacement. So each band can draw its share alone. All the chunks of a band draw from
one seed, and so they pick the same images, and the same rows for every model.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from gpueval.backends.folding import Chunks, LoadedChunk
from gpueval.backends.protocol import Job
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import is_float
from gpueval.numerics.shares import Share
from gpueval.resampling.chunkwise.strata import Strata, StrataBy, chunk_units
from gpueval.resampling.draws import seeded_draws
from gpueval.resampling.units import MERGED_STRATA, Units, merge_interchangeable

_ROUND_COUNTS = 1 << 22  # in the tables of one round of resamples, which is one pass over the rows
_BATCH_COUNTS = 1 << 18  # at a time, so that the formulas' temporaries stay small


def resampled_counts(
    chunks: Chunks, jobs: list[Job], strata: Strata, seed: int, total: int
) -> Iterator[tuple[int, int, Counts]]:
    """Batches: the first resample, their number, and counts of resamples x models x slices."""
    tables, (stack, wanted) = sum(stack.models * stack.slices for stack, _ in jobs), jobs[0]
    cells = tables * sum(map(math.prod, wanted.shapes(stack.rules).values()))
    each_round = max(1, _ROUND_COUNTS // max(cells * stack.limbs, len(strata.sizes)))
    each_batch = max(1, _BATCH_COUNTS // cells)
    rounds = zip(range(0, total, each_round), strata.shares(seed, total, each_round), strict=True)
    for first, shares in rounds:
        work = partial(_resample, by=strata.by, seed=seed + (first << 192))
        counts = chunks.fold(jobs, work, Share.added, given=shares).among(tables)
        for start in range(0, len(shares[0]), each_batch):
            count = min(each_batch, len(shares[0]) - start)
            yield first + start, count, _resamples_first(counts, start, count)


def _resamples_first(counts: Counts, start: int, count: int) -> Counts:
    def turned(table: np.ndarray) -> np.ndarray:
        batch = table[:, :, start : start + count].swapaxes(1, 2)
        return batch.reshape(len(table), -1, *table.shape[3:])

    low = None if counts.low is None else np.tile(counts.low, count)
    return Counts({name: turned(counts[name]) for name in counts}, low)


def _resample(chunk: LoadedChunk, by: StrataBy, seed: int) -> Share:
    """Tables of (limbs, models x slices, resamples, ...), for the draws that the band is given."""
    (stack, wanted), drawn = chunk.jobs[0], chunk.given
    shapes, low = wanted.shapes(stack.rules), None
    if stack.weight is not None and is_float(stack.weight.dtype):
        low = chunk.backend.count(chunk.jobs)()[0].low
    size = (stack.limbs, len(chunk.places), len(drawn))
    tables = {name: np.zeros((*size, *shape), np.int64) for name, shape in shapes.items()}
    if not stack.samples:
        return Share(Counts(dict(tables), low), chunk.places)
    with chunk.listing():
        backend, units = chunk.backend, chunk_units(chunk, by)[0]
        outcomes = [part for job in chunk.jobs for part in backend.outcomes(*job)]
        # Which rows look alike depends on the models, so chunks of other models could not follow.
        if chunk.all_models and len(stack.sample_shape) == 1 and len(units.strata) <= MERGED_STRATA:
            units, outcomes = merge_interchangeable(units, outcomes, backend)
        if units.copies is None:
            units, drawn = _with_spare_units(units, drawn)
        incidences = [
            backend.incidence(part, name, units.of_sample, units.size)
            for name in shapes
            for part in outcomes
        ]
        resampler, first = backend.resampler(units.size, incidences, [], ()), 0
    seed += (1 + chunk.band) << 128  # above any seed of the caller's
    for draws in seeded_draws(units, seed, len(drawn), resampler.batch, drawn):
        parts = iter(resampler.run(draws)[0])
        for name, table in tables.items():
            batch = np.concatenate([next(parts) for _ in outcomes], axis=2)
            batch = batch.reshape(*batch.shape[:2], -1, *shapes[name]).swapaxes(1, 2)
            table[:, :, first : first + len(draws)] = batch
        first += len(draws)
    return Share(Counts(dict(tables), low), chunk.places)


def _with_spare_units(units: Units, drawn: np.ndarray) -> tuple[Units, np.ndarray]:
    """A backend draws as many units as there are, but a band's share varies around its size.

    So a last stratum of units that add to no table takes the draws that are left over. It has room
    for eight standard deviations, and so its size all but never depends on the shares.
    """
    shares = drawn.sum(axis=1)
    spare = max(8 * math.isqrt(units.size) + 32, int(shares.max()) - units.size)
    padded = units._replace(strata=np.append(units.strata, spare))
    return padded, np.column_stack([drawn, padded.size - shares])
