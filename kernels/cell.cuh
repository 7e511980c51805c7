// One score of a ranking, with its truth and its weight. Cells are numbered in the order of memory,
// and rankings by model, then column, then slice.
#pragma once
#include "loading.cuh"
#include "ranking_arguments.cuh"

struct Cell {
  const char* score;
  unsigned sample_number, column, ranking;
  int truth;
  bool positive;
  bool present;  // neither ignored nor of weight 0
  Weight weight;

  __device__ __forceinline__ Cell(const Inputs& in, const Sorting& job, unsigned number)
      : Cell(in, number, job.pooled, job.samples_adjacent) {}

  __device__ __forceinline__ Cell(const Inputs& in, unsigned number, bool pooled, bool samples_adjacent) {
    unsigned samples = in.samples, columns = in.columns;
    unsigned model = number / (samples * columns), rest = number - model * samples * columns;
    unsigned inner = samples_adjacent ? samples : columns, slow = rest / inner, fast = rest - slow * inner;
    column = samples_adjacent ? slow : fast, sample_number = samples_adjacent ? fast : slow;
    Sample sample = Sample::numbered(in, {int(model), 0}, sample_number);
    truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
    unsigned slice = in.slice.size == 0 ? 0 : read_slice(sample.slice, in);
    if (in.weight.size != 0)
      weight = Weight(sample.weight, in.weight, lowest_position(in.tops, model * in.slices + slice));
    score = sample.pred + column * in.pred.column_stride;
    ranking = (pooled ? model : model * columns + column) * in.slices + slice;
    present = truth > IGNORED && weight.present;
    positive = present && truth == (in.one_vs_rest ? in.first_class + int(column) : 1);
  }

  __device__ __forceinline__ u64 key(const Inputs& in, const Sorting& job) const {
    return present ? u64(read_key(score, in)) - u64(job.lowest) + 1 : 0;
  }
};
