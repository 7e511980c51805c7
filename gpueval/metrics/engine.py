"""One model's arrays through a backend, with bad values explained in this module's terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from gpueval.backends.choice import choose_backend
from gpueval.backends.protocol import Curves
from gpueval.flow.counting import count_jobs
from gpueval.flow.ranking import check_ranked_size
from gpueval.inputs.array import Array
from gpueval.inputs.stack import BINARY, MULTICLASS, Rules, Stack
from gpueval.inputs.values import BadValues, Cause, find_fault
from gpueval.metrics.arguments import NAMES
from gpueval.numerics.areas import AreaSums
from gpueval.numerics.counts import Counts
from gpueval.statistics.wanted import Wanted

MATRIX, MARGINS = Wanted.of(), Wanted.of(matrix=False)
AT_HALF, AT_ZERO = (Wanted.of(threshold=np.full((1, 1), cut)) for cut in (0.5, 0.0))
BINARY_SCORES, BINARY_LABELS = Rules(BINARY, 2), Rules(BINARY, 2, scores=False)

NO_WEIGHT = "sample_weight is 0 in every row, which leaves no samples. Give some row a weight."
REASONS = {
    Cause.TRUE_LABEL: "but a multi-label matrix holds only 0 and 1.",
    Cause.PREDICTED_LABEL: "but a multi-label matrix holds only 0 and 1. Threshold scores first.",
    Cause.WEIGHT: "but weights must be finite and not negative.",
    Cause.NAN_SCORE: "and a NaN score cannot be ranked. Drop that row.",
    Cause.SCORE_RANGE: "but these scores must be probabilities. Apply softmax or sigmoid.",
}


def one_model(truth: Array, pred: Array, weight: Array | None, rules: Rules) -> Stack:
    return Stack(truth[None], pred[None], None if weight is None else weight[None], rules)


def on_host(values: np.ndarray) -> Array:
    return Array(values, values.dtype)


@lru_cache(64)
def numbered(size: int, scores: bool) -> Rules:
    """The rules for the classes 0 to `size - 1`."""
    return Rules(MULTICLASS, size, scores=scores)


def count(stack: Stack, wanted: Wanted) -> Counts:
    """Raises `BadValues`, as `areas` and `curves` do."""
    counts = count_jobs([(stack, wanted)], choose_backend(None, stack.arrays))
    if stack.weight is not None and not counts[next(iter(counts))].any():
        raise ValueError(NO_WEIGHT)
    return counts


def areas(stack: Stack, kind: str, pooled: bool = False) -> AreaSums:
    check_ranked_size(stack, pooled)
    sums = choose_backend(None, stack.arrays).areas(stack, (kind,), pooled)
    if stack.weight is not None and not (sums.positives.any() or sums.negatives.any()):
        raise ValueError(NO_WEIGHT)
    return sums


def curves(stack: Stack) -> Curves:
    check_ranked_size(stack, pooled=False)
    found = choose_backend(None, stack.arrays).curves(stack)
    if found.lengths[0] == 1:
        raise ValueError(NO_WEIGHT)
    return found


@contextmanager
def explaining(names: tuple[str, str], *stacks: Stack) -> Iterator[None]:
    """Turns `BadValues` into an error that names the first bad value of `stacks`."""
    try:
        yield
    except BadValues:
        fault = next(filter(None, map(find_fault, stacks)), None)
        if fault is None:
            raise RuntimeError("An input changed while it was being read. Pass a copy.") from None
        others = {Cause.TRUE_LABEL: names[0], Cause.WEIGHT: "sample_weight"}
        name = others.get(fault.cause, names[1])
        where = ", ".join(str(i) for i in (*fault.sample, fault.column) if i is not None)
        raise ValueError(f"{name}[{where}] is {fault.value!r}, {REASONS[fault.cause]}") from None


def checked_count(stack: Stack, wanted: Wanted, names: tuple[str, str] = NAMES) -> Counts:
    with explaining(names, stack):
        return count(stack, wanted)


def tally(hits: np.ndarray, weight: Array | None) -> tuple[float, float]:
    """How much of the weight lies on the rows that are hits, and how much on the others."""
    if weight is None:
        right = np.count_nonzero(hits)
        return float(right), float(len(hits) - right)
    stack = one_model(on_host(hits), on_host(hits), weight, BINARY_LABELS)
    counts = checked_count(stack, MATRIX)
    matrix = counts.value(counts["matrix"])[0]
    return float(matrix[1, 1]), float(matrix[0, 0])
