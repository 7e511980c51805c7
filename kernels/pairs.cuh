// Counts pairs of a true and a predicted class, from labels or through argmax.
//
// A model's cells are: for each k of top-k, the rows that it is the first to hold; tp, fn and fp
// if there are margins; and the matrix, which beside margins takes only the wrong rows.
#pragma once

#include "block.cuh"

// Counts one sample. `cause` says what is wrong with its prediction, if anything.
template <bool Weighted>
__device__ __forceinline__ void count_pair(
    const Block<Weighted>& block, const Sample& sample, int truth, int pred, int cause,
    int top_k_cell = -1) {
  if (truth == IGNORED) return;
  Weight weight = block.weight(sample);
  if (truth == BAD || !weight.valid || cause != NO_CAUSE)
    return block.skip_row(truth == BAD ? TRUE_LABEL : weight.valid ? cause : WEIGHT);
  const Job& job = block.job;
  int classes = block.in.classes;
  if (top_k_cell >= 0) block.add(top_k_cell, weight);
  if (job.margins >= 0) {
    block.add(job.margins + truth + (truth == pred ? 0 : classes), weight);
    if (truth == pred) return;
    block.add(job.margins + 2 * classes + pred, weight);
  }
  if (job.first_cell >= 0) block.add(job.first_cell + truth * classes + pred, weight);
}

// Counts a run of samples. A negative prediction is bad, and cause(prediction) says why.
template <bool Weighted, int V, class Explain>
__device__ __forceinline__ void count_pairs(
    const Block<Weighted>& block, const Sample& first, int count, Classes<V>& truth,
    Classes<V>& pred, Explain cause) {
  const Inputs& in = block.in;
  const Job& job = block.job;
  bool clean = truth.worst != BAD && pred.worst >= 0 && count == V;
  if (!Weighted && clean && job.all_near && job.margins < 0) {
#pragma unroll
    for (int e = 0; e < V; ++e)
      if (truth.of[e] != IGNORED)
        block.add_near(job.first_cell + truth.of[e] * in.classes + pred.of[e]);
    return;
  }
#pragma unroll 1
  for (int e = 0; e < count; ++e) {
    int label = pred.of[0];
    count_pair(block, first.plus(in, e), truth.of[0], label, label < 0 ? cause(label) : NO_CAUSE);
    push(truth.of, 0), push(pred.of, 0);
  }
}

struct Labels {
  template <class S, bool Weighted>
  static __device__ __forceinline__ void across(const Block<Weighted>& block) {
    typedef typename S::Bits Bits;
    constexpr int V = RUN_LENGTH<Bits>;
    const Inputs& in = block.in;
    block.template each_run<Bits, V>([&](const Sample& first, int count) {
      i64 stride = in.pred.sample_strides[2];
      Run<Bits, V> run;
      run.load(first.pred, stride, count);
      Classes<V> truth, pred;
      truth.read_truth(first.truth, in.truth.sample_strides[2], count, in);
      pred.use_shortcuts(run, in.predicted_labels);
      pred.settle(first.pred, stride, count, in.pred, in.predicted_labels, in);
      count_pairs(block, first, count, truth, pred, [](int) { return int(PREDICTED_LABEL); });
    });
  }

  template <class S, bool Weighted>
  static __device__ __forceinline__ void prepare(const Block<Weighted>&) {}
};

// The highest of some scores, and the lowest column that has it.
template <class Key>
struct Leader {
  Key key;
  int column;

  __device__ __forceinline__ void meet(Key later, int later_column) {
    if (later > key) key = later, column = later_column;
  }
};

struct Argmax {
  // Independent loads in flight for each thread.
  template <class Bits>
  static constexpr int DEPTH = sizeof(Bits) == 8 ? 2 : 4;

