// One block's share of a counting job: its samples, and its window on the table.
//
// Shared memory holds a header, then thresholds, then a window of 32-bit counters on the cells
// that the block is likeliest to meet. Other cells go straight to the 64-bit table.
#pragma once

#include "loading.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

enum Header { BAD_ROWS, LOWEST_CAUSE, HEADER_WORDS = 4 };

template <bool Weighted>
struct Block {
  const Inputs& in;
  const Job& job;
  int model, slab, first_column, columns;
  int low;          // the position of limb 0
  unsigned origin;  // the first cell of the window
  unsigned* window;

  // Blocks that run together read the same samples, and so share the truth in the L2 cache.
  __device__ __forceinline__ Block(const Inputs& in, const Job& job, unsigned number, int key_size)
      : in(in), job(job) {
    unsigned tile = number % job.tiles, others = number / job.tiles;
    model = others % in.models, slab = others / in.models;
    first_column = tile * job.tile_columns;
    columns = min(job.tile_columns, in.columns - first_column);
    low = Weighted ? lowest_position(in.tops, model) : 0;
    origin = first_column * job.column_cells;
    window = shared_words + HEADER_WORDS + job.staged * key_size / 4;
  }

  __device__ __forceinline__ int limbs() const { return Weighted ? job.limbs : 1; }

  // A spare slot after every 32 keeps lanes whose cells are evenly spaced in different banks.
  __device__ __forceinline__ unsigned slot(unsigned cell) const {
    return (cell + cell / WARP) * job.copies;
  }

  __device__ __forceinline__ unsigned own_copy() const {
    return threadIdx.x & (job.copies - 1);
  }

  __device__ __forceinline__ u64* total(int limb, unsigned cell) const {
    return job.table + (i64(limb) * in.models + model) * job.cells + cell;
  }

  __device__ __forceinline__ Weight weight(const Sample& sample) const {
    if constexpr (Weighted) return Weight(sample.weight, in.weight, low);
    else return Weight();
  }

  __device__ __forceinline__ void clear() const {
    if (threadIdx.x == 0) shared_words[BAD_ROWS] = 0, shared_words[LOWEST_CAUSE] = NO_CAUSE;
    unsigned words = limbs() * slot(job.window);
    for (unsigned i = threadIdx.x; i < words; i += blockDim.x) window[i] = 0;
  }

  // Counts 1 in a cell of the window. A block meets fewer than 2^32 values, so none overflows.
  __device__ __forceinline__ void add_near(unsigned near) const {
    atomicAdd(window + own_copy() + slot(near), 1u);
  }

  __device__ __forceinline__ void add(unsigned cell, const Weight& weight) const {
    unsigned near = cell - origin;
    if constexpr (Weighted) {
      weight.each_digit(job.limbs, [&](int limb, unsigned digit) {
        u64 beyond = digit;
        if (near < unsigned(job.window)) {
          unsigned* counter = window + limb * slot(job.window) + slot(near) + own_copy();
          beyond = u64(atomicAdd(counter, digit) > ~digit) << 32;  // the carry
        }
        if (beyond != 0) atomicAdd(total(limb, cell), beyond);
      });
    } else if (near < unsigned(job.window)) {
      add_near(near);
    } else {
      atomicAdd(total(0, cell), 1ull);
    }
  }

  // Cancels an `add` that any block has made, or is yet to make.
  __device__ __forceinline__ void take_back(unsigned cell, const Weight& weight) const {
    weight.each_digit(
        limbs(), [&](int limb, unsigned digit) { atomicAdd(total(limb, cell), 0 - u64(digit)); });
  }

  __device__ __forceinline__ void skip_row(int cause) const {
    atomicAdd(shared_words + BAD_ROWS, 1u);
    atomicMin(shared_words + LOWEST_CAUSE, unsigned(cause));
  }

  __device__ __forceinline__ void flush() const {
    for (int limb = 0; limb < limbs(); ++limb) {
      for (unsigned near = threadIdx.x; near < unsigned(job.window); near += blockDim.x) {
        const unsigned* counters = window + limb * slot(job.window) + slot(near);
        u64 sum = 0;
#pragma unroll 1
        for (unsigned copy = 0; copy < job.copies; ++copy) sum += counters[copy ^ own_copy()];
        if (sum != 0) atomicAdd(total(limb, origin + near), sum);
      }
    }
  }

  template <class Bits, int V, class Visit>
  __device__ __forceinline__ void each_run(Visit visit) const {
    ::each_run<Bits, V>(in, model, slab, job.slabs, visit);
  }

  // Calls visit(sample, lane, real) on each row, a row to a team of lanes. A warp's lanes stay
  // together, so teams past the last row get that row again, and are told that it is not real.
  template <class Visit>
  __device__ __forceinline__ void each_row(Visit visit) const {
    int team_bits = __ffs(job.team) - 1;
    unsigned teams = blockDim.x >> team_bits, rows = in.samples;
    unsigned in_warp = threadIdx.x % WARP >> team_bits;
    unsigned first = slab * teams + (threadIdx.x >> team_bits) - in_warp;
    for (; first < rows; first += job.slabs * teams) {
      Sample sample = Sample::numbered(in, model, min(first + in_warp, rows - 1));
      visit(sample, int(threadIdx.x & (job.team - 1)), first + in_warp < rows);
    }
  }
};
