// What one probability adds to the tables of gpueval/statistics/probabilities.py.
//
// Doubles meet only intrinsics that round exactly and are never fused, in the order that NumPy
// takes, so every amount has the same bits. Doubles are never flushed to zero.
#pragma once

#include "values.cuh"

[[maybe_unused]] constexpr int PLACES = 5;  // as in gpueval.numerics.amounts

// An amount or a sum of them, which is low + high * 2^48 units of 2^-90. `low` is below 2^48.
struct Amount {
  static constexpr int LOW_BITS = 2 * DIGIT_BITS;
  i64 low = 0;
  u64 high = 0;

  __device__ __forceinline__ Amount() {}

  __device__ __forceinline__ explicit Amount(double value) { add_uncarried(value), carry(); }

  // As `to_words` in gpueval.numerics.amounts. Thousands of these may come before one `carry`.
  __device__ __forceinline__ void add_uncarried(double value) {
    constexpr double COARSE = 0x1.8p10, FINE = 0x1.8p-38;
    double coarse = __dadd_rn(value, COARSE);
    double fine = __dsub_rn(value, __dsub_rn(coarse, COARSE + FINE));
    low += __double_as_longlong(fine) - __double_as_longlong(FINE);
    high += __double_as_longlong(coarse) - __double_as_longlong(COARSE);
  }

  __device__ __forceinline__ void carry() {
    high += u64(low >> LOW_BITS);
    low &= (1ll << LOW_BITS) - 1;
  }

  __device__ __forceinline__ void add(i64 more_low, u64 more_high) {
    low += more_low, high += more_high;
    carry();
  }

  // Its carried digits in base 2^24, lowest first, for each place below PLACES.
  __device__ __forceinline__ u64 digit(int place) const {
    return (place < 2 ? u64(low) : high) >> (place - (place < 2 ? 0 : 2)) * DIGIT_BITS & DIGIT_MASK;
  }
};

// An acceptable key as a number, of at most 1; any other key gives 1. A narrow float's bits are
// moved to where a double has them, which leaves only the exponents' biases to make up for.
template <class Key>
__device__ __forceinline__ double probability_of(Key key, const Inputs& in) {
  int mantissa = in.pred.mantissa_bits;
  if (mantissa == 0) return key == Key(in.ordering.lowest) ? 0.0 : 1.0;
  i64 bias = (1 << (8 * in.pred.size - 2 - mantissa)) - 1;
  u64 one = bias << mantissa;
  u64 bits = sizeof(Key) == 8 ? min(u64(key), one) : min(unsigned(key), unsigned(one));
  double moved = __longlong_as_double(bits << (52 - mantissa));
  return __dmul_rn(moved, __longlong_as_double((2 * 1023 - bias) << 52));
}

// As `negative_log` in gpueval.numerics.logarithm, after raising a value to the least probability.
__device__ __forceinline__ double negative_log(double probability, const LossRules& rules) {
  constexpr int SPARE_BITS = 42;
  constexpr i64 ONE = 1023ll << 52;
  i64 bits = max(__double_as_longlong(probability), rules.least);
  i64 rounded = (bits + (1ll << (SPARE_BITS - 1))) >> SPARE_BITS << SPARE_BITS;
  double value = __longlong_as_double(bits), nearest = __longlong_as_double(rounded);
  double ratio = __ddiv_rn(__dsub_rn(nearest, value), __dadd_rn(nearest, value));
  double series = __dadd_rn(__dmul_rn(__dmul_rn(ratio, ratio), 2.0 / 3), 2.0);
  return __dadd_rn(__dmul_rn(series, ratio), __ldg(rules.logs + ((ONE - rounded) >> SPARE_BITS)));
}

// A multi-class row's log loss is that of its true class, as a positive.
__device__ __forceinline__ Amount log_loss_of(double probability, bool positive, const LossRules& rules) {
  return Amount(negative_log(positive ? probability : __dsub_rn(1.0, probability), rules));
}

// A multi-class row's Brier score is the sum of these over its classes.
__device__ __forceinline__ Amount brier_of(double probability, bool positive) {
  double error = __dsub_rn(probability, positive ? 1.0 : 0.0);
  return Amount(__dmul_rn(error, error));
}

// A score's calibration bin: how many of the inner edges it exceeds.
__device__ __forceinline__ unsigned bin_of(i64 key, const LossRules& rules) {
  return count_while(rules.bins - 1, [&](unsigned edge) { return key > __ldg(rules.edges + edge); });
}
