// What is read off the points of a curve: the best value under a constraint, a partial area, the
// equal error rate, and the precision of the highest scores. The float arithmetic follows
// gpueval.formulas.readings and gpueval.formulas.counts operation for operation.
#pragma once
#include "ranking_arguments.cuh"
#include "terms.cuh"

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

struct Cells {
  Real tp, fp, fn, tn;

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

// An unsigned integer that orders as the double does, and is never 0.
__device__ __forceinline__ u64 ordered(double value) {
  i64 bits = __double_as_longlong(value);
  return bits < 0 ? ~u64(bits) : u64(bits) | 1ull << 63;
}

// For each bound, the best merit among the points for which it is the tightest that they meet.
struct BestValues {
  const Reading& job;
  u64* results;
  u64 best = 0;
  int held = 0;  // the bound that `best` is for

  // The point's merit, or 0 if it meets no bound. The cells must hold some rows.
  __device__ __forceinline__ u64 merit(Cells cells, bool floats, int& tightest) const {
    if (floats) cells.rescale();
    tightest = 0;
    if (job.constraint >= 0) {
      double rate = cells.metric(job.constraint, {__longlong_as_double(job.squares[1])});
      for (int end = job.width; tightest < end;) {  // counts the bounds below the rate
        int middle = (tightest + end) / 2;
        double bound = __longlong_as_double(__ldg(job.bounds + middle));
        if (job.at_least ? bound <= rate : bound < rate) tightest = middle + 1;
        else end = middle;
      }
      tightest -= job.at_least;
      if (rate != rate || tightest < 0 || tightest == job.width) return 0;
    }
    double value = cells.metric(job.objective, {__longlong_as_double(job.squares[0])});
    return value != value ? 0 : ordered(job.higher_is_better ? value : -value);
  }

  __device__ __forceinline__ void offer(const Cells& cells, bool floats) {
    int tightest;
    u64 found = merit(cells, floats, tightest);
    if (found == 0) return;
    if (tightest != held) publish();
    held = tightest, best = best < found ? found : best;
  }

  __device__ __forceinline__ void publish() {
    if (best != 0) atomicMax(results + held, best), best = 0;
  }
};

// What the rates of a curve's points are shares of.
struct Sides {
  Real positives, negatives;

  // Adds the term of `partial_shares` in gpueval.formulas.areas between two neighbouring points.
  // False if the higher of them is already past the limit.
  __device__ __forceinline__ bool add_share(
      const Cells& before, const Cells& after, Real limit, FixedSum& sum) const {
    const Real zero = {0};
    Real tpr = divide(before.tp, positives, zero), fpr = divide(before.fp, negatives, zero);
    if (fpr.value >= limit.value) return false;
    Real next_tpr = divide(after.tp, positives, zero), next_fpr = divide(after.fp, negatives, zero);
    Real width = least(next_fpr, limit) - fpr;
    Real height = tpr + (next_tpr - tpr) * divide(width, Real{2} * (next_fpr - fpr), zero);
    sum.add(ldexp((divide(width, limit) * height).value, WHOLE_BITS));
    return true;
  }

  // Whether a point lies above the equal error rate or, given a k, takes fewer than k rows.
  __device__ __forceinline__ bool crossed(const Cells& cells, Real k) const {
    if (k.value > 0) return (cells.tp + cells.fp).value < k.value;
    return divide(cells.fp, negatives).value <= divide(cells.fn, positives).value;
  }

  // That rate or the precision of the top k, from the lowest point that crossed and the next below.
  __device__ __forceinline__ Real crossing(const Cells& here, const Cells& next, Real k) const {
    if (k.value > 0) {
      Real rows = here.tp + here.fp, next_rows = next.tp + next.fp;
      Real shared = divide((next.tp - here.tp) * (k - rows), next_rows - rows);
      return next_rows.value >= k.value ? least(divide(here.tp + shared, k), {1}) : not_a_number();
    }
    Real fpr = divide(here.fp, negatives), next_fpr = divide(next.fp, negatives);
    Real lacking = divide(here.fn, positives) - fpr, beyond = next_fpr - divide(next.fn, positives);
    return fpr + (next_fpr - fpr) * divide(lacking, lacking + beyond);
  }
};
