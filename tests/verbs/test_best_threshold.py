"""Operating points: the best allowed one, placed where it carries over to `confusion`."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import gpueval as ge
from gpueval import limits
from gpueval.backends.cpu import chunks
from tests import reference
from tests.reference import assert_close, assert_same_bits
from tests.strategies import ANY_DTYPE, FLOATS, cases

Y, SCORES = [0, 0, 1, 0, 1, 1], [0.125, 0.25, 0.375, 0.5, 0.75, 0.875]


def best(metric, y=Y, scores=SCORES, thresholds=None, **constraints):
    sweep = ge.sweep(y, scores, task="binary", thresholds=thresholds)
    point = sweep.best_threshold(metric, **constraints)
    return point.threshold, point.value, point.reachable


@given(cases(dtypes=ANY_DTYPE, weights=[None, "small"], most_rows=18))
def test_no_allowed_threshold_is_better(case):
    def best_recall(entries):
        points = [reference.cells(entries, t) for t in {-np.inf, *(e.score for e in entries)}]
        allowed = [tp / (tp + fn) for tp, fp, fn, _ in points if tp and 4 * tp >= 3 * (tp + fp)]
        return max(allowed, default=np.nan)

    point = case.sweep().best_threshold("recall", at_least={"precision": 0.75})
    assert_close(point.value, case.each_column(best_recall))
    assert_same_bits(point.reachable, ~np.isnan(point.value))


@given(
    cases(["binary", "multilabel"], ANY_DTYPE),
    st.sampled_from(["f1", "youden", "mcc", "balanced_accuracy", "fnr"]),
    st.sampled_from([None, [0.5, 0.0, 0.3]]),
)
def test_the_point_gives_its_value_through_confusion(case, metric, grid):
    point = case.sweep(thresholds=grid).best_threshold(metric, at_most={"fpr": 0.5})
    again = getattr(case.confusion(threshold=point.threshold), metric)()
    assert_same_bits(again[point.reachable], point.value[point.reachable])


NAMES = ["f1", "precision", "fnr", "specificity", "mcc", "kappa", "f0.3", "miou", "recall_weighted"]


def as_function(name):
    """The same metric, which is then worked out at every threshold of the sweep's own arrays."""

    def metric(sweep):
        return sweep.metric(name)

    metric.higher_is_better = name != "fnr"
    return metric


def uneven_slices(seed, rows=90):
    """Two models, with ties and with scores that no threshold lets through."""
    rng = np.random.default_rng(seed)
    y, by = rng.random((rows, 2)) < 0.4, (4 * rng.random(rows) ** 3).astype(int)
    scores = (y + rng.normal(size=(2, rows, 2))).round(seed % 3)
    scores[rng.random(scores.shape) < 0.3 * (seed % 2)] = -np.inf
    return y, scores.astype(np.float32), by


def assert_same_point(found, expected):
    for mine, theirs in zip(found, expected, strict=True):
        assert_same_bits(mine, theirs)


@given(
    st.integers(0, 1000),
    st.sampled_from(NAMES),
    st.sampled_from(NAMES),
    st.sampled_from([{}, {"exclude_classes": [0]}, {"sample_weight": np.linspace(0, 1, 90)}]),
    st.booleans(),
    st.sampled_from([64, 1 << 18]),
)
def test_the_backend_picks_what_the_whole_curve_shows(seed, name, limit, options, sliced, chunk):
    y, scores, by = uneven_slices(seed)
    options = options | {"task": "binary", "by": by if sliced else None}
    sweep = ge.sweep(y[:, 0], scores[..., 0], **options)
    with mock.patch.object(chunks, "CHUNK_VALUES", chunk):
        for bound in (0.4, np.random.default_rng(seed).random(sweep.roc_auc().shape)):
            found = sweep.best_threshold(name, {limit: bound}, {"fpr": 0.7})
            expected = sweep.best_threshold(as_function(name), {limit: bound}, {"fpr": 0.7})
            assert_same_point(found, expected)


@pytest.mark.parametrize("limit", ["recall", "fpr", "fnr", "specificity", "precision"])
@pytest.mark.parametrize("confidence", [None, 0.8])
def test_each_slice_and_label_has_the_point_of_its_own_rows_and_bound(backend, limit, confidence):
    y, scores, by = uneven_slices(2, rows=300)
    bounds = np.linspace(0.3, 0.6, 8).reshape(4, 2)
    side = "at_most" if limit in ("fpr", "fnr") else "at_least"

    def point(sweep, bound):
        return sweep.best_threshold("f1", **{side: {limit: bound}}, confidence=confidence)

    sweep = ge.sweep(y, scores, task="multilabel", by=by)
    found = point(sweep, bounds)
    assert found.reachable.any()
    for index in np.ndindex(found.value.shape):
        model, part, label = index
        rows = y[by == part, label], scores[model, by == part, label]
        alone = point(ge.sweep(*rows, task="binary", backend="numpy"), bounds[part, label])
        assert_same_point([field[index] for field in found], alone)
        assert_same_point(point(sweep[model][part][label], bounds[part, label]), alone)


def test_uneven_slices_are_not_padded_to_the_longest(monkeypatch):
    y, scores, by = uneven_slices(2, rows=300)
    sweep = ge.sweep(y[:, 0], scores[0, :, 0], task="binary", by=by)
    monkeypatch.setattr(limits, "RESULT_CELLS", 400)
    with pytest.raises(ValueError, match="pick one slice"):
        sweep.roc_curve()
    assert sweep.best_threshold("f1").reachable.all()
    assert sweep.best_threshold("f1", {"precision": 0.1}, confidence=0.6).reachable.all()
    assert (sweep.roc_auc(max_fpr=0.5) > 0.5).all()


