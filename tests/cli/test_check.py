import re

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.gpu.device import Device
from gpueval.backends.gpu.source import kernel_folder
from gpueval.cli import check
from gpueval.inputs import gpu_runtime


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(gpu_runtime, "cupy_problem", lambda: "CUDA finds no GPU")


def test_without_a_gpu_it_says_why_and_succeeds(command, no_gpu):
    status, out, _ = command("check")
    assert status == 0
    for fact in (ge.__version__, np.__version__, "CUDA finds no GPU", "No kernel was run"):
        assert fact in out
    assert re.search(r"^backend +numpy$", out, re.MULTILINE)


@pytest.mark.parametrize(("line", "asked"), [("check --require-gpu", "auto"), ("check", "cupy")])
def test_a_gpu_that_was_asked_for_must_be_there(command, no_gpu, monkeypatch, line, asked):
    monkeypatch.setenv("GPUEVAL_BACKEND", asked)
    status, _, err = command(line)
    assert status == 1
    assert "CUDA finds no GPU" in err and "pip install" in err


def test_on_a_gpu_every_kernel_runs_and_agrees(command, gpu, monkeypatch):
    launched, kernel = [], Device.kernel

    def recorded(self, file, name):
        launched.append(name)
        return kernel(self, file, name)

    monkeypatch.setattr(Device, "kernel", recorded)
    status, out, err = command("check")
    assert status == 0, out + err
    assert "compute capability" in out and "the same bits" in out
    source = "".join(path.read_text() for path in kernel_folder().glob("*.cu"))
    kernels = re.findall(r"__global__.*?(\w+)\(\s*const __grid_constant__", source, re.DOTALL)
    assert {name.partition("<")[0] for name in launched} == set(kernels)
    for role in ("Labels", "Argmax", "Decisions", "Grid", "Keys"):
        assert any(role in name for name in launched), role


def test_one_wrong_bit_or_a_crash_fails_the_check(command, gpu, monkeypatch):
    def on_gpu(put):
        return put is not np.asarray

    probes = {
        "sound": lambda put: [np.array([1.0, np.nan])],
        "crashing": lambda put: [1 / (not on_gpu(put))],
        "one bit off": lambda put: [np.array([0.0, 1 + on_gpu(put) * 2.0**-52])],
        "minus zero": lambda put: [np.array([-0.0 if on_gpu(put) else 0.0])],
        "misshapen": lambda put: [np.zeros(1 + on_gpu(put))],
    }
    monkeypatch.setattr(check, "probes", lambda: probes)
    status, out, _ = command("check")
    assert status == 1
    assert "ok      sound" in out and "FAILED  crashing: ZeroDivisionError" in out
    assert "FAILED  one bit off: 1 of 2 values differ" in out and "4 of 5 checks failed" in out
