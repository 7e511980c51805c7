// What the host hands to the kernels. Python builds its structs by reading this file and the other
// *_arguments.cuh, so keep to one plain field a line: int, i64, u64, a pointer, an earlier struct,
// or an array of one of those.
#pragma once

typedef long long i64;
typedef unsigned long long u64;

// One of the caller's arrays. Strides are in bytes; one of 0 shares the values along its axis.
struct View {
  const char* data;
  i64 model_stride;
  i64 sample_strides[3];
  i64 column_stride;
  int size;           // of a value, in bytes
  int is_signed;      // for integers
  int mantissa_bits;  // 0 for integers
  int is_bool;        // then any byte but 0 is 1
};

// The raw bits of common labels, which then need no decoding.
struct Shortcuts {
  u64 ignore_mask;  // a sample is ignored if (bits & ignore_mask) == ignore_bits
  u64 ignore_bits;
  u64 zero;  // bits - zero is the class, if it is below `direct`
  u64 direct;
  u64 one;  // these bits are `class_of_one`
  int class_of_one;
  int plain;  // bits below this are their own class, and not ignored
};

// How scores become keys, and which keys are acceptable.
struct Ordering {
  i64 zero;   // against a literal 0 the compiler tests a 16-bit copy, at twice the instructions
  i64 scale;  // negative bits become bits * scale + offset
  i64 offset;
  i64 flip;  // and this is then xor-ed in
  i64 lowest;
  i64 highest;
  i64 lowest_number;  // beyond these two lies NaN
  i64 highest_number;
  i64 is_bool;
};

// A stack with three sample axes, the last of them the fastest, and fewer than 2^31 samples.
// Where each block takes one case, the first axis holds the cases, though its extent is given as 1:
// the extents and the samples are those of one case.
struct Inputs {
  View truth;
  View pred;
  View weight;  // its size is 0 if there are no weights
  View slice;   // numbers of 2 bytes, or of 4 past 2^16 slices; its size is 0 if there are none
  Shortcuts true_labels;
  Shortcuts predicted_labels;
  Ordering ordering;
  const i64* values;  // the class values ascending, then the class of each; null for 0, 1, 2, ...
  const int* tops;    // each table's top limb above LOWEST_TOP; null unless weights are floats
  int classes;        // how many a label can name
  int models;
  int slices;     // the tables of each model
  int cases;      // 1 unless each block takes one case
  int by_sample;  // 1 if the samples of a block may differ in their slices
  int extents[3];
  int samples;
  int columns;
  int one_vs_rest;  // a cell is positive if the truth is first_class + its column; else if it is 1
  int first_class;
  int multilabel;
};

// What a counter knows besides its tables. All zeros is the empty state.
struct Status {
  u64 clock;      // the calls of `add` so far, times TICK
  u64 first_bad;  // ~(the first bad call's number << 8 | its lowest cause)
  u64 kinds;      // a bit for each kind of weights that was added
};

// Where the parts of a row meet when several warps share it: see split_rows.cuh.
struct RowRecord {
  u64 tally;
  u64 leader;
  u64 squares[2];  // for the Brier score: the words of an `Amount`
};

// What amounts.cuh needs to know. `loss_rules` in gpueval.backends.gpu.amounts fills it in.
struct LossRules {
  const double* logs;  // `log_table` in gpueval.numerics.logarithm; null without a log loss
  const i64* edges;    // (bins - 1,): the keys between the bins
  i64 least;           // the bits of the double that a lower probability counts as
  int bins;
};

// Where the tables of losses.cuh start, from a column's first cell or else the table's; -1 for none.
struct Losses {
  LossRules rules;
  int log_loss;
  int brier;
  int bins;
  int predicted;
};

// A counting kernel's work on one table. count.cu explains the words, and plan.py picks the values.
struct Job {
  // What to count, and where its cells lie.
  u64* table;             // (limbs, models, slices, cells)
  u64* errors;            // (limbs, models, slices, classes, classes) beside margins; null for none
  const i64* thresholds;  // keys, `steps` to a column; for pairs of classes, the k of each top-k
  i64 threshold_model_stride;
  int threshold_column_stride;
  int steps;
  int edge_margin;  // for the thresholds i / (steps - 1), see rules.cuh; -1 for all; otherwise 0
  int cells;
  int limbs;
  int first_cell;    // where the columns' cells, the matrix or the margins start
  int column_cells;  // 0 pools the columns
  int has_margins;   // pairs of classes go to tp, fn and fp, and not to a matrix
  int counts_rows;   // cells 0 and 1 take the multi-label rows that are wrong, and right
  int top_key;       // with a cell for each key: the magnitude that comes first
  int sign_bits;     // and 1 if there are negative scores
  Losses losses;     // for a role `WithLosses`

  // Who reads what.
  int blocks;  // shares * cases * models * tiles
  int shares;
  int tiles;
  int tile_columns;
  int spans;
  int span_columns;
  int team;
  RowRecord* records;  // (models, cases, samples); null unless rows are split

  // A block's shared memory.
  int staged;       // thresholds
  int tile_cells;   // of one slice
  int local_cells;  // cells, from the tile's first, slice after slice
  int copies;       // of each counter; a power of two
  int halved;       // 1 if the counters have 16 bits
  int all_local;    // 1 if no cell or threshold of the tile is left out
};

// Where a counting launch reports.
struct Report {
  Status* status;
  u64* skipped;  // (models,)
  int kind;
  int ticks;  // 1 in the last launch of an `add`
};

// All that a counting launch takes, in one argument: CuPy spends microseconds on each.
struct Counting {
  Inputs inputs;
  Job jobs[2];
  Report report;
};

// The search for a largest value.
struct Search {
  int* tops;
  u64* found;
  int models;  // how many models to look at; 1 stands for all
  int local_slices;  // how many slices have their top in shared memory
};

struct Realignment {
  u64* table;  // (limbs, tables, cells)
  const int* tops;
  int* settled;  // (blocks,): the top that each block's cells are aligned to
  int tables;
  int cells;
};
