"""The kernels that draw resamples and rank them."""

from dataclasses import replace
from functools import partial

from gpueval.backends.gpu.walking import VISITORS
from gpueval.backends.protocol import PAIRS
from gpueval.inputs.stack import BINARY
from tests.backends.gpu import cases
from tests.backends.gpu.cases import Case
from tests.backends.gpu.test_resampled_rankings import READINGS, check_rankings
from tests.backends.gpu.test_resampler import check_bad_picks, check_picks

LIMBS = (1, 3, 5)
INSTANCES = {
    "resample.cu": ["draw_units", "count_picks"],
    "entries.cu": ["list_scores", "write_entries"],
    "walking.cu": [
        *(f"sum_segments<{limbs}>" for limbs in LIMBS),
        *(f"walk_segments<{n}, {v}>" for n in LIMBS for v in ["AreaVisitor", *VISITORS.values()]),
    ],
}
TIED = Case(BINARY, samples=(90,), ties=True, ignore=-100)
CURVES = partial(check_rankings, case=TIED, readings=READINGS)
ON_A_GRID = partial(CURVES, grid=[0.0, 0.25, 0.5])
SPARSE = Case(BINARY, samples=(30,), slices=40)
AREAS = partial(check_rankings, case=TIED)
CHECKS = {
    "resample.cu": [lambda cupy: cases.check_resamples(), check_picks, check_bad_picks],
    "multiplicities.cuh": [AREAS],
    "entries.cuh": [AREAS],
    "entries.cu": [AREAS, ON_A_GRID, partial(ON_A_GRID, case=SPARSE)],
    "walking.cu": [AREAS, CURVES],
}
BOUNDS = [
    ("entries.cu", "ranking(place) < number", "ranking(place) <= number"),
    ("entries.cuh", "bits >> 33", "bits >> 32"),
    ("walking.cu", "place < end", "place <= end"),
    ("walking.cu", "first_of(i + 1) <= number", "first_of(i + 1) < number"),
]
PLANTED = {
    "a tie that starts anew in each segment": (
        "walking.cu", "segment.begin > tie)", "segment.begin < tie)",
        partial(check_rankings, case=Case(BINARY, samples=(2000,), ties=True)),
    ),
    "a unit's number cut to 16 bits": (
        "entries.cuh", "unsigned(bits) / 2", "unsigned(bits) / 2 % 65536",
        partial(check_rankings, case=Case(BINARY, models=1, samples=(70_000,)), resamples=1),
    ),
    "a point that no threshold gives": (
        "walking.cu", "(lowest && __ldg(", "(false && __ldg(", ON_A_GRID
    ),
    "a tie that spans two rankings": (
        "entries.cu", "&& ranking(one) == ranking(other)", "",
        partial(check_rankings, case=replace(SPARSE, pred="int64", probabilities=True)),
    ),
    "a pair's positive with the other class's score": (
        "entries.cu", "if (positive) score +=", "if (false) score +=",
        partial(check_rankings, case=Case(samples=(40,)), mode=PAIRS),
    ),
}  # fmt: skip
