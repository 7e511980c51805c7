"""The cells that each sample falls in, by the statistics' own plain rules."""

import math
from dataclasses import replace

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.encoded import Outcomes, Truth
from gpueval.inputs.stack import Stack, sample_blocks
from gpueval.numerics.amounts import PLACES, digits_of_sums
from gpueval.numerics.keys import as_numbers, comparable_scores, narrow_dtype
from gpueval.numerics.limbs import DIGIT_BITS, lowest_position, scale
from gpueval.statistics.base import Rows
from gpueval.statistics.wanted import Wanted
from gpueval.threads import run_all

Tables = dict[str, np.ndarray]


def plain_rows(stack: Stack, block: tuple[slice, ...], truth: Truth) -> Rows:
    """A checked block of a stack whose models share `truth`, which is that block's."""
    rules, dtype = stack.rules, stack.pred.dtype
    stored = chunks.read_rows(stack.pred, slice(None), block, rules.has_columns * rules.classes)
    if rules.scores:
        pred = comparable_scores(chunks.checked_scores(stored, dtype, rules, truth.skipped), dtype)
        pred = pred if rules.has_columns else pred[:, :, None]
    else:
        pred = chunks.class_codes(as_numbers(stored, dtype), rules, truth.skipped)
    return Rows(rules, truth.codes, truth.skipped, pred, dtype)


def find_outcomes(stack: Stack, wanted: Wanted) -> list[Outcomes]:
    """One entry for each truth. With slices, each table has a first axis of them."""
    found = []
    for first, part in stack.by_truth():
        of_models = wanted.for_models(slice(first, first + part.models))
        outcomes = _outcomes(replace(part, slicing=None), of_models)
        found.append(outcomes if stack.slicing is None else _sliced(outcomes, part))
    return found


def slice_numbers(stack: Stack) -> np.ndarray:
    """Each sample's slice, in a dtype so narrow that NumPy can sort it by radix."""
    return chunks.read_slices(stack, ()).astype(narrow_dtype(stack.slices)).reshape(-1)


def at_one_scale(weights: np.ndarray, stack: Stack) -> tuple[np.ndarray, int | None]:
    """A sliced stack's weights, and one position of limb 0 for them all.

    Each slice's floats are multiplied by a power of two, so that they keep the digits that they
    would have if the slice were alone.
    """
    lows, low = chunks.slice_lows(stack), int(lowest_position(1.0))
    if lows is None:
        return weights, None
    exponents = (DIGIT_BITS * (low - lows)).take(slice_numbers(stack))
    return scale(weights.astype(np.float64, copy=False), exponents), low


def _sliced(outcomes: Outcomes, stack: Stack) -> Outcomes:
    cells, numbers, slices = {}, slice_numbers(stack), stack.slices
    for name, shape in outcomes.shapes.items():
        size, within = math.prod(shape), outcomes.cells[name]
        dtype = narrow_dtype((slices + 1) * size + 1)
        cells[name] = within.astype(dtype) + numbers.astype(dtype)[:, None] * size
        cells[name][within == size] = slices * size
    shapes = {name: (slices, *shape) for name, shape in outcomes.shapes.items()}
    if outcomes.weights is None:
        return Outcomes(cells, shapes, None, None, outcomes.amounts)
    return Outcomes(cells, shapes, *at_one_scale(outcomes.weights, stack), outcomes.amounts)


def _outcomes(stack: Stack, wanted: Wanted) -> Outcomes:
    def of_block(block: tuple[slice, ...]) -> tuple[Tables, Tables, np.ndarray | None]:
        truth = chunks.read_truth(stack, block)
        rows = plain_rows(stack, block, truth)
        cells, amounts = wanted.cells(rows), {}
        terms = {} if wanted.probabilities is None else wanted.probabilities.terms(rows)
        for name, (places, values) in terms.items():
            if values is not None:
                places = np.intp(PLACES) * (
                    np.arange(values.shape[2]) if places is None else places
                )
                places = np.broadcast_to(places, values.shape[:3])
                amounts[name] = np.moveaxis(digits_of_sums(values), 0, -1).astype(np.int32)
            assert places is not None
            cells[name] = places.astype(narrow_dtype(math.prod(shapes[name]) + 1))
        return cells, amounts, truth.weights

    def joined(blocks: tuple[Tables, ...]) -> Tables:
        return {n: np.concatenate([block[n] for block in blocks], axis=1) for n in blocks[0]}

    shapes = wanted.shapes(stack.rules)
    rows = max(1, chunks.CHUNK_VALUES // (stack.models * stack.rules.columns))
    blocks = sample_blocks(stack.sample_shape, rows)
    cells, amounts, weights = zip(*run_all(of_block, blocks), strict=True)
    every = None if weights[0] is None else np.concatenate(weights)
    return Outcomes(joined(cells), shapes, every, chunks.weights_low(stack), joined(amounts))
