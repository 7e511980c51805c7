// The roles that count each score into a bin of its column, one against the rest.
//
// A column's cells are its negatives by bin, then its positives, and then any of losses.cuh. A
// multi-label confusion has two cells before them all: the rows with a wrong label, and with none.
#pragma once

#include "rules.cuh"
#include "split_rows.cuh"

// What became of the scores of a run, with bit e for score e.
struct Marks {
  unsigned counted = 0;  // neither ignored nor bad
  unsigned wrong = 0;    // counted, and decided wrongly
  unsigned bad = 0;

  __device__ __forceinline__ void merge(const Marks& other) {
    counted |= other.counted, wrong |= other.wrong, bad |= other.bad;
  }
};

template <class Rule>
struct Bins {
  static constexpr bool STAGES = Rule::COMPARES, MAY_HALVE = Rule::MANY_CELLS;

  // Weights and losses cost far more than loads, so they get shorter runs and less code.
  template <class Block>
  static constexpr bool COSTLY = Block::WEIGHTED || Block::SUMS;

  template <class S, bool Costly>
  static constexpr int LENGTH = Costly ? 4 : RUN_LENGTH<typename S::Bits>;

  // Along a row, 32-bit scores come 32 bytes at a time: that doubles the bytes in flight, and
  // halves what a run's addresses and checks cost each score.
  template <class S, bool Costly>
  static constexpr int ROW_LENGTH =
      !Costly && sizeof(typename S::Key) == 4 && LENGTH<S, false> == 4 ? 8 : LENGTH<S, Costly>;

  // A team reads a row's part of the tile, with neighbouring lanes on neighbouring runs.
  template <class S, class Block>
  static __device__ __forceinline__ void walk_rows(const Block& block) {
    constexpr int V = ROW_LENGTH<S, COSTLY<Block>>;
    const Inputs& in = block.in;
    const Job& job = block.job;
    i64 stride = in.pred.column_stride, truth_stride = in.truth.column_stride;
    for (RowWalk walk(in, block.source, block.worker(), job.team); walk.more(); walk.next()) {
      Sample sample = walk.sample();
      Cuts<typename S::Bits, V> cuts(sample.pred + block.first_column * stride, block.columns);
      int true_class = !walk.real() ? IGNORED : in.one_vs_rest ? read_true_class(sample.truth, in) : 0;
      Weight weight = walk.real() ? block.weight(sample) : Weight();
      auto weight_of = [&](int) { return weight; };
      auto start_of = [&](int) { return block.slice_start(weight.slice); };
      int runs = true_class == IGNORED ? 0 : cuts.runs();
      Marks row;
      for (int run = walk.lane; run < runs; run += job.team) {
        int column = block.first_column + cuts.first(run), count = cuts.count(run);
        Run<typename S::Bits, V> scores;
        scores.load(sample.pred + column * stride, stride, count);
        Classes<V> truth;
        if (in.one_vs_rest) {
          truth.worst = min(true_class, 0);
#pragma unroll
          for (int e = 0; e < V; ++e)
            truth.of[e] = true_class == BAD ? BAD : true_class == in.first_class + column + e;
        } else {
          truth.read_truth(sample.truth + column * truth_stride, truth_stride, count, in);
        }
        Marks marks = count_run<S, 1>(block, scores, truth, weight_of, start_of, column, count);
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)  // each set bit, lowest first
          meet_bad_cell<S>(block, walk.sample(), column + __ffs(bad) - 1);
        row.merge(marks);
      }
      if (!Rule::DECIDES || !job.counts_rows) continue;
      int flags = (row.counted ? 1 : 0) | (row.wrong ? 2 : 0) | (row.bad ? 4 : 0);
      for (int gap = job.team / 2; gap != 0; gap /= 2)
        flags |= __shfl_xor_sync(ALL_LANES, flags, gap);
      if (walk.lane == 0 && walk.real())
        count_row(block, walk.row(), flags & 1, flags & 2, flags & 4, weight);
    }
  }

  // A thread takes a run of samples through the tile, column by column. The slow paths ask the
  // walk for its sample again, since keeping that would spill registers.
  template <class S, class Block>
  static __device__ __forceinline__ void walk_runs(const Block& block) {
    constexpr int V = LENGTH<S, COSTLY<Block>>;
    const Inputs& in = block.in;
    RunWalk<typename S::Bits, V> walk(in, block.source, block.worker());
    for (; walk.more(); walk.next()) {
      Sample first = walk.first();
      int count = walk.count();
      if (count < 1) continue;
      Weight weights[V];
      if constexpr (Block::WEIGHTED) {
#pragma unroll
        for (int e = 0; e < V; ++e) weights[e] = block.weight(first.plus(in, min(e, count - 1)));
      }
      Marks rows;
      for (int column = block.first_column; column < block.first_column + block.columns; ++column) {
        Run<typename S::Bits, V> scores;
        scores.load(first.pred + column * in.pred.column_stride, in.pred.sample_strides[2], count);
        SliceRun<Block, V> slices(block, first, count);
        auto weight_of = [&](int e) { return Block::WEIGHTED ? weights[e] : slices.one(e); };
        Classes<V> truth;
        truth.read_truth(
            first.truth + column * in.truth.column_stride, in.truth.sample_strides[2], count, in);
        if (in.one_vs_rest) {
#pragma unroll
          for (int& label : truth.of)
            if (label >= 0) label = label == in.first_class + column;
        }
        Marks marks = count_run<S, 0>(block, scores, truth, weight_of, slices, column, count);
        for (unsigned bad = marks.bad; bad != 0; bad &= bad - 1)
          meet_bad_cell<S>(block, walk.first().plus(in, __ffs(bad) - 1), column);
        rows.merge(marks);
      }
      if (!Rule::DECIDES || !block.job.counts_rows) continue;
      unsigned row = block.job.tiles == 1 ? 0 : walk.first_row();
#pragma unroll
      for (int e = 0; e < V; ++e) {
        if (e >= count) continue;
        Weight weight = Block::WEIGHTED ? weights[e] : block.weight(walk.first().plus(in, e));
        count_row(block, row + e, rows.counted >> e & 1, rows.wrong >> e & 1, rows.bad >> e & 1, weight);
      }
    }
  }

  // Counts the good scores of a run, whose columns are `ColumnStep` apart. `truth` is 1 for a
  // positive and 0 for a negative. The two functions give, for score e, its sample's weight and
  // where its slice's local cells start.
  template <class S, int ColumnStep, class Block, int V, class WeightOf, class StartOf>
  static __device__ __forceinline__ Marks count_run(
      const Block& block, const Run<typename S::Bits, V>& scores, const Classes<V>& truth,
      WeightOf weight_of, const StartOf& start_of, int column, int count) {
    typedef typename S::Key Key;
    const Inputs& in = block.in;
    const Job& job = block.job;
    Key keys[V], lowest, highest;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      keys[e] = S::key(scores[e], in.ordering);
      lowest = e == 0 ? keys[0] : min(lowest, keys[e]);
      highest = e == 0 ? keys[0] : max(highest, keys[e]);
    }
    bool good_scores = acceptable(lowest, highest, in.ordering);
    Marks marks;

    // The hot path: one test for the run, and none for each score.
    constexpr bool has_hot_path = !COSTLY<Block> && Rule::COMPARES;
    if (has_hot_path && job.all_local && good_scores && truth.worst >= 0 && count == V) {
      unsigned bins[V], cells[V];
      if (!Rule::quick_bins(keys, bins, in, job)) {
        StagedThresholds<Key> thresholds(block);
#pragma unroll
        for (int e = 0; e < V; ++e) {
          int first = (column + e * ColumnStep) * job.threshold_column_stride;
          bins[e] = Rule::bin(keys[e], first, thresholds, in, job);
        }
      }
      unsigned start = job.first_cell + (column - block.first_column) * job.column_cells;
#pragma unroll
      for (int e = 0; e < V; ++e) {
        cells[e] = start + start_of(e) + e * ColumnStep * job.column_cells +
                   Rule::cell(bins[e], truth.of[e], job);
        if (Rule::DECIDES) marks.wrong |= (bins[e] ^ truth.of[e]) << e;
      }
      block.add_local(cells);
      marks.counted = (1u << V) - 1;
      return marks;
    }

    Thresholds<Key> thresholds(block, job.staged != 0);
