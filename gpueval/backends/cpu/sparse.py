"""A matrix with far more cells than samples, kept as a list until it is read."""

from collections.abc import Sequence

import numpy as np

from gpueval.numerics.counts import Counts


def sparse_counts(
    entries: Sequence[tuple[np.ndarray, np.ndarray | int]], models: int, classes: int
) -> Counts:
    """From cells, numbered across all the models' matrices, and what each adds."""

    def matrix() -> np.ndarray:
        table = np.zeros(models * classes * classes, np.int64)
        for cells, amounts in entries:
            np.add.at(table, cells, amounts)
        return table.reshape(1, models, classes, classes)

    def margins() -> np.ndarray:
        table = np.zeros((models, 3, classes), np.int64)
        cells = np.concatenate([cells for cells, _ in entries])
        amounts = np.concatenate([np.full(len(own), added) for own, added in entries])
        row = cells // classes
        model, pred = row // classes, cells - row * classes
        truth, first = row - model * classes, model * (3 * classes)
        wrong = pred != truth
        np.add.at(table.reshape(-1), first + wrong * classes + truth, amounts)
        np.add.at(table.reshape(-1), first + 2 * classes + pred, amounts * wrong)
        return table[None]

    return Counts({"matrix": matrix, "margins": margins})
