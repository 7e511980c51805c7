"""The metrics of a curve: against `best_threshold`, exact arithmetic, and a plain loop."""

import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

import gpueval as ge
from gpueval.formulas.counts import PER_CLASS, PER_MODEL

COUNT_METRICS = [*PER_CLASS, *PER_MODEL, "f2", "f0.3", "sensitivity", "dice"]
BOUNDS = [0, 0.1, 0.25, 1 / 3, 0.5, 0.75, 0.9, 1]
OTHERS = ["eer", "precision@1", "roc_auc@fpr<=0.3", "roc_curve", "pr_curve"]
GRIDS = [None, None, 5, [0.5], [0.7, 0.2, 0.4]]

# (objective, constraint, whether it is "at least", bound), with no constraint now and then.
choices = st.tuples(
    st.sampled_from(COUNT_METRICS) | st.sampled_from(["recall", "specificity", "precision"]),
    st.sampled_from([None, *COUNT_METRICS]) | st.sampled_from(["fpr", "recall", "fnr"]),
    st.booleans(),
    st.sampled_from(BOUNDS),
)


def name_of(choice, average=""):
    objective, constraint, at_least, bound = choice
    if constraint is None:
        return f"best_{objective}{average}"
    return f"{objective}{average}@{constraint}{'>=' if at_least else '<='}{bound!r}"


def best_value(sweep, choice):
    objective, constraint, at_least, bound = choice
    limits = (
        {} if constraint is None else {"at_least" if at_least else "at_most": {constraint: bound}}
    )
    return sweep.best_threshold(objective, **limits).value


@st.composite
def problems(draw):
    """The truth, two models' scores with many ties, the weights, and the options."""
    rng = np.random.default_rng(draw(st.integers(0, 1 << 20)))
    task = draw(st.sampled_from(["binary", "binary", "multiclass", "multilabel"]))
    rows, levels = draw(st.sampled_from([1, 4, 12, 90])), draw(st.sampled_from([1, 4, 1000]))
    columns, options = () if task == "binary" else (3,), {"task": task}
    y = rng.integers(0, 3, rows) if task == "multiclass" else rng.integers(0, 2, (rows, *columns))
    scores = rng.integers(0, levels + 1, (2, rows, *columns)) / levels
    options["thresholds"] = draw(st.sampled_from(GRIDS))
    if task == "multiclass":
        options |= {"num_classes": 3, "raw_scores": True}
    if options["thresholds"] != 5 and draw(st.booleans()):
        scores[rng.random(scores.shape) < 0.15] = -np.inf
    if task == "multilabel" and draw(st.booleans()):
        y[1:][rng.random(y[1:].shape) < 0.2], options["ignore_index"] = -1, -1
    weights = {
        "none": None,
        "whole": rng.integers(0, 4, rows) << draw(st.sampled_from([0, 30])),
        "float": rng.lognormal(0, 2, rows) * (rng.random(rows) < 0.9),
    }[draw(st.sampled_from(["none", "none", "whole", "float"]))]
    if weights is not None:
        weights[0] += 1
    return y, scores.astype(draw(st.sampled_from(["f4", "f8"]))), weights, options


def some(weights, rows):
    return None if weights is None else weights[rows]


@given(problems(), st.lists(choices, min_size=1, max_size=3))
def test_a_name_equals_its_best_threshold_call_in_any_row_order(backend, problem, chosen):
    y, scores, weights, options = problem
    sweep = ge.sweep(y, scores, sample_weight=weights, backend="numpy", **options)
    order = np.random.default_rng(0).permutation(len(y))
    names = [*map(name_of, chosen), "roc_curve", "pr_curve", "roc_auc@fpr<=0.3"]
    options |= {"sample_weight": some(weights, order), "backend": backend}
    report = ge.evaluate(y[order], scores[:, order], metrics=names, **options)
    for choice in chosen:
        assert_array_equal(report[name_of(choice)], best_value(sweep, choice))
    for i in (0, 7, 25, 50, 99, 100):
        roc, pr = ("recall", "fpr", False, i / 100), ("precision", "recall", True, i / 100)
        assert_array_equal(report["roc_curve"][..., i], best_value(sweep, roc))
        assert_array_equal(report["pr_curve"][..., i], best_value(sweep, pr))
    assert_array_equal(report["roc_auc@fpr<=0.3"], sweep.roc_auc(max_fpr=0.3))


