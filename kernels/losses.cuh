// Sums the log loss, the Brier score and the calibration bins while a role counts its decisions.
//
// Their cells lie in the role's own table, so they share its tiles, slices and local counters. An
// entry is a label, or the whole of a binary or multi-class row. It has those of these that are
// wanted, where an amount is PLACES cells, one for each of its digits:
//
//   | log loss | Brier | negatives and positives of each bin | probabilities of each bin |
#pragma once

#include "amounts.cuh"
#include "split_rows.cuh"

// Calls use(limb, place, digit) for the digits of weight x amount, by long multiplication.
template <class Use>
__device__ __forceinline__ void each_digit(
    const Amount& amount, const Weight& weight, int limbs, Use use) {
  weight.each_digit(limbs, [&](int limb, unsigned factor) {
    u64 carry = 0;
#pragma unroll
    for (int place = 0; place < PLACES; ++place) {
      carry += amount.digit(place) * factor;
      u64 digit = place + 1 < PLACES ? carry & DIGIT_MASK : carry;
      if (digit != 0) use(limb, place, digit);
      carry >>= DIGIT_BITS;
    }
  });
}

// A thread's latest amounts, for as long as they are all for one cell. With no weights and no
// slices, a binary or multi-class loss thus stays in registers to the end of the walk.
struct RunningSum {
  Amount amount;
  unsigned cell = 0, slice = 0;
};

template <bool Weighted, bool Sliced>
struct SummingBlock : Block<Weighted, Sliced> {
  typedef Block<Weighted, Sliced> Plain;
  using Plain::Plain, Plain::in, Plain::job;
  static constexpr bool SUMS = true;

  mutable RunningSum log_loss, brier;

  // A label of a row, or a binary row. `start` is its column's first cell.
  template <class Key>
  __device__ __forceinline__ void add_entry(
      unsigned start, Key key, bool positive, const Weight& weight) const {
    const Losses& losses = job.losses;
    double probability = probability_of(key, in);
    if (losses.log_loss >= 0)
      keep(log_loss, start + losses.log_loss, log_loss_of(probability, positive, losses.rules), weight);
    if (losses.brier >= 0) keep(brier, start + losses.brier, brier_of(probability, positive), weight);
    if (losses.rules.bins != 0) add_to_bin(start, key, positive, weight);
  }

  // Cancels an `add_entry`, as `take_back` does an `add`.
  __device__ __forceinline__ void take_back_entry(
      unsigned start, i64 key, bool positive, const Weight& weight) const {
    auto subtract = [&](unsigned cell, const Amount& amount) {
      each_digit(amount, weight, this->limbs(), [&](int limb, int place, u64 digit) {
        atomicAdd(this->total(limb, weight.slice, start + cell + place), 0 - digit);
      });
    };
    const Losses& losses = job.losses;
    double probability = probability_of(key, in);
    if (losses.log_loss >= 0)
      subtract(losses.log_loss, log_loss_of(probability, positive, losses.rules));
    if (losses.brier >= 0) subtract(losses.brier, brier_of(probability, positive));
    if (losses.rules.bins == 0) return;
    unsigned bin = bin_of(key, losses.rules);
    this->take_back(start + losses.bins + 2 * bin + positive, weight);
    subtract(losses.predicted + PLACES * bin, Amount(probability));
  }

  // A multi-class row with good scores, and the sum of their squares.
  template <class Key>
  __device__ __forceinline__ void add_row(
      Key true_key, Key top_key, bool right, Amount squares, const Weight& weight) const {
    const Losses& losses = job.losses;
    double of_truth = probability_of(true_key, in);
    if (losses.log_loss >= 0)
      keep(log_loss, losses.log_loss, log_loss_of(of_truth, true, losses.rules), weight);
    if (losses.brier >= 0) {
      // The scan took every class as a negative, which spares each score a test.
      Amount taken = brier_of(of_truth, false), due = brier_of(of_truth, true);
      squares.add(due.low - taken.low, due.high - taken.high);
      keep(brier, losses.brier, squares, weight);
    }
    if (losses.rules.bins != 0) add_to_bin(0, top_key, right, weight);
  }

  // Each thread calls this after its walk.
  __device__ __forceinline__ void post_running_sums() const { post(log_loss), post(brier); }

 private:
  template <class Key>
  __device__ __forceinline__ void add_to_bin(
      unsigned start, Key key, bool positive, const Weight& weight) const {
    unsigned bin = bin_of(key, job.losses.rules);
    this->add(start + job.losses.bins + 2 * bin + positive, weight);
    post(start + job.losses.predicted + PLACES * bin, Amount(probability_of(key, in)), weight);
  }

  __device__ __forceinline__ void keep(
      RunningSum& sum, unsigned cell, const Amount& amount, const Weight& weight) const {
    if (Weighted) return post(cell, amount, weight);
    bool may_overflow = (sum.amount.high | amount.high) >> 63;
    if (cell != sum.cell || weight.slice != sum.slice || may_overflow) {
      post(sum);
      sum = {Amount(), cell, weight.slice};
    }
    sum.amount.add(amount.low, amount.high);
  }

  __device__ __forceinline__ void post(const RunningSum& sum) const {
    Weight one;
    one.slice = sum.slice;
    post(sum.cell, sum.amount, one);
  }

  __device__ __forceinline__ void post(unsigned cell, const Amount& amount, const Weight& weight) const {
    unsigned local = this->local_cell(cell, weight.slice);
    each_digit(amount, weight, this->limbs(), [&](int limb, int place, u64 digit) {
      // Only the highest place can be too large for a counter, and only in rows that sum far past 1.
      unsigned counter = digit >> 32 != 0 || local >= this->nowhere() ? this->nowhere() : local + place;
      this->add_digit(limb, weight.slice, cell + place, counter, digit);
    });
  }
};

// The squares of a split row meet in its record. They are handed in before their part arrives.
__device__ __forceinline__ void hand_in(RowRecord* record, const Amount& squares) {
  atomicAdd(&record->squares[0], u64(squares.low));
  atomicAdd(&record->squares[1], squares.high);
}

// For the last part to arrive. Leaves the record at zero.
__device__ __forceinline__ Amount take_squares(RowRecord* record) {
  Amount all;
  all.add(atomicExch(&record->squares[0], 0ull), atomicExch(&record->squares[1], 0ull));
  return all;
}
