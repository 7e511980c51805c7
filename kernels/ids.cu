// Numbers the ids of slices and groups. A thread looks one id up among those that are known. Ids
// are compared by the keys that scores have, so -0.0 is 0.0, and any byte but 0 is True.
#include "ids_arguments.cuh"
#include "threads.cuh"

struct Lookup {
  i64 key;
  unsigned place;  // how many known keys are below it

  __device__ __forceinline__ Lookup(const Numbering& job, i64 row) {
    u64 bits = load_bits(job.ids + row * job.stride, job.id_size);
    key = job.ordering.is_bool ? bits != 0 : Bits64::key(sign_extended(bits, job.id_size), job.ordering);
    place = count_while(job.known_count, [&](unsigned i) { return key > __ldg(job.known + i); });
  }
};

extern "C" __global__ void __launch_bounds__(512) list_unknown_ids(const __grid_constant__ Numbering job) {
  i64 row = thread_number();
  if (row >= job.count) return;
  Lookup found(job, row);
  if (found.place < job.known_count && __ldg(job.known + found.place) == found.key) return;
  i64 place = atomicAdd(job.unknown_count, 1ull);
  if (place < job.room) job.unknown[place] = found.key;
}

extern "C" __global__ void __launch_bounds__(512) number_ids(const __grid_constant__ Numbering job) {
  i64 row = thread_number();
  if (row >= job.count) return;
  // Every id is known by now, unless the caller has changed them under us.
  unsigned number = min(Lookup(job, row).place, unsigned(job.known_count - 1));
  if (job.number_size == 2) static_cast<unsigned short*>(job.numbers)[row] = number;
  else static_cast<unsigned*>(job.numbers)[row] = number;
}
