"""Exact areas and curves are NumPy's, by every route."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpueval.backends.gpu import GpuBackend
from gpueval.inputs.stack import BINARY, MULTICLASS, MULTILABEL
from gpueval.inputs.values import BadValues, bad_rows
from gpueval.numerics.areas import PR, ROC
from tests.emulator import ledger

from .cases import CPU, Case, assert_same_fields, check_areas, check_curves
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
    "pack_cells<unsigned>": Case(BINARY, probabilities=True),
    "pack_cells<u64>": Case(BINARY),
    "list_cells<unsigned>": Case(BINARY, weight="float32"),
    "list_cells<u64>": Case(BINARY, pred="float64"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_is_taken_where_it_pays(emulated, route):
    with tuned(**FORCED_SMALL | {"RARE_SHARE": 4}):
        check_areas(emulated, ROUTES[route])
    assert [r for r in ROUTES if any(r in name for name in ledger.launch_names)] == [route]
    assert route != "Keys" or not {"sort", "argsort"} & set(ledger.launch_names)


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
