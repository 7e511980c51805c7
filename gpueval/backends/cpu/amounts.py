"""Adding up the terms of `Probabilities` for one chunk, in pieces that stay in cache."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import Digits, Ledger, count_cells
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.cpu.tally import Chunk
from gpueval.numerics.amounts import MOST_TERMS, PLACES, carry, digits_of_sums, from_words, to_words
from gpueval.numerics.limbs import to_digits
from gpueval.statistics.probabilities import Terms


def count_with_amounts(count: Callable[[Chunk], None], chunk: Chunk) -> None:
    """`count` fills the tables of plain counts, while the chunk is in cache anyway."""
    statistic, stack, low = chunk.wanted.probabilities, chunk.stack, chunk.low
    count(chunk)
    if statistic is None:
        return
    truth, numbers = chunks.read_truth(stack, chunk.block), None
    if stack.slicing is not None:
        numbers = chunks.read_slices(stack, chunk.block).reshape(-1)
        low = low.take(numbers) if isinstance(low, np.ndarray) else low
    digits = None if truth.weights is None else to_digits(truth.weights, low)
    entries = truth.codes.size // max(1, len(truth.codes))
    length = max(1, MOST_TERMS // (stack.rules.columns if statistic.brier else entries))
    step = max(1, min(1 if chunk.others else chunk.step, length // max(1, len(truth.codes))))
    for start in chunk.models[::step]:
        models = range(start, min(start + step, chunk.models.stop))
        if chunk.others and start:
            part = replace(stack, pred=chunk.others[start - 1])
        else:
            part = stack.part(slice(models.start, models.stop))
        rows = plain_rows(part, chunk.block, truth)
        for first in range(0, len(truth.codes), length):
            some = slice(first, first + length)
            weights = digits and [None if digit is None else digit[some] for digit in digits]
            tables = None if numbers is None else numbers[some].astype(np.intp)[None, :, None]
            if tables is not None:
                tables = tables + stack.slices * np.arange(len(models))[:, None, None]
            for name, terms in statistic.terms(rows.part(some)).items():
                table = (chunk.first + start) * stack.slices
                _post(chunk.ledger, name, table, tables, terms, weights)


def _post(
    ledger: Ledger,
    name: str,
    first: int,
    tables: np.ndarray | None,
    terms: Terms,
    weights: Digits | None,
) -> None:
    """Adds to the tables from `first` on: each model's own, or else each row's of `tables`."""
    cells, amounts = terms
    shape = (cells if amounts is None else amounts).shape[:3]  # type: ignore[union-attr]
    size = ledger.size(name) // (1 if amounts is None else PLACES)
    # A table of plain counts has a spare cell here, which takes the ignored entries.
    spacing, used = size + (amounts is None), None
    if tables is not None or cells is not None:
        if tables is None and shape[0] > 1:
            tables = np.arange(shape[0])[:, None, None]
        cells = np.arange(size) if cells is None else cells
        cells = np.broadcast_to(
            cells if tables is None else cells + tables * spacing, shape
        ).ravel()
        reached = spacing * (1 if tables is None else int(tables.max()) + 1)
        used = np.arange(reached) if reached <= 4 * len(cells) else None
        if used is None:
            used, cells = np.unique(cells, return_inverse=True)

    def total(values: np.ndarray | None) -> np.ndarray:
        """The sum in each used cell, of integers that broadcast to `shape`."""
        if used is None:
            assert values is not None
            return values.sum(axis=1).reshape(-1)
        assert cells is not None
        if values is not None and not values.any():
            return np.zeros(len(used), np.int64)
        flat = None if values is None else np.broadcast_to(values, shape).ravel()
        return count_cells(cells, len(used), flat)

    sums = {}
    factors = {limb: w[:, None] for limb, w in enumerate(weights or ()) if w is not None}
    if amounts is None:
        sums = {limb: total(w) for limb, w in factors.items()} if weights else {0: total(None)}
    elif weights is None and amounts.shape[3] == 1:
        sums[0] = from_words(*map(total, to_words(amounts[..., 0])))
    else:
        digits = digits_of_sums(amounts)
        for limb, factor in factors.items() if weights else [(0, 1)]:
            sums[limb] = carry(np.array([total(digit * factor) for digit in digits]))
    for limb, found in sums.items():
        if used is None:
            ledger.post_counts(name, first, found.T, limb)
        elif amounts is None:
            table, cell = np.divmod(used, spacing)
            kept = cell < size
            ledger.post_amounts(name, first, (used - table)[kept], found[kept], limb)
        else:
            places = used * PLACES + np.arange(PLACES)[:, None]
            ledger.post_amounts(name, first, places.ravel(), found.ravel(), limb)
