// A ranking's counts at any step, from running sums over the steps.
#pragma once
#include "ranking_arguments.cuh"
#include "terms.cuh"
#include "threads.cuh"

// Which ranking a warp works on. The lanes of that ranking's warps take its steps in turn. Slices
// may be of any sizes, so there a ranking has one warp, and one more for every `warp_steps` steps.
struct Walker {
  unsigned warp, number, place, lanes = 0;  // there are no lanes past the last ranking

  static __device__ __forceinline__ unsigned first_warp(const Steps& steps, unsigned number) {
    return steps.starts ? number + unsigned(steps.starts[number]) / steps.warp_steps : number * steps.warps;
  }

  __device__ __forceinline__ explicit Walker(const Steps& steps) {
    warp = warp_number();
    auto passed = [&](unsigned i) { return first_warp(steps, i + 1) <= warp; };
    number = steps.starts ? count_while(steps.rankings, passed) : warp / steps.warps;
    if (number >= steps.rankings) return;
    place = (warp - first_warp(steps, number)) * WARP + threadIdx.x % WARP;
    lanes = (first_warp(steps, number + 1) - first_warp(steps, number)) * WARP;
  }
};

// The sums run over the whole table and may wrap around; the difference of two is still exact.
struct Ranking {
  const Steps& steps;
  i64 first, end;  // its steps, counted from the start of a plane
  int low;

  __device__ __forceinline__ Ranking(const Steps& steps, unsigned number) : steps(steps) {
    first = steps.starts ? steps.starts[number] : number * steps.spacing;
    end = steps.starts ? steps.starts[number + 1] : first + steps.length;
    unsigned model = number / steps.rankings_per_model;
    low = lowest_position(steps.tops, model * steps.slices + number % steps.slices);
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
    i64 origin = plane + limb * steps.limb_stride;
    return sum_before(origin + end) - sum_before(origin + step);
  }

  // One limb of the samples from `step` up.
  __device__ __forceinline__ Pair limb_from(int limb, i64 step) const {
    u64 positives = tail(steps.positives, limb, step);
    if (steps.masks) return {positives >> 32, positives & 0xffffffff};
    return {positives, tail(0, limb, step)};
  }

  // The same as counts. With `Rest`, they are those of all the other samples.
  template <bool Rest = false>
  __device__ __forceinline__ void counts_from(i64 step, double& tp, double& fp) const {
    JoinedLimbs positives(steps.tops), negatives(steps.tops);
#pragma unroll 1
    for (int limb = 0; limb < steps.limbs; ++limb) {
      Pair pair = limb_from(limb, step);
      if (Rest) {
        Pair all = limb_from(limb, first);
        pair = {all.positives - pair.positives, all.negatives - pair.negatives};
      }
      positives.add(limb, pair.positives), negatives.add(limb, pair.negatives);
    }
    tp = positives.count(low, steps.limbs), fp = negatives.count(low, steps.limbs);
  }

  __device__ __forceinline__ u64 key(i64 step) const {
    const char* at = static_cast<const char*>(steps.keys) + step * steps.key_size;
    return load_bits(at, steps.key_size) >> (steps.masks != nullptr);  // less a packed truth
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
