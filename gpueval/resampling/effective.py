"""Effective numbers of rows and groups, which counts under weights or groups do not show.

The weights are first added up in each unit, and those sums then over the units. A unit that lies
in several slices is cut into parts. Dask's chunks take the same two steps, and join their tables.
"""

from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Encoder, Truth, largest_by_key, module_of, slice_numbers
from gpueval.formulas.counts import divide
from gpueval.formulas.evidence import Sides
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import BINARY, MULTILABEL, Stack
from gpueval.numerics.keys import narrow_dtype
from gpueval.resampling.sums import Sums
from gpueval.resampling.units import Units


class TruthSummary(NamedTuple):
    """Of each model's truth, in each slice. Rows that are ignored or weigh nothing are left out."""

    counts: Sides  # plain numbers of rows
    weights: Sides  # their sums of weights, at some scale
    rows: Sides
    units: Sides
    groups: np.ndarray  # the number of units that hold any row


class TruthSums(NamedTuple):
    """Tables whose fields are the sums of the weights and of their squares, and the rows."""

    positive: Sums  # a column for each class
    taken: Sums  # likewise, of all that is not negative: for multi-label, the ignored too
    whole: Sums  # one column


def summarise_truth(problem: Problem, units: Units, encoder: Encoder) -> TruthSummary:
    """One pass over the truth and the weights, whatever the number of models that share them."""
    first, grouped = problem.stacks[0], units.size != problem.stacks[0].samples
    slices, tables = slice_numbers(first, encoder), []
    for stack in truths(problem):
        drawn = (units.of_sample, units.size) if grouped else (None, 1)
        sums = sums_in_units(stack, encoder.truth(stack), slices, *drawn)
        tables.append(dense(sums_over_units(sums, first.slices) if grouped else sums, first.slices))
    return summary(problem, [np.concatenate(side, axis=1) for side in zip(*tables, strict=True)])


def truths(problem: Problem) -> list[Stack]:
    """A stack for each truth, or just the first if all the models share theirs."""
    stacks = problem.stacks if problem.options.batch_dims else problem.stacks[:1]
    return [part for stack in stacks for _, part in stack.by_truth()]


def sums_in_units(
    stack: Stack,
    truth: Truth,
    slices: np.ndarray | None,
    units: np.ndarray | None,
    unit_count: int,
    largest: np.ndarray | None = None,
) -> TruthSums:
    """With a row for each slice of each unit. `slices` and `units` are those of each sample.

    Weights are divided by their slice's `largest`, so that their squares cannot overflow.
    """
    (codes, skipped, weights), multilabel = truth, stack.rules.task == MULTILABEL
    xp, rows, classes = module_of(codes), unit_count * stack.slices, stack.rules.classes
    dtype = narrow_dtype((rows + 1) * classes)
    parts = xp.zeros(len(codes), dtype) if units is None else units.astype(dtype)
    if slices is not None:
        parts = parts * stack.slices + slices.astype(dtype)
    absent: Any = skipped.all(axis=1) if multilabel and skipped is not None else skipped
    terms = None
    if weights is not None:
        absent = weights == 0 if absent is None else absent | (weights == 0)
        terms = xp.empty((2, len(weights)))
        np.multiply(weights, ~absent, out=terms[0], dtype=np.float64)
        if largest is None:
            largest = largest_by_key(terms[0], slices, stack.slices)
        largest = np.where(largest > 0, largest, 1.0)
        terms[0] /= largest if slices is None else largest.take(slices)
        np.square(terms[0], out=terms[1])

    def added(cells: np.ndarray, width: int, terms: np.ndarray | None) -> Sums:
        sums = Sums.of(cells, rows, width, terms)
        return sums._replace(fields=sums.fields.repeat(3, axis=0)) if terms is None else sums

    def of_rows(cells: np.ndarray, width: int) -> Sums:
        if absent is not None:
            np.copyto(cells, dtype.type(rows * width), where=absent)
        return added(cells, width, terms)

    def of_labels(marked: np.ndarray) -> Sums:
        sample, label = np.nonzero(marked if absent is None else marked & ~absent[:, None])
        cells = parts.take(sample) * np.int64(classes) + label
        return added(cells, classes, None if terms is None else terms.take(sample, axis=1))

    if multilabel:
        positive = of_labels(codes != 0)
        taken = positive if skipped is None else of_labels((codes != 0) | skipped)
        return TruthSums(positive, taken, of_rows(parts, 1))
    positive = of_rows(parts * classes + codes.astype(dtype, copy=False), classes)
    whole = Sums.of(positive.cells // classes, rows, 1, positive.fields)
    return TruthSums(positive, positive, whole._replace(fields=whole.fields[:-1]))


def sums_over_units(sums: TruthSums, slices: int) -> TruthSums:
    """With a row for each slice, and two more fields: the units' squared weights, and the units."""
    positive, taken, whole = (table.fields[0] for table in sums)
    # A unit's negatives weigh w - t, whose square is w² less t (2w - t).
    around = whole.take(sums.whole.cells.searchsorted(sums.taken.cells // sums.taken.width))
    squares = positive * positive, taken * (2 * around - taken), whole * whole
    return TruthSums._make(
        Sums.of(cells % (slices * width), slices, width, np.concatenate([fields, square[None]]))
        for (cells, width, fields), square in zip(sums, squares, strict=True)
    )


def dense(sums: TruthSums, rows: int) -> list[np.ndarray]:
    return [table.dense(rows) for table in sums]


def summary(problem: Problem, tables: list[np.ndarray]) -> TruthSummary:
    """From `dense` sums, whose rows are the slices of each of the `truths` in turn."""
    stack, copies = problem.stacks[0], [truth.models for truth in truths(problem)]
    shape = problem.model_shape + (stack.slices,) * (stack.slicing is not None)

    def for_each_model(table: np.ndarray) -> np.ndarray:
        each = table.reshape(len(table), len(copies), stack.slices, table.shape[-1])
        each = each.repeat(copies if len(copies) > 1 else problem.model_count, axis=1)
        return each.reshape(len(table), *shape, table.shape[-1])

    positive, taken, whole = map(for_each_model, tables)
    if stack.rules.task == BINARY:
        positive, taken = positive[..., 1:], taken[..., 1:]
    sides = positive, np.maximum(whole - taken, 0), whole[..., 0]
    totals, squares, counts, *of_units = map(Sides, *sides)
    totals = totals._replace(negatives=totals.negatives * (counts.negatives > 0))
    rows = counts if stack.weight is None else kish(totals, squares, counts)
    if not of_units:
        return TruthSummary(counts, totals, rows, rows, counts.whole)
    return TruthSummary(counts, totals, rows, kish(totals, of_units[0], rows), of_units[1].whole)


def kish(totals: Sides, squares: Sides, most: Sides) -> Sides:
    """Between 1 and `most`, which rounding could leave under weights of very different sizes."""
    return Sides(
        *(
            np.minimum(np.maximum(divide(total * total, square, 1.0), 1.0), limit)
            for total, square, limit in zip(totals, squares, most, strict=True)
        )
    )