@given(problems(), choices, st.sampled_from([None, *OTHERS]), st.data())
def test_given_resamples_equal_a_plain_loop(backend, problem, choice, other, data):
    y, scores, weights, options = problem
    averages = [""] + ["_macro", "_weighted", "_micro"] * (options["task"] != "binary")
    average = data.draw(st.sampled_from(averages))
    names = [name_of(choice, average), "roc_auc" + average]
    if other is not None:
        first, at, rest = other.partition("@")
        names.append(first + average + at + rest)
    draws = np.random.default_rng(1).integers(0, len(y), (5, len(y)))
    draws[:, 0] = 0  # so that each resample has a row for precision@1
    options |= {"metrics": names, "zero_division": 0}
    found = ge.bootstrap(
        y, scores, sample_weight=weights, resamples=draws, backend=backend, **options
    )
    for number, rows in enumerate(draws):
        given = y[rows], scores[:, rows]
        plain = ge.evaluate(*given, sample_weight=some(weights, rows), backend="numpy", **options)
        for name in names:
            assert_array_equal(found[name].samples[..., number], plain[name], err_msg=name)


@pytest.mark.parametrize("objective", COUNT_METRICS)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_count_metric_is_chosen_again_in_each_resample(backend, objective, weighted):
    rng = np.random.default_rng(2)
    y = rng.random(2500) < 0.3
    scores, weights = (y + rng.normal(size=2500)).round(3), rng.random(2500) if weighted else None
    draws = rng.integers(0, 2500, (3, 2500))
    for choice in [(objective, None, True, 0), ("fpr", objective, True, 0.3)]:
        options = {"task": "binary", "metrics": name_of(choice), "backend": backend}
        (found,) = ge.bootstrap(
            y, scores, sample_weight=weights, resamples=draws, **options
        ).values()
        sweeps = (
            ge.sweep(
                y[i], scores[i], task="binary", sample_weight=some(weights, i), backend="numpy"
            )
            for i in draws
        )
        assert_array_equal(found.samples, [best_value(sweep, choice) for sweep in sweeps])


@given(problems(), choices, st.sampled_from(OTHERS))
def test_a_slice_has_the_bits_of_its_rows_alone(backend, problem, choice, other):
    y, scores, weights, options = problem
    ids, draws = np.arange(len(y)) % 3, np.random.default_rng(3).integers(0, len(y), (2, len(y)))
    draws[0] = np.arange(len(y))
    if weights is not None and weights.dtype.kind == "f":
        weights = (weights + 1) * 1e30**ids  # each slice has a scale of its own
    names = [name_of(choice), other]
    options |= {"metrics": names, "zero_division": np.nan}
    report = ge.bootstrap(
        y, scores, sample_weight=weights, by=ids, resamples=draws, backend=backend, **options
    )
    for number, drawn in enumerate(draws):
        for place in report.slices:
            rows = drawn[ids[drawn] == place]
            alone = ge.evaluate(
                y[rows],
                scores[:, rows],
                sample_weight=some(weights, rows),
                backend="numpy",
                **options,
            )
            for name in names:
                assert_array_equal(report[name].samples[:, place, ..., number], alone[name])
                if number == 0:
                    assert_array_equal(report[name].estimate[:, place], alone[name])


@given(problems(), choices)
def test_a_meter_equals_one_evaluate(backend, problem, choice):
    y, scores, weights, options = problem
    options |= {"metrics": [name_of(choice), *OTHERS], "backend": backend}
    meter = ge.Meter(**options)
    for rows in np.array_split(np.arange(len(y)), 2):
        meter.update(y[rows], scores[:, rows], some(weights, rows))
    whole = ge.evaluate(y, scores, sample_weight=weights, **options)
    for name, value in pickle.loads(pickle.dumps(meter)).compute().items():
        assert_array_equal(value, whole[name])


