"""How a counting launch is laid out. The head of kernels/count.cu explains the words used here."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.gpu import tuning
from gpueval.backends.gpu.device import Device, Launch
from gpueval.backends.gpu.layout import key_size, samples_are_closer, scores_type
from gpueval.backends.gpu.source import address, struct

# The roles in count.cu.
LABELS, ARGMAX, DECISIONS, GRID, KEYS = "Labels", "Argmax", "Decisions", "Grid", "Keys"

_HEADER_WORDS = 4  # as in block.cuh
_LOSS_COST = 4  # a score whose losses are summed is at least so many times the work
_MOST_PARTS = (1 << 13) - 1  # of a row, as in split_rows.cuh
_MOST_AHEAD = 1 << 25  # the classes that a split row's record can count for top-k
_RESERVED_SHARED_BYTES = 1024  # that CUDA takes for each block
_WARP = 32


@dataclass
class TableJob:
    """A table to fill, and the fields of its `Job` that do not depend on the batch."""

    role: str
    table: int  # the address of (limbs, models, slices, cells)
    limbs: int
    cells: int
    thresholds: Any = None  # on the device; (1 or models, 1 or columns, steps) keys, or the top k
    errors: int = 0
    edge_margin: int = 0
    first_cell: int = 0
    column_cells: int = 0
    has_margins: bool = False
    counts_rows: bool = False
    top_key: int = 0
    sign_bits: int = 0
    losses: Any = None  # the `Losses` that an argmax or decisions sum too

    @classmethod
    def filling(cls, role: str, table: Any, thresholds: Any = None, **fields: Any) -> "TableJob":
        """For a table that is a CuPy array."""
        return cls(role, address(table), table.shape[0], table.shape[2], thresholds, **fields)


class _Shape(NamedTuple):
    """What all the jobs of one launch have in common."""

    device: Device
    inputs: Any
    dtype: np.dtype
    walks_runs: bool  # False: the kernel walks rows
    has_losses: bool

    @property
    def weighted(self) -> bool:
        return self.inputs.weight.size != 0

    @property
    def sources(self) -> int:
        """How many sets of samples are read apart: `Source` in loading.cuh."""
        return self.inputs.models * self.inputs.cases

    @property
    def slices(self) -> int:
        """How many one block has cells for."""
        return self.inputs.slices if self.inputs.by_sample else 1

    @property
    def least_blocks(self) -> int:
        """How many the input's size is worth."""
        inputs = self.inputs
        truth = inputs.truth.size * (inputs.columns if inputs.multilabel else 1)
        row = inputs.columns * inputs.pred.size + truth + inputs.weight.size
        row += inputs.slice.size * inputs.by_sample
        size = self.sources * inputs.samples * row * (_LOSS_COST if self.has_losses else 1)
        return max(1, min(self.device.resident_blocks, size // tuning.BLOCK_BYTES))

    def run_length(self, role: str) -> int:
        """`RUN_LENGTH` in loading.cuh; for bins, `LENGTH` and `ROW_LENGTH` in bins.cuh."""
        length = max(4, 16 // self.dtype.itemsize)
        if role in (LABELS, ARGMAX):
            return length
        if self.weighted or self.has_losses:
            return 4
        return length if self.walks_runs or key_size(self.dtype) == 8 else max(8, length)

    def warps(self, role: str, team: int) -> int:
        """How many it takes to give each of one model's samples a place."""
        samples = self.inputs.samples
        threads = _ceil(samples, self.run_length(role)) if self.walks_runs else samples * team
        return max(1, _ceil(threads, _WARP))


def with_losses(role: str) -> str:
    return f"WithLosses<{role}>"


def count_instance(
    scores: str,
    weighted: bool,
    samples_adjacent: bool,
    first: str,
    second: str,
    sliced: bool = False,
) -> str:
    flags = ", ".join(str(flag).lower() for flag in (weighted, samples_adjacent))
    return f"count<{scores}, {flags}, {first}, {second}{', true' * sliced}>"


class CountingLaunch(NamedTuple):
    kernel: str
    blocks: int
    shared_bytes: int

    def prepared(self, device: Device, counting: Any) -> Launch:
        return device.prepare(
            "count.cu", self.kernel, self.blocks, counting, shared_bytes=self.shared_bytes
        )


def plan_count(
    device: Device,
    counting: Any,
    dtype: np.dtype,
    tasks: list[TableJob],
    records: Callable[[], int] | None = None,
) -> CountingLaunch:
    """One launch for one or two tasks, on predictions of `dtype`. Fills in `counting.jobs`.

    A task with losses, or on inputs sliced by sample, comes alone: that keeps the instances few.
    `records` gives the address of `tuning.RECORDS` empty row records, if rows are to be split.
    """
    inputs = counting.inputs
    shape = _Shape(
        device, inputs, dtype, _walks_runs(inputs, tasks[0]), tasks[0].losses is not None
    )
    may_split = records is not None and shape.sources * inputs.samples <= tuning.RECORDS
    jobs = [_job(shape, task, may_split) for task in tasks]
    resident = _resident_blocks(
        shape, tasks[-1].role, max(_shared_words(shape, job) for job in jobs)
    )
    for task, job in zip(tasks, jobs, strict=True):
        if task.role == ARGMAX and may_split:
            _cut_into_spans(shape, job, resident)
        _share_out(shape, task.role, job, resident)
        _fit_counters(shape, task.role, job)
        if records is not None and (job.spans > 1 or (job.counts_rows and job.tiles > 1)):
            job.records = records()
    counting.jobs = (jobs[0], jobs[-1])
    first, second = [*(task.role for task in tasks), "Nothing"][:2]
    scores = scores_type(dtype, first != LABELS)
    first = with_losses(first) if shape.has_losses else first
    return CountingLaunch(
        count_instance(scores, shape.weighted, shape.walks_runs, first, second, inputs.by_sample),
        sum(job.blocks for job in jobs),
        4 * max(_shared_words(shape, job) for job in jobs),
    )


def fitting_cells(device: Device, limbs: int, alone: bool) -> int:
    """How many local cells a block has room for; `alone`, if no other shares its multiprocessor."""
    return _cells_in(_room(device, alone), limbs)


def _ceil(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _power_of_two(most: int) -> int:
    """The largest one up to `most`, and at least 1."""
    return 1 << max(1, most).bit_length() - 1


def _room(device: Device, alone: bool) -> int:
    """A block's shared words after the header."""
    wanted = tuning.LONE_SHARED_BYTES if alone else tuning.SHARED_BYTES
    return min(device.shared_bytes, wanted) // 4 - _HEADER_WORDS


def _cells_in(words: int, limbs: int, halved: bool = False) -> int:
    """The inverse of `_counter_words`, rounded down."""
    return max(0, words // limbs * _WARP // (_WARP + 1) - 1) << halved


def _counter_words(job: Any) -> int:
    """For one copy of the local cells: `limb_words` in block.cuh, for every limb."""
    words = (job.local_cells >> job.halved) + 1
    return job.limbs * (words + words // _WARP)


def _shared_words(shape: _Shape, job: Any) -> int:
    staged = job.staged * key_size(shape.dtype) // 4
    return _HEADER_WORDS + staged + _counter_words(job) * job.copies


def _resident_blocks(shape: _Shape, last_role: str, shared_words: int) -> int:
    """How many run at once on the whole GPU, as registers and shared memory allow."""
    device = shape.device
    # `resident_blocks` in count.cu.
    size, wide_keys = shape.dtype.itemsize, key_size(shape.dtype) > max(4, shape.dtype.itemsize)
    large_grid = last_role == GRID and (size == 2 or not shape.walks_runs)
    large = shape.weighted or size == 1 or (wide_keys and last_role != LABELS) or large_grid
    by_registers = 1 if large or shape.has_losses else tuning.RESIDENT_BLOCKS
    by_memory = device.multiprocessor_shared_bytes // (4 * shared_words + _RESERVED_SHARED_BYTES)
    return device.multiprocessors * max(1, min(by_registers, by_memory))


def _walks_runs(inputs: Any, task: TableJob) -> bool:
    if task.role == LABELS:
        return True
    if inputs.by_sample and inputs.weight.size:
        return False  # weights cost more than loads do, so these have just the one instance
    if task.role == ARGMAX and (task.thresholds is not None or task.losses is not None):
        return False  # see `Argmax::walk_rows`
    if task.role != ARGMAX and inputs.columns < 4:
        return True  # such a row is shorter than a run
    few_long_rows = inputs.samples < tuning.FEW_SAMPLES <= inputs.columns // tuning.FEW_SAMPLES
    return samples_are_closer(inputs) and not few_long_rows


def _job(shape: _Shape, task: TableJob, may_split: bool) -> Any:
    """A job with its tiles and teams, and as many thresholds and local cells as fit a block."""
    inputs = shape.inputs
    fields = vars(task) | {"thresholds": address(task.thresholds)}
    del fields["role"]
    if task.losses is None:
        del fields["losses"]
    job = struct("Job", **fields, spans=1, span_columns=inputs.columns, copies=1)
    job.tile_columns = inputs.columns
    if task.thresholds is not None:
        job.steps = task.thresholds.shape[-1]
    if task.role in (DECISIONS, GRID):
        models, columns, steps = task.thresholds.shape
        job.threshold_model_stride = columns * steps if models > 1 else 0
        job.threshold_column_stride = steps if columns > 1 else 0

    # Where every value is an atomic, keeping them all local is worth a multiprocessor's memory.
    alone = task.role == KEYS
    if task.role == LABELS:
        cells = shape.slices * job.cells
        alone = fitting_cells(shape.device, job.limbs, False) < cells and (
            shape.slices == 1 or cells <= fitting_cells(shape.device, job.limbs, True)
        )
    elif shape.has_losses:  # registers allow only one such block anyway
        alone = fitting_cells(shape.device, job.limbs, False) < shape.slices * job.cells
    elif task.role == DECISIONS and shape.slices > 1:
        alone = _fitting_columns(shape, job, False) < min(inputs.columns, tuning.TILE_COLUMNS)
    elif task.role == GRID:
        alone = _fitting_columns(shape, job, False) < inputs.columns
        job.halved = alone and not (shape.weighted or shape.walks_runs)
    if job.column_cells and _is_crowded(shape, job, alone):
        alone = job.halved = False
    if task.role in (DECISIONS, GRID, KEYS) and (may_split or not job.counts_rows):
        job.tile_columns = _tile_columns(shape, task.role, job, alone)
    job.tiles = _ceil(inputs.columns, job.tile_columns)
    job.team = _team(shape, task.role, job.tile_columns, job.tiles)

    room, key_words = _room(shape.device, alone), key_size(shape.dtype) // 4
    if task.role in (DECISIONS, GRID):
        staged = (job.tile_columns - 1) * job.threshold_column_stride + job.steps
        job.staged = staged if 3 * staged * key_words <= 2 * room else 0
        room -= job.staged * key_words
    job.tile_cells = job.cells
    if job.column_cells:
        job.tile_cells = job.first_cell + job.tile_columns * job.column_cells
    job.local_cells = min(shape.slices * job.tile_cells, _cells_in(room, job.limbs, job.halved))
    return job


def _is_crowded(shape: _Shape, job: Any, alone: bool) -> bool:
    """Whether there are too many slices for the cells of even a narrow tile to be local."""
    narrowest = min(shape.inputs.columns, tuning.SLICED_TILE_COLUMNS)
    return shape.slices > 1 and _fitting_columns(shape, job, alone) < narrowest


def _fitting_columns(shape: _Shape, job: Any, alone: bool) -> int:
    """How many columns' cells and thresholds a block has room for."""
    key_words = key_size(shape.dtype) // 4
    column_keys = job.threshold_column_stride * key_words
    room = _room(shape.device, alone) - (job.steps * key_words - column_keys)
    words = _cells_in(room, job.limbs) // shape.slices - job.first_cell
    return words // (_ceil(job.column_cells, 1 << job.halved) + _ceil(column_keys, job.limbs))


def _tile_columns(shape: _Shape, role: str, job: Any, alone: bool) -> int:
    inputs = shape.inputs
    columns, blocks = inputs.columns, shape.least_blocks
    # With few rows, blocks that took whole rows would spend their time on flushing.
    row_groups = shape.sources * max(1, _ceil(inputs.samples, tuning.TILE_ROWS))
    width = max(tuning.TILE_COLUMNS, _ceil(columns, _ceil(blocks, row_groups)))
    width = _ceil(width, _WARP) * _WARP
    # And there must be a warp's work for every block.
    warps = shape.sources * shape.warps(role, _team(shape, role, min(width, columns), 1))
    if warps * _ceil(columns, width) < blocks:
        width = max(1, columns // _ceil(blocks, warps))
    if shape.walks_runs:
        # A thread loads one column at a time, so only a full GPU keeps enough bytes in flight.
        tiles = _ceil(shape.device.resident_blocks * tuning.THREADS // _WARP, warps)
        width = min(width, max(tuning.ADJACENT_TILE_COLUMNS, _ceil(columns, tiles)))
    # Pooled columns all add to the same cells, so any number of them fits.
    must_fit = job.column_cells and not _is_crowded(shape, job, alone)
    fitting = _fitting_columns(shape, job, alone) if must_fit else columns
    if fitting < min(width, columns):  # whole cache lines of each row, where possible
        width = fitting // 128 * 128 or _power_of_two(fitting)
    return min(columns, max(width, _ceil(columns, _MOST_PARTS) if job.counts_rows else 1))


def _team(shape: _Shape, role: str, columns: int, tiles: int) -> int:
    """How many lanes read a row of a tile."""
    inputs = shape.inputs
    if shape.walks_runs or (samples_are_closer(inputs) and inputs.samples >= tuning.FEW_SAMPLES):
        return 1
    length = shape.run_length(role)
    runs = _ceil(columns, length)
    # Together the lanes load a cache line at the least, so that few lines serve a whole warp.
    least = min(runs, 128 // (length * shape.dtype.itemsize)) if role != ARGMAX else 1
    team = max(least, _ceil(runs, tuning.LANE_RUNS))
    busy = 8 * shape.sources * inputs.samples * tiles >= (
        tuning.WAVES * shape.device.resident_blocks * tuning.THREADS
    )
    if busy and team > 8:
        team = max(8, _ceil(runs, tuning.BUSY_LANE_RUNS))
    return min(_WARP, 1 << (team - 1).bit_length())


def _cut_into_spans(shape: _Shape, job: Any, resident: int) -> None:
    """Split an argmax's rows, if they are too few to fill the GPU."""
    columns = shape.inputs.columns
    if job.steps and columns > _MOST_AHEAD:
        return
    warps = shape.sources * shape.warps(ARGMAX, job.team)
    step = 1 if shape.walks_runs else job.team * shape.run_length(ARGMAX)
    worthwhile = tuning.SPAN_COLUMNS if shape.walks_runs else tuning.SPAN_LOADS * step
    to_fill = tuning.WAVES // 2 * resident * (tuning.THREADS // _WARP) // warps
    spans = max(min(to_fill, columns // worthwhile), _ceil(shape.least_blocks, warps))
    # Whole steps keep every span aligned as its row is.
    steps = max(1, columns // (spans * step), _ceil(columns, _MOST_PARTS * step))
    if spans > 1:
        job.span_columns = steps * step
        job.spans = _ceil(columns, job.span_columns)


def _share_out(shape: _Shape, role: str, job: Any, resident: int) -> None:
    """Choose how many blocks share a tile's samples."""
    inputs = shape.inputs
    groups = shape.sources * job.tiles
    warps = shape.warps(role, job.team) * job.spans
    # More blocks than this would have idle warps, which only a small input is worth.
    most = max(_ceil(warps, tuning.THREADS // _WARP), _ceil(shape.least_blocks, groups))
    values = shape.sources * inputs.samples * inputs.columns
    block_values = max(tuning.BLOCK_VALUES, tuning.VALUES_PER_WORD * job.limbs * job.local_cells)
    waves = max(1, min(tuning.WAVES, values // (block_values * resident)))
    least = _ceil(inputs.samples, tuning.HALVED_ROWS) if job.halved else 1
    waves = max(waves, _ceil(least * groups, resident))

    def fills_the_gpu(shares: int) -> bool:
        blocks = shares * groups
        places = _ceil(blocks, resident) * resident
        return blocks >= max(tuning.FULL_WAVES * places, shape.device.multiprocessors)

    shares = next(filter(fills_the_gpu, count(max(1, least, waves * resident // groups))))
    job.shares = max(1, least, min(shares, most, warps))
    job.blocks = job.shares * groups


def _fit_counters(shape: _Shape, role: str, job: Any) -> None:
    """Drop the local cells if a block adds too little to repay them, or copy them if few."""
    adds = shape.inputs.samples // job.shares * (1 if role == ARGMAX else job.tile_columns)
    if adds * tuning.VALUES_PER_WORD < job.local_cells:
        job.local_cells = 0
    has_thresholds = job.staged > 0 or role in (LABELS, ARGMAX)
    job.all_local = job.local_cells >= shape.slices * job.tile_cells and has_thresholds
    spare = _room(shape.device, False) - job.staged * key_size(shape.dtype) // 4
    room = min(tuning.COPIED_WORDS, adds, spare)
    job.copies = _power_of_two(min(_WARP, room // _counter_words(job)))


def plan_labels(device: Device, inputs: Any, dtype: np.dtype, search: Any) -> Launch:
    """The search for the highest label, with predictions of `dtype`. Fills in `search`."""
    name = f"highest_label<{scores_type(dtype, compared=False)}>"
    search.models = inputs.models
    return _plan_search(device, name, inputs, search, max(4, 16 // dtype.itemsize))


def plan_weights(device: Device, inputs: Any, truths: int, search: Any) -> Launch:
    """The search for each table's heaviest weight, among so many truths. Fills in `search`."""
    search.models = truths
    search.local_slices = min(inputs.slices, _room(device, False)) * inputs.by_sample
    name = "heaviest_weights" if inputs.by_sample else "heaviest_weight"
    return _plan_search(device, name, inputs, search, 4)


def _plan_search(device: Device, name: str, inputs: Any, search: Any, run_length: int) -> Launch:
    sources = search.models * inputs.cases
    most = _ceil(inputs.samples, run_length * tuning.THREADS)
    blocks = sources * max(1, min(most, 3 * device.resident_blocks // sources))
    shared_bytes = max(8, 4 * search.local_slices)
    return device.prepare("extremes.cu", name, blocks, inputs, search, shared_bytes=shared_bytes)
