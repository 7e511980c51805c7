"""`Interval`: an estimate and how sure it is."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpueval.results import text

METHOD_NAMES = {
    "auto": "Wilson's method at an effective sample size (auto)",
    "percentile": "the percentile method",
    "basic": "the basic method",
    "bca": "the BCa method",
    "normal": "the normal approximation",
    "wilson": "Wilson's method",
}


@dataclass(frozen=True, eq=False, repr=False)
class Interval:
    """Each field has the metric's shape: the models, then any classes."""

    estimate: Any
    low: Any
    high: Any
    std_error: Any
    confidence: float
    samples: Any = None  # from a bootstrap: the metric in each resample, resamples last
    n_undefined: Any = None  # from a bootstrap: the resamples left out because it was NaN
    models: list | None = field(default=None, compare=False)  # names along the first axis
    method: str = "auto"  # how the ends were found

    def text_at(self, index: tuple[int, ...]) -> str:
        estimate, low, high = (
            text.number(np.asarray(x)[index]) for x in (self.estimate, self.low, self.high)
        )
        undefined = 0 if self.n_undefined is None else np.asarray(self.n_undefined)[index]
        return f"{estimate} [{low}, {high}]" + (f" ({undefined:,} undefined)" if undefined else "")

    def _caption(self) -> str:
        source = "" if self.samples is None else f" from {self.samples.shape[-1]:,} resamples,"
        return f"{100 * self.confidence:g}% intervals{source} by {METHOD_NAMES[self.method]}."

    def __repr__(self) -> str:
        rows: list[list] = [["", f"estimate [{100 * self.confidence:g}% interval]"]]
        for index in text.shortened(list(np.ndindex(np.shape(self.estimate)))):
            if index is None:
                rows.append(["..."])
                continue
            place = (self.models[index[0]], *index[1:]) if self.models else index
            rows.append([", ".join(map(str, place)), self.text_at(index)])
        return f"{text.table(rows)}\n\n{self._caption()}"
