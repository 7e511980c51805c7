"""What a bootstrap draws: rows, whole images, groups or slices, each within its stratum."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpueval.backends.encoded import Encoder, Outcomes, module_of, on_host, slice_numbers
from gpueval.backends.protocol import Backend
from gpueval.inputs.ambiguity import check_indexes
from gpueval.inputs.ids import as_array, for_each_sample, read_ids
from gpueval.inputs.problem import Problem
from gpueval.inputs.stack import MULTILABEL, Stack
from gpueval.numerics.keys import narrow_dtype

_ROWS_PER_KIND = 16  # a multinomial's cell costs about as much as drawing this many rows
MERGED_STRATA = 64  # with more strata, their table of kinds of row could outgrow the rows


class Units(NamedTuple):
    """Units are numbered stratum by stratum."""

    of_sample: np.ndarray | None  # int32, in the backend's memory; None if sample i is unit i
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
    grouped = None if groups is None else _group_numbers(problem, groups, backend)
    with backend.listing(problem.arrays):
        of_sample, count = grouped or (images_of_samples(shape, backend), shape[0])
        check_units(problem, count, groups, stratify and not by_slice)
        if not stratify or not stack.samples:
            return Units(of_sample, np.array([count]))
        units = stratified(stack, of_sample, count, backend, by_slice)[0]
    check_strata(stack, units.strata, by_slice)
    return units


def images_of_samples(shape: tuple[int, ...], encoder: Encoder) -> np.ndarray | None:
    """Each sample's place along the first axis, or None if there is no other axis."""
    if len(shape) == 1:
        return None
    images = np.arange(shape[0], dtype=np.int32)
    return encoder.numbers(as_array(for_each_sample(images, "y_true", shape)))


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
    stack: Stack, of_sample: np.ndarray | None, count: int, encoder: Encoder, by_slice: bool
) -> tuple[Units, list[Hashable]]:
    """The units by stratum, and what each stratum stands for: a slice, class or set of labels."""
    keys: Sequence[Hashable] = range(stack.slices)
    if by_slice:
        strata = _slice_of_each(slice_numbers(stack, encoder), of_sample, count)
    else:
        strata, keys = _strata(stack, of_sample, count, encoder)
    xp = module_of(strata)
    numbers, sizes = xp.empty(count, np.int32), xp.zeros(len(keys), np.int64)
    numbers[np.argsort(strata, kind="stable")] = xp.arange(count, dtype=np.int32)
    np.add.at(sizes, strata, 1)
    sizes = on_host(sizes)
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


def whole_slices(problem: Problem, groups: Any, backend: Backend) -> Units:
    """Units whose samples are the slices: each slice alone, or the groups that hold them."""
    stack = problem.stacks[0]
    owners, count = None, stack.slices
    if groups is not None:
        of_sample, count = _group_numbers(problem, groups, backend)
        with backend.listing(problem.arrays):
            holders = _holders(slice_numbers(stack, backend), stack.slices, of_sample)
            owners = None if holders is None else on_host(holders)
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


def _holders(parts: Any, count: int, wholes: np.ndarray) -> np.ndarray | None:
    """The whole that holds each part, from each sample's two numbers; None if a part is in two."""
    holders = module_of(wholes).zeros(count, np.int32)
    holders[parts] = wholes
    return holders if (holders.take(parts) == wholes).all() else None


def _slice_of_each(numbers: Any, of_sample: np.ndarray | None, count: int) -> np.ndarray:
    strata = numbers if of_sample is None else _holders(of_sample, count, numbers)
    if strata is None:
        raise ValueError(
            "stratify draws within each slice, but whole groups (or images, or sequences) are "
            "drawn, and one of them lies in several slices. Leave summary out, for an interval of "
            "each slice."
        )
    return strata


def _group_numbers(problem: Problem, groups: Any, backend: Backend) -> tuple[np.ndarray, int]:
    """Call it outside any `listing`, which may leave the stream on which `groups` is written."""
    if hasattr(groups, "dask"):
        raise ValueError("groups is a Dask array. Pass an array in memory.")
    ids, column = read_ids(groups, "groups", backend, count_only=True)
    origin = problem.origins[0]
    check_indexes({"y_true": origin.truth.column, "y_pred": origin.pred.column, "groups": column})
    numbers = for_each_sample(ids.numbers, "groups", problem.stacks[0].sample_shape)
    with backend.listing(problem.arrays):
        return backend.numbers(as_array(numbers)), len(ids.distinct)


def _strata(
    stack: Stack, of_sample: np.ndarray | None, count: int, encoder: Encoder
) -> tuple[np.ndarray, list[Hashable]]:
    """Each unit's class, and the classes. Samples that are ignored or weigh nothing are in None."""
    classes, skipped, weights = encoder.truth(stack)
    xp = module_of(classes)
    present = xp.ones(len(classes), bool) if weights is None else weights != 0
    keys: list[Hashable] = list(range(stack.rules.classes))
    if stack.rules.task == MULTILABEL:
        unknown = xp.zeros(classes.shape, bool) if skipped is None else skipped
        sets = np.concatenate([classes != 0, unknown], axis=1)
        kinds = encoder.kinds([sets[None]], len(sets))
        assert kinds is not None
        distinct = np.packbits(on_host(sets.take(kinds.examples, axis=0)), axis=1)
        classes, keys = kinds.of_row, [each.tobytes() for each in distinct]
    elif skipped is not None:
        present &= ~skipped
    samples = np.flatnonzero(present)
    owners = samples if of_sample is None else of_sample.take(samples)
    strata = xp.full(count, len(keys), narrow_dtype(len(keys) + 1))
    strata[owners] = classes = classes.take(samples)
    if of_sample is not None and (strata.take(owners) != classes).any():
        raise ValueError(
            "stratify keeps the class sizes, but whole groups (or images, or sequences) are drawn, "
            "and one of them holds several classes. Leave stratify out."
        )
    return strata, [*keys, None]


def merge_interchangeable(
    units: Units, outcomes: list[Outcomes], encoder: Encoder, joined: bool = False
) -> tuple[Units, list[Outcomes]]:
    """Rows that every model treats alike as one unit each, if there are few kinds of them.

    The order of the traits is that of the kinds, and so decides which draws a seed gives. With
    `joined` it is the order that they would have if the outcomes were those of one stack.
    """
    rows, traits, strata = units.size, [], None
    if len(units.strata) > 1:
        assert units.of_sample is not None
        xp = module_of(units.of_sample)
        of_units = xp.asarray(units.strata.cumsum()).searchsorted(xp.arange(rows), "right")
        strata = of_units.take(units.of_sample)
        traits.append(strata[None, :, None])
    groups, amounts = [outcomes] if joined else [[part] for part in outcomes], []
    for parts in groups:
        traits += [part.cells[name] for name in parts[0].cells for part in parts]
        traits += [] if parts[0].weights is None else [parts[0].weights[None, :, None]]
        amounts += [part.amounts[name] for name in parts[0].amounts for part in parts]
    traits += [digits.reshape(len(digits), rows, -1)[:, :, ::-1] for digits in amounts]
    kinds = encoder.kinds(traits, rows // _ROWS_PER_KIND)
    if kinds is None:
        return units, outcomes
    sizes = np.array([len(kinds.copies)])
    if strata is not None:
        sizes = np.bincount(on_host(strata.take(kinds.examples)))
    return Units(None, sizes, kinds.copies), [part.take(kinds.examples) for part in outcomes]
