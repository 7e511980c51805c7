"""Effective numbers of rows and images, from the sums of each chunk."""

from functools import partial

import numpy as np

from gpueval.backends.encoded import module_of, slice_numbers
from gpueval.backends.folding import Chunks, LoadedChunk
from gpueval.backends.protocol import Job
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTILABEL, Stack
from gpueval.numerics.limbs import DIGIT_BITS, FLOAT_LIMBS
from gpueval.resampling.effective import (
    TruthSummary,
    TruthSums,
    dense,
    summary,
    sums_in_units,
    sums_over_units,
    truths,
)
from gpueval.resampling.sums import Sums
from gpueval.resampling.units import images_of_samples
from gpueval.statistics.wanted import Wanted


def truth_jobs(problem: Problem) -> list[Job]:
    """Each distinct truth in place of its predictions, which then need not be computed."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    rules = stacks[0].ruled(scores=problem.options.task == MULTILABEL).rules
    return [(Stack(s.truth, s.truth, s.weight, rules, s.slicing), Wanted(())) for s in stacks]


def summarise_chunks(problem: Problem, chunks: Chunks, low: np.ndarray | None) -> TruthSummary:
    """As `summarise_truth`, with any images as the units.

    `low` is each table's position of limb 0 under float weights.
    """
    copies, slices = np.array([truth.models for truth in truths(problem)]), problem.stacks[0].slices
    largest = np.ones(len(copies) * slices)
    if low is not None:  # one scale for all chunks
        lows = low.reshape(-1, slices)[copies.cumsum() - copies].reshape(-1)
        largest = np.ldexp(1.0, DIGIT_BITS * (lows + FLOAT_LIMBS))

    work, of_band = partial(_of_chunk, largest=largest), partial(_of_band, places=len(largest))
    return summary(
        problem, dense(chunks.fold(truth_jobs(problem), work, _joined, of_band), len(largest))
    )


def _of_chunk(chunk: LoadedChunk, largest: np.ndarray) -> TruthSums:
    """With a row for each image and place. A place is a slice of a truth, among all the chunks'."""
    encoder, found = chunk.backend, []
    parts = [part for stack, _ in chunk.jobs for _, part in stack.by_truth()]
    for stack, places in zip(parts, np.split(chunk.places, len(parts)), strict=True):

        def among_all(rows: np.ndarray, places: np.ndarray = places) -> np.ndarray:
            image, number = np.divmod(rows, max(1, len(places)))
            return image * len(largest) + places.take(number)

        with chunk.listing():
            truth, images = encoder.truth(stack), images_of_samples(stack.sample_shape, encoder)
            units = images, 1 if images is None else stack.sample_shape[0]
            scales = module_of(truth.codes).asarray(largest.take(places))
            sums = sums_in_units(stack, truth, slice_numbers(stack, encoder), *units, scales)
            found.append(TruthSums._make(table.moved(among_all) for table in sums))
    return _joined(found)


def _of_band(chunks: list[TruthSums], places: int) -> TruthSums:
    return sums_over_units(_joined(chunks), places)


def _joined(parts: list[TruthSums]) -> TruthSums:
    return TruthSums._make(map(Sums.joined, zip(*parts, strict=True)))
