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


@pytest.fixture
def cuda_tensor(emulated, monkeypatch):
    """Makes real tensors that point into emulated memory, with 77 as PyTorch's current stream."""
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 77, raising=False)

    class Emulated(torch.Tensor):
        is_cuda = True

        def data_ptr(self):
            return self.memory.data.ptr

        def get_device(self):
            return self.memory.device.id

    def make(tensor):
        storage = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        made = tensor.as_subclass(Emulated)
        made.memory = emulated.asarray(storage.numpy())
        return made

    return make
