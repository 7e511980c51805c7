"""Resamples on the GPU are NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpueval.backends.encoded import Incidence
from gpueval.backends.gpu import GpuBackend

from .cases import check_resamples, some_draws
from .limits import tuned
from .strategies import limits, seeded


@pytest.mark.parametrize(("units", "first"), [(1, 0), (16, 0), (1000, 7), (70_001, 9_999_999)])
def test_draws_follow_numpys_philox(gpu, units, first):
    draws = some_draws(np.random.default_rng(units), units, 3, first)
    identity = Incidence(np.arange(units + 1), np.arange(units, dtype=np.int32), None, None)
    (found,), _ = GpuBackend([]).resampler(units, [identity], [], ()).run(draws)

    counters = -(-units // 16)
    stream = np.random.Philox(key=draws.key).advance(first * counters)
    for drawn, landed in zip(found[0], draws.landed, strict=True):
        words = stream.random_raw(4 * counters).view(np.uint16)[:units]
        block = np.repeat(np.arange(len(landed)), landed)
        picked = draws.block_starts[block] + words % np.diff(draws.block_starts)[block]
        np.testing.assert_array_equal(drawn, np.bincount(picked, minlength=units))


@seeded(50)
@given(
    st.integers(0, 1 << 20),
    st.sampled_from([1, 15, 128, 333]),
    st.integers(1, 9),
    st.sampled_from([None, "integer", "float"]),
    st.booleans(),
    limits,
)
def test_tables_equal_numpy(gpu, seed, units, resamples, weights, given, limits):
    with tuned(**limits):
        check_resamples(seed, units, resamples, weights, given)