def test_the_threshold_lies_midway_between_scores(backend):
    assert best("recall", at_least={"precision": 0.9}) == (0.625, 2 / 3, True)


def test_of_equal_values_the_highest_threshold_wins():
    assert best("accuracy") == (0.625, 5 / 6, True)
    assert best("accuracy", thresholds=[0.3, 0.7, 0.6, 0.0]) == (0.7, 5 / 6, True)


def test_a_loss_is_minimised():
    assert best("fnr") == (0.3125, 0, True)
    assert best("error") == (0.625, 1 / 6, True)


def test_either_end_keeps_the_sweeps_own_threshold():
    assert best("recall", [1, 0], [0.25, 0.75]) == (-np.inf, 1, True)
    assert best("specificity", [1, 0], [0.25, 0.75]) == (0.75, 1, True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_adjacent_scores_are_split_on_the_lower(dtype):
    for start in (0.0, 0.3, 0.5):
        bits = np.array([start], dtype).view(f"u{dtype.itemsize}")
        scores = np.concatenate([bits, bits + 1]).view(dtype)
        assert best("accuracy", [0, 1], scores) == (float(scores[0]), 1, True)


def test_constraints_that_cannot_be_met():
    threshold, value, reachable = best("f1", at_least={"precision": 1, "recall": 1})
    assert threshold == np.inf and np.isnan(value) and not reachable


def test_a_function_may_be_the_metric():
    assert best(lambda s: s.tp - 5 * s.fp) == (0.625, 2, True)


def test_a_grid_can_choose_one_threshold_for_all_labels():
    y, scores = [[0, 0], [1, 1]], [[0.2, 0.4], [0.6, 0.8]]
    sweep = ge.sweep(y, scores, task="multilabel", thresholds=[0.3, 0.5, 0.7])
    assert tuple(sweep.best_threshold("f1_macro")) == (0.5, 1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "roc_auc"}, "roc_auc.*count metric"),
        ({"metric": "recal"}, "recal.*'recall'"),
        ({"metric": "f1", "at_least": 0.9}, "at_least is 0.9.*mapping"),
        ({"metric": "f1", "at_most": {"fpr": np.nan}}, "at_most.*NaN"),
        ({"metric": "f1", "at_least": {"recall": [0.1, 0.2]}}, "at_least.*shape"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        best(**arguments)


def ranked(rows=400):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % 4 == 0
    return y, 2.5 * y + rng.normal(size=rows)


@pytest.mark.parametrize("thresholds", [None, np.random.default_rng(0).uniform(-3, 6, 4000)])
def test_a_sure_recall_or_fpr_is_an_order_statistic(thresholds, backend):
    y, scores = ranked()
    cut = best("precision", y, scores, thresholds, at_least={"recall": 0.9}, confidence=0.95)[0]
    assert (scores[y] > cut).sum() == stats.binom.isf(0.05, 100, 0.9) + 1
    cut = best("recall", y, scores, thresholds, at_most={"fpr": 0.1}, confidence=0.95)[0]
    assert (scores[~y] > cut).sum() <= stats.binom.ppf(0.05, 300, 0.1) - 1


@pytest.mark.parametrize(("positives", "reachable"), [(28, False), (29, True)])
def test_too_few_rows_cannot_promise_a_recall(positives, reachable):
    y = np.arange(100) < positives  # 0.9 ** 28 is above 0.05, and 0.9 ** 29 below
    assert best("f1", y, 1.0 * y, at_least={"recall": 0.9}, confidence=0.95)[2] == reachable


@pytest.mark.parametrize("name", ["precision", "f1", "mcc", "accuracy", "f1_macro", "recall_micro"])
def test_a_sure_constraint_is_met_with_a_margin_that_shrinks_with_the_rows(name):
    margins = []
    for rows in (1000, 30_000):
        y, scores = ranked(rows)
        truth, both = np.stack([y, y], 1), np.stack([scores, scores + 0.1], 1)
        sweep = ge.sweep(truth, both, task="multilabel", thresholds=np.linspace(6, -3, 2000))
        goal = "recall_macro" if name == "f1_macro" else "fpr_micro" if "_" in name else "recall"
        point = sweep.best_threshold(goal, at_least={name: 0.6}, confidence=0.95)
        met = ge.evaluate(
            truth,
            both,
            task="multilabel",
            metrics="hamming_loss" if name == "accuracy" else name,
            threshold=point.threshold,
        )
        (value,) = met.values()
        margins.append(np.min(1 - value if name == "accuracy" else value) - 0.6)
    assert 0 < margins[1] < margins[0] / 2 < 0.06


@pytest.mark.parametrize(
    ("weights", "options", "message"),
    [
        (None, {}, "there are none"),
        (None, {"at_least": {"recall": 0.5}, "confidence": 95}, "confidence is 95"),
        (None, {"at_most": {(lambda s: s.fp): 1}}, "is a function"),
        (np.full(6, 0.5), {"at_least": {"recall": 0.5}}, "float sample_weight"),
    ],
)
def test_a_confidence_that_cannot_be_kept_is_refused(weights, options, message):
    sweep = ge.sweep(Y, SCORES, task="binary", sample_weight=weights)
    with pytest.raises(ValueError, match=message):
        sweep.best_threshold("f1", **{"confidence": 0.9} | options)
