// Areas and readings of resampled rankings, with no table of resamples x steps.
//
// A ranking's entries are cut into segments. A warp walks one segment from the highest score down,
// and each of its lanes is one resample. So the lanes meet the same entries and take the same
// branches, one load fetches a unit's multiplicities for all of them, and a running sum is a
// register. `sum_segments` gives each segment's weight, and the host has those summed in turn.
// `walk_segments` then starts from the weight above its segment, and visits the end of each tie.
#include "entries.cuh"
#include "multiplicities.cuh"
#include "readings.cuh"
#include "threads.cuh"

template <int Limbs>
struct Weighed {
  u64 positives[Limbs] = {}, negatives[Limbs] = {};

  __device__ __forceinline__ Weighed operator-(const Weighed& other) const {
    Weighed rest;
#pragma unroll
    for (int limb = 0; limb < Limbs; ++limb) {
      rest.positives[limb] = positives[limb] - other.positives[limb];
      rest.negatives[limb] = negatives[limb] - other.negatives[limb];
    }
    return rest;
  }

  __device__ __forceinline__ Sides counts(int low) const {
    JoinedLimbs hits(Limbs == FLOAT_LIMBS), alarms(Limbs == FLOAT_LIMBS);
#pragma unroll
    for (int limb = 0; limb < Limbs; ++limb) hits.add(limb, positives[limb]), alarms.add(limb, negatives[limb]);
    return {{hits.count(low, Limbs)}, {alarms.count(low, Limbs)}};
  }
};

// One lane's resample of its warp's segment. A ranking has one segment, and one more for each
// multiple of `segment_entries` that it passes, so some segments are empty.
template <int Limbs>
struct Segment {
  const Walking& job;
  unsigned number, resample, ranking, begin, end;

  __device__ __forceinline__ explicit Segment(const Walking& job) : job(job) {
    unsigned warp = warp_number();
    unsigned bundle = warp / job.segments, lane = threadIdx.x % WARP;
    number = warp % job.segments, resample = bundle * WARP + lane;
    // The data itself is one resample, so there each lane takes a segment of its own.
    if (!job.multiplicities) number = thread_number() % job.segments, resample = thread_number() / job.segments;
    ranking = count_while(job.rankings - 1, [&](unsigned i) { return first_of(i + 1) <= number; });
    begin = min(start(ranking) + (number - first_of(ranking)) * job.segment_entries, start(ranking + 1));
    end = min(begin + job.segment_entries, start(ranking + 1));
  }

  __device__ __forceinline__ unsigned start(unsigned of_ranking) const { return __ldg(job.starts + of_ranking); }

  __device__ __forceinline__ unsigned first_of(unsigned of_ranking) const {
    return of_ranking + start(of_ranking) / job.segment_entries;
  }

  __device__ __forceinline__ i64 cell(int limb, bool negatives, unsigned segment) const {
    return (i64(2 * limb + negatives) * job.resamples + resample) * job.segments + segment;
  }

  __device__ __forceinline__ void store(u64* table, const Weighed<Limbs>& sums) const {
#pragma unroll
    for (int limb = 0; limb < Limbs; ++limb)
      table[cell(limb, false, number)] = sums.positives[limb], table[cell(limb, true, number)] = sums.negatives[limb];
  }

  // `read(cell)` for each limb and side of a segment.
  template <class Read>
  __device__ __forceinline__ Weighed<Limbs> gather(unsigned segment, Read read) const {
    Weighed<Limbs> sums;
#pragma unroll
    for (int limb = 0; limb < Limbs; ++limb)
      sums.positives[limb] = read(cell(limb, false, segment)), sums.negatives[limb] = read(cell(limb, true, segment));
    return sums;
  }

  // The ranking's weight before one of its segments. The running sums cover the whole table and may
  // wrap around; the difference of two is still exact.
  __device__ __forceinline__ Weighed<Limbs> above(unsigned segment) const {
    auto before = [&](i64 at) { return at == 0 ? 0 : __ldg(job.sums + at - 1); };
    return gather(segment, before) - gather(first_of(ranking), before);
  }

  // Adds the entries to `sums`, and calls `at_tie_end(place)` until that returns false.
  template <class Visit>
  __device__ __forceinline__ void walk(Weighed<Limbs>& sums, Visit at_tie_end) const {
    const Multiplicities drawn(job.multiplicities, job.multiplicity_size, job.units, resample);
    auto times_drawn = [&](Entry entry) { return job.multiplicities ? drawn.of(entry.unit()) : 1; };
    if (begin == end) return;
    Entry next = {__ldg(job.entries + begin)};
    unsigned next_times = times_drawn(next);
#pragma unroll 1
    for (unsigned place = begin; place < end; ++place) {
      Entry entry = next;
      unsigned times = next_times;
      // The next entry's loads wait while this one's arithmetic runs.
      next = {__ldg(job.entries + min(place + 1, end - 1))}, next_times = times_drawn(next);
#pragma unroll
      for (int limb = 0; limb < Limbs; ++limb) {
        u64 amount = u64(times) * (Limbs == 1 ? 1 : __ldg(job.digits + i64(limb) * job.cells + place));
        if (entry.positive()) sums.positives[limb] += amount;
        else sums.negatives[limb] += amount;
      }
      if (entry.ends_tie() && !at_tie_end(place)) return;
    }
  }
};

template <int Limbs>
__global__ void __launch_bounds__(512, Limbs == 1 ? 2 : 1) sum_segments(const __grid_constant__ Walking job) {
  Segment<Limbs> segment(job);
  if (segment.resample >= job.resamples) return;
  Weighed<Limbs> sums, finished;
  segment.walk(sums, [&](unsigned) { return finished = sums, true; });
  segment.store(job.sums, sums), segment.store(job.open, sums - finished);
}

