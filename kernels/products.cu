// The tests of DeLong and McNemar. Each gives every model a whole number on every row: a placement,
// or 1 where the model is right. All that the tests need is the sums of those numbers' products.
// The inputs have been checked, and have one sample axis.
#include "loading.cuh"
#include "products_arguments.cuh"
#include "threads.cuh"

// DeLong's test sums over the two classes apart. McNemar's has all its rows on the first side.
enum Side { FIRST_SIDE, SECOND_SIDE, NO_SIDE };

// Each score's key, and its row's side: the positives are first.
template <class Word>
__global__ void __launch_bounds__(512) list_sided_keys(
    const __grid_constant__ Inputs in, const __grid_constant__ Placing job) {
  unsigned score = thread_number();
  if (score >= job.scores) return;
  Sample sample(in, {int(score / in.samples), 0}, 0, score % in.samples);
  int truth = read_true_class(sample.truth, in);
  static_cast<Word*>(job.keys)[score] = Word(u64(read_key(sample.pred, in)) - in.ordering.lowest);
  job.found.sides[score] = truth == IGNORED ? NO_SIDE : truth == 1 ? FIRST_SIDE : SECOND_SIDE;
}

extern "C" __global__ void __launch_bounds__(512) mark_sides(const __grid_constant__ Placing job) {
  unsigned place = thread_number();
  if (place >= job.scores) return;
  int side = job.found.sides[job.order[place]];
  job.passed[place] = u64(side == FIRST_SIDE) << 32 | (side == SECOND_SIDE);
}

// A thread takes one of the sorted keys, and counts the other side's scores below it and up to it.
template <class Word>
__global__ void __launch_bounds__(512) place_scores(
    const __grid_constant__ Inputs in, const __grid_constant__ Placing job) {
  unsigned place = thread_number();
  if (place >= job.scores) return;
  const Word* key = static_cast<const Word*>(job.keys) + place;
  unsigned earlier = place % in.samples, later = in.samples - 1 - earlier;
  auto tied = [&](unsigned neighbours, i64 step) {  // most scores have no tie, and need no search
    if (neighbours == 0 || key[step] != *key) return 0u;
    return count_while(neighbours, [&](unsigned i) { return key[step * (i + 1)] == *key; });
  };
  auto before = [&](unsigned end) { return end == 0 ? 0 : job.passed[end - 1]; };
  u64 of_earlier_models = before(place - earlier);
  u64 below = before(place - tied(earlier, -1)) - of_earlier_models;
  u64 up_to = before(place + 1 + tied(later, 1)) - of_earlier_models;
  i64 score = job.order[place];
  int shift = job.found.sides[score] == FIRST_SIDE ? 0 : 32;
  job.found.values[score] = unsigned((below + up_to) >> shift);
}

// A team of lanes reads one row of one model, and counts what speaks against it: wrong labels, or
// the classes that rank before the true one. Of equal scores the lowest class wins.
extern "C" __global__ void __launch_bounds__(512) judge_rows(
    const __grid_constant__ Inputs in, const __grid_constant__ Judging job) {
  i64 row = thread_number() / job.team;
  int model = row / in.samples, lane = threadIdx.x % job.team, against = 0, known = 0;
  Sample sample(in, {model, 0}, 0, row % in.samples);
  bool real = model < in.models;
  int truth = real ? read_true_class(sample.truth, in) : IGNORED;
  if (job.thresholds) {
    for (int column = lane; real && column < in.columns; column += job.team) {
      truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
      if (truth == IGNORED) continue;
      i64 key = read_key(sample.pred + column * in.pred.column_stride, in);
      against += (key > __ldg(job.thresholds + i64(model) * in.columns + column)) != truth;
      known = 1;
    }
  } else if (truth != IGNORED && job.top_k == 0) {
    against = read_class(sample.pred, in.pred, in.predicted_labels, in) != truth, known = 1;
  } else if (truth != IGNORED) {
    i64 true_key = read_key(sample.pred + truth * in.pred.column_stride, in);
    for (int column = lane; column < in.columns; column += job.team) {
      i64 key = read_key(sample.pred + column * in.pred.column_stride, in);
      against += key > true_key || (key == true_key && column < truth);
    }
    known = 1;
  }
  for (int gap = job.team / 2; gap != 0; gap /= 2) {
    against += __shfl_xor_sync(ALL_LANES, against, gap);
    known |= __shfl_xor_sync(ALL_LANES, known, gap);
  }
  if (!real || lane != 0) return;
  job.found.values[row] = against < max(1, job.top_k);
  job.found.sides[row] = known ? FIRST_SIDE : NO_SIDE;
}

// Warps share the rows of one pair of models. For each side they add up four things: the rows, the
// first model's values, and the low and the high 32 bits of the products. Under 2^31 rows, none of
// those overflows. Warps that run together read the same rows, and so share them in the cache.
extern "C" __global__ void __launch_bounds__(512) sum_products(const __grid_constant__ Multiplying job) {
  i64 warp = warp_number(), pair = warp % job.pair_count, share = warp / job.pair_count;
  if (share >= job.warps) return;
  i64 first = i64(job.pairs[pair]) * job.rows, second = i64(job.pairs[job.pair_count + pair]) * job.rows;
  u64 sums[2][4] = {};
  for (i64 row = share * WARP + threadIdx.x % WARP; row < job.rows; row += job.warps * WARP) {
    int side = __ldg(job.given.sides + first + row);
    u64 value = __ldg(job.given.values + first + row);
    u64 product = value * __ldg(job.given.values + second + row);
#pragma unroll
    for (int s = 0; s < 2; ++s)
      if (side == s)
        sums[s][0] += 1, sums[s][1] += value, sums[s][2] += unsigned(product), sums[s][3] += product >> 32;
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    u64 sum = sums[i / 4][i % 4];
    for (int gap = WARP / 2; gap != 0; gap /= 2) sum += __shfl_xor_sync(ALL_LANES, sum, gap);
    if (threadIdx.x % WARP == 0 && sum != 0) atomicAdd(job.sums + 8 * pair + i, sum);
  }
}
