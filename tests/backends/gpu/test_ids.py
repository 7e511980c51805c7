"""Ids on a GPU are numbered there as on the host, and only the distinct ones come back."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpueval as ge
from gpueval.backends.gpu import GpuBackend
from gpueval.inputs import gpu_runtime
from gpueval.inputs.array import Array
from gpueval.inputs.gpu_view import gpu_array
from gpueval.inputs.ids import read_ids
from gpueval.numerics.keys import BFLOAT16, round_to
from tests.emulator import ForeignTensor, ledger, machine, to_device

from .ids import check_ids
from .limits import tuned
from .strategies import seeded

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def ids_of(shape):
    def of_dtype(dtype):
        values = hnp.from_dtype(np.dtype(dtype), allow_nan=False)
        return hnp.arrays(dtype, shape, elements=values)

    return st.sampled_from(DTYPES).flatmap(of_dtype)


@seeded(60)
@given(ids_of((7, 6)), st.sampled_from([1, 5, 4096]), st.sampled_from(["C", "F"]))
def test_slices_hold_the_rows_of_their_ids(gpu, ids, sampled, order):
    with tuned(SAMPLED_IDS=sampled, THREADS=32):
        check_ids(gpu, ids, gpu.asarray(ids[::-1].copy(order))[::-1])


@seeded(40)
@given(
    st.lists(st.tuples(ids_of((5, 4)) | ids_of(5), st.booleans()), min_size=2, max_size=3),
    st.booleans(),
)
def test_columns_may_lie_anywhere_and_hold_an_id_for_each_case(gpu, columns, with_text):
    on_host = {str(place): ids for place, (ids, _) in enumerate(columns)}
    placed = {str(i): gpu.asarray(ids) if moved else ids for i, (ids, moved) in enumerate(columns)}
    text = {"site": list("abcab")} if with_text else {}
    truth = np.arange(20).reshape(5, 4) % 3 == 0
    expected = ge.confusion(truth, truth, task="binary", by=text | on_host, backend="numpy")
    with tuned(THREADS=32):
        found = ge.confusion(*[gpu.asarray(truth)] * 2, task="binary", by=text | placed)
    assert repr(found.slices) == repr(expected.slices)
    assert found.matrix.tolist() == expected.matrix.tolist()


def test_equal_values_with_other_bits_are_one_id(gpu):
    zeros = np.array([-0.0, 1.5, 0.0, -1.5, -0.0], np.float32)
    check_ids(gpu, zeros)
    flags = np.array([255, 0, 1, 1], np.uint8)
    check_ids(gpu, flags != 0, gpu.asarray(flags).view(bool))


def test_numbers_widen_past_65536_ids(gpu):
    check_ids(gpu, np.arange(65_537)[::-1] * 3)


def test_an_id_that_is_broadcast_over_its_case_is_read_once(emulated):
    ids = np.array([7, 3, 7])[:, None, None]
    ledger.reset()
    shape = (3, 40, 40)
    check_ids(emulated, np.broadcast_to(ids, shape), emulated.broadcast_to(to_device(ids), shape))
    assert [launch.blocks for launch in ledger.launches if "_ids" in launch.name] == [1, 1, 1]


def test_a_missing_id_is_named(gpu):
    truth, ids = gpu.asarray([[0, 1], [1, 1]]), gpu.asarray([[1, 2], [-np.nan, np.nan]])
    with pytest.raises(ValueError, match=r"by\['site'\]\[1, 0\] is missing"):
        ge.confusion(truth, truth, task="binary", by={"site": ids})


@pytest.mark.parametrize("missing", [None, np.nan, -np.nan])
def test_groups_are_numbered_without_bringing_their_ids_back(emulated, missing):
    def bytes_to_host(rows):
        ids = -(np.arange(rows) // 4 / 2)
        ids[7] = ids[7] if missing is None else missing
        placed = to_device(ids)
        ledger.reset()
        found = read_ids(placed, "groups", GpuBackend([]), count_only=True)[0]
        moved = ledger.bytes_to_host
        assert len(found.distinct) == rows // 4
        assert found.numbers.get().tolist() == (np.arange(rows) // 4)[::-1].tolist()
        return moved

    with nullcontext() if missing is None else pytest.raises(ValueError, match=r"groups\[7\]"):
        assert bytes_to_host(200) == bytes_to_host(800)


def test_ids_of_a_dtype_that_cannot_be_read_are_refused(gpu):
    truth = gpu.asarray([0, 1])
    with pytest.raises(TypeError, match="dtype complex64 cannot be read"):
        ge.confusion(truth, truth, task="binary", by=gpu.zeros(2, np.complex64))


def test_bfloat16_ids(gpu):
    ids = round_to(np.array([2.5, -0.0, -3, 2.5]), BFLOAT16)
    placed = Array(gpu_array(gpu.asarray(ids)).data, BFLOAT16, "gpu")
    found = GpuBackend([]).number_ids(placed)
    assert (found.distinct.dtype, found.distinct.tolist()) == (np.float32, [-3, 0, 2.5])
    assert found.numbers.get().tolist() == [2, 1, 0, 2]


def test_ids_of_another_shape_are_refused(gpu):
    truth = gpu.asarray([0, 1, 1])
    for ids in (gpu.arange(4), gpu.arange(0), gpu.asarray(1)):
        with pytest.raises(ValueError, match="by has shape"):
            ge.confusion(truth, truth, task="binary", by=ids)


def test_ids_of_another_library(emulated):
    ids = np.array([4, 9, 4, 2])
    check_ids(emulated, ids, ForeignTensor(ids))
    assert any("number_ids" in name for name in ledger.launch_names)


@pytest.mark.parametrize("ids_device", [0, 1])
def test_work_stays_on_the_gpu_of_the_rows(emulated, ids_device):
    truth, ids = to_device([0, 1, 1], device=1), to_device([5, 2, 5], device=ids_device)
    ledger.reset()
    found = ge.confusion(truth, truth, task="binary", by=ids)
    assert (found.slices, found.tp.tolist()) == ([2, 5], [1, 1])
    assert {launch.device for launch in ledger.launches} == {1}


@pytest.mark.parametrize("backend", ["cupy", "numpy"])
def test_ids_are_read_after_their_stream_has_written_them(emulated, backend):
    truth, ids, written = to_device([0, 1, 1]), to_device([0, 0, 0]), to_device([5, 2, 5])
    meter = ge.Meter(task="binary", metrics=["recall", "roc_auc"], backend=backend)
    with emulated.cuda.Stream(non_blocking=True):
        ids += written
        meter.update(truth, truth, by=ids)
    with emulated.cuda.Stream(non_blocking=True):
        assert (meter.compute().slices, meter.confusion().tp.tolist()) == ([2, 5], [1, 1])


@pytest.mark.parametrize("reason", ["backend", "compiler", "rows on the host"])
def test_numpy_numbers_the_ids_where_it_counts_the_rows(emulated, reason, monkeypatch):
    if reason == "compiler":
        monkeypatch.setattr(gpu_runtime, "_compiler_problem", lambda *_: "CuPy cannot compile")
    truth = [0, 1, 1] if reason == "rows on the host" else to_device([0, 1, 1])
    ids, backend = to_device([5, 2, 5]), "numpy" if reason == "backend" else "auto"
    ledger.reset()
    found = ge.confusion(truth, truth, task="binary", by=ids, backend=backend)
    assert (found.backend, found.slices, found.tp.tolist()) == ("numpy", [2, 5], [1, 1])
    assert ledger.launches == []


def test_too_little_memory_says_what_to_change(emulated):
    ids = to_device(np.zeros(1 << 20, np.int64))
    emulated.get_default_memory_pool().free_all_blocks()
    machine.memory_limit = ids.nbytes + (1 << 20)
    with pytest.raises(MemoryError, match=r"numbering 1,048,576 ids.*NumPy array"):
        ge.confusion(ids, ids, task="binary", by=ids)


def metered(metrics):
    def call(truth, scores, *, by, **options):
        cases = isinstance(by, str)
        meter = ge.Meter(metrics=metrics, by=by if cases else None, **options)
        for part in (slice(3), slice(3, None)):
            batch_ids = None if cases else {name: ids[part] for name, ids in by.items()}
            meter.update(truth[part], scores[part], by=batch_ids)
        return list(meter.compute().values())

    return call


CALLS = {
    "confusion": lambda *arrays, **options: ge.confusion(*arrays, **options).matrix,
    "sweep": lambda *arrays, **options: ge.sweep(*arrays, thresholds=5, **options).tp,
    "evaluate": lambda *arrays, **options: list(
        ge.evaluate(*arrays, metrics=["f1", "roc_auc", "brier"], **options).values()
    ),
    "calibration": lambda *arrays, **options: ge.calibration(*arrays, **options).count,
    "compare": lambda truth, scores, **options: (
        ge.compare(
            truth, [scores, -scores], metric="roc_auc", summary="mean", n_resamples=4, **options
        ).p_value
    ),
    "bootstrap": lambda *arrays, **options: (
        ge.bootstrap(*arrays, metrics="roc_auc", n_resamples=4, **options)["roc_auc"].samples
    ),
    "meter": metered(["f1"]),
    "exact meter": metered(["f1", "roc_auc"]),
}


@pytest.mark.parametrize("by", ["ids", "case"])
@pytest.mark.parametrize("call", CALLS)
def test_traffic_follows_the_slices_and_not_the_rows(emulated, call, by):
    def traffic(length):
        random, shape = np.random.default_rng(0), (6, length)
        arrays = random.random(shape) < 0.5, random.random(shape, np.float32)
        ids = {"site": random.integers(3, size=shape) * 1000, "scanner": np.arange(6) % 2 / 2}
        placed = {name: to_device(column) for name, column in ids.items()}
        ids, placed = (ids, placed) if by == "ids" else (by, by)
        expected = CALLS[call](*arrays, task="binary", by=ids, backend="numpy")
        arrays = [to_device(array) for array in arrays]
        CALLS[call](*arrays, task="binary", by=placed)  # uploads what later calls keep
        ledger.reset()
        found = CALLS[call](*arrays, task="binary", by=placed)
        assert np.asarray(found).tobytes() == np.asarray(expected).tobytes()
        return len(ledger.syncs), ledger.bytes_to_host, ledger.bytes_to_device

    with tuned(THREADS=64, SAMPLED_IDS=16):
        assert traffic(100) == traffic(400)


def test_a_meter_whose_batches_lie_in_different_places_is_saved_whole(emulated):
    random = np.random.default_rng(0)
    truth, scores, ids = random.random(90) < 0.5, random.random(90), np.arange(90) // 20
    options = {"task": "binary", "metrics": "roc_auc"}
    meters = [ge.Meter(backend=name, **options) for name in ("cupy", "cupy", "numpy")]
    for meter, device, rows in zip(meters, (0, 1, 0), np.split(np.arange(90), 3), strict=True):
        for batch in np.split(rows, 2):
            *arrays, by = (to_device(array[batch], device) for array in (truth, scores, ids))
            meter.update(*arrays, by=by)
    expected = ge.evaluate(truth, scores, by=ids, backend="numpy", **options)["roc_auc"]
    for first in (meters[0], pickle.loads(pickle.dumps(meters[0]))):
        assert (first + meters[1] + meters[2]).compute()["roc_auc"].tolist() == expected.tolist()
