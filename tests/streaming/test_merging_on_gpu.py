"""A merged meter ranks on the GPU that counted, and NCCL's transfers go through that GPU."""

import contextlib
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import gpueval as ge

pytestmark = pytest.mark.parametrize("gpu", ["emulated"], indirect=True)
Y, SCORES = np.array([0, 1, 1, 0]), np.array([0.1, 0.9, 0.4, 0.6])


def two_ranks_on_nccl(other_state):
    """A stand-in for PyTorch in rank 0, and what each broadcast saw: its source and the device."""
    current, seen = [], []

    @contextlib.contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    def broadcast_object_list(objects, source, group):
        seen.append((source, *current))
        if source == 1:
            objects[:] = [other_state]

    distributed = SimpleNamespace(
        is_available=lambda: True,
        is_initialized=lambda: True,
        get_backend=lambda group: "nccl",
        get_process_group_ranks=lambda group: [0, 1],
        group=SimpleNamespace(WORLD=object()),
        broadcast_object_list=broadcast_object_list,
    )
    return SimpleNamespace(distributed=distributed, cuda=SimpleNamespace(device=device)), seen


def test_all_reduce_goes_by_the_gpu_that_counted(gpu, monkeypatch):
    from tests.emulator import ledger

    ours, theirs = (ge.Meter(task="binary", metrics="roc_auc", backend="auto") for _ in range(2))
    ours.update(gpu.asarray(Y[:2]), gpu.asarray(SCORES[:2]))
    theirs.update(Y[2:], SCORES[2:])
    torch, seen = two_ranks_on_nccl(theirs.state_dict())
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", torch)
        patch.setitem(sys.modules, "torch.distributed", torch.distributed)
        patch.delitem(sys.modules, "torch._dynamo", raising=False)
        reduced = ours.all_reduce()
    assert seen == [(0, 0), (1, 0)]
    for merged in (reduced, theirs + ours):
        ledger.reset()
        assert merged.compute()["roc_auc"] == 0.75
        assert ledger.bytes_to_device and ledger.launches
