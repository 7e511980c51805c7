"""The ids of slices, as users hold them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays, integer_dtypes, unsigned_integer_dtypes

import gpueval as ge
from tests.strategies import INTEGERS

pandas, polars, arrow = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))

SITES = ["west", "east", "west", "north", "west", "east"]
ORDER = ["west", "south", "north", "east"]


def rows_of_each(by, rows=6):
    counts = ge.confusion(np.ones(rows, int), np.ones(rows, int), task="binary", by=by)
    return list(zip(counts.slices, counts.tp.tolist(), strict=True))


@pytest.mark.parametrize(
    "hold",
    [
        list,
        np.array,
        lambda ids: np.array(ids, "S"),
        lambda ids: np.array(ids)[:, None],
        pandas.Series,
        pandas.Index,
        lambda ids: pandas.Categorical(ids, ORDER),
        lambda ids: pandas.DataFrame({"site": ids}),
        polars.Series,
        lambda ids: polars.Series(ids, dtype=polars.Categorical),
        arrow.array,
        lambda ids: arrow.array(ids).dictionary_encode(),
        lambda ids: arrow.chunked_array([ids[:2], ids[2:]]).dictionary_encode(),
    ],
)
def test_ids_are_sorted_in_any_container(hold):
    assert rows_of_each(hold(SITES)) == [("east", 2), ("north", 1), ("west", 3)]


@pytest.mark.parametrize(
    "ids",
    [
        pandas.Series(pandas.Categorical(SITES, ORDER, ordered=True)),
        polars.Series(SITES, dtype=polars.Enum(ORDER)),
        arrow.array(pandas.Categorical(SITES, ORDER, ordered=True)),
    ],
    ids=["pandas", "polars", "arrow"],
)
def test_an_ordered_categorical_keeps_its_order(ids):
    assert rows_of_each(ids) == [("west", 3), ("north", 1), ("east", 2)]


@pytest.mark.parametrize("hold", [dict, pandas.DataFrame, polars.DataFrame, arrow.table])
def test_several_columns_give_the_combinations_that_occur(hold):
    found = rows_of_each(hold({"site": SITES, "year": [2, 1, 1, 1, 2, 1]}))
    assert found == [(("east", 1), 2), (("north", 1), 1), (("west", 1), 1), (("west", 2), 2)]


@given(arrays(integer_dtypes() | unsigned_integer_dtypes(), st.integers(1, 20)))
def test_integers_of_any_range_are_told_apart(ids):
    distinct, counts = np.unique(ids, return_counts=True)
    assert rows_of_each(ids, len(ids)) == list(zip(distinct.tolist(), counts, strict=True))


@pytest.mark.parametrize(
    "ids",
    [
        ["a", None, "b"],
        [1.0, np.nan, 2.0],
        np.ma.array([1, 2, 3], mask=[0, 1, 0]),
        np.array(["2026-01-01", "NaT", "2026-01-02"], "M8[D]"),
        pandas.Series([1, None, 2], dtype="Int64"),
        pandas.Categorical(["a", None, "b"]),
        polars.Series(["a", None, "b"], dtype=polars.Enum(["a", "b"])),
        arrow.array([1, None, 2]),
    ],
)
def test_a_missing_id_is_refused_with_its_place(ids):
    with pytest.raises(ValueError, match=r"by\[1\] is missing"):
        rows_of_each(ids, 3)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("site", r"frame\['site'\]"),
        (SITES[:5], r"shape \(5,\)"),
        ({}, "one or more"),
        ({"site": SITES, "year": [1, 2]}, r"by\['year'\]"),
    ],
)
def test_other_mistakes_name_the_way_out(by, message):
    with pytest.raises(ValueError, match=message):
        rows_of_each(by)


def test_ids_in_another_row_order_than_the_truth_are_refused():
    frame = pandas.DataFrame({"y": [0, 1, 1], "site": ["a", "b", "c"]})
    with pytest.raises(ValueError, match="index"):
        ge.confusion(frame.y, frame.y, task="binary", by=frame.site[::-1])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("spread", ["adjacent", "gaps", "anywhere"])
def test_many_integer_ids(dtype, spread):
    rng, limits = np.random.default_rng(0), np.iinfo(dtype)
    pool = {
        "adjacent": limits.max - np.arange(100, dtype=dtype),
        "gaps": limits.min + np.arange(1, 100, 7, dtype=dtype),
        "anywhere": rng.integers(limits.min, limits.max, 3000, dtype, endpoint=True),
    }[spread]
    ids = np.append(rng.choice(pool[1:], 70_000), pool[:1])  # one shows only in the last row
    distinct, counts = np.unique(ids, return_counts=True)
    assert rows_of_each(ids, len(ids)) == list(zip(distinct.tolist(), counts, strict=True))


@pytest.mark.parametrize("by", [[["a", "b", "b"], [1, 1, 2]], np.zeros((3, 2)), ["site", "sex"]])
def test_several_columns_in_another_form_are_told_the_right_one(by):
    with pytest.raises((TypeError, ValueError), match="Several columns go in a mapping or a frame"):
        rows_of_each(by, 3)
