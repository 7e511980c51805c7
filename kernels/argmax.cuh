// The role that predicts each row's highest score, and ranks its true class for top-k. Of equal
// scores the lowest class wins.
//
// Few, long rows would leave most of the GPU idle: 64 rows of a language model's 128,000 logits are
// work for only 64 warps. Those rows are cut into spans, which meet again in split_rows.cuh.
#pragma once

#include "losses.cuh"
#include "pairs.cuh"

// The highest of some scores, and the lowest column that has it.
template <class Key>
struct Leader {
  Key key;
  int column;

  // For columns that come in ascending order.
  __device__ __forceinline__ void meet_later(Leader later) {
    if (later.key > key) *this = later;
  }

  __device__ __forceinline__ bool beats(Leader other) const {
    return key > other.key || (key == other.key && column < other.column);
  }
};

// What is known of one row, or of a part of it.
template <class S, bool Sums>
struct RowScan {
  typedef typename S::Bits Bits;
  typedef typename S::Key Key;
  static constexpr int V = RUN_LENGTH<Bits>;

  Leader<Key> leader;
  Key lowest;  // with the leader, it shows whether any score is NaN or out of range
  int ahead;   // the classes that rank before the true one
  Amount squares;  // of the probabilities, for the Brier score

  // A short run repeats its last score, which cannot win a second time.
  __device__ __forceinline__ void meet(
      const Run<Bits, V>& run, int first, int count, Leader<Key> truth, const Inputs& in,
      const Job& job) {
    Key keys[V];
#pragma unroll
    for (int e = 0; e < V; ++e) keys[e] = S::key(run[e], in.ordering), lowest = min(lowest, keys[e]);
    if constexpr (sizeof(Bits) <= 2) {
      // A short key leaves room for its place in the run, counted down so that the first of equal
      // scores is the largest. One maximum then finds both.
      int best = keys[0] * V + V - 1;
#pragma unroll
      for (int e = 1; e < V; ++e) best = max(best, keys[e] * V + V - 1 - e);
      leader.meet_later({(best & -V) / V, first + (~best & (V - 1))});
    } else {
#pragma unroll
      for (int e = 0; e < V; ++e) leader.meet_later({keys[e], first + e});
    }
    if constexpr (Sums) add_squares(keys, count, in, job);
    if (job.steps == 0) return;
#pragma unroll
    for (int e = 0; e < V; ++e) ahead += e < count && Leader<Key>{keys[e], first + e}.beats(truth);
  }

  __device__ __forceinline__ void add_squares(
      const Key (&keys)[V], int count, const Inputs& in, const Job& job) {
    if (job.losses.brier < 0) return;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      double probability = probability_of(e < count ? keys[e] : Key(in.ordering.lowest), in);
      squares.add_uncarried(__dmul_rn(probability, probability));
    }
    squares.carry();
  }

  // Lanes swap findings across ever smaller gaps, until each has the whole team's.
  __device__ __forceinline__ void join(int team) {
    for (int gap = team / 2; gap != 0; gap /= 2) {
      Leader<Key> other = {
          __shfl_xor_sync(ALL_LANES, leader.key, gap), __shfl_xor_sync(ALL_LANES, leader.column, gap)};
      if (other.beats(leader)) leader = other;
      lowest = min(lowest, __shfl_xor_sync(ALL_LANES, lowest, gap));
      ahead += __shfl_xor_sync(ALL_LANES, ahead, gap);
      if constexpr (Sums) {
        i64 low = __shfl_xor_sync(ALL_LANES, squares.low, gap);
        squares.add(low, __shfl_xor_sync(ALL_LANES, squares.high, gap));
      }
    }
  }
};

struct Argmax {
  static constexpr bool STAGES = false, MAY_HALVE = false;

  // Runs that a thread loads before it looks at any, to keep enough bytes in flight.
  template <class Bits>
  static constexpr int DEPTH = sizeof(Bits) == 8 ? 2 : 4;

