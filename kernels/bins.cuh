// Counts each score into a bin of its column, one against the rest.
//
// A column's cells are its negatives by bin, then its positives. A multi-label confusion has two
// cells before them all: the rows with a wrong label, and the rows with none.
#pragma once

#include "rules.cuh"

// What is known of the cells of a run, a bit for each.
struct Marks {
  unsigned counted = 0;  // neither ignored nor bad
  unsigned positive = 0;
  unsigned wrong = 0;
  unsigned bad = 0;

  template <int V>
  __device__ __forceinline__ void read_truth(
      const char* at, i64 stride, int count, int positive_class, const Inputs& in) {
    Classes<V> truth;
    truth.read_truth(at, stride, count, in);
    counted = (1u << count) - 1;
#pragma unroll
    for (int e = 0; e < V; ++e)
      if (truth.of[e] == positive_class) positive |= 1u << e;
    if (truth.worst >= 0) return;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      if (truth.of[e] == BAD) refuse(counted & 1u << e);
      if (truth.of[e] == IGNORED) counted &= ~(1u << e);
    }
  }

  __device__ __forceinline__ void refuse(unsigned cells) { counted &= ~cells, bad |= cells; }

  __device__ __forceinline__ void merge(const Marks& other) {
    counted |= other.counted, wrong |= other.wrong, bad |= other.bad;
  }
};

template <class Rule>
struct Bins {
  // Weights cost far more than loads, so they get shorter runs and less code.
  template <class S, bool Weighted>
  static constexpr int LENGTH = Weighted ? 4 : RUN_LENGTH<typename S::Bits>;

  // Along a row, 32-bit scores come a whole sector at a time: that doubles the bytes in flight, and
  // halves what a run's addresses and checks cost each cell.
  template <class S, bool Weighted>
  static constexpr int ROW_LENGTH =
      !Weighted && sizeof(typename S::Key) == 4 && LENGTH<S, false> == 4 ? 8 : LENGTH<S, Weighted>;

  template <class S, bool Weighted>
  static __device__ __forceinline__ void prepare(const Block<Weighted>& block) {
    const Job& job = block.job;
    Thresholds<typename S::Key> all(block, false);
    StagedThresholds<typename S::Key> staged(block);
    int count = min(job.staged, (block.columns - 1) * job.threshold_column_stride + job.steps);
    for (int i = threadIdx.x; i < count; i += blockDim.x)
      staged[staged.first + i] = all[staged.first + i];
  }

