// What the draws of each resample add to each cell of a table.
#include "tally_arguments.cuh"
#include "values.cuh"

// A warp adds up one segment, a lane for each resample. Cells with several segments must be 0.
template <bool Amounts>
__global__ void __launch_bounds__(512) tally_cells(const __grid_constant__ Tally job) {
  u64 warp = u64(blockIdx.x) * (blockDim.x / WARP) + threadIdx.x / WARP;
  unsigned bundle = warp / job.segments, segment = warp % job.segments, lane = threadIdx.x % WARP;
  int resample = bundle * WARP + lane;
  if (resample >= job.resamples) return;
  const unsigned* drawn = job.multiplicities + i64(bundle) * job.unit_count * WARP + lane;
  i64 begin = __ldg(job.starts + segment), end = __ldg(job.starts + segment + 1);
  int cell = __ldg(job.cells + segment);
  for (int limb = 0; limb < (Amounts ? job.limbs : 1); ++limb) {
    u64 sum = 0;
    for (i64 entry = begin; entry < end; ++entry) {
      u64 amount = Amounts ? __ldg(job.amounts + limb * job.entries + entry) : 1;
      sum += __ldg(drawn + i64(__ldg(job.units + entry)) * WARP) * amount;
    }
    u64* row = job.table + (i64(limb) * job.resamples + resample) * job.cell_count;
    if (cell >= 0) row[cell] = sum;
    else if (sum != 0) atomicAdd(row + ~cell, sum);
  }
}
