// The counting kernel: one launch checks every value and fills up to two tables for every model.
//
//   in    predictions (models, samples[, columns]), their truth, and perhaps weights and slices
//   out   += (limbs, models, slices, cells) 64-bit counts. A limb is one digit of the weights.
//
// A role says which cell a value adds to, and holds the hot loops:
//
//   Labels      pairs.cuh    a true and a predicted label
//   Argmax      argmax.cuh   a true label and the highest of a row of scores; top-k too
//   Decisions   bins.cuh     each score against one threshold
//   Grid        bins.cuh     each score against many
//   Keys        bins.cuh     each 16-bit score by its own value
//
// `WithLosses<Argmax>` and `WithLosses<Decisions>` also sum log loss, Brier score and calibration
// bins from the scores that they have loaded (losses.cuh).
//
// The words for who reads what (gpueval/backends/gpu/plan.py picks the numbers):
//
//   row     one sample's scores
//   key     an integer that orders as a score does (values.cuh)
//   run     4 to 16 neighbouring values, which one thread loads at once (loading.cuh)
//   team    1 to 32 lanes of a warp that read one row together
//   tile    the columns of one block, so that their cells fit its shared memory
//   case    a place along the first sample axis, such as an image, that lies in one slice
//   share   one block's part of a tile's samples
//   span    the columns that one team or thread scans for an argmax, when rows are few and long
//   local   a cell that the block counts in shared memory, and adds to the table at its end
//
// Neighbouring lanes must read neighbouring bytes, so each role has two loops (walks.cuh). Where a
// row's columns are adjacent, as in (samples, classes), `walk_rows` gives a row to a team. Where
// samples are, as in (batch, classes, height, width), `walk_runs` gives a run of them to a thread.
//
// Slices are counted in one of two ways. Where cases are large, each block takes a part of one case
// and runs the very code that has no slices. Otherwise a `Sliced` instance reads each sample's slice,
// which offsets its cell.
//
// One launch, worked through: a grid of 1,000 thresholds on float32 scores of 1,000,000 rows and
// 256 labels, on a GPU with 132 multiprocessors. A label has 2 x 1,001 cells, so a tile is 32
// labels, and 8 tiles x 33 shares make 264 blocks: two full waves. A tile's part of a row is 128
// bytes. A team of 4 lanes reads it, a run of 8 scores each, so a warp takes 8 rows at a step:
//
//                 tile 0, for blocks 0, 8, 16, ...         tile 1, for blocks 1, 9, 17, ...
//     row 0     | lane 0 | lane 1 | lane 2 | lane 3 |    | lane 0 | ...
//     row 1     | lane 4 | lane 5 | lane 6 | lane 7 |
//     ...
//     row 8       warp 0 of the next share
//
// Each block has this in shared memory (block.cuh):
//
//     | header    | staged thresholds | label 0's cells       | label 1's | ... | label 31's |
//     | 4 words   | 1,000 keys        | negatives | positives |
//                                      `- 64,064 counters of 16 bits, 129 KB with padding ---'
//
// It clears the counters, counts its 30,303 rows into them, and adds those above 0 to the table.
#include "argmax.cuh"
#include "bins.cuh"

// One call of `add` moves the clock by 2^TICK_BITS. No launch has that many blocks.
constexpr int TICK_BITS = 31;

struct Nothing {
  static constexpr bool MAY_HALVE = false;
};
template <class Role> constexpr bool IS_ROLE = true;
template <> constexpr bool IS_ROLE<Nothing> = false;

template <class Role>
struct WithLosses : Role {};

// The kind of block that a role counts with.
template <class Role, bool Weighted, bool Sliced>
struct BlockOf {
  typedef Block<Weighted, Sliced> Type;
};
template <class Role, bool Weighted, bool Sliced>
struct BlockOf<WithLosses<Role>, Weighted, Sliced> {
  typedef SummingBlock<Weighted, Sliced> Type;
};

