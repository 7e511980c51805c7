"""Adding up the terms of `Probabilities` for one chunk, in pieces that stay in cache."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpueval.backends.cpu import chunks, pairs
from gpueval.backends.cpu.ledger import Digits, Ledger, count_cells
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.cpu.scratch import converted, scratch
from gpueval.backends.cpu.sorted_bins import post_sorted_bins
from gpueval.backends.cpu.tally import Chunk, count_chunk
from gpueval.backends.encoded import Truth
from gpueval.inputs.array import Array
from gpueval.inputs.stack import BINARY, MULTICLASS, Stack
from gpueval.numerics import amounts as fixed
from gpueval.numerics.amounts import PLACES, carry, digits_of_sums, from_words, to_words
from gpueval.numerics.keys import WIDE_FLOATS, valid_keys
from gpueval.numerics.limbs import to_digits
from gpueval.statistics.base import Rows
from gpueval.statistics.probabilities import Probabilities, Terms

_FEWEST_ROWS = 8  # in a piece, to repay the posting of a sum for each of very many labels
_LONGEST_PIECE = 4 * fixed.MOST_WORDS  # values
_SORTED_ROWS = fixed.MOST_WORDS  # fewer are seldom counted on several threads
_SMALL_TABLE = 1 << 14  # cells, which every piece can afford to add up in full


def count_with_amounts(chunk: Chunk) -> None:
    """`count_chunk` fills the tables of plain counts, while the chunk is in cache anyway."""
    statistic, stack, low = chunk.wanted.probabilities, chunk.stack, chunk.low
    if statistic is None:
        return count_chunk(chunk)
    truth, sliced = chunks.read_truth(stack, chunk.block), stack.slicing is not None
    numbers = chunks.read_slices(stack, chunk.block).reshape(-1) if sliced else np.zeros(0, int)
    samples, rules, weights = len(truth.codes), stack.rules, truth.weights
    width = rules.columns if statistic.brier or rules.task != MULTICLASS else 1
    length = (fixed.MOST_WORDS if weights is None else fixed.MOST_PRODUCTS // 2) // width
    length = max(length, 1 if rules.task == MULTICLASS else _FEWEST_ROWS)
    step = 1 if chunk.others else max(1, min(chunk.step, length // max(1, samples)))
    small = max(map(chunk.ledger.size, statistic.shapes(rules))) <= _SMALL_TABLE
    for start, rows in _counted_rows(chunk, truth, step):
        first, models = (chunk.first + start) * stack.slices, len(rows.pred)
        if small and weights is None and not sliced and models == 1:
            # Threads that make many short NumPy calls spend their time on handing over the GIL.
            longer = max(length, min(_LONGEST_PIECE // width, samples // 4))
            parts = [rows.part(some) for some in _pieces(samples, longer)]
            _post_alone(chunk.ledger, first, statistic, parts)
            continue
        tables = stack.slices * np.arange(models)[:, None, None]
        for some in _pieces(samples, length):
            lows = low.take(numbers[some]) if isinstance(low, np.ndarray) else low
            digits = None if weights is None else to_digits(weights[some], lows)
            places = tables + numbers[some, None].astype(np.intp) if sliced else tables
            for name, each in statistic.terms(rows.part(some), scratch).items():
                _post(chunk.ledger, name, first, places, each, digits)


def _pieces(count: int, length: int) -> list[slice]:
    return [slice(start, start + length) for start in range(0, count, length)]


def _counted_rows(chunk: Chunk, truth: Truth, step: int) -> Iterator[tuple[int, Rows]]:
    """Counts the chunk, and gives the rows of `step` models at a time, and the first's number."""
    stack, wanted, rules = chunk.stack, chunk.wanted, chunk.stack.rules
    assert wanted.probabilities is not None
    # Where decisions need only each row's top class, one search finds it for the bins too.
    shares_top = rules.task == MULTICLASS and wanted.fused and stack.slicing is None
    shares_top &= wanted.grid is None and not (wanted.top_k or rules.values)
    if not shares_top:
        count_chunk(chunk)
    for start in chunk.models[::step]:
        if chunk.others and start:
            part = replace(stack, pred=chunk.others[start - 1])
        else:
            part = stack.part(slice(start, min(start + step, chunk.models.stop)))
        if rules.task != MULTICLASS or not (shares_top or wanted.probabilities.bins):
            yield start, plain_rows(part, chunk.block, truth)
            continue
        rows = _rows_with_top(part, chunk.block, truth)
        if shares_top:
            part = part.part(slice(None), chunk.block)
            labels = Array(rows.highest.reshape(part.pred.shape[:-1]), rows.highest.dtype)
            decided = Stack(part.truth, labels, part.weight, rules.for_labels)
            first, every = chunk.first + start, (range(part.models), part.models)
            count_chunk(Chunk(wanted, chunk.ledger, decided, (), first, chunk.low, (), *every))
        yield start, rows


