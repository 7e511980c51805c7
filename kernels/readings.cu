// The readings of readings.cuh and each curve's best point, from running sums over sorted cells.
//
// A curve has a point for each cell, at which that cell and all above it are positive, and one at
// its end that predicts nothing. A point within a tie stands for the one at the tie's start.
#include "readings.cuh"
#include "steps.cuh"

struct Curve : Ranking {
  using Ranking::Ranking;

  __device__ __forceinline__ bool within_a_tie(i64 point) const {
    return first < point && point < end && key(point - 1) == key(point);
  }

  __device__ __forceinline__ Cells at(i64 point) const {
    if (within_a_tie(point)) point = first_tied(point);
    Cells cells;
    counts_from(point, cells.tp.value, cells.fp.value);
    counts_from<true>(point, cells.fn.value, cells.tn.value);
    return cells;
  }

  __device__ __forceinline__ Sides sides() const {
    Sides sides;
    counts_from(first, sides.positives.value, sides.negatives.value);
    return sides;
  }

  // Calls use(point, cells) for a lane's share of the points that a threshold can give, upwards.
  template <class Use>
  __device__ __forceinline__ void each_choice(const Walker& walker, Use use) const {
    for (i64 point = first + walker.place; point <= end; point += walker.lanes) {
      if (within_a_tie(point) || (point < end && (key(point) & steps.key_mask) < steps.least_key)) continue;
      Cells cells = at(point);
      if (cells.total().value == 0) break;
      use(point, cells);
    }
  }
};

extern "C" __global__ void __launch_bounds__(512, 1) best_values(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  Walker walker(steps);
  if (walker.lanes == 0) return;
  BestValues values{job, job.results + i64(walker.number) * job.width};
  Curve(steps, walker.number).each_choice(walker, [&](i64, const Cells& cells) { values.offer(cells, steps.tops); });
  values.publish();
}

// In the order of AVERAGES in gpueval.formulas.counts.
enum Average { ONE_CLASS, MACRO, MICRO, WEIGHTED };

// A criterion's metric. The averages follow `of_confusion` in gpueval.formulas.decisions.
__device__ __forceinline__ double measure(Cells cells, const Criterion& criterion, const Choosing& job) {
  const Cells other = {cells.tn, cells.fn, cells.fp, cells.tp};  // those of class 0
  const Real square = {__longlong_as_double(criterion.square)};
  const Real kept = {double(job.averaged >> 1)}, other_kept = {double(job.averaged & 1)};
  if (criterion.average == MICRO) {
    cells = {other.tp * other_kept + cells.tp * kept, other.fp * other_kept + cells.fp * kept,
             other.fn * other_kept + cells.fn * kept, other.tn * other_kept + cells.tn * kept};
  }
  const Real value = {cells.metric(criterion.formula, square)};
  if (criterion.average == ONE_CLASS || criterion.average == MICRO) return value.value;
  Real weight = (cells.tp + cells.fn) * kept, other_weight = (other.tp + other.fn) * other_kept;
  if (criterion.average == MACRO || (other_weight + weight).value == 0) {
    int counted = job.averaged & ~job.ignored;
    weight = {double((counted & 2) && (cells.tp + cells.fp + cells.fn).value != 0)};
    other_weight = {double((counted & 1) && (other.tp + other.fp + other.fn).value != 0)};
  }
  const Real other_value = {other.metric(criterion.formula, square)};
  return divide(other_value * other_weight + value * weight, other_weight + weight).value;
}

// `Choice.merits` in gpueval.formulas.readings, with 0 for a point that cannot be chosen.
__device__ __forceinline__ u64 merit_of(Cells cells, bool floats, unsigned curve, const Choosing& job) {
  if (floats) cells.rescale();
  for (int i = job.count - 1;; --i) {
    const Criterion& criterion = job.criteria[i];
    double value = measure(cells, criterion, job);
    if (value != value) return 0;
    if (i == 0) return ordered(value == 0 ? 0 : criterion.upward ? value : -value);
    const double* bounds = reinterpret_cast<const double*>(job.criteria) + criterion.bounds;
    double bound = bounds[curve * criterion.bound_stride];
    if (criterion.upward ? value < bound : bound < value) return 0;
  }
}

