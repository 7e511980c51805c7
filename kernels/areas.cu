// Areas and curve points from running sums over steps.
#include "steps.cuh"

// Writes a ranking's totals. Returns whether any terms are wanted besides.
__device__ __forceinline__ bool write_totals(const Ranking& ranking, const Walker& walker, const Areas& areas) {
  if (walker.place < ranking.steps.limbs) {
    Pair total = ranking.limb_from(walker.place, ranking.first);
    u64* totals = areas.totals + 2 * (i64(walker.place) * ranking.steps.rankings + walker.number);
    totals[0] = total.positives, totals[1] = total.negatives;
  }
  return areas.roc || areas.pr;
}

template <class Terms>
__device__ __forceinline__ void publish(Terms& terms, const Walker& walker, const Areas& areas) {
  if (areas.roc) terms.roc.publish(areas.sums + 4 * i64(walker.number));
  if (areas.pr) terms.pr.publish(areas.sums + 4 * i64(walker.number) + 2);
}

// A lane takes one step at a time.
extern "C" __global__ void __launch_bounds__(512, 2) sum_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Areas areas) {
  Walker walker(steps);
  if (walker.lanes == 0) return;
  Ranking ranking(steps, walker.number);
  if (!write_totals(ranking, walker, areas)) return;
  double positives, negatives;
  ranking.counts_from(ranking.first, positives, negatives);
  AreaTerms<true> terms(positives, negatives);
  for (i64 last = ranking.first + walker.place; last < ranking.end; last += walker.lanes) {
    i64 first = last;
    if (steps.keys) {
      if (last + 1 < ranking.end && ranking.key(last + 1) == ranking.key(last)) continue;
      first = ranking.first_tied(last);
    }
    double tp_before, fp_before, tp_after, fp_after;
    ranking.counts_from(last + 1, tp_before, fp_before);
    ranking.counts_from(first, tp_after, fp_after);
    terms.add(tp_before, fp_before, tp_after, fp_after, areas.roc, areas.pr);
  }
  publish(terms, walker, areas);
}

// For sorted words, a lane takes the masks of 32 at a time. Only ties that hold a positive add
// anything, and they end in one, since their negatives were sorted first.
extern "C" __global__ void __launch_bounds__(512, 2) sum_masked_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Areas areas) {
  Walker walker(steps);
  if (walker.lanes == 0) return;
  Ranking ranking(steps, walker.number);
  if (!write_totals(ranking, walker, areas)) return;
  const u64 at_end = ranking.sum_before(ranking.end), total = at_end - ranking.sum_before(ranking.first);
  AreaTerms<false> terms(unsigned(total >> 32), unsigned(total));
  const unsigned first = ranking.first, end = ranking.end;
  for (unsigned group = first / WARP + walker.place; group * WARP < end; group += walker.lanes) {
    unsigned lowest = max(group * WARP, first), stop = min(group * WARP + WARP, end);
    unsigned last = 1u << (stop - 1) % WARP, inside = ~0u << lowest % WARP & (2 * last - 1);
    u64 masks = __ldg(steps.masks + group);
    unsigned positives = masks >> 32 & inside, negatives = masks & inside;
    unsigned ends = (__ldg(steps.ends + group) | (stop == end ? last : 0)) & inside;
    unsigned left = ends & positives;
    if (left == 0) continue;
    // The lowest tie may have begun in an earlier group.
    if (lowest != first && __ldg(steps.ends + group - 1) >> 31 == 0) lowest = ranking.first_tied(lowest);
    const u64 above = at_end - ranking.sum_before(stop), from_lowest = at_end - ranking.sum_before(lowest);
    for (; left != 0; left &= left - 1) {
      unsigned up_to = left ^ (left - 1), earlier = ends & up_to >> 1;
      unsigned tp = above >> 32, fp = above, tp_after = from_lowest >> 32, fp_after = from_lowest;
      if (earlier != 0) {
        unsigned from_tie = ~(~0u >> __clz(earlier));
        tp_after = tp + __popc(positives & from_tie), fp_after = fp + __popc(negatives & from_tie);
      }
      tp += __popc(positives & ~up_to), fp += __popc(negatives & ~up_to);
      terms.add(tp, fp, tp_after, fp_after, areas.roc, areas.pr);
    }
  }
  publish(terms, walker, areas);
}

// Writes each ranking's totals, and then the key and the counts above each of its marked steps.
// A thread takes one step; the rankings follow one another. An empty one writes nothing.
extern "C" __global__ void __launch_bounds__(512) list_points(
    const __grid_constant__ Steps steps, const __grid_constant__ Points points) {
  unsigned step = thread_number();
  auto ends_before = [&](unsigned i) { return steps.starts[i + 1] <= step; };
  unsigned number = steps.starts ? count_while(steps.rankings, ends_before) : step / steps.length;
  if (number >= steps.rankings) return;
  Ranking ranking(steps, number);
  u64 origin = ranking.sum_before(points.marks);
  u64 earlier = ranking.sum_before(points.marks + step) - origin;
  auto write = [&](u64 point, i64 from) {
    points.table[point] = ranking.key(step);
    for (int limb = 0; limb < steps.limbs; ++limb) {
      Pair pair = ranking.limb_from(limb, from);
      points.table[(1 + limb) * points.count + point] = pair.positives;
      points.table[(1 + steps.limbs + limb) * points.count + point] = pair.negatives;
    }
  };
  if (step == ranking.first) write(earlier + number, step);
  if (ranking.sum_before(points.marks + step + 1) - origin > earlier)
    write(earlier + number + 1, step + 1);
}
