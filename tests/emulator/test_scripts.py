"""`python -m tests.emulator` runs whole programs, ours among them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from . import install

pytestmark = pytest.mark.skipif(install.problem() is not None, reason=str(install.problem()))


class Outcome(NamedTuple):
    status: int
    out: str
    err: str
    totals: dict


def run(*arguments, backend=""):
    done = subprocess.run(
        [sys.executable, "-m", "tests.emulator", *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GPUEVAL_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    err, _, last_line = done.stderr.rstrip("\n").rpartition("\n")
    return Outcome(done.returncode, done.stdout, err, json.loads(last_line))


@pytest.fixture
def script(tmp_path):
    def write(*lines):
        (tmp_path / "script.py").write_text("\n".join(["import os, sys, cupy, numpy", *lines]))
        return tmp_path / "script.py"

    return write


def test_a_script_gets_its_arguments_and_an_h100_and_the_totals_follow(script):
    path = script(
        "kept = cupy.asarray(numpy.arange(6)), cupy.cuda.Stream(), cupy.cuda.Event()",
        "attributes = cupy.cuda.Device(1).attributes",
        "print(__name__, sys.argv[1:], (kept[0][:4] + 1).get(), attributes['MultiProcessorCount'])",
    )
    totals = {"launches": 1, "syncs": 1, "bytes_to_host": 32, "bytes_to_device": 48}
    assert run(path, "--nvrtc", "a") == (0, "__main__ ['--nvrtc', 'a'] [1 2 3 4] 132\n", "", totals)


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("sys.stderr.write('no newline'); sys.exit(3)", 3, "no newline"),
        ("raise KeyError('lost')", 1, "KeyError: 'lost'"),
        ("os._exit(4)", 4, ""),
        (
            "code = 'extern \"C\" __global__ void f(int* at) { at[1] = 0; }'\n"
            "with cupy.cuda.Stream(): cupy.RawKernel(code, 'f')((1,), (1,), (cupy.empty(1, 'i'),))",
            1,
            "out of bounds",
        ),
    ],
    ids=["exit", "error", "exit at once", "pending fault"],
)
def test_it_exits_as_the_script_does(script, ending, status, message):
    outcome = run(script(ending))
    assert outcome.status == status
    assert message in outcome.err


def test_the_demo_prints_what_it_does_on_numpy():
    on_gpu, on_numpy = run("-m", "gpueval", "demo"), run("-m", "gpueval", "demo", backend="numpy")
    assert on_gpu.status == 0, on_gpu.err
    assert on_gpu.totals["launches"] > on_numpy.totals["launches"] == 0
    assert on_gpu.out.replace("Backend: cupy", "Backend: numpy") == on_numpy.out


def test_the_check_passes_with_every_kernel_compiled_by_cupys_nvrtc():
    outcome = run("--nvrtc", "-m", "gpueval", "check", "--require-gpu")
    assert outcome.status == 0, outcome.out + outcome.err
    assert "give the same bits on the GPU as on NumPy" in outcome.out
