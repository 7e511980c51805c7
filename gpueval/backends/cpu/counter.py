"""Counting on NumPy: cut a stack into chunks, count them on threads, and add up the tables."""

import numpy as np

from gpueval.backends.cpu import chunks, pairs
from gpueval.backends.cpu.bins import Grid, comparable_thresholds, decide
from gpueval.backends.cpu.chunks import Truth, checked_scores, class_codes, comparable, read_rows
from gpueval.backends.cpu.ledger import Digits, Ledger
from gpueval.backends.cpu.threads import run_all, thread_count
from gpueval.backends.protocol import Wanted
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Rules, Stack, sample_blocks
from gpueval.numerics.counts import Counts
from gpueval.numerics.keys import as_numbers, order_keys
from gpueval.numerics.limbs import FLOAT_LIMBS, INTEGER_LIMBS, to_digits

_WORKING_BYTES = 48 << 20  # for the chunks of all threads together


class CpuCounter:
    def __init__(self, wanted: Wanted, rules: Rules, models: int) -> None:
        self.wanted, self.models = wanted, models
        self._shapes = wanted.shapes(rules)
        self._thresholds: dict[np.dtype, np.ndarray] = {}
        self._grids: dict[np.dtype, Grid] = {}
        self.reset()

    def reset(self) -> None:
        # Tables by their number of limbs and the position of each model's lowest.
        self._sums: dict[tuple[int, tuple[int, ...] | None], dict[str, np.ndarray]] = {}

    def add(self, stack: Stack) -> None:
        parts = [
            (first, part, chunks.weights_low(part))
            for first, part in chunks.in_memory_order(stack).by_truth()
        ]
        limbs, lows = 1 if stack.weight is None else INTEGER_LIMBS, None
        if parts and parts[0][2] is not None:
            limbs = FLOAT_LIMBS
            lows = tuple(low or 0 for _, part, low in parts for _ in range(part.models))
        ledger = Ledger(self._shapes, limbs, self.models)
        tasks = [
            _Chunk(self, ledger, part, first, low, block, models, step)
            for first, part, low in parts
            for block, models, step in self._cut(part)
        ]
        run_all(_Chunk.count, tasks, len(tasks) if stack.pred.data.size > 1 << 16 else 1)
        key = (limbs, lows)
        if key not in self._sums and len(self._sums) > 3:
            merged = self.finish()[0]  # weights of ever new sizes must not pile up tables
            self._sums = {_key_of(merged): {name: merged[name] for name in merged}}
        self._sums[key] = ledger.commit(self._sums.get(key))

    def _cut(self, stack: Stack) -> list[tuple[tuple[slice, ...], range, int]]:
        """Chunks as a block of samples, the models to count on it, and how many to read at once."""
        values, columns, samples = chunks.CHUNK_VALUES, stack.rules.columns, stack.samples
        if samples * columns * stack.models <= values // 4:
            return [((), range(stack.models), stack.models)] if samples else []
        threads = thread_count()
        bytes_each = 96 if stack.weight else 40 if self.wanted.grid is not None else 20
        if stack.rules.task == MULTICLASS and columns > 1 and self.wanted.grid is None:
            values, bytes_each = (
                4 * values,
                2 + 3 * stack.pred.dtype.itemsize + bytes_each // columns,
            )
        values = min(values, _WORKING_BYTES // (threads * bytes_each))
        rows = max(1, values // columns)
        blocks = sample_blocks(stack.sample_shape, rows)
        step = max(1, rows // samples)
        # Models that share a block share the work on its truth, so split them only to fill threads.
        span = max(step, -(-stack.models // -(-2 * threads // len(blocks))))
        return [
            (block, range(start, min(start + span, stack.models)), step)
            for block in blocks
            for start in range(0, stack.models, span)
        ]

    def thresholds(self, dtype: np.dtype, models: slice) -> np.ndarray:
        if dtype not in self._thresholds:
            assert self.wanted.threshold is not None
            self._thresholds[dtype] = comparable_thresholds(self.wanted.threshold, dtype)[:, None]
        thresholds = self._thresholds[dtype]
        return thresholds if len(thresholds) == 1 else thresholds[models]

    def grid(self, dtype: np.dtype) -> Grid:
        if dtype not in self._grids:
            assert self.wanted.grid is not None
            self._grids[dtype] = Grid(self.wanted.grid, dtype)
        return self._grids[dtype]

    def finish(self) -> tuple[Counts, None]:
        parts = [
            Counts(dict(tables), None if lows is None else np.array(lows))
            for (_, lows), tables in self._sums.items()
        ] or [Counts(dict(Ledger(self._shapes, 1, self.models).empty_tables()))]
        return sum(parts[1:], parts[0]), None

    def read(self) -> tuple[Counts, None]:
        counts = self.finish()[0]
        return Counts({name: counts[name].copy() for name in counts}, counts.low), None


def _key_of(counts: Counts) -> tuple[int, tuple[int, ...] | None]:
    return len(counts[next(iter(counts))]), None if counts.low is None else tuple(counts.low)


class _Chunk:
    """A block of samples and the models to count on it."""

    __slots__ = ("block", "counter", "first", "ledger", "low", "models", "stack", "step")

    def __init__(
        self,
        counter: CpuCounter,
        ledger: Ledger,
        stack: Stack,
        first: int,
        low: int | None,
        block: tuple[slice, ...],
        models: range,
        step: int,
    ) -> None:
        self.counter, self.ledger, self.stack, self.first = counter, ledger, stack, first
        self.low, self.block, self.models, self.step = low, block, models, step

    def count(self) -> None:
        stack, wanted, rules = self.stack, self.counter.wanted, self.stack.rules
        truth = chunks.read_truth(stack, self.block)
        digits = None if truth.weights is None else to_digits(truth.weights, self.low)
        as_pairs = rules.task == MULTICLASS or not rules.scores
        pairing = _Pairing(self, truth, digits) if as_pairs and wanted.decisions else None
        for start in self.models[:: self.step]:
            models = slice(start, min(start + self.step, self.models.stop))
            stored = read_rows(stack.pred, models, self.block, rules.has_columns * rules.classes)
            if pairing is not None:
                pairing.count(self.first + start, stored)
            if rules.scores and (pairing is None or wanted.grid is not None):
                stored = checked_scores(stored, stack.pred.dtype, rules, truth.skipped)
                stored = stored if rules.has_columns else stored[:, :, None]
                if wanted.decisions and pairing is None:
                    self._count_decisions(self.first + start, stored, truth, digits)
                if wanted.grid is not None:
                    self._count_grid(self.first + start, stored, truth, digits)
        if pairing is not None:
            pairing.flush()

    def _count_decisions(
        self, first: int, stored: np.ndarray, truth: Truth, digits: Digits | None
    ) -> None:
        dtype = self.stack.pred.dtype
        thresholds = self.counter.thresholds(dtype, slice(first, first + len(stored)))
        positive = comparable(stored, dtype) > thresholds
        limbs, stacked = [0], None
        if digits is not None:
            limbs = [limb for limb, digit in enumerate(digits) if digit is not None]
            stacked = np.array([digits[limb] for limb in limbs], np.float64)
        tables = decide(truth, positive, stacked, self.stack.rules.task == MULTILABEL)
        for name, table in tables.items():
            for limb, counts in zip(limbs, table, strict=True):
                self.ledger.post_counts(name, first, counts, limb)

    def _count_grid(
        self, first: int, stored: np.ndarray, truth: Truth, digits: Digits | None
    ) -> None:
        models, rows, columns = stored.shape
        assert self.counter.wanted.grid is not None
        bins = len(self.counter.wanted.grid) + 1
        dtype = self.stack.pred.dtype
        cells = self.counter.grid(dtype).bins(order_keys(stored, dtype))
        narrow = chunks.narrow_dtype(2 * bins * columns)
        starts = np.arange(0, 2 * bins * columns, 2 * bins, dtype=narrow)
        if self.stack.rules.task == MULTICLASS:
            cells += starts
            cells[:, np.arange(rows), truth.codes] += bins
        else:
            cells += truth.codes.reshape(rows, columns) * narrow.type(bins) + starts
        cells = cells.reshape(models, -1)
        if digits is not None:
            digits = [None if digit is None else np.repeat(digit, columns) for digit in digits]
        if truth.skipped is not None:
            known = np.broadcast_to(~truth.skipped.reshape(rows, -1), (rows, columns))
            kept = np.flatnonzero(known)
            cells, digits = cells.take(kept, axis=1), _take(digits, kept)
        self.ledger.post_cells("grid", first, cells, digits)


class _Pairing:
    """Counts predicted classes against one block of truth."""

    def __init__(self, chunk: _Chunk, truth: Truth, digits: Digits | None) -> None:
        self._ledger, self._stack, self._wanted = chunk.ledger, chunk.stack, chunk.counter.wanted
        self._truth, self._codes, self._digits, self._kept = truth, truth.codes, digits, None
        if truth.skipped is not None:
            self._kept = np.flatnonzero(~truth.skipped)
            self._codes, self._digits = truth.codes.take(self._kept), _take(digits, self._kept)
        self._matrix = self._wanted.matrix or self._stack.rules.task != MULTICLASS
        self._per_table = 1
        if self._matrix and digits is None and len(chunk.models) > 1:
            self._per_table = pairs.models_per_table(self._stack.rules.classes, len(self._codes))
        self._waiting: list[np.ndarray] = []
        self._next_model = chunk.first + chunk.models.start

    def count(self, first: int, stored: np.ndarray) -> None:
        rules = self._stack.rules
        if rules.scores:
            pred = self._from_scores(first, stored)
        else:
            labels = as_numbers(stored, self._stack.pred.dtype)
            pred = class_codes(labels, rules, self._truth.skipped)
        if self._kept is not None:
            pred = pred.take(self._kept, axis=1)
        if self._per_table == 1:
            post = pairs.post_matrix if self._matrix else pairs.post_margins
            post(self._ledger, first, self._codes, pred, self._digits, rules.classes)
            return
        for row in pred:
            self._waiting.append(row)
            if len(self._waiting) == self._per_table:
                self.flush()

    def flush(self) -> None:
        if self._waiting:
            classes = self._stack.rules.classes
            pairs.post_packed(self._ledger, self._next_model, self._codes, self._waiting, classes)
            self._next_model += len(self._waiting)
            self._waiting = []

    def _from_scores(self, first: int, stored: np.ndarray) -> np.ndarray:
        rules, dtype = self._stack.rules, self._stack.pred.dtype
        stored = pairs.best_layout(stored)
        pred = None
        if dtype.kind == "f" and dtype.itemsize > 2 and not rules.probabilities:
            pred = pairs.argmax_unless_nan(stored)
        if pred is None:
            stored = comparable(checked_scores(stored, dtype, rules, self._truth.skipped), dtype)
            pred = pairs.argmax(stored)[0]
        if self._wanted.top_k:
            ranks = pairs.true_ranks(stored, self._truth.codes)
            if self._kept is not None:
                ranks = ranks.take(self._kept, axis=1)
            hit = ranks[:, None, :] < np.array(self._wanted.top_k)[:, None]
            for limb, digit in enumerate((None,) if self._digits is None else self._digits):
                if digit is not None or self._digits is None:
                    hits = hit.sum(axis=2) if digit is None else hit @ digit
                    self._ledger.post_counts("hits", first, hits, limb)
        return pred


def _take(digits: Digits | None, kept: np.ndarray) -> Digits | None:
    return digits and [None if digit is None else digit.take(kept) for digit in digits]
