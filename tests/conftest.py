"""Fixtures that run a test on every backend, and the rules for tests that cannot run here."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gpueval as ge
from tests.emulator import emulated_cupy, install
from tests.emulator.install import has_cuda

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("GPUEVAL_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "cuda: needs a real GPU, and is left out where there is none"
    )
    if os.environ.get("GPUEVAL_REQUIRE_GPU") and not has_cuda():
        raise pytest.UsageError("GPUEVAL_REQUIRE_GPU is set, but CuPy finds no CUDA device.")
    if not has_cuda() and install.problem() is None:
        install.stand_in_for_the_driver()  # before any test can import CuPy


def pytest_collection_modifyitems(config, items):
    if not has_cuda():
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("cuda")])
        items[:] = [item for item in items if not item.get_closest_marker("cuda")]


def _fail_a_skip_in_ci(report):
    if report.skipped and os.environ.get("GPUEVAL_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


@contextlib.contextmanager
def _cupy(kind):
    if kind == "cuda":
        import cupy

        yield cupy
        return
    with emulated_cupy() as cupy:
        yield cupy


GPUS = ["emulated", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(params=GPUS)
def gpu(request):
    """Selects the CuPy backend, and gives the cupy module."""
    with _cupy(request.param) as cupy, ge.use_backend("cupy"):
        yield cupy


@pytest.fixture(params=["numpy", *GPUS])
def backend(request):
    """Selects each backend in turn, and gives its name."""
    name = "numpy" if request.param == "numpy" else "cupy"
    with (
        contextlib.nullcontext() if name == "numpy" else _cupy(request.param),
        ge.use_backend(name),
    ):
        yield name


@pytest.fixture
def shared():
    """The folder of outside data beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the outside data is not beside this checkout")
    return SHARED


@pytest.fixture
def dataset(shared):
    return lambda name: dict(np.load(shared / "data" / f"{name}.npz"))
