// A thread's place in its launch, for kernels that give each thread or warp one item.
#pragma once
#include "values.cuh"

__device__ __forceinline__ i64 thread_number() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

__device__ __forceinline__ i64 warp_number() { return i64(blockIdx.x) * (blockDim.x / WARP) + threadIdx.x / WARP; }
