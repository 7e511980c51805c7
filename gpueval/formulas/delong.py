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


_DIGIT_BITS = 16
_PRODUCT_ROWS = 1 << 15  # so many products of two digits add up exactly in float64


def exact_products(values: np.ndarray, pairwise: bool) -> np.ndarray:
    """`values @ values.T`, or only its diagonal, as Python integers; `values` are below 2^32."""
    total: np.ndarray | int = 0
    for start in range(0, max(1, values.shape[1]), _PRODUCT_ROWS):
        part = values[:, start : start + _PRODUCT_ROWS].astype(np.uint32)
        digits = [(part & 0xFFFF).astype(np.float64)]
        if part.max(initial=0) >> _DIGIT_BITS:
            digits.append((part >> _DIGIT_BITS).astype(np.float64))
        for i, left in enumerate(digits):
            for j, right in enumerate(digits):
                sums = left @ right.T if pairwise else np.einsum("mn,mn->m", left, right)
                total = total + (sums.astype(np.int64).astype(object) << _DIGIT_BITS * (i + j))
    return np.asarray(total)


def delong_variances(
    of_positives: np.ndarray, of_negatives: np.ndarray, pairwise: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The variance of each model's AUC and, if asked, of each pair's difference."""
    of_models, differences = (
        np.zeros(len(of_positives)),
        np.zeros((len(of_positives),) * (2 * pairwise)),
    )
    for values, others in ((of_positives, of_negatives), (of_negatives, of_positives)):
        size, sums = values.shape[1], values.sum(axis=1, dtype=np.uint64).astype(object)
        # Exact until the one division, so that equal models differ by exactly nothing.
        spread = size * exact_products(values, pairwise) - (
            np.outer(sums, sums) if pairwise else sums * sums
        )
        scale = np.float64(size * size * (size - 1) * 4 * others.shape[1] ** 2)
        diagonal = np.diagonal(spread) if pairwise else spread
        of_models += divide(diagonal.astype(np.float64), scale)
        if pairwise:
            differences += divide(
                (diagonal[:, None] + diagonal - 2 * spread).astype(np.float64), scale
            )
    return of_models, differences