def test_dask_chunks_are_read_on_a_grid():
    array = pytest.importorskip("dask.array")
    rng = np.random.default_rng(4)
    y, scores = rng.integers(0, 2, 500), rng.random(500)
    chunked, names = [array.from_array(x, 120) for x in (y, scores)], ["best_f1", *OTHERS]
    whole = ge.evaluate(y, scores, task="binary", metrics=names, thresholds=50)
    for name, value in ge.evaluate(*chunked, task="binary", metrics=names, thresholds=50).items():
        assert_array_equal(value, whole[name])
    options = {"task": "binary", "metrics": names, "thresholds": 50, "n_resamples": 20}
    for name, found in ge.bootstrap(*chunked, **options).items():
        assert_array_equal(found.estimate, whole[name])
        assert np.all(found.low <= found.estimate) and np.ptp(found.samples) > 0
    with pytest.raises(ValueError, match="thresholds="):
        ge.evaluate(*chunked, task="binary", metrics="eer")


rows_with_ties = st.lists(
    st.tuples(st.booleans(), st.integers(0, 6), st.integers(1, 3)), min_size=2, max_size=25
).filter(lambda rows: len({row[0] for row in rows}) == 2)


@given(rows_with_ties, st.integers(1, 75))
def test_eer_top_precision_and_partial_area_match_exact_arithmetic(rows, k):
    y, scores, weights = map(np.array, zip(*rows, strict=True))
    k = 1 + k % int(weights.sum())
    counts = [
        (int(weights[y & (scores >= cut)].sum()), int(weights[~y & (scores >= cut)].sum()))
        for cut in range(7, -1, -1)
    ]
    positives, negatives = counts[-1]
    rates = [(Fraction(fp, negatives), 1 - Fraction(tp, positives)) for tp, fp in counts]
    (x, miss), (x2, miss2) = next(pair for pair in pairwise(rates) if pair[1][0] >= pair[1][1])
    eer = x + (x2 - x) * (miss - x) / ((x2 - x) - (miss2 - miss))
    # Each place holds the mean truth of the rows tied there.
    y, scores = y.repeat(weights), scores.repeat(weights)
    top = [
        Fraction(int(y[scores == s].sum()), int((scores == s).sum())) for s in np.sort(scores)[-k:]
    ]

    y, scores, weights = map(np.array, zip(*rows, strict=True))
    names = ["eer", f"precision@{k}", "roc_auc@fpr<=0.2"]
    found = ge.evaluate(y, 1.0 * scores, task="binary", metrics=names, sample_weight=weights)
    partial = roc_auc_score(y, scores, sample_weight=weights, max_fpr=0.2)
    assert list(found.values()) == pytest.approx([eer, sum(top) / k, partial], abs=1e-12, rel=0)


def test_averages_are_over_classes_with_their_own_thresholds():
    rng = np.random.default_rng(5)
    y = rng.random((200, 4)) < [0.1, 0.2, 0.4, 0.5]
    scores, options = y + rng.normal(size=y.shape), {"task": "multilabel"}
    names = [f"recall{average}@fpr<=0.1" for average in ("", "_macro", "_weighted", "_micro")]
    each, macro, weighted, micro = ge.evaluate(y, scores, metrics=names, **options).values()
    assert macro == pytest.approx(each.mean())
    assert weighted == pytest.approx(np.average(each, weights=y.sum(axis=0)))
    assert (
        micro == ge.evaluate(y.ravel(), scores.ravel(), task="binary", metrics=names[0])[names[0]]
    )

    options |= {"metrics": names[1:], "resamples": rng.integers(0, 200, (3, 200))}
    without = ge.bootstrap(y[:, 1:], scores[:, 1:], **options)
    for name, found in ge.bootstrap(y, scores, exclude_classes=[0], **options).items():
        assert found.estimate == pytest.approx(without[name].estimate)
        assert found.samples == pytest.approx(without[name].samples)


