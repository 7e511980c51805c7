// What a compiled kernel may ask of the runtime. No standard header is included, so that an
// instance builds quickly and a kernel cannot lean on something that NVRTC lacks.
#pragma once

struct dim3 {
  unsigned x, y, z;
};

#pragma GCC visibility push(default)

// The one dynamic shared array. Its size in a launch is enforced by the memory checks.
extern thread_local unsigned shared_words[];

namespace emulator {

using Bits = unsigned long long;

// Fixed for the life of a fiber, so the compiler may reuse their results.
__attribute__((const)) dim3 thread_index();
__attribute__((const)) dim3 block_index();
__attribute__((const)) dim3 block_size();
__attribute__((const)) dim3 grid_size();

// Waits for the whole block, and returns how many of its threads voted true.
int block_barrier(int line, bool vote);

enum class WarpOperation { sync, shuffle, ballot, match };

// Waits for the lanes in `mask`, and returns this lane's result.
Bits warp_collective(WarpOperation operation, unsigned mask, Bits value, unsigned source_lane);

// No other fiber runs between these two, which is what makes the pair atomic.
Bits begin_atomic(const void* address, unsigned size);
void finish_atomic(void* address, unsigned size, Bits value);

}  // namespace emulator

#pragma GCC visibility pop
