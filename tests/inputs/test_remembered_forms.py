"""A call is read once for each form of input. What is remembered must never reach another call."""

import gc
import weakref

import numpy as np
import pytest

import gpueval as ge
from gpueval import limits

Y, SCORES = np.array([0, 1, 1, 0]), np.array([0.1, 0.9, 0.4, 0.6])


def test_no_input_is_kept_alive():
    arrays = [Y.copy(), SCORES.copy(), np.ones(4)]
    alive = [weakref.ref(array) for array in arrays]
    for _ in range(2):
        ge.evaluate(*arrays[:2], task="binary", sample_weight=arrays[2], ignore_index=-77)
    del arrays
    gc.collect()
    assert [own() for own in alive] == [None] * 3


def test_a_bad_value_is_named_in_a_form_seen_before(backend):
    ge.confusion(Y, SCORES[:, None], task="binary")
    with pytest.raises(ValueError, match=r"y_pred\[2, 0\] is nan"):
        ge.confusion(Y, np.where(SCORES == 0.4, np.nan, SCORES)[:, None], task="binary")


def test_classes_are_inferred_anew_each_time():
    for top in (1, 5, 2):
        assert len(ge.confusion(Y * top, Y, task="multiclass").labels) == top + 1
    for negative in (-1, 7):
        result = ge.confusion(np.where(Y, 1, negative), SCORES, task="binary", pos_label=1)
        assert result.labels.tolist() == [negative, 1]


def test_whether_a_matrix_is_built_goes_by_this_calls_slices(monkeypatch):
    monkeypatch.setattr(limits, "MATRIX_CELLS", 8)
    for ids in ([0, 0, 1, 1], [0, 1, 2, 3], [0, 0, 1, 1]):
        result = ge.confusion(Y, Y, task="multiclass", num_classes=2, by=np.array(ids))
        if ids[-1] == 1:
            assert result.matrix.shape == (2, 2, 2)
        else:
            with pytest.raises(ValueError, match="matrix=True"):
                result.matrix  # noqa: B018


def test_options_that_are_equal_but_of_another_type_are_read_anew():
    ge.confusion(Y * 0, Y * 0, task="multiclass", num_classes=1)
    with pytest.raises(TypeError, match="num_classes is True"):
        ge.confusion(Y * 0, Y * 0, task="multiclass", num_classes=True)


def test_a_threshold_that_is_changed_in_place_is_read_anew():
    threshold = np.array(0.5)
    assert ge.confusion(Y, SCORES, task="binary", threshold=threshold).tp == 1
    threshold[...] = 0.2
    assert ge.confusion(Y, SCORES, task="binary", threshold=threshold).tp == 2


def test_one_threshold_is_rounded_for_each_dtype():
    for dtype in ("float32", "float64", "float16", "float32"):
        assert ge.confusion([1], np.array([0.3], dtype), task="binary", threshold=0.3).tp == 0
