"""Times one workload: our call, each peer's, and a bare pass over as many bytes as the input's."""

import gc
import logging
import os
import resource
import statistics
import tempfile
import time
import timeit
import traceback
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarks.contest import check_agreement

MEMORY_CAP = 14 << 30
_SECONDS_EACH = 0.4
_LONG_RUN = 4  # seconds; beside so long a run, warming up does not show


class PeerTime(NamedTuple):
    seconds: float  # for the whole workload
    name: str
    checks_input: bool
    multiplied: bool


@dataclass
class Timings:
    size: str
    calls: int
    rows: int
    seconds: float
    peak_bytes: int
    peers: list[PeerTime]  # the fastest first
    failures: list[str]
    pass_seconds: float | None  # to read the input's bytes or, on a GPU, to move as many


def in_own_process(workload, bench, folder, sender):
    """Sends the timings. Files go in `folder`, since this process may be killed."""
    tempfile.tempdir = folder
    logging.disable(logging.WARNING)  # some peers log or warn in every call
    warnings.simplefilter("ignore")
    if not bench.gpu:  # CUDA maps far more than it uses
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    sender.send(time_workload(workload, bench))


def time_workload(workload, bench):
    import torch

    contest, threads = workload.build(bench), torch.get_num_threads()
    gc.freeze()  # or a collection would charge somebody for walking the peers' modules
    (seconds, answer), peers, failures = _median(contest.ours, bench), [], []
    tracemalloc.start()
    contest.ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    for name, peer in contest.peers.items():
        torch.set_num_threads(peer.threads or threads)
        try:
            taken, theirs = _median(peer.run, bench)
            check_agreement(answer, theirs, peer.tolerance)
            peers.append(PeerTime(taken * peer.scale, name, peer.checks_input, peer.scale != 1))
        except Exception:
            failures.append(f"{name}: {traceback.format_exc(-3)}")
    bare = None
    if workload.bandwidth:
        bare = _device_copy(bench) * contest.input_bytes
    elif workload.reads:
        bare = _one_read(bench, contest.input_bytes)
    sizes = contest.size, contest.calls, contest.rows
    return Timings(*sizes, seconds, peak, sorted(peers), failures, bare)


def _median(run, bench):
    """The seconds and the answer of `run`. Its first run warms caches, unless it is a long one."""

    def waited():
        answer = run()
        bench.wait()
        return answer

    for _ in range(1 + bench.gpu):  # on a GPU, the very first run compiles kernels
        start = time.perf_counter()
        answer = waited()
        once = time.perf_counter() - start
    if once > _LONG_RUN:
        return once, answer
    rounds = max(1 if once > _SECONDS_EACH else 3, min(300, int(_SECONDS_EACH / once)))
    return statistics.median(timeit.repeat(waited, gc.enable, repeat=rounds, number=1)), answer


def _device_copy(bench):
    """The seconds for each byte that is read or written."""
    import torch

    source = torch.ones(bench.rows(1 << 30), dtype=torch.uint8, device=bench.device)
    target = torch.empty_like(source)
    return _median(lambda: target.copy_(source), bench)[0] / (2 * source.nbytes)


def _one_read(bench, size):
    """The seconds that `max` takes over so many bytes, on all threads."""
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parts = np.array_split(np.ones(max(size, threads), np.uint8), threads)
    with ThreadPoolExecutor(threads) as pool:
        return _median(lambda: max(pool.map(np.max, parts)), bench)[0]
