// Keys, labels and weights from raw bits. No float is compared or converted, since CuPy compiles
// with flush-to-zero.
#pragma once

#include "arguments.cuh"

// As in gpueval.inputs.values.Cause.
enum Cause { TRUE_LABEL = 1, WEIGHT, PREDICTED_LABEL, NAN_SCORE, SCORE_RANGE, NO_CAUSE = 255 };

// What a label can be besides a class.
constexpr int IGNORED = -1, BAD = -2, UNSURE = -3;

// As in gpueval.numerics.limbs.
constexpr int DIGIT_BITS = 24, FLOAT_LIMBS = 5, LOWEST_TOP = -45;
constexpr unsigned DIGIT_MASK = (1u << DIGIT_BITS) - 1;

enum : unsigned { WARP = 32, ALL_LANES = ~0u };

__device__ __forceinline__ u64 load_bits(const char* at, int size) {
  if (size == 8) return __ldg(reinterpret_cast<const u64*>(at));
  if (size == 4) return __ldg(reinterpret_cast<const unsigned*>(at));
  if (size == 2) return __ldg(reinterpret_cast<const unsigned short*>(at));
  return __ldg(reinterpret_cast<const unsigned char*>(at));
}

__device__ __forceinline__ i64 sign_extended(u64 bits, int size) {
  int spare = 64 - 8 * size;
  return i64(bits << spare) >> spare;
}

// How many of 0, 1, ..., size - 1 pass a test that holds up to some point: a binary search.
template <class Test>
__device__ __forceinline__ unsigned count_while(unsigned size, Test holds) {
  unsigned passed = 0;
#pragma unroll 1
  for (unsigned left = size + 1; left >= 2; left -= left / 2)
    if (holds(passed + left / 2 - 1)) passed += left / 2;
  return passed;
}

// Scores of one width, and the keys that order them as in gpueval.numerics.keys.
//
// Bits whose top bit is 0 are their own key. With the top bit set, n bits read as the signed
// integer b = (the other bits) - 2^(n-1), and one multiply-add serves every dtype:
//   a float wants -(the other bits), which is -b - 2^(n-1); so -0.0 gets 0, as +0.0 does;
//   an unsigned integer wants b + 2^n; and a signed one wants b.
// Only uint64 does not fit an int64 that way. Flipping its top bit moves it down by 2^63.
template <class BitsType, class Signed, class KeyType>
struct Scores {
  typedef BitsType Bits;
  typedef KeyType Key;

  static __device__ __forceinline__ Key key(Bits bits, const Ordering& ordering) {
    if (sizeof(Bits) == 1 && ordering.is_bool) return bits != 0;
    Key key = Signed(bits);
    if (key < (sizeof(Bits) < 4 ? Key(ordering.zero) : 0))
      key = Key(u64(key) * u64(ordering.scale) + u64(ordering.offset));
    return sizeof(Bits) == 8 ? key ^ Key(ordering.flip) : key;
  }

  static __device__ __forceinline__ Key read(const char* at, const Ordering& ordering) {
    return key(__ldg(reinterpret_cast<const Bits*>(at)), ordering);
  }
};

typedef Scores<unsigned char, signed char, int> Bits8;
typedef Scores<unsigned short, short, int> Bits16;
typedef Scores<unsigned, int, int> Bits32;
typedef Scores<unsigned, int, i64> Integer32;  // a threshold may lie just outside its range
typedef Scores<u64, i64, i64> Bits64;

// The key of a score of any width, for kernels that a sort outweighs.
__device__ __forceinline__ i64 read_key(const char* at, const Inputs& in) {
  if (in.pred.size == 1) return Bits8::read(at, in.ordering);
  return Bits64::key(sign_extended(load_bits(at, in.pred.size), in.pred.size), in.ordering);
}

template <class Key>
__device__ __forceinline__ bool acceptable(Key lowest, Key highest, const Ordering& ordering) {
  return lowest >= Key(ordering.lowest) && highest <= Key(ordering.highest);
}

// What is wrong with scores whose keys span lowest to highest.
template <class Key>
__device__ __forceinline__ int score_cause(Key lowest, Key highest, const Ordering& ordering) {
  if (acceptable(lowest, highest, ordering)) return NO_CAUSE;
  bool nan = lowest < Key(ordering.lowest_number) || highest > Key(ordering.highest_number);
  return nan ? NAN_SCORE : SCORE_RANGE;
}

// A number of any dtype, as magnitude * 2^exponent.
struct Number {
  u64 magnitude;
  int exponent;
  bool negative;  // never for a zero
  bool usable;    // finite and, if an integer, within int64

