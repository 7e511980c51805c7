"""Comparisons of the rows that the GPU lists with those that NumPy does."""

import numpy as np

from gpueval.backends.encoded import Incidence, on_host
from gpueval.backends.gpu import GpuBackend
from gpueval.statistics.probabilities import Probabilities

from .cases import CPU

LOSSES = (Probabilities(log_loss=True, brier=True, bins=4),)


def assert_same(found, expected):
    """In value, since the GPU has dtypes of its own."""
    assert (found is None) == (expected is None)
    if expected is not None:
        assert found.shape == expected.shape
        assert (on_host(found) == expected).all()


def check_outcomes(cupy, case, **options):
    stack, wanted = case.stack(), case.wanted(**options)
    placed = case.placed(cupy, stack)
    gpu = GpuBackend(placed.arrays)
    with gpu.listing(placed.arrays):
        for mine, theirs in zip(
            gpu.outcomes(placed, wanted), CPU.outcomes(stack, wanted), strict=True
        ):
            assert (mine.shapes, mine.low) == (theirs.shapes, theirs.low)
            assert_same(mine.weights, theirs.weights)
            for found, expected in ((mine.cells, theirs.cells), (mine.amounts, theirs.amounts)):
                assert list(found) == list(expected)
                for name in expected:
                    assert_same(found[name], expected[name])
        found, expected = (
            gpu.truth(next(placed.by_truth())[1]),
            CPU.truth(next(stack.by_truth())[1]),
        )
        assert_same(found.codes, expected.codes)
        assert_same(found.weights, expected.weights)
        if expected.skipped is None:
            assert found.skipped is None or not found.skipped.get().any()
        else:
            assert_same(found.skipped, expected.skipped)


def check_tally(cupy):
    """Empty, short and long cells, against a dense product."""
    random = np.random.default_rng(0)
    lengths = random.choice([0, 0, 1, 2, 5, 70], 40)
    units = random.integers(0, 50, lengths.sum()).astype(np.int32)
    amounts, drawn = random.integers(1, 1 << 24, (2, len(units))), random.integers(0, 4, (35, 50))
    matrix = np.zeros((2, 50, 40), np.int64)
    np.add.at(matrix, (slice(None), units, np.arange(40).repeat(lengths)), amounts)
    incidence = Incidence(np.append(0, lengths.cumsum()), units, amounts, None)
    (found,), _ = GpuBackend([]).resampler(50, [incidence], [], ()).run(drawn)
    assert_same(found, drawn @ matrix)
