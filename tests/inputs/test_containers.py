"""The same data gives the same bits in any container, and is left as it was."""

import enum
import gc
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpueval as ge
from tests.reference import BFLOAT16, assert_same_bits
from tests.strategies import LAYOUTS, laid_out

RNG = np.random.default_rng(0)
PROBABILITIES = (RNG.integers(0, 65, (40, 3)) / 64).astype(np.float32)
WEIGHTS = (RNG.integers(0, 9, 40) / 4).astype(np.float32)
PROBLEMS = {
    "binary": (RNG.integers(0, 2, 40), PROBABILITIES[:, 0]),
    "multiclass": (RNG.integers(0, 3, 40), PROBABILITIES),
    "multilabel": (RNG.random((40, 3)) < 0.5, PROBABILITIES),
}


def in_pandas(array):
    return pd.Series(array) if array.ndim == 1 else pd.DataFrame(array)


def in_polars(array):
    return pl.Series(array) if array.ndim == 1 else pl.DataFrame(array)


def in_torch(array):
    tensor = pytest.importorskip("torch").tensor(array)
    return tensor.requires_grad_() * 1 if tensor.is_floating_point() else tensor


def in_torch_bfloat16(array):
    tensor = in_torch(array)
    return tensor.bfloat16() if tensor.is_floating_point() else tensor


def in_bfloat16(array):
    return array.astype(BFLOAT16) if array.dtype.kind == "f" else array


CONTAINERS = {
    "list": np.ndarray.tolist,
    "tuple": lambda a: tuple(a.tolist()),
    "list of rows": list,
    "objects": lambda a: a.astype(object),
    "masked": lambda a: np.ma.array(a, mask=np.zeros(a.shape, bool)),
    "memoryview": lambda a: memoryview(np.ascontiguousarray(a)),
    "bfloat16": in_bfloat16,
    "pandas": in_pandas,
    "pandas objects": lambda a: in_pandas(a).astype(object),
    "pandas nullable": lambda a: in_pandas(a).convert_dtypes(),
    "pandas on Arrow": lambda a: in_pandas(a).convert_dtypes(dtype_backend="pyarrow"),
    "pandas categories": lambda a: in_pandas(a).astype("category"),
    "pandas sparse": lambda a: in_pandas(a).astype(pd.SparseDtype(a.dtype)),
    "pandas index": lambda a: pd.Index(a) if a.ndim == 1 else a,
    "polars": in_polars,
    "polars arrays": pl.Series,
    "arrow": lambda a: pa.chunked_array([a[:7], a[7:]]) if a.ndim == 1 else a,
    "torch": in_torch,
    "torch bfloat16": in_torch_bfloat16,
    "list of tensors": lambda a: list(in_torch(a)),
    "jax": lambda a: pytest.importorskip("jax.numpy").asarray(a),
    "jax bfloat16": lambda a: pytest.importorskip("jax.numpy").asarray(in_bfloat16(a)),
} | {layout: lambda a, layout=layout: laid_out(a, layout) for layout in LAYOUTS}

TEXTS = {
    "list": list,
    "unicode": np.array,
    "bytes": lambda words: np.array(words, "S"),
    "variable width": lambda words: np.array(words, np.dtypes.StringDType()),
    "objects": lambda words: np.array(words, object),
    "enum": lambda words: [*map(enum.StrEnum("Pet", ["ant", "bee", "cat"]), words)],
    "pandas": pd.Series,
    "pandas on Arrow": lambda words: pd.Series(words, dtype=pd.ArrowDtype(pa.string())),
    "pandas categories": lambda words: pd.Categorical(words, ["cat", "unused", "bee", "ant"]),
    "polars": pl.Series,
    "polars categories": lambda words: pl.Series(words, dtype=pl.Categorical),
    "polars enum": lambda words: pl.Series(words, dtype=pl.Enum(["cat", "unused", "bee", "ant"])),
    "arrow": pa.array,
    "arrow dictionary": lambda words: pa.array(words).dictionary_encode(),
}


def results(task, y, scores, weights):
    options = {"task": task, "sample_weight": weights}
    return {
        **ge.evaluate(y, scores, **options),
        "matrix": ge.confusion(y, scores, **options).matrix,
        "grid": ge.sweep(y, scores, thresholds=5, **options).tp,
        "exact": ge.sweep(y, {"a": scores, "b": scores}, **options).thresholds,
    }


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("task", PROBLEMS)
def test_numbers_in_any_container(task, container):
    arrays = (*PROBLEMS[task], WEIGHTS)
    assert_same_bits(results(task, *map(CONTAINERS[container], arrays)), results(task, *arrays))


@pytest.mark.parametrize("container", TEXTS)
def test_strings_in_any_container_are_sorted_classes(container):
    y, pred = (TEXTS[container](w.split()) for w in ("cat ant cat cat", "cat ant bee ant"))
    result = ge.confusion(y, pred, task="multiclass")
    assert result.labels.tolist() == ["ant", "bee", "cat"]
    assert result.matrix.tolist() == [[1, 0, 0], [0, 0, 0], [1, 1, 1]]


