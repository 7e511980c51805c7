"""Tuning so small that tests of a few hundred values take every path."""

import gc
from contextlib import contextmanager
from unittest import mock

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.idle import forget_idle
from tests.emulator import bytes_in_use, machine

FORCED_SMALL = {
    "THREADS": 64,
    "SHARED_BYTES": 512,
    "COPIED_WORDS": 64,
    "LONE_SHARED_BYTES": 1536,
    "HALVED_ROWS": 200,
    "BLOCK_BYTES": 64,
    "SPAN_LOADS": 1,
    "SPAN_COLUMNS": 3,
    "FEW_SAMPLES": 4,
    "TILE_COLUMNS": 2,
    "ADJACENT_TILE_COLUMNS": 2,
    "CASE_SAMPLES": 30,
    "SLICE_BITS": 1,
    "RECORDS": 350,
    "PINNED_BYTES": 512,
    "BLOCK_VALUES": 64,
    "LAUNCH_SAMPLES": 400,
    "UPLOAD_BYTES": 4096,
    "PLANS": 2,
    "GROUP_CELLS": 1500,
    "LARGE_SORT": 64,
    "OWN_KEY_SAMPLES": 300,
    "RARE_SHARE": 3,
    "WARP_STEPS": 40,
    "PIECE_UNITS": 32,
    "SEGMENT_SCORES": 7,
    "SEGMENT_ENTRIES": 3,
    "LISTED_ENTRIES": 700,
    "BATCH_BYTES": 1 << 14,
}


def leave_free(size):
    gc.collect()
    machine.memory_limit = bytes_in_use(0) + size


@contextmanager
def tuned(**overrides):
    """Within the block, these attributes of `tuning` have these values."""
    forget_idle()
    try:
        with mock.patch.multiple(tuning, **{"THREADS": tuning.THREADS} | overrides):
            yield
    finally:
        forget_idle()
