"""A truth for each column, in which the columns that a pooled ranking leaves out are ignored."""

import numpy as np

from gpueval.backends.cpu.rows import whole_truth
from gpueval.backends.protocol import LEFT_OUT
from gpueval.inputs.array import Array
from gpueval.inputs.stack import MULTICLASS, Stack


def truth_by_column(stack: Stack, excluded: tuple[int, ...]) -> tuple[Array, Array | None]:
    codes, skipped, weights = whole_truth(stack)
    size, shape = stack.rules.classes, (1, *stack.sample_shape)
    if stack.rules.task == MULTICLASS:
        codes = codes[:, None] == np.arange(size)
    truth = codes.astype(np.int8)
    truth[:, list(excluded)] = LEFT_OUT
    if skipped is not None:
        truth[skipped] = LEFT_OUT
    weight = None if weights is None else Array(weights.reshape(shape), weights.dtype)
    return Array(truth.reshape(*shape, size), truth.dtype), weight
