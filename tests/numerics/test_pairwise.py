"""Sums for a GPU are taken in NumPy's own order."""

import numpy as np
import pytest

from gpueval.numerics.pairwise import pairwise_sums


@pytest.mark.parametrize("sizes", [range(1, 300), [1000, 1023, 4099, 8193, 21_841, 70_001]])
def test_sums_have_numpys_bits(sizes):
    random = np.random.default_rng(0)
    for size in sizes:
        values = random.normal(size=(2, 5, size)) * random.lognormal(0, 4, size)
        values[0, 0] = -0.0
        assert pairwise_sums(values, np).tobytes() == np.add.reduce(values, -1).tobytes()
