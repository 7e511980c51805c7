"""Exact areas and curves are NumPy's, by every route."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.backends.gpu import GpuBackend
from gpueval.formulas.counts import PER_CLASS, PER_MODEL
from gpueval.inputs.classes import Classes
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.values import BadValues, bad_rows
from gpueval.numerics.areas import PR, ROC
from tests.emulator import ledger

from .cases import (
    CPU,
    Case,
    assert_same_fields,
    check_areas,
    check_best_points,
    check_curves,
    check_scores,
    check_squeezed_keys,
)
from .limits import FORCED_SMALL, tuned
from .strategies import cases, limits, seeded

good_cases = cases(labels=False).filter(lambda case: not bad_rows(case.stack()).any())


@seeded(300)
@given(good_cases, limits, st.booleans())
def test_areas_equal_numpy(gpu, case, limits, pooled):
    with tuned(**limits):
        check_areas(gpu, case, pooled)


@seeded(150)
@given(good_cases, limits)
def test_curves_equal_numpy(gpu, case, limits):
    with tuned(**limits):
        check_curves(gpu, case)


AVERAGED = [f"{name}_{how}" for name in PER_CLASS for how in ("macro", "micro", "weighted")]
names = st.sampled_from([*PER_CLASS, *PER_MODEL, "f0.3", "f2"]) | st.sampled_from(AVERAGED)
constraints = st.lists(st.tuples(names, st.booleans(), st.sampled_from([None, 0, 0.5])), max_size=2)
binary_classes = st.builds(
    Classes,
    st.just(BINARY),
    st.just(2),
    ignore=st.sampled_from([None, 0, 1]),
    excluded=st.sampled_from([(), (0,), (1,)]),
)


@seeded(200)
@given(good_cases, limits, st.sampled_from([0, 0, 4]), names, constraints, binary_classes)
def test_best_points_equal_numpy(gpu, case, limits, slices, objective, constraints, classes):
    with tuned(**limits):
        check_best_points(gpu, replace(case, slices=slices), objective, constraints, classes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_at_the_edges_of_a_squeezed_key(gpu, dtype):
    check_squeezed_keys(gpu, dtype)


def test_the_lowest_integer_is_a_threshold(gpu):
    check_scores(gpu, np.array([-(2**63), -(2**62), 0, 2**63 - 1]))


def _sweep(y, scores, **options):
    return ge.sweep(y, scores, task="multiclass", raw_scores=True, **options)


def _metered(y, scores):
    meter = ge.Meter(task="multiclass", num_classes=3, metrics="roc_auc", raw_scores=True)
    for half in (slice(None, None, 2), slice(1, None, 2)):
        meter.update(y[half], scores[half])
    return meter.sweep().best_threshold("youden")


SMALL_RESULTS = {
    "a meter": _metered,
    "best": lambda *data: _sweep(*data).best_threshold("f1", {"recall": [0.1, 0.2, 0.3]}),
    "sure": lambda *data: _sweep(*data).best_threshold("f1", {"recall": 0.5}, confidence=0.9),
    "a class": lambda *data: _sweep(*data)[1].best_threshold("f1_macro"),
    "weights": lambda y, scores: _sweep(y, scores, sample_weight=y + 0.5).best_threshold("mcc"),
    "slices": lambda y, scores: _sweep(y, scores, by=y * y).best_threshold("f1"),
    "partial": lambda *data: _sweep(*data).roc_auc("micro", max_fpr=0.1),
    "excluded": lambda *data: _sweep(*data, exclude_classes=[0]).roc_auc("micro"),
    "names by slice": lambda y, scores: ge.evaluate(
        y,
        scores,
        task="multiclass",
        raw_scores=True,
        by=y * y,
        metrics=["roc_auc", "best_f1", "eer_micro"],
        exclude_classes=[2],
    ),
}


@pytest.mark.parametrize("call", SMALL_RESULTS)
def test_what_comes_back_does_not_grow_with_the_rows(emulated, call):
    def traffic(rows):
        random = np.random.default_rng(0)
        y, scores = random.integers(3, size=rows), random.normal(size=(rows, 3)).astype("f4")
        arrays = emulated.asarray(y), emulated.asarray(scores)
        ledger.reset()
        with ge.use_backend("auto"):
            SMALL_RESULTS[call](*arrays)
        return ledger.bytes_to_host, len(ledger.syncs)

    assert traffic(100) == traffic(1000)


@seeded(60)
@given(cases(labels=False, faults=True), limits)
def test_bad_values_are_refused(gpu, case, limits):
    stack = case.stack()
    assume(bad_rows(stack).any())
    with tuned(**limits), pytest.raises(BadValues):
        GpuBackend([]).areas(case.placed(gpu, stack), (ROC,), False)


@pytest.mark.parametrize("pred", ["float16", "bfloat16"])
@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize(("weight", "pooled"), [(None, False), (None, True), ("float32", False)])
def test_a_cell_for_each_key(gpu, pred, probabilities, weight, pooled):
    case = Case(MULTILABEL, 4, 1, pred=pred, weight=weight, probabilities=probabilities, ignore=2)
    with tuned(OWN_KEY_SAMPLES=1):
        check_areas(gpu, case, pooled)


@pytest.mark.parametrize("scale", [1e-320, 1e-300, 1e290])
def test_weights_at_the_ends_of_float64(gpu, scale):
    stack = Case(BINARY, weight="float64", ties=True).stack()
    stack.weight.data[...] = np.linspace(0, 1, stack.samples) * scale
    found, expected = (b.areas(stack, (ROC, PR), False) for b in (GpuBackend([]), CPU))
    assert_same_fields(found, expected)


ROUTES = {
    "Keys": Case(BINARY, pred="float16"),
    "gather_positives": Case(classes=12, samples=(100,), models=1),
    "pack_cells<Bits32, unsigned>": Case(BINARY, probabilities=True),
    "pack_cells<Bits32, u64>": Case(BINARY, slices=3),
    "list_cells<unsigned>": Case(BINARY, weight="float32"),
    "list_cells<u64>": Case(BINARY, pred="int64"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_taken_where_it_pays(emulated, route):
    with tuned(**FORCED_SMALL | {"RARE_SHARE": 4}):
        check_areas(emulated, ROUTES[route])
    assert [r for r in ROUTES if any(r in name for name in ledger.launch_names)] == [route]
    assert route != "Keys" or not {"sort", "argsort"} & set(ledger.launch_names)


@pytest.mark.parametrize(("dtype", "word"), [("f4", "Bits32, unsigned"), ("f8", "Bits64, u64")])
def test_logits_sort_in_words_of_their_own_width(emulated, dtype, word):
    logits = np.random.default_rng(0).normal(0, 20, (2, 100)).astype(dtype)
    logits[:, :3] = -np.inf, 0, np.inf
    with tuned(LARGE_SORT=64):
        ge.evaluate(np.arange(100) % 2, logits, task="binary", metrics="roc_auc", backend="cupy")
    sorting = [name for name in ledger.launch_names if "_cells" in name]
    assert sorting == [f"pack_cells<{word}>"]


@pytest.mark.parametrize("case", [Case(classes=20), Case(MULTILABEL), Case(weight="int8")])
def test_more_models_take_no_more_launches(emulated, case):
    def calls(models):
        ledger.reset()
        check_areas(emulated, replace(case, models=models))
        return len(ledger.launches), len(ledger.syncs)

    assert calls(2) == calls(12)


@pytest.mark.parametrize("task", [MULTICLASS, MULTILABEL])
@pytest.mark.parametrize("layout", ["offset", "columns first"])
def test_a_pooled_ranking_in_tiles(gpu, task, layout):
    case = Case(task, 301, 1, (70,), pred="float16", ignore=-100, layout=layout)
    with tuned(OWN_KEY_SAMPLES=300, BLOCK_BYTES=64):
        check_areas(gpu, case, pooled=True)
