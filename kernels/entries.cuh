// A ranked score, as a resample needs it: which unit it is in, its side, and where its tie lies.
#pragma once
#include "resampling_arguments.cuh"

struct Entry {
  u64 bits;

  static __device__ __forceinline__ Entry of(unsigned unit, bool positive, unsigned tie_start, bool ends_tie) {
    return {u64(2 * tie_start + ends_tie) << 32 | (2 * unit + positive)};
  }

  __device__ __forceinline__ unsigned unit() const { return unsigned(bits) / 2; }
  __device__ __forceinline__ bool positive() const { return bits & 1; }
  __device__ __forceinline__ unsigned tie_start() const { return bits >> 33; }
  __device__ __forceinline__ bool ends_tie() const { return bits >> 32 & 1; }
};
