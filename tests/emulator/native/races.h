// Which accesses to one location are ordered, and which race.
//
// Blocks run one after another, and so do the warps between two barriers. Time is counted in
// phases: a new one begins with each block and after each barrier. The count never restarts, so
// what an earlier launch recorded is stale without being cleared.
#pragma once

#include <cstring>

#include "state.h"

enum class AccessKind { read, write, atomic };

struct Access {
  uint64_t phase : 34;
  uint64_t thread : 10;
  uint64_t warp_syncs : 20;  // How many times its warp had called __syncwarp in that phase.
};

class Clock {
 public:
  void begin_launch() { launch_began_ = ++phase_; }
  void begin_block() { block_began_ = ++phase_; }
  void pass_barrier() { ++phase_; }

  void begin_warp() {
    if (warp_syncs_) memset(last_sync_, 0, sizeof last_sync_);
    warp_syncs_ = 0;
  }

  void sync_lanes(unsigned mask) {
    ++warp_syncs_;
    for (unsigned a = 0; a < warp_size; ++a)
      for (unsigned b = 0; b < warp_size; ++b)
        if (mask >> a & mask >> b & 1) last_sync_[a][b] = warp_syncs_;
  }

  Access now() const { return {phase_, running.thread, warp_syncs_}; }
  uint32_t launch() const { return launch_began_; }
  bool in_this_block(Access access) const { return access.phase >= block_began_; }

  // Whether nothing orders `earlier` before what the running thread does now.
  bool concurrent(Access earlier, bool shared_memory) const {
    if (earlier.phase < block_began_) return !shared_memory && earlier.phase >= launch_began_;
    if (earlier.phase < phase_ || earlier.thread == running.thread) return false;
    if (earlier.thread / warp_size != running.thread / warp_size) return true;
    return last_sync_[running.thread % warp_size][earlier.thread % warp_size] <= earlier.warp_syncs;
  }

 private:
  uint64_t phase_ = 0, launch_began_ = 0, block_began_ = 0;
  unsigned warp_syncs_ = 0;
  unsigned last_sync_[warp_size][warp_size] = {};  // The last __syncwarp that joined two lanes.
};

inline Clock launch_clock;

// One access of each kind to a location.
struct History {
  Access read, write, atomic;

  // Records an access, unless it races: then returns the earlier access that it races with.
  template <AccessKind kind> const Access* record(bool shared_memory) {
    auto concurrent = [=](Access other) { return launch_clock.concurrent(other, shared_memory); };
    if (concurrent(write)) return &write;
    if (kind != AccessKind::read && concurrent(read)) return &read;
    if (kind != AccessKind::atomic && concurrent(atomic)) return &atomic;
    Access& slot = kind == AccessKind::read ? read : kind == AccessKind::write ? write : atomic;
    // A concurrent one is kept: it would race with this thread's next write, and ours would not.
    if (!concurrent(slot)) slot = launch_clock.now();
    return nullptr;
  }

  const char* kind_of(const Access* access) const {
    return access == &read ? "read" : access == &write ? "write" : "atomic";
  }
};
