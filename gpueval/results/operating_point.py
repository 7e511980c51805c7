"""`OperatingPoint`: the threshold that a sweep chose."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpueval.results import text
from gpueval.results.display import Block, Displayed, long_table
from gpueval.results.frames import long_frame
from gpueval.results.naming import Naming, axes_of


@dataclass(frozen=True, eq=False, repr=False)
class OperatingPoint(Displayed):
    """A chosen threshold for each model, slice and class. It unpacks into its first three fields.

    Unless it has slices, pass it as the `threshold` of another call.

    Attributes
    ----------
    threshold : ndarray
        Of shape (*models, [slices,] [classes]). It is inf where the constraints cannot be met.
    value : ndarray
        The metric at that threshold, or NaN.
    reachable : ndarray of bool
        Whether the constraints can be met.
    models, labels, slices : list or None
        Any names along the axes. A later call finds its thresholds by the first two.

    Examples
    --------
    >>> point = ge.sweep([0, 0, 1], [1, 2, 4], task="binary").best_threshold("f1")
    >>> print(*point)
    3.0 1.0 True
    """

    threshold: Any
    value: Any
    reachable: Any
    models: list | None = None
    labels: list | None = None
    slices: list | None = None
    _naming: Naming | None = None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.threshold, self.value, self.reachable))

    def to_pandas(self) -> Any:
        """A data frame with a row for each model, slice and class.

        Examples
        --------
        >>> ge.sweep([0, 0, 1], [1, 2, 4], task="binary").best_threshold("f1").to_pandas().shape
        (1, 3)
        """
        columns = dict(zip(("threshold", "value", "reachable"), self, strict=True))
        axes = axes_of(np.shape(self.value), self._naming, self.models)
        return long_frame(axes, self._naming, columns)

    def _blocks(self) -> list[Block]:
        def cells_at(index: tuple[int, ...]) -> list[str]:
            threshold, value, reachable = (np.asarray(field)[index] for field in self)
            # All its digits, since a rounded threshold may make other decisions.
            return [str(threshold), text.number(value), str(reachable)]

        axes = axes_of(np.shape(self.value), self._naming, self.models)
        return [long_table(axes, self._naming, ["threshold", "value", "reachable"], cells_at)]
