// What the host hands to the kernels that rank scores. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// Scores without weights on their way into words: see packing.cu.
struct Packing {
  void* words;
  int* status;  // gains BAD_VALUE and MISFIT
  u64 unit;     // what a ranking's number is multiplied by; 0 if each is sorted alone
  i64 lowest;   // the key that becomes 1; 0 stands for cells that are absent
  i64 gap;      // if not 0, keys are squeezed: so many negative ones next to 0 are left out,
  i64 top;      // and this magnitude stands for infinity
  int line_runs;
  int runs;  // of one column
  int pooled;
  int samples_adjacent;  // whether samples lie closer together in memory than columns do
};

// Sorted words on their way into masks, each of which has a bit for each of 32 words.
struct Masking {
  const void* words;
  u64* masks;      // the positives << 32 | the negatives
  u64* counts;     // how many of each there are, in the same form
  unsigned* ends;  // the last word of each tie
  u64 key_mask;    // the bits of a word that hold its key
  int cells;
};

// Cells on their way through an argsort.
struct Sorting {
  void* keys;
  unsigned* tags;
  const i64* order;
  u64* table;
  i64 lowest;  // as in Packing
  int cells;
  int length;  // of each ranking, if there are no slices
  int pooled;
  int samples_adjacent;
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
  const u64* sums;       // for each limb a plane of negatives, and one of positives
  const i64* starts;     // (rankings + 1,); null if each has `length` steps, `spacing` apart
  const void* keys;      // if not null, neighbours whose keys are equal make one step
  const unsigned* tags;  // if not null, an even one marks an absent cell; else the key 0 does
  const int* tops;       // (models, slices): top limbs above LOWEST_TOP; null for integer counts
  const u64* masks;      // if not null, these, the ends and the sums come from a Masking
  const unsigned* ends;
  u64 key_mask;   // a score's bits in a key
  u64 least_key;  // the least score that a threshold can let through
  i64 limb_stride;
  i64 positives;  // where their plane starts
  i64 spacing;
  int length;
  int key_size;
  int limbs;
  int rankings;
  int rankings_per_model;
  int slices;  // the fastest axis of the rankings
  int warps;   // for each ranking; with `starts`, each gets its share by `warp_steps`
  int warp_steps;
};

struct Areas {
  u64* sums;    // (rankings, 4): ROC and then PR, whole parts and then fractions
  u64* totals;  // (limbs, rankings, 2): positives and negatives
  int roc;
  int pr;
};

// One reading of each curve. Doubles are passed as their bits.
struct Reading {
  u64* results;       // (curves, width), or 2 words each for a partial area
  const i64* bounds;  // (width,) doubles: the constraint's, a partial area's, or k; 0 for the EER
  i64 squares[2];     // doubles: beta squared, for the objective and for the constraint
  int objective;      // a `Formula`
  int constraint;     // likewise, or -1
  int higher_is_better;
  int at_least;
  int width;
};

// The objective of a choice, or one of its limits.
struct Criterion {
  i64 formula;
  i64 square;
  i64 average;  // an `Average`, over the two classes of a binary task
  i64 upward;   // whether higher is better, or the bound is the least allowed
  i64 bounds;   // where its doubles start, in words from the first criterion
  i64 bound_stride;
};

// The search for each curve's best point.
struct Choosing {
  const Criterion* criteria;  // the objective comes first
  u64* leaders;               // (warps, 2): the merit and the place of each warp's best point
  u64* results;               // (rankings, 4): see `best_points`
  int count;                  // of the criteria
  int averaged;               // a bit for each class that averages take in
  int ignored;                // a bit for the class that is ignored
};

struct Points {
  u64* table;  // (1 + 2 * limbs, count): keys, tp and fp
  i64 marks;   // the plane of the steps that end a point
  i64 count;
};
