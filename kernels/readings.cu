// Readings of curves in each resample: the best value under a constraint, a partial area, the equal
// error rate, and the precision of the highest scores. The float arithmetic follows
// gpueval.formulas.readings and gpueval.formulas.counts operation for operation.
//
// A curve has a point for each step, at which that step and all above it are positive. In a
// resample the last step holds no positives, so its point predicts nothing. Sorted scores have one
// more point for that, and a point within a tie stands for the one at the tie's start.
#include "steps.cuh"

// In the order of FORMULAS in gpueval.backends.gpu.readings.
enum Formula {
  PRECISION, RECALL, SPECIFICITY, FPR, FNR, NPV, FBETA, JACCARD, YOUDEN,
  ACCURACY, ERROR, BALANCED_ACCURACY, MCC, KAPPA
};

// A double whose operations are each rounded, as NumPy's are. The compiler would fuse a * b + c.
struct Real {
  double value;
  __device__ __forceinline__ Real operator+(Real other) const { return {__dadd_rn(value, other.value)}; }
  __device__ __forceinline__ Real operator-(Real other) const { return {__dsub_rn(value, other.value)}; }
  __device__ __forceinline__ Real operator*(Real other) const { return {__dmul_rn(value, other.value)}; }
};

__device__ __forceinline__ Real not_a_number() { return {__longlong_as_double(0x7ff8ll << 48)}; }

__device__ __forceinline__ Real divide(Real above, Real below, Real undefined = not_a_number()) {
  return below.value == 0 ? undefined : Real{__ddiv_rn(above.value, below.value)};
}

__device__ __forceinline__ Real least(Real one, Real other) { return one.value < other.value ? one : other; }

struct Curve : Ranking {
  i64 last;  // the point that predicts nothing

  __device__ __forceinline__ Curve(const Steps& steps, unsigned number)
      : Ranking(steps, number), last(steps.keys ? end : end - 1) {}

  __device__ __forceinline__ bool within_a_tie(i64 point) const {
    return steps.keys && first < point && point < end && key(point - 1) == key(point);
  }
};

struct Cells {
  Real tp, fp, fn, tn;

  __device__ __forceinline__ Cells(const Curve& curve, i64 point) {
    if (curve.within_a_tie(point)) point = curve.first_tied(point);
    curve.counts_from(point, point + 1, tp.value, fp.value);
    curve.counts_from<true>(point, point + 1, fn.value, tn.value);
  }

  __device__ __forceinline__ Real total() const { return (tp + fn) + (fp + tn); }

  // Float counts are brought to a scale where products of four neither overflow nor vanish.
  __device__ __forceinline__ void rescale() {
    int exponent;
    frexp(total().value, &exponent);
    tp.value = ldexp(tp.value, -exponent), fp.value = ldexp(fp.value, -exponent);
    fn.value = ldexp(fn.value, -exponent), tn.value = ldexp(tn.value, -exponent);
  }

