"""What each band of chunks holds to be drawn, and its share of every resample's draws."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Literal, NamedTuple

import numpy as np

from gpueval.backends.folding import Chunks, LoadedChunk
from gpueval.inputs.problem import Problem
from gpueval.resampling.chunkwise.effective import truth_jobs
from gpueval.resampling.draws import seeded_draws
from gpueval.resampling.units import Units, check_strata, images_of_samples, stratified

StrataBy = Literal["class", "slice"] | None


class Strata(NamedTuple):
    """Each band's part of each stratum that it has, band by band."""

    by: StrataBy
    numbers: np.ndarray  # the stratum of each part
    sizes: np.ndarray  # its rows or images
    lengths: np.ndarray  # how many parts each band has

    @classmethod
    def find(cls, problem: Problem, chunks: Chunks, by: StrataBy) -> "Strata":
        if by is None or not problem.stacks[0].samples:
            sizes = chunks.bands[chunks.bands > 0]
            return cls(None, np.zeros_like(sizes), sizes, np.sign(chunks.bands))
        bands = chunks.fold(truth_jobs(problem), partial(_parts, by=by), _end_to_end, itemgetter(0))
        known: dict[Hashable, int] = {}
        numbers = np.array([known.setdefault(key, len(known)) for band in bands for key in band])
        sizes = np.array([size for band in bands for size in band.values()])
        check_strata(problem.stacks[0], np.bincount(numbers, sizes), by == "slice")
        return cls(by, numbers, sizes, np.array([len(band) for band in bands]))

    def shares(self, seed: int, total: int, each_round: int) -> Iterator[list[np.ndarray]]:
        """For each round and band, the draws (resamples, parts) that fall in its parts."""
        order = self.numbers.argsort(kind="stable")
        parts = Units(None, np.bincount(self.numbers), self.sizes[order])
        for drawn in seeded_draws(parts, seed, total, each_round, exact=True):
            assert isinstance(drawn, np.ndarray)
            yield np.split(drawn[:, order.argsort()], self.lengths.cumsum()[:-1], axis=1)


def chunk_units(chunk: LoadedChunk, by: StrataBy) -> tuple[Units, list[Hashable]]:
    """A chunk's rows or images, and for each of its strata a key that all chunks agree on."""
    stack = chunk.jobs[0][0]
    count, of_sample = stack.sample_shape[0], images_of_samples(stack.sample_shape, chunk.backend)
    if by is None:
        return Units(of_sample, np.array([count])), [None]
    units, keys = stratified(stack, of_sample, count, chunk.backend, by == "slice")
    return units, chunk.places[: stack.slices].tolist() if by == "slice" else keys


def _parts(chunk: LoadedChunk, by: StrataBy) -> list[dict[Hashable, int]]:
    if not chunk.jobs[0][0].samples:
        return [{}]
    with chunk.listing():
        units, keys = chunk_units(chunk, by)
    return [dict(zip(keys, units.strata.tolist(), strict=True))]


def _end_to_end(lists: list[list]) -> list:
    return list(chain.from_iterable(lists))
