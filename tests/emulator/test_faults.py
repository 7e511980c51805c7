"""Each fault is caught, and the kernel without it passes."""

import contextlib

import numpy as np
import pytest

from . import CompileError, KernelError, machine, to_device

BINS = 10
HISTOGRAM = """
template <class Label, int Threads>
__global__ void __launch_bounds__(2 * Threads, 1)
histogram(const Label* labels, long long count, int bins, unsigned long long* totals) {
  extern __shared__ unsigned shared_words[];
  if (threadIdx.x < bins) shared_words[threadIdx.x] = 0;
  __syncthreads();  // zeroed
  for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    atomicAdd(&shared_words[labels[i]], 1);
  __syncthreads();  // counted
  if (threadIdx.x < bins) atomicAdd(&totals[threadIdx.x], shared_words[threadIdx.x]);
}
"""
NAME = "histogram<unsigned char, 64>"
LABELS = np.random.default_rng(0).integers(0, BINS, 1001, dtype=np.uint8)


@contextlib.contextmanager
def caught(kind, match=None):
    with pytest.raises(KernelError, match=match) as error:
        yield
    assert error.value.kind == kind


def count(kernel, blocks=3, threads=96, shared_mem=4 * BINS):
    totals = to_device(np.zeros(BINS, np.uint64))
    arguments = (to_device(LABELS), LABELS.size, np.int32(BINS), totals)
    kernel((blocks,), (threads,), arguments, shared_mem=shared_mem)
    return totals.get()


@pytest.fixture
def histogram(build_kernel):
    return build_kernel(HISTOGRAM, NAME)


@pytest.fixture
def run(build_kernel):
    """Runs statements that see `data`, 64 words of global memory, and the thread index `t`."""

    def run(body, blocks=1, threads=32, data=None):
        source = f"__global__ void kernel(unsigned* data) {{ unsigned t = threadIdx.x;\n{body}\n}}"
        data = to_device(np.arange(64, dtype=np.uint32)) if data is None else data
        build_kernel(source)((blocks,), (threads,), (data,))
        return data.get()

    return run


@pytest.mark.parametrize("threads", [BINS, 33, 128])
def test_clean_kernel_counts_right(histogram, threads):
    assert count(histogram, threads=threads).tolist() == np.bincount(LABELS).tolist()


@pytest.mark.parametrize(
    ("right", "wrong", "kinds"),
    [
        ("__syncthreads();  // zeroed", "", {"race", "uninitialised"}),
        ("__syncthreads();  // counted", "", {"race"}),
        ("atomicAdd(&shared_words[labels[i]], 1)", "++shared_words[labels[i]]", {"race"}),
        ("atomicAdd(&totals[threadIdx.x], ", "totals[threadIdx.x] += (", {"race"}),
        ("shared_words[threadIdx.x] = 0", "", {"uninitialised"}),
        ("i < count", "i <= count", {"out of bounds"}),
        ("&totals[threadIdx.x]", "&totals[threadIdx.x + 1]", {"out of bounds"}),
        ("__syncthreads();  // counted", "if (!threadIdx.x) return; __syncthreads();",
         {"divergent barrier"}),
    ],
)  # fmt: skip
def test_broken_kernel_is_caught_in_any_order(build_kernel, right, wrong, kinds):
    assert right in HISTOGRAM
    kernel = build_kernel(HISTOGRAM.replace(right, wrong), NAME)
    for _ in range(20):
        with pytest.raises(KernelError) as error:
            count(kernel)
        assert error.value.kind in kinds


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("out of bounds", "data[int(t) - 1] = 0;"),
        ("out of bounds", "data[33 + t] = 0;"),
        (
            "out of bounds",
            "char b[64]; memcpy(b, data + 60, 1 + t); data[t] = *b;",
        ),
        ("out of bounds", "__shared__ int a[31], b[31]; a[t] = 1; if (!t) *b = *a;"),
        ("uninitialised", "__shared__ unsigned flag; data[t] = flag;"),
        ("misaligned", "uint4 v = *(uint4*)(data + 2); data[32 + t] = v.x + v.w;"),
        ("misaligned", "data[32 + t] = __ldg((const uint4*)(data + 2)).x;"),
        ("misaligned", "if (!t) *(uint4*)(data + 2) = uint4{1, 2, 3, 4};"),
        ("misaligned", "data[32 + t] = *(short*)((char*)data + 1);"),
        ("misaligned", "atomicAdd((unsigned long long*)(data + 1), 1);"),
        ("race", "if (t == 0) data[0] = 1; if (t == 1) ((char*)data)[3] = 1;"),
        ("race", "data[t] = 1; __ballot_sync(~0u, 1); data[32 + t] = data[t ^ 1];"),
        ("race", "data[t] = 1; __syncwarp(0xffff << (t & 16)); data[32 + t] = data[t ^ 16];"),
        ("warp mask", "__ballot_sync(0xffff, 1);"),
        ("warp mask", "if (t < 16) __shfl_down_sync(~0u, t, 1);"),
        ("warp mask", "if (t) __syncwarp(); __syncthreads();"),
        ("divergent barrier", "if (t & 1) __syncthreads();\nelse __syncthreads();"),
        ("undefined", "data[t] = 1u << (t + 1);"),
        ("undefined", "data[t] = 7 / data[t];"),
        ("undefined", "data[t] = int(data[t]) + 0x7ffffff0;"),
        ("undefined", "data[t] = int(data[t]) * 0x10000000;"),
        ("undefined", "data[t] = int(data[t] * 1e9f);"),
    ],
)
def test_fault_is_caught(run, kind, body):
    with caught(kind):
        run(body)


