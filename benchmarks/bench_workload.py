"""Times one workload with pytest-benchmark. `python -m benchmarks` starts a process for each."""

import functools
import json
import os
import time
import tracemalloc

import pytest
import torch

from benchmarks.contest import Bench, check_agreement
from benchmarks.tables import TABLES

_SECONDS_EACH = 0.6

_settings = json.loads(os.environ["GPUEVAL_WORKLOAD"])
BENCH = Bench(**_settings["bench"])
CONTEST = TABLES[_settings["table"]][_settings["row"]].build(BENCH)


def _time(benchmark, run):
    """Returns the answer of a first run, which also warms caches and compiles kernels."""

    def waited():
        answer = run()
        BENCH.wait()
        return answer

    for _ in range(1 + BENCH.gpu):
        start = time.perf_counter()
        answer = waited()
        once = time.perf_counter() - start
    benchmark.pedantic(
        waited, rounds=max(1 if once > 1 else 3, min(300, int(_SECONDS_EACH / once)))
    )
    return answer


@functools.cache
def our_answer():
    return CONTEST.ours()


def test_ours(benchmark):
    _time(benchmark, CONTEST.ours)
    tracemalloc.start()
    our_answer()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    benchmark.extra_info.update(
        size=CONTEST.size, calls=CONTEST.calls, input_bytes=CONTEST.input_bytes, peak_bytes=peak
    )


@pytest.mark.parametrize("name", CONTEST.peers)
def test_peer(benchmark, name):
    peer, threads = CONTEST.peers[name], torch.get_num_threads()
    torch.set_num_threads(peer.threads or threads)
    try:
        check_agreement(our_answer(), _time(benchmark, peer.run), peer.tolerance)
    finally:
        torch.set_num_threads(threads)
    benchmark.extra_info.update(peer=name, scale=peer.scale, checks_input=peer.checks_input)


if BENCH.gpu:

    def test_device_copy(benchmark):
        source = torch.ones(BENCH.rows(1 << 30), dtype=torch.uint8, device=BENCH.device)
        target = torch.empty_like(source)
        _time(benchmark, lambda: target.copy_(source))
        benchmark.extra_info.update(copied_bytes=2 * source.nbytes)  # read and written
