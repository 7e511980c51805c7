// Which samples a thread takes, step by step. Both walks are used as
//
//   for (Walk walk(...); walk.more(); walk.next()) ...
#pragma once

#include "loading.cuh"

// A thread's number among those of all the blocks that share some samples. Warps are dealt to the
// blocks in turn, so that even a little work reaches every multiprocessor.
struct Worker {
  unsigned number, count;

  __device__ __forceinline__ Worker(unsigned share, unsigned shares)
      : number((threadIdx.x / WARP * shares + share) * WARP + threadIdx.x % WARP),
        count(shares * blockDim.x) {}
};

// Cuts `length` values into runs of V. If they are many and start off a 16-byte boundary, the first
// run is `skew` values short, which aligns all the others:
//
//   memory   | . . a b | c d e f | g h i . |      V = 4, skew = 2: runs ab, cdef and ghi
template <class Bits, int V>
struct Cuts {
  int length, skew;

  __device__ __forceinline__ Cuts(const char* start, int length) : length(length) {
    constexpr unsigned bytes = V * sizeof(Bits) < 16 ? V * sizeof(Bits) : 16;
    skew = aligns(length) ? unsigned(reinterpret_cast<u64>(start)) % bytes / sizeof(Bits) : 0;
  }

  static __device__ __forceinline__ bool aligns(int length) { return length >= 8 * V; }

  // Whatever the skew.
  static __device__ __forceinline__ int most_runs(int length) {
    return (unsigned(length) + (aligns(length) ? 2 : 1) * (V - 1)) / V;
  }

  __device__ __forceinline__ int runs() const { return unsigned(length + skew + V - 1) / V; }
  __device__ __forceinline__ int first(int run) const { return max(run * V - skew, 0); }

  __device__ __forceinline__ int count(int run) const {
    return min(run * V - skew + V, length) - first(run);
  }
};

// A run of up to V consecutive samples to each thread. With several spans, the samples are walked
// once for each.
template <class Bits, int V>
class RunWalk {
 public:
  __device__ __forceinline__ RunWalk(const Inputs& in, Source source, Worker worker, int spans = 1)
      : in(in), source(source), step(worker.count), end(in.samples == 0 ? 0 : lines() * spans),
        run(worker.number), start(in, source, 0, 0), cuts(start.pred, in.extents[2]) {
    settle();
  }

  __device__ __forceinline__ bool more() const { return line < end; }
  __device__ __forceinline__ void next() { run += step, settle(); }

  __device__ __forceinline__ Sample first() const { return start.plus(in, cuts.first(run)); }
  // Below 1 for the spare run of a line that needed no short one.
  __device__ __forceinline__ int count() const { return cuts.count(run); }
  __device__ __forceinline__ int span() const { return end == lines() ? 0 : line / lines(); }

  __device__ __forceinline__ unsigned first_row() const {
    return line % lines() * in.extents[2] + cuts.first(run);
  }

 private:
  __device__ __forceinline__ unsigned lines() const { return in.extents[0] * in.extents[1]; }

  // Most inputs are one line, and never pay for these divisions.
  __device__ __forceinline__ void settle() {
    unsigned runs = Cuts<Bits, V>::most_runs(in.extents[2]);
    if (run < runs || runs == 0) return;
    line += run / runs, run %= runs;
    start = Sample(in, source, end == lines() ? line : line % lines(), 0);
    cuts = Cuts<Bits, V>(start.pred, in.extents[2]);
  }

  const Inputs& in;
  Source source;
  unsigned step, end, line = 0, run;
  Sample start;  // of the line
  Cuts<Bits, V> cuts;
};

// A row, or a span of one, to each team. A warp's lanes must all reach its shuffles, so teams past
// the last row stay in step with the others, and are told that their row is not real.
class RowWalk {
 public:
  int lane;  // within the team

  __device__ __forceinline__ RowWalk(
      const Inputs& in, Source source, Worker worker, int team, int spans = 1)
      : lane(threadIdx.x & (team - 1)), in(in), source(source), end(in.samples * spans) {
    int team_bits = __ffs(team) - 1;
    step = worker.count >> team_bits, item = worker.number >> team_bits;
    in_warp = threadIdx.x % WARP >> team_bits;
  }

  __device__ __forceinline__ bool more() const { return item - in_warp < end; }
  __device__ __forceinline__ void next() { item += step; }

  __device__ __forceinline__ bool real() const { return item < end; }
  __device__ __forceinline__ int span() const { return end == in.samples ? 0 : item / in.samples; }
  __device__ __forceinline__ unsigned row() const { return item - span() * in.samples; }

  __device__ __forceinline__ Sample sample() const {
    if (in.samples * in.cases == in.extents[2])  // the one line of most inputs
      return Sample(in, {source.model, 0}, 0, row());
    return Sample::numbered(in, source, row());
  }

 private:
  const Inputs& in;
  Source source;
  unsigned end, step, item, in_warp;
};
