"""Counting one chunk: a block of samples, for some models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks, pairs
from gpueval.backends.cpu.bins import EVEN_POINTS, decide, even_bins, grid_for, thresholds_for
from gpueval.backends.cpu.chunks import checked_scores, class_codes, read_rows
from gpueval.backends.cpu.destination import Destination
from gpueval.backends.cpu.ledger import Ledger
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.cpu.scratch import scratch
from gpueval.backends.encoded import Truth
from gpueval.inputs.array import Array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Stack
from gpueval.numerics.extremes import largest
from gpueval.numerics.keys import (
    WIDE_FLOATS,
    as_numbers,
    comparable_scores,
    narrow_dtype,
    order_keys,
)
from gpueval.statistics.decisions import Decisions
from gpueval.statistics.grid import GridBins
from gpueval.statistics.top_k import TopK
from gpueval.statistics.wanted import Wanted

_ROWS_TO_A_SUM = 16  # in each slice of a block; fewer do not repay its tables of every label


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
    into = Destination.of(chunk.ledger, stack, chunk.block, truth, chunk.low)
    if not wanted.fused:
        _count_plainly(chunk, wanted.without(Decisions, TopK, GridBins), truth, into)
    crowded = into.span > max(1, into.rows // _ROWS_TO_A_SUM)
    if crowded and wanted.decisions and rules.task == MULTILABEL:
        _count_plainly(chunk, wanted.only(Decisions), truth, into)
        wanted = wanted.only(GridBins)
    if not wanted.decisions and wanted.grid is None:
        return
    # Decisions are counted as sums of masks where they can be, and otherwise as pairs of classes.
    as_masks = rules.scores and rules.task != MULTICLASS and (rules.has_columns or into.span == 1)
    models = range(chunk.first + chunk.models.start, chunk.first + chunk.models.stop)
    pairing = None if as_masks else pairs.Pairing(into, truth, rules.classes, models)
    for first, pred, some in _model_groups(chunk):
        if chunk.columns is None:
            stored = read_rows(pred, some, chunk.block, rules.has_columns * rules.classes)
        else:
            stored = chunks.read_columns(pred, (some, *chunk.block), chunk.columns)[None]
        if rules.scores and (rules.task != MULTICLASS or wanted.grid is not None):
            stored = checked_scores(stored, pred.dtype, rules, truth.skipped)
            stored = stored if rules.has_columns else stored[:, :, None]
        if wanted.decisions and pairing:
            pairing.count(_predicted(chunk, first, stored, truth, into))
        elif wanted.decisions:
            positive = _above_threshold(chunk, first, stored, scratch("mask", stored, bool))
            for name, tables in decide(truth, positive, into, rules.has_columns).items():
                for limb, counts in zip(into.digits, tables, strict=True):
                    into.post_tables(name, first, counts, limb)
        if wanted.grid is not None:
            _count_grid(chunk, first, stored, truth, into)
    if pairing:
        pairing.flush()


def _above_threshold(chunk: Chunk, first: int, stored: np.ndarray, out: Any = None) -> np.ndarray:
    dtype = chunk.stack.pred.dtype
    thresholds = thresholds_for(chunk.wanted, dtype, slice(first, first + len(stored)))
    return np.greater(comparable_scores(stored, dtype), thresholds[:, None], out=out)


def _model_groups(chunk: Chunk) -> Iterator[tuple[int, Array, slice]]:
    """What is read at once: its first model's number in the ledger, an array, and its models."""
    for start in chunk.models[:: chunk.step]:
        if chunk.others and start:
            yield chunk.first + start, chunk.others[start - 1], slice(None)
        else:
            stop = min(start + chunk.step, chunk.models.stop)
            yield chunk.first + start, chunk.stack.pred, slice(start, stop)


def _count_plainly(chunk: Chunk, wanted: Wanted, truth: Truth, into: Destination) -> None:
    """By the statistics' own rules, which the other ways are tested against."""
    for first, pred, models in _model_groups(chunk):
        rows = plain_rows(replace(chunk.stack, pred=pred[models]), chunk.block, truth)
        of_models = wanted.for_models(slice(first, first + len(rows.pred)))
        for name, cells in of_models.cells(rows).items():
            size = chunk.ledger.size(name)
            into.post_cells(name, first, cells, None if largest(cells) < size else cells < size)


def _predicted(
    chunk: Chunk, first: int, stored: np.ndarray, truth: Truth, into: Destination
) -> np.ndarray:
    """Each row's predicted class. On the way, this counts the hits of top-k."""
    rules, dtype, ks = chunk.stack.rules, chunk.stack.pred.dtype, chunk.wanted.top_k
    if not rules.scores:
        return class_codes(as_numbers(stored, dtype), rules, truth.skipped)
    if rules.task == BINARY:
        return _above_threshold(chunk, first, stored)[:, :, 0].view(np.uint8)
    stored, top = pairs.best_layout(stored), None
    if dtype in WIDE_FLOATS and not rules.probabilities:
        top = pairs.argmax_unless_nan(stored)
    if top is None:
        stored = comparable_scores(checked_scores(stored, dtype, rules, truth.skipped), dtype)
        top = pairs.argmax(stored)[0]
    ranks = pairs.true_ranks(stored, truth.codes) if ks else top
    for place, k in enumerate(ks):
        hit = (ranks < k if truth.skipped is None else (ranks < k) & ~truth.skipped)[:, :, None]
        into.post_cells("hits", first, np.full(hit.shape, place, narrow_dtype(len(ks))), hit)
    return top


def _count_grid(
    chunk: Chunk, first: int, stored: np.ndarray, truth: Truth, into: Destination
) -> None:
    _, rows, columns = stored.shape
    assert chunk.wanted.grid is not None
    bins, dtype = len(chunk.wanted.grid) + 1, chunk.stack.pred.dtype
    start = 0 if chunk.columns is None else chunk.columns.start
    narrow = narrow_dtype(2 * bins * columns)
    starts = _in_each_row(np.arange(0, 2 * bins * columns, 2 * bins, dtype=narrow), rows)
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
    known = None if truth.skipped is None else ~truth.skipped.reshape(1, rows, -1)
    into.post_cells(
        "grid", first, cells, known, range(2 * bins * start, 2 * bins * (start + columns))
    )


def _in_each_row(values: np.ndarray, rows: int) -> np.ndarray:
    """What broadcasts as `values` would. NumPy is slow to broadcast a short row, or to tile it."""
    if not 1 < len(values) < 32 or rows < 1024:
        return values
    return np.tile(np.tile(values, (256, 1)), (-(-rows // 256), 1))[:rows]
