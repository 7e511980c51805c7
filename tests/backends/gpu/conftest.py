import pytest

from gpueval.backends.gpu.device import known_device
from tests.emulator import emulated_cupy


@pytest.fixture
def emulated():
    """CuPy on the stand-in driver alone, for tests that read its ledger or change its machine."""
    known_device.cache_clear()
    with emulated_cupy() as cupy:
        yield cupy
    known_device.cache_clear()
