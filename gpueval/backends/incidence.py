"""From each sample's cells to what one draw of each unit adds to a table, on either backend."""

import math
from typing import Any

import numpy as np

from gpueval.backends.encoded import Incidence, Outcomes, module_of, offset_cells
from gpueval.numerics.amounts import PLACES, carry
from gpueval.numerics.keys import narrow_dtype
from gpueval.numerics.limbs import DIGIT_BITS, FLOAT_LIMBS, INTEGER_LIMBS
from gpueval.threads import run_all

# Some models' part of an incidence: where each cell's entries end, their units, and their amounts.
_Part = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def as_incidence(
    outcomes: Outcomes,
    name: str,
    units: np.ndarray | None,
    unit_count: int,
    at_once: int,
    threads: int,
) -> Incidence:
    """`Encoder.incidence`. Each thread takes as many models as have `at_once` entries, or one."""
    size, cells = math.prod(outcomes.shapes[name]), outcomes.cells[name]
    digits = None if outcomes.weights is None else _digits(outcomes.weights, outcomes.low)
    amounts = outcomes.amounts.get(name)
    each = cells[0].size * (1 if amounts is None else PLACES * FLOAT_LIMBS)
    step = max(1, at_once // max(1, each))

    def encode(first: int) -> _Part:
        some, owners, added = cells[first : first + step], units, digits
        if (models := len(some)) > 1:
            some = offset_cells(some, module_of(some).arange(models)[:, None, None], size, models)
        if amounts is not None:
            samples, some, added = _digit_entries(some, amounts[first : first + step], digits)
            owners = samples if units is None else units.take(samples)
        if owners is not None and units is not None and models * size * unit_count <= 2 * some.size:
            return _added_by_unit(some, added, owners, models * size, unit_count, at_once)
        return _sorted_by_cell(some, added, owners, models * size)

    ends, owners, added = zip(*run_all(encode, range(0, len(cells), step), threads), strict=True)
    starts, entries = [module_of(cells).zeros(1, np.int64)], 0
    for part_ends, part_owners in zip(ends, owners, strict=True):
        starts.append(part_ends + entries)
        entries += len(part_owners)
    joined = None if added[0] is None else np.concatenate(added, axis=1)
    return Incidence(np.concatenate(starts), np.concatenate(owners), joined, outcomes.low)


def _digits(weights: np.ndarray, low: int | None) -> np.ndarray:
    """The (limbs, samples) digits that gpueval.numerics.limbs defines."""
    if low is None:
        shifts = DIGIT_BITS * module_of(weights).arange(INTEGER_LIMBS)[:, None]
        return weights.astype(np.int64) >> shifts & (1 << DIGIT_BITS) - 1
    exponents = -DIGIT_BITS * (low + module_of(weights).arange(FLOAT_LIMBS, dtype=np.int32))
    with np.errstate(under="ignore"):
        from_each_up = np.floor(np.ldexp(weights.astype(np.float64), exponents[:, None]))
    from_each_up[:-1] -= from_each_up[1:] * 2.0**DIGIT_BITS
    return from_each_up.astype(np.int64)


def _digit_entries(
    cells: np.ndarray, amounts: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each digit of weight x amount that is not 0: its sample, its cell, and itself by limb."""
    xp, (_, samples, width) = module_of(cells), cells.shape
    products = np.moveaxis(amounts, -1, 0)[None]  # (limbs, places, models, samples, entries)
    if weights is not None:
        products = carry((products * weights[:, None, None, :, None]).swapaxes(0, 1)).swapaxes(0, 1)
    products = products.reshape(len(products), -1)
    used = np.flatnonzero(products.any(axis=0))
    places = (xp.arange(PLACES, dtype=cells.dtype)[:, None] + cells.reshape(-1)).take(used)
    digits = products.take(used, axis=1).astype(np.int64, copy=False)
    return (used // width % samples).astype(np.int32), places[None, :, None], digits


def _sorted_by_cell(
    cells: np.ndarray, digits: np.ndarray | None, units: np.ndarray | None, size: int
) -> _Part:
    """From cells (models, samples, entries), and what each sample adds (limbs, samples)."""
    (models, samples, width), cells = cells.shape, cells.reshape(-1)
    xp = module_of(cells)
    if not samples:  # as when a model's losses are all 0
        return xp.zeros(size, np.int64), xp.zeros(0, np.int32), digits
    order = np.argsort(cells, kind="stable")
    ends = cells.take(order).searchsorted(xp.arange(size, dtype=cells.dtype), "right")
    order = order[: int(ends[-1])]
    order //= width
    if models > 1:
        order %= samples
    owners = order if units is None else units.take(order)
    amounts = None if digits is None else digits.take(order, axis=1)
    return ends, owners.astype(np.int32, copy=False), amounts


def _added_by_unit(
    cells: np.ndarray,
    digits: np.ndarray | None,
    units: np.ndarray,
    size: int,
    unit_count: int,
    at_once: int,
) -> _Part:
    """The same where units hold many samples, so that each unit's counts are added up once."""
    models, samples, width = cells.shape
    limbs = 1 if digits is None else len(digits)
    table = module_of(cells).zeros((limbs, (size + 1) * unit_count), np.int64)
    step, dtype = max(1, at_once // (models * width)), narrow_dtype(table.shape[1])
    for start in range(0, samples, step):
        block = slice(start, start + step)
        places = cells[:, block].astype(dtype) * unit_count + units[block, None].astype(dtype)
        for limb, row in enumerate(table):
            added: Any = 1
            if digits is not None:
                added = np.broadcast_to(digits[limb, block, None], places.shape).reshape(-1)
            np.add.at(row, places.reshape(-1), added)
    used = np.flatnonzero(table[:, : size * unit_count].any(axis=0))
    ends = used.searchsorted(module_of(used).arange(1, size + 1) * unit_count)
    return ends, (used % unit_count).astype(np.int32), table.take(used, axis=1)
