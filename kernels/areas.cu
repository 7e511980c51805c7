// Areas and curve points from running sums over steps. The float arithmetic follows
// gpueval.numerics.areas operation for operation, through intrinsics that are never fused.
#include "values.cuh"

constexpr int WHOLE_BITS = 52, FRACTION_BITS = 20;

struct Pair {
  u64 positives, negatives;
};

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

  // The same as counts, put together as gpueval.numerics.limbs.from_limbs does.
  __device__ __forceinline__ void counts_from(i64 step, i64 gap, double& tp, double& fp) const {
    Pair whole = {0, 0};
    tp = fp = 0;
#pragma unroll 1
    for (int limb = 0; limb < steps.limbs; ++limb) {
      Pair pair = limb_from(limb, step, gap);
      if (steps.tops) {
        constexpr double down = 1.0 / (1 << DIGIT_BITS);
        tp = __dadd_rn(__dmul_rn(tp, down), __ull2double_rn(pair.positives));
        fp = __dadd_rn(__dmul_rn(fp, down), __ull2double_rn(pair.negatives));
      } else {
        whole.positives += pair.positives << (DIGIT_BITS * limb);
        whole.negatives += pair.negatives << (DIGIT_BITS * limb);
      }
    }
    int exponent = DIGIT_BITS * (low + steps.limbs - 1);
    tp = steps.tops ? ldexp(tp, exponent) : __ull2double_rn(whole.positives);
    fp = steps.tops ? ldexp(fp, exponent) : __ull2double_rn(whole.negatives);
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

struct FixedSum {
  u64 whole = 0, fraction = 0;

  __device__ __forceinline__ void add(double term) {
    double floored = floor(term);
    whole += __double2ll_rd(floored);
    fraction += __double2ll_rd(__dmul_rn(__dsub_rn(term, floored), 1 << FRACTION_BITS));
  }

  __device__ __forceinline__ void publish(u64* sums) {
    for (int gap = WARP / 2; gap != 0; gap /= 2) {
      whole += __shfl_xor_sync(ALL_LANES, whole, gap);
      fraction += __shfl_xor_sync(ALL_LANES, fraction, gap);
    }
    if (threadIdx.x % WARP == 0) atomicAdd(sums, whole), atomicAdd(sums + 1, fraction);
  }
};

// Each ranking of each resample has `areas.warps` warps, which take its steps in turn. Slices
// may be of any sizes, so there a ranking has one warp, and one more for every `warp_steps` steps.
extern "C" __global__ void __launch_bounds__(512, 2) sum_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Areas areas) {
  unsigned warp = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
  unsigned count = steps.resamples * steps.rankings, warps = areas.warps;
  auto first_warp = [&](unsigned number) {
    return areas.warps ? number * areas.warps : number + unsigned(steps.starts[number]) / areas.warp_steps;
  };
  unsigned number =
      warps ? warp / warps : count_while(count, [&](unsigned i) { return first_warp(i + 1) <= warp; });
  if (number >= count) return;
  warps = first_warp(number + 1) - first_warp(number);
  Ranking ranking(steps, number);
  unsigned place = (warp - first_warp(number)) * WARP + threadIdx.x % WARP;
  if (place < steps.limbs) {
    Pair total = ranking.limb_from(place, ranking.first, ranking.first);
    u64* totals = areas.totals + 2 * (i64(place) * count + number);
    totals[0] = total.positives, totals[1] = total.negatives;
  }
  double positives, negatives;
  ranking.counts_from(ranking.first, ranking.first, positives, negatives);
  int positive_exponent, negative_exponent;
  frexp(positives, &positive_exponent), frexp(negatives, &negative_exponent);

  FixedSum roc, pr;
  for (i64 last = ranking.first + place; last < ranking.end; last += warps * WARP) {
    i64 first = last;
    if (steps.keys) {
      if (last + 1 < ranking.end && ranking.key(last + 1) == ranking.key(last)) continue;
      first = ranking.first_tied(last);
    }
    double tp_before, fp_before, tp_after, fp_after;
    ranking.counts_from(last + 1, last + 1, tp_before, fp_before);
    ranking.counts_from(first, last + 1, tp_after, fp_after);
    if (__double_as_longlong(tp_after) == __double_as_longlong(tp_before)) continue;
    double gain = ldexp(__dsub_rn(tp_after, tp_before), WHOLE_BITS - positive_exponent);
    if (areas.roc) {
      double below = __dadd_rn(__dsub_rn(negatives, fp_after), __dsub_rn(negatives, fp_before));
      roc.add(__dmul_rn(ldexp(below, -negative_exponent - 1), gain));
    }
    if (areas.pr) pr.add(__dmul_rn(__ddiv_rn(tp_after, __dadd_rn(tp_after, fp_after)), gain));
  }
  roc.publish(areas.sums + 4 * i64(number));
  pr.publish(areas.sums + 4 * i64(number) + 2);
}

// Writes each ranking's totals, and then the key and the counts above each of its marked steps.
// A thread takes one step; the rankings follow one another. An empty one writes nothing.
extern "C" __global__ void __launch_bounds__(512) list_points(
    const __grid_constant__ Steps steps, const __grid_constant__ Points points) {
  unsigned step = blockIdx.x * blockDim.x + threadIdx.x;
  auto ends_before = [&](unsigned i) { return steps.starts[i + 1] <= step; };
  unsigned number = steps.starts ? count_while(steps.rankings, ends_before) : step / steps.length;
  if (number >= steps.rankings) return;
  Ranking ranking(steps, number);
  u64 origin = ranking.sum_before(points.marks);
  u64 earlier = ranking.sum_before(points.marks + step) - origin;
  auto write = [&](u64 point, i64 from) {
    points.table[point] = ranking.key(step);
    for (int limb = 0; limb < steps.limbs; ++limb) {
      Pair pair = ranking.limb_from(limb, from, from);
      points.table[(1 + limb) * points.count + point] = pair.positives;
      points.table[(1 + steps.limbs + limb) * points.count + point] = pair.negatives;
    }
  };
  if (step == ranking.first) write(earlier + number, step);
  if (ranking.sum_before(points.marks + step + 1) - origin > earlier)
    write(earlier + number + 1, step + 1);
}
