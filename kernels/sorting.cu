// What comes before and after an argsort of scores whose values have been checked. A thread takes
// one cell, and the sort puts each ranking's cells together.
#include "cell.cuh"
#include "threads.cuh"

// For an argsort by key and then by tag, which leaves a ranking's absent cells first.
template <class Word>
__global__ void __launch_bounds__(512) list_cells(
    const __grid_constant__ Inputs in, const __grid_constant__ Sorting job) {
  unsigned i = thread_number();
  if (i >= job.cells) return;
  Cell cell(in, job, i);
  static_cast<Word*>(job.keys)[i] = Word(cell.key(in, job));
  if (job.tags) job.tags[i] = 2 * cell.ranking + cell.present;
}

// Fills a zeroed (limbs, 2, cells) table with the digits of the sorted negatives and positives.
// For curves, one more plane marks the last cell of each distinct score. With slices, rankings
// differ in length, and the sorted tags show where each ends.
template <class Word>
__global__ void __launch_bounds__(512) tabulate_listed(
    const __grid_constant__ Inputs in, const __grid_constant__ Sorting job) {
  unsigned i = thread_number();
  if (i >= job.cells) return;
  Cell cell(in, job, job.order[i]);
  if (!cell.present) return;
  cell.weight.each_digit(job.limbs, [&](int limb, unsigned digit) {
    job.table[i64(2 * limb + cell.positive) * job.cells + i] = digit;
  });
  if (!job.mark_points) return;
  const Word* keys = static_cast<const Word*>(job.keys);
  bool last = (i + 1) % job.length == 0 || (job.tags && job.tags[i + 1] != job.tags[i]);
  job.table[i64(2 * job.limbs) * job.cells + i] = last || keys[i + 1] > keys[i];
}

// A thread finds where one ranking starts, or where the last one ends.
template <class Word>
__global__ void __launch_bounds__(512) find_starts(const __grid_constant__ Bounds job) {
  unsigned ranking = thread_number();
  if (ranking > job.rankings) return;
  const Word* words = static_cast<const Word*>(job.words);
  job.starts[ranking] =
      count_while(job.cells, [&](unsigned i) { return u64(words[i]) >> 1 >> job.shift < ranking; });
}

// Appends key - 1 and key for each positive to its ranking's thresholds, so that a bin between
// them holds exactly that score. The ranking goes in the high half, for one flat sort.
extern "C" __global__ void __launch_bounds__(512) gather_positives(
    const __grid_constant__ Inputs in, const __grid_constant__ Sorting job) {
  unsigned i = thread_number();
  if (i >= job.cells) return;
  if (in.one_vs_rest) {  // a thread a sample, which goes straight to the one positive cell
    unsigned model = i / in.samples, number = i % in.samples;
    int column = read_true_class(Sample::numbered(in, {int(model), 0}, number).truth, in) - in.first_class;
    if (column < 0 || column >= in.columns) return;
    i = model * in.samples * in.columns +
        (job.samples_adjacent ? column * in.samples + number : number * in.columns + column);
  }
  Cell cell(in, job, i);
  if (!cell.positive) return;
  unsigned place = atomicAdd(job.tags + cell.ranking, 2u);
  if (place >= job.capacity) return;  // only if the caller changes the truth under us
  i64* thresholds = static_cast<i64*>(job.keys) + i64(cell.ranking) * job.capacity + place;
  i64 packed = (i64(cell.ranking) << 32) + read_key(cell.score, in);
  thresholds[0] = packed - 1, thresholds[1] = packed;
}
