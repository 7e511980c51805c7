"""Input at the edges of what users hold, each with its right answer or its refusal."""

import itertools
import os
import subprocess
import sys

import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.metrics as sk

import gpueval as ge
from gpueval import limits
from tests.reference import BFLOAT16, assert_same_bits

RNG = np.random.default_rng(0)
Y, SCORES = np.array([0, 1, 1, 0]), np.array([0.1, 0.9, 0.4, 0.6])
MASKS, MAPS = RNG.integers(0, 3, (2, 4, 5)), RNG.random((2, 3, 4, 5))
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]


def one_hot(labels, axis, dtype=np.float32):
    return np.moveaxis(np.eye(10, dtype=dtype)[labels], -1, axis)


def test_a_dask_chunk_that_is_not_as_declared():
    y = da.from_array(np.arange(1000) % 2, 250)
    with pytest.raises(ValueError, match=r"Chunk \(\d,\) of y_pred has shape \(250, 1\).*\(250,\)"):
        ge.confusion(y, y.map_blocks(lambda b: b[:, None] * 0.9, dtype=float), task="binary")
    wide = y.map_blocks(lambda b: np.eye(4)[b], dtype=float, new_axis=1, chunks=(250, 3))
    with pytest.raises(ValueError, match=r"has shape \(250, 4\)"):
        ge.confusion(y.rechunk(100), wide, task="multiclass")
    with pytest.raises(ValueError, match=r"of y_true has shape \(250,\) and dtype <U"):
        ge.confusion(y.map_blocks(lambda b: b.astype(str), dtype=int), y, task="binary")


def test_chunks_of_labels_that_are_declared_as_scores():
    labels = da.from_array(Y, 2).map_blocks(lambda block: block, dtype=float)
    with pytest.raises(ValueError, match="has dtype int64, but its Dask array declares float64"):
        ge.confusion(Y, labels, task="binary", pos_label=0, labels=[1, 0])


def test_dask_beside_arrays_in_memory(backend):
    models = {"chunks": da.from_array(SCORES, 2), "whole": 1 - SCORES}
    assert ge.confusion(Y, models, task="binary").tp.tolist() == [1, 1]
    weights = da.from_array(np.arange(4), 2)
    assert ge.confusion(Y, Y, task="multiclass", num_classes=2, sample_weight=weights).tp[1] == 3
    with pytest.raises(ValueError, match="num_classes"):
        ge.confusion(Y, Y, task="multiclass", sample_weight=weights)


@pytest.mark.parametrize("frame", FRAMES)
def test_every_frame_keeps_its_names(frame):
    columns = {"a": [0, 1], "b": [1, 0]}
    y, swapped = frame(columns), frame(dict(reversed(columns.items())))
    assert ge.confusion(y, y, task="multilabel").labels.tolist() == ["a", "b"]
    for call in (
        lambda: ge.confusion(y, swapped, task="multilabel"),
        lambda: ge.confusion(y, swapped, task="binary"),
        lambda: ge.confusion([y, swapped], [y, y], task="multilabel", batch_dims=1),
        lambda: ge.confusion([y, y], [swapped, swapped], task="multilabel", batch_dims=1),
        lambda: ge.metrics.accuracy_score(y, swapped),
    ):
        with pytest.raises(ValueError, match=r"columns \['b', 'a'\]"):
            call()
    cuts = frame({"b": [2.0], "a": [0.5]})
    assert ge.confusion(y, y, task="multilabel", threshold=cuts).tp.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
@pytest.mark.parametrize(("axis", "options"), [(1, {"class_axis": 1}), (1, {}), (-1, {})])
@pytest.mark.parametrize("hold", [np.asarray, da.from_array])
def test_one_hot_masks_are_refused(axis, options, dtype, hold, backend):
    y, wrong = (hold(one_hot(MASKS + shift, axis, dtype)) for shift in (0, 1))
    with pytest.raises(ValueError, match=rf"y_true.argmax\({axis}\)"):
        ge.confusion(y, wrong, task="multiclass", num_classes=10, **options)


def test_small_and_per_image_one_hot_masks_are_refused():
    y, wrong = (one_hot(MASKS + shift, 1) for shift in (0, 1))
    for part, folds in ((np.s_[:], 1), (np.s_[:1, :, :2, :2], 0)):
        with pytest.raises(ValueError, match=r"y_true.argmax\(1\)"):
            ge.confusion(y[part], wrong[part], task="multiclass", batch_dims=folds)


