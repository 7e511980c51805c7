"""Paths that open only at thousands of rows, against vectorised brute force and scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

import gpueval as ge
from tests import reference
from tests.memory import peak_bytes
from tests.reference import assert_close, assert_same_bits, counts_above
from tests.strategies import FLOATS, INTEGERS, LAYOUTS, laid_out, random_scores, random_weights

KINDS = ["probabilities", "ties", "logits", "extremes"]


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)], ids=str)
def test_grids_of_any_spacing(rng, dtype):
    y = rng.random(9000) < 0.3
    for kind in KINDS:
        scores = random_scores(rng, y.shape, dtype, kind)
        wide = scores.astype(np.float64)
        grids = [
            np.linspace(0, 1, 300),
            rng.choice(wide, 50),
            [0.3],
            [-3.0],
            [-np.inf, np.inf],
            [np.inf],
            [0.0, 1e-300, 1e-40, 1e300],
            0.5 + np.arange(-40, 40) * 2.0**-26,
        ]
        for grid in grids:
            sweep = ge.sweep(y, scores, task="binary", thresholds=grid)
            tp, fp = counts_above(y, wide, [reference.rounded(t, dtype) for t in grid])
            assert_same_bits({"tp": sweep.tp, "fp": sweep.fp}, {"tp": tp, "fp": fp})


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(bool)], ids=str)
@pytest.mark.parametrize(("rows", "share"), [(5000, 0.005), (70_000, 0.4)])
def test_exact_curves_and_areas(rng, dtype, rows, share):
    y = rng.random(rows) < share
    for kind in KINDS:
        scores = random_scores(rng, (2, rows), dtype, kind)
        weights = random_weights(rng, rows, "small") if kind == "ties" else None
        sweep = ge.sweep(y, scores, task="binary", sample_weight=weights)[1]
        wide = scores[1].astype(np.float64)
        tp, fp = counts_above(y, wide, sweep.thresholds[1:], weights)
        assert_same_bits({"tp": sweep.tp[1:], "fp": sweep.fp[1:]}, {"tp": tp, "fp": fp})
        tp, fp = sweep.tp, sweep.fp
        assert_close(sweep.roc_auc(), np.trapezoid(tp[::-1], fp[::-1]) / (tp[0] * fp[0]))
        precision = tp[:-1] / np.maximum(1, tp + fp)[:-1]
        assert_close(sweep.average_precision(), -np.diff(tp) @ precision / tp[0])


@pytest.mark.parametrize("weights", [None, "small", "wide"])
@pytest.mark.parametrize("share", [0.001, 0.5])
def test_areas_of_rows_longer_than_a_chunk(rng, weights, share):
    y = rng.random(300_000) < share
    scores = (rng.standard_normal(len(y)) + 3 * y).astype(np.float32).round(4)
    options = {"sample_weight": random_weights(rng, len(y), weights)}
    report = ge.evaluate(
        y, scores, task="binary", metrics=["roc_auc", "average_precision"], **options
    )
    assert_close(report["roc_auc"], metrics.roc_auc_score(y, scores, **options))
    assert_close(report["average_precision"], metrics.average_precision_score(y, scores, **options))


@pytest.mark.parametrize("copies", [1, 9000])  # sums in floats, and sums too large for them
@pytest.mark.parametrize("weights", [None, "small", "large", "float", "wide"])
def test_resamples_of_a_long_ranking_with_a_few_ties(rng, weights, copies):
    rows, names = 60_000, ["roc_auc", "average_precision", "f1", "recall@fpr<=0.1"]
    y, weights = rng.random(rows) < 0.4, random_weights(rng, rows, weights)
    scores = rng.random(rows) * 0.8 + 0.2 * y
    scores[:300] = scores[:300].round(2)
    resamples = rng.integers(0, rows, (2, rows))
    resamples[:, :copies] = 0 if weights is None else weights.argmax()
    if weights is not None and weights.dtype.kind == "i":
        weights >>= 8
    for some in (names[:1], names):
        call = {"task": "binary", "metrics": some}
        report = ge.bootstrap(y, scores, sample_weight=weights, resamples=resamples, **call)
        for number, drawn in enumerate(resamples):
            kept = None if weights is None else weights[drawn]
            expected = ge.evaluate(y[drawn], scores[drawn], sample_weight=kept, **call)
            assert_same_bits({name: report[name].samples[number] for name in some}, expected)


@pytest.mark.parametrize("weights", [None, "small"])
@pytest.mark.parametrize(
    ("models", "rows", "classes"),
    [
        (7, 300_000, 2),
        (9, 40_000, 3),
        (3, 30_000, 16),
        (2, 9000, 17),
        (2, 9000, 256),
        (2, 900, 300),
    ],
)
def test_pairs_of_labels(rng, models, rows, classes, weights):
    y, pred = rng.integers(-1, classes, rows), rng.integers(0, classes, (models, rows))
    weights = random_weights(rng, rows, weights)
    counted = (y >= 0) * (1 if weights is None else weights)
    cells = [np.bincount(np.abs(y) * classes + own, counted, classes**2) for own in pred]
    expected = np.reshape(cells, (models, classes, classes)).astype(np.int64)
    options = {"task": "multiclass", "ignore_index": -1, "sample_weight": weights}
    assert_same_bits(ge.confusion(y, pred, **options).matrix, expected)
    margins = ge.confusion(y, pred, matrix=False, **options)
    assert_same_bits(margins.support, expected.sum(axis=2))
    assert_same_bits(margins.tp + margins.fp, expected.sum(axis=1))


def test_a_class_that_only_a_late_prediction_holds_is_inferred(rng):
    y, pred = np.zeros((2, 300_000), np.int16)
    pred[-1] = 4
    assert ge.confusion(y, pred, task="multiclass").matrix[0].tolist() == [299_999, 0, 0, 0, 1]


@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype(np.int8)], ids=str)
@pytest.mark.parametrize("classes", [3, 70, 300])
def test_argmax_and_top_k(rng, dtype, classes):
    y = rng.integers(0, classes, 1500)
    scores = random_scores(rng, (2, len(y), classes), dtype, "extremes")
    order = np.argsort(-scores.astype(np.float64), axis=-1, kind="stable")
    ranks = (order == y[:, None]).argmax(axis=-1)
    names = ["accuracy", "top2_accuracy", "top40_accuracy"]
    expected = {name: (ranks < k).mean(axis=1) for name, k in zip(names, (1, 2, 40), strict=True)}
    for layout in LAYOUTS:
        report = ge.evaluate(y, laid_out(scores, layout), task="multiclass", metrics=names)
        assert_same_bits(report, expected)


@pytest.mark.parametrize("weights", [None, "small"])
@pytest.mark.parametrize(("rows", "labels"), [(70_000, 1), (40_000, 5), (200, 70), (3000, 300)])
def test_multilabel_decisions(rng, rows, labels, weights):
    y = rng.choice([0, 1, 255], (rows, labels), p=[0.1, 0.8, 0.1]).astype(np.uint8)
    said = (y == 1) ^ (rng.random((2, rows, labels)) < 0.3 / labels)
    weights = random_weights(rng, rows, weights)
    each = np.ones(rows, np.int64) if weights is None else weights.astype(np.int64)
    cells = [each @ ((y == true) & (said == guess)) for true in (0, 1) for guess in (0, 1)]
    seen = each * (y != 255).any(axis=1)
    accuracy = ((said == y) | (y == 255)).all(axis=2) @ seen / seen.sum()
    for layout in LAYOUTS[:4]:
        arrays = laid_out(y, layout), laid_out(said.astype(np.float32), layout)
        result = ge.confusion(*arrays, task="multilabel", ignore_index=255, sample_weight=weights)
        assert_same_bits(result.matrix, np.stack(cells, axis=-1).reshape(2, labels, 2, 2))
        assert_same_bits(result.accuracy(), accuracy)


def test_masks_with_the_classes_in_the_middle(rng):
    y, logits = rng.integers(0, 5, (3, 300, 310)), rng.random((3, 5, 300, 310), np.float32)
    expected = metrics.confusion_matrix(y.ravel(), logits.argmax(axis=1).ravel())
    assert_same_bits(ge.confusion(y, logits, task="multiclass", class_axis=1).matrix, expected)


@pytest.mark.parametrize("layout", ["plain", "reversed", "swapped"])
def test_counting_never_copies_or_widens_an_input_whole(rng, layout, monkeypatch):
    monkeypatch.setenv("GPUEVAL_THREADS", "1")
    rows = 2**24 + 3
    y, scores = np.broadcast_to(True, rows), laid_out(np.ones(rows, np.float16), layout)

    def count():
        assert ge.confusion(y, scores, task="binary").tp == 16_777_219
        assert ge.sweep(y, scores, task="binary", thresholds=100).tp[0] == 16_777_219

    assert peak_bytes(count) < scores.nbytes / 3


def test_classes_are_inferred_past_a_whole_chunk_of_ignored_rows(rng):
    y = np.full(1_200_000, 255, np.uint8)
    y[-1] = 2
    assert ge.confusion(y, y, task="multiclass", ignore_index=255).tp.tolist() == [0, 0, 1]


@pytest.mark.parametrize("weights", [None, "small"])
@pytest.mark.parametrize("thresholds", [401, np.geomspace(1e-3, 1, 400)])
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_a_grid_too_large_for_the_cache(rng, task, thresholds, weights):
    shape, columns = (3, 2500), 300
    scores = rng.random((2, *shape, columns), np.float32)
    y = rng.integers(columns, size=shape) if task == "multiclass" else scores[0] // 0.7 * 1
    y = np.where(rng.random(y.shape) < 0.1, -1, y).astype(np.int64)
    w = None if weights is None else random_weights(rng, shape, weights)
    call = {"task": task, "thresholds": thresholds, "ignore_index": -1}
    scores[:, y == -1] = np.nan
    meter = ge.Meter(**call, metrics=["roc_auc", "f1"])
    meter.update(y, scores, w)
    sweeps = [ge.sweep(y, given, sample_weight=w, **call) for given in (scores, list(scores))]
    plain = ge.confusion(y, scores, task=task, ignore_index=-1, sample_weight=w)
    assert_same_bits(meter.confusion().tp, plain.tp)
    for column in (0, 39, 40, 41, 255, 256, 299):
        own = y if task == "multiclass" else y[..., column]
        seen, positive = own != -1, own == (column if task == "multiclass" else 1)
        cuts, kept = sweeps[0].thresholds.astype(np.float32), None if w is None else w[seen]
        tp, fp = counts_above(positive[seen], scores[1, ..., column][seen], cuts, kept)
        for sweep in (*sweeps, meter.sweep()):
            assert_same_bits(sweep.tp[1, column], tp)
            assert_same_bits(sweep.fp[1, column], fp)
    scores[1, 2, np.flatnonzero((y[2] if task == "multiclass" else y[2, :, 299]) >= 0)[-1], 299] = 2
    with pytest.raises(ValueError, match=r"y_score\[1, 2, \d+, 299\] is 2"):
        ge.sweep(y, scores, task=task, thresholds=401, ignore_index=-1)


@pytest.mark.parametrize("right", [0.1, 0.9])
def test_a_matrix_too_large_for_the_cache(rng, right):
    y, guesses = rng.integers(400, size=30_000), rng.integers(400, size=(3, 30_000))
    pred = np.where(rng.random(guesses.shape) < right, y, guesses)
    expected = [metrics.confusion_matrix(y, own) for own in pred]
    assert_same_bits(ge.confusion(y, pred, task="multiclass").matrix, np.array(expected))


@pytest.mark.parametrize("rows", [0, 50, 20_000])
def test_a_matrix_of_more_cells_than_samples(rng, rows):
    y, guesses = rng.integers(900, size=rows), rng.integers(900, size=(2, rows))
    pred = np.where(rng.random(guesses.shape) < 0.7, y, guesses)
    expected = np.zeros((2, 900, 900), np.int64)
    np.add.at(expected, (np.arange(2)[:, None], y, pred), 1)
    call = {"task": "multiclass", "num_classes": 900}
    result, meter = ge.confusion(y, pred, **call), ge.Meter(**call)
    for _ in range(2):
        meter.update(y, pred)
    y[:], pred[:] = 0, 0
    plain = ge.Confusion.from_matrix(expected, task="multiclass")
    for name in ("tp", "fp", "fn", "tn", "matrix"):
        assert_same_bits(getattr(result, name), getattr(plain, name))
        assert_same_bits(getattr(result[1], name), getattr(plain[1], name))
        for twice in (result + plain, result + result, meter.confusion()):
            assert_same_bits(getattr(twice, name), 2 * getattr(plain, name))
