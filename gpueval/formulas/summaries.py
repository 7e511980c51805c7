"""One value from the slices in which a metric is defined."""

import numpy as np

from gpueval.formulas.counts import mean_of_defined

SUMMARIES = (None, "mean", "worst", "gap")


def summarise(values: np.ndarray, axis: int, summary: str, higher_is_better: bool) -> np.ndarray:
    """Along the slice axis, leaving NaN out; NaN where every slice is."""
    values = np.moveaxis(np.asarray(values, np.float64), axis, -1)
    if summary == "mean":
        return mean_of_defined(values)
    lowest = np.fmin.reduce(values, axis=-1, initial=np.nan)
    highest = np.fmax.reduce(values, axis=-1, initial=np.nan)
    if summary == "gap":
        with np.errstate(invalid="ignore"):  # a function of the caller's may give infinities
            return highest - lowest
    return lowest if higher_is_better else highest