def test_a_meters_frames_keep_their_column_order():
    meter, scores = ge.Meter(task="multiclass"), pd.DataFrame({"cat": [0.9], "dog": [0.1]})
    meter.update([0], scores)
    with pytest.raises(ValueError, match=r"an earlier batch has \['cat', 'dog'\]"):
        meter.update([0], scores[["dog", "cat"]])


def test_a_last_batch_of_one_mask_keeps_its_models():
    meter = ge.Meter(task="binary")
    for rows in (slice(2), slice(1)):
        meter.update(MASKS[rows] > 0, {"a": MAPS[rows, :1], "b": MAPS[rows, 1:2]})
    assert meter.confusion().matrix.sum(axis=(1, 2)).tolist() == [60, 60]


@pytest.mark.parametrize("y", [[0, 1], [0, 0], [False, True], [0.0, 1.0]])
def test_a_report_writes_labels_as_scikit_learn_does(y):
    assert ge.metrics.classification_report(
        y, [0.0, 1.0], zero_division=0
    ) == sk.classification_report(y, [0.0, 1.0], zero_division=0)


def test_a_class_axis_is_never_ignored():
    with pytest.raises(ValueError, match="class_axis is 1, but the predictions are labels"):
        ge.confusion(MASKS, MASKS, task="multiclass", class_axis=1)
    both = ge.confusion(MASKS, {"maps": MAPS, "labels": MASKS}, task="multiclass", class_axis=1)
    assert both["labels"].accuracy() == 1


def test_a_later_batch_is_checked_like_the_first(backend):
    meter, labels = ge.Meter(task="multiclass", num_classes=10), np.ones((20, 10), np.float32)
    meter.update(labels, labels)
    with pytest.raises(ValueError, match="single 1"):
        meter.update(one_hot(np.zeros(20, int), -1), one_hot(np.ones(20, int), -1))
    assert meter.confusion().matrix.sum() == 200


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_a_meter_on_a_gpu_refuses_one_hot_rows_after_valid_ones(gpu, dtype):
    meter = ge.Meter(task="multiclass", num_classes=10)
    y, wrong = (one_hot(np.full(20, label), -1, dtype) for label in (0, 1))
    for _ in range(2):
        meter.update(gpu.asarray(2 * y), gpu.asarray(2 * y))
    with pytest.raises(ValueError, match="one-hot"):
        meter.update(gpu.asarray(y), gpu.asarray(wrong))
    assert meter.confusion().tp.sum() == 400


def test_masks_that_are_half_one_class_are_no_one_hot_rows(gpu):
    masks = gpu.asarray(np.tile([[0], [1]], (8, 8, 2)))
    meter = ge.Meter(task="multiclass", num_classes=2)
    meter.update(masks, masks)
    assert meter.compute()["accuracy"] == 1


def test_integer_names_are_names():
    result = ge.confusion(Y, {1: Y, 2: 1 - Y}, task="binary")
    assert [result[1].accuracy(), result[2].accuracy(), result[[2, 1]].models] == [1, 0, [2, 1]]
    assert [one.accuracy() for one in result] == [1, 0]
    with pytest.raises(KeyError, match=r"no model named 0.*list\(result\)\[0\]"):
        result[0]
    epochs = ge.confusion(Y, {10: Y, 20: 1 - Y}, task="binary")
    assert [epochs[key].accuracy() for key in (10, 0, 20, -1)] == [1, 1, 0, 0]
    sweep = ge.sweep([1, 2], [[0.9, 0.5], [0.1, 0.5]], task="multiclass", labels=[1, 2])
    assert sweep[1].roc_auc() == 1


def test_integer_weights_past_the_limit(backend):
    y, call = np.arange(10), {"task": "multiclass", "num_classes": 10}
    meter = ge.Meter(**call)
    meter.update(y, y, np.full(10, 2**60))
    parts = [ge.confusion([own], [own], sample_weight=[2**60], **call) for own in y]
    for read in (
        lambda: ge.confusion(y, y, sample_weight=np.full(10, 2**60), **call),
        lambda: sum(parts).matrix,
        lambda: ge.Confusion.from_matrix(np.eye(10, dtype=int) << 60, task="multiclass").tp,
        meter.compute,
    ):
        with pytest.raises(ValueError, match=r"more than 2\^62"):
            read()


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, BFLOAT16], ids=str)
def test_a_few_last_places_past_one_are_rounding(dtype, backend):
    step = float(ml_dtypes.finfo(np.float32 if dtype is np.float64 else dtype).eps)
    scores = np.array([[1 + 4 * step, 0], [0, 1]], dtype)
    report = ge.evaluate([0, 1], scores, task="multiclass")
    assert (report["roc_auc_macro"], report.notes) == (1, [])
    assert ge.sweep([1, 0], scores[:, 0], task="binary", thresholds=3).tp.tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match=r"y_pred\[1\] is 1"):
        ge.confusion([1, 1], np.array([1 + 4 * step, 1 + 5 * step], dtype), task="binary")


