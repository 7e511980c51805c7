// The readings of readings.cuh, from running sums over steps.
//
// A curve has a point for each step, at which that step and all above it are positive. In a
// resample the last step holds no positives, so its point predicts nothing. Sorted scores have one
// more point for that, and a point within a tie stands for the one at the tie's start.
#include "readings.cuh"
#include "steps.cuh"

struct Curve : Ranking {
  i64 last;  // the point that predicts nothing

  __device__ __forceinline__ Curve(const Steps& steps, unsigned number)
      : Ranking(steps, number), last(steps.keys ? end : end - 1) {}

  __device__ __forceinline__ bool within_a_tie(i64 point) const {
    return steps.keys && first < point && point < end && key(point - 1) == key(point);
  }

  __device__ __forceinline__ Cells at(i64 point) const {
    if (within_a_tie(point)) point = first_tied(point);
    Cells cells;
    counts_from(point, point + 1, cells.tp.value, cells.fp.value);
    counts_from<true>(point, point + 1, cells.fn.value, cells.tn.value);
    return cells;
  }

  __device__ __forceinline__ Sides sides() const {
    Sides sides;
    counts_from(first, first, sides.positives.value, sides.negatives.value);
    return sides;
  }
};

// Each curve of each resample has `job.warps` warps, whose lanes take its points in turn.
struct Walker {
  unsigned number, place;

  __device__ __forceinline__ Walker(const Reading& job) {
    unsigned warp = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
    number = warp / job.warps, place = warp % job.warps * WARP + threadIdx.x % WARP;
  }
};

extern "C" __global__ void __launch_bounds__(512, 1) best_values(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  Walker walker(job);
  if (walker.number >= steps.resamples * steps.rankings) return;
  Curve curve(steps, walker.number);
  i64 lowest = curve.first, highest = curve.last;
  if (job.barred) {
    const int* barred = job.barred + 2 * (walker.number % steps.rankings);
    lowest += barred[0], highest -= barred[1];
  }
  BestValues values{job, job.results + i64(walker.number) * job.width};
  for (i64 point = lowest + walker.place; point <= highest; point += job.warps * WARP) {
    if (curve.within_a_tie(point)) continue;
    if (steps.keys && point < curve.end && (curve.key(point) & job.key_mask) < job.least_key) continue;
    Cells cells = curve.at(point);
    if (cells.total().value == 0) break;
    values.offer(cells, steps.tops);
  }
  values.publish();
}

extern "C" __global__ void __launch_bounds__(512) partial_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  Walker walker(job);
  if (walker.number >= steps.resamples * steps.rankings) return;
  Curve curve(steps, walker.number);
  const Real limit = {__longlong_as_double(__ldg(job.bounds))};
  const Sides sides = curve.sides();
  FixedSum sum;
  // From the top down, so that a lane can stop where the false positive rate passes the limit.
  for (i64 point = curve.last - walker.place; curve.first < point; point -= job.warps * WARP) {
    if (curve.within_a_tie(point)) continue;
    if (!sides.add_share(curve.at(point), curve.at(point - 1), limit, sum)) break;
  }
  sum.publish(job.results + 2 * i64(walker.number));
}

// The equal error rate or, given a k, the precision of the top k. Either lies between two
// neighbouring points, which one thread finds by bisection.
extern "C" __global__ void __launch_bounds__(512) crossings(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  unsigned number = blockIdx.x * blockDim.x + threadIdx.x;
  if (number >= steps.resamples * steps.rankings) return;
  Curve curve(steps, number);
  const Real k = {__longlong_as_double(__ldg(job.bounds))};
  const Sides sides = curve.sides();
  i64 point = curve.first;
  for (i64 last = curve.last; point < last;) {
    i64 middle = (point + last) / 2;
    if (sides.crossed(curve.at(middle), k)) last = middle;
    else point = middle + 1;
  }
  Cells here = curve.at(point), next = curve.at(point - (point != curve.first));
  job.results[number] = __double_as_longlong(sides.crossing(here, next, k).value);
}
