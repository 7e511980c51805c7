"""Random problems, and the comparison of one call with scikit-learn's."""

import warnings

import numpy as np
import sklearn.metrics
from hypothesis import strategies as st

from gpueval import metrics

# Each ascending, so that score columns line up with them.
ALPHABETS = [
    np.arange(5),
    np.arange(5, dtype=np.uint8),
    np.arange(5.0),
    np.array([-1, 1, 2, 3, 100], np.int8),
    np.array([-(2**62), -7, 3, 10**9, 2**62 + 1]),
    np.array(["a", "bb", "c", "d", "é"]),
    np.array(["a", "bb", "c", "d", "é"], object),
]

seeds = st.integers(0, 2**32).map(np.random.default_rng)
alphabets = st.sampled_from(ALPHABETS)
sizes = st.sampled_from([1, 2, 3, 7, 20, 60])
weight_kinds = st.sampled_from([None, "integer", "dyadic", "float"])


def weights(rng, rows, kind):
    """Some are 0, and the first is not. Dyadic ones have exact sums in any order."""
    if kind is None:
        return None
    whole = rng.integers(0, 4, rows)
    whole[0] += 1
    return {"integer": whole, "dyadic": whole / 8, "float": whole * rng.random(rows)}[kind]


def indicators(rng, rows, columns=4):
    dtype = rng.choice(["i8", "?", "f4", "u1"])
    return (rng.random((rows, columns)) < rng.choice([0.05, 0.5, 0.5])).astype(dtype)


def scores(rng, shape):
    """With many ties or none, and within [0, 1] or not."""
    tied = rng.integers(0, 5, shape)
    forms = [tied, tied / 4, rng.random(shape), rng.normal(size=shape).astype(np.float32)]
    return forms[rng.integers(len(forms))]


def probabilities(rng, rows, classes):
    tied = rng.integers(1, 4, (rows, classes))
    return tied / tied.sum(axis=1, keepdims=True)


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **options)


def assert_like_scikit_learn(name, *args, **options):
    """The same result, or a refusal from both."""
    try:
        expected = quietly(getattr(sklearn.metrics, name), *args, **options)
    except (ValueError, NotImplementedError) as error:
        try:
            found = quietly(getattr(metrics, name), *args, **options)
        except (ValueError, NotImplementedError):
            return
        raise AssertionError(f"{name} gave {found}, and scikit-learn said: {error}") from None
    assert_close(quietly(getattr(metrics, name), *args, **options), expected)


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_close(tuple(found.values()), tuple(expected.values()))
    elif isinstance(expected, tuple):
        assert isinstance(found, tuple)
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    elif expected is None or isinstance(expected, str):
        assert found == expected
    else:
        assert type(found) is (np.ndarray if isinstance(expected, np.ndarray) else float)
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12)
