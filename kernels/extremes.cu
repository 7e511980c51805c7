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

// A block's part of the search.
struct Part {
  Source source;
  Worker worker;

  __device__ __forceinline__ Part(const Inputs& in, const Search& search)
      : source(Source::numbered(blockIdx.x, search.models, in.cases)),
        worker(blockIdx.x / (search.models * in.cases), gridDim.x / (search.models * in.cases)) {}
};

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

// Raises `classes` to one more than a label. Returns whether lower bits can hold no higher label,
// as is so for any label but -0.0.
__device__ __forceinline__ bool make_room(u64& classes, u64 bits, const View& view) {
  i64 value;
  if (!Number(bits, view).whole(value) || value < 0) return false;
  classes = max(classes, u64(value) + 1);
  return value != 0 || bits == 0;
}

// The same for the labels of a run that have their bit in `kept`. The highest bits mostly settle it.
template <class Bits, int V>
__device__ __forceinline__ void make_room(
    u64& classes, const Run<Bits, V>& run, unsigned kept, const char* at, const View& view) {
  decltype(Bits() + 0u) highest = 0;
#pragma unroll
  for (int e = 0; e < V; ++e)
    if (kept >> e & 1) highest = max(highest, run[e] + 0u);
  if (kept == 0 || make_room(classes, highest, view)) return;
  for (; kept != 0; kept &= kept - 1)  // each set bit, lowest first
    make_room(classes, load_bits(at + (__ffs(kept) - 1) * view.sample_strides[2], view.size), view);
}

// Raises `found` to one more than the highest label.
template <class S>
__global__ void __launch_bounds__(512, 2) highest_label(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  typedef typename S::Bits Bits;
  constexpr int V = RUN_LENGTH<Bits>;
  Part part(in, search);
  u64 classes = 0;
  for (RunWalk<Bits, V> walk(in, part.source, part.worker); walk.more(); walk.next()) {
    Sample first = walk.first();
    int count = walk.count();
    if (count < 1) continue;
    Run<Bits, V> pred;
    pred.load(first.pred, in.pred.sample_strides[2], count);
    unsigned kept = 0;
    with_width(in.truth.size, [&](auto bits) {
      // Wider truth comes in pieces, which keeps it within the registers.
      constexpr int T = RUN_LENGTH<decltype(bits)> < V ? RUN_LENGTH<decltype(bits)> : V;
      i64 stride = in.truth.sample_strides[2];
#pragma unroll 1
      for (int done = 0; done < (T == V ? 1 : count); done += T) {
        const char* at = first.truth + done * stride;
        int length = min(T, count - done);
        Run<decltype(bits), T> truth;
        truth.load(at, stride, length);
        unsigned piece = (1u << length) - 1;
        if (in.true_labels.ignore_mask != 0) {
#pragma unroll
          for (int e = 0; e < T; ++e)
            if (is_ignored(truth[e] + 0u, in.true_labels)) piece &= ~(1u << e);
        }
        make_room(classes, truth, piece, at, in.truth);
        kept |= piece << done;
      }
    });
    make_room(classes, pred, kept, walk.first().pred, in.pred);
  }
  classes = largest_in_block(classes);
  if (threadIdx.x == 0) atomicMax(search.found, classes);
}

// Calls use(sample, top) for each weight above 0, with the position of its leading digit above
// LOWEST_TOP. Sets `found`, if there is one, on meeting a bad weight.
template <class Use>
__device__ __forceinline__ void each_top(
    const Inputs& in, const Search& search, const Part& part, Use use) {
  bool can_ignore = !in.multilabel && in.true_labels.ignore_mask != 0;
  for (RunWalk<unsigned char, RUN> walk(in, part.source, part.worker); walk.more(); walk.next()) {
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
        int top = (weight.leading_bit() - LOWEST_TOP * DIGIT_BITS) / DIGIT_BITS;
        use(first.plus(in, min(e, count - 1)), top);
      }
    }
  }
}

// Raises a slice's top in every `step`-th model that the part stands for, from its `first`.
__device__ __forceinline__ void raise_tops(
    const Inputs& in, const Search& search, const Part& part, unsigned slice, int top, int first = 0,
    int step = 1) {
  int end = search.models == 1 ? in.models : part.source.model + 1;
  for (int model = part.source.model + first; model < end; model += step)
    atomicMax(search.tops + model * in.slices + slice, top);
}

// Raises `tops` to the top of the heaviest weight, where a block's samples are all in one slice.
extern "C" __global__ void __launch_bounds__(512, 2) heaviest_weight(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  Part part(in, search);
  int most = 0;
  each_top(in, search, part, [&](const Sample&, int top) { most = max(most, top); });
  most = largest_in_block(most);
  raise_tops(in, search, part, common_slice(part.source, in), most, threadIdx.x, blockDim.x);
}

// The same where they are not. The first slices gather their tops in shared memory.
extern "C" __global__ void __launch_bounds__(512, 2) heaviest_weights(
    const __grid_constant__ Inputs in, const __grid_constant__ Search search) {
  Part part(in, search);
  unsigned local = search.local_slices;
  for (unsigned slice = threadIdx.x; slice < local; slice += blockDim.x) shared_words[slice] = 0;
  __syncthreads();
  each_top(in, search, part, [&](const Sample& sample, int top) {
    unsigned slice = read_slice(sample.slice, in);
    if (slice < local) atomicMax(shared_words + slice, unsigned(top));
    else raise_tops(in, search, part, slice, top);
  });
  __syncthreads();
  for (unsigned slice = threadIdx.x; slice < local; slice += blockDim.x)
    if (shared_words[slice] != 0) raise_tops(in, search, part, slice, shared_words[slice]);
}

// Moves a table's limbs down by as many positions as its top has risen.
extern "C" __global__ void __launch_bounds__(512) realign_limbs(
    const __grid_constant__ Realignment job) {
  unsigned table = blockIdx.x % job.tables;
  unsigned share = blockIdx.x / job.tables, shares = gridDim.x / job.tables;
  int rise = job.tops[table] - job.settled[blockIdx.x];
  if (rise == 0) return;
  __syncthreads();
  if (threadIdx.x == 0) job.settled[blockIdx.x] = job.tops[table];
  i64 limb_stride = i64(job.tables) * job.cells;
  for (unsigned cell = share * blockDim.x + threadIdx.x; cell < job.cells; cell += shares * blockDim.x) {
    u64* limbs = job.table + i64(table) * job.cells + cell;
    for (int limb = 0; limb < FLOAT_LIMBS; ++limb)
      limbs[limb * limb_stride] = FLOAT_LIMBS > limb + rise ? limbs[(limb + rise) * limb_stride] : 0;
  }
}
