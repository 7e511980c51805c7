"""The rows on which models are right together, for McNemar's test."""

from collections.abc import Sequence

import numpy as np

from gpueval.backends.cpu import chunks
from gpueval.backends.cpu.outcomes import plain_rows
from gpueval.backends.protocol import Job
from gpueval.inputs.stack import MULTILABEL, sample_blocks
from gpueval.statistics.top_k import TopK
from gpueval.threads import one_at_a_time, run_all

_FLOAT32_ROWS = 1 << 24  # so many ones add up exactly


def right_together(jobs: Sequence[Job]) -> np.ndarray:
    total = np.zeros((1 + sum(stack.models for stack, _ in jobs),) * 2, np.int64)

    def add(block: tuple[slice, ...]) -> None:
        counts = both_right(right_rows(jobs, block))
        with one_at_a_time():
            np.add(total, counts, total)

    run_all(add, row_blocks(jobs))
    return total


def row_blocks(jobs: Sequence[Job]) -> list[tuple[slice, ...]]:
    widest = max(stack.models * stack.rules.columns for stack, _ in jobs)
    return sample_blocks(jobs[0][0].sample_shape, max(1, chunks.CHUNK_VALUES // widest))


def both_right(right: np.ndarray) -> np.ndarray:
    """`Backend.right_together`, from `right_rows`."""
    models, rows = right.shape
    ones: np.ndarray = np.ones(
        (models + 1, rows), np.float32 if rows <= _FLOAT32_ROWS else np.float64
    )
    ones[:-1] = right
    return (ones @ ones.T).astype(np.int64)


def right_rows(jobs: Sequence[Job], block: tuple[slice, ...]) -> np.ndarray:
    """Whether each model (first axis) is right on each row of a block that is not ignored."""
    truth, parts = chunks.read_truth(jobs[0][0], block), []
    multilabel = jobs[0][0].rules.task == MULTILABEL
    for stack, wanted in jobs:
        rows, top_k = plain_rows(stack, block, truth), wanted.find(TopK)
        assert wanted.decider is not None
        if top_k is not None:
            parts.append(top_k.cells(rows)["hits"][:, :, 0] == 0)
        elif multilabel:
            parts.append(wanted.decider.cells(rows)["rows"][:, :, 0] == 1)
        else:
            parts.append(wanted.decider.predicted(rows) == truth.codes)
    right = np.concatenate(parts)
    if truth.skipped is None:
        return right
    return right.compress(~(truth.skipped.all(axis=1) if multilabel else truth.skipped), axis=1)
