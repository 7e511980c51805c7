// What the host hands to the kernels that number ids. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

struct Numbering {
  const char* ids;
  i64 stride;  // in bytes
  i64 count;
  Ordering ordering;
  const i64* known;  // keys, ascending
  i64 known_count;   // 0 before any are known
  i64* unknown;
  i64 room;            // for so many unknown keys
  u64* unknown_count;  // which may pass `room`
  void* numbers;
  int id_size;      // in bytes
  int number_size;  // 2 or 4
};