@pytest.mark.parametrize(
    ("task", "pred", "note"),
    [
        ("binary", Y, "roc_auc and average_precision are left out: they need scores"),
        ("binary", SCORES - 0.5, r"f1 and mcc are left out: y_pred\[0\] is -0.4.*threshold=0"),
        ("binary", da.from_array(SCORES), "average_precision are left out.*thresholds=1000"),
        ("multiclass", 3 * np.eye(2)[Y], r"roc_auc_macro.*y_pred\[0, 0\] is 3.0.*softmax"),
    ],
)
def test_default_metrics_that_are_left_out_are_noted(task, pred, note):
    report = ge.evaluate(Y, pred, task=task)
    (found,) = report.notes
    assert pd.Series([found]).str.contains(note).all()
    assert str(report).endswith(found)


def test_one_models_operating_point(backend):
    point = ge.sweep(Y, SCORES, task="binary").best_threshold("f1")
    assert ge.confusion(Y, SCORES, task="binary", threshold=point).f1() == point.value == 0.8
    assert ge.confusion(Y, {"a": SCORES}, task="binary", threshold={"a": point}).f1() == [0.8]


def test_a_jax_array_on_two_devices():
    pytest.importorskip("jax")
    program = """
import jax, numpy as np, gpueval as ge
mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), "rows")
for axes in (["rows"], []):
    y = jax.device_put(np.arange(8) % 2, jax.NamedSharding(mesh, jax.P(*axes)))
    meter = ge.Meter(task="binary")
    meter.update(y, y)
    print(len(y.devices()), ge.confusion(y, y, task="binary").tp, meter.confusion().tp)
"""
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    output = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert output.split() == ["2", "4", "4"] * 2


UNLABELLED = {
    "nan": lambda y, gap: (np.where(gap, np.nan, y), np.nan),
    "masked": lambda y, gap: (np.ma.array(y, mask=gap), None),
    "masked nan": lambda y, gap: (np.ma.masked_invalid(np.where(gap, np.nan, y)), np.nan),
    "masked bools": lambda y, gap: (np.ma.array(y > 0, mask=gap), 255),
    "nullable": lambda y, gap: (pd.DataFrame(y).astype("Int8").mask(gap), np.nan),
}


@pytest.mark.parametrize("kind", UNLABELLED)
def test_unlabelled_cells_are_skipped(kind, backend):
    y, gap, scores = MASKS[0] % 2, MAPS[0, 0] < 0.3, MAPS[1, 0]
    truth, ignore = UNLABELLED[kind](y, gap)
    call = {"task": "multilabel", "metrics": ["f1", "accuracy", "roc_auc"]}
    expected = ge.evaluate(np.where(gap, -1, y), scores, ignore_index=-1, **call)
    assert_same_bits(ge.evaluate(truth, scores, ignore_index=ignore, **call), expected)
    meter, resumed = (ge.Meter(ignore_index=ignore, **call) for _ in range(2))
    meter.update(truth[:2], scores[:2])
    resumed.load_state_dict(meter.state_dict())
    resumed.update(truth[2:], scores[2:])
    assert_same_bits(resumed.compute(), expected)


def test_unlabelled_rows_are_no_class():
    words = np.ma.array(["a", "hidden", "b"], mask=[0, 1, 0])
    for truth, ignore in ((words, None), (pd.Series(["a", None, "b"]), np.nan), (words, "pad")):
        result = ge.confusion(truth, ["a", "a", "b"], task="multiclass", ignore_index=ignore)
        assert (result.labels.tolist(), result.tp.tolist()) == (["a", "b"], [1, 1])
    signs = np.ma.array([0, -1, 1], mask=[1, 0, 0])
    assert ge.confusion(signs, SCORES[1:], task="binary", pos_label=1).labels.tolist() == [-1, 1]


