"""`log_loss`, `brier`, `ece` and `calibration` against exact arithmetic, in every call."""

import csv
import math
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge

LOSSES = ["log_loss", "brier", "ece"]
TASKS = ["binary", "multiclass", "multilabel"]
AWKWARD = [0.0, -0.0, 1.0, 0.2, 0.4, 0.6, 1 / 3, 1 / 15, 0.5, 1e-7, 1e-30, 1 - 1e-7]


def make(task, seed=0, rows=40, classes=3, models=2, dtype="f8", weights=None, ignore=False):
    """The truth, the probabilities (some on edges), and the call's options."""
    random = np.random.default_rng(seed)
    shape = (rows,) if task == "binary" else (rows, classes)
    p = random.random((models, *shape))
    p = p / p.sum(axis=-1, keepdims=True) if task == "multiclass" else p
    p = np.where(random.random(p.shape) < 0.2, random.choice(AWKWARD, p.shape), p).astype(dtype)
    p[random.random(p.shape) < 0.02] = np.nextafter(p.dtype.type(1), p.dtype.type(2))
    y = (
        random.integers(classes, size=rows)
        if task == "multiclass"
        else random.integers(2, size=shape)
    )
    options = {"task": task}
    if ignore:
        y[random.random(y.shape) < 0.2] = options["ignore_index"] = -1
        p[:, y == -1] = np.nan
    if weights == "int":
        options["sample_weight"] = random.integers(1 << random.integers(1, 50), size=rows)
    elif weights == "float":
        options["sample_weight"] = random.lognormal(0, 3, rows) * 10.0 ** random.integers(-200, 200)
    return y, p, options


problems = st.builds(
    make,
    st.sampled_from(TASKS),
    seed=st.integers(0, 1 << 30),
    rows=st.sampled_from([5, 33, 70]),
    classes=st.sampled_from([2, 3, 11, 37]),
    dtype=st.sampled_from(["f2", "f4", "f8"]),
    weights=st.sampled_from([None, "int", "float"]),
    ignore=st.booleans(),
)


def exact(y, p, weights, multiclass=False, bins=15):
    """The three metrics of one column, or of multi-class rows, in fractions."""
    edges = (np.arange(1, bins) / bins).astype(p.dtype)
    total, log_loss, brier, gaps = 0, 0, 0, [0] * bins
    for truth, row, weight in zip(y.tolist(), p, weights.tolist(), strict=True):
        if truth < 0:
            continue
        values = [min(Fraction(value), 1) for value in np.atleast_1d(row).tolist()]
        if multiclass:
            top, of_truth = int(row.argmax()), values[truth]
            error = sum((value - (c == truth)) ** 2 for c, value in enumerate(values))
            score, gap = row[top], (top == truth) - values[top]
        else:
            score, gap = row, truth - values[0]
            of_truth, error = 1 - abs(gap), gap**2
        of_truth, weight = max(of_truth, Fraction(1, 2**52)), Fraction(weight)
        log_loss -= weight * Fraction((Decimal(of_truth.numerator) / of_truth.denominator).ln())
        total, brier = total + weight, brier + weight * error
        gaps[np.count_nonzero(score > edges)] += weight * gap
    return [
        float(part / total) if total else math.nan
        for part in (log_loss, brier, sum(map(abs, gaps)))
    ]


def values(y, p, metrics=LOSSES, **options):
    return np.array(list(ge.evaluate(y, p, metrics=metrics, **options).values()))


def same_bits(first, second):
    first, second = (np.where(np.isnan(each), -1, each) for each in (first, second))
    assert first.shape == second.shape and first.tobytes() == second.tobytes(), (first, second)


def of_rows(options, rows):
    weights = options.get("sample_weight")
    return options if weights is None else options | {"sample_weight": weights[rows]}


@given(problems)
def test_values_are_those_of_exact_arithmetic(problem):
    y, p, options = problem
    weights, task = options.get("sample_weight", np.ones(len(y))), options["task"]
    if task == "multilabel":
        expected = np.transpose([exact(*pair, weights) for pair in zip(y.T, p[0].T, strict=True)])
    else:
        expected = exact(y, p[0], weights, task == "multiclass")
    np.testing.assert_allclose(values(y, p, **options)[:, 0], expected, rtol=1e-13, atol=1e-15)