def _rows_with_top(stack: Stack, block: tuple[slice, ...], truth: Truth) -> Rows:
    dtype = stack.pred.dtype
    if dtype in WIDE_FLOATS:
        stored = chunks.read_rows(stack.pred, slice(None), block, stack.rules.classes)
        # Read as unsigned, probabilities keep their order, and any bad score lies above them all.
        bits = pairs.best_layout(stored.view(chunks.UNSIGNED[dtype.itemsize]))
        top, witnesses = pairs.argmax(bits)
        if witnesses.max(initial=0) <= valid_keys(dtype, probabilities=True)[1]:
            return Rows(stack.rules, truth.codes, truth.skipped, stored, dtype, top)
    rows = plain_rows(stack, block, truth)
    return replace(rows, top=pairs.argmax(pairs.best_layout(rows.pred))[0])


def _post_alone(ledger: Ledger, table: int, statistic: Probabilities, pieces: list[Rows]) -> None:
    """`_post` for one model with no weights or slices, with little Python for each piece."""
    sums: dict[str, list] = {}
    for rows in pieces:
        left, binary = statistic, rows.rules.task == BINARY
        if left.bins and binary and rows.dtype in WIDE_FLOATS and len(rows.truth) >= _SORTED_ROWS:
            post_sorted_bins(ledger, table, rows, left.bins)
            left = replace(left, bins=0)
        for name, (cells, amounts) in left.terms(rows, scratch).items():
            size = ledger.size(name)
            if cells is None:  # the parts of a row can only be those of a multi-class one
                assert amounts is not None
                found = fixed.summed_words(amounts.reshape(-1, amounts.shape[2]), scratch)
                sums.setdefault(name, []).append(found)
            elif amounts is None:
                counts = count_cells(cells.reshape(-1), size + 1, None)
                ledger.post_counts(name, table, counts[:size])
            else:
                cells = converted("wide", cells.reshape(-1), np.intp)
                words = to_words(amounts.reshape(-1), scratch)
                for run in _pieces(len(cells), fixed.MOST_WORDS):
                    found = np.array([_add_up(cells[run], size // PLACES, w[run]) for w in words])
                    sums.setdefault(name, []).append(found[:, None])
    for name, parts in sums.items():
        ledger.post_counts(name, table, from_words(*np.hstack(parts)).sum(axis=1).T)


def _add_up(cells: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    """Few float32 probabilities have low words, and few products have every digit."""
    values = values.reshape(-1)
    used = values != 0
    if 8 * np.count_nonzero(used) < len(values):
        places = np.flatnonzero(used)
        cells, values = cells.take(places), values.take(places)
    return count_cells(cells, size, values)


def _post(
    ledger: Ledger, name: str, first: int, tables: np.ndarray, terms: Terms, weights: Digits | None
) -> None:
    """Adds each row's terms to its one of the `tables` (models, 1 or rows, 1) from `first` on."""
    cells, amounts = terms
    size = ledger.size(name) // (1 if amounts is None else PLACES)
    # A table of plain counts has a spare cell here, which takes the ignored entries.
    spacing = size + (amounts is None)
    cells = tables * spacing + (np.arange(size) if cells is None else cells)
    shape = cells.shape if amounts is None else amounts.shape[:3]
    used, together = cells.reshape(-1), cells.shape[1] < shape[1]  # an entry's rows share a cell
    # Where the entries are too few to share many cells, the ledger takes each as it is.
    if dense := not together and 4 * (reached := int(cells.max()) + 1) <= cells.size:
        used = np.arange(reached)

    def total(values: np.ndarray, factor: np.ndarray | None = None) -> np.ndarray:
        """What each of `used` gets of integers (models, rows, entries), times a row's factor."""
        if together and factor is not None:
            return np.einsum("mre,r->me", values, factor).reshape(-1)
        values = values if factor is None else values * factor[:, None]
        if dense:
            return _add_up(cells.reshape(-1), len(used), values)
        return (values.sum(axis=1) if together else values).reshape(-1)

    factors = {limb: w for limb, w in enumerate(weights or [None]) if w is not None or not weights}
    if amounts is None:
        table, cell = np.divmod(used, spacing)
        places, kept, ones = used - table, cell < size, np.ones(shape, np.int64)
        for limb, factor in factors.items():
            ledger.post_amounts(name, first, places[kept], total(ones, factor)[kept], limb)
        return
    places = (used * PLACES + np.arange(PLACES)[:, None]).reshape(-1)
    if weights is None and amounts.shape[3] == 1:
        sums = from_words(*map(total, to_words(amounts[..., 0], scratch)))
        return ledger.post_amounts(name, first, places, sums.reshape(-1))
    digits = digits_of_sums(amounts)
    for limb, factor in factors.items():
        sums = carry(np.array([total(digit, factor) for digit in digits]))
        ledger.post_amounts(name, first, places, sums.reshape(-1), limb)