  // `square` is that of an F score's beta. The cells must hold some rows.
  __device__ __forceinline__ double metric(int formula, Real square) const {
    const Real zero = {0}, one = {1}, two = {2}, positives = tp + fn, negatives = tn + fp;
    Real above = tp * tn - fp * fn, below = positives * negatives, undefined = zero;  // Youden's
    switch (formula) {
      case PRECISION: above = tp, below = tp + fp; break;
      case RECALL: above = tp, below = positives; break;
      case SPECIFICITY: above = tn, below = negatives; break;
      case FPR: above = fp, below = negatives; break;
      case FNR: above = fn, below = positives; break;
      case NPV: above = tn, below = tn + fn; break;
      case FBETA: above = (one + square) * tp, below = square * positives + (tp + fp); break;
      case JACCARD: above = tp, below = tp + fp + fn; break;
      case ERROR: above = fp + fn, below = total(); break;
      case BALANCED_ACCURACY:
        above = tp * negatives + tn * positives, below = two * positives * negatives;
        if (below.value > 0) break;
        [[fallthrough]];
      case ACCURACY: above = tp + tn, below = total(); break;
      case MCC: below = {__dsqrt_rn((((tp + fp) * (tn + fn)) * below).value)}; break;
      case KAPPA:
        above = two * above, below = positives * (tn + fn) + (tp + fp) * negatives;
        undefined = not_a_number();
    }
    return divide(above, below, undefined).value;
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

// An unsigned integer that orders as the double does, and is never 0.
__device__ __forceinline__ u64 ordered(double value) {
  i64 bits = __double_as_longlong(value);
  return bits < 0 ? ~u64(bits) : u64(bits) | 1ull << 63;
}

// For each bound, the best merit among the points for which it is the tightest that they meet.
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
  u64 *results = job.results + i64(walker.number) * job.width, best = 0;
  int held = 0;  // the bound that `best` is for
  for (i64 point = lowest + walker.place; point <= highest; point += job.warps * WARP) {
    if (curve.within_a_tie(point)) continue;
    if (steps.keys && point < curve.end && (curve.key(point) & job.key_mask) < job.least_key) continue;
    Cells cells(curve, point);
    if (cells.total().value == 0) break;
    if (steps.tops) cells.rescale();
    int tightest = 0;
    if (job.constraint >= 0) {
      double rate = cells.metric(job.constraint, {__longlong_as_double(job.squares[1])});
      for (int end = job.width; tightest < end;) {  // counts the bounds below the rate
        int middle = (tightest + end) / 2;
        double bound = __longlong_as_double(__ldg(job.bounds + middle));
        if (job.at_least ? bound <= rate : bound < rate) tightest = middle + 1;
        else end = middle;
      }
      tightest -= job.at_least;
      if (rate != rate || tightest < 0 || tightest == job.width) continue;
    }
    double value = cells.metric(job.objective, {__longlong_as_double(job.squares[0])});
    if (value != value) continue;
    if (tightest != held && best != 0) atomicMax(results + held, best), best = 0;
    u64 merit = ordered(job.higher_is_better ? value : -value);
    held = tightest, best = best < merit ? merit : best;
  }
  if (best != 0) atomicMax(results + held, best);
}

// The fixed-point sum of `partial_shares` in gpueval.formulas.areas.
extern "C" __global__ void __launch_bounds__(512) partial_areas(
    const __grid_constant__ Steps steps, const __grid_constant__ Reading job) {
  Walker walker(job);
  if (walker.number >= steps.resamples * steps.rankings) return;
  Curve curve(steps, walker.number);
  const Real zero = {0}, limit = {__longlong_as_double(__ldg(job.bounds))};
  Real positives, negatives;
  curve.counts_from(curve.first, curve.first, positives.value, negatives.value);
  FixedSum sum;
  // From the top down, so that a lane can stop where the false positive rate passes the limit.
  for (i64 point = curve.last - walker.place; curve.first < point; point -= job.warps * WARP) {
    if (curve.within_a_tie(point)) continue;
    Cells before(curve, point), after(curve, point - 1);
    Real tpr = divide(before.tp, positives, zero), fpr = divide(before.fp, negatives, zero);
    if (fpr.value >= limit.value) break;
    Real next_tpr = divide(after.tp, positives, zero), next_fpr = divide(after.fp, negatives, zero);
    Real width = least(next_fpr, limit) - fpr;
    Real height = tpr + (next_tpr - tpr) * divide(width, Real{2} * (next_fpr - fpr), zero);
    sum.add(ldexp((divide(width, limit) * height).value, WHOLE_BITS));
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
  Real positives, negatives;
  curve.counts_from(curve.first, curve.first, positives.value, negatives.value);
  i64 point = curve.first;
  for (i64 last = curve.last; point < last;) {
    i64 middle = (point + last) / 2;
    Cells cells(curve, middle);
    bool crossed = k.value > 0 ? (cells.tp + cells.fp).value < k.value
                               : divide(cells.fp, negatives).value <= divide(cells.fn, positives).value;
    if (crossed) last = middle;
    else point = middle + 1;
  }
  Cells here(curve, point), next(curve, point - (point != curve.first));
  Real value = not_a_number();
  if (k.value > 0) {
    Real rows = here.tp + here.fp, next_rows = next.tp + next.fp;
    Real shared = divide((next.tp - here.tp) * (k - rows), next_rows - rows);
    if (next_rows.value >= k.value) value = least(divide(here.tp + shared, k), {1});
  } else {
    Real fpr = divide(here.fp, negatives), next_fpr = divide(next.fp, negatives);
    Real lacking = divide(here.fn, positives) - fpr, beyond = next_fpr - divide(next.fn, positives);
    value = fpr + (next_fpr - fpr) * divide(lacking, lacking + beyond);
  }
  job.results[number] = __double_as_longlong(value.value);
}
