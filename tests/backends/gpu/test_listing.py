"""A bootstrap's rows are listed on the device, as NumPy lists them, and they stay there."""

import gc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.gpu import GpuBackend, encoding
from gpueval.inputs.stack import MULTICLASS
from gpueval.inputs.values import bad_rows
from tests.emulator import bytes_in_use, ledger, machine

from .cases import CPU
from .limits import tuned
from .listing import LOSSES, assert_same, check_outcomes, check_tally
from .strategies import cases, limits, seeded


@seeded(120)
@given(st.booleans().flatmap(lambda sliced: cases(sliced=sliced)), st.booleans(), st.booleans())
def test_truth_and_cells_equal_numpy(gpu, case, matrix, more):
    assume(0 not in case.samples and not bad_rows(case.stack()).any())
    top_k = (1, 3, 50) if more and case.scores and case.task == MULTICLASS else ()
    others = LOSSES if more and case.probabilities else ()
    check_outcomes(gpu, case, matrix=matrix, top_k=top_k, others=others)


@seeded(3)
@given(limits)
def test_a_table_is_the_product_of_draws_and_incidence(gpu, limits):
    with tuned(**limits):
        check_tally(gpu)


def some_traits(seed):
    random = np.random.default_rng(seed)
    cells = random.choice([0, 3, 900], (2, 200, 2)).astype(np.int32)
    return [cells, random.choice([0.0, 1.0, 2.0], (1, 200, 1))]


def assert_kinds_are_distinct_rows(backend, traits, put):
    table = np.hstack([model for trait in traits for model in trait])
    distinct, copies = np.unique(table, axis=0, return_counts=True)
    traits = [put(trait) for trait in traits]
    found = backend.kinds(traits, len(distinct))
    assert_same(put(table).take(found.examples, axis=0), distinct)
    assert_same(found.copies, copies)
    assert backend.kinds(traits, len(distinct) - 1) is None


@pytest.mark.parametrize("seed", range(3))
def test_kinds_are_the_distinct_rows_in_order(gpu, seed):
    assert_kinds_are_distinct_rows(CPU, some_traits(seed), np.asarray)
    assert_kinds_are_distinct_rows(GpuBackend([]), some_traits(seed), gpu.asarray)


def test_kinds_that_share_a_hash_are_told_apart(gpu, monkeypatch):
    hashes = encoding._hashes
    monkeypatch.setattr(encoding, "_hashes", lambda *given: hashes(*given) * min(given[-1], 1))
    assert_kinds_are_distinct_rows(GpuBackend([]), some_traits(0), gpu.asarray)


def problem(rows, task="binary", shape=(), classes=3, levels=1000, ignore=False):
    """With two `levels` of score, there are few kinds of row."""
    random, shape = np.random.default_rng(0), (rows, *shape)
    columns = (classes,) * (task != "binary")
    y = random.integers(classes if task == "multiclass" else 2, size=shape)
    y = random.integers(2, size=shape + columns) if task == "multilabel" else y
    scores = (random.integers(levels, size=(2, *shape, *columns)) + 0.5) / levels
    scores = scores / scores.sum(axis=-1, keepdims=True) if task == "multiclass" else scores
    options = {"task": task, "metrics": "f1" + "_macro" * (task != "binary")}
    if ignore:
        y[random.random(y.shape) < 0.1] = options["ignore_index"] = -1
    return {"y_true": y, "y_pred": scores.astype(np.float32), **options}


def weights(rows):
    return np.random.default_rng(1).lognormal(size=rows)


def stray_label(rows):
    y = np.arange(rows) % 2 * 5000
    return {"y_true": y, "y_pred": np.roll(y, 1) * (np.arange(rows) % 3 > 0), "task": "multiclass"}


