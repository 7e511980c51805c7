"""Rankings that are made and resampled on the GPU give NumPy's bits, and stay there."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.gpu import GpuBackend
from gpueval.backends.protocol import EACH, PAIRS, POOLED
from gpueval.formulas.readings import (
    BestValue,
    CountFormula,
    EqualError,
    PartialArea,
    Read,
    TopPrecision,
)
from gpueval.inputs.stack import BINARY, MULTICLASS
from gpueval.inputs.values import bad_rows
from gpueval.numerics.areas import PR, ROC, AreaSums
from tests.emulator import ledger

from .cases import CPU, Case, some_draws
from .limits import tuned
from .strategies import cases, limits, seeded

RECALL, FPR = CountFormula("recall", True), CountFormula("fpr", False)
READINGS = (
    BestValue(RECALL, FPR, False, (0.0, 0.1, 0.5, 1.0)),
    BestValue(CountFormula("mcc", True)),
    BestValue(RECALL),
    BestValue(FPR),
    PartialArea(0.3),
    EqualError(),
    TopPrecision(7),
)


def resampled(backend, stack, mode, units, count, grid, readings, draws):
    rankings = backend.rankings(stack, mode, units, grid, False, readings)
    parts = backend.resampler(count, [], rankings, (ROC, PR)).run(draws)[1]
    if readings:
        read = Read.concatenate(parts, axis=1)
        return [np.where((read.positives + read.negatives > 0)[..., None], read.values, np.nan)]
    sums = AreaSums.concatenate(parts, axis=1)
    # Under float weights NumPy scales each slice by a power of two.
    return [sums.roc, sums.pr, np.frexp(sums.positives)[0], np.frexp(sums.negatives)[0]]


def check_rankings(cupy, case, mode=EACH, grid=None, readings=(), groups=0, resamples=3):
    stack, random = case.stack(), np.random.default_rng(case.seed)
    placed, count = case.placed(cupy, stack), groups or stack.samples
    units = random.integers(groups, size=stack.samples, dtype=np.int32) if groups else None
    draws = some_draws(random, count, resamples, largest_block=128)
    shared = count, None if grid is None else np.array(grid), readings, draws
    found = resampled(GpuBackend(placed.arrays), placed, mode, units, *shared)
    for mine, theirs in zip(found, resampled(CPU, stack, mode, units, *shared), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def rankable(**changes):
    either = st.one_of(cases(labels=False), cases(labels=False, sliced=True))
    small = either.map(lambda case: replace(case, classes=min(case.classes, 5), **changes))
    return small.filter(lambda case: not bad_rows(case.stack()).any())


@seeded(150)
@given(
    st.one_of(
        st.tuples(rankable(), st.sampled_from([EACH, POOLED])),
        st.tuples(rankable(task=MULTICLASS), st.just(PAIRS)),
    ),
    st.sampled_from([None, None, [0.5], [-1.0, 0.0, 0.25, 1.0], [-np.inf, 0.3, np.inf]]),
    st.sampled_from([(), READINGS]),
    st.sampled_from([0, 0, 9]),
    st.sampled_from([1, 3, 33]),
    limits,
)
def test_resampled_rankings_equal_numpy(gpu, ranked, grid, readings, groups, resamples, limits):
    case, mode = ranked
    if case.stack().samples:
        with tuned(**limits):
            check_rankings(gpu, case, mode, grid, readings * (mode != PAIRS), groups, resamples)


@seeded(30)
@given(rankable(task=MULTICLASS), limits)
def test_one_vs_one_equals_numpy(gpu, case, limits):
    stack = case.stack()
    placed = case.placed(gpu, stack)
    with tuned(**limits):
        found = GpuBackend(placed.arrays).one_vs_one(placed)
    np.testing.assert_array_equal(found, CPU.one_vs_one(stack), strict=True)


def test_pairs_too_many_for_one_sort_go_through_the_host(gpu):
    with tuned(PAIRED_CELLS=100):
        check_rankings(gpu, Case(samples=(60,)), PAIRS, groups=9)


def test_long_rankings_and_ties_that_span_segments(gpu):
    for ties in (False, True):
        check_rankings(gpu, Case(BINARY, models=1, samples=(70_000,), ties=ties), resamples=2)


@pytest.mark.parametrize(
    ("call", "task", "options"),
    [
        (ge.bootstrap, "binary", {"metrics": ["roc_auc", "average_precision"]}),
        (ge.bootstrap, "binary", {"metrics": ["recall@fpr<=0.1", "eer", "roc_auc@fpr<=0.2"]}),
        (ge.bootstrap, "binary", {"metrics": "roc_auc", "thresholds": 11}),
        (ge.compare, "binary", {"metric": "average_precision"}),
        (ge.bootstrap, "multiclass", {"metrics": ["roc_auc_macro", "roc_auc_ovo"]}),
        (ge.evaluate, "multiclass", {"metrics": "roc_auc_ovo"}),
    ],
)
def test_what_comes_back_does_not_grow_with_the_rows(emulated, call, task, options):
    def traffic(rows):
        random = np.random.default_rng(0)
        y = random.integers(2 if task == "binary" else 3, size=rows)
        scores = random.random((2, rows) if task == "binary" else (2, rows, 3), np.float32)
        arrays = emulated.asarray(y), emulated.asarray(scores)
        ledger.reset()
        call(*arrays, task=task, **options, **({} if call is ge.evaluate else {"n_resamples": 8}))
        return ledger.bytes_to_host, len(ledger.syncs)

    assert traffic(300) == traffic(1500)


def test_named_models_take_the_sorts_of_one_array(emulated):
    random = np.random.default_rng(0)
    y, scores = random.integers(2, size=200), random.random((4, 200), np.float32)
    options = {"task": "binary", "metrics": "roc_auc", "n_resamples": 8}
    expected = ge.bootstrap(y, scores, backend="numpy", **options)["roc_auc"].samples
    named = {"a": emulated.asarray(scores[0]), "b": scores[1], "c": scores[2], "d": scores[3]}
    ledger.reset()
    found = ge.bootstrap(emulated.asarray(y), named, **options)["roc_auc"].samples
    assert sum("sort" in name for name in ledger.launch_names) == 2
    np.testing.assert_array_equal(found, expected)


def test_a_bad_score_among_joined_models_is_named(gpu):
    named = {"a": gpu.asarray([0.1, 0.2, 0.3]), "b": gpu.asarray([0.1, np.nan, 0.3])}
    with pytest.raises(ValueError, match=r"y_pred\['b'\]\[1\]"):
        ge.evaluate([0, 1, 1], named, task="binary", metrics="roc_auc")
