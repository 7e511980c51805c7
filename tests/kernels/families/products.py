"""The kernels of DeLong's and McNemar's tests."""

from functools import partial

from gpueval.backends.gpu.products import WORDS
from gpueval.inputs.stack import BINARY, MULTILABEL
from tests.backends.gpu.cases import Case
from tests.backends.gpu.products import check_placements, check_right_together, check_wide_products

BY_WORD = [f"{k}<{w}>" for k in ("list_sided_keys", "place_scores") for w in WORDS.values()]
INSTANCES = {"products.cu": [*BY_WORD, "mark_sides", "judge_rows", "sum_products"]}
BOUNDS = [
    ("products.cu", ">= job.scores", "> job.scores"),
    ("products.cu", "share >= job.warps", "share > job.warps"),
    ("products.cu", "column < truth", "column <= truth"),
    ("products.cu", "model < in.models", "model <= in.models"),
    ("products.cu", "row < job.rows", "row <= job.rows"),
    ("products.cu", "- of_earlier_models", "- 0"),
]
CHECKS = {
    "products.cu": [
        partial(check_placements, case=Case(BINARY, models=3, samples=(31,), ties=True)),
        partial(check_placements, case=Case(BINARY, samples=(130,), ties=True, ignore=-100)),
        partial(check_right_together, case=Case(samples=(99,), ties=True), top_k=(2,)),
        partial(check_right_together, case=Case(MULTILABEL, 2, ties=True, seed=1)),
    ]
}
PLANTED = {
    "products cut to 32 bits": ("products.cu", "+= product >> 32", "+= 0", check_wide_products)
}
