"""Grid and exact sweeps against brute force."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from tests import reference
from tests.reference import assert_close, assert_counts, assert_same_bits, cells_of
from tests.strategies import ANY_DTYPE, cases, thresholds


@given(cases(dtypes=ANY_DTYPE), st.lists(thresholds, min_size=1, max_size=4))
def test_a_grid_keeps_the_order_and_repeats_of_its_values(case, grid):
    sweep = case.sweep(thresholds=grid)
    assert sweep.thresholds.tolist() == grid
    assert_counts(cells_of(sweep), np.stack([case.cells(t) for t in grid], axis=-2))


@given(cases(kinds=["probabilities", "ties"]), st.sampled_from([2, 3, 5, 11]))
def test_a_count_is_an_even_grid_from_zero_to_one(case, count):
    grid, sweep = [i / (count - 1) for i in range(count)], case.sweep(thresholds=count)
    assert sweep.thresholds.tolist() == grid
    assert_counts(cells_of(sweep), np.stack([case.cells(t) for t in grid], axis=-2))


@given(cases(dtypes=ANY_DTYPE, most_rows=18))
def test_an_exact_sweep_has_a_point_for_each_distinct_score(case):
    sweep = case.sweep()
    length = sweep.tp.shape[-1]

    def distinct(entries):
        scores = [-np.inf, *sorted({entry.score for entry in entries})]
        return scores + scores[-1:] * (length - len(scores))

    def counts(entries):
        everything = reference.cells([entry._replace(score=1) for entry in entries], 0)
        later = [reference.cells(entries, score) for score in distinct(entries)[1:]]
        return [everything, *later]

    assert_same_bits(sweep.thresholds, case.each_column(distinct).astype(np.float64) + 0.0)
    assert_counts(cells_of(sweep), case.each_column(counts))


@given(cases(["binary", "multilabel"], ANY_DTYPE, most_rows=12))
def test_every_threshold_reproduces_its_counts_through_confusion(case):
    sweep = case.sweep()
    unreachable = (case.scores.astype(np.float64) == -np.inf).any()
    for point in range(int(unreachable), sweep.tp.shape[-1]):
        again = case.confusion(threshold=sweep.thresholds[..., point])
        assert_same_bits(cells_of(again), cells_of(sweep)[..., point, :])


@given(cases(dtypes=ANY_DTYPE, most_rows=18))
def test_areas_equal_pairwise_fractions(case):
    sweep = case.sweep()
    support = case.each_column(lambda entries: sum(e.weight for e in entries if e.positive))
    for name in ("roc_auc", "average_precision"):
        brute, area = getattr(reference, name), getattr(sweep, name)
        each = case.each_column(brute)
        assert_close(area(), each)
        assert_same_bits(case.evaluate([name])[name], area())
        if case.task == "binary":
            continue
        rows, weights = each.reshape(-1, case.classes), support.reshape(-1, case.classes)
        pooled = [[e for c in range(case.classes) for e in case.entries(m, c)] for m in case.models]
        expected = {
            "macro": map(reference.mean_of_defined, rows),
            "weighted": map(reference.mean_of_defined, rows, weights),
            "micro": map(brute, pooled),
        }
        for average, values in expected.items():
            assert_close(area(average), np.reshape(list(values), case.model_shape))


@given(cases(dtypes=ANY_DTYPE), st.lists(thresholds, min_size=1, max_size=6))
def test_grid_bounds_hold_the_exact_area(case, grid):
    exact, coarse = case.sweep(), case.sweep(thresholds=grid)
    for average in [None] if case.task == "binary" else [None, "macro", "micro", "weighted"]:
        area, (low, high) = exact.roc_auc(average), coarse.roc_auc_bounds(average)
        assert_same_bits(np.isnan(low), np.isnan(area))
        assert not np.any((area < low) | (area > high))
        assert not np.any((coarse.roc_auc(average) < low) | (coarse.roc_auc(average) > high))


@given(cases(), st.sampled_from([None, [0.3, 0.5]]))
def test_curves_run_from_end_to_end_and_enclose_the_areas(case, grid):
    sweep = case.sweep(thresholds=grid)
    (fpr, tpr, cuts), (precision, recall, _) = sweep.roc_curve(), sweep.pr_curve()
    defined = ~np.isnan(sweep.roc_auc())
    for rate in (fpr, tpr, recall):
        assert (rate[defined][..., [0, -1]] == [0, 1]).all()
        assert (np.diff(rate[defined]) >= 0).all()
    assert (cuts[..., 1:] <= cuts[..., :-1]).all()
    assert_close(np.trapezoid(tpr, fpr)[defined], sweep.roc_auc()[defined])
    steps = (np.diff(recall) * precision[..., 1:]).sum(axis=-1)
    assert_close(steps[defined], sweep.average_precision()[defined])


def test_integers_beyond_float64_keep_their_order(backend):
    for dtype in (np.int64, np.uint64):
        info = np.iinfo(dtype)
        scores = np.array([info.min, info.min + 1, info.max - 1, info.max], dtype)
        sweep = ge.sweep([0, 1, 0, 1], scores, task="binary")
        assert sweep.roc_auc() == 0.75
        assert sweep.tp.tolist() == [2, 2, 1, 1, 0]


def test_unsigned_zero_exceeds_a_negative_threshold(backend):
    scores = np.array([0, 1], np.uint64)
    assert ge.confusion([1, 1], scores, task="binary", threshold=-1).tp == 2
    assert ge.sweep([1, 1], scores, task="binary", thresholds=[-np.inf, 0]).tp.tolist() == [2, 1]
