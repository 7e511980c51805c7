// What the host hands to the kernels that count resamples. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// An incidence cut into short segments, none of which spans two cells.
struct Tally {
  const unsigned* multiplicities;
  const i64* starts;  // (segments + 1,)
  const int* cells;   // (segments,): the cell, or ~cell if it has other segments too
  const int* units;
  const i64* amounts;  // (limbs, entries), or null for ones
  u64* table;          // (limbs, resamples, cell_count)
  i64 entries;
  int segments;
  int cell_count;
  int unit_count;
  int resamples;
  int limbs;
};
