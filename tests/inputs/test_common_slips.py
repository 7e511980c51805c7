"""What users of other libraries try first either works, or gets the way out."""

from uuid import UUID

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

import gpueval as ge

Y, SCORES = np.array([0, 1, 1, 0, 1]), np.array([0.1, 0.9, 0.4, 0.3, 0.8])
COLUMNS = np.stack([1 - SCORES, SCORES, SCORES / 2], axis=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "take metrics"),
        ({"average": "macro"}, "f1_macro"),
        ({"random_state": 1}, "seed"),
        ({"sample_weights": Y}, "Did you mean 'sample_weight'"),
        ({"metrics": [sk.f1_score]}, "f1_score cannot be called with one Confusion"),
        ({"metrics": "f1", "thresholds": [0.3]}, r"Pass threshold \(with no s\)"),
        ({"metrics": "mcc_macro"}, "multi-label.*Use mcc"),
    ],
)
def test_an_option_of_another_library_or_call(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ge.evaluate(Y, SCORES, task="binary", **options)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
@pytest.mark.parametrize(
    ("task", "truth", "scores", "options"),
    [
        ("multiclass", Y, COLUMNS, {}),
        ("multiclass", [[0], [1]], [[0.2, 0.8], [0.6, 0.4]], {}),
        ("multiclass", ["a", "b"], [[0.2, 0.8], [0.6, 0.4]], {"labels": ["a", "b"]}),
        ("multiclass", np.zeros((2, 1, 4, 4), int), np.ones((2, 3, 4, 4)), {"class_axis": 1}),
        ("binary", [0, 1], [0.2, 0.8], {}),
        ("binary", [0, 1], [-2.0, 3.0], {"threshold": 0}),
        ("binary", [0, 1], [[0.2, 0.8]] * 3, {}),
        ("binary", [0, 1], {"model": [0.2, 0.8]}, {}),
        ("binary", ["a", "b"], [0.2, 0.8], {"pos_label": "a"}),
        ("multilabel", [[0, 1]], [[0.2, 0.8]], {}),
    ],
)
def test_the_predictions_first(task, truth, scores, options, metric, backend):
    meter = ge.Meter(task=task, metrics=metric, **options)
    with pytest.raises((TypeError, ValueError), match="swapped, note that y_true comes first"):
        meter.update(scores, truth)
        meter.compute()  # a GPU finds bad values only here


def test_a_list_of_batches():
    with pytest.raises(ValueError, match="concatenate them or feed them to a Meter"):
        ge.confusion(Y, [SCORES[:3], SCORES[3:]], task="binary")


def test_a_list_of_models_names_the_bad_one():
    with pytest.raises(ValueError, match=r"y_pred\[1\]\[4\] is nan"):
        ge.confusion(Y, [SCORES, np.append(SCORES[:4], np.nan)], task="binary")


def test_a_list_of_as_many_rows_as_classes_is_one_model():
    assert ge.confusion([0, 1, 2], list(np.eye(3)), task="multiclass").accuracy() == 1


def test_bools_are_decisions_beside_string_truth(backend):
    words = np.array(["well", "ill"])[Y]
    result = ge.confusion(words, SCORES > 0.5, task="binary", pos_label="ill")
    assert result.matrix.tolist() == [[2, 0], [1, 2]]


@pytest.mark.parametrize("name", ["mcc", "kappa", "balanced_accuracy"])
def test_per_label_metrics_have_a_macro_average(name):
    truth = np.stack([Y, 1 - Y, np.roll(Y, 1)], axis=1)
    theirs = {"mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score}
    score = theirs.get(name, sk.balanced_accuracy_score)
    expected = np.mean([score(truth[:, i], COLUMNS[:, i] > 0.3) for i in range(3)])
    report = ge.evaluate(truth, COLUMNS, task="multilabel", metrics=f"{name}_macro", threshold=0.3)
    assert report[f"{name}_macro"] == pytest.approx(expected, abs=1e-12)


def test_a_meter_that_knows_no_classes_yet_gives_nan():
    assert np.isnan(list(ge.Meter(task="multiclass").compute().values())).all()


def test_a_comparison_as_a_data_frame():
    models = {"worse": 1 - SCORES, "better": SCORES}
    frame = ge.compare(Y, models, task="binary", metric="accuracy", test="mcnemar").to_pandas()
    assert frame[["first", "second"]].to_numpy().tolist() == [["better", "worse"]]
    assert frame["difference"][0] == pytest.approx(0.6)


def test_delong_takes_the_task_that_other_calls_need():
    assert ge.delong(Y, SCORES, task="binary").estimate == 1
    with pytest.raises(ValueError, match="for a binary task"):
        ge.delong(Y, SCORES, task="multiclass")


def test_one_group_is_refused():
    with pytest.raises(ValueError, match="groups has one group"):
        ge.bootstrap(Y, SCORES, task="binary", groups=[7] * 5)
    with pytest.raises(ValueError, match="one image or sequence"):
        ge.bootstrap(Y[None], SCORES[None], task="binary")


@pytest.mark.parametrize("container", [np.asarray, pd.Series, list])
@pytest.mark.parametrize("name", [lambda i: np.datetime64(f"2020-01-0{i}"), lambda i: UUID(int=i)])
def test_groups_may_be_dates_or_uuids(name, container):
    def samples(groups):
        return ge.bootstrap(Y, SCORES, task="binary", metrics="f1", groups=groups)["f1"].samples

    numbers = [1, 3, 3, 2, 1]
    np.testing.assert_array_equal(samples(container([name(i) for i in numbers])), samples(numbers))


def test_a_missing_date_among_the_groups():
    days = pd.to_datetime(pd.Series(["2020-01-01"] * 2 + ["2020-01-02"] * 2 + [None]))
    with pytest.raises(ValueError, match=r"groups\[4\] is missing"):
        ge.bootstrap(Y, SCORES, task="binary", groups=days)


def test_a_metric_by_its_other_name():
    with pytest.raises(ValueError, match="called 'recall' here"):
        ge.evaluate(Y, SCORES, task="binary", metrics="tpr")


def test_a_squeezed_batch_of_one():
    with pytest.raises(ValueError, match=r"squeeze\(-1\)"):
        ge.Meter(task="binary").update(Y[:1], SCORES[:1].squeeze())


def mask(bits):
    """Bools whose true bytes are not 1, as Pillow makes them."""
    bits = np.asarray(bits, np.uint8)
    return (bits * np.resize(np.uint8([255, 2, 1, 128]), bits.shape)).view(bool)


def on_device(gpu, values):
    return gpu.ndarray(values.shape, bool, gpu.asarray(values.view(np.uint8)).data)


@pytest.mark.parametrize("place", [lambda gpu, values: values, on_device])
@pytest.mark.parametrize("options", [{}, {"ignore_index": 255}, {"ignore_index": 1}])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_any_byte_but_zero_is_true(task, options, place, gpu):
    shape = (90, 3) if task == "multilabel" else (90,)
    truth, pred = np.random.default_rng(0).random((2, *shape)) < 0.5
    weights = np.arange(90) % 4 > 0

    def results(y_true, y_pred, weight, backend):
        call = {"task": task, "backend": backend, **options}
        meter = ge.Meter(**call, **{"num_classes": 2} if task == "multiclass" else {})
        meter.update(y_true, y_pred)
        found = [meter.confusion().matrix, ge.confusion(y_true, y_pred, **call).matrix]
        found.append(ge.confusion(y_true, y_pred, sample_weight=weight, **call).matrix)
        if task != "multiclass":
            found.append(ge.sweep(y_true, y_pred, thresholds=[0.5, 1], **call).fp)
            found.append(ge.sweep(y_true, y_pred, sample_weight=weight, **call).fp)
            found.append(ge.evaluate(y_true, y_pred, metrics="roc_auc", **call)["roc_auc"])
        return found

    odd = [place(gpu, mask(own)) for own in (truth, pred, weights)]
    for backend in ("numpy", "cupy"):
        np.testing.assert_equal(results(*odd, backend), results(truth, pred, weights, "numpy"))


@pytest.mark.parametrize("name", ["accuracy_score", "f1_score", "roc_auc_score", "hamming_loss"])
def test_the_wrappers_read_such_bools_too(name):
    pred = [0, 1, 0, 1, 1]
    expected = getattr(sk, name)(Y, pred)
    assert getattr(ge.metrics, name)(mask(Y), mask(pred)) == pytest.approx(expected)


def test_folds_keep_their_own_indexes():
    truths = [pd.Series(Y), pd.Series(Y, range(5, 10))]
    scores = [pd.Series(SCORES, own.index) for own in truths]
    assert ge.confusion(truths, scores, task="binary", batch_dims=1).tp.tolist() == [2, 2]
    with pytest.raises(ValueError, match="index of y_pred differs"):
        ge.confusion(truths, scores[::-1], task="binary", batch_dims=1)


@pytest.mark.parametrize("first", [2**63, 2**100])
def test_huge_group_ids_stay_apart(first):
    def samples(groups):
        return ge.bootstrap(Y, SCORES, task="binary", metrics="f1", groups=groups)["f1"].samples

    assert (samples([first + 1, first + 1, first + 2, 3, 3]) == samples([5, 5, 6, 3, 3])).all()


def test_a_switch_must_be_a_bool():
    with pytest.raises(TypeError, match="matrix is 'no'"):
        ge.confusion(Y, Y, task="multiclass", matrix="no")


def test_thresholds_follow_label_names_wherever_they_stand():
    truth, scores = np.ones((5, 3), int), np.repeat(SCORES[:, None], 3, axis=1)
    models = dict.fromkeys("xyz", scores)
    by_model = pd.DataFrame({"y": 0.5, "x": 0.0, "z": 1.0}, index=list("cab"))
    call = {"task": "multilabel", "labels": list("abc")}
    assert ge.confusion(truth, models, threshold=by_model, **call).tp[:, 0].tolist() == [5, 2, 0]

    truth = scores > [0.2, 0.5, 0.85]
    point = ge.sweep(truth, scores, **call).best_threshold("f1")
    call["labels"] = list("cba")
    assert ge.confusion(truth[:, ::-1], scores, threshold=point, **call).f1().tolist() == [1] * 3
    with pytest.raises(ValueError, match="threshold has the keys"):
        ge.confusion(truth, scores, threshold=pd.Series(0.5, list("ccb")), **call)


@pytest.mark.parametrize("dtype", [float, int])
@pytest.mark.parametrize("options", [{}, {"num_classes": 10}])
def test_one_hot_truth_beside_a_trees_scores(dtype, options):
    truth, wrong = (np.eye(10, dtype=int)[np.arange(start, start + 100) % 10] for start in (0, 1))
    assert ge.confusion(truth, 0 * wrong.astype(dtype), task="multiclass", **options).accuracy()
    with pytest.raises(ValueError, match=r"y_true.argmax\(-1\)"):
        ge.confusion(truth, wrong.astype(dtype), task="multiclass", **options)


def test_a_last_batch_of_one_row_with_a_threshold_for_one_model():
    meter = ge.Meter(task="binary", threshold=[0.35])
    meter.update(Y, SCORES[None])
    meter.update(Y[1:2], SCORES[None, 1:2])
    assert meter.confusion().tp.tolist() == [4]


def test_the_limbs_of_float_weights_count_towards_the_limit():
    with pytest.raises(ValueError, match="Leave out matrix=True"):
        ge.confusion([0, 20_000], [0, 1], task="multiclass", matrix=True, sample_weight=[0.1, 0.2])
