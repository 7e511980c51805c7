"""GPU arrays come in without a copy, and their views behave as NumPy's do."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import basic_indices

from gpueval.backends.gpu import GpuBackend
from gpueval.inputs.gpu_view import cupy_problem, gpu_array
from gpueval.inputs.stack import Stack
from gpueval.numerics.keys import BFLOAT16
from tests.emulator import ForeignTensor, emulated_cupy, ledger

from .cases import CPU, LAYOUTS, Case, assert_same_counts, counted
from .limits import tuned
from .strategies import seeded

VALUES = np.arange(60, dtype=np.float32).reshape(3, 4, 5)


@seeded(150)
@given(basic_indices((5, 3, 4), allow_newaxis=True))
def test_indexing_matches_numpy(gpu, index):
    found = gpu_array(gpu.asarray(VALUES)).transpose((2, 0, 1))[index].stored()
    np.testing.assert_array_equal(found, VALUES.transpose(2, 0, 1)[index], strict=True)


def test_dlpack_objects_are_shared_on_the_current_stream(emulated):
    tensor = ForeignTensor(VALUES, device=1)
    with emulated.cuda.Device(1), emulated.cuda.Stream() as stream:
        view = gpu_array(tensor).data
    assert (view.pointer, view.device) == (tensor.data_ptr(), 1)
    assert tensor.consumer_streams == [stream.ptr]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("pred", ["bfloat16", "bool"])
def test_copy_flattens_the_samples_into_a_slice(gpu, layout, host, pred):
    case = Case(samples=(3, 7), layout=layout, host=host, pred=pred)
    stack, backend = case.stack(), GpuBackend([])
    for original, source in zip(stack.arrays, case.placed(gpu, stack).arrays, strict=True):
        expected = original.data.reshape(len(original.data), 21, *original.shape[3:])
        kept = backend.empty((len(expected), 40, *expected.shape[2:]), source.dtype)
        with tuned(UPLOAD_BYTES=64):
            backend.copy(source, kept[:, 5:26])
        np.testing.assert_array_equal(kept[:, 5:26].stored(), expected, strict=True)


def test_the_reason_cupy_cannot_run_is_given():
    with emulated_cupy(device_count=0):
        assert "cudaErrorNoDevice" in cupy_problem()
    with emulated_cupy():
        assert cupy_problem() is None


def test_describe_names_the_device_and_versions(gpu):
    assert {"device", "compute capability", "CuPy", "NVRTC"} <= set(GpuBackend([]).describe())


def test_tensors_are_read_in_place_on_pytorchs_stream(emulated, cuda_tensor):
    torch = sys.modules["torch"]
    case = Case(pred="bfloat16", models=1, ties=True)
    stack, wanted = case.stack(), case.wanted()
    scores = torch.from_numpy(stack.pred.data[0].T.copy().view(np.int16)).view(torch.bfloat16).T
    pred = gpu_array(cuda_tensor(scores.requires_grad_()))[None]
    truth = gpu_array(emulated.asarray(stack.truth.data))
    assert pred.dtype == BFLOAT16
    ledger.reset()
    found = counted(GpuBackend([pred]), wanted, Stack(truth, pred, None, stack.rules))[0]
    assert_same_counts(found, counted(CPU, wanted, stack)[0])
    assert {launch.stream for launch in ledger.launches} == {77}
    assert ledger.waits == [(77, 0), (0, 77)]  # for the truth, which is CuPy's
    np.testing.assert_array_equal(pred.stored(), stack.pred.data)


def test_tensors_that_cannot_be_read_are_refused(cuda_tensor):
    torch = sys.modules["torch"]
    with pytest.raises(TypeError, match="complex64"):
        gpu_array(cuda_tensor(torch.zeros(3, dtype=torch.complex64)))
    with pytest.raises(TypeError, match="to_dense"):
        gpu_array(torch.eye(3).to_sparse())
