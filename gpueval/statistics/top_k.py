"""Whether a row's true class is among its k highest scores."""

from dataclasses import dataclass

import numpy as np

from gpueval.inputs.stack import Rules
from gpueval.numerics.keys import narrow_dtype
from gpueval.statistics.base import Rows, Shapes


@dataclass(frozen=True, eq=False)
class TopK:
    """The table "hits" (K,) holds those rows, for each k. A class loses ties to lower classes."""

    ks: tuple[int, ...]  # ascending

    def shapes(self, rules: Rules) -> Shapes:
        return {"hits": (len(self.ks),)}

    def for_models(self, models: slice) -> "TopK":
        return self

    def cells(self, rows: Rows) -> dict[str, np.ndarray]:
        truth, size = rows.truth[None, :, None], len(self.ks)
        true_score = np.take_along_axis(rows.pred, truth, axis=2)
        lower_class = np.arange(rows.rules.classes) < truth
        ahead = (rows.pred > true_score) | ((rows.pred == true_score) & lower_class)
        hit = np.count_nonzero(ahead, axis=2, keepdims=True) < np.array(self.ks)
        cells = np.where(hit, np.arange(size, dtype=narrow_dtype(size + 1)), size)
        return {"hits": rows.unless_ignored(cells, size)}
