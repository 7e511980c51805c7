"""A batch of resamples as multiplicities on the device, shaped (bundles, units, BUNDLE)."""

from typing import Any

import numpy as np

from gpueval.backends.batches import Batch, Draws, LeftOut, Picks
from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.source import address, struct

BUNDLE = 32  # resamples that a warp reads side by side
_PACKED = 4  # resamples whose bytes make a word, which one block of `draw_units` counts


def multiplicities(device: Device, batch: Batch, units: int) -> Any:
    """Unsigned, of 1 or 4 bytes. A last bundle's spare lanes hold nothing of meaning."""
    shape = (-(-len(batch) // BUNDLE), units, BUNDLE)
    if isinstance(batch, Draws):
        return _drawn(device, batch, device.cupy.empty(shape, np.uint8))
    if isinstance(batch, LeftOut):
        left_out = device.upload(_padded(batch.left_out, BUNDLE).reshape(-1, 1, BUNDLE), np.int32)
        return (device.upload(batch.group[:, None], np.int32) != left_out).view(np.uint8)
    if isinstance(batch, Picks):
        if batch.rows.place == "gpu" and batch.rows.data.device == device.id:
            return _counted(device, batch, device.zeros(*shape, dtype=np.uint32))
        batch = batch.multiplicities()
    bundles = _padded(batch, BUNDLE).reshape(-1, BUNDLE, units)
    return device.upload(bundles.swapaxes(1, 2), np.uint32)


def _drawn(device: Device, draws: Draws, drawn: Any) -> Any:
    ends = np.cumsum(_padded(draws.landed, _PACKED), axis=1)
    step = min(tuning.PIECE_UNITS, device.shared_bytes // 4)
    starts, sizes = draws.block_starts.tolist(), np.diff(draws.block_starts).tolist()
    pieces = [
        (block, size, offset, starts[block] + offset)
        for block, size in enumerate(sizes)
        for offset in range(0, size, step)
    ]
    if drawn.size:
        constants = device.upload(np.concatenate([ends.reshape(-1), np.ravel(pieces)]))
        job = struct("Drawing", multiplicities=address(drawn), key=tuple(draws.key.tolist()))
        job.ends, job.pieces = address(constants), address(constants) + ends.nbytes
        job.first, job.units, job.blocks = draws.first, drawn.shape[1], len(sizes)
        job.piece_count, job.piece_units, job.resamples = len(pieces), step, len(draws)
        blocks = len(drawn) * len(pieces) * (BUNDLE // _PACKED)
        shared_bytes = 4 * min(step, max(sizes))
        device.prepare("resample.cu", "draw_units", blocks, job, shared_bytes=shared_bytes)()
    return drawn


def _counted(device: Device, picks: Picks, drawn: Any) -> Any:
    rows, bad = picks.rows, device.zeros(1, dtype=np.uint32)
    job = struct("Picking", multiplicities=address(drawn), bad=address(bad), rows=rows.data.pointer)
    job.strides, job.size = rows.data.strides, rows.dtype.itemsize
    job.is_signed, (job.resamples, job.units) = rows.dtype.kind == "i", rows.shape
    cleared_on = device.cupy.cuda.get_current_stream()
    with device.queue([rows]) as queue:
        device.order(cleared_on, queue.stream)
        device.launch_threads("resample.cu", "count_picks", rows.data.size, job)
        refused = bad.get()[0]
    if refused:
        picks.multiplicities()  # raises the error, with the place
    return drawn


def _padded(rows: np.ndarray, multiple: int) -> np.ndarray:
    padded = np.zeros((-(-len(rows) // multiple) * multiple, *rows.shape[1:]), rows.dtype)
    padded[: len(rows)] = rows
    return padded
