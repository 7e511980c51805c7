// Checks every load, store and atomic of a kernel. g++ -fsanitize=thread emits a call before each
// access; we answer those calls ourselves, and libtsan is never linked.
#include "memory.h"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <vector>

#include "races.h"
#include "runtime.h"

alignas(16) thread_local unsigned shared_words[256 * 1024 / sizeof(unsigned)];

struct TlsIndex {
  size_t module, offset;
};
extern "C" void* __tls_get_addr(TlsIndex*);

namespace {

constexpr size_t word_bytes = 4;

// Most accesses cover whole words, so a word has one history until a narrower access splits it.
struct ShadowWord {
  History whole;
  uint32_t split_in_launch;
  uint32_t split_index;
};

struct Region {
  uintptr_t start;
  size_t size;
  unsigned device;
  bool writable;
  bool shared;
  ShadowWord* shadow;  // None if read-only, since reads cannot race.

  bool holds(uintptr_t address, size_t bytes) const {
    return address - start < size && bytes <= size - (address - start);
  }
};

// Shadow is reused from launch to launch, as fresh pages cost more than the checks do.
class ShadowPool {
 public:
  void recycle() { used_ = 0; }

  ShadowWord* take(size_t bytes) {
    if (used_ == buffers_.size()) buffers_.emplace_back();
    Buffer& buffer = buffers_[used_++];
    size_t words = bytes / word_bytes + 1;
    if (buffer.capacity < words) {
      if (buffer.words) munmap(buffer.words, buffer.capacity * sizeof(ShadowWord));
      buffer = {};
      // Not reserved, so that a huge array costs only the pages of it that a kernel touches.
      void* pages = mmap(nullptr, words * sizeof(ShadowWord), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (pages == MAP_FAILED)
        fault(nullptr, "emulator", "no memory to check an array of %zu bytes", bytes);
      buffer = {static_cast<ShadowWord*>(pages), words};
    }
    return buffer.words;
  }

 private:
  struct Buffer {
    ShadowWord* words;
    size_t capacity;
  };
  std::vector<Buffer> buffers_;
  size_t used_ = 0;
};

std::map<uintptr_t, Region> allocations;
std::vector<Region> regions_in_use;
std::vector<std::array<History, word_bytes>> split_words;
ShadowPool shadow_pool;

constexpr const char* name_of(AccessKind kind) {
  return kind == AccessKind::read ? "read" : kind == AccessKind::write ? "write" : "atomic";
}

const Region& start_using(Region region) {
  if (region.writable) region.shadow = shadow_pool.take(region.size);
  return regions_in_use.emplace_back(region);
}

[[noreturn]] void out_of_bounds(uintptr_t address, size_t size, const char* verb, void* caller) {
  Region nearest = {};
  auto consider = [&](const Region& region) {
    auto distance = [=](const Region& r) {
      return std::min(labs(address - r.start), labs(address - r.start - r.size));
    };
    if (distance(region) < distance(nearest)) nearest = region;
  };
  for (const Region& region : regions_in_use) consider(region);
  for (const auto& [start, region] : allocations) consider(region);
  fault(caller, "out of bounds", "%zu-byte %s at offset %ld of %zu bytes of %s memory", size, verb,
        long(address - nearest.start), nearest.size, nearest.shared ? "shared" : "global");
}

__attribute__((noinline)) const Region& first_touch(
    uintptr_t address, size_t size, const char* verb, void* caller) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin() || !std::prev(after)->second.holds(address, size))
    out_of_bounds(address, size, verb, caller);
  const Region& region = std::prev(after)->second;
  if (region.device != running.launch->device)
    fault(caller, "wrong device", "%s of device %u's memory from device %u", verb, region.device,
          running.launch->device);
  return start_using(region);
}

inline const Region& find_region(uintptr_t address, size_t size, const char* verb, void* caller) {
  for (const Region& region : regions_in_use)
    if (region.holds(address, size)) return region;
  return first_touch(address, size, verb, caller);
}

History* byte_histories(ShadowWord& word) {
  if (word.split_in_launch != launch_clock.launch()) {
    word.split_in_launch = launch_clock.launch();
    word.split_index = split_words.size();
    split_words.emplace_back().fill(word.whole);
  }
  return split_words[word.split_index].data();
}

template <AccessKind kind>
inline void record(History& history, const Region& region, size_t offset, void* caller) {
  if (const Access* other = history.record<kind>(region.shared)) {
    const char* space = region.shared ? "shared" : "global";
    if (!launch_clock.in_this_block(*other))
      fault(caller, "race", "%s of global byte %zu against another block's %s", name_of(kind),
            offset, history.kind_of(other));
    fault(caller, "race", "%s of %s byte %zu against thread %u's %s", name_of(kind), space, offset,
          unsigned(other->thread), history.kind_of(other));
  }
  if (region.shared && !launch_clock.in_this_block(history.write))
    fault(caller, "uninitialised", "%s of shared byte %zu, which no thread has written yet",
          name_of(kind), offset);
}

