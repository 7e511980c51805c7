// Each row's truth, and the cells that it falls in: gpueval/statistics/ on the GPU, row by row.
//
//   in    a stack that has been checked, so no value is bad, and that has one truth
//   out   lists in the row-major order of the samples, which a bootstrap sorts into an incidence
//
// A cell equal to its table's size stands for none. Slices and weights are left to the caller.
#include "amounts.cuh"
#include "loading.cuh"
#include "outcomes_arguments.cuh"
#include "threads.cuh"

// A float weight as a double. A narrower float's power of two is one that a double holds in full.
__device__ __forceinline__ u64 widened(u64 bits, const View& view) {
  Number number(bits, view);
  if (view.mantissa_bits == 0 || number.magnitude == 0) return number.magnitude;
  if (view.size == 8) return bits;
  double power = __longlong_as_double(i64(number.exponent + 1023) << 52);
  return __double_as_longlong(__dmul_rn(double(unsigned(number.magnitude)), power));
}

// A thread for each label of each sample.
extern "C" __global__ void __launch_bounds__(512) list_truth(const __grid_constant__ TruthList job) {
  const Inputs& in = job.inputs;
  u64 place = thread_number(), number = place / job.labels;
  if (number >= in.samples) return;
  int label = place % job.labels;
  Sample sample = Sample::numbered(in, Source{}, number);
  int truth = read_true_class(sample.truth + label * in.truth.column_stride, in);
  if (truth == IGNORED) job.skipped[place] = 1;
  else job.codes[place] = truth;
  if (job.weights && label == 0 && (truth != IGNORED || in.multilabel))
    job.weights[number] = widened(load_bits(sample.weight, in.weight.size), in.weight);
}

// One model's predictions for one sample, as one lane of the team that shares them sees it.
struct Row {
  const CellList& job;
  const Inputs& in;
  Sample sample;
  i64 number;  // among the rows of all models
  int model, lane;
  bool real;  // a team past the last row reads that row again, to take part in the warp's shuffles

  __device__ __forceinline__ i64 key(int column) const {
    return read_key(sample.pred + column * in.pred.column_stride, in);
  }

  __device__ __forceinline__ int predicted_label() const {
    return read_class(sample.pred, in.pred, in.predicted_labels, in);
  }

  __device__ __forceinline__ static void write(int* amounts, i64 place, const Amount& amount) {
#pragma unroll
    for (int digit = 0; digit < PLACES; ++digit) amounts[place * PLACES + digit] = amount.digit(digit);
  }

  // The calibration bin of one of the row's `entries`. `truth` is 0, 1 or IGNORED.
  __device__ __forceinline__ void write_bin(int entry, int entries, i64 score, int truth) const {
    i64 place = number * entries + entry;
    if (truth == IGNORED) {
      job.bins[place] = 2 * entries * job.losses.bins;
      return;
    }
    int bin = entry * job.losses.bins + bin_of(score, job.losses);
    job.bins[place] = 2 * bin + truth;
    job.predicted[place] = PLACES * bin;
    write(job.predicted_amounts, place, Amount(probability_of(score, in)));
  }

  // A multi-label row, or a binary one as its only label.
  __device__ __forceinline__ void list_labels() const {
    constexpr int KNOWN = 1, WRONG = 2;
    int seen = 0;
    for (int column = lane; real && column < in.columns; column += job.team) {
      i64 place = number * in.columns + column, score = key(column);
      int truth = read_true_class(sample.truth + column * in.truth.column_stride, in);
      if (job.bins) write_bin(column, in.columns, score, truth);
      if (truth == IGNORED) {
        job.decisions[place] = 4 * in.columns;
        continue;
      }
      int decision = job.has_scores ? score > __ldg(job.thresholds + i64(model) * in.columns + column)
                                    : predicted_label();
      job.decisions[place] = 4 * column + 2 * truth + decision;
      seen |= decision == truth ? KNOWN : WRONG;
      if (job.log_loss_amounts)
        write(job.log_loss_amounts, place, log_loss_of(probability_of(score, in), truth, job.losses));
      if (job.brier_amounts) write(job.brier_amounts, place, brier_of(probability_of(score, in), truth));
    }
    for (int gap = job.team / 2; gap != 0; gap /= 2) seen |= __shfl_xor_sync(ALL_LANES, seen, gap);
    if (job.rows && real && lane == 0) job.rows[number] = seen == 0 ? 2 : seen == KNOWN;
  }

  // What a team finds in a multi-class row of scores. Of equal scores, the lowest class wins.
  struct Scan {
    i64 top;
    int top_class;
    int ahead = 0;  // the classes that beat the true one
    Amount brier;
  };

  __device__ __forceinline__ Scan scan(int truth) const {
    Scan found{key(lane), lane};
    i64 of_truth = key(max(truth, 0));
    for (int column = lane; truth != IGNORED && column < in.columns; column += job.team) {
      i64 score = key(column);
      if (score > found.top) found.top = score, found.top_class = column;
      found.ahead += score > of_truth || (score == of_truth && column < truth);
      if (!job.brier_amounts) continue;
      Amount square = brier_of(probability_of(score, in), column == truth);
      found.brier.add(square.low, square.high);
    }
    for (int gap = job.team / 2; gap != 0; gap /= 2) {
      i64 score = __shfl_xor_sync(ALL_LANES, found.top, gap);
      int other = __shfl_xor_sync(ALL_LANES, found.top_class, gap);
      if (score > found.top || (score == found.top && other < found.top_class))
        found.top = score, found.top_class = other;
      found.ahead += __shfl_xor_sync(ALL_LANES, found.ahead, gap);
      i64 low = __shfl_xor_sync(ALL_LANES, found.brier.low, gap);
      found.brier.add(low, __shfl_xor_sync(ALL_LANES, found.brier.high, gap));
    }
    return found;
  }

  __device__ __forceinline__ void list_classes() const {
    int truth = read_true_class(sample.truth, in), classes = in.classes;
    bool ignored = truth == IGNORED;
    Scan found = job.has_scores ? scan(truth) : Scan{0, predicted_label()};
    if (!real || lane != 0) return;
    bool right = found.top_class == truth;
    if (job.has_margins) {
      job.decisions[2 * number] = ignored ? 3 * classes : right ? truth : classes + truth;
      job.decisions[2 * number + 1] = ignored || right ? 3 * classes : 2 * classes + found.top_class;
    } else {
      job.decisions[number] = ignored ? classes * classes : truth * classes + found.top_class;
    }
    for (int k = 0; k < job.top_ks; ++k)
      job.hits[number * job.top_ks + k] = !ignored && found.ahead < __ldg(job.ks + k) ? k : job.top_ks;
    if (job.bins) write_bin(0, 1, found.top, ignored ? IGNORED : right);
    if (ignored) return;
    if (job.log_loss_amounts)
      write(job.log_loss_amounts, number, log_loss_of(probability_of(key(truth), in), true, job.losses));
    if (job.brier_amounts) write(job.brier_amounts, number, found.brier);
  }
};

// A team of lanes for each sample of each model.
extern "C" __global__ void __launch_bounds__(512) list_outcomes(const __grid_constant__ CellList job) {
  const Inputs& in = job.inputs;
  i64 team = thread_number() / job.team;
  i64 number = min(team, i64(in.models) * in.samples - 1);
  int model = number / in.samples;
  Sample sample = Sample::numbered(in, Source{model, 0}, number % in.samples);
  Row row{job, in, sample, number, model, int(threadIdx.x % job.team), number == team};
  if (in.one_vs_rest) row.list_classes();
  else row.list_labels();
}
