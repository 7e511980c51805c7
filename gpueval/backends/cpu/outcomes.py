"""The cells that each sample falls in, by the statistics' own plain rules."""

import math

import numpy as np

from gpueval.backends import encoded
from gpueval.backends.cpu import chunks
from gpueval.backends.encoded import Outcomes, Truth
from gpueval.inputs.stack import Stack, sample_blocks
from gpueval.numerics.amounts import PLACES, digits_of_sums
from gpueval.numerics.keys import as_numbers, comparable_scores, narrow_dtype
from gpueval.statistics.base import Rows
from gpueval.statistics.probabilities import BINS, BRIER, LOG_LOSS, PREDICTED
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


def slice_numbers(stack: Stack) -> np.ndarray:
    """Each sample's slice, in a dtype so narrow that NumPy can sort it by radix."""
    return chunks.read_slices(stack, ()).astype(narrow_dtype(stack.slices)).reshape(-1)


def at_one_scale(weights: np.ndarray, stack: Stack) -> tuple[np.ndarray, int | None]:
    return encoded.at_one_scale(weights, slice_numbers(stack), stack.slices)


def find_outcomes(stack: Stack, wanted: Wanted) -> Outcomes:
    """Of a stack with one truth, as if it had no slices."""

    def of_block(block: tuple[slice, ...]) -> tuple[Tables, Tables, np.ndarray | None]:
        truth = chunks.read_truth(stack, block)
        rows = plain_rows(stack, block, truth)
        cells, amounts = wanted.cells(rows), {}
        terms = {} if wanted.probabilities is None else wanted.probabilities.terms(rows)
        # The tables' order is that of the kinds of row, and so decides which draws a seed gives.
        for name in filter(terms.__contains__, (LOG_LOSS, BRIER, BINS, PREDICTED)):
            places, values = terms[name]
            if values is not None:
                if places is None:
                    places = np.arange(values.shape[2])
                elif truth.skipped is not None:  # so that an ignored score sets no row apart
                    places = places * ~truth.skipped.reshape(values.shape[1], -1)
                places = np.broadcast_to(np.intp(PLACES) * places, values.shape[:3])
                amounts[name] = np.moveaxis(digits_of_sums(values), 0, -1).astype(np.int32)
            assert places is not None
            cells[name] = places
        for name, places in cells.items():
            cells[name] = places.astype(narrow_dtype(math.prod(shapes[name]) + 1), copy=False)
        return cells, amounts, truth.weights

    def joined(blocks: tuple[Tables, ...]) -> Tables:
        return {n: np.concatenate([block[n] for block in blocks], axis=1) for n in blocks[0]}

    shapes = wanted.shapes(stack.rules)
    rows = max(1, chunks.CHUNK_VALUES // (stack.models * stack.rules.columns))
    blocks = sample_blocks(stack.sample_shape, rows)
    cells, amounts, weights = zip(*run_all(of_block, blocks), strict=True)
    every = None if weights[0] is None else np.concatenate(weights)
    return Outcomes(joined(cells), shapes, joined(amounts), every)
