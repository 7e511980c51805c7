"""The proof can fail: a kernel with one barrier, atomic or strict compare less is caught.

Every `__syncthreads()` is removed in turn, every atomic is made a plain read and write, and every
`>` becomes `>=`. Faults of other kinds are planted one by one.
"""

import inspect
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from gpueval.backends.gpu import GpuBackend, device, plan
from gpueval.backends.gpu.source import kernel_folder, kernel_source
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.inputs.values import BadValues, Cause
from tests.backends.gpu import cases, large, test_amounts
from tests.backends.gpu.cases import Case
from tests.backends.gpu.limits import FORCED_SMALL, tuned
from tests.emulator import emulated_cupy

PLAIN = """
template <class T, class V> T plainAdd(T* at, V value) { T old = *at; *at += value; return old; }
template <class T, class V> void plainOr(T* at, V value) { *at |= value; }
template <class T, class V> void plainMin(T* at, V value) { if (value < *at) *at = value; }
template <class T, class V> void plainMax(T* at, V value) { if (value > *at) *at = value; }
template <class T, class V> T plainExch(T* at, V value) { T old = *at; *at = value; return old; }
template <class T> T plainCAS(T* at, T old, T value) {
  T seen = *at;
  if (seen == old) *at = value;
  return seen;
}
"""
CHANGES = {r"__syncthreads\(\)": "", r"atomic(?=[A-Z])": "plain", r"(?<= )>(?= )": ">="}

# Changes that no result can show.
HARMLESS = {
    "atomicOr(&status->kinds": "one thread of a launch does this; the atomic is for other streams",
}
# Where a file has no `>`, a bound is moved instead.
BOUNDS = [
    ("count.cu", "blockIdx.x >= first.blocks", "blockIdx.x > first.blocks"),
    ("loading.cuh", "e + 1 < count", "e + 1 <= count"),
    ("walks.cuh", "return item < end", "return item <= end"),
    ("pairs.cuh", "truth[e] >= 0", "truth[e] > 0"),
    ("bins.cuh", "NO_CAUSE && i < bad_column", "NO_CAUSE && i <= bad_column"),
    ("readings.cu", "bound <= rate", "bound < rate"),
    ("readings.cu", ": bound < rate", ": bound <= rate"),
    ("readings.cu", "point <= highest", "point < highest"),
    ("readings.cu", "< job.least_key", "<= job.least_key - 2"),
]

# Small blocks and windows, but one launch: accesses race only within a launch.
LIMITS = FORCED_SMALL | {"LAUNCH_SAMPLES": 1 << 30, "UPLOAD_BYTES": 1 << 20}
LABELS = Case(scores=False, pred="int64", classes=9, faults=60, named=True, samples=(301,))
LONG_ROWS = Case(classes=2000, samples=(3,), ties=True)
CELLS = Case(MULTILABEL, 6, faults=60, ties=True)
SLICED = Case(BINARY, slices=5, ties=True)


def counts(case, **options):
    return lambda cupy: cases.check_counts(cupy, case, **options)


def infinity_is_out_of_range_but_no_nan(cupy):
    stack = Case(BINARY, probabilities=True).stack()
    stack.pred.data[0, 0] = np.inf
    assert cases.counted(GpuBackend([]), Case(BINARY).wanted(), stack)[1].cause == Cause.SCORE_RANGE


def bad_weights_are_refused(cupy):
    stack = Case(BINARY, weight="float32").stack()
    stack.weight.data[...] = -1
    with pytest.raises(BadValues):
        GpuBackend([]).areas(stack, (), False)


def cells_that_are_not_local(cupy):
    with tuned(SHARED_BYTES=32, LONE_SHARED_BYTES=32):
        cases.check_counts(cupy, LABELS)
        cases.check_counts(cupy, replace(LABELS, weight="int32"))