def test_the_logarithm_and_small_losses_keep_their_digits():
    random = np.random.default_rng(0)
    p = np.concatenate([2 ** -random.uniform(0, 52, 999), 1 - 10 ** -random.uniform(0, 12, 999)])
    found = ge.evaluate([1], p[:, None], task="binary", metrics=["log_loss", "brier"])
    expected = [float(-Decimal(value).ln()) for value in p.tolist()]
    np.testing.assert_allclose(found["log_loss"], expected, rtol=2e-15)
    np.testing.assert_allclose(found["brier"], (1 - p) ** 2, rtol=1e-15, atol=1e-27)


@given(problems, st.sampled_from([None, 3, 50]))
def test_bits_are_the_same_on_every_backend_and_in_any_order(backend, problem, slices):
    y, p, options = problem
    order = np.random.default_rng(0).permutation(len(y))
    by = slices and np.arange(len(y)) % slices
    expected = values(y, p, backend="numpy", by=by, **options)
    shuffled = np.asfortranarray(p[:, order]) if len(y) % 2 else p[:, order]
    found = values(y[order], shuffled, by=slices and by[order], **of_rows(options, order))
    same_bits(found, expected)


@pytest.mark.parametrize(
    ("task", "rows", "classes", "weights"),
    [
        ("binary", 300_000, 2, None),
        ("binary", 70_000, 2, "float"),
        ("multiclass", 3, 40_000, "int"),
        ("multiclass", 700, 300, None),
        ("multiclass", 2, 70_000, None),
        ("multilabel", 60, 900, "float"),
        ("multilabel", 20, 9000, None),
    ],
)
def test_large_inputs_match_plain_floats(backend, task, rows, classes, weights):
    y, p, options = make(task, 1, rows, classes, models=1, dtype="f4", weights=weights)
    found = values(y, p[0], **options)
    same_bits(found, values(y, p[0], backend="numpy", **options))
    q, w = np.minimum(p[0], 1, dtype=float), options.get("sample_weight")
    errors = q - (y[:, None] == np.arange(classes) if task == "multiclass" else y)
    of_truth = q[np.arange(rows), y] if task == "multiclass" else np.where(y, q, 1 - q)
    squares = (errors**2).sum(axis=1) if task == "multiclass" else errors**2
    for value, each in zip(found, (-np.log(of_truth.clip(2.0**-52)), squares), strict=False):
        np.testing.assert_allclose(value, np.average(each, axis=0, weights=w), rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scale", [1, 2.0**-17])
def test_a_long_input_keeps_the_last_digits_of_small_probabilities(dtype, scale):
    rng = np.random.default_rng(0)
    p = (rng.random(600_001) * scale).astype(dtype)
    y = np.where(rng.random(len(p)) < 0.1, -1, 0)
    found = ge.evaluate(y, p, task="binary", metrics=["ece", "brier"], ignore_index=-1)
    kept = p[y == 0].astype(float)
    # With no positives, ECE is the mean probability.
    for value, each in zip(found.values(), (kept, kept**2), strict=True):
        assert value == pytest.approx(math.fsum(each) / len(each), rel=1e-15, abs=0)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bins", [1, 15, 1000])
@pytest.mark.parametrize("labels", [(0, 1, -1), (0,), (1,), (-1,)])
def test_the_bins_of_a_long_input_equal_those_under_weights_of_1(dtype, bins, labels):
    rng = np.random.default_rng(0)
    edges = (np.arange(bins + 1) / bins).astype(dtype)
    p = rng.choice([*edges, *np.nextafter(edges, 2), *np.array(AWKWARD, dtype)], 130_000)
    y = rng.choice(labels, len(p))
    options = {"task": "binary", "bins": bins, "ignore_index": -1}
    whole = ge.calibration(y, p, **options)
    by_weight = ge.calibration(y, p, sample_weight=np.ones(len(p), int), **options)
    for name in ("count", "predicted", "observed"):
        np.testing.assert_array_equal(getattr(whole, name), getattr(by_weight, name))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.uint64])
