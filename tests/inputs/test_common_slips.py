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


def test_the_predictions_first():
    with pytest.raises(ValueError, match="y_true comes first"):
        ge.Meter(task="multiclass").update(COLUMNS, Y)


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
    assert (samples(container([name(i) for i in numbers])) == samples(numbers)).all()


def test_a_missing_date_among_the_groups():
    days = pd.to_datetime(pd.Series(["2020-01-01"] * 2 + ["2020-01-02"] * 2 + [None]))
    with pytest.raises(ValueError, match=r"groups\[4\] is missing"):
        ge.bootstrap(Y, SCORES, task="binary", groups=days)


def test_a_metric_by_its_other_name():
    with pytest.raises(ValueError, match="called 'recall' here"):
        ge.evaluate(Y, SCORES, task="binary", metrics="sensitivity")


def test_a_squeezed_batch_of_one():
    with pytest.raises(ValueError, match=r"squeeze\(-1\)"):
        ge.Meter(task="binary").update(Y[:1], SCORES[:1].squeeze())
