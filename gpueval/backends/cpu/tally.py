"""Counting one chunk: a block of samples, for some models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks, pairs
from gpueval.backends.cpu.bins import EVEN_POINTS, decide, even_bins, grid_for, thresholds_for
from gpueval.backends.cpu.chunks import checked_scores, class_codes, read_rows
from gpueval.backends.cpu.ledger import Digits, Ledger
from gpueval.backends.cpu.scratch import scratch
from gpueval.backends.encoded import Truth
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Stack
from gpueval.numerics.keys import (
    WIDE_FLOATS,
    as_numbers,
    comparable_scores,
    narrow_dtype,
    order_keys,
)
from gpueval.numerics.limbs import to_digits
from gpueval.statistics.wanted import Wanted


class Chunk(NamedTuple):
    wanted: Wanted
    ledger: Ledger
    stack: Stack  # with one truth
    others: Sequence[Array]  # further models, if the stack has one
    first: int  # the number, in the ledger, of the stack's first model
    low: np.ndarray | int | None  # an array has one for each slice
    block: tuple[slice, ...]
    models: range
    step: int  # how many models to read at once
    columns: range | None = None  # if given, `wanted` is a grid alone, counted for these


def count_chunk(chunk: Chunk) -> None:
    stack, wanted, rules = chunk.stack, chunk.wanted, chunk.stack.rules
    truth = chunks.read_truth(stack, chunk.block, chunk.columns)
    digits = None if truth.weights is None else to_digits(truth.weights, chunk.low)
    as_pairs = rules.task == MULTICLASS or not rules.scores
    pairing = _Pairing(chunk, truth, digits) if as_pairs and wanted.decisions else None
    for start in chunk.models[:: chunk.step]:
        pred, first = stack.pred, chunk.first + start
        models = slice(start, min(start + chunk.step, chunk.models.stop))
        if chunk.others and start:
            pred, models = chunk.others[start - 1], slice(None)
        if chunk.columns is None:
            stored = read_rows(pred, models, chunk.block, rules.has_columns * rules.classes)
        else:
            stored = chunks.read_columns(pred, (models, *chunk.block), chunk.columns)[None]
        if pairing is not None:
            pairing.count(first, stored)
        if rules.scores and (pairing is None or wanted.grid is not None):
            stored = checked_scores(stored, stack.pred.dtype, rules, truth.skipped)
            stored = stored if rules.has_columns else stored[:, :, None]
            if wanted.decisions and pairing is None:
                _count_decisions(chunk, first, stored, truth, digits)
            if wanted.grid is not None:
                _count_grid(chunk, first, stored, truth, digits)
    if pairing is not None:
        pairing.flush()


def _count_decisions(
    chunk: Chunk, first: int, stored: np.ndarray, truth: Truth, digits: Digits | None
) -> None:
    dtype = chunk.stack.pred.dtype
    thresholds = thresholds_for(chunk.wanted, dtype, slice(first, first + len(stored)))
    out = scratch("mask", stored, bool)
    positive = np.greater(comparable_scores(stored, dtype), thresholds[:, None], out=out)
    limbs, stacked = [0], None
    if digits is not None:
        limbs = [limb for limb, digit in enumerate(digits) if digit is not None]
        stacked = np.array([digits[limb] for limb in limbs], np.float64)
    tables = decide(truth, positive, stacked, chunk.stack.rules.task == MULTILABEL)
    for name, table in tables.items():
        for limb, counts in zip(limbs, table, strict=True):
            chunk.ledger.post_counts(name, first, counts, limb)


def _count_grid(
    chunk: Chunk, first: int, stored: np.ndarray, truth: Truth, digits: Digits | None
) -> None:
    models, rows, columns = stored.shape
    assert chunk.wanted.grid is not None
    bins, dtype = len(chunk.wanted.grid) + 1, chunk.stack.pred.dtype
    start = 0 if chunk.columns is None else chunk.columns.start
    narrow = narrow_dtype(2 * bins * columns)
    starts = np.arange(0, 2 * bins * columns, 2 * bins, dtype=narrow)
    if chunk.stack.rules.task != MULTICLASS:
        codes = truth.codes.reshape(rows, columns)
        sides = np.multiply(codes, narrow.type(bins), out=scratch("sides", codes, narrow))
        starts = np.add(sides, starts, out=sides)
    even = chunk.wanted.even_grid and chunk.stack.rules.probabilities
    if even and dtype in WIDE_FLOATS and bins <= EVEN_POINTS:
        cells, above = even_bins(stored, bins - 1)
        starts = np.add(starts, above, out=scratch("starts", above, narrow))
    else:
        cells = grid_for(chunk.wanted, dtype).bins(order_keys(stored, dtype))
    cells += starts
    if chunk.stack.rules.task == MULTICLASS:
        inside = np.flatnonzero((truth.codes >= start) & (truth.codes < start + columns))
        cells[:, inside, truth.codes[inside] - np.intp(start)] += bins
    cells = cells.reshape(models, -1)
    if digits is not None:
        digits = [None if digit is None else np.repeat(digit, columns) for digit in digits]
    if truth.skipped is not None:
        known = np.broadcast_to(~truth.skipped.reshape(rows, -1), (rows, columns))
        kept = np.flatnonzero(known)
        cells, digits = cells.take(kept, axis=1), _take(digits, kept)
    if chunk.columns is None:
        chunk.ledger.post_cells("grid", first, cells, digits)
    else:  # of one model
        part = range(2 * bins * start, 2 * bins * (start + columns))
        chunk.ledger.post_flat("grid", first, part, cells[0], digits)


class _Pairing:
    """Counts predicted classes against one block of truth."""

    def __init__(self, chunk: Chunk, truth: Truth, digits: Digits | None) -> None:
        self._ledger, self._stack, self._wanted = chunk.ledger, chunk.stack, chunk.wanted
        self._truth, self._codes, self._digits, self._kept = truth, truth.codes, digits, None
        if truth.skipped is not None:
            self._kept = np.flatnonzero(~truth.skipped)
            self._codes, self._digits = truth.codes.take(self._kept), _take(digits, self._kept)
        self._matrix = "matrix" in chunk.ledger.shapes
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
        for row in np.ascontiguousarray(pred):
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
        if dtype in WIDE_FLOATS and not rules.probabilities:
            pred = pairs.argmax_unless_nan(stored)
        if pred is None:
            stored = comparable_scores(
                checked_scores(stored, dtype, rules, self._truth.skipped), dtype
            )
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
