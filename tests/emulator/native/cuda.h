// CUDA's keywords and intrinsics for g++. Add an intrinsic here when a kernel first needs it.
#pragma once

#include "runtime.h"

#define __global__ inline  // Only the kernel that is asked for gets compiled.
#define __device__
#define __host__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __restrict__  // Otherwise g++ may keep a value in a register across a barrier.
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local  // The one storage class that is legal with and without `extern`.

#define threadIdx (emulator::thread_index())
#define blockIdx (emulator::block_index())
#define blockDim (emulator::block_size())
#define gridDim (emulator::grid_size())
constexpr int warpSize = 32;

using size_t = decltype(sizeof(0));

struct __align__(8) uint2 {
  unsigned x, y;
};
struct __align__(16) uint4 {
  unsigned x, y, z, w;
};
struct __align__(16) ulonglong2 {
  unsigned long long x, y;
};
inline uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

namespace emulator {

template <unsigned Size> struct UnsignedOf;
template <> struct UnsignedOf<1> { using type = unsigned char; };
template <> struct UnsignedOf<2> { using type = unsigned short; };
template <> struct UnsignedOf<4> { using type = unsigned; };
template <> struct UnsignedOf<8> { using type = unsigned long long; };

template <class T> __forceinline__ Bits to_bits(T value) {
  return __builtin_bit_cast(typename UnsignedOf<sizeof(T)>::type, value);
}
template <class T> __forceinline__ T from_bits(Bits bits) {
  return __builtin_bit_cast(T, static_cast<typename UnsignedOf<sizeof(T)>::type>(bits));
}

// Takes no part in deduction, so `atomicAdd(unsigned*, 1)` converts as CUDA's overloads do.
template <class T> struct Identity { using type = T; };
template <class T> using Operand = typename Identity<T>::type;

__forceinline__ unsigned lane() { return threadIdx.x % warpSize; }
__forceinline__ unsigned first_lane_of_segment(int width) { return lane() & ~(width - 1); }

template <class T> __forceinline__ T shuffle(unsigned mask, T value, unsigned source_lane) {
  return from_bits<T>(warp_collective(WarpOperation::shuffle, mask, to_bits(value), source_lane));
}

template <class T, class Update> __forceinline__ T atomic(T* address, Update update) {
  T old = from_bits<T>(begin_atomic(address, sizeof(T)));
  finish_atomic(address, sizeof(T), to_bits<T>(update(old)));
  return old;
}

// The hardware saturates where C++ is undefined, and turns NaN into the lowest value.
inline long long saturate(double whole) {
  constexpr long long highest = __LONG_LONG_MAX__;
  if (whole >= 0x1p63) return highest;
  return whole >= -0x1p63 ? static_cast<long long>(whole) : -highest - 1;
}

}  // namespace emulator

// Arithmetic

template <class A, class B> __forceinline__ auto min(A a, B b) -> decltype(a + b) {
  return b < a || a != a ? b : a;  // A NaN loses, as in fmin.
}
template <class A, class B> __forceinline__ auto max(A a, B b) -> decltype(a + b) {
  return b > a || a != a ? b : a;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return (emulator::Bits(a) * b) >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (static_cast<unsigned __int128>(a) * b) >> 64;
}

extern "C" {
double floor(double) noexcept;
double ldexp(double, int) noexcept;
double frexp(double, int*) noexcept;
double scalbn(double, int) noexcept;
void* memcpy(void*, const void*, size_t) noexcept;
}

inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __dsqrt_rn(double a) { return __builtin_sqrt(a); }
inline double __ll2double_rn(long long x) { return x; }
inline double __ull2double_rn(unsigned long long x) { return x; }
inline long long __double2ll_rz(double x) { return emulator::saturate(__builtin_trunc(x)); }
inline long long __double2ll_rd(double x) { return emulator::saturate(__builtin_floor(x)); }
inline long long __double2ll_rn(double x) { return emulator::saturate(__builtin_rint(x)); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

// Memory

template <class T> __forceinline__ T __ldg(const T* address) { return *address; }

template <class T> __forceinline__ T atomicAdd(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return old + value; });
}
template <class T> __forceinline__ T atomicSub(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return old - value; });
}
template <class T> __forceinline__ T atomicMin(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return min(old, value); });
}
template <class T> __forceinline__ T atomicMax(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return max(old, value); });
}
template <class T> __forceinline__ T atomicOr(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return old | value; });
}
template <class T> __forceinline__ T atomicExch(T* address, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T) { return value; });
}
template <class T>
__forceinline__ T atomicCAS(T* address, emulator::Operand<T> expected, emulator::Operand<T> value) {
  return emulator::atomic(address, [=](T old) { return old == expected ? value : old; });
}

inline void __threadfence() {}  // Fibers see one another's writes at once.

// Blocks. A barrier is known by its line, since the compiler may duplicate the call.

__forceinline__ void __syncthreads(int line = __builtin_LINE()) {
  emulator::block_barrier(line, false);
}
__forceinline__ int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
  return emulator::block_barrier(line, predicate) != 0;
}

// Warps

__forceinline__ void __syncwarp(unsigned mask = ~0u) {
  emulator::warp_collective(emulator::WarpOperation::sync, mask, 0, 0);
}
__forceinline__ unsigned __ballot_sync(unsigned mask, int predicate) {
  return emulator::warp_collective(emulator::WarpOperation::ballot, mask, predicate != 0, 0);
}
__forceinline__ int __any_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__forceinline__ int __all_sync(unsigned mask, int predicate) {
  return __ballot_sync(mask, predicate) == mask;
}
template <class T> __forceinline__ unsigned __match_any_sync(unsigned mask, T value) {
  using namespace emulator;
  return warp_collective(WarpOperation::match, mask, to_bits(value), 0);
}

template <class T>
__forceinline__ T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  using namespace emulator;
  return shuffle(mask, value, first_lane_of_segment(width) + (source & (width - 1)));
}
template <class T>
__forceinline__ T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  using namespace emulator;
  unsigned source = lane() + delta % warpSize;
  return shuffle(mask, value, source < first_lane_of_segment(width) + width ? source : lane());
}
template <class T>
__forceinline__ T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  using namespace emulator;
  int source = lane() - delta % warpSize;
  return shuffle(mask, value, source >= int(first_lane_of_segment(width)) ? source : lane());
}
template <class T>
__forceinline__ T __shfl_xor_sync(unsigned mask, T value, int flip, int width = warpSize) {
  using namespace emulator;
  unsigned source = (lane() ^ flip) % warpSize;
  return shuffle(mask, value, source < first_lane_of_segment(width) + width ? source : lane());
}
