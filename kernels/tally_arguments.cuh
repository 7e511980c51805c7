// What the host hands to the kernels that count resamples. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// An `Incidence` of gpueval.backends.encoded, whose entries are cut into segments of one length.
struct Tally {
  const char* multiplicities;      // as in multiplicities.cuh
  const i64* starts;               // (cells + 1,)
  const int* units;                // (entries,)
  const i64* amounts;              // (limbs, entries), or null for ones
  u64* table;                      // (limbs, resamples, cells), which starts as zeros
  i64 entries;
  i64 segments;
  int segment_entries;
  int cells;
  int unit_count;
  int multiplicity_size;
  int resamples;
  int limbs;
};
