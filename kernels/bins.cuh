// Counts each score, one against the rest, into a bin: by one threshold, a grid, or its own key.
//
// A column's cells are its negatives by bin, then its positives. A multi-label confusion has two
// cells before them all: the rows with a wrong label, and the rows with none.
#pragma once

#include "block.cuh"

// One model's thresholds. A 32-bit key is the low half of its int64, so only the spacing differs
// between the table in global memory and a block's copy.
template <class Key>
struct Thresholds {
  const char* start;  // of column 0
  int spacing;

  template <bool Weighted>
  __device__ __forceinline__ Thresholds(const Block<Weighted>& block, bool staged) {
    const Job& job = block.job;
    spacing = staged ? sizeof(Key) : sizeof(i64);
    start = staged ? reinterpret_cast<const char*>(shared_words + HEADER_WORDS) -
                         i64(block.first_column * job.threshold_column_stride) * spacing
                   : reinterpret_cast<const char*>(
                         job.thresholds + block.model * job.threshold_model_stride);
  }

  __device__ __forceinline__ Key operator[](int index) const {
    return *reinterpret_cast<const Key*>(start + i64(index) * spacing);
  }
};

struct OneThreshold {
  static constexpr bool DECIDES = true;

  template <class Key>
  static __device__ __forceinline__ unsigned cell(
      Key key, bool positive, int column, const Thresholds<Key>& thresholds, const Inputs&,
      const Job& job) {
    return 2 * positive + (key > thresholds[column * job.threshold_column_stride]);
  }
};

struct ManyThresholds {
  static constexpr bool DECIDES = false;

  // About how many thresholds of an even grid lie below a float.
  template <class Key>
  static __device__ __forceinline__ int guess(Key key, const Inputs& in, int steps) {
    int mantissa = in.pred.mantissa_bits, bias = (1 << (8 * in.pred.size - 2 - mantissa)) - 1;
    Key inside = min(max(key, Key(0)), Key(bias) << mantissa);
    unsigned fraction = sizeof(Key) == 8 ? unsigned(inside >> 21) : unsigned(inside) << (31 - mantissa);
    unsigned fixed = (fraction | 1u << 31) >> min(bias - int(inside >> mantissa), 31);
    return min(int(__umulhi(fixed, 2 * (steps - 1))) + 1, steps - 1);
  }

  template <class Key>
  static __device__ __forceinline__ unsigned cell(
      Key key, bool positive, int column, const Thresholds<Key>& thresholds, const Inputs& in,
      const Job& job) {
    int first = column * job.threshold_column_stride, bin = 0, left = job.steps + 1;
    auto exceeds = [&](int index) { return key > thresholds[first + index]; };
    if (job.even) {
      int guessed = guess(key, in, job.steps);
      bool too_low = exceeds(guessed), too_high = !exceeds(guessed - 1);
      if (!too_low && !too_high) bin = guessed, left = 1;
      else if (!too_low && (guessed == 1 || exceeds(guessed - 2))) bin = guessed - 1, left = 1;
    }
#pragma unroll 1
    for (; left >= 2; left -= left / 2)
      if (exceeds(bin + left / 2 - 1)) bin += left / 2;
    return positive * (job.steps + 1) + bin;
  }
};

// For 16-bit floats. Magnitudes run down from `top_key` and wrap around, so that the common ones
// fall in the window.
struct OwnKey {
  static constexpr bool DECIDES = false;

  template <class Key>
  static __device__ __forceinline__ unsigned cell(
      Key key, bool positive, int, const Thresholds<Key>&, const Inputs&, const Job& job) {
    unsigned magnitude = (job.top_key - max(key, -key)) & 0x7fff;
    return (magnitude << job.sign_bits | (key < 0)) * 2 + positive;
  }
};

// What is known of the cells of a run, a bit for each.
struct Marks {
  unsigned known = 0;  // its truth is a class
  unsigned positive = 0;
  unsigned wrong = 0;
  unsigned bad = 0;