def test_hard_labels_are_certain_probabilities(backend, dtype):
    found = values([0, 1, 1, 0], np.array([0, 1, 0, 0], dtype), task="binary")
    assert found.tolist() == pytest.approx([52 * math.log(2) / 4, 0.25, 0.25], rel=1e-15)


@pytest.mark.parametrize("weights", [None, "float"])
def test_each_case_has_the_bits_of_its_image_alone(backend, weights):
    y, p, options = make("multiclass", 2, 3 * 80 * 80, models=1, dtype="f4", weights=weights)
    images = np.arange(len(y)).reshape(3, 80, 80)
    scores = np.ascontiguousarray(p[0][images].transpose(0, 3, 1, 2))
    found = values(y[images], scores, class_axis=1, by="case", **of_rows(options, images))
    for case, rows in enumerate(images.reshape(3, -1)):
        alone = values(y[rows], p[0, rows], backend="numpy", **of_rows(options, rows))
        same_bits(found[:, case], alone)


@given(problems, st.sampled_from([2, 40]))
def test_a_slice_has_the_bits_of_its_rows_alone(problem, slices):
    y, p, options = problem
    by = np.arange(len(y)) % slices
    found = values(y, dict(zip("ab", p, strict=True)), by=by, **options)
    alone = values(y[by == 1], p[:, by == 1], **of_rows(options, by == 1))
    same_bits(found[:, :, 1], alone.reshape(found[:, :, 1].shape))


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
def test_only_averages_of_labels_leave_excluded_ones_out(average):
    (y, p, options), names = make("multilabel"), [f"{name}_{average}" for name in LOSSES]
    found = values(y, p, names, exclude_classes=[0], **options)
    same_bits(found, values(y[:, 1:], p[..., 1:], names, **options))
    y, p, options = make("multiclass")
    same_bits(values(y, p, exclude_classes=[0], **options), values(y, p, **options))


def test_averages_of_labels():
    y, p, options = make("multilabel", weights="int", ignore=True)
    weights = options["sample_weight"]
    each = values(y, p[0], **options)
    macro, micro, weighted = (
        values(y, p[0], [f"{name}_{average}" for name in LOSSES], **options)
        for average in ("macro", "micro", "weighted")
    )
    np.testing.assert_allclose(macro, each.mean(axis=1), rtol=1e-14)
    np.testing.assert_allclose(micro, exact(y.ravel(), p[0].ravel(), weights.repeat(3)), 1e-14)
    np.testing.assert_allclose(weighted, np.average(each, 1, 1.0 * weights @ (y == 1)), 1e-14)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("weights", [None, "int", "float"])
@pytest.mark.parametrize("sliced", [False, True])
def test_meters_that_are_saved_and_merged_equal_one_call(backend, task, weights, sliced):
    y, p, options = make(task, 3, 60, dtype="f4", weights=weights, ignore=True)
    by = np.arange(60) // 25 if sliced else None
    expected = values(y, p, by=by, **options)
    weight = options.pop("sample_weight", None)

    def fed(backend, *parts):
        meter = ge.Meter(metrics=LOSSES, backend=backend, **options)
        for rows in parts:
            meter.update(y[rows], p[:, rows], *(x if x is None else x[rows] for x in (weight, by)))
        return meter

    parts = np.split(np.arange(60), [7, 30])
    merged = pickle.loads(pickle.dumps(fed(backend, *parts[:2]))) + fed("numpy", parts[2])
    same_bits(np.array(list(merged.compute().values())), expected)
    assert fed(backend, *parts).state_dict() == fed("numpy", *parts).state_dict()


