// Passes that come before counting: the highest label, and the place of the heaviest weight.
#include "walks.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

constexpr int RUN = 4;

// The raw bits of a run of samples in an array of any width.
struct Raw {
  u64 of[RUN];

  __device__ __forceinline__ Raw(const char* at, const View& view, int count) {
    with_width(view.size, [&](auto bits) {
      Run<decltype(bits), RUN> run;
      run.load(at, view.sample_strides[2], count);
#pragma unroll
      for (int e = 0; e < RUN; ++e) of[e] = run[e];
    });
  }
};

typedef RunWalk<unsigned char, RUN> Walk;

__device__ __forceinline__ Walk walk_samples(const Inputs& in, const Search& search) {
  unsigned model = blockIdx.x % search.models, share = blockIdx.x / search.models;
  return Walk(in, model, Worker(share, gridDim.x / search.models));
}

// The largest of the threads' values, in every thread. Needs 8 shared bytes.
__device__ __forceinline__ u64 largest_in_block(u64 most) {
  u64* shared = reinterpret_cast<u64*>(shared_words);
  if (threadIdx.x == 0) *shared = 0;
  __syncthreads();
  for (int gap = WARP / 2; gap != 0; gap /= 2) most = max(most, __shfl_xor_sync(ALL_LANES, most, gap));
  if (threadIdx.x % WARP == 0) atomicMax(shared, most);
  __syncthreads();
  return *shared;
}

// Raises `classes` to one more than a label. An integer below it, as most are, needs no decoding.
__device__ __forceinline__ void make_room(u64& classes, u64 bits, const View& view) {
  if (view.mantissa_bits == 0 && bits < classes) return;
  i64 value;
  if (Number(bits, view).whole(value) && value >= 0) classes = max(classes, u64(value) + 1);
}

// Raises `found` to one more than the highest label.
extern "C" __global__ void __launch_bounds__(512, 2) highest_label(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  u64 classes = 0;
  for (Walk walk = walk_samples(in, search); walk.more(); walk.next()) {
    Sample first = walk.first();
    int count = walk.count();
    if (count < 1) continue;
    Raw pred(first.pred, in.pred, count), truth(first.truth, in.truth, count);
#pragma unroll
    for (int e = 0; e < RUN; ++e) {
      if (is_ignored(truth.of[e], in.true_labels)) continue;
      make_room(classes, truth.of[e], in.truth);
      make_room(classes, pred.of[e], in.pred);
    }
  }
  classes = largest_in_block(classes);
  if (threadIdx.x == 0) atomicMax(search.found, classes);
}

// Raises `tops` to the position of the heaviest weight's leading digit, above LOWEST_TOP. Sets
// `found`, if there is one, on meeting a bad weight.
extern "C" __global__ void __launch_bounds__(512, 2) heaviest_weight(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  bool can_ignore = !in.multilabel && in.true_labels.ignore_mask != 0;
  u64 most = 0;
  for (Walk walk = walk_samples(in, search); walk.more(); walk.next()) {
    Sample first = walk.first();
    int count = walk.count();
    if (count < 1) continue;
    Raw weights(first.weight, in.weight, count);
    Raw truth = can_ignore ? Raw(first.truth, in.truth, count) : weights;
#pragma unroll
    for (int e = 0; e < RUN; ++e) {
      if (can_ignore && is_ignored(truth.of[e], in.true_labels)) continue;
      Number weight(weights.of[e], in.weight);
      if (!weight.usable || weight.negative) {
        if (search.found) atomicMax(search.found, 1ull);
      } else if (weight.magnitude > 0) {
        most = max(most, u64((weight.leading_bit() - LOWEST_TOP * DIGIT_BITS) / DIGIT_BITS));
      }
    }
  }
  int top = largest_in_block(most);
  int first = blockIdx.x % search.models, end = search.models == 1 ? in.models : first + 1;
  for (int model = first + threadIdx.x; model < end; model += blockDim.x)
    atomicMax(search.tops + model, top);
}

// Moves a table's limbs down by as many positions as its model's top has risen.
extern "C" __global__ void __launch_bounds__(512) realign_limbs(
    const __grid_constant__ Realignment job) {
  unsigned model = blockIdx.x % job.models;
  unsigned share = blockIdx.x / job.models, shares = gridDim.x / job.models;
  int rise = job.tops[model] - job.settled[blockIdx.x];
  if (rise == 0) return;
  __syncthreads();
  if (threadIdx.x == 0) job.settled[blockIdx.x] = job.tops[model];
  i64 limb_stride = i64(job.models) * job.cells;
  for (unsigned cell = share * blockDim.x + threadIdx.x; cell < job.cells; cell += shares * blockDim.x) {
    u64* limbs = job.table + i64(model) * job.cells + cell;
    for (int limb = 0; limb < FLOAT_LIMBS; ++limb)
      limbs[limb * limb_stride] = FLOAT_LIMBS > limb + rise ? limbs[(limb + rise) * limb_stride] : 0;
  }
}
