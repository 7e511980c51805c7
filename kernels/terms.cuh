// From integer sums to the terms of an area. The float arithmetic follows gpueval.numerics.areas
// and gpueval.numerics.limbs operation for operation, through intrinsics that are never fused.
#pragma once
#include "values.cuh"

constexpr int WHOLE_BITS = 52, FRACTION_BITS = 20;

struct Pair {
  u64 positives, negatives;
};

// A count from its limbs, lowest first, as `from_limbs` puts it together.
struct JoinedLimbs {
  bool floats;  // whether the weights are
  u64 whole = 0;
  double sum = 0;

  __device__ __forceinline__ explicit JoinedLimbs(bool floats) : floats(floats) {}

  __device__ __forceinline__ void add(int limb, u64 value) {
    constexpr double down = 1.0 / (1 << DIGIT_BITS);
    if (floats) sum = __dadd_rn(__dmul_rn(sum, down), __ull2double_rn(value));
    else whole += value << (DIGIT_BITS * limb);
  }

  __device__ __forceinline__ double count(int low, int limbs) const {
    return floats ? ldexp(sum, DIGIT_BITS * (low + limbs - 1)) : __ull2double_rn(whole);
  }
};

struct FixedSum {
  u64 whole = 0, fraction = 0;

  __device__ __forceinline__ void add(double term) {
    double floored = floor(term);
    whole += __double2ll_rd(floored);
    fraction += __double2ll_rd(__dmul_rn(__dsub_rn(term, floored), 1 << FRACTION_BITS));
  }

  // Adds this thread's sum to two words.
  __device__ __forceinline__ void publish_alone(u64* sums) const {
    if (whole != 0) atomicAdd(sums, whole);
    if (fraction != 0) atomicAdd(sums + 1, fraction);
  }

  // The same for the sums of a whole warp.
  __device__ __forceinline__ void publish(u64* sums) {
    for (int gap = WARP / 2; gap != 0; gap /= 2) {
      whole += __shfl_xor_sync(ALL_LANES, whole, gap);
      fraction += __shfl_xor_sync(ALL_LANES, fraction, gap);
    }
    if (threadIdx.x % WARP == 0) publish_alone(sums);
  }
};

// The sums of one ranking's ROC and PR terms. Unless `Floats`, its counts must be integers, whose
// scales are doubles: a product is then as exact as `ldexp`, and far quicker.
template <bool Floats>
struct AreaTerms {
  FixedSum roc, pr;
  double negatives, gain_scale = 0, below_scale = 0;
  int gain_exponent, below_exponent;

  __device__ __forceinline__ AreaTerms(double positives, double negatives) : negatives(negatives) {
    frexp(positives, &gain_exponent), frexp(negatives, &below_exponent);
    gain_exponent = WHOLE_BITS - gain_exponent, below_exponent = -below_exponent - 1;
    if (!Floats) gain_scale = ldexp(1.0, gain_exponent), below_scale = ldexp(1.0, below_exponent);
  }

  static __device__ __forceinline__ double scaled(double value, int exponent, double scale) {
    return Floats ? ldexp(value, exponent) : __dmul_rn(value, scale);
  }

  // One step, by the counts above it and the counts with it.
  __device__ __forceinline__ void add(
      double tp_before, double fp_before, double tp_after, double fp_after, bool for_roc, bool for_pr) {
    if (__double_as_longlong(tp_after) == __double_as_longlong(tp_before)) return;
    double gain = scaled(__dsub_rn(tp_after, tp_before), gain_exponent, gain_scale);
    if (for_roc) {
      double below = __dadd_rn(__dsub_rn(negatives, fp_after), __dsub_rn(negatives, fp_before));
      roc.add(__dmul_rn(scaled(below, below_exponent, below_scale), gain));
    }
    if (for_pr) pr.add(__dmul_rn(__ddiv_rn(tp_after, __dadd_rn(tp_after, fp_after)), gain));
  }
};
