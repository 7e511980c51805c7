// What the host hands to the kernels that draw resamples and rank them. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// Multiplicities lie as (resamples / 32, units, 32): a warp reads one unit of 32 resamples at once.
struct Drawing {
  unsigned* multiplicities;  // a byte each
  const i64* ends;    // (resamples, blocks): the running sum of the draws that land in each block
  const i64* pieces;  // (piece_count, 4): block, block size, offset in the block, first unit
  u64 key[2];
  u64 first;
  int units;
  int blocks;
  int piece_count;
  int piece_units;
  int resamples;
};

// The caller's own resamples, as numbers of units.
struct Picking {
  unsigned* multiplicities;
  unsigned* bad;  // set if some number is no unit's
  const char* rows;
  i64 strides[2];
  int size;
  int is_signed;
  int resamples;
  int units;
};

// Scores on their way through a sort, into the entries that each resample walks.
struct Listing {
  u64* words;        // (cells,): a score's depth below the highest, behind its ranking if that fits
  unsigned* tags;    // (cells,): otherwise the ranking; null if it fits
  const i64* order;  // (cells,): by ranking, and then by depth
  const int* units;  // (samples,); null if each sample is one
  const i64* grid;   // keys; if not null, scores are ranked by how many of these they exceed
  u64* entries;
  unsigned* digits;
  int* starts;
  int* barred;
  i64 highest;   // the key, or the count of thresholds, whose depth is 0
  u64 floor;     // the depth of a score that exceeds no threshold; 0 if there is none
  int cells;
  int rankings;  // cells that are ignored or weigh nothing go in one more, which nobody walks
  int pooled;
  int pairs;
  int limbs;
};

// One reading, or the areas, of some rankings in each of a batch of resamples.
struct Walking {
  const char* multiplicities;      // null to draw each unit once
  const u64* entries;              // (cells,): see entries.cuh
  const unsigned* digits;          // (limbs, cells), under weights
  const int* starts;               // (rankings + 1,)
  const int* barred;  // (rankings, 2): whether no threshold gives the lowest point, and the highest
  const int* tops;    // (models, slices): top limbs above LOWEST_TOP; null for integer counts
  u64* sums;          // (limbs, 2, resamples, segments): positives and negatives, then running sums
  u64* open;          // likewise, of the tie that a segment leaves unfinished
  u64* totals;        // (limbs, resamples, rankings, 2)
  u64* areas;         // (resamples, rankings, 4): ROC and then PR, whole parts and then fractions
  int cells;
  int units;
  int multiplicity_size;
  int resamples;
  int rankings;
  int rankings_per_model;
  int slices;  // the fastest axis of the rankings
  int segments;
  int segment_entries;
  int roc;
  int pr;
};
