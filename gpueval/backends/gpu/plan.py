"""How a counting launch is laid out: its kernel, its blocks, and their use of shared memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Launch
from gpueval.backends.gpu.layout import key_size, samples_are_closer, scores_type
from gpueval.backends.gpu.source import address, struct

# The roles in count.cu.
LABELS, ARGMAX, DECISIONS, GRID, KEYS = "Labels", "Argmax", "Decisions", "Grid", "Keys"

_HEADER_WORDS = 4  # as in block.cuh
_WARP = 32


@dataclass
class Task:
    """A table to fill, and the fields of its `Job` that do not depend on the batch."""

    role: str
    table: Any  # (limbs, models, cells) on the device
    thresholds: Any = None  # on the device; (1 or models, 1 or columns, steps) keys, or the top k
    even: bool = False
    first_cell: int = 0
    column_cells: int = 0
    margins: int = -1
    top_key: int = 0
    sign_bits: int = 0
    hot_cells: int | None = None  # how many of the first cells are worth a window; None for all


def count_instance(scores: str, weighted: bool, across: bool, first: str, second: str) -> str:
    return f"count<{scores}, {str(weighted).lower()}, {str(across).lower()}, {first}, {second}>"


def plan_count(device: Device, counting: Any, dtype: np.dtype, tasks: list[Task]) -> Launch:
    """One launch for one or two tasks, on predictions of `dtype`. Fills in `counting.jobs`."""
    inputs = counting.inputs
    jobs = [_job(device, inputs, dtype, task) for task in tasks]
    roles = [*(task.role for task in tasks), "Nothing"]
    close_samples = samples_are_closer(inputs)
    across = close_samples or (roles[0] != ARGMAX and jobs[0].tile_columns < 4)
    if roles[0] == ARGMAX and jobs[0].steps:
        across = False  # a rank needs the true class's score before the others
    words = 0
    for task, job in zip(tasks, jobs, strict=True):
        job.team = 1 if close_samples else _team(inputs, dtype, task, job)
        words = max(words, _spread(device, inputs, dtype, task, job, across))
    name = count_instance(
        scores_type(dtype, roles[0] != LABELS), inputs.weight.size != 0, across, *roles[:2]
    )
    blocks = sum(job.blocks for job in jobs)
    counting.jobs = (jobs[0], jobs[-1])
    return device.prepare("count.cu", name, blocks, counting, shared_bytes=4 * words)


def _power_of_two(most: int) -> int:
    """The largest one up to `most`, and at least 1."""
    return 1 << max(1, most).bit_length() - 1


def _padded(cells: int) -> int:
    return cells + cells // _WARP


def _job(device: Device, inputs: Any, dtype: np.dtype, task: Task) -> Any:
    """A job with its tiles, and the largest window and stage that fit a block."""
    limbs, _, cells = task.table.shape
    job = struct(
        "Job",
        table=address(task.table),
        thresholds=address(task.thresholds),
        even=task.even,
        cells=cells,
        limbs=limbs,
        first_cell=task.first_cell,
        column_cells=task.column_cells,
        margins=task.margins,
        top_key=task.top_key,
        sign_bits=task.sign_bits,
        tile_columns=inputs.columns,
    )
    if task.thresholds is not None:
        job.steps = task.thresholds.shape[-1]
    if task.role in (DECISIONS, GRID):
        models, columns, steps = task.thresholds.shape
        job.threshold_model_stride = columns * steps if models > 1 else 0
        job.threshold_column_stride = steps if columns > 1 else 0

    # A table with a cell for each key is worth all the shared memory there is.
    room = min(device.shared_bytes, tuning.SHARED_BYTES * (3 if task.role == KEYS else 1))
    room = room // 4 - _HEADER_WORDS
    key_words = key_size(dtype) // 4
    own_words = job.threshold_column_stride * key_words
    hot_cells = cells if task.hot_cells is None else task.hot_cells
    if task.role in (GRID, KEYS) and task.column_cells:
        common_words = job.steps * key_words - own_words
        fitting = (room - common_words) // (limbs * (_padded(task.column_cells) + 1) + own_words)
        if fitting < inputs.columns:  # whole sectors of each row, where possible
            job.tile_columns = fitting // 8 * 8 if fitting >= 8 else _power_of_two(fitting)
        hot_cells = job.tile_columns * task.column_cells
    job.tiles = -(-inputs.columns // job.tile_columns)
    if task.role in (DECISIONS, GRID):
        staged = (job.tile_columns - 1) * job.threshold_column_stride + job.steps
        job.staged = staged if staged * key_words <= room // 2 else 0
        room -= job.staged * key_words
    job.window = min(hot_cells, room // limbs * _WARP // (_WARP + 1))
    return job


def _team(inputs: Any, dtype: np.dtype, task: Task, job: Any) -> int:
    """The lanes for a row: each gets about four runs, over which to spread a row's fixed cost."""
    run = max(4, 16 // dtype.itemsize)
    if task.role != ARGMAX and key_size(dtype) == 4 and not inputs.weight.size:
        run = max(8, run)  # ROW_LENGTH in bins.cuh
    runs = -(-job.tile_columns // run)
    return min(_WARP, 1 << (-(-runs // 4) - 1).bit_length())


def _spread(
    device: Device, inputs: Any, dtype: np.dtype, task: Task, job: Any, across: bool
) -> int:
    """Share the samples among blocks, and fit the window to a share. Returns its shared words."""
    groups = inputs.models * job.tiles
    threads = inputs.samples * min(dtype.itemsize, 4) // 16 if across else inputs.samples * job.team
    values = groups * inputs.samples * job.tile_columns
    block_values = max(tuning.BLOCK_VALUES, tuning.VALUES_PER_WORD * job.limbs * job.window)
    waves = max(1, min(tuning.WAVES, values // (block_values * device.resident_blocks)))
    job.slabs = max(1, min(waves * device.resident_blocks // groups, -(-threads // tuning.THREADS)))
    job.blocks = job.slabs * groups

    adds = inputs.samples // job.slabs * (1 if task.role == ARGMAX else job.tile_columns)
    if adds * tuning.VALUES_PER_WORD < job.window:
        job.window = 0  # clearing and flushing it would cost more than it saves
    needed = job.first_cell + job.tile_columns * job.column_cells if job.column_cells else job.cells
    job.all_near = job.window >= needed and (job.staged > 0 or task.role in (LABELS, ARGMAX))
    fixed = _HEADER_WORDS + job.staged * key_size(dtype) // 4
    words = job.limbs * _padded(job.window)
    room = min(
        tuning.COPIED_WORDS, adds, min(tuning.SHARED_BYTES, device.shared_bytes) // 4 - fixed
    )
    job.copies = _power_of_two(min(_WARP, room // max(1, words)))
    return fixed + words * job.copies


def plan_search(device: Device, name: str, inputs: Any, models: int, **fields: int) -> Launch:
    """A kernel of extremes.cu, over so many models."""
    most = -(-inputs.samples // (4 * tuning.THREADS))
    slabs = max(1, min(most, 3 * device.resident_blocks // models))
    search = struct("Search", models=models, **fields)
    return device.prepare("extremes.cu", name, slabs * models, inputs, search, shared_bytes=8)
