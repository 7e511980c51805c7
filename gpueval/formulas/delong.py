"""DeLong's variances, from exact products of the rows' placements."""

import numpy as np

from gpueval.formulas.counts import divide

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
