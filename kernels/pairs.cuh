// Counts pairs of a true and a predicted class, and the role that reads them as labels.
//
// A model's cells start with one for each k of top-k: the rows that it is the first to hold. Any
// of losses.cuh follow. From `first_cell` comes either the matrix or, if that is too large or not
// wanted, its margins: tp, fn and fp of each class. Beside margins, a wanted matrix is `errors`,
// which takes wrong rows alone.
#pragma once

#include "block.cuh"

template <class Block>
__device__ __forceinline__ void count_error(
    const Block& block, int truth, int pred, const Weight& weight) {
  const Inputs& in = block.in;
  weight.each_digit(block.limbs(), [&](int limb, unsigned digit) {
    i64 matrix = block.table(limb, weight.slice);
    atomicAdd(block.job.errors + (matrix * in.classes + truth) * in.classes + pred, u64(digit));
  });
}

// Counts one sample, whatever is wrong with it. `cause` is what is wrong with its prediction.
template <class Block>
__device__ __forceinline__ void count_pair(
    const Block& block, const Sample& sample, int truth, int pred, int cause,
    int top_k_cell = -1) {
  if (truth == IGNORED) return;
  Weight weight = block.weight(sample);
  if (truth == BAD || !weight.valid || cause != NO_CAUSE)
    return block.skip_row(truth == BAD ? TRUE_LABEL : weight.valid ? cause : WEIGHT);
  const Job& job = block.job;
  int classes = block.in.classes;
  if (top_k_cell >= 0) block.add(top_k_cell, weight);
  if (!job.has_margins) return block.add(job.first_cell + truth * classes + pred, weight);
  block.add(job.first_cell + truth + (truth == pred ? 0 : classes), weight);
  if (truth == pred) return;
  block.add(job.first_cell + 2 * classes + pred, weight);
  if (job.errors) count_error(block, truth, pred, weight);
}

// The same for a whole run with no weights and nothing bad in it, whose cells are all local.
template <class Block, int V>
__device__ __forceinline__ void count_clean_pairs(
    const Block& block, const int (&truth)[V], const int (&pred)[V],
    const SliceRun<Block, V>& slices) {
  const Job& job = block.job;
  int classes = block.in.classes;
  unsigned cells[V];
  auto first_cell = [&](int e) { return job.first_cell + slices(e); };
  if (!job.has_margins) {
#pragma unroll
    for (int e = 0; e < V; ++e)
      cells[e] = truth[e] < 0 ? block.nowhere() : first_cell(e) + truth[e] * classes + pred[e];
    return block.add_local(cells);
  }
#pragma unroll
  for (int e = 0; e < V; ++e) {
    int tp_or_fn = first_cell(e) + truth[e] + (truth[e] == pred[e] ? 0 : classes);
    cells[e] = truth[e] < 0 ? block.nowhere() : tp_or_fn;
  }
  block.add_local(cells);
#pragma unroll
  for (int e = 0; e < V; ++e) {
    bool wrong = truth[e] >= 0 && truth[e] != pred[e];
    cells[e] = wrong ? first_cell(e) + 2 * classes + pred[e] : block.nowhere();
  }
  block.add_local(cells);
  if (!job.errors) return;
#pragma unroll
  for (int e = 0; e < V; ++e)
    if (cells[e] != block.nowhere()) count_error(block, truth[e], pred[e], slices.one(e, true));
}

// Counts a run of samples. A negative prediction is bad: for `bad_cause` or, if there is none, for
// the cause that it negates.
template <class Block, int V>
__device__ __forceinline__ void count_pairs(
    const Block& block, const Sample& first, int count, Classes<V>& truth,
    Classes<V>& pred, const SliceRun<Block, V>& slices, int bad_cause) {
  if constexpr (!Block::WEIGHTED) {
    if (truth.worst != BAD && pred.worst >= 0 && count == V && block.job.all_local)
      return count_clean_pairs(block, truth.of, pred.of, slices);
  }
#pragma unroll 1
  for (int e = 0; e < count; ++e) {
    int label = pred.of[0];
    int cause = label >= 0 ? NO_CAUSE : bad_cause == NO_CAUSE ? -label : bad_cause;
    count_pair(block, first.plus(block.in, e), truth.of[0], label, cause);
    push(truth.of, 0), push(pred.of, 0);
  }
}

struct Labels {
  static constexpr bool STAGES = false, MAY_HALVE = false;

  template <class S, class Block>
  static __device__ __forceinline__ void walk_runs(const Block& block) {
    typedef typename S::Bits Bits;
    constexpr int V = RUN_LENGTH<Bits>;
    const Inputs& in = block.in;
    i64 stride = in.pred.sample_strides[2];
    for (RunWalk<Bits, V> walk(in, block.source, block.worker()); walk.more(); walk.next()) {
      Sample first = walk.first();
      int count = walk.count();
      if (count < 1) continue;
      Run<Bits, V> labels;
      labels.load(first.pred, stride, count);
      SliceRun<Block, V> slices(block, first, count);
      Classes<V> truth, pred;
      truth.read_truth(first.truth, in.truth.sample_strides[2], count, in);
      pred.use_shortcuts(labels, in.predicted_labels);
      pred.settle(first.pred, stride, count, in.pred, in.predicted_labels, in);
      count_pairs(block, first, count, truth, pred, slices, PREDICTED_LABEL);
    }
  }
};
