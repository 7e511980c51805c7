"""The proof can fail: a kernel with one barrier, atomic or strict compare less is caught.

Every `__syncthreads()` is removed in turn, every atomic is made a plain read and write, and every
`>` becomes `>=`.
"""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from gpueval.backends.gpu import GpuBackend, device
from gpueval.backends.gpu.source import kernel_folder, kernel_source
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.inputs.values import BadValues, Cause
from tests.backends.gpu import cases
from tests.backends.gpu.cases import Case
from tests.backends.gpu.limits import FORCED_SMALL, tuned
from tests.emulator import emulated_cupy

PLAIN = """
template <class T, class V> T plainAdd(T* at, V value) { T old = *at; *at += value; return old; }
template <class T, class V> void plainOr(T* at, V value) { *at |= value; }
template <class T, class V> void plainMin(T* at, V value) { if (value < *at) *at = value; }
template <class T, class V> void plainMax(T* at, V value) { if (value > *at) *at = value; }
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
    ("bins.cuh", "NO_CAUSE && i < bad_column", "NO_CAUSE && i <= bad_column"),
]

# Small blocks and windows, but one launch: accesses race only within a launch.
LIMITS = FORCED_SMALL | {"LAUNCH_SAMPLES": 1 << 30, "UPLOAD_BYTES": 1 << 20}
LABELS = Case(scores=False, pred="int64", classes=9, faults=60, named=True, samples=(301,))
CELLS = Case(MULTILABEL, 6, faults=60, ties=True)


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


def many_weights_past_the_window(cupy):
    with tuned(SHARED_BYTES=16):
        cases.check_counts(cupy, replace(LABELS, weight="int32"))


CHECKS = {
    "count.cu": [counts(LABELS), counts(CELLS, grid=11)],
    "block.cuh": [counts(LABELS), counts(CELLS), cases.check_carries, many_weights_past_the_window],
    "values.cuh": [counts(LABELS), infinity_is_out_of_range_but_no_nan],
    "loading.cuh": [counts(LABELS)],
    "pairs.cuh": [counts(Case(ties=True), top_k=(1, 2))],
    "rules.cuh": [counts(replace(CELLS, probabilities=True, seed=1), grid=11)],
    "bins.cuh": [counts(CELLS)],
    "extremes.cu": [
        partial(cases.check_highest_label, case=LABELS),
        cases.check_rising_weights,
        lambda cupy: cases.check_counts(cupy, replace(LABELS, weight="float32", samples=(900,))),
        bad_weights_are_refused,
    ],
    "sorting.cu": [
        partial(cases.check_areas, case=Case(BINARY, ignore=-100, positives=0.7)),
        partial(cases.check_areas, case=Case(classes=8, samples=(150,))),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
    ],
    "areas.cu": [
        partial(cases.check_areas, case=Case(BINARY)),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
    ],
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
