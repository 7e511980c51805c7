// What comes before and after the sort of scores that have no weights.
//
// All that needs sorting is one word for each cell:   | ranking | key | positive |
//
// Each line of samples is padded with absent cells to whole runs, so that every store is aligned.
// An absent cell has the key 0, and so comes first in its ranking, where it counts for nothing.
#include "loading.cuh"
#include "ranking_arguments.cuh"
#include "threads.cuh"

constexpr int RUN = 8;  // as in gpueval.backends.gpu.packing
enum { BAD_VALUE = 1, MISFIT = 2 };

// A float's keys fill its width, which leaves no bit for the truth. Half of them can go, since
// scores are seldom huge, or negative and tiny. Returns false for a key that is.
template <class Key>
__device__ __forceinline__ bool squeeze(Key& key, const Packing& job, const Ordering& ordering) {
  Key top = job.top, gap = job.gap, magnitude = key < 0 ? -key : key;
  bool fits = magnitude < top || magnitude == Key(ordering.highest);
  if (key < 0) fits &= gap < magnitude;
  magnitude = min(magnitude, top);
  key = key < 0 ? gap - magnitude : magnitude;
  return fits;
}

// A thread checks and packs a run of one column's samples. Neighbouring lanes take neighbouring
// runs or columns, whichever lie closer; neighbouring warps take models, which share their truth.
template <class S, class Word>
__global__ void __launch_bounds__(512, 2) pack_cells(
    const __grid_constant__ Inputs in, const __grid_constant__ Packing job) {
  typedef typename S::Key Key;
  unsigned warp = warp_number();
  unsigned model = warp % in.models, number = warp / in.models * WARP + threadIdx.x % WARP;
  unsigned columns = in.columns, runs = job.runs, column = 0, run = number;
  if (number >= runs * columns) return;
  if (columns != 1) {
    unsigned inner = job.samples_adjacent ? runs : columns, slow = number / inner, fast = number - slow * inner;
    column = job.samples_adjacent ? slow : fast, run = job.samples_adjacent ? fast : slow;
  }
  unsigned line = runs == job.line_runs ? 0 : run / job.line_runs, place = (run - line * job.line_runs) * RUN;
  int count = min(RUN, in.extents[2] - int(place));
  Sample first(in, {int(model), 0}, line, place);
  Run<typename S::Bits, RUN> scores;
  scores.load(first.pred + column * in.pred.column_stride, in.pred.sample_strides[2], count);
  Classes<RUN> truth;
  truth.read_truth(first.truth + column * in.truth.column_stride, in.truth.sample_strides[2], count, in);

  Key keys[RUN], lowest = in.ordering.lowest, highest = lowest;
#pragma unroll
  for (int e = 0; e < RUN; ++e) keys[e] = S::key(scores[e], in.ordering);
  if (count < RUN || truth.worst < 0) {
#pragma unroll
    for (int e = 0; e < RUN; ++e)
      if (e >= count || truth.of[e] < 0) truth.of[e] = IGNORED, keys[e] = in.ordering.highest;
  }
#pragma unroll
  for (int e = 0; e < RUN; ++e) lowest = min(lowest, keys[e]), highest = max(highest, keys[e]);
  int status = truth.worst == BAD || !acceptable(lowest, highest, in.ordering) ? BAD_VALUE : 0;
  if (job.gap != 0 && status == 0) {
#pragma unroll
    for (int e = 0; e < RUN; ++e)
      if (!squeeze(keys[e], job, in.ordering)) status = MISFIT;
  }
  if (status != 0) atomicOr(job.status, status);

  Word ranking = Word((job.pooled ? model : model * columns + column) * in.slices) * Word(job.unit);
  int wanted = in.one_vs_rest ? in.first_class + int(column) : 1;
  Word words[RUN];
#pragma unroll
  for (int e = 0; e < RUN; ++e) {
    Word cell = 2 * (Word(keys[e]) - Word(job.lowest) + 1) + (truth.of[e] == wanted);
    words[e] = truth.of[e] < 0 ? ranking : ranking + cell;
  }
  if (in.slice.size != 0) {
#pragma unroll
    for (int e = 0; e < RUN; ++e)
      words[e] += read_slice(first.slice + min(e, count - 1) * in.slice.sample_strides[2], in) * Word(job.unit);
  }
  Word* out = static_cast<Word*>(job.words) + u64((model * columns + column) * runs + run) * RUN;
#pragma unroll
  for (int e = 0; e < RUN; e += 16 / sizeof(Word)) {
    if constexpr (sizeof(Word) == 4)
      *reinterpret_cast<uint4*>(out + e) = {words[e], words[e + 1], words[e + 2], words[e + 3]};
    else
      *reinterpret_cast<ulonglong2*>(out + e) = {words[e], words[e + 1]};
  }
}

// A thread takes a run of sorted words, and four neighbouring lanes join their bits into masks.
template <class Word>
__global__ void __launch_bounds__(512, 2) mask_words(const __grid_constant__ Masking job) {
  unsigned number = thread_number(), runs = job.cells / RUN;
  unsigned positives = 0, present = 0, ends = 0;
  if (number < runs) {
    const Word* at = static_cast<const Word*>(job.words) + u64(number) * RUN;
    Run<Word, RUN> words;
    words.load_vector(reinterpret_cast<const char*>(at));
    Word next = number + 1 < runs ? __ldg(at + RUN) : 0;
#pragma unroll
    for (int e = RUN - 1; e >= 0; next = words[e--]) {
      if (words[e] & 1) positives |= 1 << e;
      if (words[e] & Word(job.key_mask)) present |= 1 << e;
      if ((words[e] ^ next) > 1) ends |= 1 << e;
    }
  }
  constexpr int TEAM = WARP / RUN;
  auto joined = [&](unsigned bits) {
    bits <<= number % TEAM * RUN;
    for (int gap = 1; gap < TEAM; gap *= 2) bits |= __shfl_xor_sync(ALL_LANES, bits, gap);
    return bits;
  };
  unsigned negatives = joined(present & ~positives);
  positives = joined(positives), ends = joined(ends);
  if (number % TEAM != 0 || number >= runs) return;
  job.masks[number / TEAM] = u64(positives) << 32 | negatives;
  job.counts[number / TEAM] = u64(__popc(positives)) << 32 | __popc(negatives);
  job.ends[number / TEAM] = ends;
}