template <AccessKind kind>
void check(const void* pointer, size_t size, size_t alignment, void* caller) {
  auto address = reinterpret_cast<uintptr_t>(pointer);
  if (address & (alignment - 1))
    fault(caller, "misaligned", "%zu-byte %s at %p", size, name_of(kind), pointer);
  if (++running.accesses == max_accesses)
    fault(caller, "endless loop", "%u memory accesses with no barrier or return", max_accesses);
  if (address - running.stack < stack_bytes) return;

  const Region& region = find_region(address, size, name_of(kind), caller);
  size_t offset = address - region.start;
  if (!region.writable) {
    if (kind == AccessKind::read) return;
    fault(caller, "read-only", "%s at offset %zu of a read-only array", name_of(kind), offset);
  }
  for (size_t end = offset + size; offset < end;) {
    ShadowWord& word = region.shadow[offset / word_bytes];
    bool covers_word = offset % word_bytes == 0 && end - offset >= word_bytes;
    if (covers_word && word.split_in_launch != launch_clock.launch()) {
      record<kind>(word.whole, region, offset, caller);
      offset += word_bytes;
    } else {
      record<kind>(byte_histories(word)[offset % word_bytes], region, offset, caller);
      offset += 1;
    }
  }
}

// Where a kernel's library keeps its constants and, as thread-local data, its static __shared__.
struct Library {
  uintptr_t entry, start, size, tls_module, tls_size;
};

Library library_of(const void* entry) {
  auto visit = [](dl_phdr_info* info, size_t, void* result) -> int {
    Library& library = *static_cast<Library*>(result);
    library = {library.entry, info->dlpi_addr, 0, info->dlpi_tls_modid, 0};
    for (int i = 0; i < info->dlpi_phnum; ++i) {
      const auto& segment = info->dlpi_phdr[i];
      if (segment.p_type == PT_LOAD) library.size = segment.p_vaddr + segment.p_memsz;
      if (segment.p_type == PT_TLS) library.tls_size = segment.p_memsz;
    }
    return library.entry - library.start < library.size;
  };
  Library library = {reinterpret_cast<uintptr_t>(entry)};
  dl_iterate_phdr(visit, &library);
  return library;
}

void use_shared(void* start, size_t size) {
  start_using({reinterpret_cast<uintptr_t>(start), size, 0, /*writable=*/true, /*shared=*/true});
}

}  // namespace

void begin_memory_checks() {
  regions_in_use.clear();
  split_words.clear();
  shadow_pool.recycle();

  Library library = library_of(reinterpret_cast<void*>(running.launch->entry));
  running.library = library.start;
  use_shared(shared_words, running.launch->dynamic_shared_bytes);
  if (library.tls_size) {
    TlsIndex first_byte = {library.tls_module, 0};
    use_shared(__tls_get_addr(&first_byte), library.tls_size);
  }
  start_using({library.start, library.size});
}

EXPORT size_t static_shared_bytes(const void* entry) { return library_of(entry).tls_size; }

EXPORT void add_allocation(uintptr_t start, size_t size, unsigned device, bool writable) {
  allocations[start] = {start, size, device, writable};
}

EXPORT void remove_allocation(uintptr_t start) { allocations.erase(start); }

emulator::Bits emulator::begin_atomic(const void* address, unsigned size) {
  check<AccessKind::atomic>(address, size, size, __builtin_return_address(0));
  Bits value = 0;
  memcpy(&value, address, size);
  return value;
}

void emulator::finish_atomic(void* address, unsigned size, Bits value) {
  memcpy(address, &value, size);
}

// g++ also uses the 16-byte hooks for structs aligned to 8. undefined.cpp checks vector types.
#define DEFINE_HOOK(kind, size)                                                             \
  EXPORT __attribute__((flatten)) void __tsan_##kind##size(void* address) {                 \
    check<AccessKind::kind>(address, size, std::min(size, 8), __builtin_return_address(0)); \
  }
#define DEFINE_HOOKS(kind)                                                  \
  DEFINE_HOOK(kind, 1)                                                      \
  DEFINE_HOOK(kind, 2)                                                      \
  DEFINE_HOOK(kind, 4)                                                      \
  DEFINE_HOOK(kind, 8)                                                      \
  DEFINE_HOOK(kind, 16)                                                     \
  EXPORT void __tsan_##kind##_range(void* address, size_t size) {           \
    check<AccessKind::kind>(address, size, 1, __builtin_return_address(0)); \
  }

DEFINE_HOOKS(read)
DEFINE_HOOKS(write)

// Kernels are linked with --wrap, so that a copy that g++ leaves as a call is checked too.
EXPORT void* __wrap_memcpy(void* to, const void* from, size_t size) {
  if (size == 0) return to;
  check<AccessKind::read>(from, size, 1, __builtin_return_address(0));
  check<AccessKind::write>(to, size, 1, __builtin_return_address(0));
  return memcpy(to, from, size);
}

EXPORT void __tsan_init() {}
