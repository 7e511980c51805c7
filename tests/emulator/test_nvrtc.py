"""Kernels compile for real GPUs with CuPy's options, and their costs are reported."""

import pytest

from . import CompileError, nvrtc

SOURCE = """
template <int Size> __global__ void __launch_bounds__(1024, 2) keep(float* data, int steps) {
  __shared__ float staged[64];
  float kept[Size];
  staged[threadIdx.x] = data[0];
  __syncthreads();
  #pragma unroll
  for (int i = 0; i < Size; ++i) kept[i] = data[i];
  for (int step = 0; step < steps; ++step) {
    #pragma unroll
    for (int i = 0; i < Size; ++i) kept[i] = kept[i] * staged[step] + kept[(i + 1) % Size];
  }
  #pragma unroll
  for (int i = 0; i < Size; ++i) data[i] = kept[i];
}
"""


def test_resources_are_reported_for_each_kernel():
    small, large = nvrtc.compile(SOURCE, ["keep<2>", "keep<40>"]).kernels.values()
    assert small.registers > 0
    assert (small.stack_bytes, small.spill_bytes, small.static_shared_bytes) == (0, 0, 256)
    assert large.stack_bytes > 0
    assert large.spill_bytes > 0


@pytest.mark.parametrize("arch", [75, "sm_120"])
def test_ptx_is_for_the_architecture_and_flushes_to_zero(arch):
    ptx = nvrtc.compile(SOURCE, ["keep<2>"], arch).ptx
    assert f".target sm_{str(arch).removeprefix('sm_')}" in ptx
    assert ".ftz" in ptx


@pytest.mark.parametrize("options", [(), ("-DNAME", "-std=c++20")])
def test_options_include_those_that_cupy_assembles(options):
    core = pytest.importorskip("cupy._core.core")
    if not hasattr(core, "add_cupy_include_dirs"):
        pytest.skip("this CuPy needs a driver to assemble its options")
    theirs = core.add_cupy_include_dirs(core.assemble_cupy_compiler_options(options))
    assert set(theirs) <= set(nvrtc.cupy_options(90, options))


def test_compile_error_holds_the_log():
    with pytest.raises(CompileError, match="undeclared_name"):
        nvrtc.compile("__global__ void kernel() { undeclared_name(); }", ["kernel"])


def test_disassemble():
    assert "BAR.SYNC" in nvrtc.disassemble(nvrtc.compile(SOURCE, ["keep<2>"]).cubin)
