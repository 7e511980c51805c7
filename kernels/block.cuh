// One block's part of a counting job, and its counters in shared memory.
//
// Shared memory holds a header, then thresholds, then counters for the local cells: those that the
// block is likeliest to meet. Other cells go straight to the 64-bit table in global memory.
//
// A block that is `Sliced` reads each sample's slice, and has the tile's cells once for each slice.
// Any other block counts into one table: its model's, or that of its case's slice.
#pragma once

#include "walks.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

enum Header { BAD_ROWS, LOWEST_CAUSE, FIRST_TABLE, HEADER_WORDS = 4 };

template <bool Weighted, bool Sliced>
struct Block {
  static constexpr bool WEIGHTED = Weighted, SLICED = Sliced;
  static constexpr bool SUMS = false;  // whether it is a `SummingBlock` of losses.cuh

  const Inputs& in;
  const Job& job;
  bool halved;  // two counters to a word; the plan then gives a block fewer than 2^16 rows
  Source source;
  int share, first_column, columns;
  int low;          // the position of limb 0, unless each slice has its own
  unsigned origin;  // the table's cell that is local cell 0
  unsigned* counters;

  // Blocks that run together read the same samples, and so share the truth in the L2 cache.
  __device__ __forceinline__ Block(
      const Inputs& in, const Job& job, unsigned number, int key_size, bool halved)
      : in(in), job(job), halved(halved) {
    unsigned tile = number % job.tiles, others = number / job.tiles;
    source = Source::numbered(others, in.models, Sliced ? 1 : in.cases);
    share = others / (in.models * in.cases);
    first_column = tile * job.tile_columns;
    columns = min(job.tile_columns, in.columns - first_column);
    low = Weighted && !Sliced ? lowest_position(in.tops, find_first_table()) : 0;
    origin = first_column * job.column_cells;
    counters = shared_words + HEADER_WORDS + job.staged * key_size / 4;
  }

  __device__ __forceinline__ unsigned find_first_table() const {
    return source.model * in.slices + (Sliced ? 0 : common_slice(source, in));
  }

  // A table's place among (limbs, models, slices). The header spares the hot loops a register.
  __device__ __forceinline__ i64 table(int limb, unsigned slice) const {
    return i64(limb) * (in.models * in.slices) + (shared_words[FIRST_TABLE] + slice);
  }

  __device__ __forceinline__ Worker worker() const { return Worker(share, job.shares); }
  __device__ __forceinline__ int limbs() const { return Weighted ? job.limbs : 1; }

  __device__ __forceinline__ Weight weight(const Sample& sample) const {
    unsigned slice = Sliced ? read_slice(sample.slice, in) : 0;
    Weight found;
    if constexpr (Weighted) {
      int position = Sliced ? lowest_position(in.tops, find_first_table() + slice) : low;
      found = Weight(sample.weight, in.weight, position);
    }
    found.slice = slice;
    return found;
  }

  // Where a slice's local cells start.
  __device__ __forceinline__ unsigned slice_start(unsigned slice) const {
    return Sliced ? slice * job.tile_cells : 0;
  }

  // Where a word's copies start. Shared memory has 32 banks, and lanes in one bank take turns. A
  // gap after every 32 words moves lanes whose cells are evenly spaced into different banks, and a
  // small table is copied so that each lane has a bank of its own.
  __device__ __forceinline__ unsigned slot(unsigned word) const {
    return (word + word / WARP) * job.copies;
  }

  __device__ __forceinline__ unsigned lane_copy() const { return threadIdx.x & (job.copies - 1); }

  // A local cell that is never flushed. Adding to it is cheaper than branching around the add.
  __device__ __forceinline__ unsigned nowhere() const { return job.local_cells; }
  __device__ __forceinline__ unsigned limb_words() const { return slot((nowhere() >> halved) + 1); }

  __device__ __forceinline__ u64* total(int limb, unsigned slice, unsigned cell) const {
    return job.table + table(limb, slice) * job.cells + cell;
  }