CHECKS = {
    "count.cu": [counts(LABELS), counts(CELLS, grid=11)],
    "block.cuh": [
        counts(LABELS),
        counts(CELLS),
        counts(Case(MULTILABEL, 24, probabilities=True), grid=11),
        cases.check_carries,
        cells_that_are_not_local,
    ],
    "values.cuh": [counts(LABELS), infinity_is_out_of_range_but_no_nan],
    "loading.cuh": [counts(LABELS)],
    "walks.cuh": [counts(Case(MULTILABEL, samples=(37,)))],
    "pairs.cuh": [counts(replace(LABELS, classes=30, faults=0))],
    "argmax.cuh": [counts(Case(ties=True), top_k=(1, 2)), counts(LONG_ROWS)],
    "split_rows.cuh": [counts(LONG_ROWS)],
    "rules.cuh": [counts(replace(CELLS, probabilities=True, seed=1), grid=11)],
    "bins.cuh": [counts(CELLS)],
    "extremes.cu": [
        partial(cases.check_highest_label, case=LABELS),
        cases.check_rising_weights,
        lambda cupy: cases.check_counts(cupy, replace(LABELS, weight="float32", samples=(900,))),
        bad_weights_are_refused,
        counts(replace(SLICED, weight="float64", slices=3)),
        counts(replace(SLICED, weight="float64", slices=200)),
    ],
    "amounts.cu": [test_amounts.small_cases, test_amounts.rows_far_from_summing_to_one],
    "sorting.cu": [
        partial(cases.check_areas, case=Case(BINARY, ignore=-100, positives=0.7)),
        partial(cases.check_areas, case=Case(classes=8, samples=(150,))),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
        partial(cases.check_areas, case=SLICED),
    ],
    "areas.cu": [
        partial(cases.check_areas, case=Case(BINARY)),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
    ],
    "steps.cuh": [partial(cases.check_areas, case=Case(BINARY))],
    "readings.cu": [cases.check_readings],
    "resample.cu": [lambda cupy: cases.check_resamples()],
}


def mutations():
    for file in CHECKS:
        for number, line in enumerate((kernel_folder() / file).read_text().splitlines(), start=1):
            code = line.partition("//")[0]
            changes = [(re.escape(old), new) for name, old, new in BOUNDS if name == file]
            for pattern, new in [*CHANGES.items(), *changes]:
                for match in re.finditer(pattern, code):
                    if not code[match.start() :].startswith(tuple(HARMLESS)):
                        changed = line[: match.start()] + new + line[match.end() :]
                        yield pytest.param(file, number, changed, id=f"{file}:{number}:{match[0]}")


def run_checks(file):
    device.known_device.cache_clear()
    try:
        with emulated_cupy(multiprocessors=4) as cupy, tuned(**LIMITS):
            for check in CHECKS[file]:
                check(cupy)
    finally:
        device.known_device.cache_clear()