  // Top-k comes here in any layout, since a rank needs the true class's score before the others. So
  // do losses, since the sums of a whole run of rows would not fit a thread's registers.
  template <class S, class Block>
  static __device__ __forceinline__ void walk_rows(const Block& block) {
    const Inputs& in = block.in;
    const Job& job = block.job;
    RowWalk walk(in, block.source, block.worker(), job.team, job.spans);
    for (; walk.more(); walk.next()) {
      Sample sample = walk.sample();
      int truth = walk.real() ? read_true_class(sample.truth, in) : IGNORED;
      RowScan<S, Block::SUMS> scan = {};
      if (truth >= 0) scan = scan_span<S>(block, sample, walk.span(), walk.lane, truth);
      scan.join(job.team);
      if (walk.lane != 0) continue;

      int pred = scan.leader.column, ahead = scan.ahead;
      int cause = score_cause(scan.lowest, scan.leader.key, in.ordering);
      if (job.spans != 1 && walk.real()) {
        if constexpr (Block::SUMS) hand_in(record_of(block, walk.row()), scan.squares);
        if (!join_spans<S>(block, sample, walk.row(), pred, cause, ahead)) continue;
        if constexpr (Block::SUMS) scan.squares = take_squares(record_of(block, walk.row()));
      }
      int k = 0;
      while (k < job.steps && ahead >= __ldg(job.thresholds + k)) ++k;
      count_pair(block, sample, truth, pred, cause, k < job.steps ? k : -1);
      if constexpr (Block::SUMS) {
        if (truth < 0 || cause != NO_CAUSE) continue;
        auto key_of = [&](int column) {
          return S::read(sample.pred + column * in.pred.column_stride, in.ordering);
        };
        auto top_key = job.spans == 1 ? scan.leader.key : key_of(pred);
        Weight weight = block.weight(sample);
        if (weight.valid) block.add_row(key_of(truth), top_key, pred == truth, scan.squares, weight);
      }
    }
  }

  // One lane's part of a span: every `team`-th run.
  template <class S, class Block>
  static __device__ __forceinline__ RowScan<S, Block::SUMS> scan_span(
      const Block& block, const Sample& sample, int span, int lane, int truth) {
    typedef typename S::Bits Bits;
    constexpr int V = RUN_LENGTH<Bits>, U = DEPTH<Bits>;
    const Inputs& in = block.in;
    const Job& job = block.job;
    i64 stride = in.pred.column_stride;
    int begin = span * job.span_columns;
    const char* start = sample.pred + begin * stride;
    Cuts<Bits, V> cuts(start, min(job.span_columns, in.columns - begin));
    int whole_runs = stride == sizeof(Bits) && cuts.aligns(cuts.length)
                         ? unsigned(cuts.length + cuts.skew) / V : 0;

    auto first_key = S::read(start, in.ordering);
    RowScan<S, Block::SUMS> scan = {{first_key, begin}, first_key, 0};
    Leader<typename S::Key> true_class = {0, truth};
    if (job.steps != 0) true_class.key = S::read(sample.pred + truth * stride, in.ordering);

    for (int run = lane; run < cuts.runs();) {
      int first = cuts.first(run), count = cuts.count(run);
      Run<Bits, V> runs[U];
      if (count == V && run < whole_runs) {  // the hot loop
        // Loads that would pass the last whole run repeat the first, and so change nothing.
        int left = (whole_runs - run) * V, step = job.team * V;
        const Bits* at = reinterpret_cast<const Bits*>(start) + first;
#pragma unroll
        for (int u = 0; u < U; ++u)
          runs[u].load_vector(reinterpret_cast<const char*>(at + (u * step < left ? u * step : 0)));
#pragma unroll
        for (int u = 0; u < U; ++u) {
          scan.meet(runs[u], begin + first + u * step, u * step < left ? V : 0, true_class, in, job);
          if (u * step < left) run += job.team;
        }
      } else {
        runs[0].load(start + first * stride, stride, count);
        scan.meet(runs[0], begin + first, count, true_class, in, job);
        run += job.team;
      }
    }
    return scan;
  }

