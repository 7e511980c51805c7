"""What `gpueval report` has found, and the data from which a page can draw more."""

from dataclasses import dataclass
from typing import Any

import gpueval as ge
from gpueval.formulas.names import read_metrics
from gpueval.inputs.options import SharedOptions

_OF_READING = {"task", "sample_weight", "backend", *SharedOptions.__annotations__}


@dataclass
class Findings:
    truth: Any
    models: dict[str, Any]
    options: dict[str, Any]  # those of `bootstrap`
    overall: ge.Report
    notes: list[str]
    comparison: ge.Comparison | None = None
    slices: ge.Report | None = None

    def sections(self) -> list[tuple[str, Any]]:
        titles = ("Leaderboard", "Which models are really worse than the best?", "Slices")
        results = (self.overall, self.comparison, self.slices)
        return [pair for pair in zip(titles, results, strict=True) if pair[1] is not None]

    def reading_options(self, *more: str) -> dict[str, Any]:
        """Those that every call takes, and `more`."""
        return {
            name: value for name, value in self.options.items() if name in {*_OF_READING, *more}
        }

    def options_for(self, metrics: list[str]) -> dict[str, Any]:
        """Without a grid, unless one of the metrics can use it."""
        ranked = any(metric.area for metric in read_metrics(metrics).values())
        return {key: value for key, value in self.options.items() if ranked or key != "thresholds"}