def test_a_rare_string_late_in_a_long_array_is_found():
    y = np.full(70_001, "m")
    y[[5, -2]] = "z", "a"
    assert ge.confusion(y, y, task="multiclass").tp.tolist() == [1, 69_999, 1]


def test_memory_maps(tmp_path):
    arrays = (*PROBLEMS["multiclass"], WEIGHTS)
    for place, array in enumerate(arrays):
        np.save(tmp_path / f"{place}.npy", array)
    mapped = [np.load(tmp_path / f"{place}.npy", mmap_mode="r") for place in range(3)]
    assert_same_bits(results("multiclass", *mapped), results("multiclass", *arrays))


def test_each_model_of_a_mapping_keeps_its_own_dtype(backend):
    models = {dtype: np.array([0.3, 0.31], dtype) for dtype in ("float16", "float32", "float64")}
    result = ge.confusion([1, 1], models | {"labels": [1, 1]}, task="binary", threshold=0.3)
    assert result.models == ["float16", "float32", "float64", "labels"]
    assert result.tp.tolist() == [1, 1, 1, 2]


def test_a_list_of_models_in_different_dtypes_is_not_widened():
    models = [np.array([0.3, 0.31], dtype) for dtype in ("float32", "float64")]
    assert ge.confusion([1, 1], models, task="binary", threshold=0.3).tp.tolist() == [1, 1]


@pytest.mark.parametrize(
    "missing",
    [
        [1, None, 0],
        np.ma.array([1, 1, 0], mask=[0, 1, 0]),
        pd.array([1, None, 0]),
        pd.Series([0.75, None, 0.25], dtype="float64[pyarrow]"),
        pl.Series([1, None, 0]),
        pl.Series([True, None, False]),
        pa.array([1, None, 0]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_missing_value_is_refused_unless_its_row_is_ignored(missing):
    with pytest.raises(ValueError, match=r"y_pred\[1\] is missing.*ignore_index"):
        ge.confusion([1, 0, 0], missing, task="binary")
    result = ge.confusion([1, -1, 0], missing, task="binary", ignore_index=-1)
    assert result.matrix.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_a_missing_string_is_no_class(container):
    with pytest.raises(ValueError, match=r"y_true\[1\] is missing"):
        ge.confusion(container(["a", None, "b"]), ["a", "a", "b"], task="multiclass")


def test_named_columns_must_line_up():
    y, scores = (pd.DataFrame(a, columns=list("abc")) for a in PROBLEMS["multilabel"])
    assert ge.confusion(y, scores, task="multilabel").labels.tolist() == list("abc")
    with pytest.raises(ValueError, match="columns"):
        ge.confusion(y, scores[list("bac")], task="multilabel")
    with pytest.raises(ValueError, match="columns"):
        ge.confusion(["a"] * 40, scores, task="multiclass", labels=list("cab"))


@pytest.mark.parametrize("task", PROBLEMS)
def test_results_neither_change_nor_refer_to_their_inputs(backend, task):
    arrays = [array.copy() for array in (*PROBLEMS[task], WEIGHTS)]
    grid = np.array([0.25, 0.5])

    def made(y, scores, weights, grid):
        options = {"task": task, "sample_weight": weights}
        sweeps = [ge.sweep(y, scores, thresholds=t, **options) for t in (None, grid)]
        return [ge.confusion(y, scores, **options), *sweeps, ge.evaluate(y, scores, **options)]

    expected, kept = made(*PROBLEMS[task], WEIGHTS, grid.copy()), made(*arrays, grid)
    assert_same_bits(dict(enumerate(arrays)), dict(enumerate((*PROBLEMS[task], WEIGHTS))))
    references = [weakref.ref(array) for array in (*arrays, grid)]
    del arrays, grid
    gc.collect()
    assert [reference() for reference in references] == [None] * 4
    assert list(map(repr, kept)) == list(map(repr, expected))


def test_a_missing_cell_of_a_data_frame_is_named():
    frame = pd.DataFrame({"a": [0, 1], "b": pd.array([1, None], "Int64")})
    with pytest.raises(ValueError, match=r"y_true\[1, 1\] is missing"):
        ge.confusion(frame, np.ones((2, 2)), task="multilabel")


def test_rows_of_strings_in_a_list_are_a_mask():
    rows = [np.array(["a", "b"]), np.array(["c", "c"])]
    result = ge.confusion(rows, [["a", "b"], ["c", "a"]], task="multiclass")
    assert result.matrix.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 1]]


def test_labels_must_be_in_the_order_of_the_columns_that_they_name():
    frame = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    with pytest.raises(ValueError, match=r"columns \['a', 'b'\], but labels has \['b', 'a'\]"):
        ge.confusion(frame, frame, task="multilabel", labels=["b", "a"])


def test_a_positive_label_of_zero_implies_one_as_the_negative():
    result = ge.confusion([0, 0], [0.9, 0.1], task="binary", pos_label=np.int64(0))
    assert (result.labels.tolist(), result.tp, result.fn) == ([1, 0], 1, 1)
