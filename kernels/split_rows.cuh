// A row that is read in parts, by warps of any blocks, still needs one verdict. The parts meet in
// the row's record in global memory. The last to arrive takes the whole, and leaves the record at
// zero for the next launch. Nobody waits, so blocks may run in any order. But two launches that
// share records must not overlap, which the host ensures by ordering their streams.
#pragma once

#include "block.cuh"

// What a part has found: a number to sum and two flags to join by "or".
struct Findings {
  unsigned sum;  // below 2^25 for the whole row, or plan.py does not split it
  bool first_flag, second_flag;
};

// One atomic add carries all of it. A flag is counted, in a field as wide as the count of parts:
//
//   | sum: 25 bits | second flag: 13 | first flag: 13 | parts so far: 13 |
constexpr int PART_BITS = 13;

template <class Block>
__device__ __forceinline__ RowRecord* record_of(const Block& block, unsigned row) {
  const Source& source = block.source;
  return block.job.records + ((source.model * block.in.cases + source.case_number) * block.in.samples + row);
}

// Returns whether this part was the last. If so, `found` is now the whole row's.
__device__ __forceinline__ bool arrive(RowRecord* record, int parts, Findings& found) {
  constexpr u64 FIELD = (1 << PART_BITS) - 1;
  u64 part = u64(found.sum) << 3 * PART_BITS | u64(found.second_flag) << 2 * PART_BITS |
            u64(found.first_flag) << PART_BITS | 1;
  u64 all = atomicAdd(&record->tally, part) + part;
  if ((all & FIELD) != parts) return false;
  atomicExch(&record->tally, 0ull);
  found.sum = all >> 3 * PART_BITS;
  found.second_flag = all >> 2 * PART_BITS & FIELD, found.first_flag = all >> PART_BITS & FIELD;
  return true;
}
