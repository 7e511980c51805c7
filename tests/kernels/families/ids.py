"""The kernels that number ids."""

import numpy as np

from gpueval.backends.gpu.ids import BITS
from tests.backends.gpu.ids import check_ids
from tests.backends.gpu.limits import tuned


def mostly_unsampled(cupy):
    with tuned(SAMPLED_IDS=8):
        check_ids(cupy, np.arange(150) % 70 * 1001 - 9000)


INSTANCES = {
    "ids.cu": [f"{k}<{bits}>" for k in ("list_unknown_ids", "number_ids") for bits in BITS.values()]
}
BOUNDS = [
    ("ids.cu", "row >= job.count", "row > job.count"),
    ("ids.cu", "!= found.id", "< found.id"),
]
CHECKS = {"ids.cu": [mostly_unsampled]}
