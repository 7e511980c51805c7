"""The ranking of scores without weights, by one radix sort of words. See kernels/packing.cu."""

from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.groups import Coding, Loaded
from gpueval.backends.gpu.layout import samples_are_closer, scores_type
from gpueval.backends.gpu.source import address, struct
from gpueval.backends.gpu.steps import WORDS, RunningSums, slice_starts
from gpueval.inputs.values import BadValues

RUN = 8
_BAD_VALUE = 1  # as in packing.cu


def by_packed_sort(loaded: Loaded) -> RunningSums | None:
    """Checks the values too. None if no word holds a cell, or the lines are too short for runs."""
    group, inputs = loaded.group, loaded.inputs()
    line = inputs.extents[2]
    job = struct("Packing", line_runs=-(-line // RUN), pooled=group.pooled)
    job.runs = runs = job.line_runs * (inputs.samples // line)
    job.samples_adjacent = samples_are_closer(inputs)
    length = RUN * runs * (group.columns if group.pooled else 1)
    if length > 2 * group.length or group.rankings * length >= 1 << 31:
        return None
    # A long ranking fills the GPU alone, and then its words need no bits for its number.
    may_part = group.stack.slices == 1 and length >= tuning.LARGE_SORT
    number_bits = (group.sliced_rankings - 1).bit_length()
    for size in WORDS:
        for coding in (loaded.coding, loaded.coding.squeezed(group.stack.pred.dtype)):
            spare = 8 * size - coding.bits - 1
            if spare < (0 if may_part else number_bits):
                continue
            together = spare >= number_bits
            job.unit = 2 << coding.bits if together and number_bits else 0
            words = loaded.device.cupy.empty(group.rankings * length, f"u{size}")
            if _pack(loaded, inputs, job, coding, words):
                for part in [words] if together else words.reshape(group.rankings, length):
                    part.sort()
                return _masked_steps(loaded, coding, words, length)
            del words
    return None


def _pack(loaded: Loaded, inputs: Any, job: Any, coding: Coding, words: Any) -> bool:
    """False if some score does not fit the coding."""
    device, status = loaded.device, loaded.device.zeros(1, dtype=np.int32)
    job.words, job.status = address(words), address(status)
    job.lowest, job.gap, job.top = coding.lowest, coding.gap, coding.highest
    name = f"pack_cells<{scores_type(loaded.group.stack.pred.dtype)}, {WORDS[words.itemsize]}>"
    warps = inputs.models * -(-job.runs * inputs.columns // 32)
    device.launch_threads("packing.cu", name, 32 * warps, inputs, job)
    found = status.get().item()
    if found & _BAD_VALUE:
        raise BadValues
    return not found


def _masked_steps(loaded: Loaded, coding: Coding, words: Any, length: int) -> RunningSums:
    """Three bits a score, where a table of 64-bit sums would move more bytes than the sort."""
    device, groups = loaded.device, -(-words.size // 32)
    counts, masks, ends = (device.cupy.empty(groups, dtype) for dtype in ("i8", "u8", "u4"))
    job = struct("Masking", words=address(words), masks=address(masks), ends=address(ends))
    job.counts, job.key_mask, job.cells = address(counts), coding.mask << 1, words.size
    name = f"mask_words<{WORDS[words.itemsize]}>"
    device.launch_threads("packing.cu", name, words.size // RUN, job)
    starts = slice_starts(loaded, words, coding.bits)
    arrays = {"keys": words, "masks": masks, "ends": ends, "starts": starts}
    return RunningSums(loaded, counts, coding, arrays, length=length, spacing=length)
