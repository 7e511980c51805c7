"""From each sample's cells to what one draw of each unit adds to a table."""

import math

import numpy as np

from gpueval.backends.encoded import Incidence, Outcomes
from gpueval.inputs.stack import sample_blocks
from gpueval.numerics.amounts import carry
from gpueval.numerics.limbs import stacked_digits
from gpueval.threads import run_all

_BLOCK_ENTRIES = 1 << 18

# One model's part of an incidence: the entries in each cell, their units, and their amounts.
_Part = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def as_incidence(
    outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
) -> Incidence:
    """One table of all the models. `units` is each sample's unit, or None if it is its own."""
    size, cells = math.prod(outcomes.shapes[name]), outcomes.cells[name]
    digits = None if outcomes.weights is None else stacked_digits(outcomes.weights, outcomes.low)

    def encode(model: int) -> _Part:
        if name not in outcomes.amounts:
            return _encoded(cells[model], digits, units, size, unit_count)
        samples, places, amounts = _digit_entries(
            cells[model], outcomes.amounts[name][model], digits
        )
        owners = samples if units is None else units.take(samples)
        return _encoded(places[:, None], amounts, owners, size, unit_count, units is not None)

    threads = len(cells) if cells.shape[1] > 4096 else 1
    counts, owners, amounts = zip(*run_all(encode, range(len(cells)), threads), strict=True)
    starts = np.concatenate([[0], np.cumsum(np.concatenate(counts))])
    joined = None if amounts[0] is None else np.concatenate(amounts, axis=1)
    return Incidence(starts, np.concatenate(owners), joined, outcomes.low)


def _digit_entries(
    cells: np.ndarray, amounts: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each digit of weight x amount that is not 0: its sample, its cell, and itself by limb."""
    products = np.moveaxis(amounts, -1, 0)[:, None]  # (places, limbs, samples, entries)
    if weights is not None:
        products = carry(products * weights[:, :, None])
    place, sample, entry = np.nonzero(products.any(axis=1))
    digits = np.ascontiguousarray(products[place, :, sample, entry].T, np.int64)
    return sample, cells[sample, entry] + place.astype(cells.dtype), digits


def _encoded(
    cells: np.ndarray,
    digits: np.ndarray | None,
    units: np.ndarray | None,
    size: int,
    unit_count: int,
    grouped: bool = True,
) -> _Part:
    """From one model's cells (samples, entries), and what each sample adds (limbs, samples)."""
    samples, width = cells.shape
    if units is None or not grouped or size * unit_count > 2 * samples * width:
        counts = np.bincount(cells.reshape(-1), minlength=size + 1)[:size]
        order = cells.reshape(-1).argsort(kind="stable")[: counts.sum()] // width
        owners = order if units is None else units.take(order)
        amounts = None if digits is None else digits.take(order, axis=1)
        return counts, owners.astype(np.int32), amounts
    # Where units hold many samples, each unit's counts are added up once.
    table = np.zeros((1 if digits is None else len(digits), (size + 1) * unit_count), np.int64)
    for (block,) in (
        b or (slice(None),) for b in sample_blocks((samples,), _BLOCK_ENTRIES // width + 1)
    ):
        places = (cells[block] * np.int64(unit_count) + units[block, None]).reshape(-1)
        for limb, row in enumerate(table):
            np.add.at(row, places, 1 if digits is None else np.repeat(digits[limb, block], width))
    used = np.flatnonzero(table[:, : size * unit_count].any(axis=0))
    cell, unit = np.divmod(used, unit_count)
    return np.bincount(cell, minlength=size), unit.astype(np.int32), table.take(used, axis=1)
