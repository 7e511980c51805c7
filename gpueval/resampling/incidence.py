"""From each sample's cells to what one draw of each unit adds to a table."""

import math

import numpy as np

from gpueval.backends.protocol import Incidence, Outcomes
from gpueval.inputs.stack import sample_blocks
from gpueval.numerics.limbs import stacked_digits
from gpueval.threads import run_all

_BLOCK_ENTRIES = 1 << 18


def as_incidence(
    outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
) -> Incidence:
    """One table of all the models. `units` is each sample's unit, or None if it is its own."""
    size, (_, samples, width) = math.prod(outcomes.shapes[name]), outcomes.cells[name].shape
    digits = None if outcomes.weights is None else stacked_digits(outcomes.weights, outcomes.low)

    def sparse(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        counts = np.bincount(cells.reshape(-1), minlength=size + 1)[:size]
        order = cells.reshape(-1).argsort(kind="stable")[: counts.sum()] // width
        owners = order if units is None else units.take(order)
        amounts = None if digits is None else digits.take(order, axis=1)
        return counts, owners.astype(np.int32), amounts

    def summed(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        assert units is not None
        table = np.zeros((1 if digits is None else len(digits), (size + 1) * unit_count), np.int64)
        for (block,) in (
            b or (slice(None),) for b in sample_blocks((samples,), _BLOCK_ENTRIES // width + 1)
        ):
            places = (cells[block] * np.int64(unit_count) + units[block, None]).reshape(-1)
            for limb, row in enumerate(table):
                np.add.at(
                    row, places, 1 if digits is None else np.repeat(digits[limb, block], width)
                )
        used = np.flatnonzero(table[:, : size * unit_count].any(axis=0))
        cell, unit = np.divmod(used, unit_count)
        return np.bincount(cell, minlength=size), unit.astype(np.int32), table.take(used, axis=1)

    # Where units hold many samples, each unit's counts are added up once.
    encode = summed if units is not None and size * unit_count <= 2 * samples * width else sparse
    models = list(outcomes.cells[name])
    counts, owners, amounts = zip(
        *run_all(encode, models, len(models) if samples > 4096 else 1), strict=True
    )
    starts = np.concatenate([[0], np.cumsum(np.concatenate(counts))])
    joined = None if amounts[0] is None else np.concatenate(amounts, axis=1)
    return Incidence(starts, np.concatenate(owners), joined, outcomes.low)
