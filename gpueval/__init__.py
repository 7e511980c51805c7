"""Evaluate classifiers in bulk, on a GPU or on NumPy, with the same bits on both."""

import importlib
from types import ModuleType

from gpueval.backends.choice import use_backend
from gpueval.results.calibration import Calibration
from gpueval.results.comparison import Comparison
from gpueval.results.confusion import Confusion
from gpueval.results.interval import Interval
from gpueval.results.operating_point import OperatingPoint
from gpueval.results.report import Report
from gpueval.results.sweep import Sweep
from gpueval.streaming.meter import Meter
from gpueval.verbs.bootstrapping import bootstrap
from gpueval.verbs.calibrating import calibration
from gpueval.verbs.closed_form import delong
from gpueval.verbs.comparing import compare
from gpueval.verbs.evaluating import confusion, evaluate, sweep

__version__ = "0.1.0"

__all__ = [
    "Calibration",
    "Comparison",
    "Confusion",
    "Interval",
    "Meter",
    "OperatingPoint",
    "Report",
    "Sweep",
    "bootstrap",
    "calibration",
    "compare",
    "confusion",
    "delong",
    "evaluate",
    "sweep",
    "use_backend",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("metrics", "plot", "torch"):  # loaded on first use, since two need extras
        return importlib.import_module(f"gpueval.{name}")
    raise AttributeError(f"module 'gpueval' has no attribute {name!r}")
