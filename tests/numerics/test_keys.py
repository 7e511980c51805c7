"""Keys order scores as Python's exact comparisons do."""

import math

import numpy as np
import pytest

from gpueval.numerics import keys
from tests.reference import BFLOAT16, is_float, numbers
from tests.strategies import FLOATS, INTEGERS, random_scores

DTYPES = [*FLOATS, *INTEGERS, np.dtype(bool)]
THRESHOLDS = [0.0, -0.0, 5e-324, 1e-45, 0.3, 0.5, 1.0, -0.5, -1.0, 127.0, 2.0**53, 2.0**63, 1e300]


def held(scores):
    """Scores as the package holds them, and its name for their dtype."""
    if scores.dtype == BFLOAT16:
        return scores.view(np.uint16), keys.BFLOAT16
    return scores, scores.dtype


def awkward_scores(dtype):
    rng = np.random.default_rng(0)
    parts = [random_scores(rng, 60, dtype, kind) for kind in ("extremes", "logits", "ties")]
    if dtype.kind in "iu":
        parts.append(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
    return np.concatenate(parts)


def every_number(dtype):
    """All the values of a 16-bit float but NaN, ascending."""
    scores = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(invalid="ignore"):
        wide = scores.astype(np.float64)
    return scores[np.argsort(wide)[: np.count_nonzero(~np.isnan(wide))]]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_keys_compare_as_their_scores_do(dtype):
    scores = awkward_scores(dtype)
    found, exact = keys.order_keys(*held(scores)), np.array(numbers(scores), object)
    assert np.array_equal(found[:, None] < found, exact[:, None] < exact)


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_the_keys_of_a_16_bit_float_have_no_gaps_and_only_the_zeros_tie(dtype):
    scores = every_number(dtype)
    steps = np.diff(keys.order_keys(*held(scores)).astype(np.int64))
    assert np.array_equal(steps, np.diff(scores.astype(np.float64)) > 0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_key_gives_its_score_back(dtype):
    scores = awkward_scores(dtype)
    stored, name = held(scores)
    values = keys.key_values(keys.order_keys(stored, name), name)
    assert values.tolist() == list(map(float, numbers(scores)))


@pytest.mark.parametrize("dtype", [d for d in DTYPES if not is_float(d)], ids=str)
def test_a_threshold_splits_integers_exactly(dtype):
    scores = awkward_scores(dtype)
    found = keys.order_keys(scores, dtype).astype(np.int64)
    for threshold in [*THRESHOLDS, math.inf]:
        if threshold >= 0 or dtype != np.uint64:  # no key lies below that of uint64's 0
            expected = [score > threshold for score in scores.tolist()]
            assert (found > keys.threshold_keys(threshold, dtype)).tolist() == expected


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_a_threshold_is_rounded_once_to_the_nearest_value_and_ties_go_to_even(dtype):
    scores = every_number(dtype)[1:-1]
    stored, name = held(scores)
    wide, found = scores.astype(np.float64), keys.order_keys(stored, name).astype(np.int64)
    apart = wide[1:] > wide[:-1]
    middle, lower, upper = (
        (wide[1:] / 2 + wide[:-1] / 2)[apart],
        found[:-1][apart],
        found[1:][apart],
    )
    assert np.array_equal(keys.threshold_keys(wide, name), found)
    assert np.array_equal(keys.threshold_keys(np.nextafter(middle, -np.inf), name), lower)
    assert np.array_equal(keys.threshold_keys(np.nextafter(middle, np.inf), name), upper)
    assert np.array_equal(keys.threshold_keys(middle, name), np.where(lower % 2, upper, lower))


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_valid_keys_leave_out_nan_and_if_asked_all_but_probabilities(dtype, probabilities):
    scores = awkward_scores(dtype)
    if is_float(dtype):
        scores = np.concatenate([scores, np.array([np.nan, -np.nan]).astype(dtype)])
    stored, name = held(scores)
    lowest, highest = keys.valid_keys(name, probabilities)
    low, high = (0, 1) if probabilities else (-math.inf, math.inf)
    found = [lowest <= key <= highest for key in keys.order_keys(stored, name).tolist()]
    assert found == [low <= score <= high for score in numbers(scores)]
