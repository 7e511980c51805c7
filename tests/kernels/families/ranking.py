"""The kernels that rank scores, and read their curves."""

from functools import partial

from gpueval.backends.gpu.steps import WORDS
from gpueval.inputs.stack import BINARY
from tests.backends.gpu import cases, large
from tests.backends.gpu.cases import Case

SORTING = ("list_cells", "tabulate_listed", "find_starts")
SCORES = ("Bits8", "Bits16", "Bits32", "Integer32", "Bits64")
INSTANCES = {
    "packing.cu": [
        *(f"pack_cells<{scores}, {word}>" for scores in SCORES for word in WORDS.values()),
        *(f"mask_words<{word}>" for word in WORDS.values()),
    ],
    "sorting.cu": [
        "gather_positives",
        *(f"{kernel}<{word}>" for kernel in SORTING for word in WORDS.values()),
    ],
    "areas.cu": ["sum_areas", "sum_masked_areas", "list_points"],
    "readings.cu": ["best_values", "leading_points", "best_points", "partial_areas", "crossings"],
}
BOUNDS = [
    ("steps.cuh", "(last - stride >= first", "(last - stride > first"),
    ("cell.cuh", "truth > IGNORED", "truth > 0"),
    ("readings.cuh", "bound <= rate", "bound < rate"),
    ("readings.cuh", ": bound < rate", ": bound <= rate"),
    ("readings.cu", "point <= end", "point < end"),
    ("readings.cu", "< steps.least_key", "<= steps.least_key - 2"),
    ("readings.cu", "point < other_point", "other_point < point"),
    ("readings.cu", "value < bound", "value <= bound"),
    ("readings.cu", "bound < value", "bound <= value"),
    ("packing.cu", "magnitude < top", "magnitude <= top"),
    ("packing.cu", "gap < magnitude", "gap <= magnitude"),
    ("packing.cu", "e >= count", "e > count"),
    ("areas.cu", "stop == end ? last : 0", "0"),
]
SLICED = Case(BINARY, slices=5, ties=True)
WEIGHTED = Case(BINARY, weight="int64", ties=True)
SHORT_TIES = Case(BINARY, models=40, samples=(8,), pred="bool", weight="int64", own_truth=True)
CHECKS = {
    "cell.cuh": [partial(cases.check_curves, case=Case(BINARY, ignore=-100, positives=0.7))],
    "terms.cuh": [partial(cases.check_areas, case=WEIGHTED)],
    "readings.cuh": [cases.check_readings],
    "packing.cu": [
        partial(cases.check_areas, case=Case(BINARY, ignore=-100, ties=True)),
        cases.check_bad_values_are_refused,
        cases.check_squeezed_keys,
    ],
    "sorting.cu": [
        partial(cases.check_areas, case=Case(classes=8, samples=(150,))),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
        partial(cases.check_areas, case=SLICED),
    ],
    "areas.cu": [
        partial(cases.check_areas, case=WEIGHTED),
        cases.check_rankings_that_meet,
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
    ],
    "steps.cuh": [partial(cases.check_areas, case=SHORT_TIES), cases.check_readings],
    "readings.cu": [
        cases.check_readings,
        partial(cases.check_best_points, case=SLICED, objective="fpr", limits=[("fnr", False, 1)]),
        partial(cases.check_best_points, case=SLICED, objective="recall"),
        partial(
            cases.check_best_points, case=SLICED, limits=[("recall", True, 0)], objective="fpr"
        ),
    ],
}
PLANTED = {
    "negatives masked to 16 bits": (
        "steps.cuh", "positives & 0xffffffff", "positives & 0xffff", large.long_ranking
    ),
    "a point that spans two slices": (
        "sorting.cu", "job.tags[i + 1] != job.tags[i]", "false",
        partial(cases.check_curves, case=SLICED),
    ),
}  # fmt: skip