@pytest.mark.parametrize("task", TASKS)
def test_a_gpu_meter_leaves_bad_rows_out_whole(gpu, task):
    y, p, options = make(task, 4, models=1, classes=37, weights="int")
    weights, p = options.pop("sample_weight"), p[0]
    expected = values(y[4:], p[4:], sample_weight=weights[4:], **options)
    p.reshape(40, -1)[:2, -1], y.reshape(40, -1)[2, 0], weights[3] = (1.5, np.nan), 99, -1
    meter = ge.Meter(metrics=LOSSES, **options)
    meter.update(*map(gpu.asarray, (y, p, weights)))
    report = meter.compute(skip_bad=True)
    assert report.skipped == 4
    same_bits(np.array(list(report.values())), expected)


@given(problems, st.booleans())
def test_given_resamples_equal_a_plain_loop(backend, problem, sliced):
    y, p, options = problem
    draws = np.random.default_rng(0).integers(len(y), size=(2, len(y)))
    draws[:, :2] = 0, 1
    by = np.arange(len(y)) % 2 if sliced else None
    report = ge.bootstrap(y, p, metrics=LOSSES, resamples=draws, by=by, **options)
    for number, rows in enumerate(draws):
        loop = values(
            y[rows], p[:, rows], by=by if by is None else by[rows], backend="numpy",
            **of_rows(options, rows),
        )  # fmt: skip
        found = np.array([interval.samples[..., number] for interval in report.values()])
        np.testing.assert_allclose(found, loop, rtol=1e-13, atol=1e-15)


def test_groups_and_alike_rows_are_resampled_as_rows_are():
    random = np.random.default_rng(0)
    p = random.choice([0.1, 0.11, 0.7], 4000)
    y = random.random(4000) < p
    losses = -np.log(np.where(y, p, 1 - p))
    for copies, groups in ((1, None), (5, np.arange(4000).repeat(5))):
        rows = y.repeat(copies), p.repeat(copies)
        found = ge.bootstrap(*rows, task="binary", metrics="log_loss", groups=groups)["log_loss"]
        assert found.samples.mean() == pytest.approx(losses.mean(), abs=0.002)
        assert found.std_error == pytest.approx(losses.std() / 4000**0.5, rel=0.1)


@pytest.mark.parametrize("metric", LOSSES)
def test_lower_is_better(metric):
    random = np.random.default_rng(0)
    p = random.random(2000)
    y, models = random.random(2000) < p, {"bold": p**4, "true": p, "twin": p}
    result = ge.compare(y, models, task="binary", metric=metric)
    assert result.tied_with_best.tolist() == [False, True, True]
    assert result.p_value[1, 2] == 1 and result.best_lower_bound > result.interval.estimate[1]
    options = {"task": "binary", "metrics": metric, "by": p > 0.5}
    worst = ge.evaluate(y, p**4, summary="worst", **options)[metric]
    assert worst == ge.evaluate(y, p**4, **options)[metric].max()


@pytest.mark.parametrize("metric", LOSSES)
def test_a_perfect_model_is_not_certain(metric):
    y = np.arange(50) < 20
    found = ge.bootstrap(y, 1.0 * y, task="binary", metrics=metric)[metric]
    assert found.low == found.estimate == 0 and 0.02 < found.high < 2


@pytest.mark.parametrize("metric", ["brier", "ece"])
def test_small_losses_do_not_show_that_no_group_fails(metric):
    y, groups = np.arange(400) % 2, np.arange(400) // 40
    risks = abs(y - np.random.default_rng(0).uniform(0.001, 0.01, 400))
    found = ge.bootstrap(y, risks, task="binary", metrics=[metric, "error"], groups=groups)
    assert found["error"].estimate == 0 and found["error"].high > 0.25
    assert found[metric].high == pytest.approx(found["error"].high, abs=0.03)


def test_a_model_that_is_always_wrong_is_not_certain():
    y = np.arange(50) < 20
    found = ge.bootstrap(y, 1.0 - y, task="binary", metrics="log_loss")["log_loss"]
    # The low end of a share of 50 in 50, by Clopper and Pearson.
    assert found.low == pytest.approx(0.9289 * found.estimate, rel=1e-4)


