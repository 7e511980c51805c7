"""Kish's numbers are those of exact arithmetic, whatever the order of the rows."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge
from gpueval.resampling.sums import Sums


@given(st.integers(0, 1 << 20), st.sampled_from([1, 7, 10**9]))
def test_sums_are_exact_to_a_rounding_in_any_order(seed, rows):
    random = np.random.default_rng(seed)
    cells = random.choice(random.integers(0, 2 * rows + 1, 5), 200)
    terms = random.lognormal(0, 10, (1, 200)) * 1e-60 ** (cells % 3)
    found, order = Sums.of(cells, rows, 2, terms), random.permutation(200)

    assert found.cells.tolist() == sorted(set(cells.tolist()) - {2 * rows})
    assert (Sums.of(cells[order], rows, 2, terms[:, order]).fields == found.fields).all()
    for cell, (total, count) in zip(found.cells, found.fields.T, strict=True):
        exact = sum(map(Fraction, terms[0, cells == cell]))
        assert count == np.count_nonzero(cells == cell)
        assert abs(Fraction(total) - exact) <= exact / 2**51


def test_a_proportions_interval_under_weights_has_the_same_bits_for_shuffled_rows():
    random = np.random.default_rng(0)
    weights, order = random.lognormal(0, 2, 500), random.permutation(500)
    y = np.arange(500) % 2

    def report(rows):  # with no errors, the effective size alone decides the interval
        options = {"task": "binary", "metrics": "recall", "sample_weight": weights[rows]}
        return ge.bootstrap(y[rows], y[rows], **options)

    assert report(order)["recall"].low == report(slice(None))["recall"].low
    assert f"worth {weights.sum() ** 2 / (weights**2).sum():.0f} rows" in str(report(order))


def test_the_scores_of_ignored_rows_do_not_change_the_draws():
    random = np.random.default_rng(0)
    y, scores = random.choice([0, 1, -1], 900), random.choice([0.2, 0.7], 900)
    options = {"task": "binary", "metrics": "ece", "ignore_index": -1, "n_resamples": 5}
    one, other = (
        ge.bootstrap(y, np.where(y < 0, ignored, scores), **options)["ece"].samples
        for ignored in (scores, np.nan)
    )
    assert (one == other).all()
