"""McNemar's table on chunks. A task that has all the models hands on only its table."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpueval.backends.cpu.agreement import both_right, right_rows, row_blocks
from gpueval.backends.folding import Chunks, LoadedChunk
from gpueval.backends.protocol import Job

_Bits = tuple[np.ndarray, int]  # a bit for each model and row, and the number of rows


def right_together(chunks: Chunks, jobs: Sequence[Job]) -> np.ndarray:
    return chunks.fold(jobs, _of_chunk, partial(np.sum, axis=0), _of_band)


def _of_chunk(chunk: LoadedChunk) -> np.ndarray | _Bits:
    if chunk.all_models:
        return chunk.backend.right_together(chunk.jobs)
    right = np.hstack([right_rows(chunk.jobs, block) for block in row_blocks(chunk.jobs)])
    return np.packbits(right, axis=1), right.shape[1]


def _of_band(parts: list) -> np.ndarray:
    if isinstance(parts[0], np.ndarray):
        return parts[0]  # with one sample axis, that task had the whole band
    return both_right(np.vstack([np.unpackbits(bits, 1, rows) for bits, rows in parts]))
