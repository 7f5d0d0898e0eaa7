// A block moves 16 rows of x1 or x2 to their centres, splits them, and finds their stats. Bandwidth bounds it.
// The centres themselves are split too, about the first of them.

// A root halves a relative error, and 1e-5 is promised.
constexpr f32 MOST_ERROR = 1.9e-5f;

struct Totals {
  f64 square;
  f32 largest;
  __device__ void add(Totals other) {
    square += other.square;
    largest = gc_max_magnitude(largest, other.largest);
  }
};

// Gives each row the centre that is nearest by the sampled features: the first, unless another is much nearer.
template <class Load> GC_INLINE void assign(const Params& p, Index batch, int count, int (&nearest)[2], Load load) {
  struct Choice {
    f32 square;
    int centre;
  };
  __shared__ Vector<f32, 4> sampled[4 * SAMPLED_PARTS][16];
  __shared__ Choice choices[THREADS / 16][16];
  if (own_team() < SAMPLED_PARTS) GC_UNROLL
    for (int half = 0; half < 2; ++half)
      sampled[4 * own_team() + threadIdx.x % 4][own_row(half)] = load(half, own_feature(sampled_part(p, own_team())));
  __syncthreads();
  Choice best = {Limits<f32>::largest, 0};
  for (int centre = threadIdx.x / 16; centre < count; centre += THREADS / 16) {
    f32 square = 0;
    _Pragma("unroll 8") for (int i = 0; i < 4 * SAMPLED_PARTS; ++i) {
      const Vector<f32, 4> row = sampled[i][threadIdx.x % 16];
      const Vector<f32, 4> other = gc_load<4>(centre_of(p, batch, centre) + (sampled_part(p, i / 4) * 16 + i % 4 * 4));
      GC_UNROLL for (int j = 0; j < 4; ++j)
        square += (row.at[j] - other.at[j]) * (row.at[j] - other.at[j]);
    }
    if (centre == 0) square /= 2;
    if (square < best.square) best = {square, centre};
  }
  choices[threadIdx.x / 16][threadIdx.x % 16] = best;
  __syncthreads();
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    best = choices[0][own_row(half)];
    GC_UNROLL for (int i = 1; i < THREADS / 16; ++i)
      if (choices[i][own_row(half)].square < best.square) best = choices[i][own_row(half)];
    nearest[half] = best.centre;
  }
}

GC_RESIDENT_KERNEL(euclidean_split, 3) {
  Index batch = GC_BLOCK, first = gc_divide(batch, p.groups) * 16;
  const bool is_x2 = first >= p.padded_m;
  if (is_x2) first -= p.padded_m;
  int count = 1, first_centre = -1;
#if CLUSTERS
  count = p.centre_counts[batch];
  first_centre = gc_max<Index>(first + GROUP - (is_x2 ? p.padded_n : p.padded_m), -1);
  if (first_centre >= (count > 1 ? CENTRES : 0)) return;
#endif
  const Offsets<Index, 3> offsets = gc_offsets(p.batch, batch);
  const Index stride = is_x2 ? p.x2_feature : p.x1_feature;
  const T* rows[2];
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // A row past the end repeats the last one, and its results are dropped.
    const Index row = first + own_row(half);
    rows[half] = is_x2 ? p.x2 + (offsets.of[1] + gc_min(row, p.n - 1) * p.x2_row)
                       : p.x1 + (offsets.of[0] + gc_min(row, p.m - 1) * p.x1_row);
  }
  const auto load_row = [&](int half, Index feature) {
    Vector<f32, 4> values = {};
    GC_UNROLL for (int i = 0; i < 4; i += VEC) {
      if (feature + i >= p.k) continue;
      const Vector<T, VEC> vector = gc_load<VEC>(rows[half] + (VEC > 1 ? feature : (feature + i) * stride));
      GC_UNROLL for (int j = 0; j < VEC; ++j)
        values.at[i + j] = gc_cast<f32>(vector.at[j]);
    }
    return values;
  };
  int nearest[2] = {};
  if (count > 1 && first_centre < 0) assign(p, batch, count, nearest, load_row);

  Totals totals[2];
  f32 scale[2];
  const auto split_about_centres = [&](auto load) {
    split(p, is_x2, totals, scale, [&](int half, Index feature, Totals& totals) {
      const Vector<f32, 4> centre = gc_load<4>(centre_of(p, batch, nearest[half]) + feature);
      Vector<f32, 4> values = load(half, feature);
      f32 square = 0;
      GC_UNROLL for (int i = 0; i < 4; ++i) {
        values.at[i] -= centre.at[i];
        square += values.at[i] * values.at[i];
      }
      totals.square += square;
      return values;
    });
  };
  if (first_centre < 0) split_about_centres(load_row);
  else
    split_about_centres([&](int half, Index feature) {
      return gc_load<4>(centre_of(p, batch, gc_min(first_centre + own_row(half), count - 1)) + feature);
    });
  if (threadIdx.x >= TEAM || threadIdx.x % 4 != 0) return;

  // The error of 2 r·s is at most 2 |r| |s| times: 1.6e-6 for centring, splitting and the other terms; what the unit
  // loses of a stage's 32 large products; and a rounding for each addition that a stage's sum then passes through.
  const f32 share = (1.6e-6f + DEPTH * GC_UNIT_ROUNDING + p.additions * 0x1p-24f) / MOST_ERROR;
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // The squares of anything else may leave f32's range.
    const f32 largest = totals[half].largest, square = totals[half].square;
    const bool usable = largest == 0 || (largest >= 0x1p-40f && largest <= 0x1p40f);
    RowStats stats = {square, usable ? share * square : not_a_number(), 1 / scale[half], nearest[half]};
#if CLUSTERS
    // The table's error: that of a row's products with both centres, and 12 roundings of the gap between those.
    const f32 gap = nearest[half] > 0 ? p.gaps[batch * CENTRES * CENTRES + nearest[half]] : 0;
    stats.centre_length = nearest[half] == 0 || (gap >= 0x1p-60f && gap <= 0x1p80f) ? sqrtf(gap) : not_a_number();
    stats.reach = 2 * share * sqrtf(square) + 12 * 0x1p-24f / MOST_ERROR * stats.centre_length;
#endif
    ((RowStats*)p.row_stats)[GC_BLOCK * 16 + own_row(half)] = stats;
  }
}
