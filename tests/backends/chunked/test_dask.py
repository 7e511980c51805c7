"""Dask arrays are counted chunk by chunk, with the result of one call in memory."""

import numpy as np
import pytest

import gpueval as ge
from tests.backends.chunked.cutting import NUMERIC, chunked, da, dask, nothing_computed, on_a_grid
from tests.resampling.problems import PROBLEMS, make
from tests.strategies import TASKS
from tests.streaming.feeding import assert_matches_evaluate


@pytest.mark.parametrize("name", NUMERIC)
def test_chunks_equal_one_call(name):
    problem = on_a_grid(PROBLEMS[name])
    assert_matches_evaluate(chunked(problem).call(ge.evaluate), problem)


@pytest.mark.parametrize("sizes", [(7, 2, 11), (None, 9, None), (9, None, None), (None, None, 9)])
@pytest.mark.parametrize(
    "name", ["multiclass-float-weights", "class-axis-first", "masks-float-weights"]
)
def test_arguments_may_be_chunked_differently_or_not_at_all(name, sizes):
    problem = on_a_grid(PROBLEMS[name])
    assert_matches_evaluate(chunked(problem, *sizes).call(ge.evaluate), problem)


def test_models_in_chunks_of_their_own_keep_their_thresholds():
    problem = on_a_grid(PROBLEMS["thresholds-by-label"])
    assert_matches_evaluate(chunked(problem, pred=(1, 15, 2)).call(ge.evaluate), problem)


@pytest.mark.parametrize("sizes", [(0, 30, 0, 10), (0,)])
def test_empty_chunks_count_nothing(sizes):
    problem = on_a_grid(make("binary", (sum(sizes),), weights="float"))
    lazy = chunked(problem, (sizes,), ((2,), sizes), (sizes,))
    assert_matches_evaluate(lazy.call(ge.evaluate), problem)


@pytest.mark.parametrize("task", TASKS)
def test_confusions_and_grid_sweeps_equal_one_call(task, backend):
    problem = make(task, ignore=-1)
    lazy, options = chunked(problem), {"task": task, "ignore_index": -1}
    for call, counts in [(ge.confusion, "matrix"), (ge.sweep, "tp")]:
        options |= {"thresholds": 7} if call is ge.sweep else {}
        found = call(lazy.y_true, lazy.y_pred, **options)
        expected = call(problem.y_true, problem.y_pred, backend="numpy", **options)
        np.testing.assert_array_equal(
            getattr(found, counts), getattr(expected, counts), strict=True
        )


def test_each_chunk_is_computed_once_and_on_the_callers_scheduler():
    loads, runs = [], []

    def load(block):
        loads.append(len(block))
        return block

    def scheduler(graph, keys, **options):
        runs.append(keys)
        return dask.get(graph, keys)

    y = da.from_array(np.arange(200) % 2, 10)
    scores = (y * 0.75).map_blocks(load, meta=np.empty(0))
    with dask.config.set(scheduler=scheduler):
        report = ge.evaluate(y, scores, task="binary", thresholds=5)
    assert report["roc_auc"] == report["f1"] == 1
    assert (loads, len(runs)) == ([10] * 20, 1)


def test_the_default_metrics_leave_out_exact_areas():
    lazy = chunked(make("binary").but(metrics=None))
    assert list(lazy.call(ge.evaluate)) == ["accuracy", "precision", "recall", "f1", "mcc"]


@pytest.mark.parametrize(
    ("argument", "place"), [("y_pred", (1, 33, 2)), ("y_true", 20), ("weights", 39)]
)
def test_a_bad_value_gets_the_error_of_one_call(argument, place):
    problem = on_a_grid(make("multiclass", weights="integer"))
    getattr(problem, argument)[place] = np.nan if argument == "y_pred" else -7
    with pytest.raises(ValueError) as expected:
        problem.evaluate()
    with pytest.raises(ValueError) as found:
        chunked(problem, pred=(1, 9, 2)).call(ge.evaluate)
    assert str(found.value) == str(expected.value)


