// The bin of a score within its column: by one threshold, by a grid, or by its own key.
#pragma once

#include "block.cuh"

// A block's thresholds in shared memory, indexed as if the whole model's were there.
template <class Key>
struct StagedThresholds {
  int first;

  template <bool Weighted>
  __device__ __forceinline__ explicit StagedThresholds(const Block<Weighted>& block)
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

  template <bool Weighted>
  __device__ __forceinline__ Thresholds(const Block<Weighted>& block, bool staged) {
    const Job& job = block.job;
    const void* all = job.thresholds + block.model * job.threshold_model_stride;
    start = static_cast<const char*>(staged ? shared_words + HEADER_WORDS : all);
    spacing = staged ? sizeof(Key) : sizeof(i64);
    if (staged) start -= i64(StagedThresholds<Key>(block).first) * spacing;
  }

  __device__ __forceinline__ Key operator[](int index) const {
    return *reinterpret_cast<const Key*>(start + i64(index) * spacing);
  }
};

// Each rule has bin(key, the column's first threshold, ...), and cell(bin, positive, job).
struct OneThreshold {
  static constexpr bool DECIDES = true, COMPARES = true;

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int first, const Table& thresholds, const Inputs&, const Job&) {
    return key > thresholds[first];
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job&) {
    return 2 * positive + bin;
  }
};

struct ManyThresholds {
  static constexpr bool DECIDES = false, COMPARES = true;

  // About how many thresholds of an even grid lie below a float: from 1 to steps - 1.
  template <class Key>
  static __device__ __forceinline__ int guess(Key key, const Inputs& in, int steps) {
    int mantissa = sizeof(Key) == 8 ? 52 : in.pred.mantissa_bits;
    int bias = (1 << (8 * in.pred.size - 2 - mantissa)) - 1;
    Key below_one = min(max(key, Key(0)), (Key(bias) << mantissa) - 1);
    unsigned fraction = sizeof(Key) == 8 ? below_one >> 21 : unsigned(below_one) << (31 - mantissa);
    unsigned fixed = (fraction | 1u << 31) >> min(bias - 1 - int(below_one >> mantissa), 31);
    return __umulhi(fixed, steps - 1) + 1;
  }

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int first, const Table& thresholds, const Inputs& in, const Job& job) {
    auto exceeds = [&](int index) { return key > thresholds[first + index]; };
    if (job.even) {
      int guessed = guess(key, in, job.steps);
      bool too_low = exceeds(guessed), too_high = !exceeds(guessed - 1);
      if (!too_low && !too_high) return guessed;
      if (too_high && (guessed == 1 || exceeds(guessed - 2))) return guessed - 1;  // on a threshold
    }
    int bin = 0;
#pragma unroll 1
    for (unsigned left = job.steps + 1; left >= 2; left -= left / 2)
      if (exceeds(bin + left / 2 - 1)) bin += left / 2;
    return bin;
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job& job) {
    return positive * (job.steps + 1) + bin;
  }
};

// For 16-bit floats. Magnitudes run down from `top_key` and wrap around, and a bin's negatives and
// positives lie side by side, so that the common scores fall in the window.
struct OwnKey {
  static constexpr bool DECIDES = false, COMPARES = false;

  template <class Key, class Table>
  static __device__ __forceinline__ unsigned bin(
      Key key, int, const Table&, const Inputs&, const Job& job) {
    return ((job.top_key - max(key, -key)) & 0x7fff) << job.sign_bits | (key < 0);
  }

  static __device__ __forceinline__ unsigned cell(unsigned bin, unsigned positive, const Job&) {
    return 2 * bin + positive;
  }
};