#pragma unroll
    for (int e = 0; e < V; ++e) {
      Weight weight = weight_of(e);
      int side = truth.of[e], its_column = column + e * ColumnStep;
      // A multi-label row's weight is looked at even if its cells are ignored.
      if (e >= count || (side == IGNORED && (weight.valid || !in.multilabel))) continue;
      if (side == BAD || !weight.valid || !(good_scores || acceptable(keys[e], keys[e], in.ordering))) {
        marks.bad |= 1u << e;
        continue;
      }
      unsigned bin = Rule::bin(keys[e], its_column * job.threshold_column_stride, thresholds, in, job);
      unsigned start = job.first_cell + its_column * job.column_cells;
      block.add(start + Rule::cell(bin, side, job), weight);
      if constexpr (Block::SUMS) block.add_entry(start, keys[e], side, weight);
      marks.counted |= 1u << e;
      if (Rule::DECIDES) marks.wrong |= (bin ^ side) << e;
    }
    return marks;
  }

  // Counts a multi-label row as wrong or right, once all its tiles have been read.
  template <class Block>
  static __device__ __forceinline__ void count_row(
      const Block& block, unsigned row, bool counted, bool wrong, bool bad,
      const Weight& weight) {
    Findings found = {wrong, counted, bad};
    if (block.job.tiles != 1 && !arrive(record_of(block, row), block.job.tiles, found)) return;
    if (found.first_flag && !found.second_flag) block.add(found.sum ? 0 : 1, weight);
  }

  // Cells are counted before the rest of their row is seen, perhaps by other blocks. So whoever
  // meets a row's first bad cell takes its good cells back.
  template <class S, class Block>
  static __device__ __forceinline__ void meet_bad_cell(
      const Block& block, const Sample& sample, int bad_column) {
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
      bool positive = truth == (in.one_vs_rest ? in.first_class + column : 1);
      unsigned start = job.first_cell + column * job.column_cells;
      block.take_back(start + Rule::cell(bin, positive, job), weight);
      if constexpr (Block::SUMS) block.take_back_entry(start, key, positive, weight);
    }
  }
};

typedef Bins<OneThreshold> Decisions;
typedef Bins<ManyThresholds> Grid;
typedef Bins<OwnKey> Keys;
