// Ranks checked scores once, for all the resamples of a bootstrap. `list_scores` makes the words of
// a sort, and `write_entries` turns their order into entries, from the highest score down.
//
// Rankings are numbered by model, column, other class (for pairs) and slice.
#include "cell.cuh"
#include "entries.cuh"
#include "threads.cuh"

// For pairs a score has two cells. It is a negative in its own column, against its row's class; and
// the row's score for that class is a positive, against this column.
struct Listed : Cell {
  __device__ __forceinline__ Listed(const Inputs& in, const Listing& job, unsigned number)
      : Cell(in, number >> job.pairs, job.pooled, false) {
    if (job.pairs && present) {
      unsigned of_column = ranking / in.slices, slice = ranking % in.slices, classes = in.columns;
      present = number % 2 || !positive, positive = number % 2;
      ranking = (positive ? (of_column - column + truth) * classes + column : of_column * classes + truth) * in.slices + slice;
      if (positive) score += (truth - i64(column)) * in.pred.column_stride;
    }
    if (!present) ranking = job.rankings;
  }
};

extern "C" __global__ void __launch_bounds__(512) list_scores(
    const __grid_constant__ Inputs in, const __grid_constant__ Listing job) {
  unsigned cell = thread_number();
  if (cell >= job.cells) return;
  Listed listed(in, job, cell);
  i64 key = read_key(listed.score, in);
  if (job.grid) key = count_while(job.highest, [&](unsigned i) { return key > __ldg(job.grid + i); });
  u64 depth = u64(job.highest) - u64(key);
  if (job.tags) job.words[cell] = depth, job.tags[cell] = listed.ranking;
  else job.words[cell] = u64(listed.ranking) << 32 | unsigned(depth);
}

struct Sorted {
  const Listing& job;

  __device__ __forceinline__ u64 word(unsigned place) const { return job.words[job.order[place]]; }

  __device__ __forceinline__ u64 depth(unsigned place) const {
    return job.tags ? word(place) : unsigned(word(place));
  }

  __device__ __forceinline__ unsigned ranking(unsigned place) const {
    return job.tags ? job.tags[job.order[place]] : word(place) >> 32;
  }

  __device__ __forceinline__ bool tied(unsigned one, unsigned other) const {
    return word(one) == word(other) && ranking(one) == ranking(other);
  }

  __device__ __forceinline__ unsigned start(unsigned number) const {
    return count_while(job.cells, [&](unsigned place) { return ranking(place) < number; });
  }

  __device__ __forceinline__ unsigned tie_start(unsigned place) const {
    if (place == 0 || !tied(place - 1, place)) return place;
    return count_while(place, [&](unsigned earlier) { return !tied(earlier, place); });
  }
};

// A thread writes one entry, and the bounds of one ranking. `digits` must hold zeros.
extern "C" __global__ void __launch_bounds__(512) write_entries(
    const __grid_constant__ Inputs in, const __grid_constant__ Listing job) {
  unsigned i = thread_number();
  Sorted sorted{job};
  if (i < job.rankings) {
    unsigned first = sorted.start(i), end = sorted.start(i + 1);
    if (i == 0) job.starts[0] = 0;
    job.starts[i + 1] = end;
    job.barred[2 * i] = end != first && job.floor != 0 && sorted.depth(end - 1) == job.floor;
    job.barred[2 * i + 1] = end != first && job.grid && sorted.depth(first) == 0;
  }
  if (i >= job.cells || sorted.ranking(i) == job.rankings) return;
  Listed listed(in, job, job.order[i]);
  unsigned unit = job.units ? __ldg(job.units + listed.sample_number) : listed.sample_number;
  bool ends_tie = i + 1 == job.cells || !sorted.tied(i, i + 1);
  job.entries[i] = Entry::of(unit, listed.positive, sorted.tie_start(i), ends_tie).bits;
  if (!job.digits) return;
  listed.weight.each_digit(
      job.limbs, [&](int limb, unsigned digit) { job.digits[i64(limb) * job.cells + i] = digit; });
}
