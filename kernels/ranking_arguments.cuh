// What the host hands to the kernels that rank scores. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// Cells on their way through a sort.
struct Sorting {
  void* keys;
  unsigned* tags;
  const i64* order;
  u64* table;
  u64* masks;
  i64 lowest;  // the key that becomes 1; 0 stands for cells that are absent
  int key_bits;
  int cells;
  int length;  // of each ranking, if there are no slices
  int pooled;
  int samples_adjacent;  // whether samples lie closer together in memory than columns do
  int limbs;
  int mark_points;
  int capacity;  // the thresholds of each ranking, when only positives are sorted
};

// The search for where each ranking starts among sorted words.
struct Bounds {
  const void* words;
  i64* starts;  // (rankings + 1,)
  int cells;
  int rankings;
  int shift;  // the bits between a word's lowest and its ranking
};

// Running sums of the positives and negatives at each step of some rankings, by ascending score.
struct Steps {
  const u64* sums;
  const i64* starts;  // (rankings + 1,); null if each has `length` steps, `spacing` apart
  const void* keys;   // if not null, neighbours whose keys are equal make one step
  const int* tops;    // (models, slices): top limbs above LOWEST_TOP; null for integer counts
  const u64* masks;   // if not null, these and the sums are as `tabulate_packed` writes them
  i64 limb_stride;
  i64 resample_stride;
  i64 positives;  // where each plane starts; -1 for one that is absent
  i64 level;
  i64 below;
  i64 spacing;
  int length;
  int key_size;
  int key_shift;  // how many low bits of a key do not count
  int limbs;
  int rankings;
  int rankings_per_model;
  int slices;  // the fastest axis of the rankings
  int resamples;
};

struct Areas {
  u64* sums;    // (resamples, rankings, 4): ROC and then PR, whole parts and then fractions
  u64* totals;  // (limbs, resamples, rankings, 2): positives and negatives
  int warps;    // for each ranking; 0 if each gets its share, by `warp_steps`
  int warp_steps;
  int roc;
  int pr;
};

// One reading of each curve. Doubles are passed as their bits.
struct Reading {
  u64* results;       // (resamples, rankings, width), or 2 words each for a partial area
  const i64* bounds;  // (width,) doubles: the constraint's, a partial area's, or k; 0 for the EER
  const int* barred;  // (rankings, 2): whether the first point is out of reach, and the last
  u64 key_mask;       // in place of `barred`, for steps with keys: a score's bits in a key,
  u64 least_key;      // and the least score that a threshold can let through
  i64 squares[2];     // doubles: beta squared, for the objective and for the constraint
  int objective;      // a `Formula`
  int constraint;     // likewise, or -1
  int higher_is_better;
  int at_least;
  int width;
  int warps;  // for each curve
};

struct Points {
  u64* table;  // (1 + 2 * limbs, count): keys, tp and fp
  i64 marks;   // the plane of the steps that end a point
  i64 count;
};