  template <int V>
  static __device__ __forceinline__ Marks of_truth(
      const char* at, i64 stride, int count, int wanted, const Inputs& in) {
    int classes[V];
    read_true_classes(classes, at, stride, count, in);
    Marks marks;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      if (classes[e] >= 0) marks.known |= 1u << e;
      if (classes[e] == wanted) marks.positive |= 1u << e;
      if (classes[e] == BAD) marks.bad |= 1u << e;
    }
    marks.known &= (1u << count) - 1, marks.bad &= (1u << count) - 1;
    return marks;
  }

  __device__ __forceinline__ void merge(const Marks& other) {
    known |= other.known, wrong |= other.wrong, bad |= other.bad;
  }
};

template <class Rule>
struct Bins {
  // Weights cost far more than loads, so they get shorter runs and less code.
  template <class S, bool Weighted>
  static constexpr int LENGTH = Weighted ? 4 : RUN_LENGTH<typename S::Bits>;

  template <class S, bool Weighted>
  static __device__ __forceinline__ void prepare(const Block<Weighted>& block) {
    typedef typename S::Key Key;
    const Job& job = block.job;
    Thresholds<Key> all(block, false);
    Key* staged = reinterpret_cast<Key*>(shared_words + HEADER_WORDS);
    int first = block.first_column * job.threshold_column_stride;
    int count = min(job.staged, (block.columns - 1) * job.threshold_column_stride + job.steps);
    for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = all[first + i];
  }

