// Turns each query's shortlist from one block of points into keys, and puts them after its best keys so far. A block
// takes a query and LANES threads a point, whose distance they compute in f64, so that equal distances round alike. Few
// points can still be among the best, so latency bounds it.
//
// If the last point on the list is among those few, some that were left off may be too. The rare query for which that
// happens has its row of distances searched, and each better point replaces the worst on the list.

constexpr u64 NO_KEY = ~0ull >> 1;
constexpr int LANES = GC_WARP < 4 ? GC_WARP : 4;

GC_INLINE f32 distance_in(u64 key) { return gc_bit_cast<f32>((u32)(key >> 32)); }

// The squared differences of every LANES-th feature, from `lane`.
GC_INLINE f64 partial_sum(const Params& p, const T* query, Index index, int lane) {
  const T* point = p.points + index * p.points_row;
  f64 sum = 0;
  _Pragma("unroll 16") for (Index i = lane; i < p.features; i += LANES) {
    const f64 difference = gc_cast<f64>(query[i * p.queries_feature]) - gc_cast<f64>(point[i * p.points_feature]);
    sum += difference * difference;
  }
  return sum;
}

// One thread's sum over COUNT lanes from `lane`, in the order in which `reduce_lanes` adds them.
template <int COUNT> GC_INLINE f64 sum_alone(const Params& p, const T* query, Index index, int lane) {
  if constexpr (COUNT == 1) return partial_sum(p, query, index, lane);
  else return sum_alone<COUNT / 2>(p, query, index, lane) + sum_alone<COUNT / 2>(p, query, index, lane + COUNT / 2);
}

// Keys are in the order of their distances, with NaN last, and then of their indices.
GC_INLINE u64 key_of(f64 sum, Index index) {
  const u64 bits = sum == sum ? gc_bit_cast<u32>((f32)sqrt(sum)) : 0x7fc00000u;
  return bits << 32 | (u32)index;
}

// An upper bound on what `cdist` gives for any point within `distance`, allowing for its error.
GC_INLINE f32 radius_of(const Params& p, f32 distance) {
  return gc_cast<f32>(gc_cast<T>(distance * p.slack + p.smallest_gap));
}

GC_KERNEL(knn_rerank) {
  const i64 row = GC_BLOCK;
  const T* query = p.queries + (p.first_query + (Index)p.query_block * p.query_count + GC_BLOCK) * p.queries_row;
  const Index first_point = p.first_point + (Index)p.point_block * p.point_count;
  const T* listed_distances = p.listed_distances + row * p.most_listed;
  const i64* listed_columns = p.listed_columns + row * p.most_listed;
  const u64* best = (const u64*)p.best + row * p.k;
  u64* kept = (u64*)p.candidates + row * (p.k + p.most_listed);
  u64* keys = kept + p.kept;
  for (Index i = threadIdx.x; i < p.kept; i += THREADS) kept[i] = best[i];

  // The k-th of this block and the k-th so far each rule out what is further. A NaN rules out nothing.
  f32 radius = gc_bit_cast<f32>(0x7f800000u);
  if (p.listed >= p.k) radius = fminf(radius, radius_of(p, gc_cast<f32>(listed_distances[p.k - 1])));
  const u64 to_beat = p.kept > 0 ? best[p.k - 1] : NO_KEY;
  radius = fminf(radius, radius_of(p, distance_in(to_beat)));
  const int lane = threadIdx.x % LANES;
  for (Index first = 0; first < p.listed; first += THREADS / LANES) {
    const Index i = first + (Index)(threadIdx.x / LANES);
    const bool is_near = i < p.listed && !(gc_cast<f32>(listed_distances[i]) > radius);
    const Index index = is_near ? first_point + (Index)listed_columns[i] : 0;
    const f64 own = is_near ? partial_sum(p, query, index, lane) : 0;
    const f64 sum = reduce_lanes<LANES>(own, [](f64 a, f64 b) { return a + b; });
    if (i < p.listed && lane == 0) keys[i] = is_near ? key_of(sum, index) : NO_KEY;
  }

  // Zeros are exact, and so is infinity in f32, so there `topk` has settled the ties.
  const f32 last = gc_cast<f32>(listed_distances[p.listed - 1]);
  const bool is_exact = last == 0 || (sizeof(T) == 4 && last > Limits<f32>::largest);
  if (p.listed == p.point_count || !(last <= radius) || is_exact) return;

  // From here on, key i belongs to thread i % THREADS.
  __syncthreads();
  const T* distances = p.distances + row * p.distances_row;
  const Index last_column = listed_columns[p.listed - 1];
  Index column = threadIdx.x, own_worst_slot = 0;
  u64 found = NO_KEY, own_worst = 0;
  for (bool has_changed = true;;) {
    if (has_changed) {
      own_worst = 0;
      for (Index i = threadIdx.x; i < p.listed; i += THREADS) {
        if (keys[i] < own_worst) continue;
        own_worst = keys[i];
        own_worst_slot = i;
      }
    }
    const u64 worst = reduce_lanes<THREADS>(own_worst, [](u64 a, u64 b) { return gc_max(a, b); });
    const u64 threshold = gc_min(worst, to_beat);
    for (; found >= threshold && column < p.point_count; column += THREADS) {
      const f32 given = gc_cast<f32>(distances[column]);
      const bool is_left_off = given > last || (given == last && column > last_column);
      const Index index = first_point + column;
      if (is_left_off && given <= radius) found = key_of(sum_alone<LANES>(p, query, index, 0), index);
    }
    const u64 replacement = reduce_lanes<THREADS>(found, [](u64 a, u64 b) { return gc_min(a, b); });
    if (replacement >= threshold) return;
    if (found == replacement) found = NO_KEY;
    // The whole list is within the radius, so every key is a point's, and no two are equal.
    has_changed = own_worst == worst;
    if (has_changed) keys[own_worst_slot] = replacement;
  }
}
