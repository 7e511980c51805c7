// What the host hands to the kernels that list rows. The rules of arguments.cuh hold here.
#pragma once
#include "arguments.cuh"

// The fields of `Truth` in gpueval.backends.encoded, which start as zeros.
struct TruthList {
  Inputs inputs;
  int* codes;     // (samples, labels)
  char* skipped;  // likewise; null if no label is ignored
  u64* weights;   // (samples,): doubles or, for integer weights, integers; null if there are none
  int labels;     // 1 unless multi-label
};

// The tables of `Outcomes` there, which start as zeros: (models, samples, entries) cells, or as many
// amounts of PLACES digits each. Those that are not wanted are null.
struct CellList {
  Inputs inputs;
  LossRules losses;
  const i64* thresholds;  // (models, columns) keys; null for labels and for multi-class scores
  const i64* ks;          // (top_ks,)
  int* decisions;         // the matrix's cells, or the margins'
  int* rows;
  int* hits;
  int* bins;
  int* predicted;
  int* log_loss_amounts;
  int* brier_amounts;
  int* predicted_amounts;
  int top_ks;
  int has_margins;
  int has_scores;
  int team;  // the lanes that share a row: a power of two, and no more than the columns
};