@pytest.mark.parametrize("seed", range(20))
def test_a_lone_short_model_has_the_bits_of_one_among_others(seed):
    rng = np.random.default_rng(seed)
    y, scores = rng.random(12) < seed / 19, rng.choice([-np.inf, -0.0, 0, 0.5, np.inf], (2, 12))
    options = {"task": "binary", "metrics": [*OTHERS, "best_f1", "fpr@recall>=1"]}
    alone, both = ge.evaluate(y, scores[0], **options), ge.evaluate(y, scores, **options)
    for name in both:
        assert_array_equal(alone[name], both[name][0])


@pytest.mark.parametrize(
    ("y", "score", "place"), [(2, 0.5, "y_true"), (-1, 0.5, "y_true"), (1, np.nan, "y_pred")]
)
def test_a_short_curve_refuses_bad_values(y, score, place):
    with pytest.raises(ValueError, match=place):
        ge.evaluate([0, 1, y], [0.1, 0.7, score], task="binary", metrics="eer")


def test_a_resample_with_no_positives_is_undefined():
    y, scores, draws = [1, 0, 0, 0], [0.9, 0.1, 0.2, 0.3], [[0, 1, 2, 3], [1, 1, 2, 3]]
    names = ["recall@fpr<=0.1", "specificity@recall>=0", "eer"]
    for found in ge.bootstrap(y, scores, task="binary", metrics=names, resamples=draws).values():
        assert found.n_undefined == 1 and not np.isnan(found.samples[0])


def test_a_comparison_knows_which_way_is_better():
    rng = np.random.default_rng(6)
    y = rng.random(400) < 0.4
    models = {"weak": 0.3 * y + rng.normal(size=400), "strong": 3 * y + rng.normal(size=400)}
    for name in ("eer", "fpr@recall>=0.9", "recall@fpr<=0.1", "best_mcc", "precision@150"):
        assert ge.compare(y, models, task="binary", metric=name).verdicts == ["worse", "best"]
    with pytest.raises(ValueError, match="Pick a point"):
        ge.compare(y, models, task="binary", metric="roc_curve")


@pytest.mark.parametrize(
    ("name", "way_out"),
    [
        ("recall@fpr<0.01", "<= or >="),
        ("recall@fpr=0.01", "<= or >="),
        ("recall@fpr<=nan", "<= or >="),
        ("recall@", "<= or >="),
        ("recall@fpr<=0.1,precision>=0.5", "best_threshold"),
        ("recall@specificity>=95", "0.95 for 95%"),
        ("recall@fprr<=0.1", "Did you mean 'fpr'"),
        ("tpr@fpr<=0.1", "It is called 'recall'"),
        ("recall@fpr_macro<=0.1", "on the first name"),
        ("recall@fpr<=0.1_macro", "on the first name"),
        ("recall@roc_auc>=0.5", "such as recall"),
        ("best_roc_auc", "such as recall"),
        ("best_top5_accuracy", "such as recall"),
        ("best_eer", "such as recall"),
        ("roc_auc@recall>=0.9", "roc_auc@fpr<=0.1"),
        ("roc_auc@fpr<=0", "above 0"),
        ("recall@100", "precision@100"),
        ("precision@0", "from 1 up"),
        ("precision@5", "Ask for fewer"),
        ("eer@fpr<=0.1", "Write 'eer'"),
        ("best_f1_macro", "Leave _macro out"),
    ],
)
def test_a_bad_name_gets_its_way_out(name, way_out):
    with pytest.raises(ValueError, match=way_out):
        ge.evaluate([0, 1, 0, 1], [0.1, 0.4, 0.5, 0.9], task="binary", metrics=name)


def test_a_slice_with_too_few_rows_has_no_top_precision():
    y, scores, by = [1, 0, 1, 1], [0.9, 0.8, 0.1, 0.5], ["a", "a", "a", "b"]
    found = ge.evaluate(y, scores, task="binary", metrics="precision@2", by=by)
    assert_array_equal(found["precision@2"], [0.5, np.nan])
