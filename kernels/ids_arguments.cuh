// What the host hands to the kernels that number ids. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

struct Numbering {
  const char* ids;
  i64 stride;  // in bytes
  i64 count;
  const void* known;  // ids as unsigned integers, ascending
  i64 known_count;
  void* unknown;  // room for every id
  u64* unknown_count;
  const unsigned* places;  // the number that each known id gets
  void* numbers;
  int number_size;  // in bytes: 2 or 4
};
