// From the caller's arrays to registers: where a sample lies, and runs of neighbouring values.
// Any dtype and strides can be read; whole, aligned runs come in 16-byte loads.
#pragma once

#include "values.cuh"

// Whose samples a block reads: a model's, and perhaps only those of one case.
struct Source {
  int model, case_number;

  // Counts through the models, and then through the cases.
  static __device__ __forceinline__ Source numbered(unsigned number, unsigned models, unsigned cases) {
    return {int(number % models), cases == 1 ? 0 : int(number / models % cases)};
  }
};

__device__ __forceinline__ unsigned read_slice(const char* at, const Inputs& in) {
  if (in.slice.size == 2) return __ldg(reinterpret_cast<const unsigned short*>(at));
  return __ldg(reinterpret_cast<const unsigned*>(at));
}

// The slice that all of a source's samples are in, where `by_sample` is 0.
__device__ __forceinline__ unsigned common_slice(Source source, const Inputs& in) {
  if (in.slice.size == 0 || in.samples == 0) return 0;
  return read_slice(in.slice.data + source.case_number * in.slice.sample_strides[0], in);
}

// The address of one sample of one model in each array.
struct Sample {
  const char *truth, *pred, *weight, *slice;

  // A line is the samples along the last axis. `line` counts through the two axes before it.
  __device__ __forceinline__ Sample(const Inputs& in, Source source, unsigned line, unsigned place) {
    unsigned outer = in.extents[0] == 1 ? 0 : line / unsigned(in.extents[1]);
    unsigned middle = line - outer * in.extents[1];
    outer += source.case_number;
    auto address = [&](const View& view) {
      const i64* strides = view.sample_strides;
      const char* at = view.data + source.model * view.model_stride + place * strides[2];
      return (line | source.case_number) == 0 ? at : at + outer * strides[0] + middle * strides[1];
    };
    truth = address(in.truth), pred = address(in.pred), weight = address(in.weight);
    slice = address(in.slice);
  }

  static __device__ __forceinline__ Sample numbered(const Inputs& in, Source source, unsigned number) {
    unsigned line = in.samples == in.extents[2] ? 0 : number / unsigned(in.extents[2]);
    return Sample(in, source, line, number - line * in.extents[2]);
  }

  __device__ __forceinline__ Sample plus(const Inputs& in, unsigned places) const {
    Sample later = *this;
    later.truth += places * in.truth.sample_strides[2];
    later.pred += places * in.pred.sample_strides[2];
    later.weight += places * in.weight.sample_strides[2];
    later.slice += places * in.slice.sample_strides[2];
    return later;
  }
};

// How many values make a run: 16 bytes, and at least four.
template <class Bits>
constexpr int RUN_LENGTH = sizeof(Bits) < 4 ? 16 / sizeof(Bits) : 4;

// Calls use(an unsigned integer of so many bytes).
template <class Use>
__device__ __forceinline__ void with_width(int size, Use use) {
  if (size == 8) use(u64());
  else if (size == 1) use(static_cast<unsigned char>(0));
  else if (size == 4) use(unsigned());
  else use(static_cast<unsigned short>(0));
}

// V values in registers. A run of fewer repeats its last value.
template <class Bits, int V>
struct Run {
  static constexpr int BYTES = V * sizeof(Bits), PIECE = BYTES < 16 ? 4 : 16;
  unsigned words[BYTES / 4];

  static __device__ __forceinline__ bool is_vector(const char* at, i64 stride, int count) {
    return count == V && stride == sizeof(Bits) && reinterpret_cast<u64>(at) % PIECE == 0;
  }

  __device__ __forceinline__ void load_vector(const char* at) {
    if constexpr (PIECE == 16) {
#pragma unroll
      for (int i = 0; i < BYTES / 4; i += 4) {
        uint4 piece = __ldg(reinterpret_cast<const uint4*>(at + 4 * i));
        words[i] = piece.x, words[i + 1] = piece.y, words[i + 2] = piece.z, words[i + 3] = piece.w;
      }
    } else {  // narrow truth, which need not be aligned as well as its scores
#pragma unroll
      for (int i = 0; i < BYTES / 4; ++i) words[i] = __ldg(reinterpret_cast<const unsigned*>(at) + i);
    }
  }

  __device__ __forceinline__ void load(const char* at, i64 stride, int count) {
    if (is_vector(at, stride, count)) return load_vector(at);
#pragma unroll
    for (int e = 0; e < V; ++e) {
      Bits bits = __ldg(reinterpret_cast<const Bits*>(at));
      if (e + 1 < count) at += stride;
      int word = e * sizeof(Bits) / 4, shift = e * sizeof(Bits) % 4 * 8;
      words[word] = shift == 0 ? unsigned(bits) : words[word] | unsigned(bits) << shift;
      if constexpr (sizeof(Bits) == 8) words[word + 1] = unsigned(bits >> 32);
    }
  }

  __device__ __forceinline__ Bits operator[](int e) const {
    if constexpr (sizeof(Bits) == 8) return u64(words[2 * e + 1]) << 32 | words[2 * e];
    else return Bits(words[e * sizeof(Bits) / 4] >> (e * sizeof(Bits) % 4 * 8));
  }
};

// Moves values down by one and appends another. An array that is indexed by a variable would leave
// the registers for memory, so a loop that is not unrolled reads element 0 and pushes.
template <int V>
__device__ __forceinline__ void push(int (&values)[V], int last) {
#pragma unroll
  for (int e = 0; e + 1 < V; ++e) values[e] = values[e + 1];
  values[V - 1] = last;
}

// The classes of a run of labels, each of which may also be IGNORED or BAD.
template <int V>
struct Classes {
  int of[V];
  int worst;  // BAD if any is, else IGNORED if any is, else not negative

  __device__ __forceinline__ void find_worst() {
    worst = of[0];
#pragma unroll
    for (int e = 1; e < V; ++e) worst = min(worst, of[e]);
  }

  // Most labels are small integers that are their own class, which one maximum shows for the run.
  template <class Bits>
  __device__ __forceinline__ void use_shortcuts(const Run<Bits, V>& run, const Shortcuts& known) {
    unsigned highest = 0, high_halves = 0;
#pragma unroll
    for (int e = 0; e < V; ++e) {
      of[e] = int(run[e]);
      highest = max(highest, unsigned(run[e])), high_halves |= unsigned(u64(run[e]) >> 32);
    }
    worst = 0;
    if (highest < unsigned(known.plain) && high_halves == 0) return;
#pragma unroll
    for (int e = 0; e < V; ++e) of[e] = quick_class(run[e] + 0u, known);
    find_worst();
  }

  // Decodes the labels if the shortcuts did not settle them all.
  __device__ __forceinline__ void settle(
      const char* at, i64 stride, int count, const View& view, const Shortcuts& known,
      const Inputs& in) {
    if (worst != UNSURE) return;
#pragma unroll 1
    for (int e = 0; e < V; ++e)
      push(of, read_class(at + min(e, count - 1) * stride, view, known, in));
    find_worst();
  }

  __device__ __forceinline__ void read_truth(
      const char* at, i64 stride, int count, const Inputs& in) {
    with_width(in.truth.size, [&](auto bits) {
      Run<decltype(bits), V> run;
      run.load(at, stride, count);
      use_shortcuts(run, in.true_labels);
    });
    settle(at, stride, count, in.truth, in.true_labels, in);
  }
};
