"""The kernels that list rows, and count them in each resample."""

from functools import partial

from gpueval.inputs.stack import BINARY, MULTILABEL
from tests.backends.gpu.cases import Case
from tests.backends.gpu.listing import LOSSES, check_outcomes, check_tally

INSTANCES = {
    "outcomes.cu": ["list_truth", "list_outcomes"],
    "tally.cu": ["tally_cells<false>", "tally_cells<true>"],
}
BOUNDS = [
    ("outcomes.cu", "number >= in.samples", "number > in.samples"),
    ("outcomes.cu", "column < truth", "column <= truth"),
    ("outcomes.cu", "found.ahead < __ldg", "found.ahead <= __ldg"),
    ("outcomes.cu", "other < found.top_class", "other > found.top_class"),
    ("tally.cu", "<= begin", "< begin - 1"),
    ("tally.cu", "begin == __ldg(job.starts + cell) && ", ""),
    ("tally.cu", " && end == cell_end", ""),
]
TIED = {"samples": (60,), "ties": True, "probabilities": True}
CHECKS = {
    "outcomes.cu": [
        partial(
            check_outcomes, case=Case(classes=7, ignore=-100, **TIED), top_k=(2,), others=LOSSES
        ),
        partial(check_outcomes, case=Case(MULTILABEL, weight="float32", **TIED)),
        partial(check_outcomes, case=Case(BINARY, **TIED)),
    ],
    "tally.cu": [check_tally],
}
