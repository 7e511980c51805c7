"""Counting on NumPy: cut a stack into chunks, count them on threads, and add up the tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.amounts import count_with_amounts
from gpueval.backends.cpu.ledger import Ledger, Step, take_steps
from gpueval.backends.cpu.scratch import keep_freed_memory
from gpueval.backends.cpu.small import small_matrix
from gpueval.backends.cpu.tally import Chunk, count_chunk
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack, sample_blocks
from gpueval.numerics.counts import Counts
from gpueval.statistics.grid import GridBins
from gpueval.statistics.wanted import Wanted
from gpueval.threads import run_all, thread_count

_WORKING_BYTES = 48 << 20  # for the chunks of all threads together
_THREADS_FOR_ALL_TERMS = 12  # each holds 5 MB for bins beside a loss, however short its chunk
_FEWEST_COLUMNS = 32
_FEW_CLASSES = 16
_QUICK_MATRIX_CELLS = 1 << 13  # so few that they cost nothing, however few the samples
_MOST_MATRIX_CELLS = 1 << 19  # that are built only to be summed into margins


class CpuCounter:
    """Counts stacks into a table for each model and slice."""

    def __init__(
        self, wanted: Wanted, rules: Rules, models: int, slices: int = 1, samples: int = 0
    ) -> None:
        self._wanted, self._tables, self._shapes = wanted, models * slices, wanted.shapes(rules)
        self._by_matrix = False
        if "margins" in self._shapes and _matrix_is_quicker(rules.classes, models, slices, samples):
            self._by_matrix, self._shapes["matrix"] = True, (rules.classes,) * 2
            del self._shapes["margins"]
        self._only_matrix = [*self._shapes] == ["matrix"]
        # Tables by their number of limbs and the position of each one's lowest, as int64 bytes.
        self._sums: dict[tuple[int, bytes | None], dict[str, np.ndarray]] = {}
        self._lent: set[tuple] = set()  # tables that a reader holds, to be copied before a change

    def reset(self) -> None:
        self._sums = {}
        self._lent = set()

    def add(self, stack: Stack, others: Sequence[Array] = ()) -> None:
        take_steps(self.steps(stack, others))

    def steps(self, stack: Stack, others: Sequence[Array] = ()) -> list[Step]:
        """Checks and counts a stack, and gives the steps that add it to the counts so far.

        `others` are further models, each like the stack's one, that share work on its truth.
        """
        if not (self._sums or others) and stack.slicing is None and self._only_matrix:
            matrix = small_matrix(stack, self._wanted)
            if matrix is not None:
                return [partial(self._sums.__setitem__, (1, None), {"matrix": matrix})]
        limbs, lows, tasks = stack.limbs, [], []
        ledger = Ledger(self._shapes, limbs, self._tables, may_wait=bool(self._sums))
        stack = chunks.in_memory_order(stack)
        for first, part in stack.by_truth():
            low = chunks.weights_low(part) if part.slicing is None else chunks.slice_lows(part)
            if low is not None:
                lows.append(np.asarray(low, np.int64).tobytes() * (part.models + len(others)))
            tasks += [
                Chunk(wanted, ledger, part, others, first, low, *cut, columns)
                for wanted, columns in self._passes(part)
                for cut in _cut(part, len(others), wanted, columns)
            ]
        threads = len(tasks) if stack.pred.data.size > 1 << 16 else 1
        terms = self._wanted.probabilities
        if terms and terms.bins and (terms.log_loss or terms.brier):
            threads = min(threads, _THREADS_FOR_ALL_TERMS)
        run_all(count_with_amounts if terms else count_chunk, tasks, threads)
        key = (limbs, b"".join(lows) if lows else None)
        if key not in self._sums and len(self._sums) > 3:
            merged = self._total()  # weights of ever new sizes must not pile up tables
            self._sums = {_key_of(merged): {name: merged[name] for name in merged}}
        if key not in self._sums:
            return [partial(self._sums.__setitem__, key, ledger.tables())]
        if key in self._lent:
            self._sums[key] = {name: table.copy() for name, table in self._sums[key].items()}
            self._lent.remove(key)
        return ledger.steps_into(self._sums[key])

    def _passes(self, stack: Stack) -> list[tuple[Wanted, range | None]]:
        """A grid too large for the cache is counted a few columns at a time."""
        wanted, columns = self._wanted, stack.rules.columns
        cells = 0 if wanted.grid is None else 2 * (len(wanted.grid) + 1)
        width = max(_FEWEST_COLUMNS, chunks.CHUNK_VALUES // 8 // max(1, cells))
        if not cells or stack.slicing or columns < 2 * width or stack.samples < 2 * cells:
            return [(wanted, None)]
        alone = wanted.only(GridBins)
        groups = [range(first, min(first + width, columns)) for first in range(0, columns, width)]
        rest = [(wanted.without(GridBins), None)] if wanted.statistics[1:] else []
        return [*rest, *((alone, group) for group in groups)]

    def _total(self) -> Counts:
        total = None
        for (_, lows), tables in self._sums.items():
            part = Counts(dict(tables), None if lows is None else np.frombuffer(lows, np.int64))
            total = part if total is None else total + part
        return total or Counts(dict(Ledger(self._shapes, 1, self._tables).tables()))

    def finish(self) -> tuple[Counts, None]:
        counts = self._total()
        if self._by_matrix:
            others = {name: counts[name] for name in counts if name != "matrix"}
            counts = Counts({"margins": counts.margins(), **others}, counts.low)
        return counts, None

    def read(self) -> tuple[Counts, None]:
        self._lent = set(self._sums)
        return self.finish()


def _matrix_is_quicker(classes: int, models: int, slices: int, samples: int) -> bool:
    """With few classes the whole matrix is cheaper: a row adds to one cell, not to two margins."""
    cells = slices * classes**2
    if slices > 1 and 4 * cells <= samples:
        return models * cells <= _MOST_MATRIX_CELLS
    return models * cells <= _QUICK_MATRIX_CELLS


def _cut(
    stack: Stack, others: int, wanted: Wanted, some: range | None
) -> list[tuple[tuple[slice, ...], range, int]]:
    """Chunks as a block of samples, the models to count on it, and how many to read at once."""
    values, samples = chunks.CHUNK_VALUES, stack.samples
    columns = stack.rules.columns if some is None else len(some)
    models, rules = stack.models + others, stack.rules
    total = samples * columns * models
    if total <= values // 4 and some is None:
        return [((), range(models), stack.models)] if samples else []
    keep_freed_memory()
    threads, gridded = thread_count(), wanted.grid is not None
    bytes_each = _bytes_for_a_value(stack, wanted)
    by_argmax = rules.task == MULTICLASS and columns > 1 and not gridded and wanted.fused
    if by_argmax:
        bytes_each = 2 + 3 * stack.pred.dtype.itemsize + bytes_each // columns
    # Where models are the columns of a table, one read of a cache line must serve them all.
    strides = stack.pred.data.strides
    together = stack.models if abs(strides[0]) < abs(strides[1]) and samples > 1 and not some else 1
    if by_argmax or together > 1 or (rules.scores and not gridded and not stack.weight):
        # Quick passes need long chunks, or threads spend their time on handing over the GIL.
        values = min(4 * values, max(values, -(-total // threads)))
    values = min(values, _WORKING_BYTES // (threads * bytes_each))
    rows = max(1, min(samples, values // (columns * together)))
    blocks = sample_blocks(stack.sample_shape, rows)
    step = 1 if others or some else max(1, values // (columns * min(rows, samples)))
    # Models that share a block share the work on its truth, so split them only to fill threads.
    span = max(step, -(-models // -(-2 * threads // len(blocks))))
    return [
        (block, range(start, min(start + span, models)), step)
        for block in blocks
        for start in range(0, models, span)
    ]


def _bytes_for_a_value(stack: Stack, wanted: Wanted) -> int:
    """About the most working memory that a chunk takes, measured on the worst inputs."""
    rules = stack.rules
    if not wanted.fused or (stack.slicing and rules.task == MULTILABEL):
        return 200 if stack.weight else 64
    if stack.weight:
        return 96
    if wanted.grid is not None:
        return 64 if wanted.probabilities else 40
    # With many classes, the wrong rows are gathered, and they may be all of them.
    return 28 if rules.task == MULTICLASS and rules.classes > _FEW_CLASSES else 20


def _key_of(counts: Counts) -> tuple[int, bytes | None]:
    return len(counts[next(iter(counts))]), None if counts.low is None else counts.low.tobytes()
