// What the host hands to the kernels that draw resamples and rank them. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// Multiplicities lie as (resamples / 32, units, 32): a warp reads one unit of 32 resamples at once.
struct Drawing {
  unsigned* multiplicities;
  const i64* ends;    // (resamples, blocks): the running sum of the draws that land in each block
  const i64* pieces;  // (piece_count, 4): block, block size, offset in the block, first unit
  u64 key[2];
  u64 first;
  int units;
  int blocks;
  int piece_count;
  int piece_units;
};
