"""After Ctrl-C at any line, a meter on the GPU holds whole batches, and CuPy still works."""

import itertools
import os

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.gpu import device
from gpueval.backends.gpu.device import known_device
from tests import interrupting
from tests.interrupting import interrupted
from tests.streaming import test_interruption as on_host
from tests.streaming.test_interruption import COUNTS, NAMED, Y, assert_whole

from .limits import tuned

WEIGHTS = np.arange(12) / 3

# Python only reports an interrupt that falls in a finalizer.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


def fed_on_gpu(options, batch, times):
    meter = ge.Meter(**options, backend="cupy")
    for _ in range(times):
        meter.update(*batch)
    return meter


@pytest.mark.parametrize(("place", "by"), [("gpu", None), ("host", None), ("gpu", "case")])
def test_an_update_of_several_launches(emulated, monkeypatch, place, by):
    put = emulated.asarray if place == "gpu" else np.asarray
    batch = put(Y), {name: put(scores) for name, scores in NAMED.items()}, put(WEIGHTS)
    if by:  # nothing changes until all is counted, so one launch shows as much
        batch = put(Y), put(NAMED["a"])
    monkeypatch.setattr(on_host, "fed", fed_on_gpu)
    monkeypatch.setattr(interrupting, "PACKAGE", os.path.dirname(device.__file__))  # our lines only
    with tuned(THREADS=32):
        assert_whole(COUNTS | {"by": by}, batch, 1, lambda meter: meter.update(*batch), 2)


@pytest.mark.parametrize("from_torch", [False, True])
def test_the_callers_stream_blocks_still_work(emulated, monkeypatch, from_torch):
    cuda = emulated.cuda
    outer, inner, torchs = (cuda.Stream(non_blocking=True) for _ in range(3))
    monkeypatch.setattr(device, "torch_stream", lambda *_: torchs)
    gpu = known_device(emulated, 0)

    def work():
        with gpu.queue(from_torch=from_torch):
            gpu.upload(np.arange(3))

    for line in itertools.count():
        with outer:
            if not interrupted(work, line):
                break
            with inner:
                pass
            assert cuda.get_current_stream() in (outer, torchs), line
        assert cuda.get_current_stream().ptr == 0, line
    assert line > 10
