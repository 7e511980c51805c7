"""The proof can fail: a kernel with one barrier, atomic or strict compare less is caught.

Every `__syncthreads()` is removed in turn, every atomic is made a plain read and write, and every
`>` becomes `>=`. Faults of other kinds are planted one by one.
"""

import inspect
import re

import pytest

from gpueval.backends.gpu import device, plan
from gpueval.backends.gpu.source import kernel_folder, kernel_source
from tests.backends.gpu.limits import FORCED_SMALL, tuned
from tests.emulator import emulated_cupy
from tests.kernels.families import BOUNDS, CHECKS, HARMLESS, PLANNED, PLANTED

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

# Small blocks and windows, but one launch: accesses race only within a launch.
LIMITS = FORCED_SMALL | {"LAUNCH_SAMPLES": 1 << 30, "UPLOAD_BYTES": 1 << 20}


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
    files = {path.name for path in kernel_folder().glob("*.cu*")}
    assert mutated == {name for name in files if not name.endswith("arguments.cuh")}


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
