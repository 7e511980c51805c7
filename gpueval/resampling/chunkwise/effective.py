"""Effective numbers of rows and images, from sums of weights and of their squares over chunks."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Truth
from gpueval.backends.folding import Chunks, LoadedChunk
from gpueval.backends.protocol import Job
from gpueval.formulas.evidence import Sides
from gpueval.inputs.ids import numbered
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.numerics.limbs import DIGIT_BITS, FLOAT_LIMBS, scale
from gpueval.resampling.effective import TruthSummary, kish
from gpueval.statistics.wanted import Wanted


class _Amounts(NamedTuple):
    """The weights in some rows, or in some images' parts of each slice."""

    place: np.ndarray  # the truth and slice that each belongs to
    image: np.ndarray  # within the band
    whole: np.ndarray
    positive: Any  # sparse (rows or images, classes)
    taken: Any  # likewise, of all that is not negative

    def by_image(self) -> "_Amounts":
        images = int(self.image.max(initial=0)) + 1
        keys, adder = _adder(self.place * images + self.image)
        return _Amounts(*np.divmod(keys, images), *(adder @ amounts for amounts in self[2:]))


class _Sums(NamedTuple):
    places: np.ndarray
    sums: np.ndarray  # (places, columns)

    @staticmethod
    def added(parts: list["_Sums"]) -> "_Sums":
        places, sums = map(np.concatenate, zip(*parts, strict=True))
        places, adder = _adder(places)
        return _Sums(places, adder @ sums)


