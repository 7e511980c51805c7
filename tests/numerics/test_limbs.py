"""Weights as digits, and sums of digits as counts, against fractions."""

from fractions import Fraction

import numpy as np
import pytest

from gpueval.numerics import limbs
from gpueval.numerics.counts import Counts
from tests.reference import assert_same_bits
from tests.strategies import random_weights

FLOAT_KINDS = ["float", "wide", "tiny", "huge"]
BASE = Fraction(2**24)


def lowest(weights):
    return int(limbs.lowest_position(float(weights.max()))) if weights.dtype.kind == "f" else None


def exactly(digits, low):
    return sum(digit * BASE ** (place + (low or 0)) for place, digit in enumerate(digits.tolist()))


def counts_of(weights):
    """One model's table of one cell, which holds all the weights."""
    low = lowest(weights)
    table = limbs.stacked_digits(weights, low).sum(axis=1).reshape(-1, 1, 1)
    return Counts({"hits": table}, None if low is None else np.array([low]))


def total_of(counts):
    return counts.value(counts["hits"])[0, 0]


@pytest.mark.parametrize("kind", ["small", "large", "bool", *FLOAT_KINDS])
def test_digits_spell_each_weight_exactly(kind):
    weights = random_weights(np.random.default_rng(0), 200, kind)
    digits = limbs.stacked_digits(weights, lowest(weights))
    assert 0 <= digits.min() <= digits.max() < BASE
    assert [exactly(own, lowest(weights)) for own in digits.T] == weights.tolist()


@pytest.mark.parametrize("largest", [1.0, 2.0**23, 2.0**24, 1 - 2.0**-53, 1e-280, 1e290])
def test_a_weight_keeps_at_least_96_bits_below_the_largest(largest):
    weights = largest * np.append(1, 2 ** np.random.default_rng(0).uniform(-130, -60, 200))
    digits = limbs.stacked_digits(weights, lowest(weights))
    for own, weight in zip(digits.T, weights.tolist(), strict=True):
        assert 0 <= Fraction(weight) - exactly(own, lowest(weights)) < Fraction(largest) / 2**96


@pytest.mark.parametrize("kind", FLOAT_KINDS)
def test_a_float_count_is_within_an_ulp_of_the_exact_sum(kind):
    weights = random_weights(np.random.default_rng(0), 5000, kind)
    total = total_of(counts_of(weights))
    assert abs(Fraction(total) - sum(map(Fraction, weights.tolist()))) <= np.spacing(total)


def test_an_integer_count_keeps_bits_that_float64_would_lose():
    assert_same_bits(total_of(counts_of(np.array([2**60, 2**24, 1]))), np.int64(2**60 + 2**24 + 1))


@pytest.mark.parametrize("factor", [1.0, 2.0**24, 1e-9, 1e30, 1e-200])
def test_sums_made_apart_have_the_bits_of_one_sum(factor):
    first, second = np.random.default_rng(0).lognormal(0, 5, (2, 300)) * [[1], [factor]]
    whole = total_of(counts_of(np.append(first, second)))
    assert total_of(counts_of(first) + counts_of(second)) == whole
    assert total_of(counts_of(second) + counts_of(first)) == whole


@pytest.mark.parametrize(("whole", "part"), [(3, 0.25), (2**50, 0.5), (0, 1e-300), (7, 0.0)])
def test_integer_counts_add_to_float_counts(whole, part):
    total = total_of(counts_of(np.array([whole])) + counts_of(np.array([part])))
    assert_same_bits(total, np.float64(whole + part))


@pytest.mark.parametrize(("weight", "way_out"), [(2**61, "as floats"), (1e308, "Divide")])
def test_a_sum_that_its_dtype_cannot_hold_is_refused(weight, way_out):
    with pytest.raises(ValueError, match=way_out):
        total_of(counts_of(np.full(4, weight)))


@pytest.mark.parametrize("exponent", [0, -30, 1021, 1022, 2000, -1022, -1074, -2000])
def test_scaling_is_ldexp_even_where_the_factor_is_no_float(exponent):
    values = np.array([0.0, 5e-324, 1e-300, 0.75, 3.0, 1e300])
    with np.errstate(over="ignore"):
        expected = np.ldexp(values, exponent)
    assert_same_bits(limbs.scale(values, exponent), expected)
    assert_same_bits(limbs.scale(values, np.full(6, exponent)), expected)
