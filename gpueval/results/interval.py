"""`Interval`: an estimate and how sure it is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpueval.results import text
from gpueval.results.display import Block, Displayed, long_table
from gpueval.results.frames import long_frame
from gpueval.results.naming import Naming, axes_of

METHOD_NAMES = {
    "auto": "Wilson's method at an effective sample size (auto)",
    "percentile": "the percentile method",
    "basic": "the basic method",
    "bca": "the BCa method",
    "normal": "the normal approximation",
    "wilson": "Wilson's method",
}


@dataclass(frozen=True, eq=False, repr=False)
class Interval(Displayed):
    """An estimate and its confidence interval, from `bootstrap`, `compare` or `delong`.

    Attributes
    ----------
    estimate, low, high, std_error
        Of the metric's shape, (*models[, slices][, classes]).
    confidence, method
        The interval's level, and how its ends were found.
    samples
        From a bootstrap: the metric in each resample, with one more axis at the end.
    n_undefined
        From a bootstrap: how many resamples were left out because the metric was NaN.
    models, slices
        The names along the first axis and the ids along the slice axis, if there are any.

    Examples
    --------
    >>> y = [1] * 20 + [0] * 80
    >>> interval = ge.bootstrap(y, y, task="binary", metrics="recall")["recall"]
    >>> round(float(interval.low), 2), interval.samples.shape
    (0.84, (1000,))
    """

    estimate: Any
    low: Any
    high: Any
    std_error: Any
    confidence: float
    samples: Any = None
    n_undefined: Any = None
    models: list | None = None
    method: str = "auto"
    _naming: Naming | None = None  # of the report that holds it
    _by_gamma: bool = False  # "auto" took the gamma method, as it does for log loss

    @property
    def slices(self) -> list | None:
        """The ids along the slice axis, which follows the models'; None without `by`."""
        slices = None if self._naming is None else self._naming.slices
        return None if slices is None else list(slices.ids)

    def to_pandas(self) -> Any:
        """A data frame with a row for each model, slice and class.

        Examples
        --------
        >>> list(ge.delong([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]).to_pandas())
        ['estimate', 'low', 'high', 'std_error']
        """
        names = ("estimate", "low", "high", "std_error", "n_undefined")
        columns = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        axes = axes_of(np.shape(self.estimate), self._naming, self.models)
        return long_frame(axes, self._naming, columns)

    def text_at(self, index: tuple[int, ...]) -> str:
        """One estimate and its interval, as tables print them.

        Parameters
        ----------
        index
            A place along each of the metric's axes; `()` if it has none.

        Examples
        --------
        >>> ge.delong([0, 0, 0, 1, 1, 1], [0.1, 0.2, 0.6, 0.4, 0.7, 0.9]).text_at(())
        '0.8889 [0.4074, 0.9998]'
        """
        estimate, *ends = (np.asarray(x)[index] for x in (self.estimate, self.low, self.high))
        said = f"{text.number(estimate)} {text.interval(*ends)}"
        undefined = 0 if self.n_undefined is None else np.asarray(self.n_undefined)[index]
        return f"{said} ({undefined:,} undefined)" if undefined else said

    def _caption(self) -> str:
        source = ""
        if self.samples is not None:
            source = f" from {text.counted(text.number(self.samples.shape[-1]), 'resamples')},"
        method = "the gamma method (auto)" if self._by_gamma else METHOD_NAMES[self.method]
        return f"{100 * self.confidence:g}% intervals{source} by {method}."

    def _blocks(self) -> list[Block]:
        axes = axes_of(np.shape(self.estimate), self._naming, self.models)
        heading = f"estimate [{100 * self.confidence:g}% interval]"
        table = long_table(axes, self._naming, [heading], lambda index: [self.text_at(index)])
        return [table, [self._caption()]]
