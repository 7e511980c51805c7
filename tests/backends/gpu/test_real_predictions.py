"""Real classifiers' outputs give NumPy's bits on a GPU."""

import pandas as pd
import pytest

import gpueval as ge
from tests.reference import assert_same_bits, cells_of

RANKED = ["accuracy", "f1", "roc_auc", "average_precision"]
MACRO = ["accuracy", "f1_macro", "roc_auc_macro", "average_precision_macro"]


def assert_same_on_both(gpu, task, metrics, *arrays):
    """`arrays` are the truth, the predictions and perhaps the weights."""

    def results(truth, pred, weight=None):
        options = {"sample_weight": weight, "task": task}
        report = ge.evaluate(truth, pred, **options, metrics=metrics)
        found = {"report": report, "confusion": cells_of(ge.confusion(truth, pred, **options))}
        found["intervals"] = ge.bootstrap(
            truth, pred, **options, metrics=metrics, n_resamples=4, seed=0
        )
        if pred.dtype.kind == "f":
            found["curves"] = cells_of(ge.sweep(truth, pred, **options))
            found["grid"] = cells_of(ge.sweep(truth, pred, **options, thresholds=20))
        return report.backend, found

    used, found = results(*map(gpu.asarray, arrays))
    with ge.use_backend("numpy"):
        _, expected = results(*arrays)
    assert used == "cupy"
    assert_same_bits(found, expected)
    return found["report"]


def test_clinical_markers(gpu, dataset):
    data = dataset("asah")
    scores = data["scores"] / data["scores"].max()
    report = assert_same_on_both(gpu, "binary", RANKED, data["y"], scores)
    assert report["roc_auc"].round(6).tolist() == [0.823679, 0.731369, 0.611958]  # pROC's


@pytest.mark.parametrize(
    ("name", "task", "metrics", "arrays"),
    [
        ("two_class", "binary", RANKED, ["y", "score", "weight"]),
        ("hpc_cv", "multiclass", MACRO, ["y", "proba", "weight"]),
        ("cifar10", "multiclass", [*MACRO, "top2_accuracy"], ["y", "proba"]),
        ("yeast", "multilabel", MACRO, ["y", "scores"]),
    ],
    ids=["two_class", "hpc_cv", "cifar10", "yeast"],
)
def test_scores(gpu, dataset, name, task, metrics, arrays):
    data = dataset(name)
    assert_same_on_both(gpu, task, metrics, *(data[array] for array in arrays))


def test_rain_forecasts(gpu, shared):
    table = pd.read_csv(shared / "data" / "niamey_rain.csv")
    forecasts = table[["Logistic", "EMOS", "ENS", "EPC"]].to_numpy().T
    assert_same_on_both(gpu, "binary", RANKED, table["obs"].to_numpy(), forecasts)


def test_labels_of_a_hundred_classes(gpu, shared):
    table = pd.read_csv(shared / "data" / "cifar100_two_models.csv")
    truth, labels = table["truth"].to_numpy(), table.filter(like="_pred").to_numpy().T
    assert_same_on_both(gpu, "multiclass", ["accuracy", "f1_macro"], truth, labels)
