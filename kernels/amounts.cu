// Log loss, Brier score and calibration bins: gpueval/statistics/probabilities.py on the GPU.
//
//   in    probabilities (models, samples[, columns]), their truth, and perhaps weights and slices
//   out   += (limbs, models, slices, cells) 64-bit sums of weight x amount, in fixed point
//
// It runs after `count`, which reports the bad rows, and leaves out the same rows. A team of lanes
// (count.cu has the words) first checks a whole row, and then adds what it holds.
//
// Doubles meet only intrinsics that round exactly and are never fused, in the order that NumPy
// takes, so every amount has the same bits. Doubles are never flushed to zero.
#include "amounts.cuh"
#include "walks.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

// A block's way into its model's tables. Their first cells are summed in shared memory.
template <bool Weighted>
struct Sums {
  const Inputs& in;
  const Summing& job;
  int model;
  unsigned origin;  // the cell, among those of all slices, that is local cell 0

  __device__ __forceinline__ int limbs() const { return Weighted ? job.limbs : 1; }

  __device__ __forceinline__ u64* total(int limb, unsigned cell) const {
    return job.table + (i64(limb) * in.models + model) * in.slices * job.cells + cell;
  }

  __device__ __forceinline__ unsigned* copies(int limb, unsigned local) const {
    return shared_words + (limb * job.local_cells + local) * job.copies;
  }

  __device__ __forceinline__ void add_digit(int limb, unsigned cell, unsigned digit) const {
    if (digit == 0) return;
    u64 for_table = digit;
    if (cell - origin < unsigned(job.local_cells)) {
      unsigned* counter = copies(limb, cell - origin) + (threadIdx.x & (job.copies - 1));
      unsigned sum = atomicAdd(counter, digit) + digit;
      for_table = u64(sum < digit) << 32;  // the table takes the carry of a counter that wraps
    }
    if (for_table != 0) atomicAdd(total(limb, cell), for_table);
  }

  __device__ __forceinline__ void count(unsigned cell, const Weight& weight) const {
    cell += weight.slice * job.cells;
    weight.each_digit(limbs(), [&](int limb, unsigned factor) { add_digit(limb, cell, factor); });
  }

  // Long multiplication. What passes the highest place can only come of rows far from summing to 1.
  __device__ __forceinline__ void add(unsigned cell, const Amount& amount, const Weight& weight) const {
    cell += weight.slice * job.cells;
    weight.each_digit(limbs(), [&](int limb, unsigned factor) {
      u64 carry = 0;
#pragma unroll
      for (int place = 0; place < PLACES; ++place) {
        carry += amount.digit(place) * factor;
        add_digit(limb, cell + place, carry & DIGIT_MASK);
        carry >>= DIGIT_BITS;
      }
      if (carry != 0) atomicAdd(total(limb, cell + PLACES - 1), carry << DIGIT_BITS);
    });
  }

  __device__ __forceinline__ void add_to_bin(int entry, i64 key, int positive, const Weight& weight) const {
    unsigned bin = entry * job.rules.bins + bin_of(key, job.rules);
    count(job.bin_counts + 2 * bin + positive, weight);
    add(job.predicted + PLACES * bin, Amount(probability_of(key, in)), weight);
  }

  // A binary row, or one label of a row.
  __device__ __forceinline__ void add_entry(int entry, i64 key, int truth, const Weight& weight) const {
    double probability = probability_of(key, in), error = __dsub_rn(truth, probability);
    if (job.log_loss >= 0) {
      double of_truth = truth ? probability : __dsub_rn(1.0, probability);
      add(job.log_loss + PLACES * entry, log_loss_of(of_truth, true, job.rules), weight);
    }
    if (job.brier >= 0) add(job.brier + PLACES * entry, Amount(__dmul_rn(error, error)), weight);
    if (job.rules.bins > 0) add_to_bin(entry, key, truth, weight);
  }

  __device__ __forceinline__ void flush() const {
    for (unsigned i = threadIdx.x; i < limbs() * job.local_cells; i += blockDim.x) {
      unsigned limb = i / job.local_cells, local = i % job.local_cells;
      u64 sum = 0;
#pragma unroll 1
      for (unsigned copy = 0; copy < job.copies; ++copy)
        sum += copies(limb, local)[(copy + threadIdx.x) & (job.copies - 1)];
      if (sum != 0) atomicAdd(total(limb, origin + local), sum);
    }
  }
};

// What a lane has seen of a row, and after `join` what its whole team has.
template <class S>
struct RowScan {
  typedef typename S::Key Key;
  bool bad = false;
  Key top = 0;
  int top_class = -1;
  Amount brier;

