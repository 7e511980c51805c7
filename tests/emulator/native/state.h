// What the scheduler and the checks share. One launch runs at a time.
#pragma once

#include <cstdint>

#define EXPORT extern "C" __attribute__((visibility("default")))

constexpr unsigned warp_size = 32;
constexpr unsigned max_threads = 1024;
constexpr uintptr_t stack_bytes = 128 * 1024;
constexpr unsigned max_accesses = 1 << 27;  // Python cannot interrupt a launch that hangs.

// Mirrored in executor.py.
struct Launch {
  void (*entry)(const void* const* arguments);
  const void* const* arguments;
  unsigned blocks, threads, dynamic_shared_bytes, device, seed;
  // Set by a fault.
  const char* fault_kind;
  uintptr_t fault_offset;  // Into the kernel's library, for addr2line.
  char fault_message[256];
};

struct Running {
  Launch* launch;
  unsigned block, thread;
  uintptr_t stack;
  uintptr_t library;
  unsigned accesses;  // By this thread, since it last waited for another.
};

inline Running running;

// Ends the launch. `caller` is the return address into the kernel.
[[noreturn]] __attribute__((format(printf, 3, 4))) void fault(
    const void* caller, const char* kind, const char* format, ...);
