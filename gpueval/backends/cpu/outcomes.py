"""The cells that each sample falls in, by the statistics' own plain rules."""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.protocol import Outcomes, Truth
from gpueval.inputs.stack import Stack, sample_blocks
from gpueval.numerics.keys import as_numbers, comparable_scores
from gpueval.statistics.base import Rows
from gpueval.statistics.wanted import Wanted
from gpueval.threads import run_all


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
    """One entry for each truth."""
    return [
        _outcomes(part, wanted.for_models(slice(first, first + part.models)))
        for first, part in stack.by_truth()
    ]


def _outcomes(stack: Stack, wanted: Wanted) -> Outcomes:
    def of_block(block: tuple[slice, ...]) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        truth = chunks.read_truth(stack, block)
        return wanted.cells(plain_rows(stack, block, truth)), truth.weights

    rows = max(1, chunks.CHUNK_VALUES // (stack.models * stack.rules.columns))
    blocks, weights = zip(*run_all(of_block, sample_blocks(stack.sample_shape, rows)), strict=True)
    cells = {name: np.concatenate([block[name] for block in blocks], axis=1) for name in blocks[0]}
    joined = None if weights[0] is None else np.concatenate(weights)
    return Outcomes(cells, wanted.shapes(stack.rules), joined, chunks.weights_low(stack))
