"""Fixed-point areas against pairwise counts in fractions."""

from fractions import Fraction

import numpy as np
import pytest

from gpueval.numerics.areas import (
    PR,
    ROC,
    Steps,
    fixed_point,
    from_fixed_point,
    segment_adder,
    sum_steps,
)
from tests import reference
from tests.reference import Entry, assert_close, assert_same_bits

# Each scale keeps the counts exact, and they take both ways of summing.
SCALES = [1, 2**20, 2**50, 1.0, 2.0**-30, 2.0**-1060, 2.0**980]


def random_ranking(rng, steps):
    """The positives and negatives at each score, from the highest down."""
    return rng.integers(0, 9, (2, steps))


def sums_of(rankings, order=slice(None)):
    after = [own.cumsum(axis=1) for own in rankings]
    positives, negatives = np.transpose([own.sum(axis=1) for own in rankings])
    tp, fp = np.concatenate(after, axis=1)[:, order]
    gained, lost = np.concatenate(rankings, axis=1)[:, order]
    lengths = np.array([own.shape[1] for own in rankings])
    steps = Steps(tp - gained, tp, fp - lost, fp, lengths)
    return sum_steps(steps, positives, negatives, (ROC, PR))


def entries_of(ranking):
    return [
        Entry(positive, -place, Fraction(weight))
        for positive, weights in zip((True, False), ranking.tolist(), strict=True)
        for place, weight in enumerate(weights)
    ]


@pytest.mark.parametrize("scale", SCALES)
def test_areas_of_several_rankings_equal_fractions(scale):
    rng = np.random.default_rng(0)
    rankings = [random_ranking(rng, steps) for steps in (30, 1, 0, 7)]
    rankings += [np.array([[2, 1], [0, 0]]), np.array([[0, 0], [2, 1]])]
    sums = sums_of([own * scale for own in rankings])
    assert_close(sums.area(ROC), [reference.roc_auc(entries_of(own)) for own in rankings])
    assert_close(sums.area(PR), [reference.average_precision(entries_of(own)) for own in rankings])


@pytest.mark.parametrize("scale", SCALES)
def test_no_bit_depends_on_the_order_of_the_steps_or_the_scale_of_the_counts(scale):
    rng = np.random.default_rng(1)
    ranking = random_ranking(rng, 500)
    found, plain = sums_of([ranking * scale], rng.permutation(500)), sums_of([ranking])
    for kind in (ROC, PR):
        assert_same_bits(found.area(kind), plain.area(kind))


def test_a_perfect_ranking_has_areas_of_exactly_one():
    ranking = np.zeros((2, 2000))
    ranking[0, :1000], ranking[1, 1000:] = np.random.default_rng(0).integers(1, 999, (2, 1000)) / 64
    sums = sums_of([ranking])
    assert sums.area(ROC) == sums.area(PR) == 1


def test_a_million_small_shares_lose_nothing_to_rounding():
    total = from_fixed_point(fixed_point(np.full(10**6, 1e-6)).sum(axis=0))
    assert abs(total - float(10**6 * Fraction(1e-6))) <= 2.0**-52


@pytest.mark.parametrize("lengths", [[5], [2, 3], [0, 2, 0, 0, 3, 0]])
def test_stretches_may_be_empty(lengths):
    values = np.array([1, 10, 100, 1000, 10_000])
    expected = [part.sum() for part in np.split(values, np.cumsum(lengths)[:-1])]
    assert segment_adder(np.array(lengths))(values).tolist() == expected
