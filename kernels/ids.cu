// Numbers the ids of slices and groups. A thread looks one id up among those that are known.
// Only an id's bits count here: the host says which bits are equal values, and how they sort.
#include "ids_arguments.cuh"
#include "values.cuh"

template <class Bits>
struct Lookup {
  Bits id;
  unsigned place;  // of the first known id that is not below it, or else of the last one

  __device__ __forceinline__ Lookup(const Numbering& job, i64 row) {
    const Bits* known = static_cast<const Bits*>(job.known);
    id = __ldg(reinterpret_cast<const Bits*>(job.ids + row * job.stride));
    place = count_while(job.known_count - 1, [&](unsigned i) { return id > __ldg(known + i); });
  }
};

template <class Bits>
__global__ void __launch_bounds__(512) list_unknown_ids(const __grid_constant__ Numbering job) {
  i64 row = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= job.count) return;
  Lookup<Bits> found(job, row);
  if (__ldg(static_cast<const Bits*>(job.known) + found.place) != found.id)
    static_cast<Bits*>(job.unknown)[atomicAdd(job.unknown_count, 1ull)] = found.id;
}

template <class Bits>
__global__ void __launch_bounds__(512) number_ids(const __grid_constant__ Numbering job) {
  i64 row = i64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (row >= job.count) return;
  unsigned number = __ldg(job.places + Lookup<Bits>(job, row).place);
  if (job.number_size == 2) static_cast<unsigned short*>(job.numbers)[row] = number;
  else static_cast<unsigned*>(job.numbers)[row] = number;
}
