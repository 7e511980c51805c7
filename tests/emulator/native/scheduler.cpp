// Runs a launch: blocks in turn, and a block's threads as fibers. Each warp runs as far ahead as
// it can, and blocks, warps and lanes take their turns in a seeded random order.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "fiber.h"
#include "memory.h"
#include "races.h"
#include "runtime.h"

using emulator::Bits;
using emulator::WarpOperation;

namespace {

enum class Status { ready, at_barrier, at_collective, finished };

struct Thread {
  Fiber fiber;
  Status status;
  const void* caller;  // Where it waits.
  int barrier_line;
  WarpOperation operation;
  unsigned mask, source_lane;
  Bits value, result;
};

constexpr Bits garbage = 0xA5A5A5A5A5A5A5A5;

Thread threads[max_threads];
Fiber scheduler;
std::minstd_rand generator;

char* stack_of(unsigned thread) {
  static const size_t guard_bytes = sysconf(_SC_PAGESIZE);
  static char* stacks[max_threads];
  if (!stacks[thread]) {
    void* pages = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, guard_bytes, PROT_NONE);
    stacks[thread] = static_cast<char*>(pages) + guard_bytes;
  }
  return stacks[thread];
}

Bits suspend(Status status) {
  Thread& thread = threads[running.thread];
  thread.status = status;
  switch_fiber(&thread.fiber, &scheduler);
  return thread.result;
}

void thread_main() {
  running.launch->entry(running.launch->arguments);
  suspend(Status::finished);
}

struct Aborted {};

void resume(unsigned thread) {
  running.thread = thread;
  running.accesses = 0;
  running.stack = reinterpret_cast<uintptr_t>(stack_of(thread));
  switch_fiber(&scheduler, &threads[thread].fiber);
  running.stack = 0;
  if (running.launch->fault_kind) throw Aborted();
}

[[noreturn]] void blame(const Thread& thread, const char* kind, const char* format, unsigned who) {
  running.thread = &thread - threads;
  fault(thread.caller, kind, format, who);
}

std::vector<unsigned> indices(unsigned count) {
  std::vector<unsigned> result(count);
  std::iota(result.begin(), result.end(), 0);
  return result;
}

void reorder(std::vector<unsigned>& order) { std::shuffle(order.begin(), order.end(), generator); }

