"""DeLong's and McNemar's tests reduce on the GPU, to the integers that NumPy finds."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.inputs.stack import BINARY, MULTICLASS
from gpueval.inputs.values import bad_rows
from tests.emulator import ledger, machine, to_device

from .limits import tuned
from .products import check_placements, check_right_together, check_wide_products
from .strategies import cases, limits, seeded


def plain_rows(case, **changes):
    return replace(case, samples=(math.prod(case.samples),), weight=None, **changes)


def is_good(case):
    return not bad_rows(case.stack()).any()


binary_cases = cases(labels=False).map(lambda case: plain_rows(case, task=BINARY, classes=2))
shared_cases = cases().map(lambda case: plain_rows(case, own_truth=False))


@seeded(80)
@given(binary_cases.filter(is_good), limits, st.booleans())
def test_placements_are_summed_as_defined(gpu, case, limits, pairwise):
    with tuned(**limits):
        check_placements(gpu, case, pairwise and not case.own_truth)


@seeded(120)
@given(shared_cases.filter(is_good), limits, st.sampled_from([(), (1,), (3,)]))
def test_rows_right_together_are_counted_as_defined(gpu, case, limits, top_k):
    with tuned(**limits):
        check_right_together(gpu, case, top_k if case.task == MULTICLASS and case.scores else ())


def test_products_past_32_bits(gpu):
    check_wide_products(gpu)


def test_a_bad_score_is_named(gpu):
    with pytest.raises(ValueError, match=r"y_score\[1\]"):
        ge.delong(gpu.asarray([0, 1, 0]), gpu.asarray([0.1, np.nan, 0.3]))


def test_too_little_memory_says_what_to_change(emulated):
    truth = to_device(np.arange(1 << 17) % 2 == 0)
    emulated.get_default_memory_pool().free_all_blocks()
    machine.memory_limit = 1 << 20
    with pytest.raises(MemoryError, match=r"fewer models.*backend='numpy'"):
        ge.delong(truth, truth)


def compared(metric, test, **fixed):
    def call(truth, scores, **options):
        found = ge.compare(truth, scores, task=BINARY, metric=metric, test=test, **fixed | options)
        return [found.p_value, found.low, found.high, found.interval.low, found.interval.std_error]

    return call


def delong(truth, scores, **options):
    found = ge.delong(truth, scores, **options)
    return [found.estimate, found.std_error, found.low, found.high]


@pytest.mark.parametrize(
    "call",
    [
        delong,
        compared("roc_auc", "delong"),
        compared("accuracy", "mcnemar"),
        compared("roc_auc", "auto", n_resamples=4),
        compared("accuracy", "auto", n_resamples=4),
    ],
    ids=["delong", "paired", "mcnemar", "paired by default", "mcnemar by default"],
)
def test_traffic_does_not_follow_the_rows(emulated, call):
    def traffic(rows):
        random = np.random.default_rng(0)
        truth, scores = random.random(rows) < 0.4, random.random((3, rows), np.float32).round(2)
        expected = call(truth, scores, backend="numpy")
        truth, scores = to_device(truth), to_device(scores[::-1].copy())[::-1]
        call(truth, scores)  # uploads what later calls keep
        with emulated.cuda.Stream(non_blocking=True):
            ledger.reset()
            found = call(truth, scores)
        assert [a.tobytes() for a in found] == [a.tobytes() for a in expected]
        return len(ledger.syncs), ledger.bytes_to_host, ledger.bytes_to_device

    with tuned(THREADS=64):
        assert traffic(300) == traffic(1200)
