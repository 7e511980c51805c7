"""Counting one chunk by the statistics' own plain rules, with each cell offset by its slice.

This counts any statistic, with slices or without. The fused ways are tested against it.
"""

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.ledger import Digits, Ledger
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.cpu.tally import Chunk, count_chunk
from gpueval.numerics.counts import Counts
from gpueval.numerics.extremes import largest, smallest
from gpueval.numerics.keys import narrow_dtype
from gpueval.numerics.limbs import to_digits
from gpueval.statistics.base import Rows
from gpueval.statistics.decisions import Decisions


def count_plainly(chunk: Chunk) -> None:
    stack, low = chunk.stack, chunk.low
    truth, (lowest, highest, numbers) = chunks.read_truth(stack, chunk.block), _reach(chunk)
    if isinstance(low, np.ndarray):
        low = low[lowest:].take(numbers)
    digits = None if truth.weights is None else to_digits(truth.weights, low)
    for start in chunk.models[:: chunk.step]:
        stop = min(start + chunk.step, chunk.models.stop)
        wanted = chunk.wanted.for_models(slice(chunk.first + start, chunk.first + stop))
        rows = plain_rows(stack.part(slice(start, stop)), chunk.block, truth)
        first = (chunk.first + start) * stack.slices + lowest
        reached = (stop - start - 1) * stack.slices + highest - lowest + 1
        tables = numbers[None]
        if stop - start > 1:
            tables = np.arange(0, reached, stack.slices)[:, None] + numbers
        matrix_cells = reached * stack.rules.classes**2
        if "margins" in chunk.ledger.shapes and 4 * matrix_cells <= tables.shape[0] * len(
            truth.codes
        ):
            for limb, margins in enumerate(_margins(rows, stack.limbs, reached, tables, digits)):
                chunk.ledger.post_counts("margins", first, margins, limb)
            wanted = wanted.without(Decisions)
        for name, cells in wanted.cells(rows).items():
            _post(chunk.ledger, name, range(first, first + reached), tables, cells, digits)


def count_case(chunk: Chunk) -> None:
    """Counts a block that lies within one slice. The fused ways can, a model at a time."""
    stack, number = chunk.stack, _reach(chunk)[0]
    low = int(chunk.low[number]) if isinstance(chunk.low, np.ndarray) else None
    for model in chunk.models:
        place = chunk.first + model
        wanted = chunk.wanted.for_models(slice(place, place + 1))
        alone, table = stack.part(slice(model, model + 1)), place * stack.slices + number
        count_chunk(Chunk(wanted, chunk.ledger, alone, (), table, low, chunk.block, range(1), 1))


def _reach(chunk: Chunk) -> tuple[int, int, np.ndarray]:
    """The block's lowest and highest slice, and how far above the lowest each row's is.

    Only the tables between the two are added to, so a block pays nothing for the other slices.
    """
    if chunk.stack.slicing is None:
        return 0, 0, np.zeros(1, np.uint8)
    numbers = chunks.read_slices(chunk.stack, chunk.block)
    given = numbers[tuple(slice(None if stride else 1) for stride in numbers.strides)]
    # Narrowed first, since that leaves less to read twice.
    given = given.astype(narrow_dtype(chunk.stack.slices), copy=False)
    lowest, highest = smallest(given), int(largest(given))
    if lowest == highest:
        return lowest, highest, np.zeros(1, np.uint8)
    given = given - lowest if lowest else given
    return lowest, highest, np.broadcast_to(given, numbers.shape).reshape(-1)


def _margins(
    rows: Rows, limbs: int, reached: int, tables: np.ndarray, digits: Digits | None
) -> np.ndarray:
    """A block's margins by way of its matrices, where a row adds to one cell and not to two."""
    matrices = Ledger(Decisions().shapes(rows.rules), limbs, reached)
    _post(matrices, "matrix", range(reached), tables, Decisions().cells(rows)["matrix"], digits)
    return Counts(dict(matrices.tables())).margins()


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