// What a visitor knows of its curve.
struct Curve {
  const Walking& job;
  const Reading& reading;
  i64 number;  // among the resamples' rankings
  unsigned ranking;
  Sides sides;

  __device__ __forceinline__ Real bound() const { return {__longlong_as_double(__ldg(reading.bounds))}; }
};

// A visitor's `top` takes the point that predicts nothing. Its `step` takes two neighbouring points
// and whether the second is the curve's lowest, and says whether lower ones still matter.
template <bool Floats>
struct AreaVisitor {
  const Curve& curve;
  AreaTerms<Floats> terms{curve.sides.positives.value, curve.sides.negatives.value};

  __device__ __forceinline__ void top(const Cells&) {}

  __device__ __forceinline__ bool step(const Cells& before, const Cells& after, bool) {
    terms.add(before.tp.value, before.fp.value, after.tp.value, after.fp.value, curve.job.roc, curve.job.pr);
    return true;
  }

  __device__ __forceinline__ void finish() {
    u64* sums = curve.job.areas + 4 * curve.number;
    terms.roc.publish_alone(sums), terms.pr.publish_alone(sums + 2);
  }
};

template <bool Floats>
struct BestVisitor {
  const Curve& curve;
  BestValues values{curve.reading, curve.reading.results + curve.number * curve.reading.width};

  __device__ __forceinline__ void top(const Cells& cells) {
    if (!__ldg(curve.job.barred + 2 * curve.ranking + 1) && cells.total().value != 0) values.offer(cells, Floats);
  }

  __device__ __forceinline__ bool step(const Cells&, const Cells& after, bool lowest) {
    if (after.total().value == 0 || (lowest && __ldg(curve.job.barred + 2 * curve.ranking))) return false;
    return values.offer(after, Floats), true;
  }

  __device__ __forceinline__ void finish() { values.publish(); }
};

template <bool Floats>
struct PartialVisitor {
  const Curve& curve;
  FixedSum sum = {};

  __device__ __forceinline__ void top(const Cells&) {}

  __device__ __forceinline__ bool step(const Cells& before, const Cells& after, bool) {
    return curve.sides.add_share(before, after, curve.bound(), sum);
  }

  __device__ __forceinline__ void finish() { sum.publish_alone(curve.reading.results + 2 * curve.number); }
};

// The points that have crossed are the highest ones, so exactly one segment finds where they end.
// If that is at either end of the curve, the cells are left empty, which gives NaN.
template <bool Floats>
struct CrossingVisitor {
  const Curve& curve;
  bool found = false;
  Cells here = {}, next = {};

  __device__ __forceinline__ bool crossed(const Cells& cells) const {
    return cells.total().value != 0 && curve.sides.crossed(cells, curve.bound());
  }

  __device__ __forceinline__ void top(const Cells& cells) { found = !crossed(cells); }

  __device__ __forceinline__ bool step(const Cells& before, const Cells& after, bool lowest) {
    bool goes_on = crossed(after);
    if (goes_on) found = lowest;
    else if (crossed(before)) found = true, here = before, next = after;
    return goes_on;
  }

  __device__ __forceinline__ void finish() {
    if (!found) return;
    Real value = curve.sides.crossing(here, next, curve.bound());
    curve.reading.results[curve.number] = __double_as_longlong(value.value);
  }
};

template <int Limbs, template <bool> class Visitor>
__global__ void __launch_bounds__(512, 1) walk_segments(
    const __grid_constant__ Walking job, const __grid_constant__ Reading reading) {
  Segment<Limbs> segment(job);
  if (segment.resample >= job.resamples) return;
  unsigned ranking = segment.ranking, first = segment.first_of(ranking);
  bool leads = segment.number == first;
  if (!leads && segment.begin == segment.end) return;
  int low = lowest_position(job.tops, ranking / job.rankings_per_model * job.slices + ranking % job.slices);
  const Weighed<Limbs> total = segment.above(segment.first_of(ranking + 1));
  auto point = [&](const Weighed<Limbs>& above) {
    Sides predicted = above.counts(low), rest = (total - above).counts(low);
    return Cells{predicted.positives, predicted.negatives, rest.positives, rest.negatives};
  };
  Curve curve{job, reading, i64(segment.resample) * job.rankings + ranking, ranking, total.counts(low)};
  Visitor<Limbs == FLOAT_LIMBS> visitor{curve};

  Weighed<Limbs> sums = segment.above(segment.number);
  Cells before = point(sums);
  if (leads) {
#pragma unroll
    for (int limb = 0; limb < Limbs; ++limb) {
      u64* totals = job.totals + 2 * (i64(limb) * job.resamples * job.rankings + curve.number);
      totals[0] = total.positives[limb], totals[1] = total.negatives[limb];
    }
    visitor.top(before);
  } else if (unsigned tie = Entry{__ldg(job.entries + segment.begin)}.tie_start(); segment.begin > tie) {
    // The point before a tie lies in the segment where the tie starts.
    unsigned earlier = first + (tie - segment.start(ranking)) / job.segment_entries;
    before = point(segment.above(earlier + 1) - segment.gather(earlier, [&](i64 at) { return __ldg(job.open + at); }));
  }
  unsigned last = segment.start(ranking + 1) - 1;
  segment.walk(sums, [&](unsigned place) {
    Cells after = point(sums);
    bool goes_on = visitor.step(before, after, place == last);
    return before = after, goes_on;
  });
  visitor.finish();
}
