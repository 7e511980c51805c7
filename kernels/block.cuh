// One block's part of a counting job, and its counters in shared memory.
//
// Shared memory holds a header, then thresholds, then counters for the local cells: those that the
// block is likeliest to meet. Other cells go straight to the 64-bit table in global memory.
#pragma once

#include "walks.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

enum Header { BAD_ROWS, LOWEST_CAUSE, HEADER_WORDS = 4 };

template <bool Weighted>
struct Block {
  const Inputs& in;
  const Job& job;
  bool halved;  // two counters to a word; the plan then gives a block fewer than 2^16 rows
  int model, share, first_column, columns;
  int low;          // the position of limb 0
  unsigned origin;  // the table's cell that is local cell 0
  unsigned* counters;

  // Blocks that run together read the same samples, and so share the truth in the L2 cache.
  __device__ __forceinline__ Block(
      const Inputs& in, const Job& job, unsigned number, int key_size, bool halved)
      : in(in), job(job), halved(halved) {
    unsigned tile = number % job.tiles, others = number / job.tiles;
    model = others % in.models, share = others / in.models;
    first_column = tile * job.tile_columns;
    columns = min(job.tile_columns, in.columns - first_column);
    low = Weighted ? lowest_position(in.tops, model) : 0;
    origin = first_column * job.column_cells;
    counters = shared_words + HEADER_WORDS + job.staged * key_size / 4;
  }

  __device__ __forceinline__ Worker worker() const { return Worker(share, job.shares); }
  __device__ __forceinline__ int limbs() const { return Weighted ? job.limbs : 1; }

  __device__ __forceinline__ Weight weight(const Sample& sample) const {
    if constexpr (Weighted) return Weight(sample.weight, in.weight, low);
    else return Weight();
  }

  // Where a word's copies start. Shared memory has 32 banks, and lanes in one bank take turns. A
  // gap after every 32 words moves lanes whose cells are evenly spaced into different banks, and a
  // small table is copied so that each lane has a bank of its own.
  __device__ __forceinline__ unsigned slot(unsigned word) const {
    return (word + word / WARP) * job.copies;
  }

  __device__ __forceinline__ unsigned own_copy() const { return threadIdx.x & (job.copies - 1); }

  // A local cell that is never flushed. Adding to it is cheaper than branching around the add.
  __device__ __forceinline__ unsigned nowhere() const { return job.local_cells; }
  __device__ __forceinline__ unsigned limb_words() const { return slot((nowhere() >> halved) + 1); }

  __device__ __forceinline__ u64* total(int limb, unsigned cell) const {
    return job.table + (i64(limb) * in.models + model) * job.cells + cell;
  }

  __device__ __forceinline__ void clear() const {
    if (threadIdx.x == 0) shared_words[BAD_ROWS] = 0, shared_words[LOWEST_CAUSE] = NO_CAUSE;
    for (unsigned i = threadIdx.x; i < limbs() * limb_words(); i += blockDim.x) counters[i] = 0;
  }

  // Counts 1 in each of some local cells. A block meets fewer than 2^32 values.
  template <int V>
  __device__ __forceinline__ void add_local(const unsigned (&cells)[V]) const {
    unsigned* own = counters + own_copy();
    if (halved) {
#pragma unroll
      for (unsigned cell : cells) atomicAdd(own + slot(cell / 2), cell % 2 ? 1u << 16 : 1u);
    } else {
#pragma unroll
      for (unsigned cell : cells) atomicAdd(own + slot(cell), 1u);
    }
  }

  // Counts a weight in any cell of the table.
  __device__ __forceinline__ void add(unsigned cell, const Weight& weight) const {
    unsigned local = cell - origin;  // wraps around to a large number for an earlier cell
    if constexpr (Weighted) {
      weight.each_digit(job.limbs, [&](int limb, unsigned digit) {
        u64 for_table = digit;
        if (local < unsigned(job.local_cells)) {
          // The counter wraps around if it was above 2^32 - 1 - digit. The table takes that carry.
          unsigned* counter = counters + limb * limb_words() + slot(local) + own_copy();
          for_table = u64(atomicAdd(counter, digit) > ~digit) << 32;
        }
        if (for_table != 0) atomicAdd(total(limb, cell), for_table);
      });
    } else if (local < unsigned(job.local_cells)) {
      add_local<1>({local});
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

  // Adds the local cells to the table.
  __device__ __forceinline__ void flush() const {
    for (int limb = 0; limb < limbs(); ++limb) {
      for (unsigned local = threadIdx.x; local < unsigned(job.local_cells); local += blockDim.x) {
        const unsigned* copies = counters + limb * limb_words() + slot(local >> halved);
        u64 sum = 0;
#pragma unroll 1
        for (unsigned copy = 0; copy < job.copies; ++copy)
          sum += copies[copy ^ own_copy()];  // each lane starts in another bank
        if (halved) sum = sum >> local % 2 * 16 & 0xffff;
        if (sum != 0) atomicAdd(total(limb, origin + local), sum);
      }
    }
  }
};
