"""Brute force in Python numbers and fractions. It shares no code with the package."""

import math
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


class Entry(NamedTuple):
    """One sample as one class sees it."""

    positive: bool
    score: float
    weight: Fraction


def is_float(dtype):
    return np.dtype(dtype).kind == "f" or dtype == BFLOAT16


def numbers(array):
    """Nested lists of Python numbers, which compare exactly."""
    return (array.astype(np.float64) if is_float(array.dtype) else array).tolist()


def rounded(threshold, dtype):
    """The threshold that scores of `dtype` are compared with."""
    if not is_float(dtype):
        return float(threshold)
    with np.errstate(over="ignore"):
        return float(np.float64(threshold).astype(dtype))


def cells(entries, threshold):
    """tp, fp, fn and tn."""
    return [
        sum(e.weight for e in entries if (e.positive, e.score > threshold) == cell)
        for cell in ((True, True), (False, True), (True, False), (False, False))
    ]


def ranking(scores):
    """A row's classes, best first; the lower class wins a tie."""
    return sorted(range(len(scores)), key=lambda place: -scores[place])


def roc_auc(entries):
    pairs = [(p, n) for p in entries if p.positive for n in entries if not n.positive]
    total = sum(p.weight * n.weight for p, n in pairs)
    won = sum(
        p.weight * n.weight * (1 + (p.score > n.score) - (p.score < n.score)) for p, n in pairs
    )
    return float(Fraction(won, 2 * total)) if total else math.nan


def average_precision(entries):
    positives = [e for e in entries if e.positive and e.weight]

    def precision(score):
        above = [e for e in entries if e.score >= score]
        return Fraction(sum(e.weight for e in above if e.positive), sum(e.weight for e in above))

    total = sum(e.weight for e in positives)
    return (
        float(sum(e.weight * precision(e.score) for e in positives) / total) if total else math.nan
    )


def mean_of_defined(values, weights=None):
    weights = [1] * len(values) if weights is None else weights
    kept = [(Fraction(v), w) for v, w in zip(values, weights, strict=True) if not math.isnan(v)]
    total = sum(w for _, w in kept)
    return float(sum(v * w for v, w in kept) / total) if total else math.nan


def counts_above(positive, scores, thresholds, weights=None):
    """tp and fp of one column at each threshold, vectorised for large inputs."""
    weights = np.ones(len(scores), np.int64) if weights is None else weights.astype(np.int64)
    order = np.argsort(scores)
    places = np.searchsorted(scores[order], thresholds, side="right")
    sums = (np.append(0, np.cumsum((weights * side)[order])) for side in (positive, ~positive))
    return [below[-1] - below[places] for below in sums]


def assert_close(actual, expected):
    """Metrics within the stated 1e-12, with NaN in the same places."""
    expected = np.asarray(expected, np.float64)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, strict=True)


def assert_counts(actual, expected):
    """Integer counts exactly; counts under float weights to their last few bits."""
    if actual.dtype == np.int64:
        np.testing.assert_array_equal(actual, np.array(expected, np.int64), strict=True)
    else:
        np.testing.assert_allclose(actual, np.array(expected, np.float64), rtol=1e-15, strict=True)


def assert_same_bits(actual, expected, name=""):
    """Arrays or intervals, or mappings of them. NaN equals NaN, and 0.0 differs from -0.0."""
    if hasattr(expected, "std_error"):
        parts = ("estimate", "samples", "low", "high", "std_error", "n_undefined")
        actual, expected = ({p: getattr(own, p) for p in parts} for own in (actual, expected))
    if hasattr(expected, "keys"):
        assert list(actual) == list(expected)
        for key in expected:
            assert_same_bits(actual[key], expected[key], f"{name}[{key!r}]")
    else:
        np.testing.assert_array_equal(actual, expected, name, strict=True)
        if np.asarray(expected).dtype.kind == "f":  # equal floats can differ only as signed zeros
            signs = [np.signbit(values) & np.equal(values, 0) for values in (actual, expected)]
            np.testing.assert_array_equal(*signs, f"{name}: the sign of a zero")


def cells_of(result):
    """A result's tp, fp, fn and tn along a last axis, in the order of `cells`."""
    return np.stack([result.tp, result.fp, result.fn, result.tn], axis=-1)