  __device__ __forceinline__ void read_classes(
      const Inputs& in, const Summing& job, const Sample& row, int lane, int truth) {
    constexpr int V = RUN_LENGTH<typename S::Bits>;
    Cuts<typename S::Bits, V> cuts(row.pred, in.columns);
    for (int number = lane; number < cuts.runs(); number += job.team) {
      int first = cuts.first(number), count = cuts.count(number);
      Run<typename S::Bits, V> run;
      run.load(row.pred + first * in.pred.column_stride, in.pred.column_stride, count);
#pragma unroll
      for (int e = 0; e < V; ++e) {
        Key key = S::key(run[e], in.ordering);
        bad |= !acceptable(key, key, in.ordering);
        if (top_class < 0 || key > top) top = key, top_class = first + e;
        if (job.brier < 0 || bad || e >= count) continue;
        double error = __dsub_rn(probability_of(key, in), first + e == truth ? 1.0 : 0.0);
        Amount square(__dmul_rn(error, error));
        brier.add(square.low, square.high);
      }
    }
  }

  __device__ __forceinline__ void join(int team, bool multiclass) {
    for (int gap = team / 2; gap != 0; gap /= 2) {
      bad |= __shfl_xor_sync(ALL_LANES, int(bad), gap) != 0;
      if (!multiclass) continue;
      Key key = __shfl_xor_sync(ALL_LANES, top, gap);
      int other = __shfl_xor_sync(ALL_LANES, top_class, gap);
      if (other >= 0 && (top_class < 0 || key > top || (key == top && other < top_class)))
        top = key, top_class = other;
      i64 low = __shfl_xor_sync(ALL_LANES, brier.low, gap);
      brier.add(low, __shfl_xor_sync(ALL_LANES, brier.high, gap));
    }
  }
};

// Calls use(column, key, truth) for a lane's labels that are not ignored. A binary row has one.
template <class S, class Use>
__device__ __forceinline__ void each_label(const Inputs& in, const Sample& row, int lane, int team, Use use) {
#pragma unroll 1
  for (int column = lane; column < in.columns; column += team) {
    int truth = read_true_class(row.truth + column * in.truth.column_stride, in);
    if (truth != IGNORED) use(column, S::read(row.pred + column * in.pred.column_stride, in.ordering), truth);
  }
}

template <class S, bool Weighted>
__global__ void __launch_bounds__(512, 1) sum_amounts(const __grid_constant__ Summing job) {
  typedef typename S::Key Key;
  const Inputs& in = job.inputs;
  unsigned sources = in.models * in.cases;
  Source source = Source::numbered(blockIdx.x, in.models, in.cases);
  Worker worker(blockIdx.x / sources, gridDim.x / sources);
  unsigned first_slice = in.by_sample ? 0 : common_slice(source, in);
  Sums<Weighted> sums{in, job, source.model, first_slice * job.cells};
  for (unsigned i = threadIdx.x; i < sums.limbs() * job.local_cells * job.copies; i += blockDim.x)
    shared_words[i] = 0;
  __syncthreads();

  for (RowWalk walk(in, source, worker, job.team); walk.more(); walk.next()) {
    Sample row = Sample::numbered(in, source, walk.real() ? walk.row() : 0);
    unsigned slice = in.by_sample ? read_slice(row.slice, in) : first_slice;
    Weight weight;
    if constexpr (Weighted)
      weight = Weight(row.weight, in.weight, lowest_position(in.tops, source.model * in.slices + slice));
    weight.slice = slice;
    int truth = in.one_vs_rest ? read_true_class(row.truth, in) : 0;
    bool wanted = walk.real() && weight.valid && truth >= 0;

    RowScan<S> scan;
    if (wanted && in.one_vs_rest) scan.read_classes(in, job, row, walk.lane, truth);
    if (wanted && in.multilabel)
      each_label<S>(in, row, walk.lane, job.team, [&](int, Key key, int label) {
        scan.bad |= label == BAD || !acceptable(key, key, in.ordering);
      });
    scan.join(job.team, in.one_vs_rest);
    if (!wanted || scan.bad) continue;

    if (!in.one_vs_rest) {
      each_label<S>(in, row, walk.lane, job.team, [&](int column, Key key, int label) {
        if (label != BAD && acceptable(key, key, in.ordering)) sums.add_entry(column, key, label, weight);
      });
    } else if (walk.lane == 0) {
      if (job.log_loss >= 0) {
        Key key = S::read(row.pred + truth * in.pred.column_stride, in.ordering);
        sums.add(job.log_loss, log_loss_of(probability_of(key, in), true, job.rules), weight);
      }
      if (job.brier >= 0) sums.add(job.brier, scan.brier, weight);
      if (job.rules.bins > 0) sums.add_to_bin(0, scan.top, scan.top_class == truth, weight);
    }
  }
  __syncthreads();
  sums.flush();
}
