// The counting kernel: one launch fills up to two tables for every model, and checks each value.
#include "bins.cuh"
#include "pairs.cuh"

// One call of `add` moves the clock this far. No launch has more blocks.
constexpr int TICK_BITS = 31;

// Wide runs and weights need more registers than two resident blocks would leave them.
template <class S, bool Weighted>
constexpr int RESIDENT_BLOCKS = Weighted || sizeof(typename S::Bits) == 1 ? 1 : 2;

struct Nothing {};
template <class Role> constexpr bool IS_ROLE = true;
template <> constexpr bool IS_ROLE<Nothing> = false;

template <class S, bool Weighted, bool Across, class Role>
__device__ __forceinline__ int fill_table(const Inputs& in, const Job& job, unsigned number) {
  Block<Weighted> block(in, job, number, sizeof(typename S::Key));
  block.clear();
  Role::template prepare<S>(block);
  __syncthreads();
  if constexpr (Across) Role::template across<S>(block);
  else Role::template along<S>(block);
  __syncthreads();
  block.flush();
  return block.model;
}

// The clock is on the device so that a graph's replays move it. The blocks' shares add up to one
// tick, so each of them reads the same number of whole ticks, whatever their order.
__device__ __forceinline__ void report_block(const Report& report, unsigned blocks, int model) {
  Status* status = report.status;
  u64 share = blockIdx.x == 0 ? (1ull << TICK_BITS) - (blocks - 1) : 1;
  u64 number = (atomicAdd(&status->clock, report.ticks ? share : 0) >> TICK_BITS) + 1;
  if (blockIdx.x == 0) atomicOr(&status->kinds, 1ull << report.kind);
  if (shared_words[BAD_ROWS] == 0) return;
  atomicAdd(report.skipped + model, u64(shared_words[BAD_ROWS]));
  atomicMax(&status->first_bad, ~(number << 8 | shared_words[LOWEST_CAUSE]));
}

// Both roles leave out the same rows, so only the first reports them.
template <class S, bool Weighted, bool Across, class First, class Second>
__global__ void __launch_bounds__(512, (RESIDENT_BLOCKS<S, Weighted>)) count(
    const __grid_constant__ Counting counting) {
  const Inputs& in = counting.inputs;
  const Job &first = counting.jobs[0], &second = counting.jobs[1];
  const Report& report = counting.report;
  if constexpr (IS_ROLE<Second>) {
    if (blockIdx.x >= first.blocks) {
      fill_table<S, Weighted, Across, Second>(in, second, blockIdx.x - first.blocks);
      return;
    }
  }
  int model = fill_table<S, Weighted, Across, First>(in, first, blockIdx.x);
  if (threadIdx.x == 0 && report.status) report_block(report, first.blocks, model);
}
