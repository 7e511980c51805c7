"""Areas and readings of ranked entries in a batch of resamples. walking.cu explains the method."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.drawing import BUNDLE
from gpueval.backends.gpu.entries import Entries
from gpueval.backends.gpu.readings import queue_readings
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import area_sums
from gpueval.backends.gpu.words import Words
from gpueval.formulas.readings import Read, width
from gpueval.numerics.areas import PR, ROC, AreaSums

VISITORS = {
    "best_values": "BestVisitor",
    "partial_areas": "PartialVisitor",
    "crossings": "CrossingVisitor",
}


def device_bytes(entries: Entries) -> int:
    """What one resample's results and first segments take. A batch has few other segments."""
    return 48 * entries.limbs * entries.fields["rankings"] + host_bytes(entries)


def host_bytes(entries: Entries) -> int:
    """What one resample's results take, with the temporaries of their formulas."""
    return entries.fields["rankings"] * (112 + 48 * sum(map(width, entries.readings)))


def queue_walk(
    device: Device, entries: Entries, drawn: Any, resamples: int, kinds: Collection[str]
) -> Callable[[], Any]:
    """Gives a function that waits for results of shape (resamples, rankings).

    `drawn` holds the multiplicities; with None, each unit is drawn once.
    """
    job, limbs = struct("Walking", resamples=resamples, **entries.fields), entries.limbs
    stream, lanes = device.cupy.cuda.get_current_stream(), 1  # threads on each segment
    entries.memory.follow(stream)
    if drawn is not None:
        job.multiplicities, job.multiplicity_size = address(drawn), drawn.itemsize
        job.units, lanes = drawn.shape[1], len(drawn) * BUNDLE
    enough = tuning.WAVES * device.resident_blocks * tuning.THREADS
    job.segment_entries = max(tuning.SEGMENT_SCORES, job.cells * min(lanes, enough) // enough)
    job.segments = job.rankings + job.cells // job.segment_entries
    size, threads = 2 * limbs * resamples * job.segments, lanes * job.segments
    sums, unfinished = device.cupy.empty(size, np.int64), Words(device, size)
    job.sums, job.open = address(sums), unfinished.address
    device.launch_threads("walking.cu", f"sum_segments<{limbs}>", threads, job)
    sums = sums.cumsum()
    job.sums = address(sums)

    def walk(visitor: str, reading: Any) -> None:
        name = f"walk_segments<{limbs}, {visitor}>"
        device.launch_threads("walking.cu", name, threads, job, reading)

    count = resamples * job.rankings
    words = count * (2 * limbs + (0 if entries.readings else 4))
    results = Words(device, words)
    results.clear(stream)
    job.totals, job.areas = results.address, results.address + 16 * limbs * count
    job.roc, job.pr = ROC in kinds, PR in kinds
    if not entries.readings:
        walk("AreaVisitor", struct("Reading"))
    read = queue_readings(device, count, entries.readings, lambda k, job: walk(VISITORS[k], job))

    def fetch() -> AreaSums | Read:
        found = results.download(words, stream)
        lows = None if entries.lows is None else np.tile(entries.lows, resamples)
        sums = area_sums(found[: 2 * limbs * count], found[2 * limbs * count :], limbs, lows)
        return (read(sums) if entries.readings else sums).reshape((resamples, job.rankings))

    return fetch


def undrawn_areas(device: Device, entries: Entries) -> np.ndarray:
    """Each ranking's ROC AUC in the data itself."""
    return queue_walk(device, entries, None, 1, [ROC])().area(ROC)[0]
