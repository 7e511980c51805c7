// How often a resample draws a unit. They lie as (resamples / 32, units, 32), in 1 or 4 bytes each.
#pragma once
#include "values.cuh"

struct Multiplicities {
  const char* first;
  int size;

  __device__ __forceinline__ Multiplicities(const char* all, int size, i64 units, unsigned resample)
      : first(all + (resample / WARP * units * WARP + resample % WARP) * size), size(size) {}

  __device__ __forceinline__ unsigned of(unsigned unit) const {
    const char* at = first + u64(unit) * (WARP * size);
    if (size > 1) return __ldg(reinterpret_cast<const unsigned*>(at));
    return __ldg(reinterpret_cast<const unsigned char*>(at));
  }
};
