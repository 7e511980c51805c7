"""Checks of the sums for DeLong's and McNemar's tests, against their definitions."""

import numpy as np

from gpueval.backends.gpu import GpuBackend
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL, Rules, Stack
from gpueval.numerics.keys import order_keys, threshold_keys

from .cases import CPU


def classes_of(array, rules, ignore=None):
    """With -1 for what is ignored."""
    labels = array.numbers().astype(np.float64)
    classes = np.full(labels.shape, -1)
    for number, value in enumerate(rules.values or range(rules.label_count)):
        classes[labels == value] = number
    return classes if ignore is None else np.where(labels == ignore, -1, classes)


def check_placements(cupy, case, pairwise=True):
    stack = case.stack()
    truths = classes_of(stack.truth, stack.rules, stack.rules.ignore)
    keys, of_sides = order_keys(stack.pred.stored(), stack.pred.dtype), [[], []]
    for truth, scores in zip(np.broadcast_to(truths, keys.shape), keys, strict=True):
        for found, side in zip(of_sides, (1, 0), strict=True):
            ours, others = scores[truth == side, None], scores[truth == 1 - side]
            found.append((ours > others).sum(axis=1) + (ours >= others).sum(axis=1))
    expected = [
        [[len(one) for one in side] for side in of_sides],
        [[one.sum() for one in side] for side in of_sides],
        [[[a @ b for b in side] if pairwise else a @ a for a in side] for side in of_sides],
    ]
    for backend, given in ((GpuBackend([]), case.placed(cupy, stack)), (CPU, stack)):
        stacks = [given.part(slice(1)), given.part(slice(1, None))][: case.models]
        assert [field.tolist() for field in backend.placement_sums(stacks, pairwise)] == expected


def check_right_together(cupy, case, top_k=()):
    stack, wanted = case.stack(), case.wanted(top_k=top_k)
    rules, dtype = stack.rules, stack.pred.dtype
    truth = classes_of(stack.truth, rules, rules.ignore)[0]
    keys, known = order_keys(stack.pred.stored(), dtype), truth >= 0
    if not rules.scores:
        right = classes_of(stack.pred, rules) == truth
    elif rules.task == MULTICLASS:
        best_first = np.argsort(~keys, axis=2, kind="stable")
        right = (best_first[:, :, : max(top_k, default=1)] == truth[:, None]).any(axis=2)
    elif rules.task == MULTILABEL:
        agrees = (keys > threshold_keys(wanted.threshold, dtype)[:, None]) == truth
        right, known = (agrees | ~known).all(axis=2), known.any(axis=1)
    else:
        right = (keys > threshold_keys(wanted.threshold, dtype)) == truth
    right = np.vstack([right, known])[:, known].astype(np.int64)
    for backend, given in ((GpuBackend([]), case.placed(cupy, stack)), (CPU, stack)):
        parts = [slice(1), slice(1, None)][: case.models]
        jobs = [(given.part(models), wanted.for_models(models)) for models in parts]
        assert backend.right_together(jobs).tolist() == (right @ right.T).tolist()


def check_wide_products(cupy):
    """Placements past 2^16 have products past 2^32."""
    half = 35_000
    ranks = gpu_array(cupy.arange(2 * half)[None])
    stack = Stack(gpu_array(cupy.arange(2 * half)[None] >= half), ranks, None, Rules(BINARY, 2))
    sums = GpuBackend([]).placement_sums([stack], pairwise=False)
    assert sums.products.tolist() == [[half * (2 * half) ** 2], [0]]
