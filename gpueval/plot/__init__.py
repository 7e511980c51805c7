"""Pictures of results. Each function takes a result and an optional `ax`, and returns the axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Plots need Matplotlib, the extra gpueval[plot]. Run: pip install matplotlib",
        name="matplotlib",
    ) from error

from gpueval.plot.curves import pr, roc, thresholds
from gpueval.plot.forest import intervals
from gpueval.plot.heatmap import confusion
from gpueval.plot.reliability import calibration

__all__ = ["calibration", "confusion", "intervals", "pr", "roc", "thresholds"]
