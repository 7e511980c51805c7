// The bootstrap: how often each resample draws each unit.
#include "resampling_arguments.cuh"
#include "threads.cuh"

extern __shared__ __align__(16) unsigned shared_words[];

constexpr int DRAWS_PER_COUNTER = 16;
constexpr int PACKED = 4;            // resamples whose multiplicities make one word
constexpr int WORDS = WARP / PACKED;  // of a unit, in a bundle

// Philox4x64-10 (Salmon et al., 2011). NumPy steps its counter first, so its block n has n + 1.
__device__ __forceinline__ void philox(u64 counter, const u64 (&key)[2], u64 (&words)[4]) {
  constexpr u64 FOR_A = 0xD2E7470EE14C6C93, FOR_C = 0xCA5A826395121157;
  u64 a = counter, b = 0, c = 0, d = 0, key_a = key[0], key_c = key[1];
#pragma unroll 2  // unrolled in full, the twenty round keys would spill
  for (int round = 0; round < 10; ++round) {
    u64 next_a = __umul64hi(FOR_C, c) ^ b ^ key_a, next_c = __umul64hi(FOR_A, a) ^ d ^ key_c;
    b = FOR_C * c, d = FOR_A * a;
    a = next_a, c = next_c;
    key_a += 0x9E3779B97F4A7C15, key_c += 0xBB67AE8584CAA73B;
  }
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

// A CUDA block counts four resamples' draws on one piece of a block of units, in shared memory. It
// makes all the draws of that block of units, which costs less than atomics in global memory.
extern "C" __global__ void __launch_bounds__(512, 2) draw_units(const __grid_constant__ Drawing job) {
  // A bundle's blocks run together, so that their interleaved stores meet in the L2 cache.
  unsigned word = blockIdx.x % WORDS, others = blockIdx.x / WORDS;
  unsigned bundle = others / job.piece_count, first_resample = bundle * WARP + word * PACKED;
  if (first_resample >= job.resamples) return;
  const i64* piece = job.pieces + 4 * (others % job.piece_count);
  unsigned block = piece[0], block_size = piece[1], offset = piece[2];
  unsigned units = min(block_size - offset, unsigned(job.piece_units));
  for (unsigned i = threadIdx.x; i < units; i += blockDim.x) shared_words[i] = 0;
  __syncthreads();

  unsigned byte = threadIdx.x % PACKED, resample = first_resample + byte;
  const i64* ends = job.ends + i64(resample) * job.blocks;
  unsigned begin = block == 0 ? 0 : ends[block - 1], end = ends[block];
  u64 counters = (u64(job.units) + DRAWS_PER_COUNTER - 1) / DRAWS_PER_COUNTER;
  for (unsigned n = begin / DRAWS_PER_COUNTER + threadIdx.x / PACKED; n * DRAWS_PER_COUNTER < end;
       n += blockDim.x / PACKED) {
    u64 words[4];
    philox((job.first + resample) * counters + n + 1, job.key, words);
#pragma unroll
    for (unsigned j = 0; j < DRAWS_PER_COUNTER; ++j) {
      // Both tests lean on unsigned wrap-around: x - a < b - a is a <= x < b.
      unsigned unit = (unsigned(words[j / 4] >> (j % 4 * 16)) & (block_size - 1)) - offset;
      if (end - begin > n * DRAWS_PER_COUNTER + j - begin && unit < units)
        atomicAdd(shared_words + unit, 1u << 8 * byte);
    }
  }
  __syncthreads();

  unsigned* out = job.multiplicities + (i64(bundle) * job.units + piece[3]) * WORDS + word;
  for (unsigned i = threadIdx.x; i < units; i += blockDim.x) out[i * WORDS] = shared_words[i];
}

// A thread counts one of the caller's numbers, into multiplicities of 4 bytes that start at 0.
extern "C" __global__ void __launch_bounds__(512) count_picks(const __grid_constant__ Picking job) {
  i64 i = thread_number(), resample = i / job.units;
  if (resample >= job.resamples) return;
  u64 unit = load_bits(job.rows + resample * job.strides[0] + i % job.units * job.strides[1], job.size);
  if (job.is_signed) unit = sign_extended(unit, job.size);
  if (u64(job.units) > unit)
    atomicAdd(job.multiplicities + (resample / WARP * job.units + unit) * WARP + resample % WARP, 1u);
  else atomicOr(job.bad, 1u);
}