def truth_jobs(problem: Problem) -> list[Job]:
    """Each distinct truth in place of its predictions, which then need not be computed."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    rules = stacks[0].ruled(scores=problem.options.task == MULTILABEL).rules
    return [(Stack(s.truth, s.truth, s.weight, rules, s.slicing), Wanted(())) for s in stacks]


def summarise_chunks(
    problem: Problem, chunks: Chunks, low: np.ndarray | None, grouped: bool
) -> TruthSummary:
    """As `summarise_truth`, with images as the units if `grouped`.

    `low` is each table's position of limb 0 under float weights.
    """
    jobs, stack, exponents = truth_jobs(problem), problem.stacks[0], None
    truths, slices = sum(truth.models for truth, _ in jobs), stack.slices
    copies = np.array([problem.model_count])
    if truths > 1:
        copies = np.array([p.models for s in problem.stacks for _, p in s.by_truth()])
    if low is not None:  # one scale for all chunks, at which squares cannot overflow
        lows = low.reshape(-1, slices)[copies.cumsum() - copies].reshape(-1)
        exponents = -DIGIT_BITS * (lows + FLOAT_LIMBS)
    work = partial(_of_chunk, exponents=exponents, grouped=grouped)
    found = chunks.fold(jobs, work, _Sums.added, _of_band)
    sums = np.zeros((truths * slices, found.sums.shape[1]))
    sums[found.places] = found.sums
    shape = problem.model_shape + (slices,) * (stack.slicing is not None)
    sums = sums.reshape(truths, -1).repeat(copies, axis=0).reshape(*shape, -1)
    counts, totals, squares, of_images = (
        Sides._make([*np.split(part[..., :-1], 2, axis=-1), part[..., -1]])
        for part in np.split(sums[..., :-1], 4, axis=-1)
    )
    totals = totals._replace(negatives=np.maximum(totals.negatives, 0) * (counts.negatives > 0))
    rows = counts if stack.weight is None else kish(totals, squares, counts)
    if not grouped:
        return TruthSummary(counts, totals, rows, rows, counts.whole)
    return TruthSummary(counts, totals, rows, kish(totals, of_images, rows), sums[..., -1])


def _of_chunk(
    chunk: LoadedChunk, exponents: np.ndarray | None, grouped: bool
) -> list[tuple[_Sums, _Amounts | None]]:
    """For each truth, the sums over rows; and any images, which other chunks may add to."""
    found = []
    parts = [part for stack, _ in chunk.jobs for _, part in stack.by_truth()]
    for stack, places in zip(parts, np.split(chunk.places, len(parts)), strict=True):
        images, numbers = stack.sample_shape[0], np.zeros(stack.samples, np.intp)
        if stack.slicing is not None:
            numbers = stack.slicing.numbers.numbers().reshape(-1).astype(np.intp)
        image = np.arange(images).repeat(stack.samples // max(1, images))
        truth, place = chunk.backend.truth(stack), places.take(numbers)
        weights = np.ones(len(place)) if truth.weights is None else truth.weights.astype(float)
        if truth.skipped is not None:
            weights[truth.skipped.all(axis=1) if truth.skipped.ndim > 1 else truth.skipped] = 0
        if exponents is not None:
            weights = scale(weights, exponents.take(place))
        members = _members(stack, truth)
        rows, counted = (
            _Amounts(place, image, each, *(_weighted(matrix, each) for matrix in members))
            for each in (weights, 1.0 * (weights > 0))
        )
        present, adder = _adder(place)
        sums = np.hstack([_totals(adder, counted), _totals(adder, rows), _squares(adder, rows)])
        found.append((_Sums(present, sums), rows.by_image() if grouped else None))
    return found


def _of_band(chunks: list[list[tuple[_Sums, _Amounts | None]]]) -> _Sums:
    """The sums over rows, then the squares of whole images, and last the number of images."""
    from scipy.sparse import vstack

    parts, amounts = zip(*(part for chunk in chunks for part in chunk), strict=True)
    places, sums = _Sums.added(list(parts))
    if amounts[0] is None:
        return _Sums(places, np.pad(sums, ((0, 0), (0, sums.shape[1] // 3 + 1))))
    *dense, positive, taken = zip(*amounts, strict=True)
    place, image, whole = map(np.concatenate, dense)
    images = _Amounts(place, image, whole, vstack(positive), vstack(taken)).by_image()
    adder = _adder(images.place)[1]
    return _Sums(
        places, np.column_stack([sums, _squares(adder, images), adder @ (images.whole > 0)])
    )


def _members(stack: Stack, truth: Truth) -> tuple[Any, Any]:
    """Sparse (samples, classes): which rows are positive, and which are not negative."""
    from scipy.sparse import csr_array

    codes, skipped, samples = truth.codes, truth.skipped, len(truth.codes)
    if stack.rules.task == MULTILABEL:
        positive = csr_array(codes.astype(bool))
        return positive, positive if skipped is None else csr_array(codes.astype(bool) | skipped)
    entries = np.ones(samples, bool), codes.astype(np.int32), np.arange(samples + 1)
    positive = csr_array(entries, (samples, stack.rules.classes))
    return (positive[:, 1:] if stack.rules.task == BINARY else positive,) * 2


def _weighted(matrix: Any, weights: np.ndarray) -> Any:
    """As CSR: SciPy's product shares the matrix's indices, which `power` may then reorder."""
    return matrix.multiply(weights[:, None]).tocsr()


def _adder(keys: np.ndarray) -> tuple[np.ndarray, Any]:
    """The distinct keys, and the sparse matrix that adds up the items with each."""
    from scipy.sparse import csc_array

    numbers, distinct = numbered(keys)
    entries = np.ones(len(keys)), numbers, np.arange(len(keys) + 1)
    return distinct, csc_array(entries, (len(distinct), len(keys))).tocsr()


def _totals(adder: Any, amounts: _Amounts) -> np.ndarray:
    """For each place: every class's positives, then every class's negatives, then the whole."""
    whole = (adder @ amounts.whole)[:, None]
    positives, taken = (adder @ amounts.positive).toarray(), (adder @ amounts.taken).toarray()
    return np.hstack([positives, whole - taken, whole])


def _squares(adder: Any, amounts: _Amounts) -> np.ndarray:
    # The negatives are the whole less what is taken, and (w - t)² is w² - (2wt - t²).
    whole, positive, taken = amounts[2:]
    taken = _weighted(taken, 2 * whole) - taken.power(2)
    return _totals(adder, amounts._replace(whole=whole**2, positive=positive.power(2), taken=taken))