template <class Visit> void for_each_lane(unsigned mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

template <class Predicate> unsigned lanes_where(unsigned mask, Predicate predicate) {
  unsigned result = 0;
  for_each_lane(mask, [&](unsigned lane) { result |= unsigned(predicate(lane)) << lane; });
  return result;
}

// The lanes that `waiter` names and that have not joined it.
unsigned missing_lanes(const Thread* warp, const Thread& waiter) {
  return lanes_where(waiter.mask, [&](unsigned lane) {
    const Thread& other = warp[lane];
    return other.status != Status::at_collective || other.mask != waiter.mask ||
           other.operation != waiter.operation;
  });
}

void complete_collective(Thread* warp, WarpOperation operation, unsigned mask) {
  if (operation == WarpOperation::sync) launch_clock.sync_lanes(mask);
  unsigned ballot = lanes_where(mask, [&](unsigned lane) { return warp[lane].value != 0; });
  for_each_lane(mask, [&](unsigned lane) {
    Thread& thread = warp[lane];
    thread.status = Status::ready;
    if (operation == WarpOperation::shuffle)
      thread.result = mask >> thread.source_lane & 1 ? warp[thread.source_lane].value : garbage;
    else if (operation == WarpOperation::match)
      thread.result = lanes_where(mask, [&](unsigned i) { return warp[i].value == thread.value; });
    else
      thread.result = ballot;
  });
}

// Returns whether any lane can run again.
bool complete_collectives(Thread* warp) {
  bool released = false;
  const Thread* stuck = nullptr;
  for (const Thread* thread = warp; thread < warp + warp_size; ++thread) {
    if (thread->status != Status::at_collective) continue;
    if (missing_lanes(warp, *thread)) {
      stuck = thread;
    } else {
      complete_collective(warp, thread->operation, thread->mask);
      released = true;
    }
  }
  if (stuck && !released)
    blame(*stuck, "warp mask", "lanes 0x%08x are in the mask but never make the same call",
          missing_lanes(warp, *stuck));
  return released;
}

void run_warp(unsigned warp, const std::vector<unsigned>& lane_order) {
  unsigned first = warp * warp_size;
  launch_clock.begin_warp();
  do {
    for (unsigned lane : lane_order)
      if (threads[first + lane].status == Status::ready) resume(first + lane);
  } while (complete_collectives(threads + first));
}

// Returns false once the block has finished.
bool complete_barrier() {
  Thread* end = threads + running.launch->threads;
  Thread* waiter =
      std::find_if(threads, end, [](Thread& t) { return t.status == Status::at_barrier; });
  if (waiter == end) return false;

  unsigned votes = 0;
  for (Thread* other = threads; other < end; ++other) {
    if (other->status == Status::finished)
      blame(*waiter, "divergent barrier", "thread %u returned without it", other - threads);
    if (other->barrier_line != waiter->barrier_line)
      blame(*waiter, "divergent barrier", "thread %u waits at another", other - threads);
    votes += other->value;
  }
  for (Thread* thread = threads; thread < end; ++thread) {
    thread->status = Status::ready;
    thread->result = votes;
  }
  launch_clock.pass_barrier();
  return true;
}

void start_block(unsigned block, unsigned warps) {
  running.block = block;
  launch_clock.begin_block();
  for (unsigned i = 0; i < warps * warp_size; ++i) {
    bool exists = i < running.launch->threads;
    threads[i].status = exists ? Status::ready : Status::finished;
    // Stacks that all began at a page boundary would evict each other from the cache.
    size_t stagger = i % warp_size * 128;
    if (exists) prepare_fiber(&threads[i].fiber, stack_of(i), stack_bytes - stagger, thread_main);
  }
}

void run_grid() {
  std::vector<unsigned> blocks = indices(running.launch->blocks);
  std::vector<unsigned> warps = indices((running.launch->threads + warp_size - 1) / warp_size);
  std::vector<unsigned> lanes = indices(warp_size);
  reorder(blocks);
  for (unsigned block : blocks) {
    start_block(block, warps.size());
    do {
      reorder(warps);
      reorder(lanes);
      for (unsigned warp : warps) run_warp(warp, lanes);
    } while (complete_barrier());
  }
}

}  // namespace

EXPORT void run(Launch* launch) {
  running = {launch};
  generator.seed(launch->seed + 1);
  launch_clock.begin_launch();
  try {
    begin_memory_checks();
    run_grid();
  } catch (Aborted) {
    // The fault is in `launch`. The fibers own nothing, so they are simply abandoned.
  }
}

void fault(const void* caller, const char* kind, const char* format, ...) {
  Launch& launch = *running.launch;
  launch.fault_kind = kind;
  launch.fault_offset = reinterpret_cast<uintptr_t>(caller) - 1 - running.library;
  int used = sprintf(launch.fault_message, "block %u, thread %u: ", running.block, running.thread);
  va_list values;
  va_start(values, format);
  vsnprintf(launch.fault_message + used, sizeof launch.fault_message - used, format, values);
  va_end(values);
  if (running.stack) suspend(Status::finished);  // An exception cannot leave a fiber.
  throw Aborted();
}

dim3 emulator::thread_index() { return {running.thread, 0, 0}; }
dim3 emulator::block_index() { return {running.block, 0, 0}; }
dim3 emulator::block_size() { return {running.launch->threads, 1, 1}; }
dim3 emulator::grid_size() { return {running.launch->blocks, 1, 1}; }

int emulator::block_barrier(int line, bool vote) {
  Thread& thread = threads[running.thread];
  thread.caller = __builtin_return_address(0);
  thread.barrier_line = line;
  thread.value = vote;
  return suspend(Status::at_barrier);
}

Bits emulator::warp_collective(
    WarpOperation operation, unsigned mask, Bits value, unsigned source_lane) {
  Thread& thread = threads[running.thread];
  thread.caller = __builtin_return_address(0);
  if (!(mask >> running.thread % warp_size & 1))
    fault(thread.caller, "warp mask", "0x%08x leaves out the calling lane", mask);
  thread.operation = operation;
  thread.mask = mask;
  thread.value = value;
  thread.source_lane = source_lane;
  return suspend(Status::at_collective);
}
