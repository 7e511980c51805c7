"""Effective numbers of rows and groups, which counts under weights or groups do not show."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Truth
from gpueval.backends.protocol import Backend
from gpueval.formulas.counts import divide
from gpueval.formulas.evidence import Sides
from gpueval.inputs.ids import numbered
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.resampling.units import Units, slice_numbers


class TruthSummary(NamedTuple):
    """Of each model's truth, in each slice. Rows that are ignored or weigh nothing are left out."""

    counts: Sides  # plain numbers of rows
    weights: Sides  # their sums of weights, at some scale
    rows: Sides
    units: Sides
    groups: np.ndarray  # the number of units that hold any row


class _Parts(NamedTuple):
    """The units, cut so that each part lies in one slice. Without slices, a part is a unit."""

    of_sample: np.ndarray
    slices: np.ndarray | None  # each part's
    size: int


def summarise_truth(problem: Problem, units: Units, backend: Backend) -> TruthSummary:
    """One pass over the truth and the weights, whatever the number of models that share them."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    first, truths = stacks[0], [part for stack in stacks for _, part in stack.by_truth()]
    slices = None if first.slicing is None else slice_numbers(first)
    parts = None
    if units.of_sample is not None and units.size != first.samples:
        parts = _Parts(units.of_sample, None, units.size)
        if slices is not None:
            of_sample, pairs = numbered(units.of_sample * np.int64(first.slices) + slices)
            parts = _Parts(of_sample.astype(np.int32), pairs % first.slices, len(pairs))
    found = [_summarise(stack, backend.truth(stack), slices, parts) for stack in truths]
    copies = [stack.models for stack in truths] if len(truths) > 1 else problem.model_count

    def for_each_model(*values: Any) -> np.ndarray:
        each = np.array(values, np.float64).repeat(copies, axis=0)
        return each.reshape(problem.model_shape + each.shape[1 + (slices is None) :])

    *fields, groups = zip(*found, strict=True)
    counts, weights, rows, effective = (Sides(*map(for_each_model, *field)) for field in fields)
    return TruthSummary(counts, weights, rows, effective, for_each_model(*groups))


def _summarise(
    stack: Stack, truth: Truth, slices: np.ndarray | None, parts: _Parts | None
) -> tuple:
    """The fields of a `TruthSummary`, each with a first axis of slices."""
    from scipy.sparse import csr_array

    codes, skipped, given = truth
    samples, task = len(codes), stack.rules.task
    if given is None and parts and (by_image := _by_image(stack, parts, codes, skipped)):
        return by_image
    weights = np.ones(samples) if given is None else given.astype(np.float64)
    if skipped is not None:
        weights[skipped.all(axis=1) if task == MULTILABEL else skipped] = 0
    if given is not None and slices is not None:  # so that their squares cannot overflow
        largest = np.zeros(stack.slices)
        np.maximum.at(largest, slices, weights)
        weights = divide(weights, largest.take(slices), 0.0)
    elif given is not None and weights.any():
        weights /= weights.max()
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
    shape = stack.slices, positive.shape[0]
    if slices is not None:
        apart = _row_for_each_slice(positive, slices, stack.slices)
        taken = apart if taken is positive else _row_for_each_slice(taken, slices, stack.slices)
        positive = apart

    def sums(amounts: np.ndarray) -> Sides:
        whole, inside = _totals(amounts, slices, stack.slices), positive @ amounts
        outside = inside if taken is positive else taken @ amounts
        return Sides(inside.reshape(shape), whole[:, None] - outside.reshape(shape), whole)

    counts = totals = rows = sums(weights if given is None else 1.0 * (weights > 0))
    if given is not None:
        totals = sums(weights)
        totals = totals._replace(negatives=np.maximum(totals.negatives, 0) * (counts.negatives > 0))
        rows = kish(totals, sums(weights * weights), counts)
    if parts is None:
        return counts, totals, rows, rows, counts.whole
    of_part = csr_array((weights, parts.of_sample, np.arange(samples + 1)), (samples, parts.size))
    sizes, inside = np.bincount(parts.of_sample, weights, parts.size), positive @ of_part
    outside = inside if taken is positive else taken @ of_part
    whole, groups = (_totals(x, parts.slices, stack.slices) for x in (sizes * sizes, sizes > 0))
    # A part's negatives are its size less the rest, and the square of that expands to this.
    of_negatives = whole.repeat(shape[1]) - 2 * (outside @ sizes) + outside.power(2).sum(axis=1)
    squares = Sides(inside.power(2).sum(axis=1).reshape(shape), of_negatives.reshape(shape), whole)
    return counts, totals, rows, kish(totals, squares, rows), groups


def _row_for_each_slice(matrix: Any, slices: np.ndarray, count: int) -> Any:
    """A sparse (classes, samples) matrix as (slices * classes, samples)."""
    entries, (classes, samples) = matrix.tocoo(), matrix.shape
    rows = slices.take(entries.col) * np.int64(classes) + entries.row
    return type(matrix)((entries.data, (rows, entries.col)), (count * classes, samples))


def _totals(amounts: np.ndarray, slices: np.ndarray | None, count: int) -> np.ndarray:
    """The sums along the first axis, for each slice."""
    if slices is None:
        return amounts.sum(axis=0, keepdims=True)
    totals = np.zeros((count, *amounts.shape[1:]))
    np.add.at(totals, slices, amounts.astype(np.float64, copy=False))
    return totals


def _by_image(
    stack: Stack, parts: _Parts, codes: np.ndarray, skipped: np.ndarray | None
) -> tuple | None:
    """`_summarise` for masks with no weights, which are far quicker to count image by image."""
    images, classes = stack.sample_shape[0], stack.rules.classes
    if stack.rules.task == MULTILABEL or stack.samples < 1024 * images or not images:
        return None
    owners = parts.of_sample.reshape(images, -1)
    if images * classes > stack.samples or any(row.min() != row.max() for row in owners):
        return None
    table = np.zeros((parts.size, classes))
    for part, image in zip(owners[:, 0], codes.reshape(images, -1), strict=True):
        if classes == 2:
            table[part] += len(image) - (found := np.count_nonzero(image)), found
        else:
            table[part] += np.bincount(image, minlength=classes)
    if skipped is not None:  # these were given class 0
        ignored = [np.count_nonzero(image) for image in skipped.reshape(images, -1)]
        table[:, 0] -= np.bincount(owners[:, 0], ignored, parts.size)
    sizes = table.sum(axis=1)
    positives = table[:, 1:] if stack.rules.task == BINARY else table
    each = Sides(positives, sizes[:, None] - positives, sizes)
    add_up = partial(_totals, slices=parts.slices, count=stack.slices)
    counts, squares = (Sides(*(add_up(side**power) for side in each)) for power in (1, 2))
    return counts, counts, counts, kish(counts, squares, counts), add_up(sizes > 0)


def kish(totals: Sides, squares: Sides, most: Sides) -> Sides:
    """Between 1 and `most`, which rounding could leave under weights of very different sizes."""
    return Sides(
        *(
            np.minimum(np.maximum(divide(total * total, square, 1.0), 1.0), limit)
            for total, square, limit in zip(totals, squares, most, strict=True)
        )
    )
