import numpy as np
import pytest

import gpueval as ge


@pytest.fixture
def rng():
    """Selects the NumPy backend, and gives a seeded generator."""
    with ge.use_backend("numpy"):
        yield np.random.default_rng(0)