CALLS = {
    "few kinds": lambda n: problem(n),
    "few kinds, with weights": lambda n: problem(n) | {"sample_weight": np.arange(n) % 2 + 0.5},
    "many kinds": lambda n: problem(n, "multiclass", classes=20, ignore=True),
    "top-k": lambda n: problem(n, "multiclass", classes=20) | {"metrics": "top3_accuracy"},
    "labels": lambda n: problem(n, "multilabel", classes=9) | {"metrics": ["f1", "accuracy"]},
    "losses": lambda n: problem(n, ignore=True) | {"metrics": ["log_loss", "brier", "ece"]},
    "losses of few kinds": lambda n: problem(n, levels=2) | {"metrics": ["ece", "log_loss"]},
    "losses of 0": lambda n: (
        {
            "y_true": np.arange(n) % 2,
            "y_pred": np.arange(n) % 2.0,
            "task": "binary",
            "metrics": "brier",
        }
    ),
    "areas of groups": lambda n: (
        problem(n) | {"groups": np.arange(n) // 2, "metrics": ["roc_auc", "f1"]}
    ),
    "areas without a class": lambda n: (
        problem(n, "multiclass", ignore=True) | {"metrics": "roc_auc_micro", "exclude_classes": [1]}
    ),
    "weights": lambda n: problem(n) | {"sample_weight": weights(n), "metrics": ["f1", "brier"]},
    "integer weights": lambda n: problem(n) | {"sample_weight": np.arange(n) << 20},
    "slices": lambda n: problem(n) | {"by": np.arange(n) % 3, "sample_weight": weights(n)},
    "groups": lambda n: problem(n, "multilabel", ignore=True) | {"groups": np.arange(n) % 9},
    "small groups": lambda n: problem(n) | {"groups": np.arange(n) // 2, "by": np.arange(n) % 3},
    "masks": lambda n: problem(8, "multiclass", (n // 32, 4), ignore=True),
    "cases": lambda n: problem(8, shape=(n // 8,)) | {"by": "case", "summary": "mean"},
    "groups of slices": lambda n: (
        problem(n) | {"by": np.arange(n) % 6, "groups": np.arange(n) % 3, "summary": "mean"}
    ),
    "folds": lambda n: problem(2, shape=(n,)) | {"batch_dims": 1, "sample_weight": weights((2, n))},
    "strata": lambda n: problem(n, ignore=True) | {"stratify": True},
    "strata of labels": lambda n: (
        problem(n, "multilabel") | {"stratify": True, "sample_weight": weights(n)}
    ),
    "fixed slices": lambda n: (
        problem(n) | {"by": np.arange(n) % 2, "summary": "mean", "stratify": True}
    ),
    "a stray label": lambda n: stray_label(n) | {"metrics": "f1_macro"},
    "bca": lambda n: problem(n) | {"method": "bca"},
}


def on_device(cupy, call):
    arrays = {name: given for name, given in call.items() if isinstance(given, np.ndarray)}
    return call | {name: cupy.asarray(array) for name, array in arrays.items()}


def assert_same_intervals(found, expected):
    for metric, interval in expected.items():
        for field in ("samples", "low", "high"):
            mine, theirs = getattr(found[metric], field), getattr(interval, field)
            assert np.asarray(mine).tobytes() == np.asarray(theirs).tobytes()


def assert_equals_numpy(gpu, call):
    call = call | {"n_resamples": 8}
    found = ge.bootstrap(**on_device(gpu, call))
    assert_same_intervals(found, ge.bootstrap(**call, backend="numpy"))


@pytest.mark.parametrize("name", CALLS)
def test_intervals_equal_numpy(gpu, name):
    assert_equals_numpy(gpu, CALLS[name](512))


@pytest.mark.parametrize("name", CALLS)
def test_what_comes_back_does_not_follow_the_rows(emulated, name):
    def traffic(rows):
        call = on_device(emulated, CALLS[name](rows))
        ledger.reset()
        ge.bootstrap(**call, n_resamples=4)
        return ledger.bytes_to_host, len(ledger.syncs)

    few, many = traffic(512), traffic(2048)
    assert many[0] <= few[0]
    assert many[1] <= few[1]


@pytest.mark.parametrize("name", ["slices", "strata of labels", "masks", "areas without a class"])
def test_rows_are_listed_on_their_own_gpu_after_the_callers_work(emulated, name):
    call = CALLS[name](512) | {"n_resamples": 4}
    with emulated.cuda.Device(1), emulated.cuda.Stream(non_blocking=True):
        on_gpu = on_device(emulated, call)
        on_gpu["y_pred"] = on_gpu["y_pred"] + 0  # still pending
        on_a_stream = ge.bootstrap(**on_gpu)
    ledger.reset()
    from_gpu_0 = ge.bootstrap(**on_gpu)
    assert {launch.device for launch in ledger.launches} == {1}
    for found in (on_a_stream, from_gpu_0):
        assert_same_intervals(found, ge.bootstrap(**call))


def test_chunks_on_the_gpu_equal_numpys(gpu):
    da = pytest.importorskip("dask.array")
    call = problem(8, "multiclass", (6,), ignore=True) | {"sample_weight": weights((8, 6))}

    def chunked(put):
        truth = da.from_array(put(call["y_true"]), (3, 4))
        pred = da.from_array(put(call["y_pred"]), (2, 3, 4, 3))
        return call | {"y_true": truth, "y_pred": pred, "n_resamples": 4}

    found = ge.bootstrap(**chunked(gpu.asarray))
    assert_same_intervals(found, ge.bootstrap(**chunked(np.asarray), backend="numpy"))


def test_too_little_memory_for_the_rows_names_the_way_out(emulated):
    call = on_device(emulated, problem(100_000))
    gc.collect()
    emulated.get_default_memory_pool().free_all_blocks()
    machine.memory_limit = bytes_in_use(0) + 300_000
    with pytest.raises(MemoryError, match=r"fewer models.*backend='numpy'"):
        ge.bootstrap(**call)


AVERAGES = ["f1_macro", "precision_weighted", "recall_micro", "youden_macro", "jaccard", "accuracy"]
OF_MANY = {
    "multiclass": [
        *AVERAGES,
        "mcc",
        "kappa",
        "balanced_accuracy",
        "top3_accuracy",
        "roc_auc_macro",
    ],
    "multilabel": [*AVERAGES, "hamming_loss", "error"],
}
SETTINGS = {
    "plain": {},
    "float weights": {"sample_weight": weights(60) * 1e-310},
    "integer weights": {"sample_weight": np.arange(60) << 30, "zero_division": 1},
    "slices": {"by": np.arange(60) % 2, "sample_weight": weights(60)},
    "an ignored class": {"ignore_index": 1},
    "an excluded class": {"exclude_classes": [2]},
    "other metrics": {"metrics": ["mcc", "kappa", "f1_macro", "brier", lambda c: c.tp.sum(-1)]},
    "weighted kappa": {"metrics": "kappa_linear"},
}


@pytest.mark.parametrize("task", OF_MANY)
@pytest.mark.parametrize("name", SETTINGS)
def test_metrics_of_many_classes_equal_numpy(gpu, task, name):
    call = problem(60, task, classes=141) | {"metrics": OF_MANY[task]} | SETTINGS[name]
    assert_equals_numpy(gpu, call)


@pytest.mark.parametrize("task", OF_MANY)
def test_an_average_over_classes_comes_back_without_its_counts(emulated, task):
    def bytes_back(resamples):
        call = on_device(emulated, problem(100, task, classes=200))
        ledger.reset()
        ge.bootstrap(**call, n_resamples=resamples)
        return ledger.bytes_to_host

    assert bytes_back(20) - bytes_back(10) <= 10 * 2 * 16  # two sums for each of two models


@pytest.mark.parametrize("backend", ["cupy", "numpy"])
@pytest.mark.parametrize(
    "call",
    [
        problem(2000, "multiclass") | {"metrics": "top2_accuracy"},
        problem(2000) | {"sample_weight": np.arange(2000) % 2 + 1},
        problem(2000, levels=2) | {"metrics": ["brier", "log_loss"]},
    ],
)
def test_named_models_draw_the_same_kinds_of_row_wherever_they_lie(gpu, call, backend):
    on_host, placed = (dict(enumerate(map(put, call["y_pred"]))) for put in (np.array, gpu.array))
    found = ge.bootstrap(**call | {"y_pred": placed}, n_resamples=4, backend=backend)
    assert_same_intervals(found, ge.bootstrap(**call | {"y_pred": on_host}, n_resamples=4))