  __device__ __forceinline__ void clear() const {
    if (threadIdx.x == 0) {
      shared_words[BAD_ROWS] = 0, shared_words[LOWEST_CAUSE] = NO_CAUSE;
      shared_words[FIRST_TABLE] = find_first_table();
    }
    for (unsigned i = threadIdx.x; i < limbs() * limb_words(); i += blockDim.x) counters[i] = 0;
  }

  // Counts 1 in each of some local cells. A block meets fewer than 2^32 values.
  template <int V>
  __device__ __forceinline__ void add_local(const unsigned (&cells)[V]) const {
    unsigned* copy = counters + lane_copy();
    if (halved) {
#pragma unroll
      for (unsigned cell : cells) atomicAdd(copy + slot(cell / 2), cell % 2 ? 1u << 16 : 1u);
    } else {
#pragma unroll
      for (unsigned cell : cells) atomicAdd(copy + slot(cell), 1u);
    }
  }

  // A cell's place among the local cells, or at least `nowhere` if it has none.
  __device__ __forceinline__ unsigned local_cell(unsigned cell, unsigned slice) const {
    unsigned local = cell - origin;  // wraps around to a large number for an earlier cell
    if constexpr (Sliced) return local < unsigned(job.tile_cells) ? slice_start(slice) + local : nowhere();
    else return local;
  }

  // Adds to one limb of a cell. For a local cell the digit must be below 2^32.
  __device__ __forceinline__ void add_digit(
      int limb, unsigned slice, unsigned cell, unsigned local, u64 digit) const {
    u64 for_table = digit;
    if (local < unsigned(job.local_cells)) {
      // The counter wraps around if it was above 2^32 - 1 - digit. The table takes that carry.
      unsigned* counter = counters + limb * limb_words() + slot(local) + lane_copy();
      for_table = u64(atomicAdd(counter, unsigned(digit)) > ~unsigned(digit)) << 32;
    }
    if (for_table != 0) atomicAdd(total(limb, slice, cell), for_table);
  }

  // Counts a weight in any cell of the table.
  __device__ __forceinline__ void add(unsigned cell, const Weight& weight) const {
    unsigned local = local_cell(cell, weight.slice);
    if constexpr (Weighted) {
      weight.each_digit(job.limbs, [&](int limb, unsigned digit) {
        add_digit(limb, weight.slice, cell, local, digit);
      });
    } else if (local < unsigned(job.local_cells)) {
      add_local<1>({local});
    } else {
      atomicAdd(total(0, weight.slice, cell), 1ull);
    }
  }

  // Cancels an `add` that any block has made, or is yet to make.
  __device__ __forceinline__ void take_back(unsigned cell, const Weight& weight) const {
    weight.each_digit(limbs(), [&](int limb, unsigned digit) {
      atomicAdd(total(limb, weight.slice, cell), 0 - u64(digit));
    });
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
          sum += copies[copy ^ lane_copy()];  // each lane starts in another bank
        if (halved) sum = sum >> local % 2 * 16 & 0xffff;
        if (sum == 0) continue;
        unsigned slice = Sliced ? local / job.tile_cells : 0;
        atomicAdd(total(limb, slice, origin + local - slice_start(slice)), sum);
      }
    }
  }
};

// The slices of a run of samples. The hot paths need every cell to be local, so there the slices
// are few, and the low halves are the whole numbers.
template <class Block, int V>
struct SliceRun {
  const Block& block;
  Run<unsigned short, V> low, high = {};

  __device__ __forceinline__ SliceRun(const Block& block, const Sample& first, int count)
      : block(block) {
    if constexpr (Block::SLICED && !Block::WEIGHTED) {
      const View& view = block.in.slice;
      low.load(first.slice, view.sample_strides[2], count);
      if (view.size == 4) high.load(first.slice + 2, view.sample_strides[2], count);
    }
  }

  // Where the local cells of sample e start, on a hot path.
  __device__ __forceinline__ unsigned operator()(int e) const {
    if constexpr (Block::SLICED) return block.slice_start(low[e]);
    else return 0;
  }

  // A weight of 1 in the slice of sample e.
  __device__ __forceinline__ Weight one(int e, bool hot = false) const {
    Weight weight;
    if constexpr (Block::SLICED) weight.slice = (hot ? 0 : unsigned(high[e]) << 16) | low[e];
    return weight;
  }
};
