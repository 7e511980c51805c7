// What the host hands to the kernels of products.cu. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// A whole number for each model and row, and the side that the row is on. Both are (models, rows).
struct RowValues {
  unsigned* values;
  char* sides;
};

// The scores of some models on their way through a sort, model after model.
struct Placing {
  RowValues found;
  void* keys;
  const i64* order;  // of the scores, by model and then by key
  u64* passed;       // in that order: positives << 32 | negatives, and later their running sums
  int scores;
};

struct Judging {
  RowValues found;
  const i64* thresholds;  // keys, (models, columns); null unless each score is a decision
  int top_k;
  int team;  // the lanes that share a row; a power of two
};

struct Multiplying {
  RowValues given;
  const int* pairs;  // (2, pair_count): two models each
  u64* sums;         // (pair_count, 2 sides, 4): see `sum_products`
  i64 pair_count;
  int rows;
  int warps;  // for each pair
};
