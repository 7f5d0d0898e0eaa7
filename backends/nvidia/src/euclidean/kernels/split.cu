// A block centres and splits 16 rows of x1 or x2, and finds their squared lengths. Bandwidth bounds it.

struct Totals {
  f64 square;
  f32 largest;
  __device__ void add(Totals other) {
    square += other.square;
    largest = gc_max_magnitude(largest, other.largest);
  }
};

GC_KERNEL(euclidean_split) {
  const int lane = threadIdx.x % LANES;
  Index batch = GC_BLOCK, first = gc_divide(batch, p.groups) * 16;
  const bool is_x2 = first >= p.padded_m;
  const Offsets<Index, 3> offsets = gc_offsets(p.batch, batch);
  const Index stride = is_x2 ? p.x2_feature : p.x1_feature;
  const T* rows[2];
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // A row past the end repeats the last one, and its results are dropped.
    const Index row = first + row_of(lane, half);
    rows[half] = is_x2 ? p.x2 + (offsets.of[1] + gc_min(row - p.padded_m, p.n - 1) * p.x2_row)
                       : p.x1 + (offsets.of[0] + gc_min(row, p.m - 1) * p.x1_row);
  }
  Totals totals[2];
  f32 scale[2];
  split(p, is_x2, totals, scale, [&](int half, Index feature, Totals& totals) {
    const Vector<f32, 4> centre = gc_load<4>(p.centre + (batch * p.steps * DEPTH + feature));
    Vector<f32, 4> values = {};
    GC_UNROLL for (int i = 0; i < 4; i += VEC) {
      if (feature + i >= p.k) continue;
      const Vector<T, VEC> vector = gc_load<VEC>(rows[half] + (VEC > 1 ? feature : (feature + i) * stride));
      GC_UNROLL for (int j = 0; j < VEC; ++j)
        values.at[i + j] = gc_cast<f32>(vector.at[j]) - centre.at[i + j];
    }
    f32 square = 0;
    GC_UNROLL for (int i = 0; i < 4; ++i)
      square += values.at[i] * values.at[i];
    totals.square += square;
    return values;
  });

  if (threadIdx.x >= LANES || lane % 4 != 0) return;
  GC_UNROLL for (int half = 0; half < 2; ++half) {
    // The squares of anything else may leave f32's range.
    const f32 largest = totals[half].largest;
    const bool usable = largest == 0 || (largest >= 0x1p-40f && largest <= 0x1p40f);
    ((RowStats*)p.row_stats)[GC_BLOCK * 16 + row_of(lane, half)] = {usable ? (f32)totals[half].square : not_a_number(),
                                                                    1 / scale[half]};
  }
}
