// Answers the calls that g++'s checks for undefined behaviour emit. These know the source's types,
// so they see a uint4 load that the optimiser later splits, and the end of a fixed-size array.
#include "state.h"

#define CALLER __builtin_return_address(0)

EXPORT void __ubsan_handle_type_mismatch_v1_abort(void*, void* address) {
  fault(CALLER, "misaligned", "%p is not aligned for its type", address);
}

EXPORT void __ubsan_handle_out_of_bounds_abort(void*, long index) {
  fault(CALLER, "out of bounds", "index %ld of a fixed-size array", index);
}

EXPORT void __ubsan_handle_shift_out_of_bounds_abort(void*, long, long distance) {
  fault(CALLER, "undefined", "shift by %ld bits", distance);
}

EXPORT void __ubsan_handle_divrem_overflow_abort(void*, long, long) {
  fault(CALLER, "undefined", "integer division by zero, or one that overflows");
}

// A GPU wraps around or saturates, but its compiler may assume that neither happens.
#define DEFINE_OVERFLOW(operation)                                        \
  EXPORT void __ubsan_handle_##operation##_overflow_abort() {             \
    fault(CALLER, "undefined", "overflow in a signed %s", #operation);    \
  }
DEFINE_OVERFLOW(add)
DEFINE_OVERFLOW(sub)
DEFINE_OVERFLOW(mul)
DEFINE_OVERFLOW(negate)

EXPORT void __ubsan_handle_float_cast_overflow_abort() {
  fault(CALLER, "undefined", "a float is cast to an integer type that cannot hold it");
}
