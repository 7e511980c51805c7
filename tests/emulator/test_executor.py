"""Correct kernels give the results that a GPU would."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from . import machine

LANES = np.arange(32)
INTRINSICS = {
    "__shfl_sync(~0u, t, 3, 8)": LANES // 8 * 8 + 3,
    "__shfl_sync(~0u, (long long)t << 40, 5) >> 40": 5,
    "__shfl_down_sync(~0u, t, 3, 16)": np.where(LANES % 16 < 13, LANES + 3, LANES),
    "__shfl_up_sync(~0u, t, 3, 16)": np.where(LANES % 16 >= 3, LANES - 3, LANES),
    "__shfl_xor_sync(~0u, t * 0.5, 5) * 2": LANES ^ 5,
    "__ballot_sync(~0u, t % 2)": 0xAAAAAAAA,
    "__ballot_sync(0xffffu << (t & 16), 1)": 0xFFFF << (LANES & 16),
    "__any_sync(~0u, t == 7) + 2 * __all_sync(~0u, t != 7)": 1,
    "__match_any_sync(~0u, t / 4)": 0xF << (LANES // 4 * 4),
    "__syncthreads_or(t == 7) + 2 * __syncthreads_or(0)": 1,
    "__clz(t)": [32 - lane.bit_length() for lane in range(32)],
    "__ffsll(1ull << (t + 32)) + __popcll(~0ull)": LANES + 33 + 64,
    "__umulhi(1u << 31, 2 * t) + __umul64hi(1ull << 63, 2 * t)": 2 * LANES,
    "max(min(t, 20), 10)": LANES.clip(10, 20),
    "__double2ll_rn(t + 0.5)": np.rint(LANES + 0.5),
    "__double2ll_rd(-0.5 * t)": np.floor(-0.5 * LANES),
    "__double2ll_rz(1e300)": 2**63 - 1,
    "floor(ldexp(t, -1)) + scalbn(1.0, t)": LANES // 2 + 2**LANES,
}

STRUCT = """
struct Span { const int* values; long long count; bool negate; };
template <class Tag> struct Job { Span spans[2]; int* total; };
template <class Tag, bool>
__global__ void add(const __grid_constant__ Job<Tag> job, unsigned char scale) {
  const Span& span = job.spans[blockIdx.x];
  if (threadIdx.x < span.count)
    atomicAdd(job.total, span.values[threadIdx.x] * (span.negate ? -scale : scale));
}
"""

ARRIVALS = """
__global__ void kernel(unsigned* next, unsigned* order) {
  order[atomicAdd(next, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
}
"""


@pytest.mark.parametrize("expression", INTRINSICS)
def test_intrinsic(cupy, build_kernel, expression):
    source = f"__global__ void kernel(long long* r) {{ int t = threadIdx.x; r[t] = {expression}; }}"
    result = cupy.empty(32, np.int64)
    build_kernel(source)((1,), (32,), (result,))
    np.testing.assert_array_equal(result.get(), INTRINSICS[expression])


def test_atomics(cupy, build_kernel):
    source = """
    __global__ void kernel(int* a) {
      int t = threadIdx.x;
      atomicSub(a, 1), atomicMin(a + 1, -t), atomicMax(a + 2, t), atomicOr(a + 3, t);
      atomicAdd(a + 4, atomicExch(a + 5, 1));
      atomicAdd(a + 6, atomicCAS(a + 7, 0, 9) == 0);
    }"""
    cells = cupy.zeros(8, np.int32)
    build_kernel(source)((1,), (32,), (cells,))
    assert cells.get().tolist() == [-32, -31, 31, 31, 31, 1, 1, 9]


@pytest.mark.parametrize("form", [np.asarray, np.atleast_1d, lambda job: job[()]])
def test_struct_goes_by_value(cupy, build_kernel, form):
    span = np.dtype([("values", "u8"), ("count", "i8"), ("negate", "?")], align=True)
    values, total = cupy.asarray(np.arange(10, dtype=np.int32)), cupy.zeros(1, np.int32)
    job = np.zeros((), np.dtype([("spans", span, 2), ("total", "u8")], align=True))
    job["spans"] = [(values.data.ptr, 10, False), (values[8:].data.ptr, 2, True)]
    job["total"] = total.data.ptr
    build_kernel(STRUCT, "add<Job<int>, true>")((2,), (32,), (form(job), np.uint8(2)))
    assert total.get().item() == 2 * (45 - 17)


def arrivals(cupy, kernel):
    order = cupy.empty(256, np.uint32)
    kernel((4,), (64,), (cupy.zeros(1, np.uint32), order))
    return order.get().tolist()


def test_seed_decides_the_order(cupy, build_kernel):
    kernel = build_kernel(ARRIVALS)
    first, second = arrivals(cupy, kernel), arrivals(cupy, kernel)
    machine.seed = 0
    assert arrivals(cupy, kernel) == first != second


def test_launches_from_several_threads(cupy, build_kernel):
    kernel = build_kernel(ARRIVALS)
    with ThreadPoolExecutor(4) as pool:
        for order in pool.map(lambda _: arrivals(cupy, kernel), range(100)):
            assert sorted(order) == list(range(256))


@pytest.mark.usefixtures("cupy")
def test_portable_fibers():
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_intrinsic", "-k", "sync"]
    environment = os.environ | {"EMULATOR_UCONTEXT": "1"}
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[2], check=True)
