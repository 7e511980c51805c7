"""The kernels that number ids."""

import numpy as np

from tests.backends.gpu.ids import check_ids
from tests.backends.gpu.limits import tuned


def mostly_unsampled(cupy):
    with tuned(SAMPLED_IDS=1):  # the others do not fit the room that is made for them at first
        check_ids(cupy, np.arange(35, 435) % 70 * 1001 - 9000)


INSTANCES = {"ids.cu": ["list_unknown_ids", "number_ids"]}
BOUNDS = [
    ("ids.cu", "row >= job.count", "row > job.count"),
    ("threads.cuh", "blockDim.x + threadIdx.x", "(blockDim.x + 1) + threadIdx.x"),
    ("ids.cu", "== found.key", ">= found.key"),
    ("ids.cu", "place < job.room", "place <= job.room"),
    ("ids.cu", "place < job.known_count", "place <= job.known_count"),
]
CHECKS = {"ids.cu": [mostly_unsampled], "threads.cuh": [mostly_unsampled]}