@pytest.mark.parametrize("rows", [200, 20_000])
@pytest.mark.parametrize("groups", [None, 20])
def test_an_ece_that_cancels_by_chance_is_as_unsure_as_the_observed_rate(rows, groups):
    y = np.random.default_rng(0).random(rows) < 0.3
    std_error, gaps = y.std() / math.sqrt(rows), np.array([0, 1e-9, 1e-3, 0.1, 0.5, 1])
    risks = np.broadcast_to((y.mean() + gaps * std_error)[:, None], (len(gaps), rows))
    ids = groups and np.arange(rows) % groups
    found = ge.bootstrap(y, risks, task="binary", metrics="ece", groups=ids)["ece"]
    reach = (found.high - found.estimate) / std_error
    assert (found.low == 0).all() and (reach > 1.96).all() and (reach < 6).all()


def test_a_multiclass_brier_interval_may_pass_1():
    y = np.arange(60) % 3
    found = ge.bootstrap(y, np.eye(3)[(y + (y > 0)) % 3], task="multiclass", metrics="brier")
    assert 1 < found["brier"].low < 4 / 3 < found["brier"].high < 2


@pytest.mark.parametrize("task", TASKS)
def test_dask_chunks_have_the_same_bits(task):
    da = pytest.importorskip("dask.array")
    y, p, options = make(task, weights="int", ignore=True)
    chunked = da.from_array(y, 9), da.from_array(p[0], (9, *p.shape[2:]))
    lazy = options | {"sample_weight": da.from_array(options["sample_weight"], 9)}
    same_bits(values(*chunked, **lazy), values(y, p[0], **options))
    found, expected = ge.calibration(*chunked, **lazy), ge.calibration(y, p[0], **options)
    same_bits(np.array(found.interval()), np.array(expected.interval()))
    drawn, plain = (
        ge.bootstrap(*given, metrics=LOSSES, **way)
        for given, way in ((chunked, lazy), ((y, p[0]), options))
    )
    for name in LOSSES:
        np.testing.assert_allclose(drawn[name].std_error, plain[name].std_error, rtol=0.15)


@pytest.mark.parametrize(
    ("task", "y", "logits", "way_out"),
    [
        ("binary", [0, 1], [0.5, 2.0], "sigmoid"),
        ("binary", [0, 1], [0, 2], "sigmoid"),
        ("multilabel", [[0, 1]], [[-0.5, 0.5]], "sigmoid"),
        ("multiclass", [0], [[3.0, 0.5]], "softmax"),
    ],
)
def test_logits_are_refused_with_the_way_out(backend, task, y, logits, way_out):
    cut = {"raw_scores": True} if task == "multiclass" else {"threshold": 0}

    def through_a_meter():
        meter = ge.Meter(task=task, metrics="brier", **cut)
        meter.update(y, logits)
        meter.compute()

    for call in (
        lambda: ge.evaluate(y, logits, task=task, metrics=["log_loss", "roc_auc"], **cut),
        lambda: ge.bootstrap(y, logits, task=task, metrics="ece"),
        lambda: ge.calibration(y, logits, task=task),
        through_a_meter,
    ):
        with pytest.raises(ValueError, match=f"need probabilities.*{way_out}"):
            call()


def test_other_mistakes_are_explained():
    with pytest.raises(ValueError, match="Use 'brier'"):
        ge.evaluate([0], [[0.5, 0.5]], task="multiclass", metrics="brier_macro")
    with pytest.raises(ValueError, match="called 'log_loss'"):
        ge.evaluate([0], [0.5], task="binary", metrics="cross_entropy")
    with pytest.raises(ValueError, match="y_pred"):
        ge.evaluate([0, 1, 2], [0, 1, 1], task="multiclass", metrics="log_loss")
    with pytest.raises(ValueError, match="bins"):
        ge.calibration([0], [0.5], task="binary", bins=0)
    with pytest.raises(ValueError, match="Leave average out"):
        ge.calibration([0], [0.5], task="binary").ece("macro")


def test_no_rows_give_nan():
    assert np.isnan(list(ge.Meter(task="binary", metrics=LOSSES).compute().values())).all()
    assert np.isnan(values([-1], [0.5], task="binary", ignore_index=-1)).all()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bins", [1, 10, 15, 1000])