  // A team reads each row: for classes that lie side by side, and for top-k.
  template <class S, bool Weighted>
  static __device__ __forceinline__ void along(const Block<Weighted>& block) {
    typedef typename S::Bits Bits;
    typedef typename S::Key Key;
    constexpr int V = RUN_LENGTH<Bits>, U = DEPTH<Bits>;
    const Inputs& in = block.in;
    const Job& job = block.job;
    block.each_row([&](const Sample& sample, int lane, bool real) {
      i64 stride = in.pred.column_stride;
      int truth = real ? read_true_class(sample.truth, in) : IGNORED;
      Leader<Key> leader = {0, in.columns};
      Key lowest = 0, true_key = 0;
      int rank = 0;  // the classes ahead of the true one
      if (truth >= 0) {
        leader = {S::read(sample.pred, in.ordering), 0};
        lowest = leader.key;
        if (job.steps != 0) true_key = S::read(sample.pred + truth * stride, in.ordering);
        auto meet = [&](const Run<Bits, V>& run, int first, int count) {
          Key keys[V];
#pragma unroll
          for (int e = 0; e < V; ++e) {
            keys[e] = S::key(run[e], in.ordering);
            lowest = min(lowest, keys[e]);
            leader.meet(keys[e], first + e);
          }
          if (job.steps == 0) return;
#pragma unroll
          for (int e = 0; e < V; ++e)
            rank += e < count && (first + e < truth ? keys[e] >= true_key : keys[e] > true_key);
        };
        Line<Bits, V> line(sample.pred, in.columns);
        bool vectors = stride == sizeof(Bits) && line.peels(in.columns);
        int whole_runs = vectors ? (in.columns + line.skew) / V : 0;
        for (int run = lane; run < line.runs();) {
          int first = line.first(run), count = line.count(run);
          Run<Bits, V> runs[U];
          if (count == V && run < whole_runs) {
            // Loads past the last whole run repeat the first, whose scores cannot win twice.
            int spare = (whole_runs - run) * V, step = job.team * V;
#pragma unroll
            for (int u = 0; u < U; ++u)
              runs[u].load_vector(sample.pred + (first + (u * step < spare ? u * step : 0)) * stride);
#pragma unroll
            for (int u = 0; u < U; ++u) {
              meet(runs[u], first + u * step, u * step < spare ? V : 0);
              if (u * step < spare) run += job.team;
            }
          } else {
            runs[0].load(sample.pred + first * stride, stride, count);
            meet(runs[0], first, count);
            run += job.team;
          }
        }
      }
      for (int gap = job.team / 2; gap != 0; gap /= 2) {
        Key key = __shfl_xor_sync(ALL_LANES, leader.key, gap);
        int column = __shfl_xor_sync(ALL_LANES, leader.column, gap);
        if (key == leader.key) leader.column = min(leader.column, column);
        leader.meet(key, column);
        lowest = min(lowest, __shfl_xor_sync(ALL_LANES, lowest, gap));
        rank += __shfl_xor_sync(ALL_LANES, rank, gap);
      }
      if (lane != 0) return;
      int k = 0;
      while (k < job.steps && rank >= __ldg(job.thresholds + k)) ++k;
      int cause = score_cause(lowest, leader.key, in.ordering);
      count_pair(block, sample, truth, leader.column, cause, k < job.steps ? k : -1);
    });
  }

  // A thread reads a run of samples, class by class: for (batch, classes, height, width).
  template <class S, bool Weighted>
  static __device__ __forceinline__ void across(const Block<Weighted>& block) {
    typedef typename S::Bits Bits;
    typedef typename S::Key Key;
    constexpr int V = RUN_LENGTH<Bits>, U = DEPTH<Bits>;
    const Inputs& in = block.in;
    block.template each_run<Bits, V>([&](const Sample& first, int count) {
      i64 stride = in.pred.sample_strides[2], column_stride = in.pred.column_stride;
      Leader<Key> leaders[V];
#pragma unroll
      for (int e = 0; e < V; ++e) leaders[e] = {Key(in.ordering.lowest), 0};
      Key lowest = Key(in.ordering.highest);
      auto meet = [&](const Run<Bits, V>& run, int column) {
#pragma unroll
        for (int e = 0; e < V; ++e) {
          Key key = S::key(run[e], in.ordering);
          lowest = min(lowest, key);
          leaders[e].meet(key, column);
        }
      };
      Run<Bits, V> runs[U];
      if (runs[0].is_vector(first.pred, stride, count) && column_stride % 16 == 0) {
#pragma unroll 1
        for (int column = 0; column < in.columns; column += U) {
#pragma unroll
          for (int u = 0; u < U; ++u)
            runs[u].load_vector(first.pred + min(column + u, in.columns - 1) * column_stride);
#pragma unroll
          for (int u = 0; u < U; ++u) meet(runs[u], column + u);
        }
      } else {
#pragma unroll 1
        for (int column = 0; column < in.columns; ++column) {
          runs[0].load(first.pred + column * column_stride, stride, count);
          meet(runs[0], column);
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
      if (pred.worst == BAD) {
#pragma unroll 1
        for (int e = 0; e < V; ++e) {
          int cause = row_cause<S>(first.pred + min(e, count - 1) * stride, in);
          push(pred.of, cause == NO_CAUSE ? pred.of[0] : -cause);
        }
      }
      truth.read_truth(first.truth, in.truth.sample_strides[2], count, in);
      count_pairs(block, first, count, truth, pred, [](int label) { return -label; });
    });
  }

  template <class S>
  static __device__ __forceinline__ int row_cause(const char* at, const Inputs& in) {
    int cause = NO_CAUSE;
#pragma unroll 1
    for (int column = 0; column < in.columns; ++column) {
      auto key = S::read(at + column * in.pred.column_stride, in.ordering);
      cause = min(cause, score_cause(key, key, in.ordering));
    }
    return cause;
  }

  template <class S, bool Weighted>
  static __device__ __forceinline__ void prepare(const Block<Weighted>&) {}
};
