"""The kernels that rank scores, and read their curves."""

from functools import partial

from gpueval.backends.gpu.ranking import WORDS
from gpueval.inputs.stack import BINARY
from tests.backends.gpu import cases, large
from tests.backends.gpu.cases import Case

SORTING = ("pack_cells", "tabulate_packed", "list_cells", "tabulate_listed", "find_starts")
INSTANCES = {
    "sorting.cu": ["gather_positives", *(f"{k}<{w}>" for k in SORTING for w in WORDS.values())],
    "areas.cu": ["sum_areas", "list_points"],
    "readings.cu": ["best_values", "partial_areas", "crossings"],
}
BOUNDS = [
    ("steps.cuh", "(last - stride >= first", "(last - stride > first"),
    ("cell.cuh", "truth > IGNORED", "truth > 0"),
    ("readings.cuh", "bound <= rate", "bound < rate"),
    ("readings.cuh", ": bound < rate", ": bound <= rate"),
    ("readings.cu", "point <= highest", "point < highest"),
    ("readings.cu", "< job.least_key", "<= job.least_key - 2"),
]
SLICED = Case(BINARY, slices=5, ties=True)
CHECKS = {
    "cell.cuh": [partial(cases.check_areas, case=Case(BINARY, ignore=-100, positives=0.7))],
    "terms.cuh": [partial(cases.check_areas, case=Case(BINARY))],
    "readings.cuh": [cases.check_readings],
    "sorting.cu": [
        partial(cases.check_areas, case=Case(BINARY, ignore=-100, positives=0.7)),
        partial(cases.check_areas, case=Case(classes=8, samples=(150,))),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
        partial(cases.check_areas, case=SLICED),
    ],
    "areas.cu": [
        partial(cases.check_areas, case=Case(BINARY)),
        partial(cases.check_curves, case=Case(BINARY, ties=True)),
    ],
    "steps.cuh": [partial(cases.check_areas, case=Case(BINARY, ties=True)), cases.check_readings],
    "readings.cu": [cases.check_readings],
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