@pytest.mark.parametrize("images", [1, 2])
def test_masks_with_a_channel_axis(images, backend):
    y, maps = MASKS[:images], MAPS[:images]
    pred, last, weights = maps.argmax(1), np.moveaxis(maps, 1, -1), MASKS[:images] + 1
    expected = sk.confusion_matrix(y.ravel(), pred.ravel(), sample_weight=weights.ravel())
    for truth, said, axis in [
        (y[:, None], maps, 1),
        (y[:, None], pred[:, None], 1),
        (y[:, None], {"bare": pred, "kept": pred[:, None], "maps": maps}, 1),
        (y[:, None], 1.0 * pred, -1),
        (y[..., None], last, -1),
        (y, pred[:, None], -1),
        (y, pred[..., None], -1),
    ]:
        weight = weights.reshape(truth.shape)
        found = ge.confusion(truth, said, task="multiclass", class_axis=axis, sample_weight=weight)
        assert (found.matrix == expected).all()
    expected = sk.confusion_matrix(y.ravel() > 0, maps[:, 0].ravel() > 0.5)
    for pair in ((y[:, None] > 0, maps[:, 0]), (y > 0, maps[:, :1])):
        assert (ge.confusion(*pair, task="binary").matrix == expected).all()


def test_a_channel_axis_keeps_its_place_in_errors_and_hides_no_classes():
    bad = MAPS[:, :1].copy()
    bad[1, 0, 2, 3] = np.nan
    with pytest.raises(ValueError, match=r"y_pred\[1, 0, 2, 3\] is nan"):
        ge.confusion(MASKS > 0, bad, task="binary", class_axis=1)
    with pytest.raises(ValueError, match="does not fit"):  # two classes, and not two models
        ge.confusion(MASKS[:, None] > 0, MAPS[:, :2], task="binary")


def test_torch_compile_traces_nothing_of_ours():
    torch = pytest.importorskip("torch")
    meter, graphs = ge.Meter(task="binary"), []

    def step(y, logits):
        meter.update(y, logits.sigmoid())

    def record(graph, _):
        graphs.append([node.target for node in graph.graph.nodes if "call" in node.op])
        return graph

    y, logits = torch.tensor(Y), torch.tensor(SCORES - 0.5)
    for _ in range(2):
        torch.compile(meter.update, backend=record)(y, logits.sigmoid())
        torch.compile(step, backend=record)(y, logits)
    assert graphs == [["sigmoid"]]
    assert meter.confusion().matrix.tolist() == [[4, 4], [4, 4]]


@pytest.mark.parametrize(
    ("name", "multilabel", "options"),
    [
        ("roc_auc_score", True, {"multi_class": "ovo"}),
        ("roc_auc_score", True, {"labels": [5]}),
        ("roc_auc_score", False, {"labels": [2, 1, 0]}),
        ("f1_score", False, {"labels": [0]}),
        ("jaccard_score", False, {"labels": ["other"]}),
    ],
)
def test_what_scikit_learn_ignores_breaks_nothing(name, multilabel, options):
    y, pred = (np.stack([Y, 1 - Y], 1), MAPS[0, 0, :, :2]) if multilabel else (Y, SCORES)
    pred = pred if name == "roc_auc_score" else pred > 0.3
    expected = getattr(sk, name)(y, pred, **options)
    assert getattr(ge.metrics, name)(y, pred, **options) == pytest.approx(expected, abs=1e-12)


def test_top_k_takes_a_score_past_one_for_a_logit_as_scikit_learn_does():
    scores = [0.1, 1.0000001, 0.4, 0.0]
    assert ge.metrics.top_k_accuracy_score(Y, scores, k=1) == sk.top_k_accuracy_score(
        Y, scores, k=1
    )


def test_models_are_merged_by_name(backend):
    models = {"right": 0.1 + 0.8 * Y, "wrong": 0.9 - 0.8 * Y}
    orders = (models, dict(reversed(models.items())))
    assert sum(ge.confusion(Y, own, task="binary") for own in orders).tp.tolist() == [4, 0]

    def merged(threshold):
        call = {"task": "binary", "metrics": ["recall", "roc_auc"], "threshold": threshold}
        meters = [ge.Meter(**call) for _ in orders]
        for meter, own in zip(meters, orders, strict=True):
            meter.update(Y, own)
        return sum(meters).compute()

    report = merged({"wrong": 0.0, "right": 0.95})
    assert (report["recall"].tolist(), report["roc_auc"].tolist()) == ([0, 1], [1, 0])
    with pytest.raises(ValueError, match="threshold goes by position"):
        merged([0.95, 0.0])