def test_an_edge_belongs_to_the_bin_below(backend, dtype, bins):
    edges = (np.arange(bins + 1) / bins).astype(dtype)
    p = np.concatenate([edges, np.nextafter(edges, edges + 1), np.nextafter(edges, 0 * edges)])
    y = np.arange(len(p)) % 3 == 0
    found, place = ge.calibration(y, p, task="binary", bins=bins), (p[:, None] > edges[1:-1]).sum(1)
    count = np.bincount(place)
    assert found.count.tolist() == count.tolist()
    assert found.observed.tolist() == (np.bincount(place, y) / count).tolist()
    np.testing.assert_allclose(found.predicted, np.bincount(place, p.clip(0, 1)) / count, 1e-14)
    assert found.ece() == pytest.approx(exact(1 * y, p, np.ones(len(p)), bins=bins)[2], rel=1e-14)


def test_a_frame_keeps_each_columns_own_edges():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": np.float32([0.3]), "b": [0.3]})
    found = ge.calibration([[1, 1]], frame, task="multilabel", bins=10)
    assert found.count.argmax(axis=-1).tolist() == [2, 2]


def test_a_calibration_has_models_slices_and_labels():
    y, p, options = make("multilabel", weights="float")
    by = np.where(np.arange(40) < 10, "north", "south")
    found = ge.calibration(y, {"a": p[0], "b": p[1]}, by=by, **options)
    assert (found.count.shape, found.slices) == ((2, 2, 3, 15), ["north", "south"])
    same_bits(found.ece("macro"), values(y, p, "ece_macro", by=by, **options)[0])
    alone = ge.calibration(y[:10], p[1, :10], **of_rows(options, slice(10)))
    same_bits(found["b"].predicted[0], alone.predicted)
    assert "a, north (n=10), 2: ECE" in repr(found)
    same_bits(found["b"]["north"].observed, alone.observed)
    assert found.to_pandas().loc["b", "south", 1, 3]["count"] == found.count[1, 1, 1, 3]


def test_a_bins_interval_rests_on_its_effective_rows():
    y, p = np.arange(40) % 2, np.full(40, 0.5)
    plain = ge.calibration(y[:20], p[:20], task="binary", bins=1).interval()
    assert np.ravel(plain) == pytest.approx([0.2993, 0.7007], abs=1e-4)  # Wilson's, for 10 of 20
    weights = (np.arange(40) < 20) * 1e200
    weighted = ge.calibration(y, p, task="binary", bins=1, sample_weight=weights).interval()
    np.testing.assert_allclose(weighted, plain)


def test_published_figures(shared):
    def columns(name):
        with open(shared / "data" / name) as file:
            return {
                column[0]: np.array(column[1:]) for column in zip(*csv.reader(file), strict=True)
            }

    rain = columns("niamey_rain.csv")
    brier = values(rain["obs"].astype(int), rain["EMOS"].astype(float), "brier", task="binary")
    assert brier.round(3) == 0.232
    cifar = columns("cifar100_two_models.csv")
    for model, published in (("resnet110", 0.1848), ("densenet40", 0.2116)):
        right, p = (
            cifar[f"{model}_pred"] == cifar["truth"],
            cifar[f"{model}_confidence"].astype(float),
        )
        assert ge.calibration(right, p, task="binary", bins=10).ece().round(4) == published


@pytest.mark.parametrize("task", TASKS)
def test_torch_metrics_turn_logits_into_probabilities(task):
    torch = pytest.importorskip("torch")
    pytest.importorskip("torchmetrics")
    from gpueval.torch import Metrics

    y, p, _ = make(task, dtype="f4")
    logits, names = (
        torch.tensor(8 * p[0] - 4),
        [n + "_macro" * (task == "multilabel") for n in LOSSES],
    )
    metrics = Metrics(task=task, metrics=["accuracy", *names], from_logits=True)
    metrics.update(logits, torch.tensor(y))
    given = logits.softmax(1) if task == "multiclass" else logits.sigmoid()
    found = [metrics.compute()[name].item() for name in names]
    assert found == pytest.approx(values(y, given, names, task=task), rel=1e-6)