  __device__ __forceinline__ Number(u64 bits, const View& view) {
    i64 extended = sign_extended(bits, view.size);
    int mantissa = view.mantissa_bits;
    if (mantissa == 0) {
      negative = view.is_signed && extended < 0;
      magnitude = view.is_bool ? bits != 0 : negative ? 0 - u64(extended) : bits;
      exponent = 0;
      usable = view.is_signed || i64(bits) >= 0;
      return;
    }
    // IEEE 754: sign, biased exponent, mantissa. The bias is half the largest exponent, and a
    // biased exponent of 0 means that of 1 with no leading 1 before the mantissa.
    int all_ones = (1 << (8 * view.size - 1 - mantissa)) - 1;
    int biased = int(bits >> mantissa) & all_ones;
    magnitude = (bits & ((1ull << mantissa) - 1)) | u64(biased != 0) << mantissa;
    exponent = max(biased, 1) - all_ones / 2 - mantissa;
    negative = extended < 0 && magnitude != 0;
    usable = biased != all_ones;
  }

  // The position of the leading bit of a number that is not 0.
  __device__ __forceinline__ int leading_bit() const { return exponent + 63 - __clzll(magnitude); }

  // Whether it is a whole number that int64 holds, and if so which.
  __device__ __forceinline__ bool whole(i64& value) const {
    u64 size = magnitude;
    if (size != 0 && exponent != 0) {
      if (leading_bit() < 0 || leading_bit() >= 63) return false;
      if (exponent < 0 && size << (64 + exponent) != 0) return false;
      size = exponent < 0 ? size >> -exponent : size << exponent;
    }
    value = negative ? 0 - size : size;
    return usable;
  }
};

template <class Bits>
__device__ __forceinline__ bool is_ignored(Bits bits, const Shortcuts& known) {
  return (bits & Bits(known.ignore_mask)) == Bits(known.ignore_bits);
}

// A label's class, IGNORED, or UNSURE if it has to be decoded.
template <class Bits>
__device__ __forceinline__ int quick_class(Bits bits, const Shortcuts& known) {
  Bits direct = bits - Bits(known.zero);
  int other = bits == Bits(known.one) ? known.class_of_one : UNSURE;
  return is_ignored(bits, known) ? IGNORED : direct < Bits(known.direct) ? int(direct) : other;
}

// A label's class, IGNORED or BAD.
__device__ __forceinline__ int read_class(
    const char* at, const View& view, const Shortcuts& known, const Inputs& in) {
  u64 bits = load_bits(at, view.size);
  if (view.is_bool) bits = bits != 0;
  int quick = quick_class(bits, known);
  if (quick != UNSURE) return quick;
  i64 value;
  if (!Number(bits, view).whole(value)) return BAD;
  if (!in.values) return u64(value) < u64(in.classes) ? int(value) : BAD;
  int place = 0;  // a binary search
  for (int left = in.classes; left > 1; left -= left / 2)
    if (value > __ldg(in.values + place + left / 2 - 1)) place += left / 2;
  return __ldg(in.values + place) == value ? int(__ldg(in.values + in.classes + place)) : BAD;
}

__device__ __forceinline__ int read_true_class(const char* at, const Inputs& in) {
  return read_class(at, in.truth, in.true_labels, in);
}

// The position of a table's limb 0.
__device__ __forceinline__ int lowest_position(const int* tops, unsigned table) {
  return tops ? tops[table] + LOWEST_TOP - (FLOAT_LIMBS - 1) : 0;
}

// A weight's digits in base 2^24, from the lowest that may not be 0. The default is 1.
struct Weight {
  unsigned digit = 1;
  int limb = 0;
  u64 higher = 0;
  bool valid = true;
  bool present = true;  // above 0, though perhaps too small to have a digit
  unsigned slice = 0;   // where it counts, if the samples of a block differ in that

  __device__ __forceinline__ Weight() {}

  __device__ __forceinline__ Weight(const char* at, const View& view, int low) {
    Number number(load_bits(at, view.size), view);
    valid = number.usable && !number.negative;
    present = number.magnitude != 0;
    // In units of limb 0 the weight is magnitude * 2^shift, and bits below the point are dropped.
    // A positive shift is whole limbs, which are skipped, and an offset within the first digit.
    int shift = number.exponent - DIGIT_BITS * low;
    u64 bits = shift >= 0 ? number.magnitude : shift <= -64 ? 0 : number.magnitude >> -shift;
    unsigned place = max(shift, 0), offset = place % DIGIT_BITS;
    limb = place / DIGIT_BITS;
    digit = unsigned(bits << offset) & DIGIT_MASK;
    higher = bits >> (DIGIT_BITS - offset);
  }

  // Calls use(limb, digit) for each digit that is not 0.
  template <class Use>
  __device__ __forceinline__ void each_digit(int limbs, Use use) const {
    unsigned next = digit;
    u64 rest = higher;
#pragma unroll 1
    for (int at = limb; at < limbs; ++at) {
      if (next != 0) use(at, next);
      if (rest == 0) break;
      next = unsigned(rest) & DIGIT_MASK;
      rest >>= DIGIT_BITS;
    }
  }
};