// The best point so far. Of equally good ones, the highest wins.
struct Leader {
  u64 merit = 0, point = 0;

  __device__ __forceinline__ void meet(u64 other_merit, u64 other_point) {
    if (merit < other_merit || (merit == other_merit && point < other_point))
      merit = other_merit, point = other_point;
  }

  __device__ __forceinline__ void meet_the_warp() {
    for (int gap = WARP / 2; gap != 0; gap /= 2)
      meet(__shfl_xor_sync(ALL_LANES, merit, gap), __shfl_xor_sync(ALL_LANES, point, gap));
  }
};

extern "C" __global__ void __launch_bounds__(512, 1) leading_points(
    const __grid_constant__ Steps steps, const __grid_constant__ Choosing job) {
  Walker walker(steps);
  if (walker.lanes == 0) return;
  Leader leader;
  Curve(steps, walker.number).each_choice(walker, [&](i64 point, const Cells& cells) {
    leader.meet(merit_of(cells, steps.tops, walker.number, job), point);
  });
  leader.meet_the_warp();
  if (threadIdx.x % WARP == 0)
    job.leaders[2 * i64(walker.warp)] = leader.merit, job.leaders[2 * i64(walker.warp) + 1] = leader.point;
}

// A warp picks among one curve's leaders. It writes the merit; the keys just below the point and
// at it; and whether any score lies below it.
extern "C" __global__ void __launch_bounds__(512) best_points(
    const __grid_constant__ Steps steps, const __grid_constant__ Choosing job) {
  unsigned number = warp_number(), lane = threadIdx.x % WARP;
  if (number >= steps.rankings) return;
  Leader leader;
  i64 stop = Walker::first_warp(steps, number + 1);
  for (i64 warp = Walker::first_warp(steps, number) + lane; warp < stop; warp += WARP)
    leader.meet(job.leaders[2 * warp], job.leaders[2 * warp + 1]);
  leader.meet_the_warp();
  if (lane != 0 || leader.merit == 0) return;
  Ranking ranking(steps, number);
  i64 point = leader.point, below = max(point - 1, ranking.first);
  u64* results = job.results + 4 * i64(number);
  results[0] = leader.merit;
  results[1] = ranking.key(below) & steps.key_mask;
  results[2] = ranking.key(min(point, ranking.end - 1)) & steps.key_mask;
  results[3] = below < point && (steps.tags ? steps.tags[below] % 2 : results[1]) != 0;
}

extern "C" __global__ void __launch_bounds__(512) partial_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  Walker walker(steps);
  if (walker.lanes == 0) return;
  Curve curve(steps, walker.number);
  const Real limit = {__longlong_as_double(__ldg(job.bounds))};
  const Sides sides = curve.sides();
  FixedSum sum;
  // From the top down, so that a lane can stop where the false positive rate passes the limit.
  for (i64 point = curve.end - walker.place; curve.first < point; point -= walker.lanes) {
    if (curve.within_a_tie(point)) continue;
    if (!sides.add_share(curve.at(point), curve.at(point - 1), limit, sum)) break;
  }
  sum.publish(job.results + 2 * i64(walker.number));
}

// The equal error rate or, given a k, the precision of the top k. Either lies between two
// neighbouring points, which one thread finds by bisection.
extern "C" __global__ void __launch_bounds__(512) crossings(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  unsigned number = thread_number();
  if (number >= steps.rankings) return;
  Curve curve(steps, number);
  const Real k = {__longlong_as_double(__ldg(job.bounds))};
  const Sides sides = curve.sides();
  i64 point = curve.first;
  for (i64 last = curve.end; point < last;) {
    i64 middle = (point + last) / 2;
    if (sides.crossed(curve.at(middle), k)) last = middle;
    else point = middle + 1;
  }
  Cells here = curve.at(point), next = curve.at(point - (point != curve.first));
  job.results[number] = __double_as_longlong(sides.crossing(here, next, k).value);
}