BINARY = {"task": "binary"}
REFUSED = {
    "exact sweep": (lambda y, s: ge.sweep(y, s, **BINARY), "exact sweep.*thresholds="),
    "exact area": (
        lambda y, s: ge.evaluate(y, s, metrics=["f1", "roc_auc"], **BINARY),
        "exact area.*thresholds=",
    ),
    "one-vs-one": (
        lambda y, s: ge.evaluate(y, s.T, task="multiclass", metrics="roc_auc_ovo"),
        "roc_auc_macro in place of roc_auc_ovo",
    ),
    "string ids": (lambda y, s: ge.confusion(y, s, by=y.astype(str), **BINARY), "by is a Dask"),
    "exact bootstrap": (
        lambda y, s: ge.bootstrap(y, s, metrics="roc_auc", **BINARY),
        "thresholds=",
    ),
    "exact compare": (lambda y, s: ge.compare(y, s, metric="roc_auc", **BINARY), "thresholds="),
    "bca": (lambda y, s: ge.bootstrap(y, s, method="bca", **BINARY), "bca.*Leave method out"),
    "resamples": (
        lambda y, s: ge.compare(y, s, metric="f1", resamples=[range(40)], **BINARY),
        "resamples cannot.*seed",
    ),
    "groups of chunks": (
        lambda y, s: ge.bootstrap(y, s, groups=np.arange(40) // 2, **BINARY),
        "groups cannot.*compute",
    ),
    "one image": (lambda y, s: ge.bootstrap(y[None], y[None], **BINARY), "one image"),
    "delong": (ge.delong, "DeLong.*Dask.*thresholds="),
    "meter": (lambda y, s: ge.Meter(**BINARY).update(y, s), "Dask"),
    "inferred classes": (lambda y, s: ge.confusion(y, y, task="multiclass"), "num_classes"),
    "unknown sizes": (
        lambda y, s: ge.confusion(y[y > 0], y[y > 0], **BINARY),
        "compute_chunk_sizes",
    ),
    "strings": (lambda y, s: ge.confusion(y.astype(str), s, pos_label="1", **BINARY), "Dask"),
    "list of arrays": (lambda y, s: ge.sweep(y, [s[0], s[1]], **BINARY), "Dask"),
    "groups": (lambda y, s: ge.bootstrap([0] * 40, [0] * 40, groups=y, **BINARY), "in memory"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_chunks_cannot_do_is_refused_before_anything_is_computed(name):
    call, message = REFUSED[name]
    lazy = chunked(make("binary"))
    with nothing_computed(), pytest.raises((ValueError, TypeError), match=message):
        call(lazy.y_true, lazy.y_pred)


def test_a_cluster_of_processes_equals_one_call():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        for name in ("multiclass-float-weights", "multilabel-grid", "thresholds-by-name"):
            problem = on_a_grid(PROBLEMS[name])
            with distributed.get_task_stream(client) as tasks:
                assert_matches_evaluate(chunked(problem, 4, 4, 4).call(ge.evaluate), problem)
            assert len(tasks.data) >= 10
            lazy = chunked(problem, 15, 15, 15)
            found = lazy.call(ge.bootstrap, n_resamples=20)
            with dask.config.set(scheduler="synchronous"):
                for metric, interval in lazy.call(ge.bootstrap, n_resamples=20).items():
                    np.testing.assert_array_equal(found[metric].samples, interval.samples)
        lazy, ids = chunked(make("binary").but(metrics="f1")), da.arange(40, chunks=17) % 3
        sliced = lazy.call(ge.bootstrap, by=ids, stratify=True)["f1"].samples
        tested = ge.compare(lazy.y_true, lazy.y_pred, task="binary", metric="error")
        with dask.config.set(scheduler="synchronous"):
            expected = lazy.call(ge.bootstrap, by=ids, stratify=True)["f1"].samples
        np.testing.assert_array_equal(sliced, expected)
        assert tested.test == "mcnemar"
        bad = da.from_array(np.array([0.1, 0.2, np.nan, 0.4]), 2)
        with pytest.raises(ValueError, match=r"y_pred\[2\]"):
            ge.confusion([0, 1, 0, 1], bad, task="binary")


def test_a_masked_truth_is_skipped_in_chunks_too():
    y = da.from_array(np.ma.masked_equal([0, 1, 9], 9), asarray=False)
    assert ge.confusion(y, y, task="binary").matrix.tolist() == [[1, 0], [0, 1]]