@pytest.mark.parametrize(
    "options",
    [{"labels": range(10**9)}, {"labels": range(10**30)}, {"thresholds": range(10**9)}],
    ids=str,
)
def test_a_list_past_its_limit_is_never_built(options):
    with pytest.raises(ValueError, match="the limit is"):
        ge.sweep(Y, SCORES, task="binary", **options)


def test_endless_labels(monkeypatch):
    monkeypatch.setattr(limits, "CLASSES", 100)
    with pytest.raises(ValueError, match="the limit is"):
        ge.metrics.confusion_matrix(Y, Y, labels=itertools.count())


def test_an_exact_meter_refuses_the_batch_that_passes_the_limit(backend, monkeypatch):
    meter = ge.Meter(task="binary", metrics="roc_auc")
    meter.update(Y, SCORES)
    with pytest.raises(ValueError, match="the limit is 2,147,483,647"):
        meter.update(*(np.broadcast_to(own[0], 2**31 - 4) for own in (Y, SCORES)))
    assert meter.compute()["roc_auc"] == 0.75
    monkeypatch.setattr(limits, "RANKED_SAMPLES", 7)
    with pytest.raises(ValueError, match="would hold 8 scores"):
        meter + meter


def test_unusual_dtypes_get_the_result_or_the_cause():
    with pytest.raises(TypeError, match="y_pred has dtype float8_e5m2"):
        ge.confusion(Y, SCORES.astype(ml_dtypes.float8_e5m2), task="binary")
    words = ["café".encode(), b"tea"]
    for y in (np.array(words), np.array(words, object), words):
        assert ge.confusion(y, y, task="multiclass", labels=words).labels.tolist() == [
            "café",
            "tea",
        ]
    with pytest.raises(ValueError, match=r"y_true has the bytes.*not UTF-8"):
        ge.confusion(np.array([b"\xe9"]), ["a"], task="multiclass")
    assert ge.confusion(pl.Series(Y, dtype=pl.Int128), Y, task="binary").tp == 2
    with pytest.raises(ValueError, match="does not fit int64"):
        ge.confusion(pl.Series([2**100], dtype=pl.Int128), [0], task="binary")


def test_a_checkpoint_may_add_keys_to_a_state():
    meter, resumed = ge.Meter(task="binary"), ge.Meter(task="binary")
    meter.update(Y, Y)
    resumed.load_state_dict(meter.state_dict() | {"epoch": 3, "weights": np.ones(2), 7: object()})
    assert resumed.confusion().tp == 2


LOGITS = 3 * np.eye(2)[Y]


@pytest.mark.parametrize(
    ("y", "pred", "options", "advice"),
    [
        (Y, SCORES - 1, {"threshold": 0, "thresholds": 5}, "threshold=0"),
        (Y, 3 * Y, {"threshold": 1, "thresholds": 5}, "a threshold"),
        (Y, SCORES - 1, {"thresholds": [0.0], "metrics": ["f1", "roc_auc"]}, "as values"),
        (Y + 1, SCORES, {"ignore_index": -1}, "as ignore_index"),
        ([0, 1, 2, 1], SCORES, {"pos_label": 1}, "set pos_label"),
        (Y, LOGITS, {"task": "multiclass", "raw_scores": True, "thresholds": 5}, "raw_scores"),
        (Y + 1, Y, {"task": "multiclass", "num_classes": 2}, "with num_classes"),
        (MASKS, MAPS, {"task": "multiclass", "class_axis": 2}, "with class_axis"),
        (MASKS, MAPS, {"task": "multiclass", "class_axis": 1, "num_classes": 4}, "class_axis"),
        (MASKS, MAPS[..., 0], {"batch_dims": 1}, "use batch_dims"),
    ],
)
def test_an_error_never_advises_what_was_passed(y, pred, options, advice):
    call = {"task": "binary", "metrics": ["accuracy", *["roc_auc"] * ("thresholds" in options)]}
    for run in (ge.evaluate, lambda *batch, **own: ge.Meter(**own).update(*batch)):
        with pytest.raises(ValueError) as caught:
            run(y, pred, **call | options)
        assert advice not in str(caught.value)