  // A thread keeps a leader for each sample of its run, and goes through the span class by class.
  template <class S, class Block>
  static __device__ __forceinline__ void walk_runs(const Block& block) {
    typedef typename S::Bits Bits;
    typedef typename S::Key Key;
    constexpr int V = RUN_LENGTH<Bits>, U = DEPTH<Bits>;
    const Inputs& in = block.in;
    const Job& job = block.job;
    i64 stride = in.pred.sample_strides[2], column_stride = in.pred.column_stride;
    RunWalk<Bits, V> walk(in, block.source, block.worker(), job.spans);
    for (; walk.more(); walk.next()) {
      const char* scores = walk.first().pred;
      int count = walk.count();
      if (count < 1) continue;
      int begin = walk.span() * job.span_columns, end = min(begin + job.span_columns, in.columns);
      Leader<Key> leaders[V];
#pragma unroll
      for (int e = 0; e < V; ++e) leaders[e] = {Key(in.ordering.lowest), begin};
      Key lowest = Key(in.ordering.highest);

      Run<Bits, V> runs[U];
      if (runs[0].is_vector(scores, stride, count) && column_stride % 16 == 0) {
#pragma unroll 1
        for (int column = begin; column < end; column += U) {  // the hot loop
#pragma unroll
          for (int u = 0; u < U; ++u)
            runs[u].load_vector(scores + min(column + u, end - 1) * column_stride);
#pragma unroll
          for (int u = 0; u < U; ++u) meet_column<S>(leaders, lowest, runs[u], column + u, in);
        }
      } else {
#pragma unroll 1
        for (int column = begin; column < end; ++column) {
          runs[0].load(scores + column * column_stride, stride, count);
          meet_column<S>(leaders, lowest, runs[0], column, in);
        }
      }

      Classes<V> truth, pred;
      Key highest = lowest;
#pragma unroll
      for (int e = 0; e < V; ++e) {
        pred.of[e] = leaders[e].column;
        highest = max(highest, leaders[e].key);
      }
      pred.worst = acceptable(lowest, highest, in.ordering) ? 0 : BAD;
      if (pred.worst == BAD) {  // look again, to see in which rows
#pragma unroll 1
        for (int e = 0; e < V; ++e) {
          int cause = span_cause<S>(scores + min(e, count - 1) * stride, begin, end, in);
          push(pred.of, cause == NO_CAUSE ? pred.of[0] : -cause);
        }
      }
      Sample first = walk.first();
      if (job.spans == 1) {
        SliceRun<Block, V> slices(block, first, count);
        truth.read_truth(first.truth, in.truth.sample_strides[2], count, in);
        count_pairs(block, first, count, truth, pred, slices, NO_CAUSE);
        continue;
      }
#pragma unroll 1
      for (int e = 0; e < count; ++e, push(pred.of, 0)) {
        Sample sample = first.plus(in, e);
        int best = max(pred.of[0], 0), cause = pred.of[0] < 0 ? -pred.of[0] : NO_CAUSE, ahead = 0;
        if (join_spans<S>(block, sample, walk.first_row() + e, best, cause, ahead))
          count_pair(block, sample, read_true_class(sample.truth, in), best, cause);
      }
    }
  }

  template <class S, int V>
  static __device__ __forceinline__ void meet_column(
      Leader<typename S::Key> (&leaders)[V], typename S::Key& lowest,
      const Run<typename S::Bits, V>& run, int column, const Inputs& in) {
#pragma unroll
    for (int e = 0; e < V; ++e) {
      auto key = S::key(run[e], in.ordering);
      lowest = min(lowest, key);
      leaders[e].meet_later({key, column});
    }
  }

  template <class S>
  static __device__ __forceinline__ int span_cause(
      const char* row, int begin, int end, const Inputs& in) {
    int cause = NO_CAUSE;
#pragma unroll 1
    for (int column = begin; column < end; ++column) {
      auto key = S::read(row + column * in.pred.column_stride, in.ordering);
      cause = min(cause, score_cause(key, key, in.ordering));
    }
    return cause;
  }

  // Hands in one span. Returns whether it was the row's last, and then gives the whole row's values.
  //
  // The record holds only the leading column, since a 64-bit key would leave no room beside it. A
  // challenger reads the holder's score from the input. An empty record names column 0.
  template <class S, class Block>
  static __device__ __forceinline__ bool join_spans(
      const Block& block, const Sample& sample, unsigned row, int& pred, int& cause,
      int& ahead) {
    const Inputs& in = block.in;
    RowRecord* record = record_of(block, row);
    auto entrant = [&](int column) -> Leader<typename S::Key> {
      return {S::read(sample.pred + column * in.pred.column_stride, in.ordering), column};
    };
    auto challenger = entrant(pred);
    // The holder only ever improves, so a span that loses to any holder has lost for good.
    for (int holder = 0; challenger.beats(entrant(holder));) {
      int seen = atomicCAS(&record->leader, u64(holder), u64(pred));
      if (seen == holder) break;
      holder = seen;
    }
    __threadfence();  // whoever sees this part arrive must see its leader too
    Findings found = {unsigned(ahead), cause == NAN_SCORE, cause == SCORE_RANGE};
    if (!arrive(record, block.job.spans, found)) return false;
    __threadfence();
    pred = atomicExch(&record->leader, 0ull), ahead = found.sum;
    cause = found.first_flag ? NAN_SCORE : found.second_flag ? SCORE_RANGE : NO_CAUSE;
    return true;
  }
};
