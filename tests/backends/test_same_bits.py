"""Results do not depend on the backend, the order of the rows, or a model's neighbours."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpueval as ge
from tests.backends.gpu.limits import FORCED_SMALL, tuned
from tests.reference import assert_same_bits
from tests.strategies import ANY_DTYPE, cases, everything


@settings(max_examples=max(1, settings().max_examples // 6))
@given(case=cases(most_rows=150), small=st.booleans())
def test_both_backends(gpu, case, small):
    with tuned(**FORCED_SMALL if small else {}):
        found = everything(case)
    with ge.use_backend("numpy"):
        assert_same_bits(found, everything(case))


@given(cases(dtypes=ANY_DTYPE, most_rows=300))
def test_any_row_order_and_memory_layout(case):
    order = np.random.default_rng(0).permutation(case.scores.shape[1])
    shuffled = replace(case.rows(order), layouts=("plain",) * 3, named=False)
    assert_same_bits(everything(shuffled), everything(case))


@given(cases(most_rows=300).filter(lambda case: case.model_shape))
def test_a_model_alone_or_in_a_batch(case):
    model = case.models[-1]
    together, place = everything(case), np.unravel_index(model, case.model_shape)
    for name, alone in everything(case.alone(model)).items():
        own = together[name][place]
        if name in ("exact tp", "exact fp", "exact fn", "exact tn"):
            own = own[..., : alone.shape[-1]]  # a batch pads its short rows
        assert_same_bits({name: own}, {name: alone})


def test_the_comparison_tells_zeros_apart_but_not_nans():
    assert_same_bits({"f1": np.array([np.nan, -0.0])}, {"f1": np.array([-np.nan, -0.0])})
    with pytest.raises(AssertionError, match="sign of a zero"):
        assert_same_bits({"f1": np.array([0.0])}, {"f1": np.array([-0.0])})
