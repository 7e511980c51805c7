// The bin of a score within its column: by one threshold, by a grid, or by its own key.
#pragma once

#include "block.cuh"

// A block's thresholds in shared memory, indexed as if the whole model's were there.
template <class Key>
struct StagedThresholds {
  int first;

  template <class Block>
  __device__ __forceinline__ explicit StagedThresholds(const Block& block)
      : first(block.first_column * block.job.threshold_column_stride) {}

  __device__ __forceinline__ Key& operator[](int index) const {
    return reinterpret_cast<Key*>(shared_words + HEADER_WORDS)[index - first];
  }
};

// A model's thresholds, wherever they lie. A 32-bit key is the low half of its int64, so only the
// spacing differs between the table in global memory and a block's copy.
template <class Key>
struct Thresholds {
  const char* start;
  int spacing;

  template <class Block>
  __device__ __forceinline__ Thresholds(const Block& block, bool staged) {
    const Job& job = block.job;
    const void* all = job.thresholds + block.source.model * job.threshold_model_stride;
    start = static_cast<const char*>(staged ? shared_words + HEADER_WORDS : all);
    spacing = staged ? sizeof(Key) : sizeof(i64);
    if (staged) start -= i64(StagedThresholds<Key>(block).first) * spacing;
  }

  __device__ __forceinline__ Key operator[](int index) const {
    return *reinterpret_cast<const Key*>(start + i64(index) * spacing);
  }
};

// Copies the tile's thresholds into shared memory.
template <class Key, class Block>
__device__ __forceinline__ void stage_thresholds(const Block& block) {
  const Job& job = block.job;
  Thresholds<Key> all(block, false);
  StagedThresholds<Key> staged(block);
  int count = min(job.staged, (block.columns - 1) * job.threshold_column_stride + job.steps);
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    staged[staged.first + i] = all[staged.first + i];
}

// Each rule has:
//   bin(key, index of the column's first threshold, ...)
//   quick_bins(keys, bins, ...), which returns whether it could do without the thresholds
//   cell(bin, positive, job), counted from the column's first
struct Rule {
  static constexpr bool DECIDES = false, COMPARES = true, MANY_CELLS = false;

  template <class Key, int V>
  static __device__ __forceinline__ bool quick_bins(
      const Key (&)[V], unsigned (&)[V], const Inputs&, const Job&) {
    return false;
  }
};

struct OneThreshold : Rule {
  static constexpr bool DECIDES = true;

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int first, const Table& thresholds, const Inputs&, const Job&) {
    return key > thresholds[first];
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job&) {
    return 2 * positive + bin;
  }
};

// A score's bin is the number of thresholds below it.
struct ManyThresholds : Rule {
  static constexpr bool MANY_CELLS = true;

  // Where a score lies on the even grid i / (steps - 1): whole steps in the high 32 bits, and the
  // fraction of a step in the low 32.
  //
  // A float with biased exponent x and mantissa m is 1.m * 2^(x - bias). Shifting its bits left
  // until m ends at bit 30, and setting bit 31, gives 1.m * 2^31. Shifting that right by
  // bias - 1 - x gives the score * 2^32. Scores are first clamped to [0, 1), so that shift is never
  // negative.
  template <class Key>
  static __device__ __forceinline__ u64 place_on_grid(Key key, const Inputs& in, int steps) {
    int mantissa = sizeof(Key) == 8 ? 52 : in.pred.mantissa_bits;
    int bias = (1 << (8 * in.pred.size - 2 - mantissa)) - 1;
    Key below_one = min(max(key, Key(0)), (Key(bias) << mantissa) - 1);
    unsigned fraction = sizeof(Key) == 8 ? below_one >> 21 : unsigned(below_one) << (31 - mantissa);
    unsigned fixed = (fraction | 1u << 31) >> min(bias - 1 - int(below_one >> mantissa), 31);
    return u64(fixed) * unsigned(steps - 1);
  }

  // The thresholds were rounded to the scores' dtype, and so lie a little off their ideal places.
  // `edge_margin` bounds that, in the units of the fraction, and covers the clamped scores too.
  // Farther than that from both edges of its step, a score's bin is certain. Adding the margin wraps
  // the top edge around to 0, so one minimum tests both edges for the whole run.
  template <class Key, int V>
  static __device__ __forceinline__ bool quick_bins(
      const Key (&keys)[V], unsigned (&bins)[V], const Inputs& in, const Job& job) {
    if (job.edge_margin <= 0) return false;
    unsigned margin = job.edge_margin, closest = ~0u;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      u64 place = place_on_grid(keys[e], in, job.steps);
      bins[e] = unsigned(place >> 32) + 1;
      closest = min(closest, unsigned(place) + margin);
    }
    return 2 * margin < closest;
  }

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int first, const Table& thresholds, const Inputs& in, const Job& job) {
    auto exceeds = [&](int index) { return key > thresholds[first + index]; };
    if (job.edge_margin != 0) {
      int guess = int(place_on_grid(key, in, job.steps) >> 32) + 1;
      bool too_low = exceeds(guess), too_high = !exceeds(guess - 1);
      if (!too_low && !too_high) return guess;
      if (too_high && (guess == 1 || exceeds(guess - 2))) return guess - 1;  // on a threshold
    }
    int bin = 0;  // a binary search, which takes every lane the same number of turns
#pragma unroll 1
    for (unsigned left = job.steps + 1; left >= 2; left -= left / 2)
      if (exceeds(bin + left / 2 - 1)) bin += left / 2;
    return bin;
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job& job) {
    return positive * (job.steps + 1) + bin;
  }
};

// A 16-bit float has 2^15 magnitudes, and each gets a bin. Only the first bins fit shared memory, so
// they run down from `top_key`, where scores mostly stop; larger magnitudes wrap around to the end.
// The sign is the lowest bit of a bin, and the truth of a cell, which keeps common cells together.
struct OwnKey : Rule {
  static constexpr bool COMPARES = false;

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int, const Table&, const Inputs&, const Job& job) {
    return ((job.top_key - max(key, -key)) & 0x7fff) << job.sign_bits | (key < 0);
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job&) {
    return 2 * bin + positive;
  }
};