@pytest.mark.parametrize(
    "body",
    [
        "((char*)data)[t] = 1;",
        "data[t] = 1; __syncwarp(); data[32 + t] = data[t ^ 1];",
        "data[t] = 1; __syncwarp(0xffff << (t & 16)); data[32 + t] = data[t ^ 8];",
        "if (t < 16) { uint4 v = ((uint4*)data)[t]; ++v.y; ((uint4*)data)[t] = v; }",
        "static const unsigned table[4] = {3, 1, 4, 1}; data[t] = __ldg(table + t % 4);",
    ],
)
def test_legal_access_passes(run, body):
    run(body)


def test_syncwarp_does_not_order_two_warps(run):
    with caught("race"):
        run("data[t] = 1; __syncwarp(); if (data[t ^ 32] == 99) data[t] = 0;", threads=64)


def test_barrier_does_not_order_two_blocks(run):
    with caught("race", "another block"):
        run("unsigned v = data[t]; __syncthreads(); if (blockIdx.x) data[t] = v + 1;", blocks=2)


def test_shared_memory_does_not_outlive_its_block(run):
    body = "__shared__ int s; if (!t && !blockIdx.x) s = 1; __syncthreads(); atomicAdd(data, s);"
    for _ in range(4):
        with caught("uninitialised"):
            run(body, blocks=2)


def test_full_mask_in_a_partial_warp(run):
    with caught("warp mask"):
        run("__syncwarp();", threads=40)


def test_fault_quotes_its_line(run):
    with caught("out of bounds", r"offset 256 of 256 bytes(?s:.*)line 2: data\[64\] = 1;"):
        run("data[64] = 1;")


def test_write_to_read_only_input(run):
    values = np.zeros(64, np.uint32)
    values.flags.writeable = False
    with caught("read-only"):
        run("data[t] = 1;", data=to_device(values))


def test_memory_of_another_device(run):
    with caught("wrong device"):
        run("data[t] = 1;", data=to_device(np.zeros(64, np.uint32), device=1))


def test_freed_memory(cupy, histogram):
    totals = cupy.zeros(BINS, np.uint64)
    freed = to_device(LABELS).data.ptr
    with caught("out of bounds"):
        histogram((1,), (32,), (freed, 1, np.int32(BINS), totals), shared_mem=4 * BINS)


def test_dynamic_shared_memory_too_small(histogram):
    with caught("out of bounds", "shared"):
        count(histogram, shared_mem=4 * BINS - 1)


@pytest.mark.parametrize(
    "arguments",
    [(None, 0, np.int32(0)), (None, 0, 0, None), (None, 0.0, np.int32(0), None)],
    ids=["count", "size", "kind"],
)
def test_wrong_arguments(histogram, arguments):
    with caught("arguments"):
        histogram((1,), (32,), arguments)


@pytest.mark.parametrize(
    "launch", [{"blocks": 0}, {"threads": 0}, {"threads": 129}, {"shared_mem": 48 * 1024 + 1}]
)
def test_bad_launch(histogram, launch):
    with caught("launch"):
        count(histogram, **launch)


def test_more_than_1024_threads(run):
    run("", threads=1024)
    with caught("launch"):
        run("", threads=1025)


def test_large_shared_memory_is_opted_into_for_each_device(cupy, histogram):
    most = machine.shared_bytes_opt_in
    with caught("launch"):
        histogram.max_dynamic_shared_size_bytes = most + 1
    histogram.max_dynamic_shared_size_bytes = most
    count(histogram, shared_mem=most)
    with cupy.cuda.Device(1), caught("launch"):
        count(histogram, shared_mem=most)


def test_endless_loop(run):
    with caught("endless loop"):
        run("for (unsigned i = 0; data[i] < 64; i = (i + 1) % 64) {}")


def test_compile_error(run):
    with pytest.raises(CompileError, match="undeclared_name"):
        run("undeclared_name();")


@pytest.mark.parametrize("load", ["*(const uint4*)data", "__ldg((const uint4*)data)"])
def test_vector_load_past_the_end_is_caught_though_its_tail_is_unused(run, load):
    with caught("out of bounds"):
        body = f"uint4 v = {load}; *data = t ? v.w : v.x;"
        run(body, threads=1, data=to_device(np.zeros(3, np.uint32)))
