"""What a bootstrap draws: rows, whole images, groups or slices, each within its stratum."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Outcomes
from gpueval.backends.protocol import Backend
from gpueval.inputs.ambiguity import check_indexes
from gpueval.inputs.ids import for_each_sample, read_ids
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTILABEL, Stack
from gpueval.numerics.keys import narrow_dtype

_ROWS_PER_KIND = 16  # a multinomial's cell costs about as much as drawing this many rows
MERGED_STRATA = 64  # with more strata, their table of kinds of row could outgrow the rows


class Units(NamedTuple):
    """Units are numbered stratum by stratum."""

    of_sample: np.ndarray | None  # None if sample i is unit i
    strata: np.ndarray  # the number of units in each
    copies: np.ndarray | None = None  # if a unit stands for several interchangeable rows, how many

    @property
    def size(self) -> int:
        return int(self.strata.sum())


def find_units(
    problem: Problem, groups: Any, stratify: bool, backend: Backend, by_slice: bool = False
) -> Units:
    """With `by_slice` the strata are the slices, and otherwise the classes."""
    stack, shape = problem.stacks[0], problem.stacks[0].sample_shape
    if groups is None:
        of_sample, count = images_of_samples(shape), shape[0]
    else:
        of_sample, count = _group_numbers(problem, groups, shape)
    check_units(problem, count, groups, stratify and not by_slice)
    if not stratify or not stack.samples:
        return Units(of_sample, np.array([count]))
    units = stratified(stack, of_sample, count, backend, by_slice)[0]
    check_strata(stack, units.strata, by_slice)
    return units


def images_of_samples(shape: tuple[int, ...]) -> np.ndarray | None:
    """Each sample's place along the first axis, or None if there is no other axis."""
    if len(shape) == 1:
        return None
    return np.repeat(np.arange(shape[0], dtype=np.int32), math.prod(shape[1:]))


def check_units(problem: Problem, count: int, groups: Any, by_class: bool) -> None:
    samples = problem.stacks[0].samples
    if count == 1 and samples > 1:
        cause = "y_true has one image or sequence" if groups is None else "groups has one group"
        raise ValueError(
            f"{cause}, which every resample would draw, so the interval would have no width. "
            "Pass groups that are independent of each other, or flatten the samples."
        )
    if by_class and samples and problem.options.batch_dims:
        raise ValueError(
            "stratify needs one truth for all models, unlike batch_dims. Leave one of them out."
        )


def stratified(
    stack: Stack, of_sample: np.ndarray | None, count: int, backend: Backend, by_slice: bool
) -> tuple[Units, list[Hashable]]:
    """The units by stratum, and what each stratum stands for: a slice, class or set of labels."""
    keys: Sequence[Hashable] = range(stack.slices)
    if by_slice:
        strata = _slice_of_each(stack, of_sample, count)
    else:
        strata, keys = _strata(stack, of_sample, count, backend)
    numbers = np.empty(count, np.int32)
    numbers[strata.argsort(kind="stable")] = np.arange(count)
    sizes = np.bincount(strata)
    units = Units(numbers if of_sample is None else numbers.take(of_sample), sizes[sizes > 0])
    return units, [keys[place] for place in np.flatnonzero(sizes).tolist()]


def check_strata(stack: Stack, sizes: np.ndarray, by_slice: bool) -> None:
    """A unit that is alone in its stratum is drawn once in every resample."""
    alone, count = np.count_nonzero(sizes == 1), int(sizes.sum())
    if by_slice and alone == count:
        raise ValueError(
            "stratify draws within each slice, but each has only one row, group or image, so the "
            "interval would have no width. Leave stratify out, to draw whole slices."
        )
    if not by_slice and stack.rules.task == MULTILABEL and 10 * alone > count:
        raise ValueError(
            f"stratify keeps the size of each set of labels, but {alone:,} of {count:,} rows have "
            "a set of their own, and would never vary. Leave stratify out."
        )


def whole_slices(problem: Problem, groups: Any) -> Units:
    """Units whose samples are the slices: each slice alone, or the groups that hold them."""
    stack = problem.stacks[0]
    owners, count = None, stack.slices
    if groups is not None:
        of_sample, count = _group_numbers(problem, groups, stack.sample_shape)
        owners = _holders(slice_numbers(stack), stack.slices, of_sample)
        if owners is None:
            raise ValueError(
                "summary='mean' draws whole slices, and groups cuts a slice in parts. Pass groups "
                "that hold whole slices, or leave groups out; or, if each group lies within one "
                "slice, pass stratify=True to hold the slices fixed."
            )
    if count == 1:
        raise ValueError(
            f"{'by has one slice' if groups is None else 'groups has one group'}, which every "
            "resample of a mean would draw, so the interval would have no width. Pass more, or "
            "leave summary out."
        )
    return Units(owners, np.array([count]))


def slice_numbers(stack: Stack) -> np.ndarray:
    assert stack.slicing is not None
    return stack.slicing.numbers.numbers().astype(np.int32).reshape(-1)