#if __CUDA_ARCH__ < 900
constexpr bool BEFORE_HOPPER = true;  // such GPUs need more registers for the same code
#else
constexpr bool BEFORE_HOPPER = false;
#endif

// Two resident blocks leave a thread 64 registers. These variants would spill, so they get 128.
template <class S, bool Weighted, bool SamplesAdjacent, class First, class Second, bool Sliced>
__host__ __device__ constexpr int resident_blocks() {
  constexpr int bytes = sizeof(typename S::Bits);
  constexpr bool grid = First::MAY_HALVE || Second::MAY_HALVE;
  constexpr bool losses = BlockOf<First, Weighted, Sliced>::Type::SUMS;
  if (Weighted || losses || bytes == 1 || (bytes == 4 && sizeof(typename S::Key) == 8)) return 1;
  return (SamplesAdjacent ? bytes == 2 && (grid || BEFORE_HOPPER) : grid) ? 1 : 2;
}

// One block's whole work. Returns its model.
template <class S, bool Weighted, bool SamplesAdjacent, class Role, bool Sliced>
__device__ __forceinline__ int fill_table(const Inputs& in, const Job& job, unsigned number) {
  constexpr bool may_halve = Role::MAY_HALVE && !Weighted && !SamplesAdjacent;
  typedef typename BlockOf<Role, Weighted, Sliced>::Type ItsBlock;
  ItsBlock block(in, job, number, sizeof(typename S::Key), may_halve && job.halved);
  block.clear();
  if constexpr (Role::STAGES) stage_thresholds<typename S::Key>(block);
  __syncthreads();
  if constexpr (SamplesAdjacent) Role::template walk_runs<S>(block);
  else Role::template walk_rows<S>(block);
  if constexpr (ItsBlock::SUMS) block.post_running_sums();
  __syncthreads();
  block.flush();
  return block.source.model;
}

// Records bad rows, with the number of the call that had them. The clock is on the device so that a
// graph's replays move it. Block 0 adds a whole tick less 1 for each other block, and those add 1:
// the tick is complete only after the last has read the clock, so all read the same number.
__device__ __forceinline__ void report_block(const Report& report, unsigned blocks, int model) {
  Status* status = report.status;
  u64 part = blockIdx.x == 0 ? (1ull << TICK_BITS) - (blocks - 1) : 1;
  u64 number = (atomicAdd(&status->clock, report.ticks ? part : 0) >> TICK_BITS) + 1;
  if (blockIdx.x == 0) atomicOr(&status->kinds, 1ull << report.kind);
  if (shared_words[BAD_ROWS] == 0) return;
  atomicAdd(report.skipped + model, u64(shared_words[BAD_ROWS]));
  // The maximum of the complement is the minimum, and leaves 0 to mean that there is none.
  atomicMax(&status->first_bad, ~(number << 8 | shared_words[LOWEST_CAUSE]));
}

// The first job's blocks come first. Both roles leave out the same rows, so only one reports them.
template <class S, bool Weighted, bool SamplesAdjacent, class First, class Second, bool Sliced = false>
__global__ void __launch_bounds__(512, (resident_blocks<S, Weighted, SamplesAdjacent, First, Second, Sliced>()))
    count(const __grid_constant__ Counting counting) {
  const Inputs& in = counting.inputs;
  const Job &first = counting.jobs[0], &second = counting.jobs[1];
  const Report& report = counting.report;
  if constexpr (IS_ROLE<Second>) {
    if (blockIdx.x >= first.blocks) {
      fill_table<S, Weighted, SamplesAdjacent, Second, Sliced>(in, second, blockIdx.x - first.blocks);
      return;
    }
  }
  int model = fill_table<S, Weighted, SamplesAdjacent, First, Sliced>(in, first, blockIdx.x);
  if (threadIdx.x == 0 && report.status) report_block(report, first.blocks, model);
}
