"""The kernels that count."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

from gpueval.backends.gpu import GpuBackend
from gpueval.backends.gpu.plan import (
    ARGMAX,
    DECISIONS,
    GRID,
    KEYS,
    LABELS,
    count_instance,
    with_losses,
)
from gpueval.inputs.stack import BINARY, MULTILABEL
from gpueval.inputs.values import BadValues, Cause
from tests.backends.gpu import cases, large, test_amounts
from tests.backends.gpu.cases import Case
from tests.backends.gpu.limits import tuned

WIDTHS = ("Bits8", "Bits16", "Bits32", "Bits64")
BOTH = (False, True)
ALONE = "Nothing"
ROLES = [(ARGMAX, ALONE), (DECISIONS, ALONE), (GRID, ALONE), (ARGMAX, GRID), (DECISIONS, GRID)]

COUNTS = [
    *product(WIDTHS, BOTH, [True], [(LABELS, ALONE)]),
    *product([*WIDTHS, "Integer32"], BOTH, BOTH, ROLES),
    *product(["Bits16"], BOTH, BOTH, [(KEYS, ALONE)]),
]
# Those that read each sample's slice have one role. With weights, only labels come in runs.
SLICED = [
    (scores, weighted, adjacent, roles)
    for scores, weighted, adjacent, roles in COUNTS
    if roles[0] == LABELS or (roles in ROLES[:3] and not (weighted and adjacent))
]
# Losses go with one role too, and an argmax with them always walks rows.
LOSSES = [
    count_instance(scores, weighted, adjacent, with_losses(role), ALONE, sliced)
    for plain, sliced in [(COUNTS, False), (SLICED, True)]
    for scores, weighted, adjacent, (role, second) in plain
    if second == ALONE and (role == DECISIONS or (role == ARGMAX and not adjacent))
]
OTHERS = {
    "extremes.cu": [
        *(f"highest_label<{width}>" for width in WIDTHS),
        "heaviest_weight",
        "heaviest_weights",
        "realign_limbs",
    ],
}


def count_names(keep=lambda scores, weighted, across, roles: True):
    return [count_instance(*case[:3], *case[3]) for case in COUNTS if keep(*case)]


SLICED_NAMES = [count_instance(*case[:3], *case[3], sliced=True) for case in SLICED]
INSTANCES = {"count.cu": count_names() + SLICED_NAMES + LOSSES, **OTHERS}

# Changes that no result can show.
HARMLESS = {
    "atomicOr(&status->kinds": "one thread of a launch does this; the atomic is for other streams",
}
# Where a file has no `>`, a bound is moved instead.
BOUNDS = [
    ("count.cu", "blockIdx.x >= first.blocks", "blockIdx.x > first.blocks"),
    ("loading.cuh", "e + 1 < count", "e + 1 <= count"),
    ("walks.cuh", "return item < end", "return item <= end"),
    ("pairs.cuh", "truth[e] >= 0", "truth[e] > 0"),
    ("bins.cuh", "NO_CAUSE && i < bad_column", "NO_CAUSE && i <= bad_column"),
]

NAMED_LABELS = Case(scores=False, pred="int64", classes=9, faults=60, named=True, samples=(301,))
LONG_ROWS = Case(classes=2000, samples=(3,), ties=True)
CELLS = Case(MULTILABEL, 6, faults=60, ties=True)
SLICED = Case(BINARY, slices=5, ties=True)


def counts(case, **options):
    return lambda cupy: cases.check_counts(cupy, case, **options)


def infinity_is_out_of_range_but_no_nan(cupy):
    stack = Case(BINARY, probabilities=True).stack()
    stack.pred.data[0, 0] = np.inf
    assert cases.counted(GpuBackend([]), Case(BINARY).wanted(), stack)[1].cause == Cause.SCORE_RANGE


def bad_weights_are_refused(cupy):
    stack = Case(BINARY, weight="float32").stack()
    stack.weight.data[...] = -1
    with pytest.raises(BadValues):
        GpuBackend([]).areas(stack, (), False)


def cells_that_are_not_local(cupy):
    with tuned(SHARED_BYTES=32, LONE_SHARED_BYTES=32):
        cases.check_counts(cupy, NAMED_LABELS)
        cases.check_counts(cupy, replace(NAMED_LABELS, weight="int32"))


CHECKS = {
    "count.cu": [counts(NAMED_LABELS), counts(CELLS, grid=11)],
    "block.cuh": [
        counts(NAMED_LABELS),
        counts(CELLS),
        counts(Case(MULTILABEL, 24, probabilities=True), grid=11),
        cases.check_carries,
        cells_that_are_not_local,
    ],
    "values.cuh": [counts(NAMED_LABELS), infinity_is_out_of_range_but_no_nan],
    "loading.cuh": [counts(NAMED_LABELS)],
    "walks.cuh": [counts(Case(MULTILABEL, samples=(37,)))],
    "pairs.cuh": [counts(replace(NAMED_LABELS, classes=30, faults=0))],
    "argmax.cuh": [counts(Case(ties=True), top_k=(1, 2)), counts(LONG_ROWS)],
    "split_rows.cuh": [counts(LONG_ROWS)],
    "rules.cuh": [counts(replace(CELLS, probabilities=True, seed=1), grid=11)],
    "bins.cuh": [counts(CELLS)],
    "extremes.cu": [
        partial(cases.check_highest_label, case=NAMED_LABELS),
        cases.check_rising_weights,
        lambda cupy: cases.check_counts(
            cupy, replace(NAMED_LABELS, weight="float32", samples=(900,))
        ),
        bad_weights_are_refused,
        counts(replace(SLICED, weight="float64", slices=3)),
        counts(replace(SLICED, weight="float64", slices=200)),
    ],
    "amounts.cuh": [test_amounts.small_cases],
    "losses.cuh": [test_amounts.small_cases, test_amounts.split_rows_twice],
}


# Faults of other kinds, which small inputs do not show: a file, a text, its change and its check.
PLANTED = {
    "a shuffle only 16 lanes wide": (
        "bins.cuh", "flags, gap)", "flags, gap % 16)", large.one_wrong_label_in_each_place
    ),
    "a byte offset cut to 32 bits": (
        "loading.cuh", "+ place * strides[2]", "+ unsigned(place * strides[2])", large.far_offsets
    ),
    "a flush summed in 32 bits": (
        "block.cuh", "u64 sum = 0;", "unsigned sum = 0;", large.many_float_weights
    ),
    "a model's offset cut to 32 bits": (
        "loading.cuh", "source.model * view.model_stride", "int(source.model * view.model_stride)",
        large.far_offsets,
    ),
    "a class's offset cut to 32 bits": (
        "argmax.cuh", "sample.pred + begin * stride", "sample.pred + unsigned(begin * stride)",
        large.far_offsets,
    ),
    "a record that is not emptied": (
        "split_rows.cuh", "atomicExch(&record->tally, 0ull);", "", large.split_rows_twice
    ),
    "a leader that outlives its launch": (
        "argmax.cuh", "atomicExch(&record->leader, 0ull)", "atomicAdd(&record->leader, 0ull)",
        large.split_rows_twice,
    ),
    "a rank summed in 13 bits": (
        "split_rows.cuh", "all >> 3 * PART_BITS;", "all >> 3 * PART_BITS & FIELD;",
        large.high_ranks,
    ),
    "a slice's number cut to 16 bits": (
        "block.cuh", "unsigned(high[e]) << 16", "0", counts(replace(SLICED, slices=70_000))
    ),
    "a tile's cells running into the next slice's": (
        "block.cuh", "local < unsigned(job.tile_cells) ?", "true ?",
        counts(Case(MULTILABEL, 300, 1, (200,), slices=3)),
    ),
    "one scale for the weights of all slices": (
        "block.cuh", "find_first_table() + slice)", "find_first_table())",
        counts(replace(SLICED, weight="float64", slices=40)),
    ),
    "every case read from the first": (
        "loading.cuh", "outer += source.case_number;", "",
        counts(replace(SLICED, samples=(2, 1024), by="case")),
    ),
    "squares that outlive their launch": (
        "losses.cuh", "atomicExch(&record->squares[1], 0ull)", "record->squares[1]",
        test_amounts.split_rows_twice,
    ),
    "a running sum that overflows": (
        "losses.cuh", " || may_overflow", "", test_amounts.sums_past_64_bits
    ),
    "a running sum shared by slices": (
        "losses.cuh", " || weight.slice != sum.slice", "", test_amounts.running_sums_of_slices
    ),
    "a digit too large for its counter": (
        "losses.cuh", "digit >> 32 != 0 || ", "", test_amounts.rows_far_from_summing_to_one
    ),
    "too little margin at a grid's edges": (
        "rules.cuh", "margin = job.edge_margin,", "margin = job.edge_margin / 8,",
        large.scores_beside_thresholds,
    ),
}  # fmt: skip
# The same in the launch plan: a function of plan.py, a text, its change and its check.
PLANNED = {
    "local cells one short": (
        "_fit_counters", "* job.tile_cells", "* job.tile_cells - 1", large.one_cell_short
    ),
    "16-bit counters given too many rows": (
        "_share_out", "if job.halved else 1", "if False else 1", large.full_halved_counters
    ),
}  # fmt: skip
