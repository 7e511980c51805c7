"""What is remembered between calls changes no answer, and spares the work that it should."""

import gc

import numpy as np
import pytest

import gpueval as ge
from gpueval.backends.gpu import GpuBackend
from tests.emulator import ledger

from .cases import CPU, Case, assert_same_counts
from .limits import tuned


def test_a_repeated_count_is_one_fill_one_launch_and_one_wait(emulated):
    random = np.random.default_rng(0)
    for round_ in range(3):
        truth, scores = random.random((40, 6)) < 0.4, random.random((40, 6))
        arrays = emulated.asarray(truth), emulated.asarray(scores)
        ledger.reset()
        found = ge.confusion(*arrays, task="multilabel", threshold=0.3)
        assert found.tp.tolist() == (truth & (scores > 0.3)).sum(axis=0).tolist()
        if round_:
            assert [name[:5] for name in ledger.launch_names] == ["memse", "count"]
            assert (len(ledger.syncs), ledger.bytes_to_device) == (1, 0)


def test_calls_that_differ_only_in_a_threshold_or_a_grid_do_not_share_it(gpu):
    truth, scores = gpu.asarray(np.ones(9, bool)), gpu.asarray(np.arange(9) / 8)
    for cut, above in [(0.5, 4), (0.25, 6), (0.5, 4)]:
        assert ge.confusion(truth, scores, task="binary", threshold=cut).tp == above
        assert ge.sweep(truth, scores, task="binary", thresholds=[cut]).tp.tolist() == [above]


def test_ever_new_labels_do_not_pile_up_on_the_device(emulated):
    used = []
    with tuned(IDLE_PLANS=2):
        for first in range(1, 9):
            labels = emulated.asarray(np.arange(first, first + 5))
            ge.confusion(labels, labels, task="multiclass", labels=range(first, first + 5))
            gc.collect()
            used.append(emulated.get_default_memory_pool().used_bytes())
    assert used[-1] == used[3]


def test_an_earlier_large_matrix_outlives_a_later_call(gpu):
    labels = gpu.asarray(np.arange(300))
    first = ge.confusion(labels, labels[::-1], task="multiclass")
    ge.confusion(labels, labels, task="multiclass")
    np.testing.assert_array_equal(first.matrix, np.eye(300, dtype=int)[::-1])


def test_new_strides_load_no_kernel_inside_a_capture(emulated):
    truth, scores = emulated.zeros(80, np.int64), emulated.ones((80, 5), np.float32)
    turned = emulated.asfortranarray(scores)
    meter = ge.Meter(task="multiclass", num_classes=5)
    with emulated.cuda.Stream(non_blocking=True) as stream:
        meter.update(truth, scores)
        ledger.reset()
        stream.begin_capture()
        with pytest.raises(RuntimeError, match=r"strides.*before the capture"):
            meter.update(truth, turned)
        meter.update(truth[:7], scores[:7])
        graph = stream.end_capture()
        assert ledger.modules == 0
        graph.launch()
    assert meter.confusion().tp[0] == 87


def test_stacks_that_go_up_in_pieces_can_be_added_together(emulated):
    case = Case(samples=(900,), weight="float32")
    stack, wanted, backend = case.stack(), case.wanted(), GpuBackend([])
    uploaded = []
    with tuned(UPLOAD_BYTES=4096):
        tally = backend.tally([(stack, wanted)] * 2)
        tally.add([stack] * 2, lambda: uploaded.append(ledger.bytes_to_device))
    assert uploaded == [2 * sum(array.data.nbytes for array in stack.arrays)]
    assert_same_counts(tally.read()[0], CPU.count([(stack, wanted)] * 2)()[0])