def _holders(parts: np.ndarray, count: int, wholes: np.ndarray) -> np.ndarray | None:
    """The whole that holds each part, from each sample's two numbers; None if a part is in two."""
    holders = np.zeros(count, np.int32)
    holders[parts] = wholes
    return holders if np.array_equal(holders.take(parts), wholes) else None


def _slice_of_each(stack: Stack, of_sample: np.ndarray | None, count: int) -> np.ndarray:
    numbers = slice_numbers(stack)
    strata = numbers if of_sample is None else _holders(of_sample, count, numbers)
    if strata is None:
        raise ValueError(
            "stratify draws within each slice, but whole groups (or images, or sequences) are "
            "drawn, and one of them lies in several slices. Leave summary out, for an interval of "
            "each slice."
        )
    return strata


def _group_numbers(problem: Problem, groups: Any, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    if hasattr(groups, "dask"):
        raise ValueError("groups is a Dask array. Pass an array in memory.")
    (ids, column), origin = read_ids(groups, "groups"), problem.origins[0]
    check_indexes({"y_true": origin.truth.column, "y_pred": origin.pred.column, "groups": column})
    numbers = for_each_sample(np.asarray(ids.numbers, np.int32), "groups", shape)
    return numbers.reshape(-1), len(ids.distinct)


def _strata(
    stack: Stack, of_sample: np.ndarray | None, count: int, backend: Backend
) -> tuple[np.ndarray, list[Hashable]]:
    """Each unit's class, and the classes. Samples that are ignored or weigh nothing are in None."""
    classes, skipped, weights = backend.truth(stack)
    absent = np.zeros(len(classes), bool) if weights is None else weights == 0
    keys: list[Hashable] = list(range(stack.rules.classes))
    if stack.rules.task == MULTILABEL:
        unknown = np.zeros(classes.shape, bool) if skipped is None else skipped
        sets = np.packbits(np.hstack([classes, unknown]), axis=1)
        rows = np.ascontiguousarray(sets).view(f"V{sets.shape[1]}")[:, 0]
        distinct, classes = np.unique(rows, return_inverse=True)
        keys = distinct.tolist()
    elif skipped is not None:
        absent |= skipped
    present = np.flatnonzero(~absent)
    owners, classes = (
        present if of_sample is None else of_sample.take(present),
        classes.take(present),
    )
    none = int(classes.max(initial=0)) + 1
    strata = np.full(count, none, narrow_dtype(none + 1))
    strata[owners] = classes
    if of_sample is not None and (strata.take(owners) != classes).any():
        raise ValueError(
            "stratify keeps the class sizes, but whole groups (or images, or sequences) are drawn, "
            "and one of them holds several classes. Leave stratify out."
        )
    return strata, [*keys[:none], None]


def merge_interchangeable(
    units: Units, outcomes: list[Outcomes]
) -> tuple[Units, list[Outcomes]] | None:
    """Rows that every model treats alike as one unit each, if there are few kinds of them."""
    rows = units.size
    traits = []
    if len(units.strata) > 1:
        assert units.of_sample is not None
        traits.append(np.repeat(np.arange(len(units.strata)), units.strata).take(units.of_sample))
    for part in outcomes:
        traits += [column for cells in part.cells.values() for model in cells for column in model.T]
        traits += [] if part.weights is None else [part.weights]
    for digits in (digits for part in outcomes for digits in part.amounts.values()):
        traits += [column for model in digits for column in model.reshape(rows, -1).T[::-1]]
    kinds, span = np.zeros(rows, np.uint8), 1
    for trait in traits:
        if trait.dtype.kind == "f" or trait.max() >= rows:
            if len(np.unique(trait[:4096])) * _ROWS_PER_KIND > max(rows, 4096 * 8):
                return None
            trait = np.unique(trait, return_inverse=True)[1]
        size = int(trait.max()) + 1
        if span * size > 4 * rows and span > 1:
            distinct, kinds = _numbered(kinds, span)
            span = len(distinct)
            if span * _ROWS_PER_KIND > rows:
                return None
        span *= size
        dtype = narrow_dtype(span + 1)
        kinds = kinds.astype(dtype, copy=False) * dtype.type(size) + trait.astype(dtype, copy=False)
    if span > 4 * rows:
        kinds = _numbered(kinds, span)[1]
    copies = np.bincount(kinds)
    used = np.flatnonzero(copies)
    if len(used) * _ROWS_PER_KIND > rows:
        return None
    if len(used) <= 16:
        examples = np.array([(kinds == kind).argmax() for kind in used.tolist()])
    else:
        examples = np.empty(len(copies), np.intp)
        examples[kinds] = np.arange(rows)
        examples = examples.take(used)
    strata = (
        np.bincount(traits[0].take(examples)) if len(units.strata) > 1 else np.array([len(used)])
    )
    return Units(None, strata, copies.take(used)), [part.take(examples) for part in outcomes]


def _numbered(kinds: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, by a table where that is small."""
    if span > 4 * len(kinds):
        return np.unique(kinds, return_inverse=True)
    used = np.bincount(kinds) > 0
    return np.flatnonzero(used), (np.cumsum(used) - 1).take(kinds)
