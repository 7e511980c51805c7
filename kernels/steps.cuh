// A ranking's counts at any step, from running sums over the steps.
#pragma once
#include "ranking_arguments.cuh"
#include "terms.cuh"

// One ranking in one resample. The sums run over the whole table and may wrap around; the
// difference of two is still exact.
struct Ranking {
  const Steps& steps;
  i64 first, end;  // its steps, counted from the start of a plane
  int low;

  __device__ __forceinline__ Ranking(const Steps& steps, unsigned number) : steps(steps) {
    unsigned resample = number / steps.rankings, ranking = number % steps.rankings;
    first = steps.starts ? steps.starts[ranking] : ranking * steps.spacing;
    end = steps.starts ? steps.starts[ranking + 1] : first + steps.length;
    first += resample * steps.resample_stride, end += resample * steps.resample_stride;
    unsigned model = ranking / steps.rankings_per_model;
    low = lowest_position(steps.tops, model * steps.slices + ranking % steps.slices);
  }

  __device__ __forceinline__ u64 sum_before(i64 cell) const {
    if (cell == 0) return 0;
    u64 last = cell - 1;
    if (!steps.masks) return __ldg(steps.sums + last);
    // The sums hold whole groups of 32 cells, so the cells of the group after `last` are taken off.
    // Positives are in the high half of each word and negatives in the low: one subtraction does both.
    u64 masks = __ldg(steps.masks + last / WARP);
    unsigned later = ~1u << last % WARP;
    u64 surplus = u64(__popc(unsigned(masks >> 32) & later)) << 32 | __popc(unsigned(masks) & later);
    return __ldg(steps.sums + last / WARP) - surplus;
  }

  // What a plane holds from a step to the ranking's end.
  __device__ __forceinline__ u64 tail(i64 plane, int limb, i64 step) const {
    if (plane < 0) return 0;
    i64 origin = plane + limb * steps.limb_stride;
    return sum_before(origin + end) - sum_before(origin + step);
  }

  // One limb of the samples from `step` up, with the negatives below each step from `gap` up.
  __device__ __forceinline__ Pair limb_from(int limb, i64 step, i64 gap) const {
    u64 positives = tail(steps.positives, limb, step);
    if (steps.masks) return {positives >> 32, positives & 0xffffffff};
    return {positives, tail(steps.level, limb, step) + tail(steps.below, limb, gap)};
  }

  // The same as counts. With `Rest`, they are those of all the other samples.
  template <bool Rest = false>
  __device__ __forceinline__ void counts_from(i64 step, i64 gap, double& tp, double& fp) const {
    JoinedLimbs positives(steps.tops), negatives(steps.tops);
#pragma unroll 1
    for (int limb = 0; limb < steps.limbs; ++limb) {
      Pair pair = limb_from(limb, step, gap);
      if (Rest) {
        Pair all = limb_from(limb, first, first);
        pair = {all.positives - pair.positives, all.negatives - pair.negatives};
      }
      positives.add(limb, pair.positives), negatives.add(limb, pair.negatives);
    }
    tp = positives.count(low, steps.limbs), fp = negatives.count(low, steps.limbs);
  }

  __device__ __forceinline__ u64 key(i64 step) const {
    const char* at = static_cast<const char*>(steps.keys) + step * steps.key_size;
    return load_bits(at, steps.key_size) >> steps.key_shift;
  }

  // The first cell tied with `last`: strides that double until they pass it, and then halve.
  __device__ __forceinline__ i64 first_tied(i64 last) const {
    u64 tied = key(last);
    i64 stride = 1;
    for (; last - stride >= first && key(last - stride) == tied; stride *= 2) last -= stride;
    while (stride /= 2)
      if (last - stride >= first && key(last - stride) == tied) last -= stride;
    return last;
  }
};
