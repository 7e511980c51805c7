// What the draws of each resample add to each cell of a table.
#include "multiplicities.cuh"
#include "tally_arguments.cuh"
#include "threads.cuh"

// A warp adds up one segment of the entries, a lane for each resample. So all warps have as much to
// do, however long the cells are. Only a cell that it shares with another segment needs an atomic.
template <bool Amounts>
__global__ void __launch_bounds__(512) tally_cells(const __grid_constant__ Tally job) {
  i64 warp = warp_number();
  i64 bundle = warp / job.segments, resample = bundle * WARP + threadIdx.x % WARP;
  if (resample >= job.resamples) return;
  const Multiplicities drawn(job.multiplicities, job.multiplicity_size, job.unit_count, resample);
  i64 first = warp % job.segments * job.segment_entries;
  i64 last = min(first + job.segment_entries, job.entries);
  int cell = 0;
  for (i64 begin = first, end; begin < last; begin = end, ++cell) {
    auto is_over = [&](unsigned other) { return __ldg(job.starts + other + 1) <= begin; };
    if (is_over(cell)) cell = count_while(job.cells, is_over);
    i64 cell_end = __ldg(job.starts + cell + 1);
    end = min(cell_end, last);
    bool whole = begin == __ldg(job.starts + cell) && end == cell_end;
    for (int limb = 0; limb < (Amounts ? job.limbs : 1); ++limb) {
      u64 sum = 0;
      for (i64 entry = begin; entry < end; ++entry) {
        u64 amount = Amounts ? __ldg(job.amounts + limb * job.entries + entry) : 1;
        sum += drawn.of(__ldg(job.units + entry)) * amount;
      }
      u64* total = job.table + (limb * i64(job.resamples) + resample) * job.cells + cell;
      if (whole) *total = sum;
      else if (sum != 0) atomicAdd(total, sum);
    }
  }
}
