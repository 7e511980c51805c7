// Areas and curve points from running sums over steps.
#include "steps.cuh"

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

  AreaTerms<true> terms(positives, negatives);
  for (i64 last = ranking.first + place; last < ranking.end; last += warps * WARP) {
    i64 first = last;
    if (steps.keys) {
      if (last + 1 < ranking.end && ranking.key(last + 1) == ranking.key(last)) continue;
      first = ranking.first_tied(last);
    }
    double tp_before, fp_before, tp_after, fp_after;
    ranking.counts_from(last + 1, last + 1, tp_before, fp_before);
    ranking.counts_from(first, last + 1, tp_after, fp_after);
    terms.add(tp_before, fp_before, tp_after, fp_after, areas.roc, areas.pr);
  }
  terms.roc.publish(areas.sums + 4 * i64(number));
  terms.pr.publish(areas.sums + 4 * i64(number) + 2);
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
