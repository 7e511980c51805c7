"""Read a stack a chunk at a time, and check each chunk while it is in cache."""

from collections.abc import Iterator

import numpy as np

from gpueval.backends.encoded import Truth
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTILABEL, Rules, Stack, sample_blocks
from gpueval.inputs.values import BadValues, ignored, look_up
from gpueval.numerics.extremes import largest, smallest
from gpueval.numerics.keys import (
    WIDE_FLOATS,
    as_numbers,
    is_float,
    narrow_dtype,
    order_keys,
    valid_keys,
)
from gpueval.numerics.limbs import lowest_position

# Values in a chunk: enough to dwarf Python's cost per call, few enough to stay in cache.
CHUNK_VALUES = 1 << 18

UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
# Read as unsigned, a negative integer is at least this limit, so one maximum checks both ends.
_AS_UNSIGNED = {
    dtype: (UNSIGNED[dtype.itemsize], 1 << (8 * dtype.itemsize - (dtype.kind == "i")))
    for dtype in map(np.dtype, "bBhHiIlLqQ")
} | {np.dtype(bool): (UNSIGNED[1], 2)}


def ranked_piece(scores: int) -> int:
    """How many sorted scores to work on at once.

    Long pieces spare threads from waiting on the GIL, and an eighth of the whole keeps their
    temporaries near the size of the scores.
    """
    return max(1, min(max(CHUNK_VALUES // 4, scores // 8), CHUNK_VALUES))


def read_rows(array: Array, models: slice, block: tuple[slice, ...], columns: int) -> np.ndarray:
    """Stored values as (models, n), or as (models, n, columns) if `columns` is not 0."""
    part = array.stored((models, *block))
    if columns:
        return part if part.ndim == 3 else part.reshape(len(part), -1, columns)
    return part if part.ndim == 2 else part.reshape(len(part), -1)


def read_columns(array: Array, index: tuple, columns: range) -> np.ndarray:
    """Some columns of one model's block, gathered as (n, columns): short strided rows are slow."""
    part = array[..., columns.start : columns.stop].stored(index)
    return np.ascontiguousarray(part).reshape(-1, len(columns))


def read_truth(stack: Stack, block: tuple[slice, ...], columns: range | None = None) -> Truth:
    """A block of the truth that the models of `stack` share; if multi-label, of some columns."""
    rules, index = stack.rules, (0, *block)
    multilabel = rules.task == MULTILABEL
    if multilabel and columns is not None:
        labels = as_numbers(read_columns(stack.truth, index, columns), stack.truth.dtype)
    else:
        labels = stack.truth.numbers(index)
    if labels.ndim > 1 + multilabel:
        labels = labels.reshape((-1, rules.classes) if multilabel else -1)
    skipped = ignored(labels, rules)
    if skipped is not None and not skipped.any():
        skipped = None
    weights = None
    if stack.weight is not None:
        weights = _checked_weights(stack.weight.numbers(index), None if multilabel else skipped)
    return Truth(class_codes(labels, rules, skipped), skipped, weights)


def read_slices(stack: Stack, block: tuple[slice, ...]) -> np.ndarray:
    """The slice of each sample in a block, in the block's shape. Axes may be broadcast."""
    assert stack.slicing is not None
    numbers = stack.slicing.numbers.stored((0, *block))
    return numbers.view(np.int64) if numbers.dtype == np.uint64 else numbers


def check_block(stack: Stack, block: tuple[slice, ...]) -> None:
    rules, dtype, skipped = stack.rules, stack.pred.dtype, read_truth(stack, block).skipped
    stored = read_rows(stack.pred, slice(None), block, rules.has_columns * rules.classes)
    if rules.scores:
        checked_scores(stored, dtype, rules, skipped)
    else:
        class_codes(as_numbers(stored, dtype), rules, skipped)


def plainly_valid(truth: Array, pred: Array, rules: Rules) -> bool:
    """A quick test that passes the commonest batches. Those it fails may yet be valid."""
    if rules.values or truth.place != "host" or not _below(truth.data, truth.dtype, rules):
        return False
    if not rules.scores:
        return _below(pred.data, pred.dtype, rules)
    up_to_one = rules.probabilities or pred.dtype.kind == "b"
    return pred.data.dtype.isnative and _scores_pass(pred.data, pred.dtype, up_to_one)


def _below(labels: np.ndarray, dtype: np.dtype, rules: Rules) -> bool:
    """Whether labels are native integers, and the numbers of classes."""
    unsigned, limit = _AS_UNSIGNED.get(labels.dtype, (None, 0))
    if unsigned is None or dtype.kind == "V":  # bfloat16 is stored as integers
        return False
    top = largest(labels.view(unsigned))
    return top < rules.label_count and top < limit


def class_codes(labels: np.ndarray, rules: Rules, skipped: np.ndarray | None) -> np.ndarray:
    """Checked labels as classes. `skipped` runs along their last axes, and gives class 0."""
    count, kind = rules.label_count, labels.dtype.kind
    dtype = narrow_dtype(count)
    if rules.values is None and kind != "f":
        unsigned = labels.view(UNSIGNED[labels.itemsize])
        if not _below(labels, labels.dtype, rules):
            limit = min(count, _AS_UNSIGNED[labels.dtype][1])
            if skipped is None or not ((unsigned < limit) | skipped).all():
                raise BadValues
        codes = unsigned.astype(dtype, copy=False)
        return codes if skipped is None else codes * ~skipped
    if rules.values is None and skipped is None:
        with np.errstate(invalid="ignore"):
            codes = labels.astype(np.int32)
        if not np.array_equal(codes, labels):
            raise BadValues
        return class_codes(codes, rules, None)
    codes, valid = look_up(labels, rules)
    if skipped is not None:
        codes, valid = codes * ~skipped, valid | skipped
    if not valid.all():
        raise BadValues
    return codes.astype(dtype, copy=False)


def checked_scores(
    stored: np.ndarray, dtype: np.dtype, rules: Rules, skipped: np.ndarray | None
) -> np.ndarray:
    """Stored scores (models, n, ...), with 0 for the ignored ones if any of those is bad."""
    if stored.size == 0 or _scores_pass(stored, dtype, rules.probabilities):
        return stored
    if skipped is not None:
        hidden = skipped.reshape(skipped.shape + (1,) * (stored.ndim - 1 - skipped.ndim))
        stored = np.where(hidden, stored.dtype.type(0), stored)
        if _scores_pass(stored, dtype, rules.probabilities):
            return stored
    raise BadValues


def _scores_pass(stored: np.ndarray, dtype: np.dtype, probabilities: bool) -> bool:
    if not probabilities and dtype in WIDE_FLOATS:
        top = largest(stored)
        return top == top
    if not probabilities and not is_float(dtype):
        return True
    lowest, highest = valid_keys(dtype, probabilities)
    # Read as unsigned, one maximum passes everything from +0 to the highest score.
    if largest(stored.view(UNSIGNED[dtype.itemsize])) <= (highest if is_float(dtype) else 1):
        return True
    keys = order_keys(stored, dtype)
    return bool(lowest <= keys.min() and keys.max() <= highest)


def _checked_weights(weights: np.ndarray, skipped: np.ndarray | None) -> np.ndarray:
    weights = weights.reshape(-1)
    if skipped is not None:
        weights = np.where(skipped, weights.dtype.type(0), weights)
    limit = np.inf if weights.dtype.kind == "f" else 1 << 63
    if not (smallest(weights) >= 0 and largest(weights) < limit):
        raise BadValues
    return weights


def weights_low(stack: Stack) -> int | None:
    """The position of limb 0 for a stack with one truth; None unless its weights are floats."""
    if stack.weight is None or not is_float(stack.weight.dtype):
        return None
    return int(lowest_position(max(largest(weights) for _, weights in _weights(stack))))


def slice_lows(stack: Stack) -> np.ndarray | None:
    """The same for each of its slices."""
    if stack.weight is None or not is_float(stack.weight.dtype):
        return None
    tops = np.zeros(stack.slices)
    for block, weights in _weights(stack):
        numbers = read_slices(stack, block).reshape(-1)
        np.maximum.at(tops, numbers, weights.astype(np.float64, copy=False))
    return lowest_position(tops)


def _weights(stack: Stack) -> Iterator[tuple[tuple[slice, ...], np.ndarray]]:
    """Each block, and its checked weights."""
    assert stack.weight is not None
    for block in sample_blocks(stack.sample_shape, CHUNK_VALUES):
        skipped = None
        if stack.rules.task != MULTILABEL and stack.rules.ignore is not None:
            skipped = ignored(stack.truth.numbers((0, *block)).reshape(-1), stack.rules)
        yield block, _checked_weights(stack.weight.numbers((0, *block)), skipped)


def in_memory_order(stack: Stack) -> Stack:
    """The same samples, with their axes ordered as the predictions lie in memory."""
    axes = len(stack.sample_shape)
    if axes == 1:
        return stack
    order = sorted(range(1, axes + 1), key=lambda axis: -abs(stack.pred.data.strides[axis]))

    def turned(array: Array) -> Array:
        return array.transpose((0, *order, *range(axes + 1, len(array.shape))))

    return stack.mapped(turned)
