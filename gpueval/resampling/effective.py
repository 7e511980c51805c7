"""Effective numbers of rows and groups, which counts under weights or groups do not show."""

from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.protocol import Backend, Truth
from gpueval.formulas.counts import divide
from gpueval.formulas.evidence import Sides
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.resampling.units import Units


class TruthSummary(NamedTuple):
    """Of each model's truth. Rows that are ignored or weigh nothing are left out."""

    counts: Sides  # plain numbers of rows
    weights: Sides  # their sums of weights, at some scale
    rows: Sides
    units: Sides
    groups: np.ndarray  # the number of units that hold any row


def summarise_truth(problem: Problem, units: Units, backend: Backend) -> TruthSummary:
    """One pass over the truth and the weights, whatever the number of models that share them."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    parts = [part for stack in stacks for _, part in stack.by_truth()]
    found = [_summarise(part, backend.truth(part), units) for part in parts]
    copies = [part.models for part in parts] if len(parts) > 1 else problem.model_count

    def for_each_model(*values: Any) -> np.ndarray:
        each = np.array(values, np.float64).repeat(copies, axis=0)
        return each.reshape(problem.model_shape + each.shape[1:])

    *fields, groups = zip(*found, strict=True)
    counts, weights, rows, effective = (Sides(*map(for_each_model, *field)) for field in fields)
    return TruthSummary(counts, weights, rows, effective, for_each_model(*groups))


def _summarise(stack: Stack, truth: Truth, units: Units) -> tuple:
    from scipy.sparse import csr_array

    codes, skipped, given = truth
    samples, task = len(codes), stack.rules.task
    if given is None and (by_image := _by_image(stack, units, codes, skipped)) is not None:
        return by_image
    weights = np.ones(samples) if given is None else given.astype(np.float64)
    if skipped is not None:
        weights[skipped.all(axis=1) if task == MULTILABEL else skipped] = 0
    if given is not None and weights.any():
        weights /= weights.max()  # so that their squares cannot overflow
    # (classes, samples): which rows are positive, and which are not negative.
    if task == MULTILABEL:
        positive = csr_array(codes.T.astype(bool))
        taken = positive if skipped is None else csr_array((codes.astype(bool) | skipped).T)
    elif task == BINARY:
        places = np.flatnonzero(codes)
        entries: tuple = np.ones(len(places), bool), places, [0, len(places)]
        positive = taken = csr_array(entries, (1, samples))
    else:
        entries = np.ones(samples, bool), codes.astype(np.int32), np.arange(samples + 1)
        positive = taken = csr_array(entries, (samples, stack.rules.classes)).T.tocsr()

    def sums(amounts: np.ndarray) -> Sides:
        whole, inside = amounts.sum(), positive @ amounts
        return Sides(inside, whole - (inside if taken is positive else taken @ amounts), whole)

    counts = totals = rows = sums(weights if given is None else 1.0 * (weights > 0))
    if given is not None:
        totals = sums(weights)
        totals = totals._replace(negatives=np.maximum(totals.negatives, 0) * (counts.negatives > 0))
        rows = _kish(totals, sums(weights * weights), counts)
    if units.of_sample is None or units.size == samples:
        return counts, totals, rows, rows, counts.whole
    of_unit = csr_array((weights, units.of_sample, np.arange(samples + 1)), (samples, units.size))
    sizes, inside = np.bincount(units.of_sample, weights, units.size), positive @ of_unit
    outside = inside if taken is positive else taken @ of_unit
    whole = (sizes * sizes).sum()
    # A unit's negatives are its size less the rest, and the square of that expands to this.
    of_negatives = whole - 2 * (outside @ sizes) + outside.power(2).sum(axis=1)
    squares = Sides(inside.power(2).sum(axis=1), of_negatives, whole)
    return counts, totals, rows, _kish(totals, squares, rows), np.count_nonzero(sizes)


def _by_image(
    stack: Stack, units: Units, codes: np.ndarray, skipped: np.ndarray | None
) -> tuple | None:
    """`_summarise` for masks with no weights, which are far quicker to count image by image."""
    images, classes = stack.sample_shape[0], stack.rules.classes
    if units.of_sample is None or stack.rules.task == MULTILABEL or stack.samples < 1024 * images:
        return None
    owners = units.of_sample.reshape(images, -1)
    if images * classes > stack.samples or any(row.min() != row.max() for row in owners):
        return None
    table = np.zeros((units.size, classes))
    for unit, image in zip(owners[:, 0], codes.reshape(images, -1), strict=True):
        if classes == 2:
            table[unit] += len(image) - (found := np.count_nonzero(image)), found
        else:
            table[unit] += np.bincount(image, minlength=classes)
    if skipped is not None:  # these were given class 0
        ignored = [np.count_nonzero(image) for image in skipped.reshape(images, -1)]
        table[:, 0] -= np.bincount(owners[:, 0], ignored, units.size)
    sizes = table.sum(axis=1)
    positives = table[:, 1:] if stack.rules.task == BINARY else table
    each = Sides(positives, sizes[:, None] - positives, sizes)
    counts, squares = (Sides(*((side**power).sum(axis=0) for side in each)) for power in (1, 2))
    return counts, counts, counts, _kish(counts, squares, counts), np.count_nonzero(sizes)


def _kish(totals: Sides, squares: Sides, most: Sides) -> Sides:
    """Between 1 and `most`, which rounding could leave under weights of very different sizes."""
    return Sides(
        *(
            np.minimum(np.maximum(divide(total * total, square, 1.0), 1.0), limit)
            for total, square, limit in zip(totals, squares, most, strict=True)
        )
    )
