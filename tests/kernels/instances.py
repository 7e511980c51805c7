"""Every kernel instance that the backend can ask for, as (file, name)."""

from itertools import product

from gpueval.backends.gpu.plan import ARGMAX, DECISIONS, GRID, KEYS, LABELS, count_instance
from gpueval.backends.gpu.ranking import WORDS

WIDTHS = ("Bits8", "Bits16", "Bits32", "Bits64")
BOTH = (False, True)
ALONE = "Nothing"
ROLES = [(ARGMAX, ALONE), (DECISIONS, ALONE), (GRID, ALONE), (ARGMAX, GRID), (DECISIONS, GRID)]

COUNTS = [
    *product(WIDTHS, BOTH, [True], [(LABELS, ALONE)]),
    *product([*WIDTHS, "Integer32"], BOTH, BOTH, ROLES),
    *product(["Bits16"], BOTH, BOTH, [(KEYS, ALONE)]),
]
SORTING = ("pack_cells", "tabulate_packed", "list_cells", "tabulate_listed", "find_starts")
# Those that read each sample's slice have one role. With weights, only labels come in runs.
SLICED = [
    (scores, weighted, adjacent, roles)
    for scores, weighted, adjacent, roles in COUNTS
    if roles[0] == LABELS or (roles in ROLES[:3] and not (weighted and adjacent))
]
OTHERS = {
    "extremes.cu": [
        *(f"highest_label<{width}>" for width in WIDTHS),
        "heaviest_weight",
        "heaviest_weights",
        "realign_limbs",
    ],
    "sorting.cu": ["gather_positives", *(f"{k}<{w}>" for k in SORTING for w in WORDS.values())],
    "amounts.cu": [f"sum_amounts<{w}, {on}>" for w in WIDTHS for on in ("false", "true")],
    "areas.cu": ["sum_areas", "list_points"],
    "readings.cu": ["best_values", "partial_areas", "crossings"],
    "resample.cu": ["draw_units", "tally_cells<false>", "tally_cells<true>"],
}


def count_names(keep=lambda scores, weighted, across, roles: True):
    return [count_instance(*case[:3], *case[3]) for case in COUNTS if keep(*case)]


SLICED_NAMES = [count_instance(*case[:3], *case[3], sliced=True) for case in SLICED]
INSTANCES = {"count.cu": count_names() + SLICED_NAMES, **OTHERS}
