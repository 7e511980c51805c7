"""`log_loss` and `brier_score_loss` give scikit-learn's values."""

import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from gpueval import metrics

NAMES = ["log_loss", "brier_score_loss"]


@pytest.mark.parametrize("name", NAMES)
@given(
    st.integers(0, 1 << 30),
    st.sampled_from(["vector", "column", "matrix", "strings", "one-hot", "several"]),
    st.sampled_from([2, 5]),
    st.booleans(),
    st.booleans(),
)
def test_values_are_scikit_learns(name, seed, form, classes, weighted, flag):
    random = np.random.default_rng(seed)
    y = random.permutation(30) % (2 if form in ("vector", "column") else classes)
    p = random.dirichlet([0.05] * classes, 30)
    y, p = {
        "vector": (3 * y + 2, p[:, 0]),
        "column": (y, p[:, :1]),
        "matrix": (y - 1, p),
        "strings": (np.array(list("edcba"))[y], p),
        "one-hot": (np.eye(classes, dtype=int)[y], p),
        "several": (1 * (random.random(p.shape) < 0.4), p),
    }[form]
    options = {"normalize" if name == "log_loss" else "scale_by_half": flag} if seed % 2 else {}
    options["sample_weight"] = random.random(30) if weighted else None
    expected = getattr(sklearn.metrics, name)(y, p, **options)
    assert getattr(metrics, name)(y, p, **options) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_certain_mistake_costs_what_it_does_in_scikit_learn(dtype):
    found = metrics.log_loss([0, 1], np.array([1, 0], dtype))
    assert found == pytest.approx(-np.log(float(np.finfo(dtype).eps)), rel=1e-15)


@pytest.mark.parametrize("name", NAMES)
def test_mistakes_are_explained(name):
    function = getattr(metrics, name)
    with pytest.raises(ValueError, match=r"y_proba\[1\] is 2.0.*sigmoid"):
        function([0, 1], [0.5, 2.0])
    with pytest.raises(ValueError, match="List every class in labels"):
        function([1, 1], [[0.5, 0.5]] * 2)
    with pytest.warns(UserWarning, match="do not sum to 1"):
        function([0, 1], [[0.5, 0.4]] * 2)
    with pytest.warns(UserWarning, match="ascending order"):
        function([0, 1], [[0.5, 0.5]] * 2, labels=[1, 0])


@pytest.mark.parametrize("name", NAMES)
def test_a_sparse_truth_gives_the_value_of_the_dense_one(name):
    truth, probabilities = np.eye(3, dtype=int), np.full((3, 3), 0.25) + 0.25 * np.eye(3)
    expected = {"log_loss": np.log(2), "brier_score_loss": 0.375}[name]
    assert getattr(metrics, name)(csr_array(truth), probabilities) == pytest.approx(expected)
