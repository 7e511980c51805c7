"""The cells of the count tables that each sample falls in."""

import math
from typing import NamedTuple

import numpy as np

from gpueval.backends.cpu import chunks, pairs
from gpueval.backends.cpu.bins import thresholds_for
from gpueval.backends.cpu.chunks import checked_scores, class_codes, comparable, narrow_dtype
from gpueval.backends.cpu.masks import any_in_row
from gpueval.backends.cpu.threads import run_all
from gpueval.backends.protocol import Incidence, Wanted
from gpueval.inputs.stack import MULTICLASS, MULTILABEL, Stack, sample_blocks
from gpueval.numerics.keys import as_numbers
from gpueval.numerics.limbs import stacked_digits


class Outcomes(NamedTuple):
    """Of some models that share a truth. A cell equal to its table's size stands for none."""

    cells: dict[str, np.ndarray]  # by table: (models, samples, cells that a sample can fall in)
    shapes: dict[str, tuple[int, ...]]
    weights: np.ndarray | None
    low: int | None

    def take(self, samples: np.ndarray) -> "Outcomes":
        cells = {name: own.take(samples, axis=1) for name, own in self.cells.items()}
        weights = None if self.weights is None else self.weights.take(samples)
        return self._replace(cells=cells, weights=weights)


def find_outcomes(stack: Stack, wanted: Wanted) -> list[Outcomes]:
    """For checked data, with one entry for each truth."""
    found = []
    for first, part in stack.by_truth():
        threshold = None
        if wanted.threshold is not None:
            models = slice(first, first + part.models)
            threshold = thresholds_for(wanted, part.pred.dtype, models)[:, None]
        rows = max(1, chunks.CHUNK_VALUES // (part.models * part.rules.columns))
        tasks = [
            (part, block, wanted, threshold) for block in sample_blocks(part.sample_shape, rows)
        ]
        blocks, weights = zip(*run_all(lambda task: _block_outcomes(*task), tasks), strict=True)
        cells = {name: np.concatenate([own[name] for own in blocks], axis=1) for name in blocks[0]}
        joined = None if weights[0] is None else np.concatenate(weights)
        found.append(Outcomes(cells, wanted.shapes(part.rules), joined, chunks.weights_low(part)))
    return found


def right_rows(stack: Stack, wanted: Wanted) -> np.ndarray:
    """Whether each model (first axis) is right, or right in its top k, on each row not ignored."""
    (outcomes,) = find_outcomes(stack, wanted)
    size, name = stack.rules.classes, next(iter(outcomes.shapes))
    cells = outcomes.cells[name][:, :, 0]
    if stack.rules.task == MULTILABEL:
        cells = outcomes.cells["rows"][:, :, 0]
        return (cells == 1)[:, cells[0] < 2]
    seen = cells[0] < math.prod(outcomes.shapes[name])
    if wanted.top_k:
        return (outcomes.cells["hits"][:, :, 0] == 0)[:, seen]
    return (cells < size if name == "margins" else cells % (size + 1) == 0)[:, seen]


def _block_outcomes(
    stack: Stack, block: tuple[slice, ...], wanted: Wanted, threshold: np.ndarray | None
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    rules, dtype, size = stack.rules, stack.pred.dtype, stack.rules.classes
    truth, skipped, weights = chunks.read_truth(stack, block)
    stored = chunks.read_rows(stack.pred, slice(None), block, rules.has_columns * size)
    sizes = {name: math.prod(shape) for name, shape in wanted.shapes(rules).items()}
    narrow = narrow_dtype(max(sizes.values()) + 1)
    truth = truth.astype(narrow, copy=False)
    cells = {}
    if not rules.scores:
        pred = class_codes(as_numbers(stored, dtype), rules, skipped)
    else:
        scores = comparable(checked_scores(stored, dtype, rules, skipped), dtype)
        if rules.task != MULTICLASS:
            assert threshold is not None
            pred = scores > (threshold if rules.task == MULTILABEL else threshold[:, 0])
        else:
            pred = pairs.argmax(pairs.best_layout(scores))[0]
        if wanted.top_k:
            hit = pairs.true_ranks(scores, truth)[:, :, None] < np.array(wanted.top_k)
            cells["hits"] = np.where(hit, np.arange(len(wanted.top_k)), len(wanted.top_k))
    pred = pred.astype(narrow)
    if rules.task == MULTILABEL:
        known = np.ones(truth.shape, bool) if skipped is None else ~skipped
        cells["matrix"] = np.arange(0, 4 * size, 4, dtype=narrow) + 2 * truth + pred
        right = ~any_in_row((pred != truth) & known)
        cells["rows"] = np.where(known.any(axis=1), right, 2)[:, :, None]
    elif "matrix" in sizes:
        cells["matrix"] = (truth * size + pred)[:, :, None]
    else:
        wrong = pred != truth
        false_positive = np.where(wrong, 2 * size + pred, 3 * size)
        cells["margins"] = np.stack([truth + wrong * narrow.type(size), false_positive], axis=2)
    for name, own in cells.items():
        if skipped is not None and name != "rows":
            own = np.where(skipped.reshape(len(skipped), -1), sizes[name], own)
        cells[name] = own.astype(narrow, copy=False)
    return cells, weights


def as_incidence(
    outcomes: Outcomes, name: str, units: np.ndarray | None, unit_count: int
) -> Incidence:
    """One table of all the models. `units` is each sample's unit, or None if it is its own."""
    size, (_, samples, width) = math.prod(outcomes.shapes[name]), outcomes.cells[name].shape
    digits = None if outcomes.weights is None else stacked_digits(outcomes.weights, outcomes.low)

    def sparse(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        counts = np.bincount(cells.reshape(-1), minlength=size + 1)[:size]
        order = cells.reshape(-1).argsort(kind="stable")[: counts.sum()] // width
        own = order if units is None else units.take(order)
        return counts, own.astype(np.int32), None if digits is None else digits.take(order, axis=1)

    def summed(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        assert units is not None
        table = np.zeros((1 if digits is None else len(digits), (size + 1) * unit_count), np.int64)
        for (block,) in (
            b or (slice(None),) for b in sample_blocks((samples,), chunks.CHUNK_VALUES // width + 1)
        ):
            places = (cells[block] * np.int64(unit_count) + units[block, None]).reshape(-1)
            for limb, row in enumerate(table):
                np.add.at(
                    row, places, 1 if digits is None else np.repeat(digits[limb, block], width)
                )
        used = np.flatnonzero(table[:, : size * unit_count].any(axis=0))
        cell, own = np.divmod(used, unit_count)
        return np.bincount(cell, minlength=size), own.astype(np.int32), table.take(used, axis=1)

    # Where units hold many samples, each unit's counts are added up once.
    encode = summed if units is not None and size * unit_count <= 2 * samples * width else sparse
    models = list(outcomes.cells[name])
    counts, own, amounts = zip(
        *run_all(encode, models, len(models) if samples > 4096 else 1), strict=True
    )
    starts = np.concatenate([[0], np.cumsum(np.concatenate(counts))])
    joined = None if amounts[0] is None else np.concatenate(amounts, axis=1)
    return Incidence(starts, np.concatenate(own), joined, outcomes.low)
