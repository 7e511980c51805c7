// What the kernels that CuPy writes expect of NVRTC, beyond native/cuda.h.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define __CUDACC_VER_MAJOR__ 13

// Only named: a kernel that computes with complex numbers does not compile.
namespace thrust {
template <class T> struct complex;
}
using thrust::complex;

struct __half_raw {
  unsigned short x;
};

struct half {
  _Float16 value;
  half() = default;
  template <class Number> half(Number number) : value(static_cast<_Float16>(number)) {}
  half(__half_raw raw) : value(__builtin_bit_cast(_Float16, raw)) {}
  operator float() const { return value; }
  operator __half_raw() const { return __builtin_bit_cast(__half_raw, value); }
};

using __half = half;

inline unsigned short __half_as_ushort(half number) { return __half_raw(number).x; }
inline half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }

struct __nv_bfloat16 {
  unsigned short bits;
  __nv_bfloat16() = default;
  template <class Number> __nv_bfloat16(Number number) {
    unsigned wide = __float_as_uint(float(number));
    // Adding just under half a unit, or exactly half if the last bit is odd, rounds to even.
    bits = number != number ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return __uint_as_float(unsigned(bits) << 16); }
  void operator+=(float other) { *this = float(*this) + other; }
  void operator-=(float other) { *this = float(*this) - other; }
  void operator*=(float other) { *this = float(*this) * other; }
  void operator/=(float other) { *this = float(*this) / other; }
};

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 number) { return number.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) {
  return __builtin_bit_cast(__nv_bfloat16, bits);
}
inline bool __hisnan(float number) { return isnan(number); }
inline bool __hisinf(float number) { return isinf(number); }

inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline int __float_as_int(float number) { return __builtin_bit_cast(int, number); }
inline double rsqrt(double number) { return 1 / sqrt(number); }