# Faults of other kinds, which small inputs do not show: a file, a text, its change and its check.
PLANTED = {
    "a shuffle only 16 lanes wide": (
        "bins.cuh", "flags, gap)", "flags, gap % 16)", large.one_wrong_label_in_each_place
    ),
    "negatives masked to 16 bits": (
        "steps.cuh", "positives & 0xffffffff", "positives & 0xffff", large.long_ranking
    ),
    "a byte offset cut to 32 bits": (
        "loading.cuh", "+ place * strides[2]", "+ unsigned(place * strides[2])", large.far_offsets
    ),
    "a flush summed in 32 bits": (
        "block.cuh", "u64 sum = 0;", "unsigned sum = 0;", large.many_float_weights
    ),
    "a model's offset cut to 32 bits": (
        "loading.cuh", "source.model * view.model_stride", "int(source.model * view.model_stride)",
        large.far_offsets,
    ),
    "a class's offset cut to 32 bits": (
        "argmax.cuh", "sample.pred + begin * stride", "sample.pred + unsigned(begin * stride)",
        large.far_offsets,
    ),
    "a record that is not emptied": (
        "split_rows.cuh", "atomicExch(&record->tally, 0ull);", "", large.split_rows_twice
    ),
    "a leader that outlives its launch": (
        "argmax.cuh", "atomicExch(&record->leader, 0ull)", "atomicAdd(&record->leader, 0ull)",
        large.split_rows_twice,
    ),
    "a rank summed in 13 bits": (
        "split_rows.cuh", "all >> 3 * PART_BITS;", "all >> 3 * PART_BITS & FIELD;",
        large.high_ranks,
    ),
    "a slice's number cut to 16 bits": (
        "block.cuh", "unsigned(high[e]) << 16", "0", counts(replace(SLICED, slices=70_000))
    ),
    "a tile's cells running into the next slice's": (
        "block.cuh", "local < unsigned(job.tile_cells) ?", "true ?",
        counts(Case(MULTILABEL, 300, 1, (200,), slices=3)),
    ),
    "one scale for the weights of all slices": (
        "block.cuh", "find_first_table() + slice)", "find_first_table())",
        counts(replace(SLICED, weight="float64", slices=40)),
    ),
    "every case read from the first": (
        "loading.cuh", "outer += source.case_number;", "",
        counts(replace(SLICED, samples=(2, 1024), by="case")),
    ),
    "a point that spans two slices": (
        "sorting.cu", "job.tags[i + 1] != job.tags[i]", "false",
        partial(cases.check_curves, case=SLICED),
    ),
    "too little margin at a grid's edges": (
        "rules.cuh", "margin = job.edge_margin,", "margin = job.edge_margin / 8,",
        large.scores_beside_thresholds,
    ),
}  # fmt: skip
# The same in the launch plan: a function of plan.py, a text, its change and its check.
PLANNED = {
    "local cells one short": (
        "_fit_counters", "* job.tile_cells", "* job.tile_cells - 1", large.one_cell_short
    ),
    "16-bit counters given too many rows": (
        "_share_out", "if job.halved else 1", "if False else 1", large.full_halved_counters
    ),
}  # fmt: skip


def run_check(check):
    device.known_device.cache_clear()
    try:
        with emulated_cupy() as cupy, tuned():
            check(cupy)
    finally:
        device.known_device.cache_clear()


@pytest.mark.parametrize("fault", PLANTED)
def test_planted_fault_is_caught(fault, monkeypatch):
    file, text, changed, check = PLANTED[fault]
    assert (kernel_folder() / file).read_text().count(text) == 1
    monkeypatch.setattr(
        device, "kernel_source", lambda name: kernel_source(name).replace(text, changed)
    )
    with pytest.raises(AssertionError):
        run_check(check)


@pytest.mark.parametrize("fault", PLANNED)
def test_fault_in_the_plan_is_caught(fault, monkeypatch):
    name, text, changed, check = PLANNED[fault]
    source, defined = inspect.getsource(getattr(plan, name)), {}
    assert source.count(text) == 1
    exec(source.replace(text, changed), vars(plan), defined)
    monkeypatch.setattr(plan, name, defined[name])
    with pytest.raises(AssertionError):
        run_check(check)


def test_every_file_with_code_is_mutated():
    mutated = {mutation.values[0] for mutation in mutations()}
    assert mutated == {path.name for path in kernel_folder().glob("*.cu*")} - {"arguments.cuh"}


@pytest.mark.parametrize("file", CHECKS)
def test_unchanged_kernels_pass_these_checks(file):
    run_checks(file)


@pytest.mark.parametrize(("file", "number", "changed"), list(mutations()))
def test_mutation_is_caught(file, number, changed, monkeypatch):
    lines = (kernel_folder() / file).read_text().splitlines()
    before, after = lines[number - 2 : number], [lines[number - 2], changed]

    def mutated(name):
        source = kernel_source(name)
        if lines[0] not in source:  # the file's opening comment
            return source
        return PLAIN + source.replace("\n".join(before), "\n".join(after))

    monkeypatch.setattr(device, "kernel_source", mutated)
    with pytest.raises(AssertionError):  # a wrong count, or the executor's KernelError
        run_checks(file)
