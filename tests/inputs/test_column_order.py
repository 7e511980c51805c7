"""Counts of frames whose columns stand in different orders are never added by position."""

import numpy as np
import pandas as pd
import pytest

import gpueval as ge

SCORES = pd.DataFrame({"cat": [0.9, 0.3], "dog": [0.1, 0.7]})
TURNED = SCORES[["dog", "cat"]]
MULTICLASS = ([0, 1], {"task": "multiclass"})
MULTILABEL = (np.eye(2, dtype=int), {"task": "multilabel", "labels": ["first", "second"]})


def meter(truth, scores, **options):
    fed = ge.Meter(metrics="accuracy", **options)
    fed.update(truth, scores)
    return fed


@pytest.mark.parametrize("count", [meter, ge.confusion])
@pytest.mark.parametrize(("truth", "options"), [MULTICLASS, MULTILABEL])
def test_a_sum_refuses_another_order_even_after_a_part_with_no_names(count, truth, options):
    first, bare, turned = (count(truth, s, **options) for s in (SCORES, SCORES.to_numpy(), TURNED))
    for parts in ([first, turned], [first, bare, turned], [bare, turned, first]):
        with pytest.raises(ValueError, match="Put the columns in the same order"):
            sum(parts)


def test_the_same_order_adds_up_and_the_sum_remembers_it():
    truth, options = MULTICLASS
    total = sum(meter(truth, s, **options) for s in (SCORES, SCORES.to_numpy(), SCORES))
    assert total.confusion().matrix.tolist() == [[3, 0], [0, 3]]
    with pytest.raises(ValueError, match="the same order"):
        total.update(truth, TURNED)
    assert total.confusion().matrix.tolist() == [[3, 0], [0, 3]]


def test_a_reset_meter_forgets_the_order():
    truth, options = MULTICLASS
    fed = meter(truth, SCORES, **options)
    fed.reset()
    fed.update(truth, TURNED.to_numpy())
    fed.update(truth, TURNED)
    assert fed.confusion().matrix.tolist() == [[0, 2], [2, 0]]
