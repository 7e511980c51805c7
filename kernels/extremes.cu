// Passes that come before counting: the highest label, and the place of the heaviest weight.
#include "loading.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

// The largest of measure(sample) over a block's samples, in every thread. Needs 8 shared bytes.
template <class Measure>
__device__ __forceinline__ u64 largest(const Inputs& in, const Search& search, Measure measure) {
  u64* shared = reinterpret_cast<u64*>(shared_words);
  if (threadIdx.x == 0) *shared = 0;
  __syncthreads();
  unsigned slab = blockIdx.x / search.models, slabs = gridDim.x / search.models;
  u64 most = 0;
  for (unsigned i = slab * blockDim.x + threadIdx.x; i < in.samples; i += slabs * blockDim.x)
    most = max(most, measure(Sample::numbered(in, blockIdx.x % search.models, i)));
  for (int gap = WARP / 2; gap != 0; gap /= 2) most = max(most, __shfl_xor_sync(ALL_LANES, most, gap));
  if (threadIdx.x % WARP == 0) atomicMax(shared, most);
  __syncthreads();
  return *shared;
}

// One more than a label, or 0 for what is no label.
__device__ __forceinline__ u64 classes_needed(u64 bits, const View& view) {
  i64 value;
  return Number(bits, view).whole(value) && value >= 0 ? u64(value) + 1 : 0;
}

// Raises `found` to one more than the highest label.
extern "C" __global__ void __launch_bounds__(512, 3) highest_label(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  u64 most = largest(in, search, [&](const Sample& sample) {
    u64 truth = load_bits(sample.truth, in.truth.size);
    u64 pred = search.with_pred ? load_bits(sample.pred, in.pred.size) : 0;
    u64 needed = classes_needed(truth, in.truth);
    if (search.with_pred) needed = max(needed, classes_needed(pred, in.pred));
    return is_ignored(truth, in.true_labels) ? 0 : needed;
  });
  if (threadIdx.x == 0) atomicMax(search.found, most);
}

// Raises `tops` to the position of the heaviest weight's leading digit, above LOWEST_TOP. Sets
// `found`, if there is one, on meeting a bad weight.
extern "C" __global__ void __launch_bounds__(512, 3) heaviest_weight(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  int top = largest(in, search, [&](const Sample& sample) -> u64 {
    Number weight(load_bits(sample.weight, in.weight.size), in.weight);
    bool can_ignore = !in.multilabel && in.true_labels.ignore_mask != 0;
    if (can_ignore && is_ignored(load_bits(sample.truth, in.truth.size), in.true_labels)) return 0;
    if (!weight.usable || weight.negative) {
      if (search.found) atomicMax(search.found, 1ull);
      return 0;
    }
    return weight.magnitude > 0 ? (weight.leading_bit() - LOWEST_TOP * DIGIT_BITS) / DIGIT_BITS : 0;
  });
  int first = blockIdx.x % search.models, end = search.models == 1 ? in.models : first + 1;
  for (int model = first + threadIdx.x; model < end; model += blockDim.x)
    atomicMax(search.tops + model, top);
}

// Moves a table's limbs down by as many positions as its model's top has risen.
extern "C" __global__ void __launch_bounds__(512) realign_limbs(
    const __grid_constant__ Realignment job) {
  unsigned model = blockIdx.x % job.models;
  unsigned slab = blockIdx.x / job.models, slabs = gridDim.x / job.models;
  int rise = job.tops[model] - job.settled[blockIdx.x];
  if (rise == 0) return;
  __syncthreads();
  if (threadIdx.x == 0) job.settled[blockIdx.x] = job.tops[model];
  i64 limb_stride = i64(job.models) * job.cells;
  for (unsigned cell = slab * blockDim.x + threadIdx.x; cell < job.cells; cell += slabs * blockDim.x) {
    u64* limbs = job.table + i64(model) * job.cells + cell;
    for (int limb = 0; limb < FLOAT_LIMBS; ++limb)
      limbs[limb * limb_stride] = FLOAT_LIMBS > limb + rise ? limbs[(limb + rise) * limb_stride] : 0;
  }
}