  // A team reads each row's share of the tile.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void along(const Block<Weighted>& block) {
    constexpr int V = ROW_LENGTH<S, Weighted>;
    const Inputs& in = block.in;
    const Job& job = block.job;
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
          unsigned place = truth - in.first_class - column;
          marks.counted = (1u << count) - 1, marks.positive = place < V ? 1u << place : 0;
        } else {
          marks.read_truth<V>(sample.truth + column * truth_stride, truth_stride, count, 1, in);
        }
        if (truth == BAD || !weight.valid) marks.refuse((1u << count) - 1);
        count_run<S, 1>(block, run, column, marks, [&](int) { return weight; });
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)
          meet_bad_cell<S>(block, sample, column + __ffs(bad) - 1);
        row.merge(marks);
      }
      if (!counts_rows(in)) return;
      enum { COUNTED = 1, WRONG = 2, SPOILT = 4 };
      int flags = (row.counted ? COUNTED : 0) | (row.wrong ? WRONG : 0) | (row.bad ? SPOILT : 0);
      for (int gap = job.team / 2; gap != 0; gap /= 2)
        flags |= __shfl_xor_sync(ALL_LANES, flags, gap);
      if (lane == 0 && (flags & ~WRONG) == COUNTED) block.add(flags & WRONG ? 0 : 1, weight);
    });
  }

  // A thread reads a run of samples, column by column.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void across(const Block<Weighted>& block) {
    constexpr int V = LENGTH<S, Weighted>;
    const Inputs& in = block.in;
    block.template each_run<typename S::Bits, V>([&](const Sample& first, int count) {
      Weight weights[V];
      unsigned bad_weights = 0;
#pragma unroll
      for (int e = 0; e < V; ++e) {
        weights[e] = block.weight(first.plus(in, min(e, count - 1)));
        if (e < count && !weights[e].valid) bad_weights |= 1u << e;
      }
      Marks rows;
      for (int column = block.first_column; column < block.first_column + block.columns; ++column) {
        Run<typename S::Bits, V> run;
        run.load(first.pred + column * in.pred.column_stride, in.pred.sample_strides[2], count);
        Marks marks;
        marks.read_truth<V>(
            first.truth + column * in.truth.column_stride, in.truth.sample_strides[2], count,
            in.one_vs_rest ? in.first_class + column : 1, in);
        marks.refuse(in.multilabel ? bad_weights : bad_weights & marks.counted);
        count_run<S, 0>(block, run, column, marks, [&](int e) { return weights[e]; });
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)
          meet_bad_cell<S>(block, first.plus(in, __ffs(bad) - 1), column);
        rows.merge(marks);
      }
      if (!counts_rows(in)) return;
#pragma unroll
      for (int e = 0; e < V; ++e)
        if ((rows.counted & ~rows.bad) >> e & 1) block.add(~rows.wrong >> e & 1, weights[e]);
    });
  }

  static __device__ __forceinline__ bool counts_rows(const Inputs& in) {
    return Rule::DECIDES && in.multilabel;
  }

  // Counts a run's good cells, whose columns are `ColumnStep` apart, and marks the others.
  template <class S, int ColumnStep, bool Weighted, int V, class WeightOf>
  static __device__ __forceinline__ void count_run(
      const Block<Weighted>& block, const Run<typename S::Bits, V>& run, int column, Marks& marks,
      WeightOf weight_of) {
    typedef typename S::Key Key;
    const Inputs& in = block.in;
    const Job& job = block.job;
    Key keys[V], lowest, highest;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      keys[e] = S::key(run[e], in.ordering);
      lowest = e == 0 ? keys[0] : min(lowest, keys[e]);
      highest = e == 0 ? keys[0] : max(highest, keys[e]);
    }
    if (!acceptable(lowest, highest, in.ordering)) {
#pragma unroll
      for (int e = 0; e < V; ++e)
        if (!acceptable(keys[e], keys[e], in.ordering)) marks.refuse(marks.counted & 1u << e);
    }
    unsigned above = 0;
    auto count = [&](const auto& thresholds, unsigned counted, auto add) {
#pragma unroll
      for (int e = 0; e < V; ++e) {
        if (!(counted >> e & 1)) continue;
        int own = column + e * ColumnStep;
        unsigned bin = Rule::bin(keys[e], own * job.threshold_column_stride, thresholds, in, job);
        if (Rule::DECIDES) above |= bin << e;
        unsigned cell = Rule::cell(bin, marks.positive >> e & 1, job);
        add(job.first_cell + own * job.column_cells + cell, e);
      }
    };
    // The common case has no test for each cell: of its mark, or of where its counter lies.
    constexpr unsigned all = (1u << V) - 1;
    if (!Weighted && Rule::COMPARES && job.all_near && marks.counted == all) {
      auto add = [&](unsigned cell, int) { block.add_near(cell - block.origin); };
      count(StagedThresholds<Key>(block), all, add);
    } else {
      auto add = [&](unsigned cell, int e) { block.add(cell, weight_of(e)); };
      count(Thresholds<Key>(block, job.staged != 0), marks.counted, add);
    }
    marks.wrong = (above ^ marks.positive) & marks.counted;
  }

  // Cells are counted before the rest of their row is seen, perhaps by other blocks. So whoever
  // meets a row's first bad cell takes its good cells back.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void meet_bad_cell(
      const Block<Weighted>& block, const Sample& sample, int bad_column) {
    const Inputs& in = block.in;
    const Job& job = block.job;
    Weight weight = block.weight(sample);
    int truth, lowest_cause = NO_CAUSE;
    typename S::Key key;
    auto read_cause = [&](int column) -> int {
      truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
      key = S::read(sample.pred + column * in.pred.column_stride, in.ordering);
      if (truth == BAD || !weight.valid) return truth == BAD ? TRUE_LABEL : WEIGHT;
      return truth == IGNORED ? NO_CAUSE : score_cause(key, key, in.ordering);
    };
    // Backwards from the bad cell, so as to leave early if it is not the first; then the others.
#pragma unroll 1
    for (int i = 0; i < in.columns; ++i) {
      int cause = read_cause(i < bad_column ? bad_column - 1 - i : i);
      if (cause != NO_CAUSE && i < bad_column) return;
      lowest_cause = min(lowest_cause, cause);
    }
    block.skip_row(lowest_cause);
    Thresholds<typename S::Key> thresholds(block, false);
#pragma unroll 1
    for (int column = 0; column < in.columns; ++column) {
      if (read_cause(column) != NO_CAUSE || truth == IGNORED) continue;
      unsigned bin = Rule::bin(key, column * job.threshold_column_stride, thresholds, in, job);
      unsigned cell = Rule::cell(bin, truth == (in.one_vs_rest ? in.first_class + column : 1), job);
      block.take_back(job.first_cell + column * job.column_cells + cell, weight);
    }
  }
};

typedef Bins<OneThreshold> Decisions;
typedef Bins<ManyThresholds> Grid;
typedef Bins<OwnKey> Keys;
