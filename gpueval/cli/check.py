"""Show the backend, device and versions; on a GPU, compare every kernel with NumPy."""

import argparse
import platform
from importlib import import_module, metadata
from typing import Any

import numpy as np

import gpueval as ge
from gpueval.backends.choice import choose_backend, describe_gpu, kernel_sources, requested_backend
from gpueval.cli.probes import Probe, probes
from gpueval.inputs.gpu_runtime import kernel_problem


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--require-gpu", action="store_true", help="fail if no GPU can be used")


def run(arguments: argparse.Namespace) -> int:
    requested, problem = requested_backend(None), kernel_problem()
    facts = {
        "gpueval": ge.__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "NumPy": np.__version__,
        "SciPy": metadata.version("scipy"),
        "kernel sources": str(kernel_sources()),
        "backend": ("numpy" if problem else "cupy") if requested == "auto" else requested,
    }
    facts |= {"device": f"CPU, since {problem}"} if problem else describe_gpu()
    for name, value in facts.items():
        print(f"{name:<20}{value}", flush=True)
    if problem:
        if arguments.require_gpu or requested == "cupy":
            choose_backend("cupy", [])  # raises, with the cause and the install line
        print("\nNo kernel was run. The NumPy backend gives the same results without a GPU.")
        return 0

    print()
    failures, checks = 0, probes()
    for name, probe in checks.items():
        fault = _fault(probe)
        failures += fault is not None
        print(f"FAILED  {name}: {fault}" if fault else f"ok      {name}", flush=True)
    if failures:
        print(f"\n{failures} of {len(checks)} checks failed. Set GPUEVAL_BACKEND=numpy here.")
        return 1
    print(f"\nAll {len(checks)} checks give the same bits on the GPU as on NumPy.")
    return 0


def _fault(probe: Probe) -> str | None:
    with ge.use_backend("numpy"):
        expected = probe(np.asarray)
    try:
        with ge.use_backend("cupy"):
            got = probe(import_module("cupy").asarray)
    except Exception as error:  # one broken kernel should not hide the state of the others
        return f"{type(error).__name__}: {error}"
    faults = (_difference(np.asarray(a), np.asarray(b)) for a, b in zip(got, expected, strict=True))
    return next(filter(None, faults), None)


def _difference(got: Any, expected: Any) -> str | None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"{got.dtype} {got.shape} on the GPU, {expected.dtype} {expected.shape} on NumPy"
    wrong = ~((got == expected) | ((got != got) & (expected != expected)))
    if got.dtype.kind == "f":
        wrong |= (got == 0) & (np.signbit(got) != np.signbit(expected))
    if not wrong.any():
        return None
    return (
        f"{wrong.sum():,} of {wrong.size:,} values differ; the first is {got[wrong][0]} on the GPU "
        f"and {expected[wrong][0]} on NumPy"
    )