  // A team reads each row's share of the tile.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void along(const Block<Weighted>& block) {
    constexpr int V = LENGTH<S, Weighted>;
    const Inputs& in = block.in;
    const Job& job = block.job;
    Thresholds<typename S::Key> thresholds(block, job.staged != 0);
    block.each_row([&](const Sample& sample, int lane, bool real) {
      i64 stride = in.pred.column_stride, truth_stride = in.truth.column_stride;
      Line<typename S::Bits, V> line(sample.pred + block.first_column * stride, block.columns);
      Weight weight = block.weight(sample);
      int truth = in.one_vs_rest ? read_true_class(sample.truth, in) : 0;
      int runs = real && truth != IGNORED ? line.runs() : 0;
      Marks row;
      for (int r = lane; r < runs; r += job.team) {
        int column = block.first_column + line.first(r), count = line.count(r);
        Run<typename S::Bits, V> run;
        run.load(sample.pred + column * stride, stride, count);
        Marks marks;
        if (in.one_vs_rest) {
          unsigned place = truth - in.first_class - column, all = (1u << count) - 1;
          marks.known = truth == BAD ? 0 : all, marks.bad = truth == BAD ? all : 0;
          marks.positive = place < V ? 1u << place : 0;
        } else {
          marks = Marks::of_truth<V>(sample.truth + column * truth_stride, truth_stride, count, 1, in);
        }
        if (!weight.valid) marks.known = 0, marks.bad = (1u << count) - 1;
#pragma unroll
        for (int e = 0; e < V; ++e)
          count_cell(block, thresholds, S::key(run[e], in.ordering), column + e, weight, marks, e);
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)
          meet_bad_cell<S>(block, sample, column + __ffs(bad) - 1);
        row.merge(marks);
      }
      if (!counts_rows(in)) return;
      unsigned flags = (row.known != 0) | (row.wrong != 0) << 1 | (row.bad != 0) << 2;
      for (int gap = job.team / 2; gap != 0; gap /= 2)
        flags |= __shfl_xor_sync(ALL_LANES, flags, gap);
      if (lane == 0 && (flags & 5) == 1) block.add(flags & 2 ? 0 : 1, weight);
    });
  }

  // A thread reads a run of samples, column by column.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void across(const Block<Weighted>& block) {
    constexpr int V = LENGTH<S, Weighted>;
    const Inputs& in = block.in;
    Thresholds<typename S::Key> thresholds(block, block.job.staged != 0);
    block.template each_run<typename S::Bits, V>([&](const Sample& first, int count) {
      Marks rows;
      for (int column = block.first_column; column < block.first_column + block.columns; ++column) {
        Run<typename S::Bits, V> run;
        run.load(first.pred + column * in.pred.column_stride, in.pred.sample_strides[2], count);
        Marks marks = Marks::of_truth<V>(
            first.truth + column * in.truth.column_stride, in.truth.sample_strides[2], count,
            in.one_vs_rest ? in.first_class + column : 1, in);
#pragma unroll
        for (int e = 0; e < V; ++e) {
          Weight weight = block.weight(first.plus(in, min(e, count - 1)));
          if (!weight.valid && (in.multilabel ? e < count : marks.known >> e & 1))
            marks.known &= ~(1u << e), marks.bad |= 1u << e;
          count_cell(block, thresholds, S::key(run[e], in.ordering), column, weight, marks, e);
        }
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)
          meet_bad_cell<S>(block, first.plus(in, __ffs(bad) - 1), column);
        rows.merge(marks);
      }
      if (!counts_rows(in)) return;
      for (unsigned good = rows.known & ~rows.bad; good != 0; good &= good - 1) {
        int e = __ffs(good) - 1;
        block.add(rows.wrong >> e & 1 ? 0 : 1, block.weight(first.plus(in, e)));
      }
    });
  }

  static __device__ __forceinline__ bool counts_rows(const Inputs& in) {
    return Rule::DECIDES && in.multilabel;
  }

  template <bool Weighted, class Key>
  static __device__ __forceinline__ void count_cell(
      const Block<Weighted>& block, const Thresholds<Key>& thresholds, Key key, int column,
      const Weight& weight, Marks& marks, int e) {
    const Job& job = block.job;
    if (!(marks.known >> e & 1)) return;
    if (score_cause(key, key, block.in.ordering) != NO_CAUSE) {
      marks.bad |= 1u << e;
      return;
    }
    unsigned cell = Rule::cell(key, marks.positive >> e & 1, column, thresholds, block.in, job);
    if (Rule::DECIDES && (cell == 1 || cell == 2)) marks.wrong |= 1u << e;
    block.add(job.first_cell + column * job.column_cells + cell, weight);
  }

  // Cells are counted before the rest of their row is seen, perhaps by other blocks. So whoever
  // meets a row's first bad cell takes its good cells back.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void meet_bad_cell(
      const Block<Weighted>& block, const Sample& sample, int bad_column) {
    const Inputs& in = block.in;
    const Job& job = block.job;
    Thresholds<typename S::Key> thresholds(block, false);
    Weight weight = block.weight(sample);
    int lowest_cause = NO_CAUSE;
    // Backwards from the bad cell, so as to leave early if it is not the first; then the others.
#pragma unroll 1
    for (int i = 0; i < in.columns; ++i) {
      int column = i < bad_column ? bad_column - 1 - i : i;
      int truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
      auto key = S::read(sample.pred + column * in.pred.column_stride, in.ordering);
      int cause = truth == IGNORED ? NO_CAUSE : score_cause(key, key, in.ordering);
      cause = truth == BAD ? TRUE_LABEL : weight.valid ? cause : WEIGHT;
      if (cause != NO_CAUSE && column < bad_column) return;
      lowest_cause = min(lowest_cause, cause);
    }
    block.skip_row(lowest_cause);
    if (!weight.valid) return;
#pragma unroll 1
    for (int column = 0; column < in.columns; ++column) {
      int truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
      auto key = S::read(sample.pred + column * in.pred.column_stride, in.ordering);
      if (truth < 0 || score_cause(key, key, in.ordering) != NO_CAUSE) continue;
      bool positive = truth == (in.one_vs_rest ? in.first_class + column : 1);
      unsigned cell = Rule::cell(key, positive, column, thresholds, in, job);
      block.take_back(job.first_cell + column * job.column_cells + cell, weight);
    }
  }
};

typedef Bins<OneThreshold> Decisions;
typedef Bins<ManyThresholds> Grid;
typedef Bins<OwnKey> Keys;
