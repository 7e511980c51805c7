"""Metrics for PyTorch and Lightning, with TorchMetrics' conventions. Needs the `torch` extra."""

try:
    from gpueval.torch.collection import Metrics
except ModuleNotFoundError as error:
    error.add_note("gpueval.torch needs PyTorch and TorchMetrics: install gpueval[torch].")
    raise

__all__ = ["Metrics"]
