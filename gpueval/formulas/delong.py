"""DeLong's areas and variances, from exact sums over the rows' placements.

A placement is twice the number of the other class's scores below a score, plus those level with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpueval.formulas.counts import divide

_SMALL_PAIRS = 1 << 29  # with fewer positives x negatives, no step below overflows int64


class PlacementSums(NamedTuple):
    """Each is (2, models): for the positives, and then for the negatives."""

    rows: np.ndarray
    sums: np.ndarray
    # Of each model's placements with its own, or (2, models, models) with every model's. They are
    # Python integers where int64 might not hold them.
    products: np.ndarray

    @staticmethod
    def concatenate(parts: Sequence["PlacementSums"]) -> "PlacementSums":
        if len(parts) == 1:
            return parts[0]
        return PlacementSums(*(np.concatenate(field, axis=1) for field in zip(*parts, strict=True)))

    def areas(self) -> np.ndarray:
        return divide(self.sums[0], 2.0 * self.rows[0] * self.rows[1])

    def variances(self) -> np.ndarray:
        """Of each model's AUC."""
        rows, sums, products = self._exact()
        squares = products if products.ndim == 2 else np.diagonal(products, axis1=1, axis2=2)
        return self._scaled(rows * squares - sums * sums, self.rows)

    def variances_of_differences(self) -> np.ndarray:
        """(models, models), from the products of every pair."""
        rows, sums, products = self._exact()
        joint = rows[:, None] * products - sums[:, None] * sums[..., None]
        alone = np.diagonal(joint, axis1=1, axis2=2)
        return self._scaled(alone[:, None] + alone[..., None] - 2 * joint, self.rows[:, None])

    def _exact(self) -> list[np.ndarray]:
        """Nothing is rounded before the one division, so equal models differ by exactly nothing."""
        small = (self.rows[0] * self.rows[1]).max(initial=0) < _SMALL_PAIRS
        return [field.astype(np.int64 if small else object, copy=False) for field in self]

    @staticmethod
    def _scaled(spread: np.ndarray, rows: np.ndarray) -> np.ndarray:
        size = rows.astype(object)
        scale = ((2 * size * size[::-1]) ** 2 * (size - 1)).astype(np.float64)
        of_positives, of_negatives = divide(spread.astype(np.float64), scale)
        return of_positives + of_negatives
