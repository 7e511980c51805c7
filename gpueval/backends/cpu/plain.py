"""Counting one chunk by the statistics' own plain rules, with each cell offset by its slice.

This counts any statistic, with slices or without. The fused ways are tested against it.
"""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import Digits, Ledger
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.cpu.tally import Chunk
from gpueval.numerics.extremes import largest, smallest
from gpueval.numerics.keys import narrow_dtype
from gpueval.numerics.limbs import to_digits


def count_plainly(chunk: Chunk) -> None:
    stack, low = chunk.stack, chunk.low
    truth, numbers = chunks.read_truth(stack, chunk.block), chunks.read_slices(stack, chunk.block)
    digits = None
    if truth.weights is not None:
        digits = to_digits(truth.weights, low.take(numbers) if isinstance(low, np.ndarray) else low)
    # Only the slices that the block reaches are added to, so many slices cost a block nothing.
    lowest, highest = smallest(numbers), int(largest(numbers))
    numbers = (numbers - lowest if lowest else numbers).astype(narrow_dtype(highest - lowest + 1))
    for start in chunk.models[:: chunk.step]:
        stop = min(start + chunk.step, chunk.models.stop)
        wanted = chunk.wanted.for_models(slice(chunk.first + start, chunk.first + stop))
        rows = plain_rows(stack.part(slice(start, stop)), chunk.block, truth)
        first = (chunk.first + start) * stack.slices + lowest
        reached = (stop - start - 1) * stack.slices + highest - lowest + 1
        tables = numbers[None]
        if stop - start > 1:
            tables = np.arange(0, reached, stack.slices)[:, None] + numbers
        for name, cells in wanted.cells(rows).items():
            _post(chunk.ledger, name, range(first, first + reached), tables, cells, digits)


def _post(
    ledger: Ledger,
    name: str,
    reached: range,
    tables: np.ndarray,
    cells: np.ndarray,
    digits: Digits | None,
) -> None:
    """Adds `cells` (models, rows, entries), each row's to its place among the `reached` tables."""
    size, shape = ledger.size(name), cells.shape
    dtype = narrow_dtype(len(reached) * size + 1)
    starts = np.multiply(tables, size, dtype=dtype, casting="unsafe")
    flat = np.add(starts[:, :, None], cells, dtype=dtype, casting="unsafe").reshape(-1)
    kept = slice(None) if largest(cells) < size else np.flatnonzero(cells < size)
    if digits is not None:
        digits = [
            None if digit is None else np.broadcast_to(digit[:, None], shape).reshape(-1)[kept]
            for digit in digits
        ]
    ledger.post_flat(name, reached.start, range(len(reached) * size), flat[kept], digits)
