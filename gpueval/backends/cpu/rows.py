"""Scores as rows to be ranked: one for each model and column, checked, less the absent samples."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.scratch import keep_freed_memory
from gpueval.backends.encoded import Truth
from gpueval.inputs.stack import BINARY, MULTICLASS, Stack, sample_blocks
from gpueval.numerics.keys import narrow_dtype, order_keys
from gpueval.threads import run_all, thread_count

Result = TypeVar("Result")

_IN_FLIGHT_BYTES = 1 << 30  # the working memory of the rows that threads rank side by side
_BYTES_PER_SCORE = 24
_FEW_SAMPLES = 1 << 14
_CACHE_LINE = 64
_TRANSPOSE_VALUES = 1 << 15


class ScoreRows(NamedTuple):
    keys: np.ndarray  # (rows, n); may be a view of the caller's scores
    positive: np.ndarray  # (rows or 1, n) bool
    weights: np.ndarray | None  # (n,), all above 0
    low: int | None
    samples: np.ndarray | None  # (n,): each entry's sample, where that is not 0, 1, 2, ...


def map_rows(
    work: Callable[[ScoreRows], Result], stack: Stack, pooled: bool = False
) -> list[Result]:
    """`work` of groups of rows: model by model, and within a model column by column."""
    columns, samples = stack.rules.columns, max(1, stack.samples)
    rows_at_once = max(1, chunks.CHUNK_VALUES // samples)
    if stack.models * columns * samples <= chunks.CHUNK_VALUES // 4 and stack.truth.shape[0] == 1:
        truth, low, every = chunks.read_truth(stack, ()), chunks.weights_low(stack), slice(None)
        return [work(rows) for rows in _groups(stack, truth, low, pooled, every, every)]
    keep_freed_memory()
    width = columns
    if not pooled:
        # Neighbouring columns share cache lines, so they are read together.
        per_line = _CACHE_LINE // stack.pred.dtype.itemsize
        width = min(
            columns, max(rows_at_once, min(per_line, 64 * rows_at_once, (1 << 24) // samples))
        )
    height = max(1, min(rows_at_once // columns, -(-stack.models // thread_count())))
    tasks = []
    for _, part in stack.by_truth():
        group = partial(_groups, part, whole_truth(part), chunks.weights_low(part), pooled)
        tasks += [
            partial(group, slice(model, model + height), slice(column, column + width))
            for model in range(0, part.models, height)
            for column in range(0, columns, width)
        ]
    done = run_all(lambda task: [work(rows) for rows in task()], tasks, _threads(stack, pooled))
    return [result for results in done for result in results]


def map_stacks(work: Callable[[Stack], Result], stacks: list[Stack]) -> list[Result]:
    """`work` of each stack. One too narrow to keep threads busy is ranked beside the others."""
    first = stacks[0]
    narrow = first.models * first.rules.columns < len(stacks) and first.samples > _FEW_SAMPLES
    return run_all(work, stacks, _threads(first, pooled=True) if narrow else 1)


def _threads(stack: Stack, pooled: bool) -> int:
    scores = max(1, stack.samples) * (stack.rules.columns if pooled else 1)
    return max(1, _IN_FLIGHT_BYTES // (_BYTES_PER_SCORE * scores))


def whole_truth(stack: Stack) -> Truth:
    """The checked truth of every sample, in row-major order."""
    width = stack.rules.columns if stack.rules.task != MULTICLASS else 1
    blocks = sample_blocks(stack.sample_shape, max(1, chunks.CHUNK_VALUES // width))
    parts = run_all(partial(chunks.read_truth, stack), blocks)
    if len(parts) == 1:
        return parts[0]
    skipped = None
    if any(part.skipped is not None for part in parts):
        masks = [np.zeros(p.codes.shape, bool) if p.skipped is None else p.skipped for p in parts]
        skipped = np.concatenate(masks)
    weights = [part.weights for part in parts if part.weights is not None]
    codes = np.concatenate([part.codes for part in parts])
    return Truth(codes, skipped, np.concatenate(weights) if weights else None)


def _groups(
    stack: Stack, truth: Truth, low: int | None, pooled: bool, models: slice, columns: slice
) -> Iterator[ScoreRows]:
    rules, samples = stack.rules, stack.samples
    scores = stack.pred.stored((models, ..., columns if rules.has_columns else None))
    count, width = len(scores), scores.shape[-1]
    scores = _by_column(scores.reshape(count, samples, width))
    skipped = truth.skipped
    if rules.task == BINARY:
        positive = truth.codes.view(bool)[None]
    elif rules.task == MULTICLASS:
        classes = np.arange(rules.classes, dtype=truth.codes.dtype)
        positive = truth.codes == classes[columns, None]
    else:
        positive = _by_column(truth.codes[None, :, columns])[0].view(bool)
        skipped = None if skipped is None else skipped[:, columns]
    checked = chunks.checked_scores(scores.swapaxes(1, 2), stack.pred.dtype, rules, skipped)
    keys = order_keys(checked.swapaxes(1, 2), stack.pred.dtype)

    present = None if skipped is None else ~skipped.reshape(samples, -1).T
    weights = truth.weights
    if weights is not None and not weights.all():
        present = (weights > 0)[None] if present is None else present & (weights > 0)
    numbers = None
    if pooled:
        numbers = np.tile(np.arange(samples, dtype=narrow_dtype(samples)), width)
        weights = None if weights is None else np.tile(weights, width)
        if present is not None:
            present = np.broadcast_to(present, (width, samples)).reshape(1, -1)
        positive, width, samples = positive.reshape(1, -1), 1, samples * width
    keys = keys.reshape(count * width, samples)
    ragged = present is not None and len(present) > 1
    step = 1 if ragged else max(1, chunks.CHUNK_VALUES // max(1, samples))
    for start in range(0, len(keys), step):
        part = keys[start : start + step]
        sides = positive if width == 1 else positive[np.arange(start, start + len(part)) % width]
        if present is None:
            yield ScoreRows(part, sides, weights, low, numbers)
            continue
        kept = np.flatnonzero(present[start % len(present)]).astype(np.int32)
        yield ScoreRows(
            part.take(kept, axis=1),
            sides.take(kept, axis=1),
            None if weights is None else weights.take(kept),
            low,
            kept if numbers is None else numbers.take(kept),
        )


def _by_column(values: np.ndarray) -> np.ndarray:
    """(models, n, columns) as row-major (models, columns, n), copied in pieces that fit cache."""
    turned = values.swapaxes(1, 2)
    if turned.flags.c_contiguous:
        return turned
    copy = np.empty(turned.shape, turned.dtype)
    step = max(256, _TRANSPOSE_VALUES // max(values.shape[2], _CACHE_LINE // values.itemsize))
    for start in range(0, values.shape[1], step):
        copy[:, :, start : start + step] = turned[:, :, start : start + step]
    return copy
