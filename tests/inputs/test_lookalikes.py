"""Input that looks like something else: one-hot rows, reordered columns, scores that nearly tie."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

import gpueval as ge

LABELS = np.random.default_rng(0).integers(0, 10, (2, 16, 16))
RIGHT, WRONG = (np.eye(10, dtype=int)[(LABELS + shift) % 10] for shift in (0, 1))


def masks_with_sky_in_one_image():
    masks = np.zeros((4, 64, 64), int)
    masks[0, :20], masks[:, 40:, 10:30] = 1, 2
    return masks


def tags_that_start_alike():
    tags = np.zeros((100, 4), int)
    tags[:, 0], tags[99, 2] = 1, 2
    return tags


@pytest.mark.parametrize("make", [masks_with_sky_in_one_image, tags_that_start_alike])
def test_labels_that_only_start_like_one_hot_rows_are_counted(make, backend):
    y = make()
    assert ge.confusion(y, y, task="multiclass").accuracy() == 1
    assert ge.confusion(da.from_array(y), y, task="multiclass", num_classes=4).accuracy() == 1


def test_one_hot_masks_with_unlabelled_pixels_are_refused(backend):
    y = RIGHT.copy()
    y[:, 0] = 0
    with pytest.raises(ValueError, match="one-hot"):
        ge.confusion(y, WRONG, task="multiclass")


@pytest.mark.parametrize("rows", [4, 8, 10])
def test_a_one_hot_batch_with_no_more_rows_than_classes_is_refused(rows, backend):
    with pytest.raises(ValueError, match="one-hot"):
        ge.Meter(task="multiclass", num_classes=10).update(RIGHT[0, 0, :rows], WRONG[0, 0, :rows])


def test_a_gpus_labels_are_looked_at_all_over(gpu):
    y = gpu.asarray(masks_with_sky_in_one_image())
    assert ge.confusion(y, y, task="multiclass").accuracy() == 1
    with pytest.raises(ValueError, match="one-hot"):
        ge.confusion(gpu.asarray(RIGHT), gpu.asarray(WRONG), task="multiclass")


@pytest.mark.parametrize("weight", [None, [0.5, 0.5]])
def test_a_grid_changes_no_decision_among_mixed_dtypes(weight, backend):
    frame = pd.DataFrame({"a": [0.3, 0.30001], "b": np.float16([0.3, 0.3]), "c": 0.1})
    models = {"mixed": frame, "plain": np.eye(3)[[0, 1]]}
    options = {"task": "multiclass", "metrics": ["accuracy", "roc_auc"], "thresholds": [0.3]}
    meter = ge.Meter(**options)
    meter.update([1, 1], models, weight)
    for report in (meter.compute(), ge.evaluate([1, 1], models, sample_weight=weight, **options)):
        assert report["accuracy"].tolist() == [1, 0.5]
    cells = meter.sweep()["mixed"]
    above = (frame > 0.3).sum() * (0.5 if weight else 1)
    assert (cells.tp + cells.fp).ravel().tolist() == above.tolist()
    with pytest.raises(ValueError, match=r"y_true\[1\] is 7"):
        ge.evaluate([1, 7], models, **options)


def test_every_model_of_a_meter_keeps_its_column_order():
    meter, frame = ge.Meter(task="multiclass"), pd.DataFrame({"cat": [0.9], "dog": [0.1]})
    meter.update([0], {"array": np.eye(1, 2), "frame": frame})
    with pytest.raises(ValueError, match="an earlier batch"):
        meter.update([0], {"array": np.eye(1, 2), "frame": frame[["dog", "cat"]]})


def test_a_list_of_operating_points():
    y, models = [0, 1], [np.array([0.1, 0.2]), np.array([0.7, 0.9])]
    points = [ge.sweep(y, own, task="binary").best_threshold("f1") for own in models]
    assert ge.confusion(y, models, task="binary", threshold=points).accuracy().tolist() == [1, 1]


def test_a_lazy_index_of_labels_is_refused_before_it_is_built():
    with pytest.raises(ValueError, match="the limit is"):
        ge.confusion([0], [0], task="multiclass", labels=pd.RangeIndex(10**15))


def test_kappa_takes_a_label_twice():
    raters, labels = ([0, 1, 2, 1], [0, 1, 1, 2]), [0, 1, 1, 2]
    expected = sk.cohen_kappa_score(*raters, labels=labels)
    assert ge.metrics.cohen_kappa_score(*raters, labels=labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    "score",
    [
        lambda y, s: ge.metrics.f1_score(y, s > 0.5),
        lambda y, s: ge.sweep(y, s, task="binary").roc_auc(),
        lambda y, s: ge.sweep(y, s, task="binary").f1().tolist(),
        lambda y, s: ge.sweep(y, s, task="binary").tp.tolist(),
    ],
)
def test_scoring_inside_a_compiled_step(score):
    torch = pytest.importorskip("torch")
    batch = torch.tensor([0, 1, 1, 0]), torch.tensor([0.1, 0.9, 0.4, 0.6])
    assert torch.compile(score, backend="aot_eager")(*batch) == score(*batch)
